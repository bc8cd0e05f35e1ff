#include "store/loader.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define MARK_COLUMNS                                                                               \
    "id, position, last, skipping, first, head, tail, family, inode, modified_ns, since_ns, "      \
    "birth_ns, state, live_from_ns, live_to_ns, ending"

static const table logs_table = {
    "logs", "file, position, source, at_end, raw, time, level, host, app, pid, message, fields",
    12};
static const table rejects_table = {"rejects", "file, position, source, at_end, raw, cause", 6};
static const table sources_table = {"sources", MARK_COLUMNS ", file, machine, machine_id",
                                    MARK_NUMBERS + 3};
static const table outbox_table = {"outbox", "machine_id, batch, layout", 3};

/* == Values == */

static value integer(uint64_t number)
{
    return (value){.type = VALUE_INTEGER, .integer = (int64_t)number};
}

static value string(const char *text)
{
    return (value){VALUE_TEXT, (uint32_t)strlen(text), text, 0};
}

static value sliced(const part *p, slice s, value_type type)
{
    return s.at == SLICE_NULL ? (value){0} : (value){type, s.size, part_text(p) + s.at, 0};
}

static void common_values(const entry *e, value *values)
{
    place at = entry_place(e);
    values[0] = sliced(e->part, e->part->file, VALUE_TEXT);
    values[1] = integer(at.position);
    values[2] = integer(at.source);
    values[3] = e->row->start == e->part->to.last ? integer(1) : (value){0};
    values[4] = sliced(e->part, e->row->texts[ROW_RAW], VALUE_TEXT);
}

static void log_values(const void *arg, size_t index, value *values)
{
    const entry *e = (const entry *)((const loader *)arg)->plan.rows.data + index;
    const slice *texts = e->row->texts;
    common_values(e, values);
    values[5] = sliced(e->part, texts[ROW_TIME], VALUE_TIME);
    values[5].integer = e->row->time_us;
    values[6] = sliced(e->part, texts[ROW_LEVEL], VALUE_TEXT);
    values[7] = sliced(e->part, texts[ROW_HOST], VALUE_TEXT);
    values[8] = sliced(e->part, texts[ROW_APP], VALUE_TEXT);
    values[9] = e->row->pid >= 0 ? integer((uint64_t)e->row->pid) : (value){0};
    values[10] = sliced(e->part, texts[ROW_MESSAGE], VALUE_TEXT);
    values[11] = sliced(e->part, texts[ROW_FIELDS], VALUE_JSON);
}

static void reject_values(const void *arg, size_t index, value *values)
{
    const plan *pl = &((const loader *)arg)->plan;
    const char *cause = pl->range.cause;
    const entry *e = (const entry *)pl->rejects.data + index;
    common_values(e, values);
    values[5] = cause ? string(cause) : sliced(e->part, e->row->texts[ROW_CAUSE], VALUE_TEXT);
}

static void source_values(const void *arg, size_t index, value *values)
{
    const loader *l = arg;
    const mark_update *moved = (const mark_update *)l->plan.updates.data + index;
    uint64_t numbers[MARK_NUMBERS];
    memcpy(numbers, &moved->mark, sizeof numbers);
    for (size_t i = 0; i < MARK_NUMBERS; i++)
        *values++ = integer(numbers[i]);
    *values++ = sliced(moved->moved_by, moved->moved_by->real_path, VALUE_TEXT);
    *values++ = string(l->machine);
    *values = integer(l->machine_id);
}

static mark mark_from(const value *values)
{
    uint64_t numbers[MARK_NUMBERS];
    for (size_t i = 0; i < MARK_NUMBERS; i++)
        numbers[i] = (uint64_t)values[i].integer;
    mark m;
    memcpy(&m, numbers, sizeof m);
    return m;
}

/* == Transactions == */

/* Returns `statement`, which ends in IN, followed by the ids of the sources in the plan. */
static const char *with_ids(belay_ctx *ctx, loader *l, const char *statement)
{
    const mark_update *updates = (const mark_update *)l->plan.updates.data;
    l->sql.size = 0;
    bytes_printf(ctx, &l->sql, "%s (-1", statement);
    for (size_t i = 0; i < l->plan.updates.size / sizeof *updates; i++)
        bytes_printf(ctx, &l->sql, ",%" PRId64, (int64_t)updates[i].mark.source);
    bytes_printf(ctx, &l->sql, ")");
    return l->sql.data;
}

static void take_mark(belay_ctx *ctx, void *pl, const value *values)
{
    (void)ctx;
    mark m = mark_from(values);
    plan_set_stored_mark(pl, &m);
}

static void take_conflict(belay_ctx *ctx, void *pl, const value *values)
{
    mark m = mark_from(values);
    plan_add_conflict(ctx, pl, &m);
}

/* Appends a test of whether `column` equals the member at `offset` in the mark of any source that
 * the batch begins. Returns how many such values there are. */
