/* See records.h. A hole is a run of NULs, and the prelude is the last record of the file that was
 * rotated away before this one, which the first lines of this one may continue. */
#include "process/records.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS_MAX = 8192, /* with EXTRAS_MAX, bounds a part however short or odd the lines are */
    EXTRAS_MAX = MIB,
    UNBROKEN_MIN = 64 * KIB, /* a file that starts with so much and no newline has none */
};

/* The lines of a record that have been taken so far. */
typedef struct record {
    logs_join join;
    const char *start; /* NULL if there is no record */
    const char *end;
    logs_text text; /* up to its last line that is not blank */
    bytes *copy;
    bool copied;     /* `text` is in `copy` */
    bool in_prelude; /* it began in the file before */
} record;

/* One pass over a chunk. Pointers are into the window. */
typedef struct pass {
    belay_ctx *ctx;
    workspace *space;
    const chunk *chunk;
    const char *file, *real_path;
    const char *window, *end;
    const char *at;   /* everything before it has been taken */
    const char *hole; /* where the next hole starts, or `end` */
    const char *nul;  /* no NUL lies between `at` and it */
    part head;

    record open;      /* the one that the last line went to */
    record suspended; /* a container's cut line, while the other stream writes */
    bool interleaved; /* a record has been suspended */
    bool no_newlines;
    bool years_found;
} pass;

static uint64_t position_of(const pass *p, const char *at)
{
    return p->chunk->base + (uint64_t)(at - p->window);
}

/* == Decoding == */

static void close_decoder(void *decoder)
{
    iconv_close(decoder);
}

static void choose_decoder(belay_ctx *ctx, workspace *space, const encoding *e)
{
    if (!*e->name || strcmp(e->name, space->decoding.name) == 0)
        return;
    iconv_t decoder = iconv_open("UTF-8", e->name);
    if ((intptr_t)decoder == -1)
        THROW(ctx, "encoding", "cannot decode %s: %s", e->name, strerror(errno));
    belay_free(ctx, space->decoder_cleanup);
    space->decoder_cleanup = need(ctx, belay_defer(ctx, BELAY_INSTANCE, close_decoder, decoder));
    space->decoder = decoder;
    space->decoding = *e;
}

/* Units that do not decode pass through as they are, for the parser to escape. */
static logs_text convert(pass *p, const char *start, size_t size)
{
    bytes *out = &p->space->line;
    char *in = (char *)start;
    out->size = 0;
    for (bool flushed = false; !flushed;) {
        size_t room = 4 * size + 64;
        char *to = bytes_reserve(p->ctx, out, room);
        flushed = size == 0;
        bool stuck =
            iconv(p->space->decoder, flushed ? NULL : &in, &size, &to, &room) == (size_t)-1;
        out->size = (size_t)(to - out->data);
        if (stuck && errno != E2BIG) {
            size_t unit = LESSER(size, p->chunk->encoding.width);
            bytes_append(p->ctx, out, in, unit);
            in += unit;
            size -= unit;
        }
    }
    return (logs_text){out->data, out->size};
}

/* A byte-order mark is dropped from any line, as files that were concatenated have several. */
static logs_text decode(pass *p, const char *start, const char *end)
{
    logs_text text = {start, (size_t)(end - start)};
    if (*p->chunk->encoding.name)
        text = convert(p, text.data, text.size);
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = (logs_text){text.data + 3, text.size - 3};
    return text;
}

static size_t line_end_size(logs_text line)
{
    size_t size = line.size;
    size -= size > 0 && line.data[size - 1] == '\n';
    while (size > 0 && line.data[size - 1] == '\r')
        size--;
    return line.size - size;
}

/* == Rows == */

static slice place_text(pass *p, logs_text text)
{
    if (!text.data)
        return (slice){SLICE_NULL, 0};
    size_t window_size = (size_t)(p->end - p->window);
    size_t at = (uintptr_t)text.data - (uintptr_t)p->window;
    if (at >= window_size) {
        at = window_size + p->space->extras.size;
        bytes_append(p->ctx, &p->space->extras, text.data, text.size);
    }
    return (slice){(uint32_t)at, (uint32_t)text.size};
}

