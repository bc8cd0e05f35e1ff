/* The SQLite backend: the log, folding, and reads. sqlite.h has the invariants. */
#include "store/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The log is folded at either size. They bound the time that opening takes, and the memory. A fold
 * rewrites each page that the log has touched, so the longer the log, the less a write costs. */
enum { LOG_BYTES_MAX = 96 << 20, MEMTABLE_BYTES_MAX = 48 << 20, FOLD_ON_CLOSE_BYTES = 4 << 20 };

typedef belay__sqlite_store store;

/* == Connecting == */

static void disconnect(store *self)
{
    for (size_t relation = 0; relation < BELAY__RELATIONS; relation++)
        for (size_t verb = 0; verb < BELAY__SQLITE_VERBS; verb++)
            sqlite3_finalize(self->statements[relation][verb]);
    memset(self->statements, 0, sizeof self->statements);
    belay__db_sqlite_close(&self->db);
    belay__memtable_clear(&self->log);
    self->unread.size = self->log_bytes = 0;
}

/* Every operation returns through this. */
static belay__db_status conclude(store *self, belay__db_status status)
{
    if (status) {
        self->backend.error = self->db.error;
        disconnect(self);
    }
    return status;
}

static belay__db_status out_of_memory(store *self)
{
    return belay__db_fail(&self->db.error, BELAY__DB_OUTAGE, "out of memory");
}

/* Every operation that uses the memtable begins with this. It concludes a failure. */
static belay__db_status catch_up(store *self)
{
    bool has_memory = belay__memtable_apply(&self->log, self->unread);
    self->unread.size = 0;
    return conclude(self, has_memory ? BELAY__DB_OK : out_of_memory(self));
}

/* The lock is kept through outages. Its file is named after the database's real path. */
static belay__db_status take_lock(store *self)
{
    belay__backend *backend = &self->backend;
    if (self->lock >= 0)
        return BELAY__DB_OK;
    const char *path = sqlite3_db_filename(self->db.handle, "main");
    if (!backend->trail_path && asprintf(&backend->trail_path, "%s-lock", path) < 0) {
        backend->trail_path = NULL;
        return out_of_memory(self);
    }
    int fd = open(backend->trail_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
        self->lock = fd;
        return BELAY__DB_OK;
    }
    backend->is_busy = errno == EWOULDBLOCK;
    belay__db_fail(&self->db.error, BELAY__DB_REFUSED, "%s",
                   backend->is_busy ? "another process is using this store" : strerror(errno));
    if (fd >= 0)
        close(fd);
    return BELAY__DB_REFUSED;
}

static belay__db_status load_fence(store *self, belay__fence *fence)
{
    uint64_t row[9] = {0};
    belay__db_status status =
        belay__sqlite_numbers(self,
                              "SELECT store, process, epoch, unclean, sequence, number, waiting, "
                              "parked, quarantined FROM belay_fence",
                              row, 9);
    if (!status)
        status = belay__sqlite_numbers(self,
                                       "SELECT sequence, number, waiting, parked, quarantined "
                                       "FROM belay_log ORDER BY sequence DESC LIMIT 1",
                                       row + 4, 5);
    *fence =
        (belay__fence){row[0], row[1], row[2], row[4], row[3], {row[5], row[6], row[7], row[8]}};
    return status;
}

static belay__db_status note_empty_tables(store *self)
{
    belay__db_status status = BELAY__DB_OK;
    for (int relation = 0; relation < BELAY__COMMANDS && !status; relation++) {
        char sql[64];
        uint64_t has_row = 0;
        snprintf(sql, sizeof sql, "SELECT 1 FROM %s LIMIT 1",
                 belay__relation_name((belay__relation)relation));
        status = belay__sqlite_numbers(self, sql, &has_row, 1);
        self->is_empty[relation] = !has_row;
    }
    return status;
}

static belay__db_status replay_log(store *self)
{
    sqlite3_stmt *rows;
    belay__db_status status =
        belay__db_sqlite_cached(&self->db, "SELECT tuples FROM belay_log ORDER BY sequence", &rows);
    if (status)
        return status;
    int code;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
        belay__slice tuples = belay__sqlite_column(rows, 0);
        self->log_bytes += tuples.size;
        if (sqlite3_errcode(self->db.handle) == SQLITE_NOMEM ||
            !belay__memtable_apply(&self->log, tuples))
            return belay__db_fail(&self->db.error, BELAY__DB_REFUSED,
                                  "the log is damaged, or there is no memory to read it");
    }
    return belay__db_sqlite_check(&self->db, code);
}

