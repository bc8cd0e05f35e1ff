#include "read/reader.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    CHUNK_SIZE = 256 * KIB,
    LONG_CHUNK_SIZE = RECORD_MAX + SAMPLE_SIZE, /* holds a whole line, or shows it to be too long */
    PACKING_S = 5, /* an archive that was written to this recently may simply not be finished */
};

/* == Sending == */

/* Appends a name and its NUL to the request, and returns where it lies after `origin`. */
static slice append_name(belay_ctx *ctx, reader *r, const char *name, size_t origin)
{
    size_t start = r->request.size;
    bytes_append_storable(ctx, &r->request, name);
    return (slice){(uint32_t)(start - origin), (uint32_t)(r->request.size++ - start)};
}

static void send_request(belay_ctx *ctx, reader *r, uint32_t type, belay_buffer *window)
{
    belay_msg msg = {
        .type = type, .data = r->request.data, .size = (uint32_t)r->request.size, .buffer = window};
    must(ctx, belay_post(ctx, r->args.next, &msg, 0));
    r->unanswered++;
    r->unsynced = true;
}

static void send_chunk(belay_ctx *ctx, reader *r, const chunk *c, file *f)
{
    r->request.size = 0;
    bytes_append(ctx, &r->request, c, sizeof *c);
    append_name(ctx, r, f->path, 0);
    append_name(ctx, r, f->real_path, 0);
    belay_buffer *window = need(ctx, belay_buffer_create(ctx, BELAY_TURN, r->window.size));
    memcpy(window->data, r->window.data, r->window.size);
    send_request(ctx, r, CHUNK, window);
    f->family->reading = f->source->reading = f;
    f->source->caught_up = f->at_end;
}

/* Sends the source's mark, and says that the bytes from `from` up to it make no rows. */
static void send_bare_part(belay_ctx *ctx, reader *r, source *s, uint64_t from, uint64_t nuls)
{
    static const char padding[8];
    s->mark.since_ns = catalog_family(ctx, &r->catalog, s->mark.family)->since_ns;
    part p = {.from = from, .to = s->mark, .base = s->mark.position, .nuls = nuls};
    r->request.size = 0;
    bytes_append(ctx, &r->request, &p, sizeof p);
    p.file = p.real_path = append_name(ctx, r, s->real_path, sizeof p);
    bytes_append(ctx, &r->request, padding, -r->request.size % sizeof padding);
    p.size = r->request.size;
    memcpy(r->request.data, &p, sizeof p);
    send_request(ctx, r, PART, NULL);
    r->args.counters->read_bytes += p.to.position - from;
    s->unsaved = false;
}

void reader_save_mark(belay_ctx *ctx, reader *r, source *s)
{
    send_bare_part(ctx, r, s, s->mark.position, 0);
}

void reader_save_family(belay_ctx *ctx, reader *r, const family *f, const char *path)
{
    mark m = {.source = hash_text(f->key, r->args.options->machine), .family = f->key};
    reader_save_mark(ctx, r, catalog_add_source(ctx, &r->catalog, &m, path));
}

/* == Passing over text == */

static bool holds(belay_ctx *ctx, file *f, const mark *m)
{
    open_view v;
    identify_view(ctx, f, &v);
    return fingerprint_contains(&v.view, m);
}

static void update_home(belay_ctx *ctx, reader *r, file *f, const file_view *view)
{
    if (!f->content.stream && identity_is_home(view, &f->source->mark))
        identify_set_home(ctx, &r->catalog, f->source, view);
}

/* Moves the file's source forward to `position` without making rows. */
static reading skip_to(belay_ctx *ctx, reader *r, file *f, uint64_t position, bool is_hole)
{
    source *s = f->source;
    uint64_t from = s->mark.position;
    open_view v;
    identify_view(ctx, f, &v);
    if (!fingerprint_move_mark(&v.view, &s->mark, position)) {
        f->identified = false;
        return READ_RESCAN;
    }
    update_home(ctx, r, f, &v.view);
    send_bare_part(ctx, r, s, from, is_hole ? position - from : 0);
    return READ_AGAIN;
}

/* Where --from-end has the file begin: after the last whole line that it had when the run began. */
static uint64_t starting_position(belay_ctx *ctx, reader *r, file *f)
{
    const catalog *c = &r->catalog;
    /* On a fallback it is not known whether an earlier run has begun this log already. */
    if (!r->args.options->from_end || !c->has_all_marks || f->family->stored ||
        f->family->watched_ns < c->began_ns || f->first_size == 0 || f->content.stream)
        return 0;
    if (f->content.format != PLAIN)
        return f->content.length;
    uint64_t width = f->encoding.width;
    uint64_t end = content_text_end(ctx, &f->content, f->first_size) + width - 1;
    uint64_t start = (end - LESSER(end, RECORD_MAX)) / width * width;
    r->window.size = 0;
    char *text = bytes_reserve(ctx, &r->window, (size_t)(end - start));
    const char *limit = text + content_read(ctx, &f->content, start, text, (size_t)(end - start));
    const char *line = text;
    for (const char *next; (next = encoding_line_end(&f->encoding, line, limit));)
        line = next;
    return start + (uint64_t)(line - text);
}

