/* The unfinished calls are one hook, or turns with consecutive numbers from `finished` + 1. Numbers
 * are never used twice, so a late record cannot be taken for an answer to a newer call.
 *
 * A turn in the host cannot stay open between pumps, but the guest's may last long, and its effects
 * should not wait for its end. So effects are replayed as they come, and the turn is opened and
 * finished only to settle the letter. */
#include "isolate/proxy.h"

#include "actor/incident.h"
#include "actor/mailbox.h"
#include "actor/perform.h"
#include "actor/pressure.h"
#include "actor/retry.h"
#include "core/error.h"
#include "isolate/autopsy.h"
#include "isolate/replay.h"

#include <stdio.h>

enum {
    RECORDS_PER_PUMP = 512, /* in each direction, before other actors get their turn */
    CONNECT_TRIES = 3,
    FORCE_GRACE_MS = 20, /* so that a forced stop does not kill a turn that is nearly over */
};

typedef enum task { NO_HOOK, STARTING, STOPPING } task;

typedef struct proxy {
    belay__executor executor;
    belay__placer *placer;
    belay__connect_fn *connect;

    belay__link *link;           /* NULL before the first start, and after a loss */
    belay__blueprint *blueprint; /* that the link was made for */
    uint64_t served;             /* messages, by this link */
    unsigned connect_tries;

    uint64_t latest, finished; /* numbers of calls */
    uint64_t last_done;        /* unlike `finished`, it leaves out turns that were taken back */
    task hook;
    belay__letter *oldest, *newest;
    size_t flight_bytes;
    uint32_t window; /* it starts over after a halt, so that little is sent in vain */
    uint8_t next_flags;
    bool is_mid_call; /* the guest has sent effects, and not yet their DONE */
    bool is_halting, is_hurried, lacks_room;
    bool is_stalled; /* the next letter cannot be sent, and is to fail when it is alone */
    belay__backlog backlog;

    /* A record other than a turn that waits for room. At most one is ever due. */
    belay__wire owed;
    union {
        belay_failure cause;
        char text[256];
    } owed_data;

    belay_failure loss;      /* not reported yet, if it has a kind */
    belay__letter *doubtful; /* letters with an unknown outcome, until the verdict is in */
    belay__incident *doubt;
} proxy;

static bool has_failed(const belay__runner *r)
{
    return r->ctx.alerts & BELAY__ALERT_FAILED;
}

/* A failure earlier in the same pump may have ended that. */
static bool is_active(const belay__runner *r)
{
    return belay__life_is_active(belay__cell_life(r->cell));
}

static bool is_expecting(const proxy *p)
{
    return p->hook || p->oldest;
}

static void disconnect(proxy *p, belay__runner *r)
{
    if (p->link)
        p->link->ops->close(p->link);
    p->link = NULL;
    p->owed.head.kind = 0;
    belay__backlog_end(r, &p->backlog, false);
}

/* == Letters == */

static size_t weight_of(const belay__letter *letter)
{
    return belay__load_bytes(belay__letter_load(letter));
}

static belay__letter *take_oldest(proxy *p)
{
    belay__letter *letter = p->oldest;
    p->oldest = letter->next;
    p->flight_bytes -= weight_of(letter);
    p->finished++;
    p->served++;
    return letter;
}

/* The guest will begin none of the turns that are left. Returns their letters. */
static belay__letter *recall(proxy *p)
{
    belay__letter *letters = p->oldest;
    p->oldest = NULL;
    p->flight_bytes = 0;
    p->finished = p->latest;
    p->window = 1;
    p->next_flags |= BELAY__WIRE_FIRST;
    p->is_mid_call = p->is_halting = p->is_hurried = p->is_stalled = false;
    p->owed.head.kind = 0;
    return letters;
}

static void give_back(proxy *p, belay__runner *r)
{
    belay__letter *letters = recall(p);
    if (letters)
        belay__mail_return(r, letters);
}

/* The guest will halt after its running turn, which is about to put mail in front of the others. */
static void give_back_all_but_oldest(proxy *p, belay__runner *r)
{
    belay__mail_return(r, p->oldest->next);
    p->oldest->next = NULL;
    p->is_halting = true;
}

