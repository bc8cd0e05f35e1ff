#include "store/store.h"

#include <stdlib.h>

/* With another database at hand, leaving too early costs little and waiting delays every line. */
enum { PATIENCE_MS = 15000, PATIENCE_WITH_FALLBACK_MS = 3000, PATIENCE_MIN_MS = 1000 };

void store_run(belay_ctx *ctx, store *s, const char *sql, row_sink *sink, void *arg)
{
    if (!s->run(ctx, s, sql, sink, arg))
        THROW(ctx, "db.unusable", "%s: %s", s->name, s->refusal);
}

static void take_integer(belay_ctx *ctx, void *integer, const value *values)
{
    (void)ctx;
    *(int64_t *)integer = values[0].integer;
}

static int64_t ask_integer(belay_ctx *ctx, store *s, const char *sql)
{
    int64_t integer = 0;
    store_run(ctx, s, sql, take_integer, &integer);
    return integer;
}

static void ensure_schema(belay_ctx *ctx, store *s)
{
    if (!ask_integer(ctx, s, s->find_schema)) {
        s->begin(ctx, s, 0);
        if (!ask_integer(ctx, s, s->find_schema)) /* Another copy may have been quicker. */
            s->create(ctx, s);
        store_run(ctx, s, "COMMIT", NULL, NULL);
    }
    long long version = ask_integer(ctx, s, "SELECT version FROM logs_schema");
    if (version != strtoll(SCHEMA_VERSION, NULL, 10))
        THROW(ctx, "db.unusable", "%s has schema version %lld; this belay-logs knows only %s",
              s->name, version, SCHEMA_VERSION);
}

store *store_open(belay_ctx *ctx, const options *o, size_t index)
{
    const database *db = &o->databases[index];
    uint64_t patience_ms = o->database_count > 1 ? PATIENCE_WITH_FALLBACK_MS : PATIENCE_MS;
    if (o->retry_for_ms > 0)
        patience_ms = LESSER(patience_ms, GREATER(o->retry_for_ms, PATIENCE_MIN_MS));
    store *s = (db->postgres ? postgres_connect : sqlite_connect)(ctx, db, (int)patience_ms);
    ensure_schema(ctx, s);
    return s;
}
