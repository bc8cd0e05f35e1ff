/* See leases.h. The functions that it calls in the database are in leases_schema.c. */
#include "store/leases.h"

#include <stdio.h>
#include <unistd.h>

enum { KINDS, OFFERS, MOVED_KINDS, MOVED_SHARDS, MOVED_EPOCHS, MOVED_VERSIONS, ARRAYS };

static belay__slice slice_of_text(const char *text)
{
    return belay__slice_of(text, strlen(text));
}

static belay__db_postgres_parameter number(unsigned char out[static 8], uint64_t value)
{
    belay__put_sortable(out, value);
    return (belay__db_postgres_parameter){out, 8};
}

static void copy_text(char *out, size_t room, belay__slice text)
{
    snprintf(out, room, "%.*s", (int)text.size, (const char *)text.data);
}

static belay__db_status out_of_memory(belay__backend *backend)
{
    return belay__db_fail(&backend->error, BELAY__DB_OUTAGE, "out of memory");
}

belay__db_status belay__leases_join(belay__backend *backend, uint64_t process, uint64_t address,
                                    uint64_t lease_ms, belay__fence *before)
{
    uint64_t epoch;
    belay__db_status status = belay__postgres_await_vacancy(backend, &epoch);
    if (status)
        return status;
    char host[65] = "", name[96];
    gethostname(host, sizeof host - 1);
    snprintf(name, sizeof name, "%s:%d", host, (int)getpid());
    unsigned char bytes[4][8];
    const belay__db_postgres_parameter parameters[] = {
        number(bytes[0], process), number(bytes[1], address), number(bytes[2], lease_ms),
        number(bytes[3], epoch),   {name, strlen(name)},
    };
    status = belay__postgres_query(backend, "SELECT belay_join($1, $2, $3, $4, $5)", parameters, 5);
    if (status)
        return status;
    epoch = belay__postgres_number(backend, 0, 0);
    *before = (belay__fence){.epoch = epoch - 1};
    backend->is_busy = !epoch;
    return epoch ? BELAY__DB_OK
                 : belay__db_fail(&backend->error, BELAY__DB_REFUSED,
                                  "a process that is not in a cluster is using this store");
}

/* == Renewing == */

void belay__renewal_offer(belay__renewal *renewal, const char *kind, uint32_t version,
                          bool is_draining)
{
    belay__postgres_array_add(&renewal->arrays[KINDS], slice_of_text(kind));
    belay__postgres_array_add_number(&renewal->arrays[OFFERS], 2 * (uint64_t)version + is_draining);
}

static void add_move(belay__renewal *renewal, const char *kind, unsigned shard, uint64_t epoch,
                     int64_t version)
{
    belay__postgres_array_add(&renewal->arrays[MOVED_KINDS], slice_of_text(kind));
    belay__postgres_array_add_number(&renewal->arrays[MOVED_SHARDS], shard);
    belay__postgres_array_add_number(&renewal->arrays[MOVED_EPOCHS], epoch);
    belay__postgres_array_add_number(&renewal->arrays[MOVED_VERSIONS], (uint64_t)version);
}

void belay__renewal_take(belay__renewal *renewal, const char *kind, unsigned shard, uint64_t epoch,
                         uint32_t version)
{
    add_move(renewal, kind, shard, epoch, version);
}

void belay__renewal_release(belay__renewal *renewal, const char *kind, unsigned shard,
                            uint64_t epoch)
{
    add_move(renewal, kind, shard, epoch, -1);
}

belay__db_status belay__leases_renew(belay__backend *backend, belay__renewal *renewal,
                                     belay__renewed *renewed)
{
    enum { FIGURES = 5 };
    const uint64_t figures[FIGURES] = {renewal->process, renewal->lease_ms, renewal->may_evict,
                                       renewal->is_online, renewal->state};
    unsigned char bytes[FIGURES][8];
    belay__db_postgres_parameter parameters[FIGURES + ARRAYS];
    for (size_t i = 0; i < FIGURES; i++)
        parameters[i] = number(bytes[i], figures[i]);
    bool has_memory = true;
    for (size_t i = 0; i < ARRAYS; i++) {
        bool is_text = i == KINDS || i == MOVED_KINDS;
        parameters[FIGURES + i] = belay__postgres_array_end(
            &renewal->arrays[i], is_text ? BELAY__POSTGRES_TEXT : BELAY__POSTGRES_BIGINT);
        has_memory &= parameters[FIGURES + i].data != NULL;
    }
    belay__db_status status =
        has_memory ? belay__postgres_query(
                         backend,
                         "SELECT * FROM belay_renew($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
                         parameters, FIGURES + ARRAYS)
                   : out_of_memory(backend);
    for (size_t i = 0; i < ARRAYS; i++)
        belay__builder_clear(&renewal->arrays[i].bytes, 0);
    if (!status)
        *renewed =
            (belay__renewed){.epoch = belay__postgres_number(backend, 0, 0),
                             .has_changed = belay__postgres_number(backend, 0, 1),
                             .others = {.waiting = belay__postgres_number(backend, 0, 2),
                                        .parked = belay__postgres_number(backend, 0, 3),
                                        .quarantined = belay__postgres_number(backend, 0, 4)}};
    return status;
}

