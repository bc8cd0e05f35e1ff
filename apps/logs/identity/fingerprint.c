#include "identity/fingerprint.h"

#include <ctype.h>
#include <string.h>

enum {
    DATED_LINES_MIN = 2, /* one may be a banner with the time of the build */
    BRIEF_LINES_MAX = 4,
    EPOCH_DIGITS = 10,
    SEARCH_SIZE = 64 * KIB,
};

/* == Traits == */

/* Whether the text starts like `shape`, in which 9 stands for any digit. */
static bool has_shape(const char *at, const char *end, const char *shape)
{
    for (; *shape; shape++, at++)
        if (at == end || (*shape == '9' ? !isdigit((unsigned char)*at) : *at != *shape))
            return false;
    return true;
}

static bool has_any_shape(const char *at, const char *end, const char *const *shapes)
{
    for (; *shapes; shapes++)
        if (has_shape(at, end, *shapes))
            return true;
    return false;
}

/* A time of day alone is not enough, as a nightly job prints the same one each night. */
bool fingerprint_is_dated(const char *line, const char *end)
{
    static const char *const instants[] = {"99:99:99.999", "99:99:99,999", "99999999T9999", NULL};
    static const char *const dates[] = {"9-99", "9/99", "9.99.99", "2099", "Jan", "Feb",
                                        "Mar",  "Apr",  "May",     "Jun",  "Jul", "Aug",
                                        "Sep",  "Oct",  "Nov",     "Dec",  NULL};
    bool time = false, date = false;
    size_t digits = 0;
    for (const char *at = line; at < end && !(time && date); at++) {
        digits = isdigit((unsigned char)*at) ? digits + 1 : 0;
        if (digits == EPOCH_DIGITS && at[1 - EPOCH_DIGITS] >= '1' && at[1 - EPOCH_DIGITS] <= '2')
            return true;
        if (digits == 0 && !isupper((unsigned char)*at))
            continue;
        if (has_any_shape(at, end, instants))
            return true;
        time = time || has_shape(at, end, "9:99");
        date = date || has_any_shape(at, end, dates);
    }
    return time && date;
}

text_traits fingerprint_traits(const char *text, size_t size)
{
    /* Dropping the NULs makes the digits of UTF-16 and UTF-32 look like those of ASCII. */
    char narrow[SAMPLE_SIZE];
    char *end = narrow;
    for (size_t i = 0; i < LESSER(size, sizeof narrow); i++)
        if (text[i])
            *end++ = text[i];

    text_traits traits = {0};
    size_t lines = 0, dated = 0, comments = 0, first_size = 0;
    for (const char *line = narrow; line < end && dated < DATED_LINES_MIN; lines++) {
        size_t line_size = first_line_size(line, (size_t)(end - line));
        dated += fingerprint_is_dated(line, line + line_size);
        comments += *line == '#';
        if (lines == 0)
            first_size = line_size;
        else if (line_size == first_size && memcmp(line, narrow, line_size) == 0)
            traits.repeats = true;
        line += LESSER(line_size + 1, (size_t)(end - line));
    }
    /* Lines may be so long that there is room for only one whole one. */
    traits.dated = dated >= (size >= SAMPLE_SIZE ? 1 : DATED_LINES_MIN);
    /* The first line of a full block may be cut. */
    traits.brief = size < SAMPLE_SIZE ? lines <= BRIEF_LINES_MAX || comments == lines
                                      : comments > 0 && comments + 1 >= lines;
    return traits;
}

/* Reads the SAMPLE_SIZE bytes before `position`, or all before it. Returns their number, or 0 if
 * the file is shorter. */
static size_t read_before(const file_view *f, uint64_t position, char out[SAMPLE_SIZE])
{
    size_t size = (size_t)(position - tail_start(position));
    return f->read(f, position - size, out, size) == size ? size : 0;
}

text_traits fingerprint_traits_at(const file_view *f, uint64_t position)
{
    char text[SAMPLE_SIZE];
    return fingerprint_traits(text, read_before(f, position, text));
}

/* == Comparing == */

void fingerprint_read_head(const file_view *f, file_head *head)
{
    head->size = f->read(f, 0, head->text, sizeof head->text);
    head->first_size = first_line_size(head->text, head->size);
    head->first = hash_bytes(0, head->text, head->first_size);
}

