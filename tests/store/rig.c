#include "rig.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* == The entity == */

static void append_log(belay_ctx *ctx, const char *text)
{
    belay_row old = {.value = ""};
    belay_row_get(ctx, "log", 3, &old);
    size_t room = old.value_size + strlen(text) + 2;
    char *log = belay_alloc(ctx, BELAY_TURN, room);
    int size = snprintf(log, room, "%.*s%s%s", (int)old.value_size, (const char *)old.value,
                        old.value_size ? " " : "", text);
    belay_row_put(ctx, "log", 3, log, (size_t)size);
}

static void reply_rows(belay_ctx *ctx)
{
    char text[256] = "";
    for (belay_row row = {0}; belay_row_next(ctx, &row) == BELAY_OK;)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%.*s=%.*s;", (int)row.key_size,
                 (const char *)row.key, (int)row.value_size, (const char *)row.value);
    belay_reply(ctx, REPLY, text, strlen(text));
}

static void send_count(belay_ctx *ctx, belay_ref to, const puppet *self)
{
    char text[32];
    belay_send(ctx, to, REPLY, text, (size_t)sprintf(text, "%" PRId64, self->count));
}

static belay_ref target_of(belay_ctx *ctx, const char *key)
{
    belay_ref ref = {0};
    if (*key == '@')
        belay_lookup(ctx, "/plain", &ref);
    else
        belay_entity(ctx, "puppet", key, strcspn(key, ",>"), &ref);
    return ref;
}

static void pass_on(belay_ctx *ctx, const char *command, const belay_msg *msg)
{
    const char *key = strchr(command, ':') + 1;
    belay_msg order = order_of(strchr(command, '>') + 1);
    order.tag = 7;
    if (*command == 'f')
        order.sender = msg->sender;
    if (*command == 'a')
        belay_request(ctx, target_of(ctx, key), &order, strtoull(strchr(key, ',') + 1, NULL, 10));
    else
        belay_post(ctx, target_of(ctx, key), &order, 0);
}

static void use_address(belay_ctx *ctx, const puppet *self, const belay_msg *msg, bool keeps)
{
    belay_address address;
    belay_row row;
    belay_ref ref;
    if (keeps && !belay_address_of(ctx, msg->sender, &address))
        belay_row_put(ctx, "asker", 5, &address, sizeof address);
    else if (!belay_row_get(ctx, "asker", 5, &row) && !belay_address_ref(ctx, row.value, &ref))
        send_count(ctx, ref, self);
}

static void start_timer(belay_ctx *ctx, char *numbers)
{
    uint64_t key = strtoull(numbers, &numbers, 10), delay_ms = strtoull(numbers + 1, &numbers, 10);
    belay_timer_start(ctx, key, delay_ms, strtoull(numbers + 1, NULL, 10));
}

static bool is(const char *command, const char *name)
{
    return strcmp(command, name) == 0;
}

static void obey_with(belay_ctx *ctx, const char *command, char *argument)
{
    size_t key_size = strcspn(argument, "=");
    if (is(command, "log"))
        append_log(ctx, argument);
    else if (is(command, "put"))
        belay_row_put(ctx, argument, key_size, argument + key_size + 1,
                      strlen(argument + key_size + 1));
    else if (is(command, "del"))
        belay_row_delete(ctx, argument, key_size);
    else if (is(command, "fail"))
        belay_throw(ctx, argument, "as ordered");
    else if (is(command, "timer"))
        start_timer(ctx, argument);
    else if (is(command, "cancel"))
        belay_timer_cancel(ctx, strtoull(argument, NULL, 10));
}

static void obey(belay_ctx *ctx, puppet *self, const belay_msg *msg, char *command)
{
    belay_row log = {0};
    char *colon = strchr(command, ':');
    if (colon) {
        *colon = '\0';
        obey_with(ctx, command, colon + 1);
    } else if (*command == '+') {
        self->count += strtol(command, NULL, 10);
    } else if (is(command, "?")) {
        send_count(ctx, msg->sender, self);
    } else if (is(command, "log?")) {
        belay_row_get(ctx, "log", 3, &log);
        belay_reply(ctx, REPLY, log.value, log.value_size);
    } else if (is(command, "rows?")) {
        reply_rows(ctx);
    } else if (is(command, "keep") || is(command, "answer")) {
        use_address(ctx, self, msg, is(command, "keep"));
    } else if (is(command, "hold") || is(command, "unhold")) {
        belay_hold(ctx, is(command, "hold"));
    } else if (is(command, "delete")) {
        belay_entity_delete(ctx);
    } else if (is(command, "stop")) {
        belay_stop(ctx, belay_self(ctx));
    } else if (is(command, "unstash")) {
        belay_unstash(ctx);
    }
}

