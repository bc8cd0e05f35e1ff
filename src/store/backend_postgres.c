/* The PostgreSQL backend: the claim, commits and reads. postgres.h has the invariants. */
#include "os/thread.h"
#include "store/memtable.h"
#include "store/postgres.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The arrays that belay_commit takes, in order. belay_read takes the four after the first. */
enum { FIGURES, PARTS, KINDS, KEYS, ITEMS, SHARDS, DUES, CONTENTS, ARRAYS };

typedef struct store {
    belay__backend backend;
    belay__backend_options options;
    belay__db_postgres db;
    bool has_claimed;
    belay__postgres_array arrays[ARRAYS];
    uint64_t parts; /* of the arrays */
    char url[];
} store;

/* Every operation returns through this. */
static belay__db_status conclude(store *self, belay__db_status status)
{
    if (status) {
        self->backend.error = self->db.error;
        belay__db_postgres_close(&self->db);
    }
    return status;
}

static belay__db_status out_of_memory(store *self)
{
    return belay__db_fail(&self->db.error, BELAY__DB_OUTAGE, "out of memory");
}

static belay__db_status connect(belay__backend *backend)
{
    store *self = (store *)backend;
    if (self->db.handle)
        return BELAY__DB_OK;
    belay__db_postgres_options options = {.application = "belay-store",
                                          .timeout_ms = self->options.timeout_ms};
    belay__db_status status = belay__db_postgres_connect(&self->db, self->url, &options);
    if (!status)
        status = belay__postgres_schema(&self->db, self->options.is_owner && !self->has_claimed);
    return conclude(self, status);
}

/* == Parameters and results == */

static uint64_t number_at(const store *self, int row, int column)
{
    int64_t number = 0;
    if (row < PQntuples(self->db.result))
        belay__db_postgres_integer(&self->db, row, column, &number);
    return (uint64_t)number;
}

static belay__slice bytes_at(const store *self, int row, int column)
{
    return belay__slice_of(PQgetvalue(self->db.result, row, column),
                           (size_t)PQgetlength(self->db.result, row, column));
}

static belay__db_postgres_parameter parameter_of(belay__slice bytes)
{
    return (belay__db_postgres_parameter){bytes.size ? (const void *)bytes.data : "", bytes.size};
}

/* Runs a statement whose parameters are a number, then a name as $2 and $3, and then an item. */
static belay__db_status query(store *self, const char *sql, uint64_t number,
                              const belay__slice *name, const belay__slice *item)
{
    unsigned char bytes[8];
    belay__put_sortable(bytes, number);
    belay__db_postgres_parameter parameters[4] = {{bytes, sizeof bytes}};
    if (name) {
        parameters[1] = parameter_of(belay__name_kind(*name));
        parameters[2] = parameter_of(belay__name_key(*name));
    }
    if (item)
        parameters[3] = parameter_of(*item);
    return belay__db_postgres_query(&self->db, sql, parameters, item ? 4 : name ? 3 : 1);
}

static void add_place(store *self, uint64_t part, belay__slice name, belay__slice item)
{
    self->parts |= part;
    belay__postgres_array_add_number(&self->arrays[PARTS], part);
    belay__postgres_array_add(&self->arrays[KINDS], belay__name_kind(name));
    belay__postgres_array_add(&self->arrays[KEYS], belay__name_key(name));
    belay__postgres_array_add(&self->arrays[ITEMS], item);
}

/* Runs a statement whose parameters are the first `count` arrays, and empties them. */
static belay__db_status query_arrays(store *self, const char *sql, size_t count)
{
    static const belay__postgres_type types[ARRAYS] = {
        BELAY__POSTGRES_BIGINT, BELAY__POSTGRES_BIGINT, BELAY__POSTGRES_TEXT,
        BELAY__POSTGRES_BYTEA,  BELAY__POSTGRES_BYTEA,  BELAY__POSTGRES_BIGINT,
        BELAY__POSTGRES_BIGINT, BELAY__POSTGRES_BYTEA};
    enum { KEEP_BYTES = 4 << 20 };
    belay__db_postgres_parameter parameters[ARRAYS];
    bool has_memory = true;
    for (size_t i = 0; i < count; i++) {
        parameters[i] = belay__postgres_array_end(&self->arrays[i], types[i]);
        has_memory &= parameters[i].data != NULL;
    }
    belay__db_status status = has_memory
                                  ? belay__db_postgres_query(&self->db, sql, parameters, count)
                                  : out_of_memory(self);
    for (size_t i = 0; i < count; i++)
        belay__builder_clear(&self->arrays[i].bytes, KEEP_BYTES);
    self->parts = 0;
    return status;
}

