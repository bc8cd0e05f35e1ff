#include "store/store.h"

#include "store/schema.h"

#include <stdio.h>

/* With another database at hand, leaving too early costs little and waiting delays every line. */
enum { TIMEOUT_MS = 15000, TIMEOUT_WITH_FALLBACK_MS = 3000, TIMEOUT_MIN_MS = 1000 };

static _Noreturn void fail(belay_ctx *ctx, const store *s, belay__db_status status)
{
    const char *kind = status == BELAY__DB_TIMEOUT  ? "db.outage.timeout"
                       : status == BELAY__DB_OUTAGE ? "db.outage"
                                                    : "db.unusable";
    THROW(ctx, kind, "%s: %s%s%s", s->name, s->context ? s->context : "", s->context ? ": " : "",
          s->error->text);
}

void store_require(belay_ctx *ctx, store *s, belay__db_status status)
{
    if (status != BELAY__DB_OK)
        fail(ctx, s, status);
}

bool store_accepts(belay_ctx *ctx, store *s, belay__db_status status)
{
    if (status == BELAY__DB_BAD_DATA)
        snprintf(s->refusal, sizeof s->refusal, "%s", s->error->text);
    else
        store_require(ctx, s, status);
    return status == BELAY__DB_OK;
}

void store_run(belay_ctx *ctx, store *s, const char *sql, row_sink *sink, void *arg)
{
    if (!s->run(ctx, s, sql, sink, arg))
        fail(ctx, s, BELAY__DB_REFUSED);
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
    uint64_t timeout_ms = o->database_count > 1 ? TIMEOUT_WITH_FALLBACK_MS : TIMEOUT_MS;
    if (o->retry_for_ms > 0)
        timeout_ms = LESSER(timeout_ms, GREATER(o->retry_for_ms, TIMEOUT_MIN_MS));
    store *s = (db->postgres ? postgres_connect : sqlite_connect)(ctx, db, (int)timeout_ms);
    schema_ensure(ctx, s);
    return s;
}