static slice place_name(pass *p, const char *name)
{
    slice placed = place_text(p, (logs_text){name, strlen(name) + 1});
    placed.size--;
    return placed;
}

static void add_row(pass *p, const char *start, const char *end, const logs_row *parsed)
{
    const logs_text texts[ROW_TEXTS] = {
        [ROW_TIME] = parsed->time, [ROW_LEVEL] = parsed->level,     [ROW_HOST] = parsed->host,
        [ROW_APP] = parsed->app,   [ROW_MESSAGE] = parsed->message, [ROW_FIELDS] = parsed->fields,
        [ROW_RAW] = parsed->raw,   [ROW_CAUSE] = parsed->cause,
    };
    row *r = (row *)bytes_reserve(p->ctx, &p->space->part, sizeof *r);
    r->start = position_of(p, start);
    r->end = position_of(p, end);
    r->time_us = parsed->time_us;
    r->pid = parsed->pid;
    r->escaped = (uint32_t)parsed->escaped;
    for (int i = 0; i < ROW_TEXTS; i++)
        r->texts[i] = place_text(p, texts[i]);
    p->space->part.size += sizeof *r;
    p->head.row_count++;
}

/* Rejects [start, end) without showing it to the parser. */
static void add_reject(pass *p, const char *start, const char *end, const char *cause)
{
    logs_row rejected = {.raw = decode(p, start, end), .cause = {cause, strlen(cause)}};
    rejected.raw.size -= line_end_size(rejected.raw);
    rejected.escaped = logs_text_count_invalid(rejected.raw.data, rejected.raw.size);
    if (rejected.escaped > 0) {
        p->open.copy->size = 0;
        char *escaped = bytes_reserve(p->ctx, p->open.copy, 4 * rejected.raw.size);
        rejected.raw.size = logs_text_escape(rejected.raw.data, rejected.raw.size, escaped);
        rejected.raw.data = escaped;
    }
    add_row(p, start, end, &rejected);
}

static void parse_record(pass *p, const record *r, logs_row *parsed)
{
    int64_t modified_s = (int64_t)(p->chunk->from.modified_ns / 1000000000);
    if (p->years_found)
        modified_s = years_modified_s(&p->space->years, r->start, modified_s);
    logs_parsed outcome =
        logs_parser_parse(p->space->parser, r->text.data, r->text.size, modified_s, parsed);
    if (outcome == LOGS_PARSED_NO_MEMORY)
        THROW(p->ctx, "memory", "out of memory for a record of %zu bytes", r->text.size);
    if (outcome == LOGS_PARSED_ROW)
        parsed->cause.data = NULL;
}

static void add_record(pass *p, const record *r)
{
    logs_row parsed;
    parse_record(p, r, &parsed);
    if (parsed.lacks_year && !p->years_found) {
        logs_text window = {p->window, (size_t)(p->end - p->window)};
        years_find(p->ctx, &p->space->years, p->chunk, p->real_path, window, r->start);
        p->years_found = true;
        parse_record(p, r, &parsed);
    }
    if (parsed.doubts != 0 || parsed.repeat_s != 0)
        doubts_note(p->ctx, &p->space->doubts, &parsed, p->head.row_count, p->file,
                    position_of(p, r->start));
    if (r->in_prelude)
        p->head.prelude = p->chunk->prelude;
    add_row(p, r->start, r->end, &parsed);
}

/* Whether the record is one that an earlier part stored while another was suspended. */
static bool is_stored(const pass *p, const record *r)
{
    return p->interleaved && position_of(p, r->start) > p->chunk->from.last &&
           position_of(p, r->end) <= p->chunk->from.position;
}

static void close_record(pass *p, record *r)
{
    /* A blank line is no record, and a prelude that nothing continued is stored already. */
    if (r->start && r->end > r->start && !is_stored(p, r))
        add_record(p, r);
    r->start = NULL;
    r->in_prelude = false;
    r->join = (logs_join){0};
}

static void close_records(pass *p)
{
    close_record(p, &p->suspended);
    close_record(p, &p->open);
}

