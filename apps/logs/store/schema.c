/* A new database is created at version 1 and then migrated like any other, so that all databases
 * of one version have the same tables. What a released version does here must never change. */
#include "store/schema.h"

#include <inttypes.h>

enum { SCHEMA_VERSION = 2 };

/* == Version 1 == */

/* Rows need no unique key: a row is only ever inserted together with the move of its source's
 * position past it. `at_end` is set on the few rows that were the last of their source when they
 * were stored, and so may be replaced by a longer one; only those are indexed. */
#define VERSION_1(integer, time, json, blob, serial)                                               \
    "CREATE TABLE logs (file text NOT NULL, position " integer " NOT NULL, time " time ","         \
    " level text, host text, app text, pid " integer ", message text, fields " json ","            \
    " raw text NOT NULL, source " integer ", at_end " integer ");"                                 \
    "CREATE INDEX logs_at_end ON logs (source, position) WHERE at_end IS NOT NULL;"                \
    "CREATE TABLE rejects (file text NOT NULL, position " integer " NOT NULL, raw text NOT NULL,"  \
    " cause text NOT NULL, source " integer ", at_end " integer ");"                               \
    "CREATE INDEX rejects_at_end ON rejects (source, position) WHERE at_end IS NOT NULL;"          \
    "CREATE TABLE sources (id " integer " PRIMARY KEY, position " integer ", last " integer ","    \
    " skipping " integer ", first " integer ", head " integer ", tail " integer ","                \
    " family " integer ", inode " integer ", modified_ns " integer ", since_ns " integer ","       \
    " file text, machine text, machine_id " integer ");"                                           \
    "CREATE TABLE outbox (id " serial ", machine_id " integer ", batch " blob ");"                 \
    "CREATE TABLE logs_schema (version " integer ");"                                              \
    "INSERT INTO logs_schema VALUES (1);"

/* == Later versions == */

/* A column that a version adds. Rows that exist by then have NULL in it. */
typedef struct added_column {
    int version;
    const char *table, *name;
    const char *sqlite_type, *postgres_type;
    const char *postgres_default; /* for new rows, or NULL */
} added_column;

static const added_column added_columns[] = {
    {2, "logs", "stored_at", "text", "timestamptz", "now()"},
    {2, "rejects", "stored_at", "text", "timestamptz", "now()"},
    {2, "sources", "birth_ns", "integer", "bigint", NULL},
    {2, "sources", "state", "integer", "bigint", NULL},
    {2, "sources", "live_from_ns", "integer", "bigint", NULL},
    {2, "sources", "live_to_ns", "integer", "bigint", NULL},
    {2, "sources", "ending", "integer", "bigint", NULL},
    {2, "outbox", "layout", "integer", "bigint", NULL},
};

/* PostgreSQL refuses to update or delete from a published table that has no replica identity. This
 * gives one to those tables and their partitions for which the user has not chosen any. */
static const char set_replica_identities[] =
    "DO $$ DECLARE t regclass; ours oid[] ="
    "  ARRAY['logs'::regclass, 'rejects'::regclass, 'logs_schema'::regclass];"
    "BEGIN FOR t IN SELECT oid FROM pg_class c WHERE relkind IN ('r', 'p') AND relreplident = 'd'"
    "  AND (oid = ANY (ours)"
    "       OR oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY (ours)))"
    "  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"
    "LOOP EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', t); END LOOP; END $$";

/* The statements that each version runs after its columns are added. NULL means none. */
static const struct {
    const char *sqlite, *postgres;
} statements[SCHEMA_VERSION + 1] = {
    [1] = {VERSION_1("integer", "text", "text", "blob", "integer PRIMARY KEY AUTOINCREMENT"),
           VERSION_1("bigint", "timestamptz", "jsonb", "bytea", "bigserial PRIMARY KEY")},
    [2] = {NULL, set_replica_identities},
};

/* == Migrating == */

static bool has_column(belay_ctx *ctx, store *s, bytes *sql, const added_column *c)
{
    sql->size = 0;
    bytes_printf(ctx, sql,
                 s->postgres ? "SELECT count(*) FROM pg_attribute"
                               " WHERE attrelid = '%s'::regclass AND attname = '%s'"
                             : "SELECT count(*) FROM pragma_table_xinfo('%s')"
                               " WHERE lower(name) = '%s'",
                 c->table, c->name);
    return store_integer(ctx, s, sql->data) > 0;
}

/* Users may add columns. One of theirs that has this name already stays as they made it. */
static void add_column(belay_ctx *ctx, store *s, bytes *sql, const added_column *c)
{
    if (has_column(ctx, s, sql, c))
        return;
    sql->size = 0;
    bytes_printf(ctx, sql, "ALTER TABLE %s ADD COLUMN %s %s;", c->table, c->name,
                 s->postgres ? c->postgres_type : c->sqlite_type);
    if (s->postgres && c->postgres_default)
        bytes_printf(ctx, sql, "ALTER TABLE %s ALTER COLUMN %s SET DEFAULT %s", c->table, c->name,
                     c->postgres_default);
    s->execute(ctx, s, sql->data);
}

static void migrate_to(belay_ctx *ctx, store *s, int version)
{
    bytes sql = {0};
    for (size_t i = 0; i < COUNT_OF(added_columns); i++)
        if (added_columns[i].version == version)
            add_column(ctx, s, &sql, &added_columns[i]);
    const char *rest = s->postgres ? statements[version].postgres : statements[version].sqlite;
    if (rest)
        s->execute(ctx, s, rest);

    sql.size = 0;
    if (version > 1)
        bytes_printf(ctx, &sql, "UPDATE logs_schema SET version = %d;", version);
    if (!s->postgres)
        bytes_printf(ctx, &sql, "PRAGMA user_version = %d", version);
    if (sql.size > 0)
        s->execute(ctx, s, sql.data);
    bytes_free(ctx, &sql);
}

/* Returns 0 if the tables do not exist yet. */
static int stored_version(belay_ctx *ctx, store *s)
{
    const char *find = s->postgres
                           ? "SELECT count(*) FROM pg_class"
                             " WHERE relname = 'logs_schema' AND pg_table_is_visible(oid)"
                           : "SELECT count(*) FROM sqlite_master WHERE name = 'logs_schema'";
    if (store_integer(ctx, s, find) == 0)
        return 0;
    int64_t version = store_integer(ctx, s, "SELECT version FROM logs_schema");
    if (version < 1 || version > SCHEMA_VERSION)
        THROW(ctx, "db.unusable",
              "%s has schema version %" PRId64 "; this belay-logs knows 1 to %d", s->name, version,
              SCHEMA_VERSION);
    return (int)version;
}

void schema_ensure(belay_ctx *ctx, store *s)
{
    int found = stored_version(ctx, s);
    if (found == SCHEMA_VERSION)
        return;
    s->context = found == 0 ? "cannot create the tables" : "cannot upgrade the tables";
    s->begin(ctx, s, 0);
    /* The version is read again under the lock, as another process may have been quicker. */
    for (int version = stored_version(ctx, s); version < SCHEMA_VERSION; version++)
        migrate_to(ctx, s, version + 1);
    store_run(ctx, s, "COMMIT", NULL, NULL);
    s->context = NULL;
}
