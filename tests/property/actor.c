#include "actor.h"

#include "ledger.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum { ACTIONS_MAX = 4, TIMERS = 3, RELEASE_TIMER = TIMERS, TIMER_KEYS };

typedef struct state {
    const node *node;
    bool transactional;
    uint32_t instance;
    uint64_t turns;
    uint64_t *turns_on_heap;
} state;

const size_t actor_state_size = sizeof(state);

/* One callback. */
typedef struct turn {
    belay_ctx *ctx;
    state *state;
    record *record;
    const belay_msg *msg; /* NULL in a hook */
    uint64_t random;
    uint32_t hops_left;
    const char *failed;
    bool transactional;
    bool stashed;
    uint32_t sent[ACTIONS_MAX];
    size_t sent_count;
} turn;

/* Promises 1 and 2. */
static turn begin(belay_ctx *ctx, state *self, const belay_msg *msg)
{
    record *mine = ledger_record(belay_self(ctx));
    CHECK(!atomic_exchange(&mine->in_turn, true));
    CHECK(!mine->stopped);
    return (turn){.ctx = ctx,
                  .state = self,
                  .record = mine,
                  .msg = msg,
                  .random = world.seed * 1000003 + world.steps++,
                  .transactional = self->transactional};
}

static void end(const turn *t)
{
    for (size_t i = 0; i < t->sent_count && !(t->failed && t->transactional); i++) {
        entry *message = ledger_entry(t->sent[i]);
        t->record->requests += message->awaited;
        message->accepted = true;
    }
    t->record->in_turn = false;
}

/* Running out of memory fails the turn. */
static bool went_well(turn *t, belay_err err)
{
    CHECK(err != BELAY_ENOMEM || world.starved);
    if (err == BELAY_ENOMEM && !t->failed)
        t->failed = "memory";
    return err == BELAY_OK;
}

static void *got(turn *t, void *resource)
{
    went_well(t, resource ? BELAY_OK : BELAY_ENOMEM);
    return resource;
}

static bool spends_fault(uint64_t *random, unsigned times)
{
    return !world.calm && one_in(random, times) && world.faults_left-- > 0;
}

static void fail_perhaps(turn *t)
{
    if (t->failed || !spends_fault(&t->random, world.fault_one_in))
        return;
    t->failed = kinds[below(&t->random, KINDS)];
    belay_fail(t->ctx, t->failed, "on purpose");
}

bool spawn_children(belay_ctx *ctx, int parent)
{
    for (const node *child = world.nodes; child < world.nodes + world.node_count; child++) {
        belay_ref ref;
        belay_err err = child->parent != parent ? BELAY_EEXIST
                                                : belay_spawn(ctx, &child->props, child->name,
                                                              &child->index, sizeof(int), &ref);
        if (err == BELAY_ENOMEM)
            return false;
        CHECK(err == BELAY_OK || err == BELAY_EEXIST || err == BELAY_ESTOPPED);
        if (!err)
            world.refs[child->index] = ref.id;
    }
    return true;
}

typedef enum manner { POST, FORWARD, REQUEST, ASK } manner;

static belay_err ask(turn *t, belay_ref to, const belay_msg *msg, bool *accepted)
{
    const belay_msg *reply;
    belay_err err = belay_ask(t->ctx, to, msg, 3, &reply);
    entry *answer = err ? NULL : ledger_entry_of(reply);
    if (answer) {
        ledger_sight(answer, belay_self(t->ctx));
        answer->handled++;
    }
    *accepted = !err || strncmp(belay_last_error(), "no reply", strlen("no reply")) == 0;
    return err;
}

static void send_work(turn *t, belay_ref to, uint32_t type, manner how)
{
    struct {
        payload payload;
        char padding[300];
    } data = {{.hops_left = t->hops_left - (t->hops_left > 0)}, ""};
    if (!to.id || !ledger_open(belay_self(t->ctx), to, &data.payload.id))
        return;
    uint32_t padding = one_in(&t->random, 8) ? below(&t->random, 300) : below(&t->random, 2) * 8;
    belay_msg msg = {.type = type,
                     .size = (uint32_t)sizeof(payload) + padding,
                     .sender = how == FORWARD && t->msg ? t->msg->sender : (belay_ref){0},
                     .data = &data,
                     .tag = data.payload.id + 1};
    if (one_in(&t->random, 8))
        msg.buffer = got(t, belay_buffer_create(t->ctx, BELAY_TURN, 16));

    bool accepted = false;
    if (how == ASK) {
        went_well(t, ask(t, to, &msg, &accepted));
    } else if (how == REQUEST) {
        accepted = went_well(t, belay_request(t->ctx, to, &msg, below(&t->random, 6)));
        ledger_entry(data.payload.id)->awaited = accepted;
        ledger_entry(data.payload.id)->instance = t->state->instance;
    } else if (how == FORWARD || msg.buffer) {
        accepted = went_well(t, belay_post(t->ctx, to, &msg, below(&t->random, 2)));
    } else {
        accepted = went_well(t, belay_send(t->ctx, to, type, &data, msg.size));
    }
    if (accepted)
        t->sent[t->sent_count++] = data.payload.id;
}

