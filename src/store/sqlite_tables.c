/* The schema on SQLite, and the statements that reach its tables. */
#include "store/sqlite.h"

#include <stdio.h>

/* == Statements == */

static belay__db_status finish(belay__sqlite_store *self, sqlite3_stmt *statement, int code)
{
    belay__db_status status = belay__db_sqlite_check(&self->db, code);
    sqlite3_reset(statement);
    return status;
}

belay__db_status belay__sqlite_run(belay__sqlite_store *self, const char *sql,
                                   const uint64_t *numbers, size_t count, const belay__slice *blob)
{
    sqlite3_stmt *statement;
    belay__db_status status = belay__db_sqlite_cached(&self->db, sql, &statement);
    if (status)
        return status;
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_int64(statement, (int)i + 1, (int64_t)numbers[i]);
    if (blob)
        belay__sqlite_bind(statement, (int)count + 1, *blob);
    return finish(self, statement, sqlite3_step(statement));
}

belay__db_status belay__sqlite_numbers(belay__sqlite_store *self, const char *sql,
                                       uint64_t *numbers, size_t count)
{
    sqlite3_stmt *statement;
    belay__db_status status = belay__db_sqlite_cached(&self->db, sql, &statement);
    if (status)
        return status;
    int code = sqlite3_step(statement);
    for (size_t i = 0; code == SQLITE_ROW && i < count; i++)
        numbers[i] = (uint64_t)sqlite3_column_int64(statement, (int)i);
    return finish(self, statement, code);
}

static void write_sql(belay__relation relation, belay__sqlite_verb verb, char *sql, size_t room)
{
    const char *table = belay__relation_name(relation);
    switch (verb) {
    case BELAY__SQLITE_PUT:
        snprintf(sql, room,
                 "INSERT INTO %s VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (kind, key, item) "
                 "DO UPDATE SET due_ms = ?5, value = ?6",
                 table);
        break;
    case BELAY__SQLITE_DELETE:
        snprintf(sql, room, "DELETE FROM %s WHERE kind = ?1 AND key = ?2 AND item = ?3", table);
        break;
    case BELAY__SQLITE_READ:
        snprintf(sql, room,
                 "SELECT kind, key, item, due_ms, value FROM %s "
                 "WHERE kind = ?1 AND key = ?2 AND item >= ?3 ORDER BY item",
                 table);
        break;
    case BELAY__SQLITE_UPCOMING: {
        bool has_due = belay__relation_has_due(relation);
        snprintf(sql, room,
                 "SELECT kind, key, x'', due_ms, x'' FROM %s WHERE (%skind, key) > (%s?1, ?2) "
                 "ORDER BY %skind, key LIMIT %d",
                 table, has_due ? "due_ms, " : "", has_due ? "?3, " : "", has_due ? "due_ms, " : "",
                 BELAY__UPCOMING_COUNT);
        break;
    }
    case BELAY__SQLITE_EACH:
    case BELAY__SQLITE_VERBS:
        snprintf(sql, room, "SELECT kind, key, item, due_ms, value FROM %s ORDER BY 1, 2, 3",
                 table);
        break;
    }
}

belay__db_status belay__sqlite_statement(belay__sqlite_store *self, belay__relation relation,
                                         belay__sqlite_verb verb, belay__slice name,
                                         sqlite3_stmt **statement)
{
    sqlite3_stmt **kept = &self->statements[relation][verb];
    if (!*kept) {
        char sql[256];
        write_sql(relation, verb, sql, sizeof sql);
        belay__db_status status = belay__db_sqlite_prepare(&self->db, sql, kept);
        if (status)
            return status;
    }
    *statement = *kept;
    if (verb != BELAY__SQLITE_EACH) {
        belay__slice kind = belay__name_kind(name);
        sqlite3_bind_text(*kept, 1, (const char *)kind.data, (int)kind.size, SQLITE_STATIC);
        belay__sqlite_bind(*kept, 2, belay__name_key(name));
    }
    return BELAY__DB_OK;
}