/* == Reading == */

static belay__db_status read_shards(belay__backend *backend, belay__builder *shards)
{
    belay__db_status status = belay__postgres_query(
        backend,
        "SELECT kind, shard, owner, epoch, version, is_orphaned::integer FROM belay_shards "
        "ORDER BY kind",
        NULL, 0);
    belay__shard_rows *rows = NULL;
    for (int row = 0; !status && row < belay__postgres_rows(backend); row++) {
        belay__slice kind = belay__postgres_bytes(backend, row, 0);
        if (!rows || !belay__slice_equal(kind, slice_of_text(rows->kind))) {
            if (!belay__builder_reserve(shards, sizeof *rows))
                return out_of_memory(backend);
            rows = memset(shards->data + shards->size, 0, sizeof *rows);
            shards->size += sizeof *rows;
            copy_text(rows->kind, sizeof rows->kind, kind);
        }
        rows->tenures[belay__postgres_number(backend, row, 1) % BELAY__ENTITY_SHARDS] =
            (belay__tenure){.owner = belay__postgres_number(backend, row, 2),
                            .epoch = belay__postgres_number(backend, row, 3),
                            .version = (uint32_t)belay__postgres_number(backend, row, 4),
                            .is_orphaned = belay__postgres_number(backend, row, 5)};
    }
    return status;
}

static belay__db_status read_nodes(belay__backend *backend, belay__builder *nodes)
{
    belay__db_status status = belay__postgres_query(
        backend,
        "SELECT process, offer, is_online::integer, address, "
        "greatest((SELECT max(number) FROM belay_nodes), (SELECT number FROM belay_fence)), "
        "(extract(epoch FROM lease_until - clock_timestamp()) * 1000)::bigint, "
        "array_position('{live,left,dead}', state) - 1, kind, name "
        "FROM belay_nodes LEFT JOIN unnest(kinds, offers) AS offered (kind, offer) ON true "
        "WHERE state = 'live' OR lease_until > now() - interval '10 minutes' ORDER BY epoch, kind",
        NULL, 0);
    for (int row = 0; !status && row < belay__postgres_rows(backend); row++) {
        uint64_t offer = belay__postgres_number(backend, row, 1);
        belay__node_row node = {
            .candidate = {.process = belay__postgres_number(backend, row, 0),
                          .version = (uint32_t)(offer / 2),
                          .is_online = belay__postgres_number(backend, row, 2),
                          .is_draining = offer % 2},
            .address = belay__postgres_number(backend, row, 3),
            .number = belay__postgres_number(backend, row, 4),
            .lease_left_ms = (int64_t)belay__postgres_number(backend, row, 5),
            .state = (belay__node_state)belay__postgres_number(backend, row, 6),
        };
        copy_text(node.kind, sizeof node.kind, belay__postgres_bytes(backend, row, 7));
        copy_text(node.name, sizeof node.name, belay__postgres_bytes(backend, row, 8));
        if (!belay__builder_add(nodes, &node, sizeof node))
            return out_of_memory(backend);
    }
    return status;
}

belay__db_status belay__leases_read(belay__backend *backend, belay__builder *shards,
                                    belay__builder *nodes)
{
    belay__db_status status = read_shards(backend, shards);
    return status ? status : read_nodes(backend, nodes);
}

/* The command to accept a database is for no kind, and so for any node. */
belay__db_status belay__leases_read_inbox(belay__backend *backend, uint64_t process, bool is_mail)
{
    enum { PAGE_COUNT = 2048 };
    unsigned char bytes[2][8];
    const belay__db_postgres_parameter parameters[] = {number(bytes[0], process),
                                                       number(bytes[1], PAGE_COUNT)};
    return belay__postgres_query(
        backend,
        is_mail ? "SELECT * FROM belay_inbox($1, $2)"
                : "SELECT kind, key, item, due_ms, value FROM belay_commands "
                  "WHERE (item < 'm' OR item >= 'n') AND (kind = '' OR (kind, shard) IN "
                  "(SELECT kind, shard FROM belay_shards WHERE owner = $1::bigint)) "
                  "ORDER BY 1, 2, 3 LIMIT $2::bigint",
        parameters, 2);
}
