#include "net/engine.h"

#include "actor/turn.h"
#include "base/layout.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "observe/log.h"
#include "supervise/spawn.h"
#include "worker/alarm.h"

#include <inttypes.h>

enum { QUEUED = 1 << 15 }; /* among a waker's events */

struct belay__net_waker {
    belay__source source;
    belay__filter filter;
    belay__endpoint *endpoint; /* NULL once it is cancelled */
    _Atomic unsigned events;
    _Atomic uint32_t slots;
};

/* == Public calls == */

belay_err belay__net_enter(belay_ctx *ctx)
{
    if (!ctx)
        return belay__error(BELAY_EINVAL, "ctx: is NULL");
    const belay__runner *r = (belay__runner *)ctx;
    bool is_worker = belay__load_relaxed(ctx->cell_limit);
    if (!is_worker && !ctx->outside &&
        (r != belay__runner_current() || r->cell->spec->props.placement >= BELAY_OWN_PROCESS))
        return belay__error(BELAY_EPLACEMENT,
                            "an actor in another process or node has no endpoints");
    belay_err err = is_worker ? BELAY_OK : belay__system_check(r->system);
    if (err || (err = belay__intercept_call(ctx, NULL)) || belay__ctx_enter(ctx, false))
        return err;
    belay__ctx_leave(ctx);
    return belay__error(BELAY_ESTOPPED, "the actor was stopped by force");
}

belay_err belay__net_refuse(belay_ctx *ctx, belay_err err, const char *kind)
{
    if (ctx && err == BELAY_ENOMEM)
        return belay__out_of_memory(ctx);
    if (!ctx || ctx->outside || err == BELAY_ESTOPPED)
        return err;
    if (err != BELAY_ESYSTEM)
        kind = err == BELAY_ENOTFOUND ? "net.closed"
               : err == BELAY_EFULL   ? "net.overflow"
                                      : "net.invalid";
    belay__fail(ctx, kind, "%s", belay_last_error());
    return err;
}

belay_err belay__net_request(belay__runner *r, belay_ref to, const belay_msg *request,
                             uint64_t timeout_ms, belay__filter *filter, belay__source **answer)
{
    belay__effect effect = {.op = BELAY__OP_REQUEST,
                            .ref = to,
                            .msg = request,
                            .time_ms = timeout_ms,
                            .result = answer};
    belay_err err = belay__effect_check(&effect);
    if (!err)
        err = r->ctx.host->perform(&r->ctx, &effect);
    if (!err)
        (*answer)->filter = filter;
    return err;
}

/* == Wakers == */

void belay__poke(belay__runner *r, belay__net_waker *waker, unsigned events)
{
    /* Acquire: the envelope is free again. Pairs with the exchange in on_poked(). */
    if (!(atomic_fetch_or_explicit(&waker->events, events | QUEUED, memory_order_acq_rel) & QUEUED))
        belay__source_post(r, belay__source_retain(&waker->source));
}

static bool adopt(belay__runner *r, belay__endpoint *endpoint);

static bool on_poked(belay__runner *r, belay__filter *filter)
{
    belay__net_waker *waker = belay__container(filter, belay__net_waker, filter);
    belay__endpoint *endpoint = waker->endpoint;
    /* Release: the envelope has left the mailbox. Pairs with belay__poke. */
    unsigned events = atomic_exchange_explicit(&waker->events, 0, memory_order_acq_rel);
    if (events & BELAY__TIME_IS_UP)
        endpoint->due_ns = BELAY__NEVER;
    if (endpoint->table || adopt(r, endpoint))
        endpoint->ops->serve(r, endpoint, events & ~(unsigned)QUEUED);
    else
        belay__endpoint_free(r, endpoint);
    belay__source_release(r, &waker->source);
    return false;
}

static void view_waker(const belay__source *source, belay_msg *msg)
{
    (void)source;
    (void)msg;
}

/* Only an orphan's waker becomes a dead letter while it has an endpoint: the root has stopped. */
static void bury_waker(belay__runner *r, belay__source *source)
{
    belay__endpoint_free(r, ((belay__net_waker *)source)->endpoint);
}

