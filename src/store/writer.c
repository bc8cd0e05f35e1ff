/* The writer: the one actor that reaches the database. It works in cycles:
 *
 *     take the open commit, its output and the loads; commit; let the output go; load; scan
 *
 * A failure is the actor's own, so its supervisor decides when it goes on. The cycle is kept in the
 * store, and the next instance sends the same bytes again. No output leaves before its commit has
 * succeeded, or, if nothing was written, before a check of the fence that began after its turn. */
#include "store/engine.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/random.h>

enum { IDLE_PERIOD_MS = 500, KEEP_BYTES = 16 << 20 };

/* == Output == */

static void send_one(belay__store *store, belay_ctx *ctx, const belay__mail *mail)
{
    belay__message message = belay__mail_message(mail);
    belay_msg msg = {.type = message.type,
                     .size = (uint32_t)message.data.size,
                     .sender =
                         mail->sender.id ? mail->sender : belay__store_ref(store, message.sender),
                     .data = message.data.data};
    belay_buffer *buffer = NULL;
    if (message.has_buffer) {
        msg.buffer = buffer = belay_buffer_create(ctx, BELAY_TURN, message.buffer.size);
        if (!buffer)
            return;
        belay__put_slice(buffer->data, message.buffer);
    }
    if (mail->is_request) {
        /* The answer comes to /store, and its tag says where it has to go. */
        msg.tag = msg.sender.id;
        belay_no_reply no_reply = {.error = belay_request(ctx, mail->to, &msg, mail->timeout_ms)};
        if (no_reply.error)
            belay_send(ctx, msg.sender, BELAY_NO_REPLY, &no_reply, sizeof no_reply);
    } else {
        belay_post(ctx, mail->to, &msg, BELAY_NO_WAIT);
    }
    belay_free(ctx, buffer);
}

void belay__output_send(belay__store *store, belay_ctx *ctx, belay__mail_queue *output)
{
    for (belay__mail *mail; (mail = belay__mail_pop(output)); free(mail))
        send_one(store, ctx, mail);
}

/* A request must outlive the writer's restarts, so /store makes it. To keep the order, all output
 * goes that way while some does. */
static void let_output_go(belay__store *store, belay_ctx *ctx)
{
    belay__mail_queue output = {0};
    belay__store_lock(store);
    belay__mail_join(&output, &store->gated);
    store->taken_bytes = 0;
    if (output.last && (store->cycle.has_request || store->is_relaying)) {
        belay__mail_join(&store->relayed, &output);
        store->is_relaying = true;
        belay__wake_clock(store);
    }
    belay__store_unlock(store, ctx);
    belay__output_send(store, ctx, &output);
}

void belay__output_drop(belay__store *store, belay__mail_queue *output)
{
    for (belay__mail *mail; (mail = belay__mail_pop(output));) {
        belay_ref entity = mail->sender;
        if (belay__engine_is_ask(mail->to))
            mail->sender = mail->to;
        mail->is_lost = true;
        belay__bury(store, mail, entity, NULL);
    }
}

/* == Beginning afresh == */

static uint64_t new_process_id(const belay__store *store)
{
    uint64_t id = belay__store_process(store) + belay__engine_now_ns(store->system);
    if (belay__engine_is_seeded(store->system) && store->is_in_memory)
        return belay__store_process(store) + 1;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        id = belay__random(&id) ^ belay__engine_wall_ms(NULL);
    return id | 1;
}

void belay__writer_forget(belay__store *store)
{
    belay__cycle *cycle = &store->cycle;
    belay__loads_clear(store);
    belay__output_drop(store, &store->gated);
    belay__output_drop(store, &store->output);
    belay__unanswered_end(store, NULL, NULL, true);
    belay__entities_forget(store);
    cycle->tuples.size = store->commit.size = store->output_bytes = store->taken_bytes = 0;
    cycle->is_taken = false;
    store->cycles_done = store->cycles_taken;
    store->mail_scan = store->wait_scan = (belay__scan){0};
}

