#include "read/scheduler.h"

#include "read/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { CHUNKS_MAX = 8 }; /* at the processor at once; when it pauses, reading stops */

/* A run that ends finishes one file after another; one that follows serves them by turns. */
static void revisit(scheduler *in, family *f)
{
    read_queue_add(&in->queue, f, !in->reader.args.options->follow);
}

static void count_unread(scheduler *in, file *f)
{
    uint64_t read = f->content.format != PLAIN ? f->content.taken
                    : f->source                ? f->source->mark.position
                                               : 0;
    uint64_t unread = f->state == FILE_DUE ? f->version.size - LESSER(read, f->version.size) : 0;
    in->reader.args.counters->unread_bytes += unread - f->unread;
    f->unread = unread;
}

/* A file is tried again whenever it changes or is renamed, but it counts once. */
static void count_failed(scheduler *in, file *f)
{
    in->reader.args.counters->failed_files += !f->counted_as_failed;
    f->counted_as_failed = true;
}

static bool has_other_holder(const catalog *c, const file *f)
{
    for (size_t i = 0; i < HOLDERS_MAX; i++) {
        const file *holder = catalog_holder(c, f->source, i);
        if (holder && holder != f)
            return true;
    }
    return false;
}

/* A log that has only grown is still the same, provided that the reader finds its mark in it. */
static bool has_only_grown(const catalog *c, const file *f)
{
    const mark *m = &f->source->mark;
    return f->content.format == PLAIN && m->state != SOURCE_COPY && f->version.size > m->position &&
           m->inode == f->inode && !has_other_holder(c, f);
}

/* Opening at once, when following, keeps a file that is deleted before its turn comes. */
void scheduler_make_due(belay_ctx *ctx, scheduler *in, file *f)
{
    catalog *c = &in->reader.catalog;
    if (f->content.stream && f->counted)
        return;
    if (f->content.stream) {
        f->counted = true;
        map_put(ctx, &in->streams, f->key, f);
        in->reader.args.counters->files++;
    }
    if (in->reader.args.options->follow && !f->content.closer && !f->gone &&
        c->open_count < in->open_max && catalog_open(ctx, c, f) == 0)
        f->identified = false;
    if (f->identified && f->state == FILE_DUE && f->version.size > f->source->mark.position)
        f->source->caught_up = false;
    f->identified = f->identified && has_only_grown(c, f);
    if (!f->content.stream)
        map_put(ctx, &in->unaudited, f->family->key, f->family);
    f->offered = 0;
    f->state = f->gone && !f->content.closer ? FILE_IDLE : FILE_DUE;
    count_unread(in, f);
    f->family->sorted = false;
    read_queue_add(&in->queue, f->family, false);
}

void scheduler_put_away(belay_ctx *ctx, scheduler *in)
{
    file *f = in->stepped;
    catalog *c = &in->reader.catalog;
    in->stepped = NULL;
    if (!f)
        return;
    count_unread(in, f);
    if (f->state == FILE_FAILED)
        count_failed(in, f);
    if (f->content.stream) {
        if (f->state == FILE_FAILED || (f->state == FILE_IDLE && f->content.input_ended)) {
            catalog_close(ctx, c, f);
            map_remove(&in->streams, f->key);
        }
        return;
    }
    bool followed =
        in->reader.args.options->follow && f->state == FILE_IDLE && f->content.format == PLAIN;
    if (f == in->queue.decompressing && f->state != FILE_DUE) {
        in->queue.decompressing = NULL;
        catalog_close(ctx, c, f);
    } else if (f != in->queue.decompressing &&
               !((followed || f->state == FILE_DUE) && c->open_count <= in->open_max)) {
        catalog_close(ctx, c, f);
    }
}

void scheduler_record_family(belay_ctx *ctx, scheduler *in, family *f, const char *path)
{
    if (!f->sources)
        reader_save_family(ctx, &in->reader, f, path);
}

file *scheduler_next(scheduler *in)
{
    bool has_room = in->reader.unanswered < CHUNKS_MAX && !in->waiting;
    return has_room ? read_queue_next(&in->queue, in->finishing) : NULL;
}

/* False if it cannot be read just now. */
static bool open_for_step(belay_ctx *ctx, scheduler *in, file *f)
{
    if (!f->content.closer) {
        int error = catalog_open(ctx, &in->reader.catalog, f);
        if (error && (error != ENOENT || f->content.stream))
            THROW(ctx, "file.open", "%s: %s", f->path, strerror(error));
        if (error) {
            in->scan_due = f->recheck = true;
            f->state = FILE_IDLE;
            return false;
        }
        f->identified = false;
    }
    content_sniff(ctx, &f->content);
    if (f->content.format != PLAIN && !f->content.stream &&
        !read_queue_claim_decompressor(&in->queue, f)) {
        f->state = FILE_DUE;
        return false;
    }
    return true;
}