static belay__net_waker *waker_create(belay__runner *r, belay_ref owner, belay__endpoint *endpoint)
{
    static const belay__source_ops ops = {
        .size = sizeof(belay__net_waker), .urgent = true, .view = view_waker, .spent = bury_waker};
    belay__net_waker *waker = belay__source_create_for(r, &ops, BELAY_READY, owner);
    if (waker) {
        waker->filter.admit = on_poked;
        waker->source.filter = &waker->filter;
        waker->endpoint = endpoint;
    }
    return waker;
}

static void waker_cancel(belay__runner *r, belay__net_waker *waker)
{
    waker->endpoint = NULL;
    belay__source_cancel(r, &waker->source);
}

/* The count of slots is relaxed throughout: it publishes nothing, and a poke follows a change that
 * matters. */
belay__net_waker *belay__slot_take(belay__net_waker *waker)
{
    atomic_fetch_add_explicit(&waker->slots, 1, memory_order_relaxed);
    belay__source_retain(&waker->source);
    return waker;
}

void belay__slot_return(belay__runner *r, belay__net_waker *waker, uint32_t limit)
{
    if (atomic_fetch_sub_explicit(&waker->slots, 1, memory_order_relaxed) == limit)
        belay__poke(r, waker, 0);
    belay__source_release(r, &waker->source);
}

uint32_t belay__slots_taken(const belay__net_waker *waker)
{
    return belay__load_relaxed(waker->slots);
}

/* == Descriptors and time == */

static void on_edge(belay__runner *r, belay__poll *poll, unsigned events)
{
    const belay__descriptor *descriptor = belay__container(poll, belay__descriptor, poll);
    belay__poke(r, descriptor->waker, events | descriptor->meaning);
}

static belay_err start_polling(belay__runner *r, const belay__endpoint *endpoint,
                               belay__descriptor *descriptor)
{
    descriptor->poll = (belay__poll){.fd = descriptor->poll.fd, .fire = on_edge};
    descriptor->waker = endpoint->waker;
    belay_err err = belay__poll_add(r, &descriptor->poll);
    if (err)
        descriptor->waker = NULL;
    else
        belay__poll_arm(r, &descriptor->poll, descriptor->events | BELAY__HANGUP | BELAY__EDGES);
    return err;
}

static void stop_polling(belay__runner *r, belay__descriptor *descriptor)
{
    if (descriptor->waker)
        belay__poll_remove(r->system, &descriptor->poll);
    descriptor->waker = NULL;
}

belay_err belay__descriptor_open(belay__runner *r, belay__endpoint *endpoint,
                                 belay__descriptor *descriptor, int fd, unsigned events)
{
    descriptor->poll.fd = fd;
    descriptor->events = events;
    descriptor->next = endpoint->descriptors;
    endpoint->descriptors = descriptor;
    return start_polling(r, endpoint, descriptor);
}

void belay__descriptor_close(belay__runner *r, belay__endpoint *endpoint,
                             belay__descriptor *descriptor)
{
    if (!descriptor->events)
        return;
    belay__descriptor **link = &endpoint->descriptors;
    while (*link != descriptor)
        link = &(*link)->next;
    *link = descriptor->next;
    stop_polling(r, descriptor);
    belay__close(descriptor->poll.fd);
    descriptor->events = 0;
}

static void on_alarm(belay__runner *r, belay__alarm *alarm)
{
    belay__poke(r, belay__container(alarm, belay__endpoint, alarm)->waker, BELAY__TIME_IS_UP);
}

static void set_alarm(belay__runner *r, belay__endpoint *endpoint, uint64_t due_ns)
{
    endpoint->due_ns = due_ns;
    belay__alarm_set(r, &endpoint->alarm, due_ns);
}

void belay__endpoint_wake_by(belay__runner *r, belay__endpoint *endpoint, uint64_t due_ns)
{
    if (due_ns < endpoint->due_ns)
        set_alarm(r, endpoint, due_ns);
}

/* == An instance's endpoints == */