belay__db_status belay__writer_claim(belay__store *store, belay_ctx *ctx)
{
    belay__backend *backend = store->backend;
    belay__fence before;
    uint64_t process = new_process_id(store);
    belay__db_status status = store->cluster ? store->cluster_ops->join(store, process, &before)
                                             : backend->ops->claim(backend, process, &before);
    if (status)
        return status;
    if (!store->trail.file && !belay__trail_open(&store->trail, backend->trail_path))
        return belay__store_no_memory(store);
    belay__store_lock(store);
    belay__writer_forget(store);
    belay__store_relaxed(store->process, process);
    if (belay__load_relaxed(store->number) < before.totals.number)
        belay__store_relaxed(store->number, before.totals.number);
    store->epoch = before.epoch + 1;
    store->totals = before.totals;
    store->idle_ms = 0;
    store->cycle.commit = (belay__commit){.process = process,
                                          .epoch = store->epoch,
                                          .sequence = before.sequence,
                                          .is_node = store->cluster};
    store->cycle.is_rewound = store->cycle.is_evicted = false;
    belay__trail_begin(&store->trail, &before, process);
    if (store->cluster)
        store->cluster_ops->reset(store);
    belay__store_unlock(store, ctx);
    return BELAY__DB_OK;
}

/* == A cycle == */

static bool has_work(const belay__store *store)
{
    return store->commit.size || store->output.last || store->to_load.first ||
           store->has_cluster_work;
}

static void take(belay__store *store, bool is_last)
{
    belay__cycle *cycle = &store->cycle;
    belay__commit *commit = &cycle->commit;
    commit->now_ms = belay__engine_wall_ms(store->system);
    cycle->is_idle_due = !is_last && commit->now_ms >= store->idle_ms;
    if (store->cluster)
        store->cluster_ops->begin_cycle(store, cycle->is_idle_due);
    for (belay__kind *kind = store->kinds; kind; kind = kind->next)
        belay__route_to_singleton(kind);
    bool was_full = belay__commit_is_full(store);
    belay__builder_clear(&cycle->tuples, KEEP_BYTES);
    belay__builder taken = store->commit;
    store->commit = cycle->tuples;
    cycle->tuples = taken;
    belay__mail_join(&store->gated, &store->output);
    store->taken_bytes = taken.size + store->output_bytes;
    store->output_bytes = 0;
    cycle->has_request = store->has_request;
    store->has_request = false;
    store->cycles_taken++;

    commit->tuples = belay__builder_slice(&taken);
    commit->is_last = is_last;
    commit->is_check = taken.size == 0 && !is_last;
    commit->sequence += !commit->is_check;
    commit->totals = store->totals;
    commit->totals.number = belay__load_relaxed(store->number);
    cycle->is_taken = true;
    cycle->is_committed = commit->is_check && !store->gated.last && !cycle->is_idle_due;
    if (cycle->is_idle_due)
        store->idle_ms = store->is_in_memory ? BELAY__NEVER_MS : commit->now_ms + IDLE_PERIOD_MS;

    cycle->sweep_ms =
        belay__entities_sweep(store, commit->now_ms, belay__engine_draws_sleep(store));
    belay__loads_take(store);
    belay__scans_take(store, commit->now_ms);
    for (belay__kind *kind = store->kinds; was_full && kind; kind = kind->next)
        if (kind->runnable.first)
            belay__wake_worker(kind);
}

/* Each of these returns false after it has failed the writer's turn. */
static bool check(belay__store *store, belay_ctx *ctx, belay__db_status status)
{
    if (status)
        belay__fail(ctx,
                    status == BELAY__DB_OUTAGE || status == BELAY__DB_TIMEOUT ? "store.outage"
                                                                              : "store.refused",
                    "%s: %s", store->name, store->backend->error.text);
    return !status;
}

