/* See service.h. */
#include "monitor/service.h"

#include <belay/net.h>
#include <belay/store.h>

#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

static char address[64], folder[64];

static void ignore(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
}

static void start_listening(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_net_listen(ctx, 1, address, &(belay_props){.receive = ignore}, NULL, 0,
                     &(belay_net_options){.connections_max = 2});
}

void service_listen(const site *s)
{
    snprintf(address, sizeof address, "unix:@belay-monitor-test-%d-%u", (int)getpid(),
             (unsigned)belay_monitor_port(s->monitor));
    belay_props props = {.start = start_listening, .receive = ignore};
    assert_ok(belay_spawn(s->rig->ctx, &props, "server", NULL, 0, &(belay_ref){0}));
    rig_settle(s->rig);
}

void service_connect(const site *s, uint64_t key)
{
    const belay_msg *msg;
    assert_ok(belay_net_connect(s->rig->ctx, key, address, NULL));
    assert_ok(belay_receive(s->rig->ctx, RIG_PATIENCE_MS, &msg));
    assert_int_equal(msg->type, BELAY_CONNECTED);
}

static void refuse(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state, (void)msg;
    belay_throw(ctx, "input", "as told");
}

static void tell_entity(belay_ctx *ctx, const char *key, uint32_t type)
{
    belay_ref entity;
    assert_ok(belay_entity(ctx, "account", key, strlen(key), &entity));
    assert_ok(belay_send(ctx, entity, type, NULL, 0));
}

void service_store(const site *s)
{
    char path[128];
    snprintf(folder, sizeof folder, "/tmp/belay-monitor-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/store.db", folder);
    belay_store_options options = {.database = path, .unsynced = 1};
    assert_ok(belay_store_open(s->rig->system, &options, NULL));

    static const belay_rule rules[] = {{.decision = BELAY_RESUME}};
    belay_kind kind = {
        .receive = refuse, .state_size = 8, .strategy = &(belay_strategy){BELAY_RULES(rules)}};
    assert_ok(belay_kind_spawn(s->rig->ctx, &kind, "account", NULL, 0, NULL));
    tell_entity(s->rig->ctx, "parked", BELAY_POISON);
    tell_entity(s->rig->ctx, "failing", RIG_NOTHING);
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

int service_close(void **state)
{
    int result = site_close(state);
    if (*folder)
        result |= nftw(folder, remove_file, 4, FTW_DEPTH | FTW_PHYS);
    *folder = '\0';
    return result;
}