belay__db_status belay__sqlite_visit(belay__sqlite_store *self, belay__relation relation,
                                     sqlite3_stmt *statement, belay__tuple_fn *visit, void *user)
{
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        unsigned char name[BELAY__NAME_MAX];
        belay__tuple tuple = {
            .relation = relation,
            .name = belay__name_join(name, belay__sqlite_column(statement, 0),
                                     belay__sqlite_column(statement, 1)),
            .item = belay__sqlite_column(statement, 2),
            .due_ms = (uint64_t)sqlite3_column_int64(statement, 3),
            .value = belay__sqlite_column(statement, 4),
        };
        if (sqlite3_errcode(self->db.handle) == SQLITE_NOMEM)
            return finish(self, statement, SQLITE_NOMEM);
        if (!visit(user, &tuple))
            break;
    }
    return finish(self, statement, code);
}

belay__db_status belay__sqlite_write(belay__sqlite_store *self, const belay__tuple *tuple)
{
    sqlite3_stmt *statement;
    belay__db_status status = belay__sqlite_statement(
        self, tuple->relation, tuple->is_deleted ? BELAY__SQLITE_DELETE : BELAY__SQLITE_PUT,
        tuple->name, &statement);
    if (status)
        return status;
    belay__sqlite_bind(statement, 3, tuple->item);
    if (!tuple->is_deleted) {
        sqlite3_bind_int(statement, 4, (int)belay__name_shard(tuple->name));
        sqlite3_bind_int64(statement, 5, (int64_t)tuple->due_ms);
        belay__sqlite_bind(statement, 6, tuple->value);
    }
    return finish(self, statement, sqlite3_step(statement));
}

/* == The schema == */

static belay__db_status create_table(belay__sqlite_store *self, belay__relation relation)
{
    const char *table = belay__relation_name(relation);
    char sql[512];
    int size = snprintf(sql, sizeof sql,
                        "CREATE TABLE %s (kind TEXT NOT NULL, key BLOB NOT NULL, "
                        "item BLOB NOT NULL, shard INTEGER NOT NULL, due_ms INTEGER NOT NULL, "
                        "value BLOB NOT NULL, PRIMARY KEY (kind, key, item)) WITHOUT ROWID;",
                        table);
    if (belay__relation_has_due(relation))
        snprintf(sql + size, sizeof sql - (size_t)size, "CREATE INDEX %s_due ON %s (due_ms)", table,
                 table);
    return belay__db_sqlite_execute(&self->db, sql);
}

static belay__db_status create(belay__sqlite_store *self)
{
    belay__db_status status = belay__db_sqlite_begin(&self->db);
    for (int relation = 0; relation < BELAY__RELATIONS && !status; relation++)
        status = create_table(self, (belay__relation)relation);
    if (status)
        return status;
    return belay__db_sqlite_execute(
        &self->db,
        "CREATE TABLE belay_log (sequence INTEGER PRIMARY KEY, number INTEGER NOT NULL, "
        "waiting INTEGER NOT NULL, parked INTEGER NOT NULL, quarantined INTEGER NOT NULL, "
        "tuples BLOB NOT NULL);"
        "CREATE TABLE belay_fence (version INTEGER NOT NULL, store INTEGER NOT NULL, "
        "process INTEGER NOT NULL, epoch INTEGER NOT NULL, sequence INTEGER NOT NULL, "
        "unclean INTEGER NOT NULL, number INTEGER NOT NULL, waiting INTEGER NOT NULL, "
        "parked INTEGER NOT NULL, quarantined INTEGER NOT NULL);"
        "INSERT INTO belay_fence VALUES (1, random(), 0, 0, 0, 0, 0, 0, 0, 0);"
        "COMMIT");
}

belay__db_status belay__sqlite_schema(belay__sqlite_store *self)
{
    uint64_t has_fence = 0, version = 0;
    belay__db_status status = belay__sqlite_numbers(
        self, "SELECT 1 FROM sqlite_master WHERE name = 'belay_fence'", &has_fence, 1);
    if (!status && !has_fence && self->options.is_owner)
        return create(self);
    if (!status && has_fence)
        status = belay__sqlite_numbers(self, "SELECT version FROM belay_fence", &version, 1);
    return status ? status : belay__schema_check(&self->db.error, (int64_t)version);
}