static void fail_turn(belay__runner *r, belay__letter *letter, const belay_failure *failure)
{
    belay__turn_open(r, letter);
    belay__fail_with(&r->ctx, failure);
    belay__turn_finish(r);
}

/* They go where the letter that failed went: back in, behind it, or out for good. */
static void resolve_doubts(proxy *p, belay__runner *r)
{
    belay__letter *letters = p->doubtful;
    belay__letter *retried = r->cell->extra->retried ? r->cell->extra->retried->letter : NULL;
    if (letters && retried && retried == r->cell->head) {
        belay__mailbox_pop(r->cell);
        belay__mailbox_unload(r->cell, belay__letter_load(retried));
        retried->next = letters;
        belay__mail_return(r, retried);
    } else {
        belay__ending ending = {.fate = BELAY__FAILED,
                                .actor = belay__cell_ref(r->cell),
                                .cause = p->doubt,
                                .quarantine = p->blueprint->props.quarantine};
        for (belay__letter *next; letters; letters = next) {
            next = letters->next;
            belay__letter_settle(r, letters, &ending);
        }
    }
    belay__incident_release(r->system, p->doubt);
    p->doubtful = NULL;
    p->doubt = NULL;
}

/* == Hooks == */

static void finish_hook(proxy *p, belay__runner *r, const belay_failure *failure)
{
    p->hook = NO_HOOK;
    recall(p);
    if (failure)
        belay__fail_with(&r->ctx, failure);
    belay__hook_finish(r);
}

static void begin_hook(proxy *p, task hook, belay__wire wire)
{
    p->hook = hook;
    p->owed = wire;
    p->owed.head.turn = ++p->latest;
}

static void submit_start(proxy *p, belay__runner *r)
{
    if (!p->link) {
        const char *kind = "memory";
        p->link = p->connect(p->placer, r, &kind);
        p->served = p->last_done = 0;
        if (!p->link)
            belay__failure_set(&p->loss, kind, "%s", belay_last_error());
    }
    size_t size = 0;
    const void *args = belay__cell_args(r->cell, &size);
    p->next_flags = 0;
    begin_hook(p, STARTING,
               (belay__wire){.head = {.kind = BELAY__WIRE_START,
                                      .flags = r->system->config.seed ? BELAY__WIRE_VIRTUAL : 0,
                                      .size = args ? (uint32_t)size : 0,
                                      .ref = belay_self(&r->ctx),
                                      .sender = belay_parent(&r->ctx)},
                             .data = args});
}

/* == Losses == */

static void blame_oldest(proxy *p, belay__runner *r, belay_failure *failure, bool is_unknown)
{
    belay__letter *letter = take_oldest(p);
    if (is_unknown)
        p->doubtful = recall(p);
    else
        give_back(p, r);
    fail_turn(r, letter, failure);
    if (p->doubtful)
        p->doubt = belay__incident_retain(r->cell->incident);
}

static void lose(proxy *p, belay__runner *r, belay__loss loss)
{
    loss.failure.state_lost = true;
    loss.failure.at_start = false;
    if (loss.detail)
        belay_log(&r->ctx, BELAY_ERROR, "%s %s", loss.failure.kind, loss.detail);
    disconnect(p, r);

    /* Any other number is taken for a lie, or a lying child could crash for ever on one message. */
    bool was_idle = loss.begun == p->last_done;
    if (p->hook == STARTING && was_idle && ++p->connect_tries < CONNECT_TRIES) {
        submit_start(p, r);
    } else if (p->hook) {
        finish_hook(p, r, &loss.failure);
    } else if (p->oldest && !was_idle) {
        blame_oldest(p, r, &loss.failure, loss.begun == BELAY__BEGUN_UNKNOWN);
    } else {
        give_back(p, r);
        p->loss = loss.failure;
    }
}

/* The host ends the guest for the failure in r->ctx, and holds its oldest call responsible. */
static void expel(proxy *p, belay__runner *r)
{
    belay__turn_close(r);
    lose(p, r, (belay__loss){.failure = r->ctx.failure, .begun = p->finished + 1});
}

/* == Records from the guest; each of these returns whether it was in order == */