/* Visits a result of kind, key, item, due time and value. Returns whether `visit` wants more. */
static bool visit_rows(const store *self, belay__relation relation, belay__tuple_fn *visit,
                       void *user)
{
    for (int row = 0; row < PQntuples(self->db.result); row++) {
        unsigned char name[BELAY__NAME_MAX];
        belay__tuple tuple = {
            .relation = relation,
            .name = belay__name_join(name, bytes_at(self, row, 0), bytes_at(self, row, 1)),
            .item = bytes_at(self, row, 2),
            .due_ms = number_at(self, row, 3),
            .value = bytes_at(self, row, 4),
        };
        if (!visit(user, &tuple))
            return false;
    }
    return true;
}

belay__db_status belay__postgres_query(belay__backend *backend, const char *sql,
                                       const belay__db_postgres_parameter *parameters, size_t count)
{
    store *self = (store *)backend;
    return conclude(self, belay__db_postgres_query(&self->db, sql, parameters, count));
}

int belay__postgres_rows(const belay__backend *backend)
{
    return PQntuples(((const store *)backend)->db.result);
}

uint64_t belay__postgres_number(const belay__backend *backend, int row, int column)
{
    return number_at((const store *)backend, row, column);
}

belay__slice belay__postgres_bytes(const belay__backend *backend, int row, int column)
{
    return bytes_at((const store *)backend, row, column);
}

void belay__postgres_visit(const belay__backend *backend, belay__relation relation,
                           belay__tuple_fn *visit, void *user)
{
    visit_rows((const store *)backend, relation, visit, user);
}

/* == The fence == */

#define FENCE_COLUMNS                                                                              \
    "was.store, was.process, was.epoch, was.sequence, was.unclean, was.number, was.waiting, "      \
    "was.parked, was.quarantined"

static belay__fence fence_in_result(const store *self)
{
    uint64_t row[9];
    for (int column = 0; column < 9; column++)
        row[column] = number_at(self, 0, column);
    return (belay__fence){row[0], row[1], row[2], row[3], row[4], {row[5], row[6], row[7], row[8]}};
}

/* An operator sees the figures of a cluster's nodes in it too. */
static belay__db_status read_fence(belay__backend *backend, belay__fence *fence)
{
    store *self = (store *)backend;
    belay__db_status status = belay__db_postgres_query(
        &self->db,
        "SELECT store, process, epoch, sequence + commits, unclean + live, number, "
        "waiting + more_waiting, parked + more_parked, quarantined + more_quarantined "
        "FROM belay_fence, (SELECT coalesce(sum(sequence), 0)::bigint AS commits, "
        "count(*) FILTER (WHERE state = 'live') AS live, "
        "coalesce(sum(waiting), 0)::bigint AS more_waiting, "
        "coalesce(sum(parked), 0)::bigint AS more_parked, "
        "coalesce(sum(quarantined), 0)::bigint AS more_quarantined FROM belay_nodes) AS nodes",
        NULL, 0);
    if (!status)
        *fence = fence_in_result(self);
    return conclude(self, status);
}

/* Waits until the owner is known to be gone, and gives its epoch. The session of a process that was
 * killed ends at once. One that lingers, behind a pooler or from a dead machine, shows no
 * heartbeat. A wrong guess costs a takeover, which the fence makes safe. */
