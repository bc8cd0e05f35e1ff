#include "process/records.h"

#include <errno.h>
#include <string.h>

enum {
    ROWS_MAX = 8192, /* with EXTRAS_MAX, bounds a part however short or odd the lines are */
    EXTRAS_MAX = MIB,
    HOLE_MIN = 16, /* so many NULs in a row are no text: a truncation or a crash left them */
};

/* One pass over a chunk. Pointers are into the window. */
typedef struct pass {
    belay_ctx *ctx;
    workspace *space;
    const chunk *chunk;
    const char *window, *end;
    const char *at;   /* all before it is taken */
    const char *hole; /* the next one, or `end` */
    part head;

    logs_join join;
    const char *record_start; /* NULL if no record is open */
    const char *record_end;
    logs_text text;  /* the open record's, up to its last line that is not blank */
    bool copied;     /* `text` is in the workspace's `record` */
    bool in_prelude; /* the open record began in the file before */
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
        p->space->record.size = 0;
        char *escaped = bytes_reserve(p->ctx, &p->space->record, 4 * rejected.raw.size);
        rejected.raw.size = logs_text_escape(rejected.raw.data, rejected.raw.size, escaped);
        rejected.raw.data = escaped;
    }
    add_row(p, start, end, &rejected);
}

static void close_record(pass *p)
{
    /* A blank line is no record, and a prelude that nothing continued is stored already. */
    if (p->record_start && p->record_end > p->record_start) {
        logs_row parsed;
        int64_t modified_s = (int64_t)(p->chunk->from.modified_ns / 1000000000);
        logs_parsed outcome =
            logs_parser_parse(p->space->parser, p->text.data, p->text.size, modified_s, &parsed);
        if (outcome == LOGS_PARSED_NO_MEMORY)
            THROW(p->ctx, "memory", "out of memory for a record of %zu bytes", p->text.size);
        if (outcome == LOGS_PARSED_ROW)
            parsed.cause.data = NULL;
        if (p->in_prelude)
            p->head.prelude = p->chunk->prelude;
        add_row(p, p->record_start, p->record_end, &parsed);
    }
    p->record_start = NULL;
    p->in_prelude = false;
}

/* == Lines == */

static void extend_record(pass *p, logs_text line, size_t end_size)
{
    size_t size = (size_t)(line.data + line.size - p->text.data);
    if (p->copied) {
        bytes_append(p->ctx, &p->space->record, line.data, line.size);
        p->text.data = p->space->record.data;
        size = p->space->record.size;
    }
    if (line.size > end_size)
        p->text.size = size - end_size;
}

/* Takes the line from `at` to `end`, which includes its line end. */
static void take_line(pass *p, const char *end)
{
    logs_text line = decode(p, p->at, end);
    size_t end_size = line_end_size(line);
    if (p->record_start && end - p->record_start > RECORD_MAX)
        p->join = (logs_join){0};
    bool continues =
        logs_parser_continues(p->space->parser, &p->join, line.data, line.size - end_size);
    if (!continues || !p->record_start) {
        close_record(p);
        p->record_start = p->record_end = p->at;
        p->copied = *p->chunk->encoding.name != '\0';
        p->text = (logs_text){line.data, 0};
        p->space->record.size = 0;
    }
    extend_record(p, line, end_size);
    if (line.size > end_size)
        p->record_end = end - end_size * p->chunk->encoding.width;
    p->at = end;
}

/* Opens the last record of the file before, so that this file's first lines can continue it. */
static void take_prelude(pass *p, const char *at)
{
    p->copied = p->in_prelude = true;
    p->record_start = p->record_end = p->window;
    p->space->record.size = 0;
    for (const char *end; at < p->window; at = end) {
        end = encoding_line_end(&p->chunk->encoding, at, p->window);
        if (!end) {
            p->join = (logs_join){0};
            return;
        }
        logs_text line = decode(p, at, end);
        logs_parser_continues(p->space->parser, &p->join, line.data,
                              line.size - line_end_size(line));
        extend_record(p, line, line_end_size(line));
    }
}

static void break_record(pass *p)
{
    close_record(p);
    p->join = (logs_join){0};
}

static void find_hole(pass *p)
{
    static const char nuls[HOLE_MIN];
    size_t width = p->chunk->encoding.width;
    const char *nul = memchr(p->at, 0, (size_t)(p->end - p->at));
    const char *hole = nul ? memmem(nul, (size_t)(p->end - nul), nuls, sizeof nuls) : NULL;
    p->hole = hole ? p->at + ((size_t)(hole - p->at) + width - 1) / width * width : p->end;
}

/* False if the hole may go on past the window. Enough of it is then left to be a hole again. */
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
        break_record(p);
    p->head.nuls += size;
    p->at += size;
    find_hole(p);
    return whole;
}

/* Takes a line or a hole. False if that needs more than the window has. */
static bool take_next(pass *p)
{
    if (p->at == p->hole)
        return skip_hole(p);
    const char *end = encoding_line_end(&p->chunk->encoding, p->at, p->hole);
    bool whole = end || p->hole < p->end || p->chunk->final;
    if (!end)
        end = whole ? p->hole : p->end - (size_t)(p->end - p->at) % p->chunk->encoding.width;

    if (p->head.to.skipping || end - p->at > RECORD_MAX) {
        break_record(p);
        if (!p->head.to.skipping)
            add_reject(p, p->at, p->at + RECORD_MAX, "line longer than 1 MiB; this is its start");
        p->head.to.skipping = !whole;
        p->at = end;
    } else if (whole && *p->chunk->blame) {
        add_reject(p, p->at, end, p->chunk->blame);
        p->at = end;
    } else if (whole) {
        take_line(p, end);
    }
    return whole;
}

static bool is_full(const pass *p)
{
    return p->head.row_count >= ROWS_MAX || p->space->extras.size >= EXTRAS_MAX;
}

static const part *assemble(pass *p, const char *names)
{
    static const char padding[8];
    bytes *out = &p->space->part;
    p->head.file = place_name(p, names);
    p->head.real_path = place_name(p, names + strlen(names) + 1);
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
    pass p = {
        .ctx = ctx,
        .space = space,
        .chunk = c,
        .window = prelude + c->prelude_size,
        .end = prelude + msg->buffer->size,
        .head = {.from = c->from.position, .to = c->from, .base = c->base, .stream = c->stream},
    };
    choose_decoder(ctx, space, &c->encoding);
    space->part.size = space->extras.size = 0;
    bytes_append(ctx, &space->part, &p.head, sizeof p.head);

    p.at = p.window + ((*c->blame ? c->from.position : c->from.last) - c->base);
    if (c->prelude_size > 0 && !*c->blame)
        take_prelude(&p, prelude);
    find_hole(&p);
    for (bool more = true; more && p.at < p.end;)
        more = take_next(&p) && !(is_full(&p) && position_of(&p, p.at) > c->from.position);

    /* It is less if an earlier run stored a last line without its newline, which is still missing.
     */
    if (position_of(&p, p.at) > c->from.position) {
        mark_advance(&p.head.to, position_of(&p, p.at), p.window, c->base);
        p.head.to.last = position_of(&p, p.record_start ? p.record_start : p.at);
        close_record(&p);
    }
    return assemble(&p, (const char *)(c + 1));
}