/* == Filling a chunk == */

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
    while (latest && !(latest->source && latest->source != f->source && !file_is_live(latest)))
        latest = latest->previous_in_family;
    /* Between archives it would mean decompressing each of them once more. */
    bool usable = latest && latest->state != FILE_FAILED && f->content.format == PLAIN &&
                  latest->source->mark.last < latest->source->mark.position &&
                  strcmp(latest->encoding.name, f->encoding.name) == 0;
    return usable ? latest : NULL;
}

/* A rotation may fall in the middle of a stack trace. */
static void add_prelude(belay_ctx *ctx, reader *r, const file *f, chunk *c)
{
    file *before = predecessor(f);
    bool borrowed = before && !before->content.closer;
    uint64_t length = before ? before->content.length : 0;
    if (!before || (borrowed && catalog_open(ctx, &r->catalog, before) != 0))
        return;
    const mark *m = &before->source->mark;
    content_sniff(ctx, &before->content);
    if (holds(ctx, before, m)) {
        c->prelude = (place){m->source, m->last};
        c->prelude_size =
            (uint32_t)append(ctx, r, before, m->last, (size_t)(m->position - m->last));
    }
    before->content.length = length;
    if (borrowed)
        catalog_close(ctx, &r->catalog, before);
}

/* Deals with holes in the window's new bytes, which start at `fresh`. A program may reserve its
 * file with NULs and fill it in place, so the mark never moves into a hole that no text follows.
 * Returns READ_SENT if the window, which may have been cut, can be sent. */
static reading mind_holes(belay_ctx *ctx, reader *r, file *f, const chunk *c, const char *fresh)
{
    static const char nuls[HOLE_MIN];
    const char *end = r->window.data + r->window.size;
    const char *hole = memchr(fresh, '\0', (size_t)(end - fresh));
    hole = hole ? memmem(hole, (size_t)(end - hole), nuls, sizeof nuls) : NULL;
    if (!hole)
        return READ_SENT;
    const char *padding = end;
    while (padding > fresh && padding[-1] == '\0')
        padding--;
    uint64_t width = f->encoding.width;
    uint64_t hole_at = c->from.position + (uint64_t)(hole - fresh);
    uint64_t text_end =
        (c->from.position + (uint64_t)(padding - fresh) + width - 1) / width * width;

    uint64_t next_text = 0;
    if (end - padding >= HOLE_MIN) {
        /* While text arrives at the start of the NULs, the rest need not be searched each time. */
        bool known = padding > fresh ? f->padded.size == f->version.size : file_is_known_padded(f);
        next_text = known ? NO_TEXT : content_next_text(ctx, &f->content, text_end);
    }
    if (next_text == NO_TEXT) {
        r->window.size = (size_t)(fresh - r->window.data) + (size_t)(text_end - c->from.position);
        f->padded = f->version;
        f->at_end = true;
        /* With several writers, one may not have filled the place that it has reserved yet. */
        if (hole < padding && f->gap != hole_at) {
            f->gap = hole_at;
            return READ_PAUSE;
        }
        return READ_SENT;
    }
    /* A writer may have overtaken the read, and then what looks like a hole is text by now. */
    char byte = 0;
    if (content_read(ctx, &f->content, hole_at + HOLE_MIN - 1, &byte, 1) && byte)
        return READ_AGAIN;
    return padding == fresh ? skip_to(ctx, r, f, next_text / width * width, true) : READ_SENT;
}

/* Asked after reading, so that no truncation can slip in between the check and the read. */
static bool is_still_itself(const file *f, const open_view *v)
{
    const mark *m = &f->source->mark;
    return f->content.stream || f->content.format != PLAIN || m->position == 0 ||
           fingerprint_contains(&v->view, m);
}

/* Reads the window for `c`. Returns READ_SENT if it is to be sent. */
static reading fill(belay_ctx *ctx, reader *r, file *f, chunk *c)
{
    source *s = f->source;
    *c = (chunk){.from = s->mark, .stream = f->content.stream, .encoding = f->encoding};
    c->base = tail_start(c->from.last);
    r->window.size = 0;
    if (c->from.last == 0 && f->version.size > c->from.position)
        add_prelude(ctx, r, f, c);
    size_t old = (size_t)(c->from.position - c->base);
    size_t wanted = old + (f->wants_more ? LONG_CHUNK_SIZE : CHUNK_SIZE);
    size_t size = append(ctx, r, f, c->base, wanted);
    f->at_end = size < wanted;

    open_view v;
    identify_view(ctx, f, &v);
    if (!is_still_itself(f, &v)) {
        f->identified = false;
        f->offered = f->padded.size = f->first_size = 0;
        return f->gone || v.view.modified_ns == f->version.modified_ns ? READ_AGAIN : READ_RESCAN;
    }
    if (size > old && f->content.format == PLAIN && !f->content.stream) {
        reading outcome = mind_holes(ctx, r, f, c, r->window.data + c->prelude_size + old);
        if (outcome != READ_SENT)
            return outcome;
        size = r->window.size - c->prelude_size;
    }
    c->final = f->at_end && file_is_final(f, r->args.options->follow);

    /* An unfinished line is offered again only when there is more of it, or no more to come. */
    uint64_t offered = c->base + size + c->final;
    bool news = size > old && (offered != f->offered || !f->at_end);
    f->offered = offered;
    if (!news)
        return READ_NOTHING;
    update_home(ctx, r, f, &v.view);
    c->from = s->mark;
    c->from.modified_ns = v.view.modified_ns;
    c->from.since_ns = catalog_family(ctx, &r->catalog, s->mark.family)->since_ns;
    return READ_SENT;
}