static belay__db_status await_vacancy(store *self, uint64_t *epoch)
{
    enum { SILENCE_MS = 3000, PAUSE_MS = 10, SIGNS_OF_LIFE = 2 };
    uint64_t seen = 0, began_ns = belay__clock_ns();
    for (int changes = -1;; usleep(PAUSE_MS * 1000)) {
        belay__db_status status = belay__db_postgres_query(
            &self->db,
            "SELECT epoch, heartbeat + sequence, (unclean > 0 AND "
            "EXISTS (SELECT FROM pg_stat_get_activity(backend)))::integer FROM belay_fence",
            NULL, 0);
        if (status)
            return status;
        *epoch = number_at(self, 0, 0);
        if (!number_at(self, 0, 2) || belay__clock_ns() - began_ns > belay__ms_to_ns(SILENCE_MS))
            return BELAY__DB_OK;
        /* One change may be the last commit of a process that has died since. */
        changes += changes < 0 || number_at(self, 0, 1) != seen;
        seen = number_at(self, 0, 1);
        if (changes == SIGNS_OF_LIFE)
            return *epoch = UINT64_MAX, BELAY__DB_OK;
    }
}

belay__db_status belay__postgres_await_vacancy(belay__backend *backend, uint64_t *epoch)
{
    store *self = (store *)backend;
    self->has_claimed = true;
    return conclude(self, await_vacancy(self, epoch));
}

static void name_trail(store *self, uint64_t store_id)
{
    const char *folder = secure_getenv("TMPDIR");
    free(self->backend.trail_path);
    if (asprintf(&self->backend.trail_path, "%s/belay-store-%u-%016" PRIx64,
                 folder && *folder ? folder : "/tmp", (unsigned)geteuid(), store_id) < 0)
        self->backend.trail_path = NULL;
}

static belay__db_status claim(belay__backend *backend, uint64_t process, belay__fence *before)
{
    store *self = (store *)backend;
    uint64_t epoch;
    belay__db_status status = await_vacancy(self, &epoch);
    if (!status)
        status = belay__db_postgres_query(&self->db, "SELECT belay_disband()", NULL, 0);
    backend->is_busy = !status && !number_at(self, 0, 0);
    if (backend->is_busy)
        status =
            belay__db_fail(&self->db.error, BELAY__DB_REFUSED, "a cluster is using this store");
    if (status)
        return conclude(self, status);
    belay__postgres_array_add_number(&self->arrays[FIGURES], process);
    belay__postgres_array_add_number(&self->arrays[FIGURES], epoch);
    status = query_arrays(
        self,
        "UPDATE belay_fence SET process = ($1::bigint[])[1], epoch = was.epoch + 1, "
        "unclean = was.unclean + 1, backend = pg_backend_pid() "
        "FROM (SELECT * FROM belay_fence FOR UPDATE) AS was WHERE was.epoch = ($1::bigint[])[2] "
        "RETURNING " FENCE_COLUMNS,
        1);
    backend->is_busy = !status && PQntuples(self->db.result) == 0;
    if (backend->is_busy)
        status = belay__db_fail(&self->db.error, BELAY__DB_REFUSED,
                                "another process is using this store");
    if (!status) {
        *before = fence_in_result(self);
        self->has_claimed = true;
        name_trail(self, before->store);
    }
    return conclude(self, status);
}

/* == Writing == */

static bool add_tuple(void *user, const belay__tuple *tuple)
{
    store *self = user;
    add_place(self, belay__postgres_part(tuple->relation, tuple->is_deleted), tuple->name,
              tuple->item);
    belay__postgres_array_add_number(&self->arrays[SHARDS], belay__name_shard(tuple->name));
    belay__postgres_array_add_number(&self->arrays[DUES], tuple->due_ms);
    belay__postgres_array_add(&self->arrays[CONTENTS], tuple->value);
    return true;
}

static belay__db_status send_commit(store *self, const belay__commit *commit)
{
    /* One statement may not touch a row twice, so only the net effect is sent. In order, it
     * visits each page of an index once. */
    belay__memtable net = {0};
    bool has_memory = belay__memtable_apply(&net, commit->tuples);
    for (int relation = 0; relation < BELAY__RELATIONS && has_memory; relation++) {
        belay__memtable_sort(&net, (belay__relation)relation);
        belay__memtable_each(&net, (belay__relation)relation, add_tuple, self);
    }
    belay__memtable_clear(&net);
    if (!has_memory)
        return out_of_memory(self);
    const belay__totals *totals = &commit->totals;
    const uint64_t figures[] = {commit->process, commit->sequence,        totals->number,
                                totals->waiting, totals->parked,          totals->quarantined,
                                commit->is_last, self->options.is_synced, self->parts,
                                commit->is_node};
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        belay__postgres_array_add_number(&self->arrays[FIGURES], figures[i]);
    return query_arrays(self, "SELECT belay_commit($1, $2, $3, $4, $5, $6, $7, $8)", ARRAYS);
}