static void answer(proxy *p, belay_err err, uint64_t value)
{
    char *text = p->owed_data.text;
    (void)snprintf(text, sizeof p->owed_data.text, "%s", err ? belay_last_error() : "");
    p->owed = (belay__wire){.head = {.kind = BELAY__WIRE_ANSWER,
                                     .size = (uint32_t)strlen(text) + 1,
                                     .options = err,
                                     .key = value},
                            .data = text};
    /* The guest drops all that it meets before the answer, and will halt. */
    p->is_halting = true;
}

static bool on_effect(proxy *p, belay__runner *r, const belay__arrival *arrival)
{
    if (!belay__replay_admits(&arrival->wire))
        return false;
    unsigned flags = arrival->wire.head.flags, op = arrival->wire.head.op;
    if (p->oldest && (op == BELAY__OP_UNSTASH || op == BELAY__OP_HOLD))
        give_back_all_but_oldest(p, r);
    if (flags & BELAY__WIRE_STAGED) {
        belay__backlog_add(r, &p->backlog, arrival);
    } else if (flags & BELAY__WIRE_QUESTION) {
        uint64_t value = 0;
        belay_err err = belay__replay_question(r, arrival, p->oldest, &value);
        answer(p, err, value);
    } else {
        belay__replay_effect(r, arrival);
    }
    return true;
}

/* A guest's word does not count for what only the host knows. */
static belay_failure failure_in(const belay__wire *wire)
{
    belay_failure failure;
    memcpy(&failure, wire->data, sizeof failure);
    failure.at_start = failure.state_lost = false;
    return failure;
}

static void on_quiet_turns(proxy *p, belay__runner *r, uint64_t last)
{
    uint64_t window = p->window + (last - p->finished);
    p->window = window < p->link->window_turns ? (uint32_t)window : p->link->window_turns;
    if (r->ctx.alerts)
        belay__turn_close(r);
    while (p->finished < last && p->oldest)
        belay__turn_handled(r, take_oldest(p));
    if (p->is_halting && !p->oldest)
        recall(p);
    p->is_stalled &= p->oldest != NULL;
}

/* The turn failed, or has more to say; either way the guest has halted. */
static void on_turn_done(proxy *p, belay__runner *r, const belay__wire *done)
{
    belay__letter *letter = take_oldest(p);
    give_back(p, r);
    belay__turn_open(r, letter);
    if (done->head.size) {
        belay_failure failure = failure_in(done);
        belay__fail_with(&r->ctx, &failure);
    } else if (done->head.flags & BELAY__WIRE_STASHED) {
        belay_stash(&r->ctx);
    }
    belay__turn_finish(r);
}

static bool on_done(proxy *p, belay__runner *r, const belay__wire *done)
{
    bool is_quiet = belay__wire_is_quiet(&done->head);
    if (done->head.turn <= p->finished ||
        done->head.turn > (is_quiet ? p->latest : p->finished + 1))
        return false;
    if (p->backlog.first)
        belay__backlog_end(r, &p->backlog, !done->head.size);
    if (has_failed(r))
        return true;
    p->last_done = done->head.turn;
    if (!p->hook && is_quiet) {
        on_quiet_turns(p, r, done->head.turn);
    } else if (!p->hook) {
        on_turn_done(p, r, done);
    } else if (done->head.size) {
        belay_failure failure = failure_in(done);
        finish_hook(p, r, &failure);
    } else {
        finish_hook(p, r, NULL);
    }
    return true;
}

static bool on_record(proxy *p, belay__runner *r, const belay__arrival *arrival)
{
    const belay__wire *wire = &arrival->wire;
    switch (wire->head.kind) {
    case BELAY__WIRE_DONE:
        return is_expecting(p) && on_done(p, r, wire);
    case BELAY__WIRE_EFFECT:
    case BELAY__WIRE_CLOCK:
        return is_expecting(p) && on_effect(p, r, arrival);
    case BELAY__WIRE_HALTED:
        if (p->oldest && p->is_halting && wire->head.turn == p->latest)
            give_back(p, r);
        return true;
    case BELAY__WIRE_LOST:
        lose(p, r, (belay__loss){.failure = failure_in(wire), .begun = wire->head.turn});
        return true;
    default:
        return false;
    }
}

