/* The FileWatcher: decides which file is read next, and when all is done.
 *
 * Each chunk is read in a turn of its own, and the file counts as failed until that turn has
 * succeeded. So a failure that its strategy resumes costs that one file. Positions live in the
 * database: the watcher starts by asking for them, and asks again whenever it is told that its own
 * are stale. */
#include "read/identify.h"
#include "read/reader.h"
#include "read/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <unistd.h>

enum { STEP = PRIVATE, UNREADABLE };
enum { SCAN_SOON = 1, SCAN_ANYWAY };

enum {
    CHUNKS_MAX = 8,      /* at the processor at once; when it pauses, reading stops */
    SCAN_EVERY_MS = 500, /* for what inotify cannot see, such as NFS */
    SCAN_GAP_MS = 10,
    SCAN_SHARE = 10,  /* scans take one part in so many of the time, as long as that is prompt */
    LINGER_MS = 5000, /* a program may go on writing to a file that is gone */
    SPARE_DESCRIPTORS = 128,
};

typedef struct queue {
    family *first, *last;
} queue;

typedef struct watcher {
    reader reader;
    scanner scanner;
    size_t open_max;

    queue due;
    queue parked;    /* their next file is gzip, and another is being decompressed */
    file *unpacking; /* that one */
    file *stepped;   /* the file of the latest step, until it has been put away */
    size_t chunks;   /* at the processor */
    map streams;     /* that have not ended, by key */
    bool endless;    /* files are followed, so only a FINISH ends it */

    bool stepping; /* a STEP is in the mailbox */
    bool scan_due;
    uint64_t scan_gap_ms;
    bool stale;    /* the database's marks must be adopted before anything is read */
    bool syncing;  /* a SYNC is on its way */
    bool unsynced; /* chunks have been sent since the last SYNC */
    bool finishing;
} watcher;

/* == Whose turn it is == */

static void enqueue(queue *q, family *f, bool front)
{
    if (f->queued)
        return;
    f->queued = true;
    f->next_in_queue = front ? q->first : NULL;
    if (!q->first)
        q->last = f;
    else if (!front)
        q->last = q->last->next_in_queue = f;
    if (front || !q->first)
        q->first = f;
}

static family *dequeue(queue *q)
{
    family *f = q->first;
    if (f) {
        q->first = f->next_in_queue;
        f->queued = false;
    }
    return f;
}

/* A run that ends finishes one file after another; one that follows serves them by turns. */
static void revisit(watcher *w, family *f)
{
    enqueue(&w->due, f, !w->reader.wiring.options->follow);
}

static bool goes_before(const file *a, const file *b)
{
    if (a->rotated != b->rotated && a->stamp.modified_ns == b->stamp.modified_ns)
        return a->rotated;
    if (a->stamp.modified_ns != b->stamp.modified_ns)
        return a->stamp.modified_ns < b->stamp.modified_ns;
    return strlen(a->path) < strlen(b->path); /* A file goes before its gzip. */
}

static file *next_file(const watcher *w, const family *f)
{
    file *next = NULL;
    for (file *member = f->files; member && !f->reading; member = member->next_in_family) {
        if (member->state != FILE_DUE || (w->finishing && !member->content.stream))
            continue;
        if (member == w->unpacking)
            return member;
        if (!next || goes_before(member, next))
            next = member;
    }
    return next;
}

/* == Files == */

static void count_unread(watcher *w, file *f)
{
    uint64_t read = f->content.gzip ? f->content.taken : f->source ? f->source->mark.position : 0;
    uint64_t unread = f->state == FILE_DUE ? f->stamp.size - LESSER(read, f->stamp.size) : 0;
    w->reader.wiring.tally->unread_bytes += unread - f->unread;
    f->unread = unread;
}

/* Opening at once, when following, keeps a file that is deleted before its turn comes. */
static void make_due(belay_ctx *ctx, void *user, file *f)
{
    watcher *w = user;
    catalog *c = &w->reader.catalog;
    if (f->content.stream && f->counted)
        return;
    if (f->content.stream) {
        f->counted = true;
        map_put(ctx, &w->streams, f->key, f);
        w->reader.wiring.tally->files++;
    }
    if (w->reader.wiring.options->follow && !f->content.closer && !f->gone &&
        c->open_count < w->open_max && catalog_open(ctx, c, f) == 0)
        f->source = NULL;
    f->offered = 0;
    f->state = f->gone && !f->content.closer ? FILE_IDLE : FILE_DUE;
    count_unread(w, f);
    enqueue(&w->due, f->family, false);
}