static void leave_table(belay__endpoint *endpoint)
{
    if (!endpoint->table)
        return;
    *endpoint->link = endpoint->next;
    if (endpoint->next)
        endpoint->next->link = endpoint->link;
    if (endpoint->has_key)
        belay__map_remove(&endpoint->table->by_key, &endpoint->node);
    endpoint->has_key = false;
    endpoint->table = NULL;
}

void belay__endpoint_free(belay__runner *r, belay__endpoint *endpoint)
{
    if (endpoint->table) /* otherwise it was cancelled when the endpoint left */
        set_alarm(r, endpoint, BELAY__NEVER);
    endpoint->ops->destroy(r, endpoint);
    leave_table(endpoint);
    waker_cancel(r, endpoint->waker);
    belay__cache_free(&r->ctx.cache, endpoint, endpoint->ops->size);
}

static bool linger(belay__runner *r, belay__endpoint *endpoint)
{
    belay__net_waker *waker = waker_create(r, r->system->root, endpoint);
    if (!waker)
        return false;
    set_alarm(r, endpoint, BELAY__NEVER);
    for (belay__descriptor *each = endpoint->descriptors; each; each = each->next)
        stop_polling(r, each);
    leave_table(endpoint);
    waker_cancel(r, endpoint->waker);
    endpoint->waker = waker;
    endpoint->is_orphan = true;
    belay__poke(r, waker, BELAY_READABLE | BELAY_WRITABLE | BELAY__HANGUP);
    return true;
}

static void end_table(belay__runner *r, belay__attachment *attachment)
{
    belay__endpoints *table = (belay__endpoints *)attachment;
    for (belay__endpoint *endpoint; (endpoint = table->first);) {
        endpoint->is_closed = true;
        if (endpoint->is_orphan || endpoint->ops->close(r, endpoint, true) || !linger(r, endpoint))
            belay__endpoint_free(r, endpoint);
    }
    belay__map_clear(&table->by_key, belay__allocator_of(r->system));
    belay__cache_free(&r->ctx.cache, table, sizeof *table);
}

static void note_request(belay__map_node *node, void *found)
{
    *(bool *)found |= belay__container(node, belay__source, node)->envelope.type == BELAY_NO_REPLY;
}

static bool is_table_busy(const belay__runner *r, const belay__attachment *attachment)
{
    const belay__endpoints *table = (const belay__endpoints *)attachment;
    for (const belay__endpoint *endpoint = table->first; endpoint; endpoint = endpoint->next)
        if (endpoint->ops->is_busy && endpoint->ops->is_busy(endpoint))
            return true;
    bool has_request = false;
    if (table->serves_client)
        belay__map_each(&r->cell->instance->sources, note_request, &has_request);
    return has_request;
}

static bool join_table(belay__runner *r, belay__cell *cell, belay__endpoint *endpoint)
{
    belay__cell *running = r->cell;
    r->cell = cell; /* which may be a child that has not been launched */
    belay__instance *instance = belay__instance_get(r);
    r->cell = running;
    belay__endpoints *table = instance ? (belay__endpoints *)instance->attachment : NULL;
    if (instance && !table && (table = belay__cache_zalloc(&r->ctx.cache, sizeof *table))) {
        table->attachment = (belay__attachment){.end = end_table, .is_busy = is_table_busy};
        instance->attachment = &table->attachment;
    }
    if (!table)
        return false;
    endpoint->table = table;
    endpoint->next = table->first;
    endpoint->link = &table->first;
    if (table->first)
        table->first->link = &endpoint->next;
    table->first = endpoint;
    return true;
}

static bool adopt(belay__runner *r, belay__endpoint *endpoint)
{
    if (!join_table(r, r->cell, endpoint))
        return false;
    for (belay__descriptor *each = endpoint->descriptors; each; each = each->next)
        if (start_polling(r, endpoint, each))
            return false;
    return true;
}

