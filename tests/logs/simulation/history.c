/* Histories leave out what no reader could get right, which is listed under "Limits" in the manual.
 * Lines are destroyed only after the tool has had a look at them, and a report that repeats expires
 * only just after a look. A log that is emptied without a copy is seen empty before it gets its old
 * text again, as is a deleted one where there are no birth times. A log without dates is not both
 * copied and edited, which leaves the same files as a rotation does. */
#include "history.h"

#include <stdio.h>
#include <string.h>

enum { STEPS_MAX = 24, ROOM_FOR_A_WRITE = 16 * KIB, FIRST_UNIQUE_LINE = 200, GENERATIONS_MAX = 12 };

typedef enum writer_kind { DATED_LINES, UNDATED_LINES, SAME_REPORT, WRITER_KINDS } writer_kind;
typedef enum rotator_kind {
    RENAME,
    RENAME_ONLY,
    COPY_AND_TRUNCATE,
    COPY_AND_DELETE,
    ROTATOR_KINDS
} rotator_kind;
typedef enum compressor_kind { NO_COMPRESSOR, AT_ONCE, DELAYED, COMPRESSOR_KINDS } compressor_kind;
typedef enum kept_time { KEEPS_TIME, KEEPS_SECONDS, KEEPS_NO_TIME, TIME_KINDS } kept_time;

typedef struct history {
    world *world;
    shipper *shipper;
    outcome outcome;
    unsigned warnings_at_check;

    writer_kind writer;
    unsigned header_lines, report_lines;
    rotator_kind rotator;
    compressor_kind compressor;
    kept_time compressor_time;
    unsigned naming;
    bool follows, has_copier, has_editor, has_outages;

    unsigned next_line, rotations, snapshots, oldest;
    sim_file *output; /* the file that the writer has open, or NULL */
} history;

/* == The tool == */

/* Once found, a double counts as written, so that it cannot hide a later loss of the same text. */
static void check(history *h)
{
    unsigned *written = h->world->written;
    const unsigned *stored = h->shipper->stored;
    bool warned = h->shipper->warnings > h->warnings_at_check;
    for (unsigned i = EDITED_LINE + 1; i < h->next_line; i++) {
        if (stored[i] < written[i])
            h->outcome.lost += written[i] - stored[i];
        else if (warned)
            h->outcome.doubled_with_warning += stored[i] - written[i];
        else
            h->outcome.doubled_silently += stored[i] - written[i];
        written[i] = stored[i];
    }
    h->warnings_at_check = h->shipper->warnings;
}

static bool has_failed(const history *h)
{
    return h->outcome.lost > 0 || h->outcome.doubled_silently > 0;
}

static void look(history *h)
{
    if (has_failed(h))
        return;
    shipper_look(h->shipper, 0);
    if (!h->shipper->first_is_down)
        check(h);
    if (!h->follows || world_chance(h->world, 15))
        shipper_stop(h->shipper);
    h->world->tracing &= !has_failed(h);
}

/* The tool may look, or be killed while it does, between any two steps of anybody else. */
static void maybe_look(history *h)
{
    if (world_chance(h->world, h->follows ? 30 : 10))
        look(h);
    else if (world_chance(h->world, 5))
        shipper_look(h->shipper, 1 + world_random(h->world, 4));
}

static void have_read(history *h, const sim_file *f)
{
    if (!f->read)
        look(h);
}

/* == The writer == */

static size_t add_line(history *h, char *to, const char *words, unsigned number, bool dated)
{
    unsigned second = (unsigned)(h->world->now_ns / 1000000000 % 86400);
    h->world->written[number]++;
    h->outcome.lines++;
    int size = dated ? sprintf(to, "2024-03-01T%02u:%02u:%02uZ ", second / 3600, second / 60 % 60,
                               second % 60)
                     : 0;
    return (size_t)size + (size_t)sprintf(to + size, "%s %u\n", words, number);
}

static void write_lines(history *h)
{
    world *w = h->world;
    if (!h->output || world_chance(w, 70))
        h->output = world_find(w, "app.log");
    if (!h->output)
        h->output = world_create(w, "app.log");
    if (h->output->size > TEXT_MAX - ROOM_FOR_A_WRITE)
        return;
    char text[ROOM_FOR_A_WRITE];
    size_t size = 0;
    bool begins = h->output->size == 0;
    for (unsigned i = 0; begins && i < h->header_lines; i++)
        size += add_line(h, text + size, "# a field of the header", 10 + i, false);

    unsigned count = world_chance(w, 10) ? 120 : 1 + world_random(w, 8);
    if (h->writer == SAME_REPORT)
        count =
            world_chance(w, 20) ? LESSER(1 + world_random(w, 3), h->report_lines) : h->report_lines;
    if (begins && h->writer == DATED_LINES) /* A single dated line could be a banner. */
        count = GREATER(count, 2);
    if (begins && h->header_lines > 0 && world_chance(w, 30))
        count = 0;
    for (unsigned i = 0; i < count; i++)
        size += h->writer == SAME_REPORT ? add_line(h, text + size, "backup step", 1 + i, false)
                                         : add_line(h, text + size, "served a request for item",
                                                    h->next_line++, h->writer == DATED_LINES);
    world_append(w, h->output, text, size);
}