/* A node's row outlives it, so even a dead node can tell whether commits were lost. */
static belay__db_status judge(store *self, const belay__commit *commit, belay__ruling *ruling)
{
    belay__db_status status =
        commit->is_node
            ? query(self,
                    "SELECT store, node.process, was.epoch, node.sequence, (state = "
                    "'live')::integer, "
                    "0, 0, 0, 0 FROM belay_fence AS was LEFT JOIN belay_nodes AS node "
                    "ON node.process = $1::bigint",
                    commit->process, NULL, NULL)
            : belay__db_postgres_query(&self->db,
                                       "SELECT " FENCE_COLUMNS " FROM belay_fence AS was", NULL, 0);
    if (status)
        return status;
    belay__fence fence = fence_in_result(self);
    *ruling = belay__fence_judge(&fence, commit);
    if (commit->is_node && !fence.unclean && *ruling != BELAY__REWOUND)
        *ruling = BELAY__DEPOSED;
    return BELAY__DB_OK;
}

/* A commit that was not applied is judged by a look at the fence. If it seems to be in order by
 * then, an earlier attempt at the commit before it has landed late, or the server has changed. */
static belay__db_status commit(belay__backend *backend, const belay__commit *commit,
                               belay__ruling *ruling)
{
    store *self = (store *)backend;
    belay__db_status status = commit->is_check ? BELAY__DB_OK : send_commit(self, commit);
    *ruling = BELAY__IN_ORDER;
    if (status || (!commit->is_check && number_at(self, 0, 0)))
        return conclude(self, status);
    status = judge(self, commit, ruling);
    if (!status && *ruling == BELAY__IN_ORDER)
        status = belay__db_fail(&self->db.error, BELAY__DB_OUTAGE,
                                "the fence has moved during a commit");
    return conclude(self, status);
}

static belay__db_status maintain(belay__backend *backend, const belay__commit *latest, bool is_idle)
{
    store *self = (store *)backend;
    if (latest->is_last && backend->trail_path)
        unlink(backend->trail_path); /* After a clean end it has nothing to tell. */
    if (!is_idle || latest->is_node)
        return BELAY__DB_OK;
    belay__postgres_array_add_number(&self->arrays[FIGURES], latest->process);
    belay__postgres_array_add_number(&self->arrays[FIGURES], latest->now_ms);
    return conclude(self,
                    query_arrays(self,
                                 "WITH beat AS (UPDATE belay_fence SET heartbeat = heartbeat + 1, "
                                 "backend = pg_backend_pid() WHERE process = ($1::bigint[])[1] "
                                 "RETURNING set_config('synchronous_commit', 'off', true)) "
                                 "DELETE FROM belay_receipts WHERE EXISTS (SELECT FROM beat) AND "
                                 "ctid = ANY (ARRAY(SELECT ctid FROM belay_receipts "
                                 "WHERE due_ms < ($1::bigint[])[2] ORDER BY due_ms LIMIT 100000))",
                                 1));
}

static belay__db_status add_commands(belay__backend *backend, belay__slice tuples)
{
    store *self = (store *)backend;
    for (belay__tuple tuple; belay__tuple_read(&tuples, &tuple);) {
        belay__postgres_array_add_number(&self->arrays[FIGURES], belay__name_shard(tuple.name));
        add_place(self, 0, tuple.name, tuple.item);
    }
    return conclude(
        self,
        query_arrays(self,
                     "INSERT INTO belay_commands SELECT kind, key, item, shard, 0, '' FROM "
                     "unnest($1::bigint[], $2::bigint[], $3::text[], $4::bytea[], $5::bytea[]) "
                     "AS given (shard, part, kind, key, item)",
                     ITEMS + 1));
}

/* == Reading == */

