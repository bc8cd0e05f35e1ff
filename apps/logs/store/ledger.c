#include "store/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MARK_COLUMNS                                                                               \
    "id, position, last, skipping, first, head, tail, family, inode, modified_ns, since_ns"

static const table logs_table = {
    "logs", "file, position, source, at_end, raw, time, level, host, app, pid, message, fields",
    12};
static const table rejects_table = {"rejects", "file, position, source, at_end, raw, cause", 6};
static const table sources_table = {"sources", MARK_COLUMNS ", file, machine, machine_id", 14};
static const table outbox_table = {"outbox", "machine_id, batch", 2};

/* A source that the transaction touches. */
typedef struct account {
    mark mark;
    const part *moved_by; /* NULL while the mark is the database's */
} account;

/* A row to insert. */
typedef struct entry {
    const part *part;
    const row *row;
} entry;

/* A stretch of a batch, as one transaction. It is counted in items: a part's rows, then its end. */
typedef struct attempt {
    ledger *ledger;
    const belay_buffer *batch;
    size_t from, to;
    const char *cause; /* not NULL: the stretch's one row is rejected for this */
    receipt receipt;
} attempt;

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

static place place_of(const entry *e)
{
    bool continues = e->part->prelude.source != 0 && e->row == part_rows(e->part);
    return continues ? e->part->prelude : (place){e->part->to.source, e->row->start};
}

static void common_values(const entry *e, value *values)
{
    place at = place_of(e);
    values[0] = sliced(e->part, e->part->file, VALUE_TEXT);
    values[1] = integer(at.position);
    values[2] = integer(at.source);
    values[3] = e->row->start == e->part->to.last ? integer(1) : (value){0};
    values[4] = sliced(e->part, e->row->texts[ROW_RAW], VALUE_TEXT);
}

static void log_values(const void *arg, size_t index, value *values)
{
    const entry *e = (const entry *)((const attempt *)arg)->ledger->rows.data + index;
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
    const attempt *a = arg;
    const entry *e = (const entry *)a->ledger->rejects.data + index;
    common_values(e, values);
    values[5] = a->cause ? string(a->cause) : sliced(e->part, e->row->texts[ROW_CAUSE], VALUE_TEXT);
}

