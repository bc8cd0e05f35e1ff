#include "read/scheduler.h"

#include "read/identify.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { CHUNKS_MAX = 8 }; /* at the processor at once; when it pauses, reading stops */

/* A run that ends finishes one file after another; one that follows serves them by turns. */
static void revisit(scheduler *in, family *f)
{
    read_queue_add(&in->queue, f, !in->reader.wiring.options->follow);
}

static void count_unread(scheduler *in, file *f)
{
    uint64_t read = f->content.gzip ? f->content.taken : f->source ? f->source->mark.position : 0;
    uint64_t unread = f->state == FILE_DUE ? f->version.size - LESSER(read, f->version.size) : 0;
    in->reader.wiring.tally->unread_bytes += unread - f->unread;
    f->unread = unread;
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
        in->reader.wiring.tally->files++;
    }
    if (in->reader.wiring.options->follow && !f->content.closer && !f->gone &&
        c->open_count < in->open_max && catalog_open(ctx, c, f) == 0)
        f->source = NULL;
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
    if (f->content.stream) {
        if (f->state == FILE_FAILED || (f->state == FILE_IDLE && f->content.ended)) {
            catalog_close(ctx, c, f);
            map_remove(&in->streams, f->key);
        }
        return;
    }
    bool followed = in->reader.wiring.options->follow && f->state == FILE_IDLE && !f->content.gzip;
    if (f == in->queue.decompressing && f->state != FILE_DUE) {
        in->queue.decompressing = NULL;
        catalog_close(ctx, c, f);
    } else if (f != in->queue.decompressing &&
               !((followed || f->state == FILE_DUE) && c->open_count <= in->open_max)) {
        catalog_close(ctx, c, f);
    }
}

static void expect_answer(scheduler *in)
{
    in->chunks++;
    in->unsynced = true;
}

void scheduler_record_family(belay_ctx *ctx, scheduler *in, family *f, const char *path)
{
    if (f->sources)
        return;
    read_nothing(ctx, &in->reader, f, path);
    expect_answer(in);
}

file *scheduler_next(scheduler *in)
{
    return in->chunks < CHUNKS_MAX && !in->waiting ? read_queue_next(&in->queue, in->finishing)
                                                   : NULL;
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
        f->source = NULL;
    }
    content_sniff(ctx, &f->content);
    if (f->content.gzip && !f->content.stream && !read_queue_claim_decompressor(&in->queue, f)) {
        f->state = FILE_DUE;
        return false;
    }
    return true;
}

static void rest(belay_ctx *ctx, scheduler *in, file *f)
{
    f->state = FILE_IDLE;
    if (f->content.stream && !f->content.ended)
        must(ctx, belay_fd_watch(ctx, f->content.fd, BELAY_READABLE));
    else if (!f->rotated && !f->content.stream)
        scheduler_record_family(ctx, in, f->family, f->real_path);
}

void scheduler_step(belay_ctx *ctx, scheduler *in, file *f)
{
    in->stepped = f;
    f->state = predates_us(f) ? FILE_IDLE : FILE_FAILED;
    if (f->state == FILE_IDLE || !open_for_step(ctx, in, f))
        return;
    reading outcome = read_chunk(ctx, &in->reader, f, in->finishing);
    f->state = FILE_DUE;
    if (outcome == READ_SENT) {
        f->family->reading = f;
        expect_answer(in);
    } else if (outcome == READ_RESCAN) {
        in->scan_due = true;
    } else if (outcome == READ_LATER) {
        in->waiting = true;
    } else {
        rest(ctx, in, f);
    }
    if (!f->counted && (f->source || f->scope == NAMED)) {
        f->counted = true;
        in->reader.wiring.tally->files++;
    }
}

void scheduler_take_answer(belay_ctx *ctx, scheduler *in, const mark *reached)
{
    in->chunks--;
    in->waiting = false;
    if (reached->source == family_record_id(&in->reader, reached->family))
        return;
    file *f = catalog_family(ctx, &in->reader.catalog, reached->family)->reading;
    source *s = map_get(&in->reader.catalog.sources, reached->source);
    f->family->reading = NULL;
    revisit(in, f->family);

    bool progress = reached->position > s->mark.position;
    f->wants_more = !progress && !f->at_end;
    if (progress) {
        f->offered = 0;
        in->reader.wiring.tally->read_bytes += reached->position - s->mark.position;
        s->mark = *reached;
        text_set(ctx, &s->real_path, f->real_path);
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
    if (fd < 0)
        THROW(ctx, "file.open", "standard input: %s", strerror(errno));
    file *f = catalog_add_file(ctx, c, 0, catalog_family(ctx, c, 0));
    content_open(ctx, &f->content, fd, true, &c->spare_decompressor);
    c->open_count++;
    text_set(ctx, &f->path, "-");
    text_set(ctx, &f->real_path, "");
    f->content.name = "standard input";
    scheduler_make_due(ctx, in, f);
}