/* Closes the file of the latest step if it need not stay open. */
static void put_away(belay_ctx *ctx, watcher *w)
{
    file *f = w->stepped;
    catalog *c = &w->reader.catalog;
    w->stepped = NULL;
    if (!f)
        return;
    count_unread(w, f);
    if (f->content.stream) {
        if (f->state == FILE_FAILED || (f->state == FILE_IDLE && f->content.ended)) {
            catalog_close(ctx, c, f);
            map_remove(&w->streams, f->key);
        }
        return;
    }
    bool followed = w->reader.wiring.options->follow && f->state == FILE_IDLE && !f->content.gzip;
    if (f == w->unpacking && f->state != FILE_DUE) {
        w->unpacking = NULL;
        catalog_close(ctx, c, f);
    } else if (f != w->unpacking &&
               !((followed || f->state == FILE_DUE) && c->open_count <= w->open_max)) {
        catalog_close(ctx, c, f);
    }
}

/* Rotated files that are there when a family is first seen are not ours to read. */
static void begin_watching(family *f, uint64_t wall_ns)
{
    f->since_ns = 1;
    for (const file *member = f->files; member; member = member->next_in_family)
        f->since_ns = GREATER(f->since_ns, LESSER(member->stamp.modified_ns, wall_ns));
}

static void expect_answer(watcher *w, file *f)
{
    f->family->reading = f;
    w->chunks++;
    w->unsynced = true;
}

/* False if it cannot be read just now. */
static bool open_for_step(belay_ctx *ctx, watcher *w, file *f)
{
    if (!f->content.closer) {
        int error = catalog_open(ctx, &w->reader.catalog, f);
        if (error && (error != ENOENT || f->content.stream))
            THROW(ctx, "file.open", "%s: %s", f->path, strerror(error));
        if (error) {
            w->scan_due = f->recheck = true;
            f->state = FILE_IDLE;
            return false;
        }
        f->source = NULL;
    }
    content_sniff(ctx, &f->content);
    if (f->content.gzip && !f->content.stream && f != w->unpacking) {
        if (w->unpacking) {
            f->state = FILE_DUE;
            enqueue(&w->parked, dequeue(&w->due), false);
            return false;
        }
        w->unpacking = f;
    }
    return true;
}

static void rest(belay_ctx *ctx, watcher *w, file *f)
{
    f->state = FILE_IDLE;
    if (f->content.stream && !f->content.ended) {
        must(ctx, belay_fd_watch(ctx, f->content.fd, BELAY_READABLE));
    } else if (!f->family->sources && !f->rotated && !f->content.stream) {
        read_nothing(ctx, &w->reader, f);
        expect_answer(w, f);
    }
}

static void step_file(belay_ctx *ctx, watcher *w, file *f)
{
    if (!f->family->since_ns)
        begin_watching(f->family, w->scanner.wall_ns);
    w->stepped = f;
    f->state = predates_us(f) ? FILE_IDLE : FILE_FAILED;
    if (f->state == FILE_IDLE || !open_for_step(ctx, w, f))
        return;
    reading outcome = read_chunk(ctx, &w->reader, f, w->finishing);
    f->state = FILE_DUE;
    if (outcome == READ_SENT)
        expect_answer(w, f);
    else if (outcome == READ_RESCAN)
        w->scan_due = true;
    else
        rest(ctx, w, f);
    if (!f->counted && (f->source || f->claim == NAMED)) {
        f->counted = true;
        w->reader.wiring.tally->files++;
    }
}

