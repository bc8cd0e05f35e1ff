/* The rest of a file is read once, in blocks from its end backwards, and the state of the walk is
 * kept for each block. Of more than BLOCKS_MAX blocks, that many are read at even distances: a year
 * would have to pass unseen between two of them. */
#include "process/years.h"

#include "parse/order.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_SIZE = 64 * KIB, BLOCKS_MAX = 128, COMPARED_SIZE = 256, SURVEYS_MAX = 1024 };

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
    int fd; /* Negative if the path no longer has the window's bytes, or has them compressed. */
    struct stat status;
    uint64_t position; /* Of the window's end. */
} lookahead;

static logs_text read_block(const lookahead *ahead, uint64_t position, size_t size)
{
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

static void open_file(lookahead *ahead, const char *path, logs_text window)
{
    ahead->fd = -1;
    if (stat(path, &ahead->status) != 0 || !S_ISREG(ahead->status.st_mode) ||
        (uint64_t)ahead->status.st_size <= ahead->position)
        return;
    ahead->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (ahead->fd < 0)
        return;
    need(ahead->ctx, belay_defer(ahead->ctx, BELAY_TURN, close_file, (void *)(intptr_t)ahead->fd));
    logs_take_size(&window, window.size - LESSER(window.size, COMPARED_SIZE));
    if (!logs_equal(window, read_block(ahead, ahead->position - window.size, window.size)))
        ahead->fd = -1;
}

static survey *make_survey(const lookahead *ahead)
{
    uint64_t end = (uint64_t)ahead->status.st_size;
    uint64_t step = GREATER((end - ahead->position) / BLOCKS_MAX + 1, BLOCK_SIZE);
    size_t count = (size_t)((end - ahead->position + step - 1) / step);
    size_t size = sizeof(survey) + (count + 1) * sizeof(logs_years);
    survey *made = need(ahead->ctx, belay_alloc(ahead->ctx, BELAY_INSTANCE, size));
    *made = (survey){ahead->position, end, step};
    made->states[count] = logs_years_start(ahead->status.st_mtime);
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
static logs_years walk_to_window(lookahead *ahead, const chunk *c)
{
    year_finder *finder = ahead->finder;
    survey *known = map_get(&finder->surveys, c->from.source);
    logs_years start = logs_years_start((int64_t)(c->from.modified_ns / 1000000000));
    if (!known || ahead->position < known->origin || ahead->position >= known->end ||
        start.modified_day > known->states[0].modified_day) {
        forget(ahead->ctx, finder, c->from.source);
        if (ahead->fd < 0)
            return start;
        limit_surveys(ahead->ctx, finder);
        known = make_survey(ahead);
        map_put(ahead->ctx, &finder->surveys, c->from.source, known);
    }
    size_t block = (size_t)((ahead->position - known->origin) / known->step);
    logs_years years = known->states[block + 1];
    uint64_t block_end = LESSER(known->origin + (block + 1) * known->step, known->end);
    if (ahead->fd >= 0 && memcmp(&years, &known->states[block], sizeof years) != 0)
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
        open_file(&ahead, path, window);
    logs_years years = walk_to_window(&ahead, c);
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