static size_t append_likeness(belay_ctx *ctx, loader *l, const char *column, size_t offset)
{
    size_t count = 0;
    bytes_printf(ctx, &l->sql, " OR %s IN (-1", column);
    for (const part *p = NULL; (p = batch_next(l->plan.range.batch, p));) {
        int64_t number;
        memcpy(&number, (const char *)&p->to + offset, sizeof number);
        if (number != 0 && plan_begins_source(&l->plan, p)) {
            bytes_printf(ctx, &l->sql, ",%" PRId64, number);
            count++;
        }
    }
    bytes_printf(ctx, &l->sql, ")");
    return count;
}

/* Begins a query for marks, to which append_likeness() adds the alternatives. `machine` is "=" for
 * this machine's marks, or "<>" for those of others. */
static void begin_search(belay_ctx *ctx, loader *l, const char *machine)
{
    l->sql.size = 0;
    bytes_printf(ctx, &l->sql,
                 "SELECT " MARK_COLUMNS ", machine FROM sources WHERE machine_id %s %" PRIu64
                 " AND position > 0 AND (0 = 1",
                 machine, l->machine_id);
}

static void find_conflicts(belay_ctx *ctx, loader *l)
{
    begin_search(ctx, l, "=");
    size_t count = append_likeness(ctx, l, "first", offsetof(mark, first));
    count += append_likeness(ctx, l, "family", offsetof(mark, family));
    count += append_likeness(ctx, l, "inode", offsetof(mark, inode));
    bytes_printf(ctx, &l->sql, ")");
    if (count > 0)
        store_run(ctx, l->store, l->sql.data, take_conflict, &l->plan);
}

static void warn_of_other_machine(belay_ctx *ctx, void *arg, const value *values)
{
    loader *l = arg;
    mark stored = mark_from(values);
    const value *machine = &values[MARK_NUMBERS];
    for (const part *p = NULL; !l->warned_of_machine && (p = batch_next(l->plan.range.batch, p));)
        if (plan_begins_source(&l->plan, p) && p->to.inode == stored.inode &&
            p->to.first == stored.first &&
            (p->to.birth_ns == stored.birth_ns || !stored.birth_ns)) {
            belay_log(
                ctx, BELAY_WARN,
                "%s was stored before for the machine '%.*s', and is now stored again for '%s'; "
                "if this host was renamed, give its old name with --machine",
                part_text(p) + p->file.at, (int)machine->size, machine->data, l->machine);
            l->warned_of_machine = true;
        }
}

/* A renamed host cannot be told from a clone of it, so its files are read again, with a warning. */
static void check_other_machines(belay_ctx *ctx, loader *l)
{
    begin_search(ctx, l, "<>");
    size_t count = append_likeness(ctx, l, "inode", offsetof(mark, inode));
    bytes_printf(ctx, &l->sql, ")");
    if (count > 0 && !l->warned_of_machine)
        store_run(ctx, l->store, l->sql.data, warn_of_other_machine, l);
}

static void make_plan(belay_ctx *ctx, loader *l, const batch_range *piece)
{
    plan_open(ctx, &l->plan, piece);
    const char *query = with_ids(ctx, l, "SELECT " MARK_COLUMNS " FROM sources WHERE id IN");
    store_run(ctx, l->store, query, take_mark, &l->plan);
    find_conflicts(ctx, l);
    check_other_machines(ctx, l);
    plan_complete(ctx, &l->plan);
}

static bool delete_replaced(belay_ctx *ctx, loader *l, const table *t)
{
    const place *places = (const place *)l->plan.replaced.data;
    for (size_t i = 0; i < l->plan.replaced.size / sizeof *places; i++) {
        l->sql.size = 0;
        bytes_printf(ctx, &l->sql,
                     "DELETE FROM %s WHERE at_end IS NOT NULL AND source = %" PRId64
                     " AND position = %" PRId64,
                     t->name, (int64_t)places[i].source, (int64_t)places[i].position);
        if (!l->store->run(ctx, l->store, l->sql.data, NULL, NULL))
            return false;
    }
    return true;
}

static bool insert(belay_ctx *ctx, loader *l, const table *t, size_t count, row_source *source)
{
    return count == 0 || l->store->insert(ctx, l->store, t, count, source, l);
}