static void take_answer(belay_ctx *ctx, watcher *w, const mark *reached)
{
    file *f = catalog_family(ctx, &w->reader.catalog, reached->family)->reading;
    source *s = map_get(&w->reader.catalog.sources, reached->source);
    w->chunks--;
    f->family->reading = NULL;
    revisit(w, f->family);

    bool progress = reached->position > s->mark.position;
    f->wants_more = !progress && !f->at_end;
    if (progress) {
        f->offered = 0;
        w->reader.wiring.tally->read_bytes += reached->position - s->mark.position;
        s->mark = *reached;
        text_set(ctx, &s->real_path, f->real_path);
    }
}

/* == Scans == */

static void report_unreadable(belay_ctx *ctx, void *user, const char *path, int error)
{
    watcher *w = user;
    char text[PATH_MAX + 128];
    snprintf(text, sizeof text, "%s: %s", path, strerror(error));
    if (w->scanner.number > 1)
        return;
    if (error == ENOENT && w->reader.wiring.options->follow)
        belay_log(ctx, BELAY_INFO, "waiting for %s to appear", path);
    else
        must(ctx, belay_send(ctx, belay_self(ctx), UNREADABLE, text, strlen(text) + 1));
}

static void forget_gone_files(belay_ctx *ctx, watcher *w)
{
    bytes gone = {0};
    file *f;
    for (size_t at = 0; (f = map_next(&w->reader.catalog.files, &at));)
        if (f->gone && f->state != FILE_DUE && f->family->reading != f &&
            w->scanner.now_ns - f->seen_ns > UINT64_C(1000000) * LINGER_MS)
            bytes_append(ctx, &gone, &f, sizeof(file *));
    for (size_t i = 0; i < gone.size / sizeof(file *); i++)
        catalog_remove_file(ctx, &w->reader.catalog, ((file **)gone.data)[i]);
    bytes_free(ctx, &gone);
}

static void rescan(belay_ctx *ctx, watcher *w)
{
    w->scan_due = false;
    scan(ctx, &w->scanner);
    forget_gone_files(ctx, w);
    if (!w->reader.wiring.options->follow)
        return;
    uint64_t share_ms = (belay_now_ns(ctx) - w->scanner.now_ns) * SCAN_SHARE / 1000000;
    w->scan_gap_ms = GREATER(LESSER(share_ms, SCAN_EVERY_MS / 2), SCAN_GAP_MS);
    must(ctx, belay_timer_start(ctx, SCAN_ANYWAY, GREATER(share_ms, SCAN_EVERY_MS), 0));
}

static void watch_events(belay_ctx *ctx, watcher *w)
{
    char events[16 * KIB];
    while (read(w->scanner.inotify, events, sizeof events) > 0)
        continue;
    must(ctx, belay_fd_watch(ctx, w->scanner.inotify, BELAY_READABLE));
}

/* Wakes the stream on `fd`, or for -1 all of them. */
static void wake_streams(belay_ctx *ctx, watcher *w, int fd)
{
    file *f;
    for (size_t at = 0; (f = map_next(&w->streams, &at));)
        if (f->state == FILE_IDLE && (fd < 0 || f->content.fd == fd)) {
            must(ctx, belay_fd_watch(ctx, f->content.fd, 0));
            f->state = FILE_DUE;
            revisit(w, f->family);
        }
}

/* == Keeping in step with the database == */

static void adopt_marks(belay_ctx *ctx, watcher *w, const belay_msg *msg)
{
    catalog *c = &w->reader.catalog;
    catalog_adopt(ctx, c, msg->buffer, *(const bool *)msg->data);
    file *f;
    for (size_t at = 0; (f = map_next(&c->files, &at));)
        if (!f->content.stream && (f->source ? f->source->moved : f->state != FILE_FAILED)) {
            f->source = NULL;
            make_due(ctx, w, f);
        }
    w->stale = false;
    w->scan_due = true;
}

static void send_sync(belay_ctx *ctx, watcher *w)
{
    must(ctx, belay_send(ctx, w->reader.wiring.next, SYNC, NULL, 0));
    w->syncing = true;
    w->unsynced = false;
}

/* == The actor == */

static void step_later(belay_ctx *ctx, watcher *w)
{
    if (!w->stepping)
        must(ctx, belay_send(ctx, belay_self(ctx), STEP, NULL, 0));
    w->stepping = true;
}

