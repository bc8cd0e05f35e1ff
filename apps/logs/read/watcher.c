/* The FileWatcher: decides when to scan, when to read, and when all is done.
 *
 * Each chunk is read in a turn of its own. Positions live in the database: the watcher starts by
 * asking for them, and asks again whenever it is told that its own are stale. */
#include "read/scan.h"
#include "read/scheduler.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <unistd.h>

enum { STEP = PRIVATE, UNREADABLE };
enum { SCAN_SOON = 1, SCAN_ANYWAY, SCAN_TO_RESUME };

enum {
    SCAN_EVERY_MS = 500, /* for what inotify cannot see, such as NFS */
    SCAN_GAP_MS = 10,
    SCAN_SHARE = 10,    /* scans take one part in so many of the time, as long as that is prompt */
    FIRST_SCAN_MS = 50, /* files are not kept waiting for a database that is down from the start */
    PAUSE_MS = 50,      /* between looks at a file that is being changed */
    SPARE_DESCRIPTORS = 128,
};

/* How far the start has come. Which files are missing can be told only from the marks. */
typedef enum phase { AWAITING_MARKS, AWAITING_SCAN, RUNNING } phase;

typedef struct watcher {
    scheduler scheduler;
    scanner scanner;
    phase phase;
    bool endless;  /* files are followed, so only a FINISH ends it */
    bool stepping; /* a STEP is in the mailbox */
    bool stale;    /* the database's marks must be adopted before anything is read */
    bool syncing;  /* a SYNC is on its way */
    bool resuming; /* the timer SCAN_TO_RESUME is running */
    uint64_t scan_gap_ms;
    map reported; /* the hashes of the paths that could not be read */
} watcher;

/* == Scans == */

static void make_due(belay_ctx *ctx, void *user, file *f)
{
    scheduler_make_due(ctx, &((watcher *)user)->scheduler, f);
}

static void report_unreadable(belay_ctx *ctx, void *user, const char *path, int error)
{
    watcher *w = user;
    char text[PATH_MAX + 128];
    snprintf(text, sizeof text, "%s: %s", path, strerror(error));
    /* A file that is gone later on was rotated or deleted, which is no fault. */
    if (w->phase == AWAITING_MARKS || (w->phase == RUNNING && error == ENOENT) ||
        map_get(&w->reported, hash_text(0, text)))
        return;
    map_put(ctx, &w->reported, hash_text(0, text), w);
    if (error == ENOENT && w->scanner.options->follow)
        belay_log(ctx, BELAY_INFO, "waiting for %s to appear", path);
    else
        must(ctx, belay_send(ctx, belay_self(ctx), UNREADABLE, text, strlen(text) + 1));
}

static void forget_gone_files(belay_ctx *ctx, watcher *w)
{
    bytes gone = {0};
    file *f;
    for (size_t at = 0; (f = map_next(&w->scanner.catalog->files, &at));)
        if (scan_has_given_up(&w->scanner, f) && f->state != FILE_DUE && f->family->reading != f)
            bytes_append(ctx, &gone, &f, sizeof(file *));
    for (size_t i = 0; i < gone.size / sizeof(file *); i++)
        catalog_remove_file(ctx, w->scanner.catalog, ((file **)gone.data)[i]);
    bytes_free(ctx, &gone);
}

/* What such a family has later is ours to read, even if it is rotated before the next run. */
static void record_empty_families(belay_ctx *ctx, watcher *w)
{
    family *f;
    for (size_t at = 0; (f = map_next(&w->scanner.catalog->families, &at));)
        if (!f->files)
            scheduler_record_family(ctx, &w->scheduler, f, "");
}