/* == Lines == */

static void extend_record(pass *p, logs_text line, size_t end_size)
{
    record *r = &p->open;
    size_t size = (size_t)(line.data + line.size - r->text.data);
    if (r->copied) {
        bytes_append(p->ctx, r->copy, line.data, line.size);
        r->text.data = r->copy->data;
        size = r->copy->size;
    }
    if (line.size > end_size)
        r->text.size = size - end_size;
}

/* Whether a line that starts a record with the state `next` came between a cut line's pieces. */
static bool interrupts(logs_join open, logs_join next)
{
    return open.partial && next.stream != 0 && next.stream != open.stream;
}

/* Makes the open record the suspended one, and the reverse. A suspended record's text is a copy, as
 * its next line will not follow it in the window. */
static void swap_records(pass *p)
{
    record *r = &p->open;
    if (r->start && !r->copied) {
        bytes_append(p->ctx, r->copy, r->text.data, (size_t)(p->at - r->text.data));
        r->text.data = r->copy->data;
        r->copied = true;
    }
    record other = p->suspended;
    p->suspended = *r;
    *r = other;
    p->interleaved = true;
}

/* Finds the record for a line that does not continue the open one. `next` is the line's state. */
static void change_record(pass *p, logs_text line, logs_join next)
{
    record *r = &p->open;
    bool suspends = interrupts(r->join, next) && r->start && r->end > r->start;
    if (!suspends)
        close_record(p, r);
    if (p->suspended.start && p->suspended.join.stream == next.stream) {
        swap_records(p);
        r->join.partial = next.partial;
        return;
    }
    if (p->suspended.start && (suspends || next.stream == 0))
        close_record(p, &p->suspended);
    if (suspends)
        swap_records(p);
    r->join = next;
    r->start = r->end = p->at;
    r->copied = *p->chunk->encoding.name != '\0';
    r->text = (logs_text){line.data, 0};
    r->copy->size = 0;
}

/* Closes the record if the line that ends at `end` would make it too long. It also does if the
 * record is stored and cannot be replaced, which only the one that the chunk starts with can. */
static void close_if_complete(pass *p, record *r, const char *end)
{
    const mark *from = &p->chunk->from;
    if (r->start && (end - r->start > RECORD_MAX ||
                     (p->interleaved && position_of(p, p->at) == from->position &&
                      position_of(p, r->start) != from->last)))
        close_record(p, r);
}

/* Takes the line from `at` to `end`, which includes its line end: a NUL, if `nul_ended`. */
static void take_line(pass *p, const char *end, bool nul_ended)
{
    logs_text line = decode(p, p->at, end - nul_ended);
    size_t end_size = line_end_size(line);
    close_if_complete(p, &p->suspended, end);
    close_if_complete(p, &p->open, end);
    logs_join next = p->open.join;
    if (logs_parser_continues(p->space->parser, &next, line.data, line.size - end_size))
        p->open.join = next;
    else
        change_record(p, line, next);
    extend_record(p, line, end_size);
    if (line.size > end_size)
        p->open.end = end - nul_ended - end_size * p->chunk->encoding.width;
    if (nul_ended)
        p->open.join = (logs_join){0};
    p->at = end;
}

/* Opens the last record of the file before, so that this file's first lines can continue it. */
static void take_prelude(pass *p, const char *at)
{
    record *r = &p->open;
    r->copied = r->in_prelude = true;
    r->start = r->end = p->window;
    r->copy->size = 0;
    for (const char *end; at < p->window; at = end) {
        end = encoding_line_end(&p->chunk->encoding, at, p->window);
        logs_text line = decode(p, at, end ? end : at);
        size_t end_size = line_end_size(line);
        logs_join next = r->join;
        bool belongs =
            logs_parser_continues(p->space->parser, &next, line.data, line.size - end_size) ||
            r->copy->size == 0;
        if (!end || !(belongs || interrupts(r->join, next))) {
            r->join = (logs_join){0};
            return;
        }
        if (belongs) {
            r->join = next;
            extend_record(p, line, end_size);
        }
    }
}