static bool fail_rewound(belay__store *store, belay_ctx *ctx)
{
    store->cycle.is_rewound = true;
    belay__fail(ctx, "store.rewound",
                "%s has lost commits that were acknowledged; to go on with it as it is, run "
                "`belay-store DATABASE accept`",
                store->name);
    return false;
}

static bool is_out(belay__store *store, belay_ctx *ctx, const char *what)
{
    bool is_drawn = belay__engine_draws_fault(store, what);
    if (is_drawn)
        belay__fail(ctx, "store.outage", "%s", what);
    return is_drawn;
}

/* Acts on a ruling against the process, and returns false. A node joins again only after
 * the backoff, which may be longer than a lease. */
static bool give_way(belay__store *store, belay_ctx *ctx, belay__ruling ruling)
{
    store->cycle.is_committed = false;
    if (ruling == BELAY__REWOUND)
        return fail_rewound(store, ctx);
    store->cycle.is_evicted = store->cluster;
    if (!store->cluster)
        belay__fail(ctx, "store.deposed", "another process has taken %s over", store->name);
    else
        belay__fail(ctx, "store.evicted", "this node was taken for dead, and joins again");
    return false;
}

static bool commit(belay__store *store, belay_ctx *ctx)
{
    belay__backend *backend = store->backend;
    belay__cycle *cycle = &store->cycle;
    belay__ruling ruling;
    uint64_t began_ns = belay__engine_now_ns(store->system);
    if (is_out(store, ctx, "the database is down") ||
        !check(store, ctx, backend->ops->commit(backend, &cycle->commit, &ruling)) ||
        is_out(store, ctx, "the outcome of a commit is unknown"))
        return false;
    if (ruling == BELAY__REWOUND || ruling == BELAY__DEPOSED)
        return give_way(store, ctx, ruling);
    cycle->is_committed = true;
    cycle->is_rewound = false;
    cycle->commit_ns = belay__engine_now_ns(store->system) - began_ns;
    return true;
}

/* For the test kit. A power cut also loses the trail, but three in a row would blame a message. */
static bool dies(belay__store *store, belay_ctx *ctx, const char *what, bool may_lose_trail)
{
    if (!belay__engine_draws_fault(store, what))
        return false;
    if (may_lose_trail && ++store->cycle.power_cuts < BELAY__DEATHS_MAX)
        belay__trail_lose(&store->trail);
    check(store, ctx, belay__writer_claim(store, ctx));
    return true;
}

static bool finish(belay__store *store, belay_ctx *ctx)
{
    belay__backend *backend = store->backend;
    belay__cycle *cycle = &store->cycle;
    if (!cycle->is_committed) {
        if (dies(store, ctx, "the process dies before a commit", true))
            return true;
        if (!commit(store, ctx))
            return false;
        if (dies(store, ctx, "the process dies after a commit", false))
            return true;
    }
    let_output_go(store, ctx);
    belay__db_status status = BELAY__DB_OK;
    if (!cycle->commit.is_last) {
        status = belay__loads_finish(store, ctx);
        if (!status)
            status = belay__scans_run(store, ctx);
        if (!status && cycle->is_idle_due)
            status = belay__commands_run(store, ctx);
    }
    belay__ruling ruling = BELAY__IN_ORDER;
    if (!status && store->cluster)
        status = store->cluster_ops->end_cycle(store, ctx, &ruling);
    if (!status)
        status = backend->ops->maintain(backend, &cycle->commit, cycle->is_idle_due);
    /* Commands must not be read again before the commit that has their deletion. */
    cycle->is_idle_due = false;
    if (ruling != BELAY__IN_ORDER)
        return give_way(store, ctx, ruling);
    cycle->is_taken = status;
    /* The next connection may lead to a database that has lost this commit. */
    cycle->is_committed = !status;
    return check(store, ctx, status);
}