void *belay__endpoint_create(belay__runner *r, belay__cell *cell, const belay__endpoint_ops *ops)
{
    belay__endpoint *endpoint = belay__cache_zalloc(&r->ctx.cache, ops->size);
    if (!endpoint)
        return NULL;
    endpoint->ops = ops;
    endpoint->alarm.fire = on_alarm;
    endpoint->due_ns = BELAY__NEVER;
    endpoint->waker = waker_create(r, belay__cell_ref(cell), endpoint);
    if (endpoint->waker && join_table(r, cell, endpoint))
        return endpoint;
    if (endpoint->waker)
        waker_cancel(r, endpoint->waker);
    belay__cache_free(&r->ctx.cache, endpoint, ops->size);
    return NULL;
}

void belay__endpoint_name(belay__runner *r, belay__endpoint *endpoint, uint64_t key, bool findable)
{
    endpoint->node.key = key;
    endpoint->has_key = findable;
    if (findable)
        belay__map_add(&endpoint->table->by_key, belay__allocator_of(r->system), &endpoint->node);
}

belay__endpoint *belay__endpoint_find(belay__runner *r, uint64_t key)
{
    belay__endpoints *table = belay__endpoints_of(r);
    if (!table)
        return NULL;
    belay__endpoint *found = table->first;
    if (found && found->has_key && found->node.key == key && !found->is_closed)
        return found;
    found = NULL;
    for (belay__map_node *node = belay__map_find(&table->by_key, key);
         node && (!found || found->is_closed); node = belay__map_find_next(node))
        found = belay__container(node, belay__endpoint, node);
    return found;
}

belay_err belay__key_check(belay__runner *r, uint64_t key)
{
    if (key == BELAY_CLIENT)
        return belay__error(BELAY_EINVAL, "key: BELAY_CLIENT is for accepted connections");
    const belay__endpoint *endpoint = belay__endpoint_find(r, key);
    if (endpoint && !endpoint->is_closed)
        return belay__error(BELAY_EEXIST, "key: %" PRIu64 " is open already", key);
    return BELAY_OK;
}

/* == Opening and closing, as effects == */

static void commit_open(belay__runner *r, const belay__prepared *effect)
{
    belay__endpoint *endpoint = effect->object;
    if (r->ctx.outside) /* it may not look at its mailbox for a long time */
        endpoint->ops->serve(r, endpoint, 0);
    else
        belay__poke(r, endpoint->waker, 0);
}

/* Later effects of the turn refer to the endpoint, so it is freed only when it is next served. */
static void abort_open(belay__runner *r, const belay__prepared *effect)
{
    belay__endpoint *endpoint = effect->object;
    endpoint->is_closed = true;
    if (endpoint->has_key)
        belay__map_remove(&endpoint->table->by_key, &endpoint->node);
    endpoint->has_key = false;
    endpoint->ops->close(r, endpoint, false);
    belay__poke(r, endpoint->waker, 0);
}

belay_err belay__endpoint_open(belay__runner *r, belay__endpoint *endpoint, uint64_t key)
{
    static const belay__effect_ops ops = {commit_open, abort_open};
    belay__endpoint_name(r, endpoint, key, true);
    return belay__net_stage(r, &ops, endpoint);
}

static void commit_close(belay__runner *r, const belay__prepared *effect)
{
    belay__endpoint *endpoint = effect->object;
    if (endpoint->ops->close(r, endpoint, false))
        belay__endpoint_free(r, endpoint);
}

static void abort_close(belay__runner *r, const belay__prepared *effect)
{
    (void)r;
    belay__endpoint *endpoint = effect->object;
    endpoint->is_closed = !endpoint->has_key;
}

belay_err belay_net_close(belay_ctx *ctx, uint64_t key)
{
    static const belay__effect_ops ops = {commit_close, abort_close};
    belay_err err = belay__net_enter(ctx);
    if (err)
        return belay__net_refuse(ctx, err, NULL);
    belay__endpoint *endpoint = belay__endpoint_find((belay__runner *)ctx, key);
    if (endpoint && !endpoint->is_closed) {
        endpoint->is_closed = true;
        err = belay__net_stage((belay__runner *)ctx, &ops, endpoint);
    }
    belay__net_leave(ctx);
    return belay__net_result(ctx, err, NULL);
}

/* == The running actor == */