/* Back-pressure acts between turns, as in the host: the guest's records wait in the link. */
static bool is_paused(const proxy *p, const belay__runner *r, belay__pace pace)
{
    return pace == BELAY__FEED && !p->is_mid_call && belay__is_paused(r->cell);
}

/* Returns false if it stopped only to let others run. */
static bool receive(proxy *p, belay__runner *r, belay__pace pace)
{
    for (int count = 0; count < RECORDS_PER_PUMP; count++) {
        if (!p->link || is_paused(p, r, pace))
            return true;
        belay__arrival arrival;
        belay__loss loss;
        belay__news news = p->link->ops->next(p->link, &arrival, &loss);
        if (news == BELAY__NO_NEWS)
            return true;
        if (news == BELAY__LOST) {
            lose(p, r, loss);
            continue;
        }
        p->is_mid_call = arrival.wire.head.kind == BELAY__WIRE_EFFECT;
        if (!on_record(p, r, &arrival))
            belay__fail(&r->ctx, "crash.corrupt", "sent record %u out of order",
                        arrival.wire.head.kind);
        if (has_failed(r))
            expel(p, r);
    }
    return false;
}

/* == Records to the guest == */

static void send_owed(proxy *p, belay__runner *r)
{
    while (p->link && p->owed.head.kind) {
        belay__sent sent = p->link->ops->send(p->link, &p->owed);
        if (sent == BELAY__NO_ROOM)
            return;
        p->owed.head.kind = 0;
        if (sent == BELAY__UNFIT) {
            belay__fail(&r->ctx, "refused", "%s", belay_last_error());
            expel(p, r);
        }
    }
}

/* `wire` is zeroed once for many turns, as that would cost more than all the rest. */
static belay__sent send_turn(proxy *p, belay__letter *letter, belay__wire *wire)
{
    belay_msg msg = {letter->type, letter->size, letter->sender, .data = letter + 1};
    if (belay__parcel_of(letter))
        msg = belay__letter_view(letter);
    wire->head.flags = p->next_flags;
    wire->head.turn = p->latest + 1;
    belay__wire_carry(wire, &msg);
    letter->next = NULL;
    belay__sent sent = p->link->ops->send(p->link, wire);
    if (sent == BELAY__SENT) {
        *(p->oldest ? &p->newest->next : &p->oldest) = letter;
        p->newest = letter;
        p->flight_bytes += weight_of(letter);
        p->latest++;
        p->next_flags = 0;
    }
    return sent;
}

/* How many more turns may be on their way. */
static uint64_t openings(const proxy *p)
{
    uint64_t in_flight = p->latest - p->finished, limit = p->window;
    uint32_t recycle_after = p->blueprint->props.recycle_after;
    if (recycle_after && recycle_after - p->served < limit)
        limit = recycle_after - p->served;
    return p->is_halting || p->is_stalled || in_flight > limit ? 0 : limit - in_flight;
}

static void feed(proxy *p, belay__runner *r)
{
    uint64_t count = openings(p);
    if (count > RECORDS_PER_PUMP)
        count = RECORDS_PER_PUMP;
    else if (!count && !p->oldest && is_active(r))
        belay__actor_recycle(r);
    belay__wire wire = {.head.kind = BELAY__WIRE_TURN};
    for (; count > 0 && p->flight_bytes < p->link->window_bytes; count--) {
        belay__letter *letter = belay__mail_take(r, !p->oldest);
        if (!letter)
            return;
        __builtin_prefetch(r->cell->head);
        belay__sent sent = send_turn(p, letter, &wire);
        if (sent == BELAY__SENT)
            continue;
        p->is_stalled = sent == BELAY__UNFIT && p->oldest;
        p->lacks_room = sent == BELAY__NO_ROOM;
        if (p->oldest || p->lacks_room) {
            belay__mail_return(r, letter);
        } else {
            belay_failure failure;
            belay__failure_set(&failure, "refused", "%s", belay_last_error());
            fail_turn(r, letter, &failure);
        }
        return;
    }
}

static void slow_down(proxy *p, belay__runner *r, belay__pace pace)
{
    if (p->oldest && !p->is_halting) {
        p->is_halting = true;
        p->owed = (belay__wire){.head = {.kind = BELAY__WIRE_HALT, .turn = p->latest}};
    }
    if (pace == BELAY__FORCE && is_expecting(p) && !p->is_hurried) {
        p->is_hurried = true;
        p->link->ops->hurry(p->link, p->hook ? r->system->config.stuck_ms : FORCE_GRACE_MS);
    }
}