/* Waits a moment for a turn that is about to run, which is cheaper than being woken for it. */
static void await_work(belay__store *store, belay_ctx *ctx)
{
    enum { PATIENCE_NS = 50000 };
    uint64_t began_ns = belay__engine_now_ns(store->system);
    while (store->busy_count && !has_work(store) && !belay__engine_is_seeded(store->system) &&
           belay__engine_now_ns(store->system) - began_ns < PATIENCE_NS) {
        belay__store_unlock(store, ctx);
        sched_yield();
        belay__store_lock(store);
    }
}

static bool run_cycle(belay__store *store, belay_ctx *ctx, bool is_last)
{
    belay__backend *backend = store->backend;
    belay__cycle *cycle = &store->cycle;
    if (!check(store, ctx, backend->ops->connect(backend)))
        return false;
    bool is_accepted = false;
    if (cycle->is_rewound && !check(store, ctx, belay__commands_find_accept(store, &is_accepted)))
        return false;
    if (is_accepted || cycle->is_evicted)
        return check(store, ctx, belay__writer_claim(store, ctx));
    if (!cycle->is_taken) {
        belay__store_lock(store);
        await_work(store, ctx);
        take(store, is_last);
        belay__store_unlock(store, ctx);
    }
    return finish(store, ctx);
}

static uint64_t earlier(uint64_t a_ms, uint64_t b_ms)
{
    return a_ms < b_ms ? a_ms : b_ms;
}

/* Notes a cycle that has succeeded, and sees to the next one. */
static void conclude(belay__store *store)
{
    belay__cycle *cycle = &store->cycle;
    store->stats.commits += cycle->commit_ns && !cycle->commit.is_check;
    store->stats.commit_ns += cycle->commit.is_check ? 0 : cycle->commit_ns;
    cycle->commit_ns = 0;
    store->cycles_done = store->cycles_taken;
    store->is_writer_awake = false;
    store->chores_ms = earlier(earlier(cycle->sweep_ms, store->idle_ms), belay__scans_due(store));
    if (has_work(store) || store->chores_ms <= cycle->commit.now_ms)
        belay__wake_writer(store);
    else if (store->chores_ms < store->alarm_ms || store->is_draining)
        belay__wake_clock(store);
    for (belay__kind *kind = store->kinds; kind; kind = kind->next)
        if (kind->is_draining)
            belay__wake_kind(kind);
}

/* == The actor == */

void belay__writer_start(belay_ctx *ctx, void *state, const void *args)
{
    belay__store *store = *(belay__store **)memcpy(state, args, sizeof(belay__store *));
    belay_ref self = belay_self(ctx);
    belay__store_lock(store);
    store->writer = self;
    store->is_writer_awake = false;
    belay__wake_writer(store);
    belay__store_unlock(store, ctx);
}

void belay__writer_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay__store *store = *(belay__store **)state;
    if (msg->type != BELAY__WAKE)
        return;
    bool has_succeeded = run_cycle(store, ctx, false);
    belay__store_lock(store);
    store->stats.available = has_succeeded;
    store->stats.outages += !has_succeeded;
    if (has_succeeded) {
        conclude(store);
    } else {
        /* This message waits for the verdict, which need not be a restart. */
        store->is_writer_awake = false;
        belay__wake_writer(store);
    }
    belay__store_unlock(store, ctx);
}

/* What has run is stored, if the database is there. Steps that end later are dropped. */
void belay__writer_stop(belay_ctx *ctx, void *state, belay_stop_reason why,
                        const belay_failure *cause)
{
    belay__store *store = *(belay__store **)state;
    if (why != BELAY_STOPPING)
        return;
    belay__store_lock(store);
    store->is_closed = true;
    bool may_write = store->stats.available && !cause;
    belay__store_unlock(store, ctx);
    bool is_stored = may_write && (!store->cycle.is_taken || run_cycle(store, ctx, false)) &&
                     run_cycle(store, ctx, true);
    if (store->cluster)
        store->cluster_ops->leave(store, ctx, is_stored);
}
