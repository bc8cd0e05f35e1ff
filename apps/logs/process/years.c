/* The rest of a file is read once, in blocks from its end backwards, and the state of the walk is
 * kept for each block. Of more than BLOCKS_MAX blocks, that many are read at even distances: a year
 * would have to pass unseen between two of them.
 *
 * An archive can only be read from its start, so it is decompressed into memory for the walk. A log
 * that was not rotated for a year is a quiet one, so a large archive is not read ahead. */
#include "process/years.h"

#include "parse/order.h"
#include "read/codec.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_SIZE = 64 * KIB, BLOCKS_MAX = 128, COMPARED_SIZE = 256, SURVEYS_MAX = 1024 };

/* The bytes between two blocks of an archive cannot be read later, so its blocks are small. */
enum { ARCHIVE_TEXT_MAX = 8 * MIB, ARCHIVE_BLOCK_SIZE = 2 * KIB };

/* A walk over a file from `end` back to `origin`. */
typedef struct survey {
    uint64_t origin, end;
    uint64_t step;       /* From the start of one block to that of the next. */
    logs_years states[]; /* At the start of each block, and then at `end`. */
} survey;

typedef struct span {
    const char *end;
    int64_t modified_s;
} span;

/* The file after a chunk's window. */
typedef struct lookahead {
    belay_ctx *ctx;
    year_finder *finder;
    int fd;            /* Negative if there is no such file. */
    logs_text archive; /* Its decompressed text; NULL for `data` if it is not an archive. */
    uint64_t size;     /* Of its text. */
    int64_t modified_s;
    uint64_t position; /* Of the window's end. */
} lookahead;

static logs_text read_block(const lookahead *ahead, uint64_t position, size_t size)
{
    if (ahead->archive.data) {
        size_t start = (size_t)LESSER(position, ahead->archive.size);
        return (logs_text){ahead->archive.data + start, LESSER(size, ahead->archive.size - start)};
    }
    char *block = bytes_reserve(ahead->ctx, &ahead->finder->block, size);
    ssize_t got = pread(ahead->fd, block, size, (off_t)position);
    return (logs_text){block, got > 0 ? (size_t)got : 0};
}

/* Walks over the lines that start in [from, to), or in the first BLOCK_SIZE bytes of it. */
static void walk_block(const lookahead *ahead, logs_years *years, uint64_t from, uint64_t to)
{
    logs_text lines = read_block(ahead, from - 1, (size_t)LESSER(to - from, BLOCK_SIZE) + 32);
    logs_take_until(&lines, '\n');
    logs_years_walk_back(years, lines, NULL, NULL);
}

static void close_file(void *fd)
{
    close((int)(intptr_t)fd);
}

static void open_file(lookahead *ahead, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    ahead->size = (uint64_t)status.st_size;
    ahead->modified_s = status.st_mtime;
    ahead->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (ahead->fd >= 0)
        need(ahead->ctx,
             belay_defer(ahead->ctx, BELAY_TURN, close_file, (void *)(intptr_t)ahead->fd));
}

/* Whether the file has the window's bytes, which it may not after a rotation, and more after them.
 */
static bool goes_on(const lookahead *ahead, logs_text window)
{
    logs_take_size(&window, window.size - LESSER(window.size, COMPARED_SIZE));
    return ahead->fd >= 0 && ahead->size > ahead->position &&
           logs_equal(window, read_block(ahead, ahead->position - window.size, window.size));
}

static void close_codec(void *c)
{
    codec_close(c);
}

/* Decodes the member of an archive that starts at `*offset`, and moves that past it. Returns false
 * if none starts there, or it is damaged or does not fit. */
static bool decode_member(const lookahead *ahead, uint64_t *offset, codec_buffers *b)
{
    logs_text in = read_block(ahead, *offset, BLOCK_SIZE);
    compression format = compression_of(in.data, in.size);
    if (format == PLAIN)
        return false;
    codec *decoder = need(ahead->ctx, codec_open(format));
    void *cleanup = need(ahead->ctx, belay_defer(ahead->ctx, BELAY_TURN, close_codec, decoder));
    const char *damage = "";
    bool ended = false;
    for (bool moved = true; moved && !ended && !*damage;
         in = read_block(ahead, *offset, BLOCK_SIZE)) {
        size_t room = b->out_size;
        b->in = (const unsigned char *)in.data;
        b->in_size = in.size;
        ended = codec_step(decoder, b, &damage);
        *offset += in.size - b->in_size;
        moved = b->in_size < in.size || b->out_size < room;
    }
    belay_free(ahead->ctx, cleanup);
    return ended;
}