static void log_event(belay_ctx *ctx, const belay_msg *msg)
{
    char text[96];
    const belay_no_reply *no_reply = msg->data;
    if (msg->type == BELAY_TICK)
        snprintf(text, sizeof text, "tick%" PRIu64, msg->tag);
    else if (msg->type == BELAY_NO_REPLY)
        snprintf(text, sizeof text, "%" PRIu64 "(%s)", msg->tag, belay_strerror(no_reply->error));
    else
        snprintf(text, sizeof text, "%" PRIu64 "(%.*s)", msg->tag, (int)msg->size,
                 (const char *)msg->data);
    append_log(ctx, text);
    if (msg->type != BELAY_TICK)
        belay_hold(ctx, false);
}

void puppet_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    puppet *self = state;
    if (msg->type != ORDER) {
        log_event(ctx, msg);
        return;
    }
    char *rest = memcpy(belay_alloc(ctx, BELAY_TURN, msg->size + 1), msg->data, msg->size);
    /* "stash" puts the rest of the order off for as long as the count is zero. */
    if (strncmp(rest, "stash", 5) == 0 && self->count == 0) {
        belay_stash(ctx);
        return;
    }
    while (rest && strcspn(rest, " ") <= strcspn(rest, ">"))
        obey(ctx, self, msg, strsep(&rest, " "));
    if (rest)
        pass_on(ctx, rest, msg);
}

void puppet_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx, (void)args;
    ((puppet *)state)->starts++;
}

const belay_kind puppet_kind = {
    .receive = puppet_receive, .start = puppet_start, .state_size = sizeof(puppet)};

/* == The rig == */

void rig_spawn_kind(rig *r, const belay_kind *kind)
{
    assert_ok(belay_kind_spawn(r->ctx, kind ? kind : &puppet_kind, "puppet", NULL, 0, &r->kind));
}

void rig_stop_kind(rig *r)
{
    const belay_msg *msg;
    assert_ok(belay_watch(r->ctx, r->kind, 0));
    assert_ok(belay_drain(r->ctx, r->kind, 60000));
    assert_ok(belay_receive(r->ctx, 60000, &msg));
    assert_int_equal(msg->type, BELAY_TERMINATED);
}

rig rig_on_kit(const belay_store_options *options, const belay_kind *kind)
{
    rig r = {.kit = belay_kit_create(NULL)};
    r.system = belay_kit_system(r.kit);
    r.ctx = belay_kit_probe(r.kit);
    assert_ok(belay_store_open(r.system, options, &r.store));
    rig_spawn_kind(&r, kind);
    return r;
}

rig rig_on_threads(const belay_store_options *options, const belay_kind *kind)
{
    rig r = {0};
    belay_config config = {.workers = 2, .log_level = BELAY_SILENT};
    assert_ok(belay_system_create(&config, &r.system));
    assert_ok(belay_ctx_open(r.system, &r.ctx));
    assert_ok(belay_store_open(r.system, options, &r.store));
    rig_spawn_kind(&r, kind);
    return r;
}

void rig_close(rig *r)
{
    if (r->kit)
        assert_true(belay_kit_destroy(r->kit));
    else
        belay_system_destroy(r->system);
}

belay_ref rig_entity(const rig *r, const char *key)
{
    belay_ref ref = {0};
    assert_ok(belay_entity(r->ctx, "puppet", key, strlen(key), &ref));
    return ref;
}

belay_msg order_of(const char *order)
{
    return (belay_msg){.type = ORDER, .data = order, .size = (uint32_t)strlen(order)};
}

void tell(const rig *r, const char *key, const char *order)
{
    assert_ok(belay_send(r->ctx, rig_entity(r, key), ORDER, order, strlen(order)));
}

const char *ask_ref(const rig *r, belay_ref to, const char *order)
{
    static char text[32768];
    belay_msg request = order_of(order);
    const belay_msg *reply;
    belay_err err = belay_ask(r->ctx, to, &request, 60000, &reply);
    if (err)
        snprintf(text, sizeof text, "error: %s %s", belay_strerror(err),
                 belay_last_cause() ? belay_last_cause()->kind : "");
    else
        snprintf(text, sizeof text, "%.*s", (int)reply->size, (const char *)reply->data);
    return text;
}

const char *ask(const rig *r, const char *key, const char *order)
{
    return ask_ref(r, rig_entity(r, key), order);
}

void advance(const rig *r, uint64_t time_ms)
{
    assert_true(belay_kit_advance(r->kit, time_ms));
}

belay_store_stats stats_of(const rig *r)
{
    belay_store_stats stats;
    if (r->kit)
        advance(r, 0);
    assert_ok(belay_store_read_stats(r->system, &stats));
    return stats;
}

/* == Files == */

static char folder[] = "/tmp/belay-test-store-XXXXXX";

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fresh_database(void)
{
    static char path[sizeof folder + 32];
    static int count;
    if (count == 0) {
        assert_non_null(mkdtemp(folder));
        atexit(remove_folder);
    }
    snprintf(path, sizeof path, "%s/%d.db", folder, ++count);
    return path;
}