static void find_hole(pass *p)
{
    static const char nuls[HOLE_MIN];
    size_t width = p->chunk->encoding.width;
    const char *nul = memchr(p->at, 0, (size_t)(p->end - p->at));
    p->nul = nul && width == 1 ? nul : p->end;
    const char *hole = nul ? memmem(nul, (size_t)(p->end - nul), nuls, sizeof nuls) : NULL;
    p->hole = hole ? p->at + ((size_t)(hole - p->at) + width - 1) / width * width : p->end;
}

/* Returns false if the hole may go on past the window. Its last HOLE_MIN bytes are then left, so
 * that the next chunk sees a hole too. */
static bool skip_hole(pass *p)
{
    const char *end = p->at;
    while (end < p->end && *end == '\0')
        end++;
    bool whole = end < p->end || p->chunk->final;
    size_t size = (size_t)(end - p->at);
    size -= whole ? 0 : LESSER(size, HOLE_MIN);
    size -= size % p->chunk->encoding.width;
    if (size > 0)
        close_records(p);
    p->head.nuls += size;
    p->at += size;
    find_hole(p);
    return whole;
}

/* Whether the window shows a file that has only NULs between its lines. */
static bool has_no_newlines(const pass *p)
{
    size_t size = (size_t)(p->end - p->window);
    return (p->chunk->final ? p->end[-1] == '\0' : size >= UNBROKEN_MIN) &&
           !memchr(p->window, '\n', size);
}

/* Whether `nul` ends the line at `at`. It does if one ended the line before, or the text says so.
 */
static bool ends_line(const pass *p, const char *nul)
{
    size_t before = (size_t)(p->at - p->window);
    logs_text line = {p->at, (size_t)(nul - p->at)};
    logs_text rest = {nul + 1, (size_t)(p->end - nul - 1)};
    if (before >= 2 && p->at[-1] == '\0' && p->at[-2] != '\0')
        return true;
    if (line.size == 0 && rest.size == 0)
        return p->chunk->final;
    return logs_nul_ends_record(line, rest) || (p->no_newlines && line.size > 0);
}

/* Just past the end of the line at `at`, or NULL if none comes before the next hole. */
static const char *find_line_end(pass *p, bool *nul_ended)
{
    for (const char *from = p->at;; from = p->nul + 1) {
        if (p->nul < from) {
            const char *nul = memchr(from, 0, (size_t)(p->end - from));
            p->nul = nul ? nul : p->end;
        }
        const char *end = encoding_line_end(&p->chunk->encoding, from, LESSER(p->nul, p->hole));
        if (end || p->nul >= p->hole)
            return end;
        if (ends_line(p, p->nul)) {
            *nul_ended = true;
            return p->nul + 1;
        }
    }
}

/* Takes a line or a hole. Returns false if it does not end within the window. */
static bool take_next(pass *p)
{
    if (p->at == p->hole)
        return skip_hole(p);
    bool nul_ended = false;
    const char *end = find_line_end(p, &nul_ended);
    bool whole = end || p->hole < p->end || p->chunk->final;
    if (!end)
        end = whole ? p->hole : p->end - (size_t)(p->end - p->at) % p->chunk->encoding.width;

    if (p->head.to.skipping || end - p->at > RECORD_MAX) {
        close_records(p);
        if (!p->head.to.skipping)
            add_reject(p, p->at, p->at + RECORD_MAX, "line longer than 1 MiB; this is its start");
        p->head.to.skipping = !whole;
        p->at = end;
    } else if (whole && *p->chunk->blame) {
        add_reject(p, p->at, end, p->chunk->blame);
        p->at = end;
    } else if (whole) {
        take_line(p, end, nul_ended);
    }
    return whole;
}

static bool is_full(const pass *p)
{
    return p->head.row_count >= ROWS_MAX || p->space->extras.size >= EXTRAS_MAX;
}

