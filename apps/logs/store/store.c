#include "store/store.h"

#include "store/schema.h"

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

int64_t store_integer(belay_ctx *ctx, store *s, const char *sql)
{
    int64_t integer = 0;
    store_run(ctx, s, sql, take_integer, &integer);
    return integer;
}

store *store_open(belay_ctx *ctx, const options *o, size_t index)
{
    const database *db = &o->databases[index];
    uint64_t patience_ms = o->database_count > 1 ? PATIENCE_WITH_FALLBACK_MS : PATIENCE_MS;
    if (o->retry_for_ms > 0)
        patience_ms = LESSER(patience_ms, GREATER(o->retry_for_ms, PATIENCE_MIN_MS));
    store *s = (db->postgres ? postgres_connect : sqlite_connect)(ctx, db, (int)patience_ms);
    schema_ensure(ctx, s);
    return s;
}