static void rest(belay_ctx *ctx, scheduler *in, file *f)
{
    f->state = FILE_IDLE;
    if (f->content.stream && !f->content.input_ended)
        must(ctx, belay_fd_watch(ctx, f->content.fd, BELAY_READABLE));
    else if (f->role == ROLE_LIVE && !f->content.stream)
        scheduler_record_family(ctx, in, f->family, f->real_path);
}

/* Only the first database knows since when a log is watched, and how far it was read. */
static void pass_over(belay_ctx *ctx, scheduler *in, file *f)
{
    f->state = FILE_IDLE;
    if (in->reader.catalog.has_all_marks || f->family->warned)
        return;
    f->family->warned = true;
    count_failed(in, f);
    THROW(ctx, "file.deferred",
          "%s may have lines that are not stored; rotated files that were there when this run "
          "began are read once the first database answers",
          f->path);
}

void scheduler_step(belay_ctx *ctx, scheduler *in, file *f)
{
    in->stepped = f;
    f->state = FILE_FAILED;
    if (predates_us(f))
        pass_over(ctx, in, f);
    if (f->state == FILE_IDLE || !open_for_step(ctx, in, f))
        return;
    reading outcome = read_chunk(ctx, &in->reader, f, in->finishing);
    f->state = FILE_DUE;
    switch (outcome) {
    case READ_SENT:
    case READ_AGAIN:
        break;
    case READ_RESCAN:
        in->scan_due = true;
        break;
    case READ_BUSY:
        in->waiting = true;
        break;
    case READ_PAUSE:
        read_queue_pause(&in->queue);
        break;
    case READ_NOTHING:
        rest(ctx, in, f);
        break;
    }
    if (!f->counted && (f->source || (f->scope < SIBLING && !f->binary && f->state == FILE_IDLE))) {
        f->counted = true;
        in->reader.args.counters->files++;
    }
}

void scheduler_audit(belay_ctx *ctx, scheduler *in)
{
    family *f;
    for (size_t at = 0; (f = map_next(&in->unaudited, &at));) {
        audit_outcome outcome;
        while ((outcome = audit_family(ctx, &in->reader, f)) == AUDIT_AGAIN)
            continue;
        in->scan_due |= outcome == AUDIT_SEARCH;
    }
    if (!in->scan_due)
        map_clear(&in->unaudited);
}

/* The other files that held the source may be shorter than it by now. */
static void recheck_holders(belay_ctx *ctx, scheduler *in, const file *read)
{
    for (size_t i = 0; i < HOLDERS_MAX; i++) {
        file *other = catalog_holder(&in->reader.catalog, read->source, i);
        if (other && other != read && other->state == FILE_IDLE)
            scheduler_make_due(ctx, in, other);
    }
}

void scheduler_take_answer(belay_ctx *ctx, scheduler *in, const mark *reached)
{
    in->reader.unanswered--;
    in->waiting = false;
    if (!reached)
        return;
    source *s = map_get(&in->reader.catalog.sources, reached->source);
    file *f = s->reading;
    f->family->reading = s->reading = NULL;
    revisit(in, f->family);

    bool progress = reached->position > s->mark.position;
    f->wants_more = !progress && !f->at_end;
    if (progress) {
        f->offered = 0;
        f->seen_ns = belay_now_ns(ctx);
        in->reader.args.counters->read_bytes += reached->position - s->mark.position;
        catalog_set_mark(ctx, &in->reader.catalog, s, reached);
        s->unsaved = false;
        text_set(ctx, &s->real_path, f->real_path);
        if (f->at_end && f->source == s)
            recheck_holders(ctx, in, f);
    }
}

void scheduler_wake_streams(belay_ctx *ctx, scheduler *in, int fd)
{
    file *f;
    for (size_t at = 0; (f = map_next(&in->streams, &at));)
        if (f->state == FILE_IDLE && (fd < 0 || f->content.fd == fd)) {
            must(ctx, belay_fd_watch(ctx, f->content.fd, 0));
            f->state = FILE_DUE;
            f->family->sorted = false;
            revisit(in, f->family);
        }
}

void scheduler_add_standard_input(belay_ctx *ctx, scheduler *in)
{
    catalog *c = &in->reader.catalog;
    int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        in->reader.args.counters->failed_files++;
        THROW(ctx, "file.open", "standard input: %s", strerror(errno));
    }
    file *f = catalog_add_file(ctx, c, 0, catalog_family(ctx, c, 0));
    content_open(ctx, &f->content, fd, true, &c->spare_decompressor);
    c->open_count++;
    text_set(ctx, &f->path, "-");
    text_set(ctx, &f->real_path, "");
    f->content.name = "standard input";
    scheduler_make_due(ctx, in, f);
}
