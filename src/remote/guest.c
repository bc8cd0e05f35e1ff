/* Most effects are sent on without waiting. One that has a result is a question: the guest drops
 * the turns that are queued ahead of the answer, and so must halt. It also halts after an effect
 * that bears on which message comes next, which only the host can work out. */
#include "remote/guest.h"

#include "base/error.h"
#include "os/pages.h"
#include "os/thread.h"
#include "remote/op.h"

typedef belay__guest guest;

/* == Effects == */

static belay_err ask_host(guest *g, belay__wire *question, uint64_t *value)
{
    question->head.flags |= BELAY__WIRE_QUESTION;
    belay_err err = g->link->ops->send(g->link, question);
    if (err)
        return err;
    g->is_halted = true;
    for (belay__arrival arrival; g->link->ops->next(g->link, &arrival);) {
        const belay__wire *answer = &arrival.wire;
        if (answer->head.kind != BELAY__WIRE_ANSWER)
            continue;
        if (answer->head.options)
            return belay__error(answer->head.options, "%s", belay__wire_text(answer));
        *value = answer->head.key;
        return BELAY_OK;
    }
    return belay__error(BELAY_ESTOPPED, "the host is gone");
}

static belay__wire describe(const belay__effect *effect)
{
    belay__wire wire = {.head = {.kind = BELAY__WIRE_EFFECT,
                                 .op = (uint16_t)effect->op,
                                 .options = effect->flags,
                                 .key = effect->key,
                                 .ref = effect->ref,
                                 .time_ms = effect->time_ms,
                                 .period_ms = effect->period_ms}};
    if (effect->text) {
        wire.data = effect->text;
        wire.head.size = (uint32_t)strnlen(effect->text, BELAY__WIRE_TEXT_MAX) + 1;
    } else if (effect->msg) {
        belay__wire_carry(&wire, effect->msg);
    }
    return wire;
}

static belay_err stash(guest *g, belay__wire *question)
{
    if (g->hook != BELAY__HOOK_RECEIVE || g->is_stashing)
        return belay__error(BELAY_EINVAL, "there is no message left to stash");
    belay_err err = ask_host(g, question, &(uint64_t){0});
    g->is_stashing = !err;
    return err;
}

static belay_err perform(belay_ctx *ctx, const belay__effect *effect)
{
    guest *g = (guest *)ctx;
    belay__op_rules rules = belay__op_rules_of(effect->op);
    if (rules.refusal)
        return belay__error(BELAY_EPLACEMENT, "%s", rules.refusal);
    belay__wire wire = describe(effect);
    if (ctx->transaction && !rules.is_immediate)
        wire.head.flags |= BELAY__WIRE_STAGED;
    g->is_halted |= rules.halts;
    if (!rules.is_question)
        return g->link->ops->send(g->link, &wire);
    if (effect->op == BELAY__OP_STASH)
        return stash(g, &wire);
    if (effect->op != BELAY__OP_LOOKUP)
        return ask_host(g, &wire, &(uint64_t){0});
    if (wire.head.size > BELAY__WIRE_TEXT_MAX)
        return belay__error(BELAY_ENOTFOUND, "path: is longer than any actor's");
    return ask_host(g, &wire, &((belay_ref *)effect->result)->id);
}

static uint64_t query(belay_ctx *ctx, belay__query what)
{
    guest *g = (guest *)ctx;
    uint64_t now_ns = 0;
    switch (what) {
    case BELAY__SELF:
        return g->self.id;
    case BELAY__PARENT:
        return g->parent.id;
    case BELAY__POOL_INDEX:
        return g->pool_index;
    case BELAY__CHILD_COUNT:
        break;
    case BELAY__NOW_NS:
        if (!g->is_virtual)
            return belay__clock_ns();
        ask_host(g, &(belay__wire){.head.kind = BELAY__WIRE_CLOCK}, &now_ns);
        return now_ns;
    }
    return 0;
}

static belay__instance *instance_of(belay_ctx *ctx)
{
    return &((guest *)ctx)->instance;
}

/* == Calls == */

static void end_instance(guest *g)
{
    belay__instance_end(&g->ctx, &g->instance);
    belay__free(&g->heap.allocator, g->state);
    belay__free(&g->heap.allocator, g->args);
    g->state = g->args = NULL;
    g->is_alive = false;
}

static bool begin_instance(guest *g, const belay__wire *start)
{
    const belay__allocator *allocator = &g->heap.allocator;
    size_t size = g->props->state_size;
    g->instance = (belay__instance){.receive = g->props->receive};
    g->state = size ? belay__zalloc(allocator, size) : NULL;
    g->args = start->head.size ? belay__malloc(allocator, start->head.size) : NULL;
    if (g->args)
        memcpy(g->args, start->data, start->head.size);
    g->is_alive = true;
    return (g->state || !size) && (g->args || !start->head.size);
}

static void run(guest *g, belay__call *call)
{
    g->hook = call->hook;
    call->state = g->state;
    bool is_transaction = g->props->transactional && call->hook != BELAY__HOOK_STOP;
    if (call->hook == BELAY__HOOK_STOP)
        belay__instance_commit(&g->ctx, &g->instance);
    if (!is_transaction || belay__turn_begin(&g->ctx, &g->instance, g->state, g->props->state_size))
        belay__turn_call(&g->ctx, call);
}

