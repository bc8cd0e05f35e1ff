/* The schema on PostgreSQL, with the functions that commit and read, and the arrays they take. */
#include "store/postgres.h"

#include <stdarg.h>
#include <stdio.h>

/* == Arrays == */

enum { ARRAY_HEADER_BYTES = 20 };

static unsigned char *put_integer(unsigned char *to, uint32_t number)
{
    number = htobe32(number);
    return belay__put_slice(to, belay__slice_of(&number, sizeof number));
}

/* Leaves room for the header before the first element. */
static bool reserve(belay__postgres_array *array, size_t more)
{
    belay__builder *bytes = &array->bytes;
    array->is_out_of_memory |= !belay__builder_reserve(bytes, ARRAY_HEADER_BYTES + more);
    if (!array->is_out_of_memory && bytes->size == 0)
        bytes->size = ARRAY_HEADER_BYTES;
    return !array->is_out_of_memory;
}

void belay__postgres_array_add(belay__postgres_array *array, belay__slice element)
{
    if (!reserve(array, 4 + element.size))
        return;
    belay__put_slice(put_integer(array->bytes.data + array->bytes.size, (uint32_t)element.size),
                     element);
    array->bytes.size += 4 + element.size;
    array->count++;
}

void belay__postgres_array_add_number(belay__postgres_array *array, uint64_t number)
{
    unsigned char bytes[8];
    belay__put_sortable(bytes, number);
    belay__postgres_array_add(array, belay__slice_of(bytes, sizeof bytes));
}

belay__db_postgres_parameter belay__postgres_array_end(belay__postgres_array *array,
                                                       belay__postgres_type type)
{
    belay__db_postgres_parameter parameter = {0};
    if (reserve(array, 0)) {
        /* One dimension, no NULLs, the type, the length, and the first index. */
        const uint32_t header[] = {1, 0, type, array->count, 1};
        for (size_t i = 0; i < sizeof header / sizeof *header; i++)
            put_integer(array->bytes.data + 4 * i, header[i]);
        parameter = (belay__db_postgres_parameter){array->bytes.data, array->bytes.size};
    }
    array->bytes.size = array->count = 0;
    array->is_out_of_memory = false;
    return parameter;
}

/* == The schema == */

typedef struct script {
    char text[32 << 10];
    size_t size;
} script;

BELAY_PRINTF(2) static void say(script *out, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int size = vsnprintf(out->text + out->size, sizeof out->text - out->size, format, values);
    va_end(values);
    out->size += (size_t)size;
    BELAY__ASSERT(out->size < sizeof out->text);
}

/* A plan is kept for the life of a session, so it must not depend on how small a table once was. */
#define FUNCTION                                                                                   \
    "LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off "                       \
    "SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off "                          \
    "SET plan_cache_mode = force_generic_plan AS $$ "

/* The tuples of a commit. In a select list, unnest() streams its rows and stores none. */
#define GIVEN                                                                                      \
    "(SELECT unnest(parts) AS part, unnest(kinds) AS kind, unnest(keys) AS key, "                  \
    "unnest(items) AS item, unnest(shards) AS shard, unnest(dues) AS due, unnest(contents) AS "    \
    "content) AS given "
#define SAME_ITEM "(stored.kind, stored.key, stored.item) = (given.kind, given.key, given.item)"

/* An UPDATE costs half as much as an INSERT that meets a conflict. */
static bool is_mostly_updated(belay__relation relation)
{
    return relation == BELAY__ENTITIES || relation == BELAY__ROWS;
}

static void say_tables(script *out)
{
    say(out, "CREATE TABLE belay_fence (version bigint PRIMARY KEY, store bigint NOT NULL, "
             "process bigint NOT NULL, epoch bigint NOT NULL, sequence bigint NOT NULL, "
             "unclean bigint NOT NULL, number bigint NOT NULL, waiting bigint NOT NULL, "
             "parked bigint NOT NULL, quarantined bigint NOT NULL, "
             "backend integer NOT NULL, heartbeat bigint NOT NULL);"
             "INSERT INTO belay_fence VALUES "
             "(1, (random() * 9e18)::bigint, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);");
    for (int i = 0; i < BELAY__RELATIONS; i++) {
        const char *table = belay__relation_name((belay__relation)i);
        /* Free space in each page lets an update stay there and leave the index alone. */
        say(out,
            "CREATE TABLE %s (kind text COLLATE \"C\" NOT NULL, key bytea NOT NULL, "
            "item bytea NOT NULL, shard smallint NOT NULL, due_ms bigint NOT NULL, "
            "value bytea NOT NULL, PRIMARY KEY (kind, key, item)) WITH (fillfactor = %d);",
            table, is_mostly_updated((belay__relation)i) ? 70 : 100);
        if (belay__relation_has_due((belay__relation)i))
            say(out, "CREATE INDEX %s_due ON %s (due_ms, kind, key);", table, table);
    }
}

/* It returns 1 if the commit follows the fence and was applied, and otherwise 0. The figures are:
 * process, sequence, the four totals, whether it is the last, whether to sync, the parts, and
 * whether the process is a node. */