/* Returns false if the file is no archive. The text is empty if it is too long. */
static bool decompress(lookahead *ahead)
{
    if (ahead->fd < 0)
        return false;
    logs_text head = read_block(ahead, 0, SIGNATURE_MAX);
    if (compression_of(head.data, head.size) == PLAIN)
        return false;
    logs_text text = LOGS_TEXT("");
    if (ahead->size < ARCHIVE_TEXT_MAX) {
        belay_buffer *room =
            need(ahead->ctx, belay_buffer_create(ahead->ctx, BELAY_TURN, ARCHIVE_TEXT_MAX));
        codec_buffers b = {.out = room->data, .out_size = room->size};
        for (uint64_t offset = 0; decode_member(ahead, &offset, &b);)
            continue;
        if (b.out_size > 0)
            text = (logs_text){room->data, room->size - b.out_size};
    }
    ahead->archive = text;
    ahead->size = text.size;
    return true;
}

/* A survey of all that may follow, for an archive that is not read ahead. It saves trying again. */
static survey *make_empty_survey(const lookahead *ahead, logs_years start)
{
    survey *made = need(ahead->ctx,
                        belay_alloc(ahead->ctx, BELAY_INSTANCE, sizeof(survey) + 2 * sizeof start));
    *made = (survey){ahead->position, INT64_MAX, INT64_MAX};
    made->states[0] = made->states[1] = start;
    return made;
}

static survey *make_survey(const lookahead *ahead)
{
    uint64_t end = ahead->size;
    uint64_t step = ahead->archive.data
                        ? ARCHIVE_BLOCK_SIZE
                        : GREATER((end - ahead->position) / BLOCKS_MAX + 1, BLOCK_SIZE);
    size_t count = (size_t)((end - ahead->position + step - 1) / step);
    size_t size = sizeof(survey) + (count + 1) * sizeof(logs_years);
    survey *made = need(ahead->ctx, belay_alloc(ahead->ctx, BELAY_INSTANCE, size));
    *made = (survey){ahead->position, end, step};
    made->states[count] = logs_years_start(ahead->modified_s);
    for (size_t i = count; i-- > 0;) {
        uint64_t from = made->origin + i * step;
        made->states[i] = made->states[i + 1];
        walk_block(ahead, &made->states[i], from, LESSER(from + step, end));
    }
    return made;
}

static void forget(belay_ctx *ctx, year_finder *finder, uint64_t source)
{
    survey *known = map_get(&finder->surveys, source);
    if (!known)
        return;
    map_remove(&finder->surveys, source);
    belay_free(ctx, known);
}

/* Files that vanish while they are read leave their surveys behind. */
static void limit_surveys(belay_ctx *ctx, year_finder *finder)
{
    if (finder->surveys.count < SURVEYS_MAX)
        return;
    survey *known;
    for (size_t cursor = 0; (known = map_next(&finder->surveys, &cursor));)
        belay_free(ctx, known);
    map_clear(&finder->surveys);
}

/* The state of the walk when it comes to the end of the window. */
static logs_years walk_to_window(lookahead *ahead, const chunk *c, logs_text window)
{
    bool readable = goes_on(ahead, window);
    year_finder *finder = ahead->finder;
    survey *known = map_get(&finder->surveys, c->from.source);
    logs_years start = logs_years_start((int64_t)(c->from.modified_ns / 1000000000));
    if (!known || ahead->position < known->origin || ahead->position >= known->end ||
        start.modified_day > known->states[0].modified_day) {
        forget(ahead->ctx, finder, c->from.source);
        if (!readable && !decompress(ahead))
            return start;
        readable = goes_on(ahead, window);
        limit_surveys(ahead->ctx, finder);
        known = readable ? make_survey(ahead) : make_empty_survey(ahead, start);
        map_put(ahead->ctx, &finder->surveys, c->from.source, known);
    }
    size_t block = (size_t)((ahead->position - known->origin) / known->step);
    logs_years years = known->states[block + 1];
    uint64_t block_end = LESSER(known->origin + (block + 1) * known->step, known->end);
    if (readable && memcmp(&years, &known->states[block], sizeof years) != 0)
        walk_block(ahead, &years, ahead->position, block_end);
    return years;
}

static void add_span(void *context, const char *end, int64_t modified_s)
{
    const lookahead *ahead = context;
    bytes_append(ahead->ctx, &ahead->finder->spans, &(span){end, modified_s}, sizeof(span));
}

void years_find(belay_ctx *ctx, year_finder *finder, const chunk *c, const char *path,
                logs_text window, const char *start)
{
    lookahead ahead = {.ctx = ctx, .finder = finder, .fd = -1, .position = c->base + window.size};
    if (!c->final && !c->stream && window.size > 0)
        open_file(&ahead, path);
    logs_years years = walk_to_window(&ahead, c, window);
    logs_take_size(&window, (size_t)(start - window.data));
    logs_years_walk_back(&years, window, add_span, &ahead);
}

int64_t years_modified_s(year_finder *finder, const char *at, int64_t otherwise)
{
    for (bytes *spans = &finder->spans; spans->size > 0; spans->size -= sizeof(span)) {
        const span *first = (const span *)(spans->data + spans->size) - 1;
        if (at < first->end)
            return first->modified_s;
    }
    return otherwise;
}

void years_reset(year_finder *finder)
{
    finder->spans.size = 0;
}