static void rescan(belay_ctx *ctx, watcher *w)
{
    w->scheduler.scan_due = false;
    scan(ctx, &w->scanner);
    forget_gone_files(ctx, w);
    read_queue_resume(&w->scheduler.queue);
    if (w->phase == AWAITING_SCAN) {
        w->phase = RUNNING;
        record_empty_families(ctx, w);
    }
    if (!w->scanner.options->follow)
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

/* == Keeping in step with the database == */

static void adopt_marks(belay_ctx *ctx, watcher *w, const belay_msg *msg)
{
    catalog *c = w->scanner.catalog;
    catalog_adopt(ctx, c, msg->buffer, *(const bool *)msg->data);
    file *f;
    for (size_t at = 0; (f = map_next(&c->files, &at));)
        if (!f->content.stream && (f->source ? f->source->moved : f->state != FILE_FAILED)) {
            f->identified = false;
            make_due(ctx, w, f);
        }
    w->stale = false;
    w->phase = GREATER(w->phase, AWAITING_SCAN);
    must(ctx, belay_timer_cancel(ctx, SCAN_ANYWAY));
    w->scheduler.scan_due = true;
}

static void send_sync(belay_ctx *ctx, watcher *w)
{
    must(ctx, belay_send(ctx, w->scheduler.reader.args.next, SYNC, NULL, 0));
    w->syncing = true;
    w->scheduler.reader.unsynced = false;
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
    if ((w->endless && !w->scheduler.finishing) || w->scheduler.streams.count > 0)
        return;
    if (w->scheduler.reader.unsynced)
        send_sync(ctx, w);
    else
        must(ctx, belay_stop(ctx, belay_self(ctx)));
}

/* No file can be read just now. */
static void idle(belay_ctx *ctx, watcher *w)
{
    scheduler *s = &w->scheduler;
    if (s->queue.paused.first && !s->finishing) {
        if (!w->resuming)
            must(ctx, belay_timer_start(ctx, SCAN_TO_RESUME, PAUSE_MS, 0));
        w->resuming = true;
    } else if (s->reader.unanswered > 0) {
        return;
    } else if (s->unaudited.count > 0 && !s->finishing) {
        step_later(ctx, w);
        scheduler_audit(ctx, s);
    } else {
        end_if_done(ctx, w);
    }
}

static void step(belay_ctx *ctx, watcher *w)
{
    if (w->stale && !w->syncing && w->scheduler.reader.unanswered == 0)
        send_sync(ctx, w);
    if (w->stale || w->syncing)
        return;
    if (w->scheduler.scan_due && !w->scheduler.finishing) {
        rescan(ctx, w);
        step_later(ctx, w); /* After its complaints. */
        return;
    }
    file *f = scheduler_next(&w->scheduler);
    if (f) {
        step_later(ctx, w);
        scheduler_step(ctx, &w->scheduler, f);
    } else {
        idle(ctx, w);
    }
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    watcher *w = state;
    scheduler_put_away(ctx, &w->scheduler);
    switch (msg->type) {
    case STEP:
        w->stepping = false;
        step(ctx, w);
        return;
    case UNREADABLE:
        w->scheduler.reader.args.counters->failed_files++;
        THROW(ctx, "file.open", "%s", (const char *)msg->data);
    case TAKEN:
        scheduler_take_answer(ctx, &w->scheduler, msg->data);
        break;
    case PASSED:
        scheduler_take_answer(ctx, &w->scheduler, NULL);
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
        w->scheduler.finishing = true;
        if (w->phase == AWAITING_MARKS) /* Nothing was read, so no database need answer. */
            must(ctx, belay_stop(ctx, belay_self(ctx)));
        scheduler_wake_streams(ctx, &w->scheduler, -1);
        break;
    case BELAY_READY:
        if (((const belay_ready *)msg->data)->fd == w->scanner.inotify)
            must(ctx, belay_timer_start(ctx, SCAN_SOON, w->scan_gap_ms, 0));
        else
            scheduler_wake_streams(ctx, &w->scheduler, ((const belay_ready *)msg->data)->fd);
        break;
    case BELAY_TICK:
        w->resuming = w->resuming && msg->tag != SCAN_TO_RESUME;
        if (msg->tag == SCAN_SOON)
            watch_events(ctx, w);
        if (!w->scheduler.finishing)
            rescan(ctx, w);
        break;
    default:
        break;
    }
    step_later(ctx, w);
}

static void close_inotify(void *scanner_)
{
    close(((scanner *)scanner_)->inotify);
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    watcher *w = state;
    keep_stage_args(ctx, state, args);
    const options *o = ((const stage_args *)args)->options;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    w->scheduler.open_max = (size_t)(limit.rlim_cur - LESSER(limit.rlim_cur, SPARE_DESCRIPTORS));
    w->scheduler.reader.identifier =
        (identifier){.options = o, .catalog = &w->scheduler.reader.catalog};
    w->scanner = (scanner){
        .options = o,
        .catalog = &w->scheduler.reader.catalog,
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
        if (strcmp(o->paths[i], "-") == 0 && w->scheduler.streams.count == 0)
            scheduler_add_standard_input(ctx, &w->scheduler);
    w->endless = o->follow && o->path_count > w->scheduler.streams.count;
    w->stale = true;
    must(ctx, belay_timer_start(ctx, SCAN_ANYWAY, FIRST_SCAN_MS, 0));
    step_later(ctx, w);
}

const belay_props watcher_props = {
    .start = start,
    .receive = receive,
    .state_size = sizeof(watcher),
};