bool fingerprint_head_fits(const file_head *head, const mark *m)
{
    if (m->first != head->first && m->position > head->first_size)
        return false;
    size_t size = (size_t)LESSER(m->position, SAMPLE_SIZE);
    return size > 0 && size <= head->size && hash_bytes(0, head->text, size) == m->head;
}

bool fingerprint_tail_fits(const file_view *f, uint64_t position, const mark *m)
{
    char text[SAMPLE_SIZE];
    size_t size = read_before(f, position, text);
    return size > 0 && hash_bytes(0, text, size) == m->tail;
}

bool fingerprint_contains(const file_view *f, const mark *m)
{
    char text[SAMPLE_SIZE];
    if (m->position > SAMPLE_SIZE &&
        hash_bytes(0, text, read_before(f, SAMPLE_SIZE, text)) != m->head)
        return false;
    return fingerprint_tail_fits(f, m->position, m);
}

static bool same_block(const file_view *a, uint64_t in_a, const file_view *b, uint64_t in_b,
                       size_t size)
{
    char ours[SAMPLE_SIZE], theirs[SAMPLE_SIZE];
    return a->read(a, in_a, ours, size) == size && b->read(b, in_b, theirs, size) == size &&
           memcmp(ours, theirs, size) == 0;
}

bool fingerprint_same_text(const file_view *a, uint64_t a_end, const file_view *b, uint64_t b_end,
                           uint64_t size)
{
    size_t block = (size_t)LESSER(size, SAMPLE_SIZE);
    return size <= a_end && size <= b_end && same_block(a, a_end - size, b, b_end - size, block) &&
           (size == block || same_block(a, a_end - block, b, b_end - block, block));
}

/* == Searching == */

/* Places where a mark's last lines were seen. */
typedef struct places {
    size_t count;
    uint64_t latest;
} places;

ending_search fingerprint_find_ending(const file_view *f, const mark *m)
{
    /* Each block is read with the SAMPLE_SIZE bytes before it, so that a hit can be checked. */
    char text[SAMPLE_SIZE + SEARCH_SIZE];
    bool seen = false, dated_line = false;
    places endings = {0}, tails = {0};
    for (uint64_t from = 0; m->ending && from < 2 * m->position + SEARCH_SIZE;
         from += SEARCH_SIZE) {
        uint64_t base = tail_start(from);
        size_t old = (size_t)(from - base);
        const char *end = text + f->read(f, base, text, old + SEARCH_SIZE);
        if (end <= text + old)
            break;
        for (const char *at = text + old; (at = memchr(at, '\n', (size_t)(end - at)));) {
            size_t size = (size_t)(++at - text);
            if (!ending_has_last_line(m->ending, text, size))
                continue;
            seen = true;
            dated_line = dated_line || fingerprint_is_dated(text + ending_start(text, size, 1), at);
            if (ending_hash(text, size) != m->ending)
                continue;
            endings = (places){endings.count + 1, base + size};
            if (size >= SAMPLE_SIZE && hash_bytes(0, at - SAMPLE_SIZE, SAMPLE_SIZE) == m->tail)
                tails = (places){tails.count + 1, base + size};
        }
    }
    uint64_t end = tails.count == 1 ? tails.latest : endings.count == 1 ? endings.latest : 0;
    return (ending_search){end, seen, dated_line};
}

bool fingerprint_same_up_to_last_line(const file_view *a, const file_view *b, uint64_t end)
{
    char text[SAMPLE_SIZE];
    size_t size = read_before(a, end, text);
    size_t last = ending_start(text, size, 1), previous = ending_start(text, last, 1);
    end -= size - last;
    return fingerprint_is_dated(text + previous, text + last) &&
           fingerprint_same_text(a, end, b, end, last - previous);
}

bool fingerprint_move_mark(const file_view *f, mark *m, uint64_t position)
{
    char text[SAMPLE_SIZE];
    mark moved = *m;
    if (!read_before(f, LESSER(position, SAMPLE_SIZE), text))
        return false;
    mark_advance(&moved, LESSER(position, SAMPLE_SIZE), text, 0);
    if (!read_before(f, position, text))
        return false;
    mark_advance(&moved, position, text, tail_start(position));
    moved.last = position;
    moved.skipping = 0;
    *m = moved;
    return true;
}