/* == The rotator, the compressor and the copier == */

/* Makes a copy, which the tool may see half done. */
static sim_file *copy(history *h, const sim_file *from, const char *name)
{
    sim_file *to = world_create(h->world, name);
    size_t half = from->size / 2 / SAMPLE_SIZE * SAMPLE_SIZE;
    while (half > 0 && from->text[half - 1] != '\n')
        half--;
    if (half > 0 && strcmp(name, "app.log") != 0) {
        world_append(h->world, to, from->text, half);
        maybe_look(h);
    }
    world_append(h->world, to, from->text + to->size, from->size - to->size);
    return to;
}

/* The name that the file of the rotation numbered `number` has by now. */
static const char *rotated_name(const history *h, unsigned number, const char *ending,
                                char name[NAME_SIZE])
{
    if (h->naming == 0)
        snprintf(name, NAME_SIZE, "app.log.%u%s", h->rotations - number, ending);
    else if (h->naming == 1)
        snprintf(name, NAME_SIZE, "app.log-202403%02u%s", number + 1, ending);
    else
        snprintf(name, NAME_SIZE, "app-2024-03-%02u.log%s", number + 1, ending);
    return name;
}

static sim_file *find_rotated(history *h, unsigned number, const char *ending)
{
    char name[NAME_SIZE];
    return world_find(h->world, rotated_name(h, number, ending, name));
}

static void compress(history *h, unsigned number)
{
    char name[NAME_SIZE];
    sim_file *plain = find_rotated(h, number, "");
    if (!plain)
        return;
    h->output = h->output == plain ? NULL : h->output;
    sim_file *packed = world_create(h->world, rotated_name(h, number, ".gz", name));
    packed->compressed = true;
    world_append(h->world, packed, plain->text, plain->size);
    if (h->compressor_time != KEEPS_NO_TIME)
        packed->modified_ns =
            plain->modified_ns -
            (h->compressor_time == KEEPS_SECONDS ? plain->modified_ns % 1000000000 : 0);
    maybe_look(h);
    world_unlink(h->world, plain);
}

static void renumber(history *h)
{
    static const char *const endings[] = {"", ".gz"};
    char name[NAME_SIZE];
    for (unsigned number = h->oldest; h->naming == 0 && number < h->rotations; number++)
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            sim_file *f = find_rotated(h, number, endings[i]);
            h->rotations++;
            if (f)
                world_rename(h->world, f, rotated_name(h, number, endings[i], name));
            h->rotations--;
        }
    h->rotations++;
}

static void rotate(history *h)
{
    world *w = h->world;
    char name[NAME_SIZE];
    sim_file *live = world_find(w, "app.log");
    if (!live || h->rotations == GENERATIONS_MAX)
        return;
    unsigned number = h->rotations;
    renumber(h);
    rotated_name(h, number, "", name);
    if (h->rotator == RENAME || h->rotator == RENAME_ONLY) {
        world_rename(w, live, name);
    } else {
        copy(h, live, name);
        maybe_look(h);
        h->output = NULL;
        if (h->writer != SAME_REPORT && live->size > 0 && world_chance(w, 15)) {
            write_lines(h);
            look(h);
        }
        h->output = NULL;
        (h->rotator == COPY_AND_TRUNCATE ? world_truncate : world_unlink)(w, live);
    }
    maybe_look(h);
    if (h->rotator == RENAME)
        world_create(w, "app.log");
    if (h->compressor != NO_COMPRESSOR && number >= (h->compressor == DELAYED))
        compress(h, number - (h->compressor == DELAYED));
}

static void expire(history *h)
{
    if (h->oldest + 2 >= h->rotations)
        return;
    sim_file *f = find_rotated(h, h->oldest, "");
    f = f ? f : find_rotated(h, h->oldest, ".gz");
    h->oldest++;
    h->output = h->output == f ? NULL : h->output;
    f->read &= h->writer != SAME_REPORT;
    have_read(h, f);
    world_unlink(h->world, f);
    if (!h->world->has_birth_times && h->writer == SAME_REPORT)
        look(h);
}

static void take_snapshot(history *h)
{
    char name[NAME_SIZE];
    const sim_file *live = world_find(h->world, "app.log");
    snprintf(name, sizeof name, "app.log.202404%02u", ++h->snapshots);
    if (live && h->snapshots <= GENERATIONS_MAX) {
        uint64_t modified_ns = live->modified_ns;
        sim_file *made = copy(h, live, name);
        made->modified_ns = world_chance(h->world, 30) ? modified_ns : made->modified_ns;
    }
}