static belay_err report(guest *g, uint64_t turn, bool failed)
{
    g->is_halted |= failed;
    g->plain_done.head.turn = turn;
    if (!g->is_halted)
        return g->link->ops->send(g->link, &g->plain_done);
    belay__wire done = g->plain_done;
    done.head.flags = BELAY__WIRE_HALTS | (g->is_stashing ? BELAY__WIRE_STASHED : 0);
    done.head.size = failed ? sizeof g->ctx.failure : 0;
    done.data = &g->ctx.failure;
    g->is_stashing = false;
    return g->link->ops->send(g->link, &done);
}

/* Having no children to wait for, an instance ends as soon as its last callback has. */
static belay_err finish_hook(guest *g, uint64_t turn, bool is_last)
{
    bool failed = belay__turn_end(&g->ctx);
    if (failed || is_last)
        end_instance(g);
    return report(g, turn, failed);
}

static belay_err on_start(guest *g, const belay__wire *start)
{
    uint64_t turn = start->head.turn;
    g->self = start->head.ref;
    g->parent = start->head.sender;
    g->pool_index = start->head.options;
    g->is_virtual = start->head.flags & BELAY__WIRE_VIRTUAL;
    bool has_memory = begin_instance(g, start);
    g->link->ops->begin(g->link, turn);
    if (has_memory)
        run(g, &(belay__call){
                   .hook = BELAY__HOOK_START,
                   .start = {g->props->start, g->args, start->head.size, g->props->state_size}});
    else
        belay__out_of_memory(&g->ctx);
    return finish_hook(g, turn, false);
}

static belay_err on_stop(guest *g, const belay__wire *stop)
{
    uint64_t turn = stop->head.turn;
    belay_failure cause;
    if (stop->head.size)
        memcpy(&cause, stop->data, sizeof cause);
    g->link->ops->begin(g->link, turn);
    run(g, &(belay__call){.hook = BELAY__HOOK_STOP,
                          .stop = {g->props->stop, (belay_stop_reason)stop->head.options,
                                   stop->head.size ? &cause : NULL}});
    return finish_hook(g, turn, true);
}

static belay_err on_turn(guest *g, const belay__arrival *arrival)
{
    const belay__wire_head *head = &arrival->wire.head;
    if (head->flags & BELAY__WIRE_FIRST)
        g->is_halted = false;
    if (g->is_halted || !g->link->ops->begin(g->link, head->turn)) {
        g->is_halted = true;
        return BELAY_OK;
    }
    /* The data is copied, because reading the answer to a question reuses the link's memory. */
    belay_ctx *ctx = &g->ctx;
    bool is_small = head->size <= sizeof g->small_data && !belay__cache_is_checked(&ctx->cache);
    void *data =
        is_small ? g->small_data : belay__malloc(&g->heap.allocator, belay__max(head->size, 1));
    bool has_buffer = head->flags & BELAY__WIRE_BUFFER;
    belay__shared *shared = has_buffer ? belay__arrival_buffer(arrival, &g->heap.allocator) : NULL;
    if (data && (shared || !has_buffer)) {
        belay__copy(data, arrival->wire.data, head->size);
        ctx->msg = (belay_msg){.type = head->type,
                               .size = head->size,
                               .sender = head->sender,
                               .data = data,
                               .buffer = shared ? &shared->view.buffer : NULL,
                               .tag = head->key};
        run(g, &(belay__call){.hook = BELAY__HOOK_RECEIVE, .receive = g->instance.receive});
    } else {
        belay__out_of_memory(ctx);
    }
    bool failed = belay__turn_end(ctx);
    if (shared)
        belay__shared_release(shared);
    if (!is_small)
        belay__free(&g->heap.allocator, data);
    return report(g, head->turn, failed);
}

belay_err belay__guest_step(belay__guest *g, const belay__arrival *arrival)
{
    const belay__wire_head *head = &arrival->wire.head;
    if (head->flags & BELAY__WIRE_ROLL_BACK)
        belay__instance_roll_back(&g->ctx, &g->instance);
    if (head->kind == BELAY__WIRE_TURN && g->is_alive)
        return on_turn(g, arrival);
    if (head->kind == BELAY__WIRE_START && !g->is_alive)
        return on_start(g, &arrival->wire);
    if (head->kind == BELAY__WIRE_STOP && g->is_alive)
        return on_stop(g, &arrival->wire);
    if (head->kind != BELAY__WIRE_HALT)
        return belay__error(BELAY_EINVAL, "the host sent record %u out of order", head->kind);
    g->is_halted = true;
    return g->link->ops->send(
        g->link, &(belay__wire){.head = {.kind = BELAY__WIRE_HALTED, .turn = head->turn}});
}

void belay__guest_open(belay__guest *g, belay__guest_link *link, const belay_props *props)
{
    static const belay__host host = {perform, query, instance_of, NULL};
    *g = (guest){.ctx = {.host = &host, .cache.heap = &g->heap}, .link = link, .props = props};
    g->heap.mode = belay__memory_is_checked() ? BELAY__HEAP_CHECKED : BELAY__HEAP_CACHED;
    g->plain_done.head.kind = BELAY__WIRE_DONE;
}

void belay__guest_close(belay__guest *g)
{
    end_instance(g);
    belay__ctx_close(&g->ctx);
}

belay_err belay__guest_run(belay__guest_link *link, const belay_props *props)
{
    guest g;
    belay__guest_open(&g, link, props);
    belay_err err = BELAY_OK;
    for (belay__arrival arrival; !err && link->ops->next(link, &arrival);)
        err = belay__guest_step(&g, &arrival);
    belay__guest_close(&g);
    return err == BELAY_ESTOPPED ? BELAY_OK : err;
}