/* An operator's connection stays in a read transaction, so that a fold cannot come between the log
 * and the tables. */
static belay__db_status load(store *self)
{
    belay__fence fence = {0};
    belay__db_status status =
        belay__db_sqlite_execute(&self->db, "PRAGMA cache_size = -8192; PRAGMA secure_delete = 0;"
                                            "PRAGMA journal_size_limit = 67108864; BEGIN");
    if (!status)
        status = load_fence(self, &fence);
    self->sequence = fence.sequence;
    if (!status)
        status = replay_log(self);
    if (!status)
        status = note_empty_tables(self);
    if (!status && self->options.is_owner)
        status = belay__db_sqlite_execute(&self->db, "COMMIT");
    return status;
}

static belay__db_status connect(belay__backend *backend)
{
    store *self = (store *)backend;
    if (self->db.handle)
        return BELAY__DB_OK;
    belay__db_sqlite_options options = {.create = self->options.is_owner && self->lock < 0,
                                        .synced = self->options.is_synced,
                                        .busy_ms = self->options.timeout_ms};
    /* The lock and SQLite's log are found by name, so each name would have its own. */
    struct stat file;
    if (options.create && stat(self->path, &file) == 0 && S_ISREG(file.st_mode) &&
        file.st_nlink > 1) {
        belay__db_fail(&self->db.error, BELAY__DB_REFUSED,
                       "the file has another hard link; remove that, or use a copy");
        return conclude(self, BELAY__DB_REFUSED);
    }
    belay__db_status status = belay__db_sqlite_open(&self->db, self->path, &options);
    if (!status && self->options.is_owner)
        status = take_lock(self);
    if (!status)
        status = belay__sqlite_schema(self);
    return conclude(self, status ? status : load(self));
}

/* == Writing == */

static belay__db_status end_transaction(store *self, belay__db_status status)
{
    return status ? status : belay__sqlite_run(self, "COMMIT", NULL, 0, NULL);
}

static belay__db_status claim(belay__backend *backend, uint64_t process, belay__fence *before)
{
    store *self = (store *)backend;
    if (catch_up(self))
        return BELAY__DB_OUTAGE;
    belay__db_status status = belay__db_sqlite_begin(&self->db);
    if (!status)
        status = load_fence(self, before);
    if (!status)
        status = belay__sqlite_run(
            self, "UPDATE belay_fence SET process = ?1, epoch = epoch + 1, unclean = unclean + 1",
            &process, 1, NULL);
    return conclude(self, end_transaction(self, status));
}

typedef struct folding {
    store *store;
    belay__db_status status;
} folding;

static bool fold_tuple(void *user, const belay__tuple *tuple)
{
    folding *fold = user;
    if (!tuple->is_deleted || !fold->store->is_empty[tuple->relation])
        fold->status = belay__sqlite_write(fold->store, tuple);
    return !fold->status;
}

static belay__db_status fold(store *self, const belay__commit *latest)
{
    folding fold = {self, belay__db_sqlite_begin(&self->db)};
    for (int relation = 0; relation < BELAY__RELATIONS && !fold.status; relation++) {
        belay__memtable_sort(&self->log, (belay__relation)relation);
        belay__memtable_each(&self->log, (belay__relation)relation, fold_tuple, &fold);
    }
    belay__db_status status = fold.status;
    if (!status)
        status = belay__sqlite_run(self, "DELETE FROM belay_receipts WHERE due_ms < ?1",
                                   &latest->now_ms, 1, NULL);
    if (!status)
        status = belay__db_sqlite_execute(
            &self->db, "UPDATE belay_fence SET (sequence, number, waiting, parked, quarantined) = "
                       "(SELECT sequence, number, waiting, parked, quarantined FROM belay_log "
                       "ORDER BY sequence DESC LIMIT 1) WHERE EXISTS (SELECT 1 FROM belay_log);"
                       "DELETE FROM belay_log");
    if (!status)
        status = note_empty_tables(self);
    status = end_transaction(self, status);
    if (!status) {
        belay__memtable_clear(&self->log);
        self->log_bytes = 0;
    }
    return status;
}