static void end_if_done(belay_ctx *ctx, watcher *w)
{
    if ((w->endless && !w->finishing) || w->chunks > 0 || w->streams.count > 0)
        return;
    if (w->unsynced)
        send_sync(ctx, w);
    else
        must(ctx, belay_stop(ctx, belay_self(ctx)));
}

static void step(belay_ctx *ctx, watcher *w)
{
    if (w->stale && !w->syncing && w->chunks == 0)
        send_sync(ctx, w);
    if (w->stale || w->syncing)
        return;
    if (w->scan_due && !w->finishing) {
        rescan(ctx, w);
        step_later(ctx, w); /* After its complaints. */
        return;
    }
    if (!w->unpacking && w->parked.first)
        enqueue(&w->due, dequeue(&w->parked), true);
    file *f = NULL;
    while (w->chunks < CHUNKS_MAX && w->due.first && !(f = next_file(w, w->due.first)))
        dequeue(&w->due);
    if (f) {
        step_later(ctx, w);
        step_file(ctx, w, f);
    } else if (!w->unpacking && w->parked.first && w->chunks < CHUNKS_MAX) {
        step_later(ctx, w);
    } else {
        end_if_done(ctx, w);
    }
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    watcher *w = state;
    put_away(ctx, w);
    switch (msg->type) {
    case STEP:
        w->stepping = false;
        step(ctx, w);
        return;
    case UNREADABLE:
        THROW(ctx, "file.open", "%s", (const char *)msg->data);
    case TAKEN:
        take_answer(ctx, w, msg->data);
        break;
    case STALE:
        w->stale = true;
        break;
    case SYNCED:
        w->syncing = false;
        if (w->stale)
            adopt_marks(ctx, w, msg);
        break;
    case FINISH:
        w->finishing = true;
        if (w->scanner.number == 0) /* Nothing was read, so no database need answer. */
            must(ctx, belay_stop(ctx, belay_self(ctx)));
        wake_streams(ctx, w, -1);
        break;
    case BELAY_READY:
        if (((const belay_ready *)msg->data)->fd == w->scanner.inotify)
            must(ctx, belay_timer_start(ctx, SCAN_SOON, w->scan_gap_ms, 0));
        else
            wake_streams(ctx, w, ((const belay_ready *)msg->data)->fd);
        break;
    case BELAY_TICK:
        if (msg->tag == SCAN_SOON)
            watch_events(ctx, w);
        if (w->scanner.number > 0 && !w->finishing)
            rescan(ctx, w);
        break;
    default:
        break;
    }
    step_later(ctx, w);
}

static void add_standard_input(belay_ctx *ctx, watcher *w)
{
    catalog *c = &w->reader.catalog;
    int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        THROW(ctx, "file.open", "standard input: %s", strerror(errno));
    file *f = catalog_add_file(ctx, c, 0, catalog_family(ctx, c, 0));
    content_open(ctx, &f->content, fd, true);
    c->open_count++;
    text_set(ctx, &f->path, "-");
    text_set(ctx, &f->real_path, "");
    f->content.name = "standard input";
    make_due(ctx, w, f);
}

static void close_inotify(void *scanner_)
{
    close(((scanner *)scanner_)->inotify);
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    watcher *w = state;
    keep_wiring(ctx, state, args);
    const options *o = w->reader.wiring.options;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    w->open_max = (size_t)(limit.rlim_cur - LESSER(limit.rlim_cur, SPARE_DESCRIPTORS));
    w->scanner = (scanner){
        .options = o,
        .catalog = &w->reader.catalog,
        .inotify = o->follow ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1,
        .user = w,
        .changed = make_due,
        .unreadable = report_unreadable,
    };
    if (w->scanner.inotify >= 0) {
        need(ctx, belay_defer(ctx, BELAY_INSTANCE, close_inotify, &w->scanner));
        watch_events(ctx, w);
    }
    for (size_t i = 0; i < o->path_count; i++)
        if (strcmp(o->paths[i], "-") == 0 && w->streams.count == 0)
            add_standard_input(ctx, w);
    w->endless = o->follow && o->path_count > w->streams.count;
    w->stale = true;
    step_later(ctx, w);
}

const belay_props watcher_props = {
    .start = start,
    .receive = receive,
    .state_size = sizeof(watcher),
};
