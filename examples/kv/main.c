/* example-kv PORT [--db FILE|URL [--nats URL]]: a key-value server on 127.0.0.1 that speaks Redis's
 * protocol. It has an actor for each client, and spreads the keys over shards. With --db each key
 * is an entity instead, and every write that was acknowledged survives a crash. With --nats too,
 * all servers with the same PostgreSQL database are one store. SIGTERM and SIGINT drain it. */
#include "../daemon.h"
#include "keys.h"
#include "table.h"

#include <belay/net.h>
#include <belay/store.h>

#include <inttypes.h>
#include <string.h>

enum { SHARDS = 8, VALUE_MAX_BYTES = 64 << 20, SWEEP_MS = 1000 };
enum { LAST_PART, MORE_PARTS }; /* tags of requests: DEL makes one for each of its keys */

/* == A shard == */

static entry *find_live(belay_ctx *ctx, table *keys, text key)
{
    entry *found = table_find(keys, key);
    if (!found || found->expires_ns == NEVER || found->expires_ns > belay_now_ns(ctx))
        return found;
    table_remove(keys, found);
    return NULL;
}

static entry *put(belay_ctx *ctx, table *keys, text key, text value)
{
    entry *found = table_put(keys, key, value);
    if (!found)
        belay_throw(ctx, "memory", "no room for %zu bytes", value.size);
    return found;
}

static belay_err increment(belay_ctx *ctx, table *keys, text key, const entry *found)
{
    int64_t number = 0;
    if ((found && !word_to_integer(entry_value(found), &number)) || number == INT64_MAX)
        return belay_reply(ctx, NOT_AN_INTEGER, NULL, 0);
    char digits[24];
    text value = {digits, (size_t)sprintf(digits, "%" PRId64, ++number)};
    uint64_t expires_ns = found ? found->expires_ns : NEVER;
    put(ctx, keys, key, value)->expires_ns = expires_ns;
    return belay_reply(ctx, INTEGER, &number, sizeof number);
}

static belay_err expire(belay_ctx *ctx, entry *found, text time)
{
    int64_t seconds;
    if (!word_to_integer(time, &seconds) || seconds > UINT32_MAX)
        return belay_reply(ctx, NOT_AN_INTEGER, NULL, 0);
    if (found)
        found->expires_ns = seconds > 0 ? belay_now_ns(ctx) + (uint64_t)seconds * 1000000000 : 0;
    return belay_reply(ctx, INTEGER, &(int64_t){found != NULL}, sizeof(int64_t));
}

static void shard_receive(belay_ctx *ctx, void *keys, const belay_msg *msg)
{
    if (msg->type == BELAY_TICK)
        table_sweep(keys, belay_now_ns(ctx));
    if (msg->type >= PING)
        return;
    request words = {0};
    text key = {msg->data, msg->size};
    if (msg->type != DEL) {
        words = request_open(msg->data, msg->size);
        request_word(&words);
        key = request_word(&words);
    }
    entry *found =
        msg->type == SET ? put(ctx, keys, key, request_word(&words)) : find_live(ctx, keys, key);
    if (msg->type == GET && found) {
        belay_reply(ctx, VALUE, entry_value(found).bytes, found->value_size);
    } else if (msg->type == GET || msg->type == SET) {
        belay_reply(ctx, found ? OK : NIL, NULL, 0);
    } else if (msg->type == INCR) {
        increment(ctx, keys, key, found);
    } else if (msg->type == EXPIRE) {
        expire(ctx, found, request_word(&words));
    } else {
        belay_reply(ctx, INTEGER, &(int64_t){found != NULL}, sizeof(int64_t));
        if (found)
            table_remove(keys, found);
    }
}

static void shard_start(belay_ctx *ctx, void *keys, const void *args)
{
    (void)args;
    belay_defer(ctx, BELAY_INSTANCE, table_free, keys);
    belay_timer_start(ctx, 0, SWEEP_MS, SWEEP_MS);
}

/* == A client == */

typedef struct client {
    const belay_ref *shards; /* NULL if the keys are entities */
    int64_t sum;             /* of the answers so far to one command */
} client;

#define SAY(ctx, literal) belay_net_write(ctx, BELAY_CLIENT, literal "\r\n", sizeof(literal) + 1)

static void say_value(belay_ctx *ctx, text value)
{
    belay_net_printf(ctx, BELAY_CLIENT, "$%zu\r\n", value.size);
    belay_net_write(ctx, BELAY_CLIENT, value.bytes, value.size);
    SAY(ctx, "");
}

static void ask_shard(belay_ctx *ctx, const client *self, text key, belay_msg question)
{
    belay_ref shard =
        self->shards ? self->shards[(table_hash(key) >> 32) % SHARDS] : keys_find(ctx, key);
    belay_net_request(ctx, BELAY_CLIENT, shard, &question, BELAY_FOREVER);
}