static bool is_full(const store *self)
{
    return self->log_bytes >= LOG_BYTES_MAX || self->log.bytes >= MEMTABLE_BYTES_MAX;
}

static belay__db_status append(store *self, const belay__commit *commit)
{
    const belay__totals *totals = &commit->totals;
    uint64_t numbers[] = {commit->sequence, totals->number, totals->waiting, totals->parked,
                          totals->quarantined};
    belay__db_status status = belay__sqlite_run(
        self, "INSERT INTO belay_log VALUES (?1, ?2, ?3, ?4, ?5, ?6)", numbers, 5, &commit->tuples);
    if (!status && commit->is_last)
        status = belay__db_sqlite_execute(&self->db, "UPDATE belay_fence SET unclean = 0");
    status = end_transaction(self, status);
    if (status)
        return status;
    self->sequence = commit->sequence;
    self->log_bytes += commit->tuples.size;
    self->unread = commit->tuples;
    return BELAY__DB_OK;
}

static belay__db_status commit(belay__backend *backend, const belay__commit *commit,
                               belay__ruling *ruling)
{
    store *self = (store *)backend;
    if (catch_up(self))
        return BELAY__DB_OUTAGE;
    belay__fence fence;
    /* A fold that keeps failing must not let the log grow. */
    belay__db_status status =
        is_full(self) && !commit->is_check ? fold(self, commit) : BELAY__DB_OK;
    if (!status)
        status = commit->is_check ? belay__sqlite_run(self, "BEGIN", NULL, 0, NULL)
                                  : belay__db_sqlite_begin(&self->db);
    if (!status)
        status = load_fence(self, &fence);
    if (status)
        return conclude(self, status);
    if (fence.sequence != self->sequence)
        return conclude(self, belay__db_fail(&self->db.error, BELAY__DB_OUTAGE,
                                             "something else has written to the log"));
    *ruling = belay__fence_judge(&fence, commit);
    return conclude(self, *ruling == BELAY__IN_ORDER ? append(self, commit)
                                                     : end_transaction(self, BELAY__DB_OK));
}

/* A store at rest is folded too, so that its tables are up to date for anyone who uses SQL. */
static belay__db_status maintain(belay__backend *backend, const belay__commit *latest, bool is_idle)
{
    store *self = (store *)backend;
    if (catch_up(self))
        return BELAY__DB_OUTAGE;
    bool is_at_rest = is_idle && self->idle_sequence == self->sequence;
    if (is_idle)
        self->idle_sequence = self->sequence;
    bool is_due = latest->is_last ? self->log.bytes < FOLD_ON_CLOSE_BYTES : is_full(self);
    return (is_due || is_at_rest) && self->log_bytes ? conclude(self, fold(self, latest))
                                                     : BELAY__DB_OK;
}

static belay__db_status add_commands(belay__backend *backend, belay__slice tuples)
{
    store *self = (store *)backend;
    belay__db_status status = belay__db_sqlite_rollback(&self->db);
    if (!status)
        status = belay__db_sqlite_begin(&self->db);
    for (belay__tuple tuple; !status && belay__tuple_read(&tuples, &tuple);)
        status = belay__sqlite_write(self, &tuple);
    status = conclude(self, end_transaction(self, status));
    disconnect(self); /* Its read transaction is over. */
    return status;
}

/* == Reading == */

static belay__db_status lay_over(store *self, belay__overlay *overlay)
{
    const belay__read *read = overlay->read;
    belay__db_status status = BELAY__DB_OK;
    if (!overlay->is_done && !self->is_empty[read->relation]) {
        sqlite3_stmt *rows;
        status =
            belay__sqlite_statement(self, read->relation, BELAY__SQLITE_READ, read->name, &rows);
        if (status)
            return status;
        belay__sqlite_bind(rows, 3, read->item);
        status = belay__sqlite_visit(self, read->relation, rows, belay__overlay_feed, overlay);
    }
    belay__overlay_end(overlay);
    return status;
}

static belay__db_status read_all(belay__backend *backend, const belay__read *reads, size_t count,
                                 belay__tuple_fn *visit)
{
    store *self = (store *)backend;
    if (catch_up(self))
        return BELAY__DB_OUTAGE;
    /* One transaction for all saves each read its own locking. */
    belay__db_status status = belay__sqlite_run(self, "SAVEPOINT reads", NULL, 0, NULL);
    for (size_t i = 0; i < count && !status; i++) {
        belay__overlay overlay = belay__overlay_begin(&self->log, &reads[i], visit);
        status = lay_over(self, &overlay);
    }
    return conclude(self,
                    status ? status : belay__sqlite_run(self, "RELEASE reads", NULL, 0, NULL));
}