static void say_commit(script *out)
{
    say(out, "CREATE FUNCTION belay_commit(figures bigint[], parts bigint[], kinds text[], "
             "keys bytea[], items bytea[], shards bigint[], dues bigint[], contents bytea[]) "
             "RETURNS integer " FUNCTION);
    say(out, "DECLARE updated bigint; BEGIN IF figures[10] > 0 THEN "
             "UPDATE belay_nodes SET sequence = figures[2], number = figures[3], "
             "waiting = figures[4], parked = figures[5], quarantined = figures[6] "
             "WHERE process = figures[1] AND sequence = figures[2] - 1 AND state = 'live'; ELSE "
             "UPDATE belay_fence SET sequence = figures[2], number = figures[3], "
             "waiting = figures[4], parked = figures[5], quarantined = figures[6], "
             "unclean = unclean * (1 - figures[7]), backend = pg_backend_pid() "
             "WHERE process = figures[1] AND sequence = figures[2] - 1; END IF;"
             "IF NOT FOUND THEN RETURN 0; END IF;"
             "IF figures[8] = 0 THEN SET LOCAL synchronous_commit = off;"
             "ELSIF current_setting('synchronous_commit') = 'off' "
             "THEN SET LOCAL synchronous_commit = on; END IF;");
    for (int i = 0; i < BELAY__RELATIONS; i++) {
        const char *table = belay__relation_name((belay__relation)i);
        unsigned put = (unsigned)belay__postgres_part((belay__relation)i, false);
        unsigned deletion = (unsigned)belay__postgres_part((belay__relation)i, true);
        say(out, "IF figures[9] & %u <> 0 THEN ", put);
        if (is_mostly_updated((belay__relation)i))
            say(out,
                "UPDATE %s AS stored SET due_ms = due, value = content FROM " GIVEN
                "WHERE part = %u AND " SAME_ITEM "; GET DIAGNOSTICS updated = ROW_COUNT;"
                "IF updated < cardinality(array_positions(parts, %u)) THEN "
                "INSERT INTO %s SELECT kind, key, item, shard, due, content FROM " GIVEN
                "WHERE part = %u ON CONFLICT DO NOTHING; END IF;",
                table, put, put, table, put);
        else
            say(out,
                "INSERT INTO %s SELECT kind, key, item, shard, due, content FROM " GIVEN
                "WHERE part = %u ON CONFLICT (kind, key, item) "
                "DO UPDATE SET due_ms = excluded.due_ms, value = excluded.value;",
                table, put);
        say(out,
            "END IF; IF figures[9] & %u <> 0 THEN DELETE FROM %s AS stored USING " GIVEN
            "WHERE part = %u AND " SAME_ITEM "; END IF;",
            deletion, table, deletion);
    }
    say(out, "RETURN 1; END $$;");
}

static void say_read(script *out)
{
    say(out, "CREATE FUNCTION belay_read(wanted bigint, parts bigint[], kinds text[], "
             "keys bytea[], items bytea[]) RETURNS TABLE (request bigint, found_item bytea, "
             "found_due bigint, found_value bytea) " FUNCTION "BEGIN ");
    for (int i = 0; i < BELAY__COMMANDS; i++) {
        unsigned part = (unsigned)belay__postgres_part((belay__relation)i, false);
        say(out,
            "IF wanted & %u <> 0 THEN RETURN QUERY SELECT n, page.item, page.due_ms, page.value "
            "FROM unnest(parts, kinds, keys, items) WITH ORDINALITY "
            "AS given (part, kind, key, item, n), LATERAL (SELECT item, due_ms, value, %s AS ahead "
            "FROM %s AS stored WHERE (stored.kind, stored.key) = (given.kind, given.key) "
            "AND stored.item %s given.item ORDER BY stored.item LIMIT ",
            part,
            i == BELAY__MAIL ? "sum(length(value)) OVER (ORDER BY item ROWS UNBOUNDED PRECEDING) "
                               "- length(value)"
                             : "0",
            belay__relation_name((belay__relation)i),
            belay__read_is_exact((belay__relation)i) ? "=" : ">=");
        say(out, "%d) AS page WHERE part = %u AND ahead < %d; END IF;",
            i == BELAY__MAIL ? BELAY__PAGE_COUNT : INT32_MAX, part, BELAY__PAGE_BYTES);
    }
    say(out, "END $$;");
}

static belay__db_status read_number(belay__db_postgres *db, const char *sql, int64_t *number)
{
    belay__db_status status = belay__db_postgres_query(db, sql, NULL, 0);
    if (!status && PQntuples(db->result))
        belay__db_postgres_integer(db, 0, 0, number);
    return status;
}

belay__db_status belay__postgres_schema(belay__db_postgres *db, bool may_create)
{
    int64_t has_fence = 0, version = 0;
    belay__db_status status =
        read_number(db, "SELECT (to_regclass('belay_fence') IS NOT NULL)::integer", &has_fence);
    if (!status && !has_fence && may_create) {
        /* The statements are one transaction. Of processes that race, all but one find it done. */
        script out = {.size = 0};
        say(&out, "DO $schema$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('belay_fence'));"
                  "PERFORM FROM pg_tables WHERE tablename = 'belay_fence' "
                  "AND schemaname = current_schema(); IF FOUND THEN RETURN; END IF;");
        say_tables(&out);
        say_commit(&out);
        say_read(&out);
        for (const char *const *part = belay__postgres_cluster_schema; *part; part++)
            say(&out, "%s", *part);
        say(&out, "END $schema$");
        status = belay__db_postgres_execute(db, out.text);
        has_fence = 1;
    }
    if (!status && has_fence)
        status = read_number(db, "SELECT version FROM belay_fence", &version);
    return status ? status : belay__schema_check(&db->error, version);
}