static bool has_long_key(request words, command type)
{
    for (size_t left = type == DEL ? words.count - 1 : 1; left > 0; left--)
        if (request_word(&words).size > BELAY_KEY_MAX)
            return true;
    return false;
}

static void take_request(belay_ctx *ctx, const client *self, const belay_msg *frame)
{
    request words = request_open(frame->data, frame->size);
    const char *fault = NULL;
    command type = request_command(&words, &fault);
    if (type == NO_COMMAND)
        belay_net_printf(ctx, BELAY_CLIENT, "%s", fault);
    else if (type == PING && words.count == 1)
        SAY(ctx, "+PONG");
    else if (type == PING)
        say_value(ctx, request_word(&words));
    else if (!self->shards && has_long_key(words, type))
        SAY(ctx, "-ERR key is longer than 255 bytes");
    else if (type != DEL)
        ask_shard(ctx, self, request_word(&words),
                  (belay_msg){.type = type, .data = frame->data, .size = frame->size});
    else
        for (size_t left = words.count - 1; left > 0; left--) {
            text key = request_word(&words);
            ask_shard(ctx, self, key,
                      (belay_msg){DEL, (uint32_t)key.size, .data = key.bytes,
                                  .tag = left > 1 ? MORE_PARTS : LAST_PART});
        }
}

static void client_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    client *self = state;
    if (msg->type == BELAY_FRAME)
        take_request(ctx, self, msg);
    else if (msg->type == OK)
        SAY(ctx, "+OK");
    else if (msg->type == NIL)
        SAY(ctx, "$-1");
    else if (msg->type == VALUE)
        say_value(ctx, (text){msg->data, msg->size});
    else if (msg->type == NOT_AN_INTEGER)
        SAY(ctx, "-ERR value is not an integer or out of range");
    else if (msg->type == BELAY_NO_REPLY)
        belay_throw(ctx, "shard", "no answer");
    else if (msg->type == INTEGER)
        self->sum += *(const int64_t *)msg->data;
    if (msg->type == INTEGER && msg->tag == LAST_PART) {
        belay_net_printf(ctx, BELAY_CLIENT, ":%" PRId64 "\r\n", self->sum);
        self->sum = 0;
    }
}

static void client_start(belay_ctx *ctx, void *state, const void *shards)
{
    (void)ctx;
    ((client *)state)->shards = shards;
}

/* == The server == */

typedef struct settings {
    const char *port;
    belay_ref store; /* or nobody */
} settings;

static void server_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    const settings *given = args;
    static const belay_rule keep_the_keys[] = {{.kind = "memory", .decision = BELAY_RESUME}};
    static const belay_strategy shard_wrapper = {BELAY_RULES(keep_the_keys)};
    belay_props shard = {shard_receive, shard_start, .state_size = sizeof(table),
                         .wrapper = &shard_wrapper};
    belay_props each_client = {client_receive, client_start, .state_size = sizeof(client)};
    belay_net_options options = {request_size, VALUE_MAX_BYTES, .idle_ms = BELAY_FOREVER};
    if (given->store.id) {
        options.frame_max_bytes = BELAY_VALUE_MAX;
        keys_spawn(ctx);
        belay_watch(ctx, given->store, 0);
        belay_net_listen(ctx, 0, given->port, &each_client, NULL, 0, &options);
        return;
    }
    belay_ref shards[SHARDS];
    for (int i = 0; i < SHARDS; i++)
        belay_spawn(ctx, &shard, NULL, NULL, 0, &shards[i]);
    belay_net_listen(ctx, 0, given->port, &each_client, shards, sizeof shards, &options);
}

static void server_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == BELAY_TERMINATED && msg->size)
        belay_fail(ctx, "store", "%s", ((const belay_failure *)msg->data)->text);
}

int main(int argc, char **argv)
{
    bool has_db = argc >= 4 && strcmp(argv[2], "--db") == 0;
    bool has_nats = argc >= 6 && strcmp(argv[4], "--nats") == 0;
    if (argc != (!has_db ? 2 : has_nats ? 6 : 4))
        die("usage: example-kv PORT [--db FILE|URL [--nats URL]]");
    belay_system *system;
    check(belay_system_create(NULL, &system));
    settings given = {argv[1], has_db ? keys_open(system, argv[3], has_nats ? argv[5] : NULL)
                                      : (belay_ref){0}};
    /* Clients stop before shards. Losing the store ends the program. */
    belay_props server = {server_receive, server_start, .temporary = true, .stop_in_order = true};
    belay_daemon daemon = {&server, "kv", &given, sizeof given, .on_ready = say_listening};
    table_seed();
    return run_daemon_in(system, &daemon);
}