static belay__db_status measure_mail(belay__backend *backend, belay__slice name, uint64_t *bytes)
{
    store *self = (store *)backend;
    if (catch_up(self))
        return BELAY__DB_OUTAGE;
    belay__read read = {.relation = BELAY__MAIL, .name = name, .user = bytes};
    belay__overlay overlay = belay__overlay_begin(&self->log, &read, belay__overlay_measure);
    overlay.is_paged = false;
    *bytes = 0;
    return conclude(self, lay_over(self, &overlay));
}

static belay__db_status upcoming(belay__backend *backend, belay__relation relation,
                                 const belay__bookmark *after, belay__tuple_fn *visit, void *user)
{
    store *self = (store *)backend;
    if (catch_up(self))
        return BELAY__DB_OUTAGE;
    sqlite3_stmt *rows;
    belay__db_status status = belay__sqlite_statement(self, relation, BELAY__SQLITE_UPCOMING,
                                                      belay__bookmark_name(after), &rows);
    if (status)
        return conclude(self, status);
    if (belay__relation_has_due(relation))
        sqlite3_bind_int64(rows, 3, (int64_t)after->due_ms);
    belay__shortlist list = {.after = after};
    status = belay__sqlite_visit(self, relation, rows, belay__shortlist_offer, &list);
    if (status)
        list.count = 0;
    else
        belay__memtable_each(&self->log, relation, belay__shortlist_offer, &list);
    if (!belay__shortlist_end(&list, relation, visit, user))
        status = out_of_memory(self);
    return conclude(self, status);
}

static belay__db_status each(belay__backend *backend, belay__relation relation,
                             belay__tuple_fn *visit, void *user)
{
    store *self = (store *)backend;
    if (catch_up(self))
        return BELAY__DB_OUTAGE;
    sqlite3_stmt *rows;
    belay__overlay_scan scan = belay__overlay_scan_begin(&self->log, relation, visit, user);
    belay__db_status status =
        belay__sqlite_statement(self, relation, BELAY__SQLITE_EACH, (belay__slice){0}, &rows);
    if (!status)
        status = belay__sqlite_visit(self, relation, rows, belay__overlay_scan_feed, &scan);
    if (!status)
        belay__overlay_scan_feed(&scan, NULL);
    return conclude(self, status);
}

static belay__db_status read_fence(belay__backend *backend, belay__fence *fence)
{
    return conclude((store *)backend, load_fence((store *)backend, fence));
}

belay__db_status belay__backend_sqlite_back_up(belay__backend *backend, const char *path)
{
    store *self = (store *)backend;
    belay__db_sqlite copy;
    belay__db_status status = belay__db_sqlite_open(
        &copy, path, &(belay__db_sqlite_options){.create = true, .synced = true});
    if (!status) {
        sqlite3_backup *backup = sqlite3_backup_init(copy.handle, "main", self->db.handle, "main");
        int stepped = backup ? sqlite3_backup_step(backup, -1) : SQLITE_DONE;
        int code = backup ? sqlite3_backup_finish(backup) : sqlite3_errcode(copy.handle);
        status = belay__db_sqlite_check(&copy, stepped == SQLITE_DONE ? code : stepped);
    }
    if (!status)
        status = belay__db_sqlite_checkpoint(&copy);
    belay__db_sqlite_close(&copy);
    backend->error = copy.error;
    return status;
}

static void free_store(belay__backend *backend)
{
    store *self = (store *)backend;
    disconnect(self);
    if (self->lock >= 0)
        close(self->lock);
    free(backend->trail_path);
    free(self);
}

belay__backend *belay__backend_sqlite(const belay__backend_options *options)
{
    static const belay__backend_ops ops = {connect,    claim,        commit,    maintain,
                                           read_all,   measure_mail, upcoming,  each,
                                           read_fence, add_commands, free_store};
    size_t path_size = strlen(options->address) + 1;
    store *self = calloc(1, sizeof *self + path_size);
    if (!self)
        return NULL;
    self->backend.ops = &ops;
    self->options = *options;
    self->options.address = memcpy(self->path, options->address, path_size);
    self->lock = -1;
    return &self->backend;
}