static uint64_t timer_key(const turn *t, unsigned timer)
{
    return (uint64_t)t->state->instance * TIMER_KEYS + timer;
}

/* The timer repeats, in case its tick fails. */
static bool plan_release(turn *t)
{
    return went_well(t, belay_timer_start(t->ctx, timer_key(t, RELEASE_TIMER), 1, 1));
}

static void release(turn *t)
{
    if (went_well(t, belay_hold(t->ctx, false)) && went_well(t, belay_unstash(t->ctx)))
        went_well(t, belay_timer_cancel(t->ctx, timer_key(t, RELEASE_TIMER)));
}

static void count_cleanup(void *arg)
{
    CHECK(((record *)arg)->cleanups-- > 0);
}

static void own_something(turn *t)
{
    t->record->cleanups++;
    belay_owner owner = one_in(&t->random, 2) ? BELAY_TURN : BELAY_INSTANCE;
    void *cleanup = got(t, belay_defer(t->ctx, owner, count_cleanup, t->record));
    if (one_in(&t->random, 3))
        belay_free(t->ctx, cleanup);
}

static void move_heap(turn *t)
{
    uint64_t *moved = got(t, belay_alloc(t->ctx, BELAY_INSTANCE, sizeof *moved));
    if (!moved)
        return;
    *moved = *t->state->turns_on_heap;
    belay_free(t->ctx, t->state->turns_on_heap);
    t->state->turns_on_heap = moved;
}

static void close_descriptor(void *fd)
{
    close((int)(intptr_t)fd);
}

static void watch_descriptor(turn *t)
{
    int fd = eventfd(below(&t->random, 2), EFD_CLOEXEC);
    CHECK(fd >= 0);
    if (got(t, belay_defer(t->ctx, BELAY_INSTANCE, close_descriptor, (void *)(intptr_t)fd)))
        went_well(t, belay_fd_watch(t->ctx, fd, BELAY_READABLE));
}

static void disturb(turn *t, belay_ref target)
{
    const node *other = &world.nodes[below(&t->random, (unsigned)world.node_count)];
    belay_ref child = {world.refs[other->index]};
    unsigned how = below(&t->random, 8);
    if (how == 0)
        went_well(t, belay_stop(t->ctx, target));
    else if (how == 1)
        went_well(t, belay_drain(t->ctx, target, 1 + below(&t->random, 20)));
    else if (how <= 3)
        went_well(t, belay_send(t->ctx, target, how == 2 ? BELAY_POISON : BELAY_KILL, NULL, 0));
    else if (child.id)
        went_well(t, belay_replace(t->ctx, child, &other->other_props, NULL, 0));
}

static void act_locally(turn *t)
{
    unsigned what = below(&t->random, 16);
    uint64_t key = timer_key(t, below(&t->random, TIMERS));
    if (what < 3)
        went_well(t, belay_timer_start(t->ctx, key, below(&t->random, 4), what / 2 * 2));
    else if (what < 4)
        went_well(t, belay_timer_cancel(t->ctx, key));
    else if (what < 6 && plan_release(t))
        went_well(t, belay_hold(t->ctx, true));
    else if (what < 8 && t->msg && !t->stashed && plan_release(t))
        t->stashed = went_well(t, belay_stash(t->ctx));
    else if (what < 10)
        own_something(t);
    else if (what < 12)
        move_heap(t);
    else if (what < 13)
        went_well(t, belay_become(t->ctx, actor_receive));
    else if (what < 14)
        watch_descriptor(t);
    else if (!t->state->node->props.pool_size)
        went_well(t, spawn_children(t->ctx, t->state->node->index) ? BELAY_OK : BELAY_ENOMEM);
}

static void act(turn *t)
{
    belay_ref target = random_ref(&t->random);
    unsigned what = below(&t->random, 20);
    bool may_block = !t->transactional && !world.starved;
    if (!target.id)
        return;
    if (what < 9 && t->hops_left)
        send_work(t, target, WORK,
                  what < 5                 ? POST
                  : what < 6               ? FORWARD
                  : what < 8 || !may_block ? REQUEST
                                           : ASK);
    else if (what < 12 && t->msg && t->msg->type == WORK)
        send_work(t, t->msg->sender, ANSWER, POST);
    else if (what == 12)
        went_well(t, belay_watch(t->ctx, target, below(&t->random, 4)));
    else if (what == 13)
        went_well(t, belay_unwatch(t->ctx, target));
    else if (what == 14 && spends_fault(&t->random, 3))
        disturb(t, target);
    else if (what > 14 && t->hops_left)
        act_locally(t);
}