/* == The editor == */

/* Puts the changed text in the log's place, in one of the ways that editors and scripts have. */
static void save(history *h, sim_file *live, const sim_file *changed)
{
    world *w = h->world;
    h->output = NULL;
    unsigned way = world_random(w, 3);
    if (way == 0) {
        world_truncate(w, live);
        world_append(w, live, changed->text, changed->size);
    } else if (way == 1) {
        world_unlink(w, live);
        copy(h, changed, "app.log");
    } else {
        world_rename(w, live, "app.log~");
        maybe_look(h);
        copy(h, changed, "app.log");
        maybe_look(h);
        world_unlink(w, live);
    }
}

static void edit(history *h)
{
    static sim_file changed;
    world *w = h->world;
    sim_file *live = world_find(w, "app.log");
    if (!live || live->size == 0 || (h->has_copier && !memmem(live->text, live->size, "2024", 4)))
        return;
    unsigned kind = world_random(w, 5);
    if (kind == 0) {
        world_touch(w, live);
        return;
    }
    if (kind > 1)
        have_read(h, live);
    if (kind == 2 && h->writer == SAME_REPORT && h->shipper->first_is_down)
        return;
    if (kind == 2) {
        world_truncate(w, live);
        if (h->writer == SAME_REPORT || h->header_lines > 0)
            look(h);
        return;
    }
    size_t start = world_random(w, (unsigned)live->size), end = start;
    while (start > 0 && live->text[start - 1] != '\n')
        start--;
    while (live->text[end++] != '\n')
        continue;
    /* It is saved unchanged, or with one line changed, or without the lines before that one. */
    changed.size = kind == 3 ? start : 0;
    memcpy(changed.text, live->text, changed.size);
    if (kind == 3)
        changed.size += (size_t)sprintf(changed.text + start, "redacted %u\n", EDITED_LINE);
    size_t rest = kind == 1 ? 0 : kind == 3 ? end : start;
    memcpy(changed.text + changed.size, live->text + rest, live->size - rest);
    changed.size += live->size - rest;
    save(h, live, &changed);
    /* Lines that come back to where trimmed ones were cannot be told from those. */
    if (kind == 4 && h->writer == SAME_REPORT)
        look(h);
}

/* == The whole == */

static void choose_cast(history *h)
{
    static const unsigned header_lines[] = {0, 0, 0, 1, 3, 180};
    world *w = h->world;
    h->writer = world_random(w, WRITER_KINDS);
    h->header_lines =
        h->writer == SAME_REPORT ? 0 : header_lines[world_random(w, COUNT_OF(header_lines))];
    h->report_lines = 1 + world_random(w, 8);
    h->rotator = world_random(w, ROTATOR_KINDS);
    h->compressor = world_random(w, COMPRESSOR_KINDS);
    h->compressor_time = world_random(w, TIME_KINDS);
    h->naming = world_random(w, 3);
    h->follows = world_chance(w, 50);
    h->has_copier = world_chance(w, 25);
    h->has_editor = world_chance(w, 25) && (h->writer == DATED_LINES || !h->has_copier);
    h->has_outages = world_chance(w, 30);
    h->outcome.ordinary =
        h->writer == DATED_LINES && !h->header_lines && !h->has_editor && !h->has_copier;
    world_trace(w, "writer %d, header %u, rotator %d, compressor %d, its time %d, birth times %d",
                h->writer, h->header_lines, h->rotator, h->compressor, h->compressor_time,
                w->has_birth_times);
}

static void step(history *h)
{
    world *w = h->world;
    w->now_ns += UINT64_C(1000000000) * (1 + world_random(w, 2) * world_random(w, 3600));
    unsigned choice = world_random(w, 100);
    if (choice < 40)
        write_lines(h);
    else if (choice < 55)
        look(h);
    else if (choice < 72)
        rotate(h);
    else if (choice < 77)
        expire(h);
    else if (choice < 84 && h->has_copier)
        take_snapshot(h);
    else if (choice >= 84 && choice < 92 && h->has_editor)
        edit(h);
    else if (choice >= 92 && h->has_outages)
        shipper_set_outage(h->shipper, !h->shipper->first_is_down);
    maybe_look(h);
}

outcome history_run(shipper *s, uint64_t seed)
{
    history h = {.world = s->world, .shipper = s, .next_line = FIRST_UNIQUE_LINE};
    world_reset(h.world, seed);
    shipper_reset(s);
    choose_cast(&h);
    for (unsigned steps = 4 + world_random(h.world, STEPS_MAX); steps > 0 && !has_failed(&h);
         steps--)
        step(&h);
    if (s->first_is_down)
        shipper_set_outage(s, false);
    look(&h);
    /* A further run must find nothing to add. */
    shipper_stop(s);
    look(&h);
    return h.outcome;
}