static void source_values(const void *arg, size_t index, value *values)
{
    const ledger *l = ((const attempt *)arg)->ledger;
    const account *moved = (const account *)l->accounts.data + index;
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

/* == Planning == */

/* `statement`, which ends in IN, with the ids of the accounts. */
static const char *with_ids(belay_ctx *ctx, ledger *l, const char *statement)
{
    const account *accounts = (const account *)l->accounts.data;
    l->sql.size = 0;
    bytes_printf(ctx, &l->sql, "%s (-1", statement);
    for (size_t i = 0; i < l->accounts.size / sizeof *accounts; i++)
        bytes_printf(ctx, &l->sql, ",%" PRId64, (int64_t)accounts[i].mark.source);
    bytes_printf(ctx, &l->sql, ")");
    return l->sql.data;
}

static void take_account(belay_ctx *ctx, void *arg, const value *values)
{
    (void)ctx;
    mark m = mark_from(values);
    account *found = map_get(&((ledger *)arg)->account_by_source, m.source);
    found->mark = m;
}

static void open_accounts(belay_ctx *ctx, ledger *l, const belay_buffer *batch)
{
    size_t parts = 0;
    for (const part *p = NULL; (p = batch_next(batch, p));)
        parts++;
    l->accounts.size = l->rows.size = l->rejects.size = l->outgrown.size = 0;
    map_clear(&l->account_by_source);
    account *next = (account *)bytes_reserve(ctx, &l->accounts, parts * sizeof *next);
    for (const part *p = NULL; (p = batch_next(batch, p));) {
        if (map_get(&l->account_by_source, p->to.source))
            continue;
        *next = (account){.mark.source = p->to.source};
        map_put(ctx, &l->account_by_source, p->to.source, next++);
        l->accounts.size += sizeof *next;
    }
    const char *query = with_ids(ctx, l, "SELECT " MARK_COLUMNS " FROM sources WHERE id IN");
    store_run(ctx, l->store, query, take_account, l);
}

/* Whether the part goes on from the mark `have`. */
static bool continues(attempt *a, const part *p, const mark *have)
{
    if (have->position < p->from) {
        /* Nothing could fill the gap in a stream, and a fallback is not meant to. */
        if (a->ledger->fallback || p->stream)
            return true;
        a->receipt.gap = true;
    } else if (have->position <= p->to.position) {
        if (have->position == 0 || part_mark_at(p, have->position).tail == have->tail)
            return true;
    }
    a->receipt.stale = true;
    return false;
}

static bool withdraw(bytes *entries, place at)
{
    entry *first = (entry *)entries->data;
    size_t count = entries->size / sizeof *first;
    for (size_t i = count; i-- > 0;) {
        place other = place_of(&first[i]);
        if (other.source == at.source && other.position == at.position) {
            memmove(&first[i], &first[i + 1], (count - i - 1) * sizeof *first);
            entries->size -= sizeof *first;
            return true;
        }
    }
    return false;
}

static void plan_row(belay_ctx *ctx, attempt *a, entry e, uint64_t stored_to)
{
    ledger *l = a->ledger;
    if (e.row->start < stored_to && e.row->end <= stored_to)
        return;
    bool rejected = a->cause || e.row->texts[ROW_CAUSE].at != SLICE_NULL;
    place at = place_of(&e);
    if (e.row->start < stored_to || at.source != e.part->to.source) {
        if (!withdraw(&l->rows, at) && !withdraw(&l->rejects, at))
            bytes_append(ctx, &l->outgrown, &at, sizeof at);
        a->receipt.rejected += a->cause != NULL;
    } else {
        a->receipt.stored += !rejected;
        a->receipt.rejected += rejected;
        a->receipt.escaped_bytes += e.row->escaped;
    }
    bytes_append(ctx, rejected ? &l->rejects : &l->rows, &e, sizeof e);
}

/* Plans the part's items from `from` up to `to`. */
static void plan_part(belay_ctx *ctx, attempt *a, const part *p, size_t from, size_t to)
{
    account *have = map_get(&a->ledger->account_by_source, p->to.source);
    if (!continues(a, p, &have->mark))
        return;
    const row *rows = part_rows(p);
    for (size_t i = from; i < LESSER(to, p->row_count); i++)
        plan_row(ctx, a, (entry){p, &rows[i]}, GREATER(have->mark.position, p->from));

    mark reached = to < p->row_count ? part_mark_at(p, GREATER(rows[to].start, p->from)) : p->to;
    if (reached.position <= have->mark.position && p->to.position > 0)
        return;
    if (to >= p->row_count)
        a->receipt.skipped_nuls += p->nuls;
    *have = (account){reached, p};
}

static void plan(belay_ctx *ctx, attempt *a)
{
    ledger *l = a->ledger;
    open_accounts(ctx, l, a->batch);
    size_t item = 0;
    for (const part *p = NULL; item < a->to && (p = batch_next(a->batch, p));) {
        if (item + p->row_count >= a->from)
            plan_part(ctx, a, p, a->from - LESSER(a->from, item), a->to - item);
        item += p->row_count + 1;
    }

    account *accounts = (account *)l->accounts.data;
    size_t moved = 0;
    for (size_t i = 0; i < l->accounts.size / sizeof *accounts; i++)
        if (accounts[i].moved_by)
            accounts[moved++] = accounts[i];
    l->accounts.size = moved * sizeof *accounts;
}

/* == Writing == */

static bool delete_outgrown(belay_ctx *ctx, ledger *l, const table *t)
{
    const place *places = (const place *)l->outgrown.data;
    for (size_t i = 0; i < l->outgrown.size / sizeof *places; i++) {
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

static bool insert(belay_ctx *ctx, attempt *a, const table *t, size_t count, row_source *source)
{
    store *s = a->ledger->store;
    return count == 0 || s->insert(ctx, s, t, count, source, a);
}

/* False if the database refused. */
static bool try_stretch(belay_ctx *ctx, attempt *a)
{
    ledger *l = a->ledger;
    store *s = l->store;
    s->begin(ctx, s, l->machine_id);
    plan(ctx, a);
    bool accepted =
        delete_outgrown(ctx, l, &logs_table) && delete_outgrown(ctx, l, &rejects_table) &&
        insert(ctx, a, &logs_table, l->rows.size / sizeof(entry), log_values) &&
        insert(ctx, a, &rejects_table, l->rejects.size / sizeof(entry), reject_values) &&
        s->run(ctx, s, with_ids(ctx, l, "DELETE FROM sources WHERE id IN"), NULL, NULL) &&
        insert(ctx, a, &sources_table, l->accounts.size / sizeof(account), source_values) &&
        s->run(ctx, s, "COMMIT", NULL, NULL);
    if (!accepted)
        s->rollback(ctx, s);
    return accepted;
}

static void set_aside(belay_ctx *ctx, attempt *a)
{
    store *s = a->ledger->store;
    bytes cause = {0};
    bytes_printf(ctx, &cause, "the database refused it: ");
    bytes_append_storable(ctx, &cause, s->refusal);
    a->cause = cause.data;
    a->receipt = (receipt){.refused = 1};
    if (!try_stretch(ctx, a))
        THROW(ctx, "db.unusable", "%s refuses even a reject: %s", s->name, s->refusal);
    bytes_free(ctx, &cause);
}

static void add_receipt(receipt *sum, const receipt *r)
{
    sum->stored += r->stored;
    sum->rejected += r->rejected;
    sum->refused += r->refused;
    sum->escaped_bytes += r->escaped_bytes;
    sum->skipped_nuls += r->skipped_nuls;
    sum->stale |= r->stale;
    sum->gap |= r->gap;
}

/* A refused stretch is halved until it is one row. Stretches are whole transactions, not
 * savepoints, since a database may refuse only at the commit, or end the transaction itself. */
void ledger_store(belay_ctx *ctx, ledger *l, const belay_buffer *batch, receipt *sum)
{
    size_t items = 0;
    for (const part *p = NULL; (p = batch_next(batch, p));)
        items += p->row_count + 1;
    size_t suspect_to = 0; /* a refused row lies before this item */
    for (size_t done = 0, step = items; done < items;) {
        attempt a = {.ledger = l, .batch = batch, .from = done, .to = LESSER(done + step, items)};
        if (!try_stretch(ctx, &a)) {
            suspect_to = a.to;
            step = (a.to - a.from) / 2;
            if (step > 0)
                continue;
            set_aside(ctx, &a);
            step = 1;
        }
        add_receipt(sum, &a.receipt);
        done = a.to;
        step = done < suspect_to ? (suspect_to - done + 1) / 2 : 2 * step;
    }
}

typedef struct parcel {
    uint64_t machine_id;
    const belay_buffer *batch;
} parcel;

static void parcel_values(const void *arg, size_t index, value *values)
{
    (void)index;
    const parcel *p = arg;
    values[0] = integer(p->machine_id);
    values[1] = (value){VALUE_BLOB, (uint32_t)p->batch->size, p->batch->data, 0};
}

void ledger_keep(belay_ctx *ctx, ledger *l, const belay_buffer *batch)
{
    store *s = l->store;
    if (!s->insert(ctx, s, &outbox_table, 1, parcel_values, &(parcel){l->machine_id, batch}))
        THROW(ctx, "db.unusable", "%s: %s", s->name, s->refusal);
}

static void list_mark(belay_ctx *ctx, void *out, const value *values)
{
    static const char padding[8];
    mark m = mark_from(values);
    const value *path = &values[MARK_NUMBERS];
    size_t size = path->data ? strnlen(path->data, path->size) : 0;
    bytes_append(ctx, out, &m, sizeof m);
    bytes_append(ctx, out, path->data, size);
    bytes_append(ctx, out, padding, sizeof padding - size % sizeof padding);
}

void ledger_list_marks(belay_ctx *ctx, ledger *l, bytes *out)
{
    l->sql.size = 0;
    bytes_printf(ctx, &l->sql,
                 "SELECT " MARK_COLUMNS ", file FROM sources WHERE machine_id = %" PRIu64
                 " ORDER BY modified_ns",
                 l->machine_id);
    store_run(ctx, l->store, l->sql.data, list_mark, out);
}