static belay__db_status read_all(belay__backend *backend, const belay__read *reads, size_t count,
                                 belay__tuple_fn *visit)
{
    store *self = (store *)backend;
    for (size_t i = 0; i < count; i++)
        add_place(self, belay__postgres_part(reads[i].relation, false), reads[i].name,
                  reads[i].item);
    belay__postgres_array_add_number(&self->arrays[FIGURES], self->parts);
    belay__db_status status = query_arrays(
        self, "SELECT * FROM belay_read(($1::bigint[])[1], $2, $3, $4, $5)", ITEMS + 1);
    for (int row = 0; !status && row < PQntuples(self->db.result); row++) {
        uint64_t index = number_at(self, row, 0) - 1;
        if (index >= count)
            continue;
        belay__tuple tuple = {.relation = reads[index].relation,
                              .name = reads[index].name,
                              .item = bytes_at(self, row, 1),
                              .due_ms = number_at(self, row, 2),
                              .value = bytes_at(self, row, 3)};
        visit(reads[index].user, &tuple);
    }
    return conclude(self, status);
}

static belay__db_status measure_mail(belay__backend *backend, belay__slice name, uint64_t *bytes)
{
    store *self = (store *)backend;
    belay__db_status status = query(self,
                                    "SELECT coalesce(sum(length(value)), $1::bigint) "
                                    "FROM belay_mail WHERE kind = $2 AND key = $3",
                                    0, &name, NULL);
    if (!status)
        *bytes = number_at(self, 0, 0);
    return conclude(self, status);
}

static belay__db_status upcoming(belay__backend *backend, belay__relation relation,
                                 const belay__bookmark *after, belay__tuple_fn *visit, void *user)
{
    store *self = (store *)backend;
    bool has_due = belay__relation_has_due(relation);
    belay__slice name = belay__bookmark_name(after);
    char sql[320];
    snprintf(sql, sizeof sql,
             "SELECT kind, key, ''::bytea, due_ms, ''::bytea FROM %s WHERE %s ORDER BY %skind, key "
             "LIMIT %d",
             belay__relation_name(relation),
             has_due ? "(due_ms, kind, key) > ($1::bigint, $2::text, $3::bytea)"
                     : "$1::bigint = 0 AND (kind, key) > ($2::text, $3::bytea)",
             has_due ? "due_ms, " : "", BELAY__UPCOMING_COUNT);
    belay__db_status status = query(self, sql, after->due_ms, &name, NULL);
    if (!status)
        visit_rows(self, relation, visit, user);
    return conclude(self, status);
}

/* It reads in pages, each from the last tuple of the one before, so that memory stays bounded. */
static belay__db_status each(belay__backend *backend, belay__relation relation,
                             belay__tuple_fn *visit, void *user)
{
    enum { PAGE = 256 };
    store *self = (store *)backend;
    char sql[256];
    snprintf(sql, sizeof sql,
             "SELECT kind, key, item, due_ms, value FROM %s WHERE (kind, key, item) > "
             "($2::text, $3::bytea, $4::bytea) ORDER BY 1, 2, 3 LIMIT $1::bigint",
             belay__relation_name(relation));
    unsigned char name_bytes[BELAY__NAME_MAX] = {0};
    belay__slice name = {name_bytes, 0}, item = {0};
    for (;;) {
        /* The parameters are sent before the result that `item` points into is freed. */
        belay__db_status status = query(self, sql, PAGE, &name, &item);
        if (status || !visit_rows(self, relation, visit, user) || PQntuples(self->db.result) < PAGE)
            return conclude(self, status);
        name =
            belay__name_join(name_bytes, bytes_at(self, PAGE - 1, 0), bytes_at(self, PAGE - 1, 1));
        item = bytes_at(self, PAGE - 1, 2);
    }
}

static void free_store(belay__backend *backend)
{
    store *self = (store *)backend;
    belay__db_postgres_close(&self->db);
    for (size_t i = 0; i < ARRAYS; i++)
        belay__builder_clear(&self->arrays[i].bytes, 0);
    free(backend->trail_path);
    free(self);
}

belay__backend *belay__backend_postgres(const belay__backend_options *options)
{
    static const belay__backend_ops ops = {connect,    claim,        commit,    maintain,
                                           read_all,   measure_mail, upcoming,  each,
                                           read_fence, add_commands, free_store};
    size_t url_size = strlen(options->address) + 1;
    store *self = calloc(1, sizeof *self + url_size);
    if (!self)
        return NULL;
    self->backend.ops = &ops;
    self->options = *options;
    self->options.address = memcpy(self->url, options->address, url_size);
    return &self->backend;
}