void belay__owner_fail(belay__runner *r, const belay_failure *failure)
{
    belay__turn_open(r, NULL);
    belay__fail_with(&r->ctx, failure);
    belay__turn_finish(r);
    belay__actor_wake(r, belay__cell_ref(r->cell)); /* it may have its verdict already */
}

void belay__owner_drain(belay__runner *r)
{
    if (!belay__owner_is_draining(r))
        belay__direct(r, belay__cell_ref(r->cell), BELAY__DIRECTIVE_DRAIN);
}

void belay__owner_hold(belay__runner *r, bool hold)
{
    /* Without memory for that, output_max_bytes is the only bound. */
    if (!r->ctx.outside && (hold ? belay__extra_get(r) : r->cell->extra))
        belay__mail_hold(r, BELAY__HOLD_OUTPUT, hold);
}

void belay__owner_take_next(belay__runner *r, belay__source *source)
{
    belay__mail_return(r, belay__envelopes_of(&source->envelope));
}

void belay__owner_warn(belay__runner *r, const char *what, const char *why)
{
    belay__log_here(r, BELAY_WARN, "%s: %s", what, why);
}

size_t belay__owner_call(belay__runner *r, belay_frame_size_fn *frame_size, const char *bytes,
                         size_t size)
{
    r->envelope = NULL;
    r->ctx.msg.type = BELAY_FRAME;
    belay__ctx_leave(&r->ctx);
    size_t result = frame_size(bytes, size);
    belay__ctx_enter(&r->ctx, true);
    return result;
}

/* == A listener's children == */

belay_err belay__client_spec(belay__runner *r, uint64_t layout, const belay_props *props,
                             belay__spec **spec)
{
    /* A restart stops a temporary actor, and is logged as routine, within the rate limit. The
     * wrapper is read in the caller's layout, which may be longer than ours. */
    enum { LAYOUT_MAX = 512 };
    static const union {
        belay_rule rule;
        char zeros[LAYOUT_MAX];
    } routine = {.rule = {.kind = "net", .decision = BELAY_RESTART}};
    static const union {
        belay_strategy strategy;
        char zeros[LAYOUT_MAX];
    } wrapper = {.strategy = {.rules = &routine.rule, .rule_count = 1}};

    belay_props own;
    belay_err err = belay__layout_read(&own, sizeof own, props,
                                       belay__layout_size(layout, BELAY__PROPS), "props");
    if (err)
        return err;
    if (own.pool_size || own.placement >= BELAY_OWN_PROCESS)
        return belay__error(BELAY_EINVAL, "props: a connection needs one actor in this process");
    own.temporary = true;
    if (!own.wrapper)
        own.wrapper = &wrapper.strategy;
    return belay__spec_get(r, (layout & ~UINT64_C(0xffff)) | sizeof own, &own, spec);
}

belay_err belay__client_prepare(belay__runner *r, belay__spec *spec, const void *args,
                                size_t args_size, belay__cell **child)
{
    return belay__spawn_from_spec(r, spec, args, args_size, child);
}

static void view_accepted(const belay__source *source, belay_msg *msg)
{
    msg->tag = source->node.key;
}

belay_err belay__client_launch(belay__runner *r, belay__cell *child, belay__endpoint *connection,
                               uint64_t listener_key)
{
    static const belay__source_ops ops = {
        .size = sizeof(belay__source), .stashable = true, .view = view_accepted};
    belay__source *notice =
        connection ? belay__source_create_for(r, &ops, BELAY_ACCEPTED, belay__cell_ref(r->cell))
                   : NULL;
    if (!notice) {
        if (connection)
            belay__endpoint_free(r, connection);
        if (child->instance && child->instance->attachment)
            end_table(r, child->instance->attachment);
        belay__spawn_abort(r, child);
        return belay__no_memory();
    }
    connection->table->serves_client = true;
    belay__endpoint_name(r, connection, BELAY_CLIENT, true);
    belay__poke(r, connection->waker, 0);
    notice->node.key = listener_key;
    notice->envelope.sender = belay__cell_ref(child);
    belay__source_post(r, notice);
    belay__spawn_commit(r, child);
    return BELAY_OK;
}