static void act_a_little(turn *t)
{
    for (unsigned left = below(&t->random, ACTIONS_MAX + 1); left && !world.calm; left--) {
        act(t);
        if (one_in(&t->random, 2))
            fail_perhaps(t);
    }
}

/* Promise 6. */
static void start(belay_ctx *ctx, state *self, const int *index, bool transactional)
{
    CHECK(!self->node && !self->turns);
    *self = (state){.node = &world.nodes[*index], .transactional = transactional};
    turn t = begin(ctx, self, NULL);
    CHECK(!t.record->cleanups && !t.record->owed_stop && !t.record->requests);
    t.record->node = *index + 1;
    t.record->committed = 0;
    self->instance = ++t.record->instance;
    self->turns_on_heap = got(&t, belay_alloc(ctx, BELAY_INSTANCE, sizeof(uint64_t)));
    own_something(&t);
    if (!self->node->props.pool_size && !spawn_children(ctx, *index))
        went_well(&t, BELAY_ENOMEM);
    fail_perhaps(&t);
    t.record->owed_stop = !t.failed;
    end(&t);
}

void actor_start(belay_ctx *ctx, void *self, const void *args)
{
    start(ctx, self, args, false);
}

void actor_start_transactional(belay_ctx *ctx, void *self, const void *args)
{
    start(ctx, self, args, true);
}

/* What the runtime made for one instance never reaches another, and a request has one outcome. */
static entry *check_origin(const turn *t)
{
    const belay_msg *msg = t->msg;
    if (msg->type == BELAY_TICK) {
        CHECK(msg->tag / TIMER_KEYS == t->state->instance);
    } else if (msg->type == BELAY_TERMINATED) {
        const record *watched = ledger_record(msg->sender);
        CHECK(!watched->node || watched->stopped);
    } else if (msg->tag) {
        entry *request = ledger_entry((uint32_t)msg->tag - 1);
        CHECK(request->from.id == belay_self(t->ctx).id && request->instance == t->state->instance);
        return request;
    }
    return NULL;
}

static void count_turn(turn *t)
{
    state *self = t->state;
    CHECK(!self->transactional ||
          (self->turns == t->record->committed && *self->turns_on_heap == self->turns));
    self->turns++;
    if (went_well(t, belay_journal(t->ctx, self->turns_on_heap, sizeof(uint64_t))))
        ++*self->turns_on_heap;
}

static void take_tick(turn *t)
{
    if (t->msg->tag % TIMER_KEYS == RELEASE_TIMER)
        release(t);
    else if (world.calm || one_in(&t->random, 2))
        went_well(t, belay_timer_cancel(t->ctx, t->msg->tag));
}

void actor_receive(belay_ctx *ctx, void *self, const belay_msg *msg)
{
    turn t = begin(ctx, self, msg);
    CHECK(t.record->owed_stop && t.state->instance == t.record->instance);
    entry *message = ledger_entry_of(msg), *request = check_origin(&t);
    if (request && request->awaited) {
        request->awaited = false;
        t.record->requests--;
    }
    if (message) {
        ledger_sight(message, belay_self(ctx));
        belay_ref front = t.state->node->props.pool_size ? belay_parent(ctx) : belay_self(ctx);
        CHECK(request || message->to.id == front.id || message->to.id == belay_self(ctx).id);
        t.hops_left = ((const payload *)msg->data)->hops_left;
    }
    count_turn(&t);
    if (msg->type == BELAY_TICK)
        take_tick(&t);
    act_a_little(&t);

    t.record->committed += !t.failed;
    if (message) {
        message->kind = t.failed;
        message->failed_turns = t.failed ? message->failed_turns + 1 : 0;
        message->handled += !t.failed && !t.stashed;
    }
    end(&t);
    if (t.failed && one_in(&t.random, 2))
        belay_unwind(ctx);
}

void actor_stop(belay_ctx *ctx, void *self, belay_stop_reason why, const belay_failure *cause)
{
    turn t = begin(ctx, self, NULL);
    CHECK(t.record->owed_stop && (!cause || cause->kind[0]));
    CHECK(why == BELAY_RESTARTING || belay_child_count(ctx) == 0);
    t.transactional = false;
    if (!world.calm && one_in(&t.random, 4))
        send_work(&t, random_ref(&t.random), WORK, POST);
    fail_perhaps(&t);
    t.record->owed_stop = false;
    t.record->requests = 0;
    end(&t);
}

void actor_decide(belay_ctx *ctx, void *self, const belay_case *c, belay_rule *rule)
{
    (void)self;
    uint64_t random = world.seed + world.steps++;
    int index = ledger_record(c->child)->node - 1;
    const entry *message = c->msg ? ledger_entry_of(c->msg) : NULL;
    CHECK(!message || message->failed_turns);
    if (index < 0)
        rule->decision = BELAY_RESTART;
    else if (!one_in(&random, 10))
        *rule = random_rule(&random, &world.nodes[index]);
    if (spends_fault(&random, 10))
        belay_fail(ctx, "decider", "on purpose");
}