/* Stores the piece in one transaction. Returns false if the database refused one of its rows. */
static bool try_range(belay_ctx *ctx, loader *l, const batch_range *piece)
{
    store *s = l->store;
    s->begin(ctx, s, l->machine_id);
    make_plan(ctx, l, piece);
    bool accepted =
        (piece->keeps_shorter || delete_replaced(ctx, l, &logs_table)) &&
        delete_replaced(ctx, l, &rejects_table) &&
        insert(ctx, l, &logs_table, l->plan.rows.size / sizeof(entry), log_values) &&
        insert(ctx, l, &rejects_table, l->plan.rejects.size / sizeof(entry), reject_values) &&
        s->run(ctx, s, with_ids(ctx, l, "DELETE FROM sources WHERE id IN"), NULL, NULL) &&
        insert(ctx, l, &sources_table, l->plan.updates.size / sizeof(mark_update), source_values) &&
        s->run(ctx, s, "COMMIT", NULL, NULL);
    if (!accepted)
        s->rollback(ctx, s);
    const mark_update *moved = (const mark_update *)l->plan.updates.data;
    for (size_t i = 0; accepted && i < l->plan.updates.size / sizeof *moved; i++)
        plan_know(ctx, &l->plan, &moved[i].mark);
    return accepted;
}

static void reject_row(belay_ctx *ctx, loader *l, batch_range one_row)
{
    store *s = l->store;
    bytes cause = {0};
    bytes_printf(ctx, &cause, "the database refused it: ");
    bytes_append_storable(ctx, &cause, s->refusal);
    one_row.cause = cause.data;
    bool accepted = try_range(ctx, l, &one_row);
    /* A trigger or a foreign key may forbid deleting the row that this longer one replaces. */
    one_row.keeps_shorter = true;
    if (!accepted && !try_range(ctx, l, &one_row))
        THROW(ctx, "db.unusable", "%s refuses even a reject: %s", s->name, s->refusal);
    l->plan.result.refused = 1;
    bytes_free(ctx, &cause);
}

static void add_result(load_result *sum, const load_result *r)
{
    sum->stored += r->stored;
    sum->rejected += r->rejected;
    sum->refused += r->refused;
    sum->escaped_bytes += r->escaped_bytes;
    sum->skipped_nuls += r->skipped_nuls;
    sum->stale |= r->stale;
    sum->gap |= r->gap;
}

/* A refused range is halved until it is one row. Ranges are whole transactions, not
 * savepoints, since a database may refuse only at the commit, or end the transaction itself. */
load_result loader_store(belay_ctx *ctx, loader *l, const belay_buffer *batch, gap_policy gaps)
{
    load_result sum = {0};
    size_t items = 0;
    for (const part *p = NULL; (p = batch_next(batch, p));)
        items += p->row_count + 1;
    size_t refused_to = 0; /* a refused row lies before this item */
    for (size_t done = 0, step = items; done < items;) {
        batch_range piece = {batch,         done, LESSER(done + step, items), gaps, NULL,
                             l->rereadable, false};
        if (!try_range(ctx, l, &piece)) {
            refused_to = piece.to;
            step = (piece.to - piece.from) / 2;
            if (step > 0)
                continue;
            reject_row(ctx, l, piece);
            step = 1;
        }
        add_result(&sum, &l->plan.result);
        done = piece.to;
        step = done < refused_to ? (refused_to - done + 1) / 2 : 2 * step;
    }
    return sum;
}

typedef struct outbox_row {
    uint64_t machine_id;
    const belay_buffer *batch;
} outbox_row;

static void outbox_row_values(const void *arg, size_t index, value *values)
{
    (void)index;
    const outbox_row *p = arg;
    values[0] = integer(p->machine_id);
    values[1] = (value){VALUE_BLOB, (uint32_t)p->batch->size, p->batch->data, 0};
    values[2] = integer(BATCH_LAYOUT);
}

void loader_add_to_outbox(belay_ctx *ctx, loader *l, const belay_buffer *batch)
{
    store *s = l->store;
    if (!s->insert(ctx, s, &outbox_table, 1, outbox_row_values,
                   &(outbox_row){l->machine_id, batch}))
        THROW(ctx, "db.unusable", "%s: %s", s->name, s->refusal);
}

typedef struct listing {
    plan *plan;
    bytes *out;
} listing;

static void list_mark(belay_ctx *ctx, void *arg, const value *values)
{
    static const char padding[8];
    const listing *list = arg;
    bytes *out = list->out;
    mark m = mark_from(values);
    plan_know(ctx, list->plan, &m);
    const value *path = &values[MARK_NUMBERS];
    size_t size = path->data ? strnlen(path->data, path->size) : 0;
    bytes_append(ctx, out, &m, sizeof m);
    bytes_append(ctx, out, path->data, size);
    bytes_append(ctx, out, padding, sizeof padding - size % sizeof padding);
}

void loader_list_marks(belay_ctx *ctx, loader *l, bytes *out)
{
    l->sql.size = 0;
    bytes_printf(ctx, &l->sql,
                 "SELECT " MARK_COLUMNS ", file FROM sources WHERE machine_id = %" PRIu64
                 " ORDER BY modified_ns",
                 l->machine_id);
    map_clear(&l->plan.known);
    map_clear(&l->plan.yielded);
    store_run(ctx, l->store, l->sql.data, list_mark, &(listing){&l->plan, out});
}