/* == The executor == */

/* Without a link, a hook is over at once; otherwise the loss waits for the actor to be active. */
static void report_loss(proxy *p, belay__runner *r, belay__pace pace)
{
    if (p->hook)
        finish_hook(p, r, p->hook == STARTING ? &p->loss : NULL);
    else if (*p->loss.kind && pace == BELAY__FEED && is_active(r))
        fail_turn(r, NULL, &p->loss);
    else
        return;
    *p->loss.kind = '\0';
}

static belay__progress proxy_pump(belay__executor *executor, belay__runner *r, belay__pace pace)
{
    proxy *p = (proxy *)executor;
    if (p->doubtful && !r->cell->failed)
        resolve_doubts(p, r);
    bool is_caught_up = receive(p, r, pace);
    /* What the effects of an unfinished call have left in the runner is not for the next actor. */
    if (r->ctx.alerts)
        belay__turn_close(r);

    p->lacks_room = false;
    if (p->link && pace == BELAY__FEED)
        feed(p, r);
    else if (p->link)
        slow_down(p, r, pace);
    send_owed(p, r);
    if (!p->link) {
        report_loss(p, r, pace);
        return BELAY__QUIET;
    }
    bool is_busy = is_expecting(p) || p->lacks_room, is_held_up = is_paused(p, r, pace);
    bool may_rest = p->link->ops->rest(p->link, is_busy && !is_held_up);
    if (!is_held_up && !(may_rest && (is_caught_up || !is_busy)))
        return BELAY__AGAIN;
    return is_busy ? BELAY__WAITING : BELAY__QUIET;
}

static void proxy_start(belay__executor *executor, belay__runner *r)
{
    proxy *p = (proxy *)executor;
    belay__blueprint *blueprint = r->cell->blueprint;
    uint32_t recycle_after = blueprint->props.recycle_after;
    if (blueprint != p->blueprint || (recycle_after && p->served >= recycle_after))
        disconnect(p, r);
    belay__blueprint_retain(blueprint);
    belay__blueprint_release(r->system, p->blueprint);
    p->blueprint = blueprint;
    p->connect_tries = 0;
    *p->loss.kind = '\0';
    submit_start(p, r);
}

static void proxy_stop(belay__executor *executor, belay__runner *r, belay_stop_reason why,
                       const belay_failure *cause)
{
    (void)r;
    proxy *p = (proxy *)executor;
    if (cause)
        p->owed_data.cause = *cause;
    begin_hook(p, STOPPING,
               (belay__wire){.head = {.kind = BELAY__WIRE_STOP,
                                      .flags = p->next_flags & BELAY__WIRE_ROLL_BACK,
                                      .size = cause ? sizeof *cause : 0,
                                      .options = why},
                             .data = &p->owed_data.cause});
}

static void proxy_resume(belay__executor *executor, belay__runner *r)
{
    (void)r;
    ((proxy *)executor)->next_flags |= BELAY__WIRE_ROLL_BACK;
}

/* The guest has released the instance's resources already, with its last callback. */
static void proxy_end(belay__executor *executor, belay__runner *r)
{
    proxy *p = (proxy *)executor;
    if (p->doubtful && !r->cell->failed)
        resolve_doubts(p, r);
}

static void proxy_close(belay__executor *executor, belay__runner *r)
{
    proxy *p = (proxy *)executor;
    disconnect(p, r);
    resolve_doubts(p, r);
    belay__blueprint_release(r->system, p->blueprint);
    belay__free(belay__allocator_of(r->system), p);
}

belay__executor *belay__proxy_open(belay__placer *placer, belay__runner *r,
                                   belay__connect_fn *connect)
{
    static const belay__executor_ops ops = {proxy_start, proxy_stop, proxy_resume,
                                            proxy_end,   proxy_pump, proxy_close};
    proxy *p = belay__malloc(belay__allocator_of(r->system), sizeof *p);
    if (p)
        *p = (proxy){.executor.ops = &ops, .placer = placer, .connect = connect};
    return p ? &p->executor : NULL;
}