/* Takes the lines before `stop`, or as many as a part may have. */
static void take_lines(pass *p, const char *prelude, const char *stop)
{
    const chunk *c = p->chunk;
    workspace *space = p->space;
    p->head = (part){.from = c->from.position, .to = c->from, .base = c->base, .stream = c->stream};
    p->open = (record){.copy = &space->copies[0]};
    p->suspended = (record){.copy = &space->copies[1]};
    p->interleaved = p->years_found = false;
    years_reset(&space->years);
    doubts_reset(&space->doubts);
    space->part.size = space->extras.size = 0;
    bytes_append(p->ctx, &space->part, &p->head, sizeof p->head);

    p->at = p->window + ((*c->blame ? c->from.position : c->from.last) - c->base);
    if (c->prelude_size > 0 && !*c->blame)
        take_prelude(p, prelude);
    find_hole(p);
    p->no_newlines = p->nul < p->hole && position_of(p, p->at) == 0 && has_no_newlines(p);
    for (bool more = true; more && p->at < stop;)
        more = take_next(p) && !(is_full(p) && position_of(p, p->at) > c->from.position);
}

/* Only one record of a part can grow later. So if both of a container's streams end in a cut line,
 * the part should stop before the later one, which this returns. Otherwise it returns NULL. */
static const char *second_cut_line(const pass *p)
{
    const chunk *c = p->chunk;
    if (!p->suspended.start || !p->open.join.partial || c->final || c->piece)
        return NULL;
    const char *later = GREATER(p->open.start, p->suspended.start);
    uint64_t position = position_of(p, later);
    bool may_wait = position == c->from.position && p->end - later <= RECORD_MAX;
    return position > c->from.position || may_wait ? later : NULL;
}

/* Where the next chunk is to start: at the record that is most likely to grow. */
static const char *resumption(const pass *p)
{
    bool line_is_whole = p->at[-1] == '\n' || p->chunk->encoding.width > 1;
    if (p->suspended.start && line_is_whole)
        return p->suspended.start;
    return p->open.start ? p->open.start : p->at;
}

static int by_start(const void *left, const void *right)
{
    const row *a = left;
    const row *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void finish_rows(pass *p)
{
    part_draft draft = {
        .chunk = p->chunk,
        .file = p->file,
        .rows = (row *)(p->space->part.data + sizeof p->head),
        .row_count = p->head.row_count,
        .extras = p->space->extras.data,
        .window_size = (size_t)(p->end - p->window),
    };
    doubts_resolve(p->ctx, &p->space->doubts, &draft);
    if (p->interleaved)
        qsort(draft.rows, draft.row_count, sizeof *draft.rows, by_start);
}

static const part *assemble(pass *p)
{
    static const char padding[8];
    bytes *out = &p->space->part;
    p->head.file = place_name(p, p->file);
    p->head.real_path = place_name(p, p->real_path);
    bytes_append(p->ctx, out, p->window, (size_t)(p->end - p->window));
    bytes_append(p->ctx, out, p->space->extras.data, p->space->extras.size);
    bytes_append(p->ctx, out, padding, -out->size % sizeof padding);
    p->head.size = out->size;
    return memcpy(out->data, &p->head, sizeof p->head);
}

const part *records_make_part(belay_ctx *ctx, workspace *space, const belay_msg *msg)
{
    const chunk *c = msg->data;
    const char *prelude = msg->buffer->data;
    const char *file = (const char *)(c + 1);
    pass p = {
        .ctx = ctx,
        .space = space,
        .chunk = c,
        .file = file,
        .real_path = file + strlen(file) + 1,
        .window = prelude + c->prelude_size,
        .end = prelude + msg->buffer->size,
    };
    choose_decoder(ctx, space, &c->encoding);
    take_lines(&p, prelude, p.end);
    const char *stop = second_cut_line(&p);
    if (stop)
        take_lines(&p, prelude, stop);

    /* The pass can end before the stored position, if an earlier run stored a last line whose
     * newline is still missing. */
    if (position_of(&p, p.at) > c->from.position) {
        mark_advance(&p.head.to, position_of(&p, p.at), p.window, c->base);
        p.head.to.last = position_of(&p, resumption(&p));
        close_records(&p);
        finish_rows(&p);
    }
    return assemble(&p);
}