/* == Archives == */

/* Whether an archive that ends too early is still being made, as during a rotation. */
static bool is_being_packed(const reader *r, const file *f)
{
    char plain[PATH_MAX];
    size_t stem_size = name_stem_size(f->path);
    snprintf(plain, sizeof plain, "%.*s", (int)stem_size, f->path);
    struct stat status;
    return !f->content.stream && !*f->content.damage &&
           ((f->path[stem_size] && stat(plain, &status) == 0) ||
            fstat(f->content.fd, &status) != 0 || (uint64_t)status.st_size != f->content.taken ||
            (r->args.options->follow && llabs(time(NULL) - status.st_mtime) < PACKING_S));
}

/* No row comes from an archive before all of it is verified, as damage shows only at a checksum. */
static reading verify(belay_ctx *ctx, reader *r, file *f)
{
    content *c = &f->content;
    if (!c->stream && identify_finished_archive(&r->catalog, f))
        return READ_NOTHING;
    if (content_verify(ctx, c))
        return identify_refuse_container(ctx, f) ? READ_NOTHING : READ_AGAIN;
    if (c->verified)
        return READ_AGAIN;
    if (!c->cut_short && !*c->damage)
        return READ_NOTHING;
    if (!is_being_packed(r, f))
        THROW(ctx, "file.corrupt", "%s: damaged %s, so none of it is read: %s", c->name,
              compression_name(c->format), *c->damage ? c->damage : "it ends too early");
    f->recheck = true;
    return READ_NOTHING;
}

/* == A step == */

/* All that the file has now is read. Saves what has changed about it, such as its name. */
static void conclude(belay_ctx *ctx, reader *r, file *f)
{
    source *s = f->source;
    s->caught_up = true;
    f->recheck |= f->padded.size > 0; /* Writes through a memory map change no time. */
    file_view view = file_describe(f);
    if (!f->content.stream && s->mark.position > 0 && identity_is_home(&view, &s->mark)) {
        /* The mark may be from after the scan, and then has the later time. */
        if (!view.compressed)
            view.modified_ns = GREATER(view.modified_ns, s->mark.modified_ns);
        identify_set_home(ctx, &r->catalog, s, &view);
        s->unsaved |= f->gone && !view.deleted && strcmp(s->real_path, f->real_path) != 0;
        text_set(ctx, &s->real_path, f->real_path);
        if (s->unsaved)
            reader_save_mark(ctx, r, s);
    }
    if (f->content.foreign)
        THROW(ctx, "file.corrupt", "%s: other bytes follow the %s data, and are not read",
              f->content.name, compression_name(f->content.format));
}

/* Returns READ_SENT if the file has a source now, and can be read from that source's mark. */
static reading find_source(belay_ctx *ctx, reader *r, file *f)
{
    uint64_t start;
    switch (identify(ctx, &r->identifier, f, &start)) {
    case IDENTIFY_BUSY:
        return READ_BUSY;
    case IDENTIFY_UNSETTLED:
        return READ_PAUSE;
    case IDENTIFY_DONE:
        break;
    }
    if (!f->source)
        return READ_NOTHING;
    uint64_t unwanted = starting_position(ctx, r, f);
    start = GREATER(start, unwanted);
    return start > f->source->mark.position ? skip_to(ctx, r, f, start, false) : READ_SENT;
}

reading read_chunk(belay_ctx *ctx, reader *r, file *f, bool last_call)
{
    f->content.input_ended |= last_call;
    content_sniff(ctx, &f->content);
    if (f->content.format != PLAIN && !f->content.verified)
        return verify(ctx, r, f);
    if (f->source && f->source->reading)
        return READ_BUSY;
    bool known = f->identified && f->source && (f->source->mark.position > 0 || f->content.stream);
    reading outcome = known ? READ_SENT : find_source(ctx, r, f);
    if (outcome != READ_SENT)
        return outcome;
    chunk c;
    outcome = fill(ctx, r, f, &c);
    if (outcome == READ_SENT)
        send_chunk(ctx, r, &c, f);
    else if (outcome == READ_NOTHING)
        conclude(ctx, r, f);
    return outcome;
}
