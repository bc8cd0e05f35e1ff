/* See rig.h. */
#include "inspect/rig.h"

#include <stdlib.h>

typedef struct brood {
    const char *name;
    belay_props props;
    unsigned count;
} brood;

typedef struct fault {
    char kind[64], text[400];
    int line;
} fault;

void rig_assert_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    fprintf(stderr, "expected:\n%s\nin:\n%.4000s\n", part, text);
    _fail(file, line);
}

static belay_ref spawn_brood(belay_ctx *ctx, const brood *b)
{
    belay_ref last = {0};
    for (unsigned i = 0; i < b->count; i++)
        if (belay_spawn(ctx, &b->props, b->name, NULL, 0, &last))
            return (belay_ref){0};
    return last;
}

static void puppet(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == RIG_SPAWN) {
        belay_ref last = spawn_brood(ctx, msg->data);
        belay_reply(ctx, RIG_SPAWN, &last, sizeof last);
    } else if (msg->type == RIG_FAIL) {
        const fault *f = msg->data;
        belay_fail_at(ctx, "puppet.c", f->line, f->kind, "%s", f->text);
    } else if (msg->type == RIG_BLOCK) {
        sem_wait(*(sem_t *const *)msg->data);
    } else if (msg->type == RIG_HOLD) {
        belay_hold(ctx, true);
    }
}

static void on_event(void *user, const belay_event *event)
{
    rig *r = user;
    r->loop_events += event->type == BELAY_EVENT_RESTART_LOOP && event->failure &&
                      event->count == BELAY_LOOP_RESTARTS;
}

static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)level, (void)path;
    ((rig *)user)->loop_lines += strstr(text, "restart loop") != NULL;
}

static void *allocate(void *user, void *block, size_t size)
{
    rig *r = user;
    if (size == 0) {
        free(block);
        return NULL;
    }
    if (r->allocations_left == 0)
        return NULL;
    if (r->allocations_left > 0)
        r->allocations_left--;
    return realloc(block, size);
}

static int open_rig(void **state, uint64_t seed)
{
    rig *r = *state = calloc(1, sizeof *r);
    if (!r)
        return -1;
    r->allocations_left = -1;
    belay_config config = {.seed = seed,
                           .workers = 2,
                           .user = r,
                           .on_event = on_event,
                           .on_log = on_log,
                           .allocate = allocate};
    return sem_init(&r->release, 0, 0) || belay_system_create(&config, &r->system) ||
           belay_ctx_open(r->system, &r->ctx);
}

int rig_seeded(void **state)
{
    return open_rig(state, 1);
}

int rig_threaded(void **state)
{
    return open_rig(state, 0);
}

int rig_close(void **state)
{
    rig *r = *state;
    r->allocations_left = -1;
    belay_system_destroy(r->system);
    belay_inspect_free(r->tree);
    belay_inspect_free(r->history);
    sem_destroy(&r->release);
    free(r);
    return 0;
}

void rig_settle(rig *r)
{
    assert_ok(belay_system_settle(r->system, RIG_PATIENCE_MS));
}

static belay_ref breed(rig *r, belay_ref parent, brood b)
{
    b.props.receive = puppet;
    belay_ref last;
    if (parent.id) {
        const belay_msg *reply, request = {.type = RIG_SPAWN, .data = &b, .size = sizeof b};
        assert_ok(belay_ask(r->ctx, parent, &request, RIG_PATIENCE_MS, &reply));
        last = *(const belay_ref *)reply->data;
    } else {
        last = spawn_brood(r->ctx, &b);
    }
    assert_true(last.id);
    rig_settle(r);
    return last;
}

belay_ref rig_spawn(rig *r, belay_ref parent, const char *name, belay_props props)
{
    return breed(r, parent, (brood){name, props, 1});
}

belay_ref rig_spawn_many(rig *r, belay_ref parent, unsigned count)
{
    return breed(r, parent, (brood){.count = count});
}

belay_ref rig_ladder(rig *r, const char *leaf)
{
    static const belay_rule rules[][2] = {
        {{.kind = "parse", .decision = BELAY_RESUME}, {.decision = BELAY_RESTART}},
        {{.kind = "parse", .decision = BELAY_RESUME}, {.kind = "kill", .decision = BELAY_STOP}},
        {{.kind = "parse", .decision = BELAY_RESUME},
         {.kind = "db",
          .decision = BELAY_RESTART,
          .max_restarts = 1,
          .when_spent = BELAY_ESCALATE}},
    };
    static const char *const names[] = {"a", "b", "c"};
    belay_ref parent = RIG_TOP;
    for (size_t i = 0; i < 3; i++) {
        belay_strategy strategy = {BELAY_RULES(rules[i])};
        belay_props props = {.strategy = &strategy, .keep_children = true};
        parent = rig_spawn(r, parent, names[i], props);
    }
    return rig_spawn(r, parent, leaf, RIG_PLAIN);
}

void rig_fail(rig *r, belay_ref actor, const char *kind, int line, const char *text)
{
    fault f = {.line = line};
    snprintf(f.kind, sizeof f.kind, "%s", kind);
    snprintf(f.text, sizeof f.text, "%s", text);
    assert_ok(belay_send(r->ctx, actor, RIG_FAIL, &f, sizeof f));
    rig_settle(r);
}

void rig_fail_times(rig *r, belay_ref actor, const char *kind, unsigned times)
{
    while (times-- > 0)
        rig_fail(r, actor, kind, 1, "again");
}

void rig_tell(rig *r, belay_ref actor, uint32_t type)
{
    assert_ok(belay_send(r->ctx, actor, type, NULL, 0));
    rig_settle(r);
}

void rig_wait(rig *r, uint64_t ms)
{
    const belay_msg *msg;
    assert_int_equal(belay_receive(r->ctx, ms, &msg), BELAY_ETIMEOUT);
}

const belay_tree *rig_tree(rig *r, belay_tree_options options)
{
    belay_inspect_free(r->tree);
    r->tree = NULL;
    assert_ok(belay_inspect_tree(r->system, &options, &r->tree));
    return r->tree;
}

const belay_history *rig_history(rig *r)
{
    belay_inspect_free(r->history);
    r->history = NULL;
    assert_ok(belay_inspect_history(r->system, SIZE_MAX, &r->history));
    return r->history;
}

belay_counters rig_counters(rig *r)
{
    belay_counters counters;
    assert_ok(belay_inspect_counters(r->system, &counters));
    return counters;
}

const belay_actor_info *rig_find(rig *r, const char *path)
{
    const belay_actor_info *actor = r->tree->actors;
    while (actor && strcmp(actor->path, path) != 0)
        actor = actor->next;
    return actor;
}

const belay_actor_info *rig_look(rig *r, const char *path)
{
    rig_tree(r, (belay_tree_options){0});
    const belay_actor_info *actor = rig_find(r, path);
    assert_non_null(actor);
    return actor;
}
