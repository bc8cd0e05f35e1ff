#include "read/reader.h"

#include "read/identify.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 256 * KIB,
    LONG_CHUNK_SIZE = RECORD_MAX + PROOF_SIZE, /* holds a whole line, or shows it to be too long */
    PACKING_S = 5, /* gzip that was written to this recently may simply not be finished */
};

static void send_chunk(belay_ctx *ctx, reader *r, const chunk *c, const char *path,
                       const char *real_path)
{
    r->request.size = 0;
    bytes_append(ctx, &r->request, c, sizeof *c);
    bytes_append_storable(ctx, &r->request, path);
    r->request.size++;
    bytes_append_storable(ctx, &r->request, real_path);
    r->request.size++;

    belay_buffer *window = need(ctx, belay_buffer_create(ctx, BELAY_TURN, r->window.size));
    if (r->window.size > 0)
        memcpy(window->data, r->window.data, r->window.size);
    belay_msg msg = {.type = CHUNK,
                     .data = r->request.data,
                     .size = (uint32_t)r->request.size,
                     .buffer = window};
    must(ctx, belay_post(ctx, r->wiring.next, &msg, 0));
}

uint64_t family_record_id(const reader *r, uint64_t family_key)
{
    return hash_text(family_key, r->wiring.options->machine);
}

void read_nothing(belay_ctx *ctx, reader *r, const family *f, const char *path)
{
    chunk c = {
        .from = {.source = family_record_id(r, f->key), .family = f->key, .since_ns = f->since_ns},
        .encoding = r->wiring.options->encoding,
    };
    catalog_add_source(ctx, &r->catalog, &c.from, path);
    r->window.size = 0;
    send_chunk(ctx, r, &c, path, path);
}

/* Appends the source's bytes from `position` on to the window. Returns how many there were. */
static size_t append(belay_ctx *ctx, reader *r, file *f, uint64_t position, size_t size)
{
    size = content_read(ctx, &f->content, position, bytes_reserve(ctx, &r->window, size), size);
    r->window.size += size;
    return size;
}

/* The file that was rotated away just before `f` began, if its last record is open. */
static file *predecessor(const file *f)
{
    file *latest = f->previous_in_family;
    while (latest &&
           !(latest->source && latest->source != f->source && (latest->rotated || latest->gone)))
        latest = latest->previous_in_family;
    /* Between archives it would mean decompressing each of them twice. */
    bool usable = latest && latest->state != FILE_FAILED && !f->content.gzip &&
                  latest->source->mark.last < latest->source->mark.position &&
                  strcmp(latest->encoding.name, f->encoding.name) == 0;
    return usable ? latest : NULL;
}

/* A rotation may fall in the middle of a stack trace. */
static void add_prelude(belay_ctx *ctx, reader *r, const file *f, chunk *c)
{
    file *before = predecessor(f);
    bool borrowed = before && !before->content.closer;
    if (!before || (borrowed && catalog_open(ctx, &r->catalog, before) != 0))
        return;
    const mark *m = &before->source->mark;
    content_sniff(ctx, &before->content);
    if (content_holds(ctx, &before->content, m)) {
        c->prelude = (place){m->source, m->last};
        c->prelude_size =
            (uint32_t)append(ctx, r, before, m->last, (size_t)(m->position - m->last));
    }
    if (borrowed)
        catalog_close(ctx, &r->catalog, before);
}

/* Whether gzip that ends in mid-air is still being made, as during a rotation. */
static bool is_being_packed(const reader *r, const file *f)
{
    char plain[PATH_MAX];
    const char *dot = strrchr(f->path, '.');
    snprintf(plain, sizeof plain, "%.*s", dot ? (int)(dot - f->path) : 0, f->path);
    struct stat status;
    return !f->content.stream && !*f->content.damage &&
           (access(plain, F_OK) == 0 || fstat(f->content.fd, &status) != 0 ||
            (uint64_t)status.st_size != f->content.taken ||
            (r->wiring.options->follow && llabs(time(NULL) - status.st_mtime) < PACKING_S));
}

/* All that can be read has been. */
static reading conclude(belay_ctx *ctx, const reader *r, file *f)
{
    const content *c = &f->content;
    if (!c->cut_short && !*c->damage)
        return READ_NOTHING;
    if (!is_being_packed(r, f))
        THROW(ctx, "file.corrupt", "%s: damaged gzip after %llu bytes of text: %s", f->path,
              (unsigned long long)(c->base + c->window.size),
              *c->damage ? c->damage : "it ends too early");
    f->recheck = true;
    return READ_NOTHING;
}

static uint64_t modified_ns(belay_ctx *ctx, const file *f)
{
    struct stat status;
    if (fstat(f->content.fd, &status) != 0)
        THROW(ctx, "file.read", "%s: %s", f->path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        clock_gettime(CLOCK_REALTIME, &status.st_mtim);
    return version_of(&status).modified_ns;
}

/* Reads the window for `c`. False if it holds nothing new. */
static bool fill(belay_ctx *ctx, reader *r, file *f, chunk *c)
{
    *c = (chunk){.from = f->source->mark, .stream = f->content.stream, .encoding = f->encoding};
    c->base = proof_start(c->from.last);
    r->window.size = 0;
    if (c->from.last == 0 && f->version.size > c->from.position)
        add_prelude(ctx, r, f, c);
    size_t old = (size_t)(c->from.position - c->base);
    size_t wanted = old + (f->wants_more ? LONG_CHUNK_SIZE : CHUNK_SIZE);
    size_t size = append(ctx, r, f, c->base, wanted);
    f->at_end = size < wanted;
    c->final = f->at_end && file_is_final(f, r->wiring.options->follow);
    c->from.modified_ns = modified_ns(ctx, f);
    c->from.since_ns = f->family->since_ns;
    c->from.family = f->family->key;

    /* An unfinished line is offered again only when there is more of it, or no more to come. */
    uint64_t offered = c->base + size + c->final;
    bool news = size > old && (offered != f->offered || !f->at_end);
    f->offered = offered;
    return news;
}

/* Asked after reading, so that no truncation can slip in between the check and the read. */
static bool is_still_itself(belay_ctx *ctx, file *f)
{
    const mark *m = &f->source->mark;
    return f->content.stream || f->content.gzip || m->position == 0 ||
           content_holds(ctx, &f->content, m);
}

static bool is_as_scanned(belay_ctx *ctx, const file *f)
{
    return f->gone || modified_ns(ctx, f) == f->version.modified_ns;
}

reading read_chunk(belay_ctx *ctx, reader *r, file *f, bool last_call)
{
    f->content.ended |= last_call;
    content_sniff(ctx, &f->content);
    chunk c;
    bool news;
    for (;;) {
        bool unknown = !f->source || (f->source->mark.position == 0 && !f->content.stream);
        if (unknown && !identify(ctx, &r->catalog, r->wiring.options, f))
            return READ_LATER;
        if (!f->source)
            return conclude(ctx, r, f);
        if (f->content.base + f->content.window.size < f->source->mark.position &&
            is_finished_archive(f, f->source))
            return READ_NOTHING;
        news = fill(ctx, r, f, &c);
        if (is_still_itself(ctx, f))
            break;
        f->source = NULL;
        f->offered = 0;
        if (!is_as_scanned(ctx, f))
            return READ_RESCAN;
    }
    if (!news)
        return conclude(ctx, r, f);
    send_chunk(ctx, r, &c, f->path, f->real_path);
    return READ_SENT;
}
