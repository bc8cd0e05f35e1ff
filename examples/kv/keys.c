#include "keys.h"

#include "../check.h"

#ifdef WITH_STORE
#include <belay/nats.h>
#include <belay/store.h>

#include <inttypes.h>

/* An entity's value is its one row. Its state is when that expires, or 0. */
static bool find_live(belay_ctx *ctx, uint64_t *expires_ms, text *value)
{
    belay_row row;
    if (*expires_ms && *expires_ms <= belay_wall_ms(ctx)) {
        *expires_ms = 0;
        belay_row_delete(ctx, NULL, 0);
    }
    if (belay_row_get(ctx, NULL, 0, &row) != BELAY_OK)
        return false;
    *value = (text){row.value, row.value_size};
    return true;
}

static bool increment(belay_ctx *ctx, const text *found, int64_t *number)
{
    char digits[24];
    *number = 0;
    if ((found && !word_to_integer(*found, number)) || *number == INT64_MAX)
        return false;
    belay_row_put(ctx, NULL, 0, digits, (size_t)sprintf(digits, "%" PRId64, ++*number));
    return true;
}

static bool expire(belay_ctx *ctx, uint64_t *expires_ms, bool exists, text time)
{
    int64_t seconds;
    if (!word_to_integer(time, &seconds) || seconds > UINT32_MAX)
        return false;
    uint64_t delay_ms = seconds > 0 ? (uint64_t)seconds * 1000 : 0;
    if (exists) {
        *expires_ms = belay_wall_ms(ctx) + delay_ms;
        belay_timer_start(ctx, 0, delay_ms, 0);
    }
    return true;
}

static void key_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    uint64_t *expires_ms = state;
    request words = {0};
    if (msg->type == SET || msg->type == EXPIRE) {
        words = request_open(msg->data, msg->size);
        request_word(&words);
        request_word(&words);
    }
    text value = msg->type == SET ? request_word(&words) : (text){0};
    if (msg->type == SET) {
        *expires_ms = 0;
        belay_row_put(ctx, NULL, 0, value.bytes, value.size);
        belay_reply(ctx, OK, NULL, 0);
        return;
    }
    bool exists = find_live(ctx, expires_ms, &value), is_number = true;
    int64_t number = exists;
    if (msg->type == INCR)
        is_number = increment(ctx, exists ? &value : NULL, &number);
    else if (msg->type == EXPIRE)
        is_number = expire(ctx, expires_ms, exists, request_word(&words));
    else if (msg->type == DEL || (msg->type == BELAY_TICK && !exists))
        belay_entity_delete(ctx);

    if (msg->type == GET)
        belay_reply(ctx, exists ? VALUE : NIL, value.bytes, value.size);
    else if (msg->type != BELAY_TICK)
        belay_reply(ctx, is_number ? INTEGER : NOT_AN_INTEGER, &number, sizeof number);
}

belay_ref keys_open(belay_system *system, const char *database, const char *nats_url)
{
    belay_store_options options = {.database = database};
#ifdef WITH_NATS
    if (nats_url)
        check(belay_nats_attach(system, &(belay_nats_options){.url = nats_url}, &options.nats));
#else
    if (nats_url)
        die("--nats needs libbelay-nats, which this build lacks");
#endif
    belay_ref store;
    check(belay_store_open(system, &options, &store));
    return store;
}

void keys_spawn(belay_ctx *ctx)
{
    belay_kind kind = {.receive = key_receive, .state_size = sizeof(uint64_t)};
    if (belay_kind_spawn(ctx, &kind, "key", NULL, 0, NULL))
        belay_throw(ctx, "store", "%s", belay_last_error());
}

belay_ref keys_find(belay_ctx *ctx, text key)
{
    belay_ref entity = {0};
    belay_entity(ctx, "key", key.bytes, key.size, &entity);
    return entity;
}
#else
belay_ref keys_open(belay_system *system, const char *database, const char *nats_url)
{
    (void)system, (void)database, (void)nats_url;
    die("--db needs libbelay-store, which this build lacks");
    return (belay_ref){0};
}

void keys_spawn(belay_ctx *ctx)
{
    (void)ctx;
}

belay_ref keys_find(belay_ctx *ctx, text key)
{
    (void)ctx, (void)key;
    return (belay_ref){0};
}
#endif
