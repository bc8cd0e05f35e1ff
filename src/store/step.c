/* Preparing one step of an entity. A message passes these checks before the handler sees it, and
 * each may make a step of its own: is it still wanted, has its id been used, can this release read
 * the data, did it crash a process, is the attempt on record, has the entity started. */
#include "store/turn.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* == Callbacks == */

bool belay__turn_copy_state(belay__turn *turn, belay__slice state)
{
    size_t size = turn->spec->kind.state_size;
    if (!belay__builder_reserve(&turn->state, size + 1))
        return belay__turn_need(turn, NULL);
    state.size = state.size < size ? state.size : size;
    memset(belay__put_slice(turn->state.data, state), 0, size - state.size);
    return true;
}

static void call_back(belay__turn *turn, belay__call *call)
{
    const belay__entity *entity = turn->entity;
    call->state = turn->spec->kind.state_size ? turn->state.data : NULL;
    belay__store_relaxed(turn->slot->entity, entity->hash);
    belay__engine_call(turn->store->system, &turn->ctx, belay__entity_ref(entity), call,
                       turn->spec->kind.state_size, &turn->spec->strategy, &turn->slot->signo);
    belay__store_relaxed(turn->slot->entity, 0);
}

bool belay__turn_call_entity(belay__turn *turn, belay__call *call)
{
    call_back(turn, call);
    return !belay__turn_end(&turn->ctx);
}

/* The head takes the copy of the state, as this release lays it out. */
static void adopt_state(belay__turn *turn)
{
    belay__head *head = &turn->change.head;
    head->flags |= BELAY__STARTED;
    head->version = turn->spec->kind.version;
    head->state = belay__slice_of(turn->state.data, turn->spec->kind.state_size);
}

/* An upgrade runs as a start, whose arguments are the turn. */
static void upgrade_state(belay_ctx *ctx, void *state, const void *args)
{
    const belay__turn *turn = args;
    const belay__head *old = &turn->entity->head;
    turn->spec->kind.upgrade(ctx, state, old->version, old->state.data, old->state.size);
}

static void upgrade_msg(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    const belay__turn *turn = args;
    turn->spec->kind.upgrade_msg(ctx, turn->message.version, &ctx->msg);
}

/* == Versions == */

static bool needs_start(const belay__turn *turn)
{
    const belay__head *head = &turn->entity->head;
    return !(head->flags & BELAY__STARTED) || head->version != turn->spec->kind.version;
}

static uint32_t version_of(const belay__turn *turn, const belay__message *message)
{
    bool is_own = message->type < BELAY_RESERVED && message->version != BELAY__ANY_VERSION;
    return is_own ? message->version : turn->spec->kind.version;
}

/* Writes why this release cannot take the step, and returns whether it cannot. */
static bool explain_refusal(const belay__turn *turn, const belay__message *message, char *text,
                            size_t room)
{
    const belay_kind *kind = &turn->spec->kind;
    const belay__head *head = &turn->entity->head;
    bool is_started = head->flags & BELAY__STARTED;
    bool is_state = is_started && head->version != kind->version &&
                    (head->version > kind->version || !kind->upgrade);
    uint32_t version = is_state ? head->version : version_of(turn, message);
    const char *name = turn->entity->kind->name;
    if (is_state || version > kind->version || (version < kind->version && !kind->upgrade_msg))
        return snprintf(text, room,
                        "its %s has version %" PRIu32 ", but the kind %s has version %" PRIu32 "%s",
                        is_state ? "state" : "next message", version, name, kind->version,
                        version > kind->version ? ""
                        : is_state              ? " and no upgrade"
                                                : " and no upgrade_msg");
    if (is_started && head->version == kind->version && head->state.size != kind->state_size)
        return snprintf(text, room,
                        "its state has %zu bytes, but the kind %s has %zu at the same version",
                        head->state.size, name, kind->state_size);
    return false;
}

static bool refuses(belay__turn *turn, const belay__message *message)
{
    char text[sizeof turn->failure.text];
    if (!explain_refusal(turn, message, text, sizeof text))
        return false;
    belay__change_abort(turn);
    belay_failure *refusal = belay__turn_need(turn, calloc(1, sizeof *refusal));
    if (refusal) {
        memcpy(refusal->kind, "store.version", sizeof "store.version");
        memcpy(refusal->text, text, strlen(text) + 1);
    }
    turn->change.refusal = refusal;
    belay_log(&turn->ctx, BELAY_ERROR, "is left as it is: %s", text);
    return true;
}

/* == Crashes == */

uint64_t belay__turn_mail_hash(const belay__turn *turn)
{
    const belay__message *message = &turn->message;
    uint64_t hash = belay__siphash((uint64_t[]){turn->entity->hash, message->type}, message->data);
    return belay__siphash((uint64_t[]){hash, message->tag}, message->buffer);
}

/* The signal with which the mail has crashed a process, -1 if there was none, or 0. */
static int find_guilt(belay__turn *turn)
{
    belay__message *message = &turn->message;
    const belay__trail *trail = &turn->store->trail;
    uint64_t hash = belay__turn_mail_hash(turn);
    belay__store_lock(turn->store);
    int signo = message->attempted_by
                    ? belay__trail_verdict(trail, turn->entity->hash, message->attempted_by)
                    : 0;
    if (signo < 0)
        message->deaths++;
    if (signo < 0 && message->deaths < BELAY__DEATHS_MAX)
        signo = 0;
    if (!signo && !message->attempts && !needs_start(turn))
        signo = belay__trail_find_poison(trail, hash);
    belay__store_unlock(turn->store, turn->worker);
    return signo;
}

static void blame(belay__turn *turn)
{
    belay_failure failure = {.at_start = needs_start(turn), .state_lost = true};
    const char *meaning = "three processes in a row have died during it";
    const char *kind =
        turn->poison > 0 ? belay__engine_signal_kind(turn->poison, &meaning) : "crash.unknown";
    snprintf(failure.kind, sizeof failure.kind, "%s", kind);
    snprintf(failure.text, sizeof failure.text, "it crashed the process: %s", meaning);
    belay__turn_supervise(turn, &failure);
}

/* Returns whether the mail may run now. If not, the step blames it or puts the attempt on record.
 */
static bool is_cleared(belay__turn *turn)
{
    belay__message *message = &turn->message;
    if (message->attempted_by ? message->attempted_by == turn->epoch : !turn->is_careful)
        return true;
    belay__change_abort(turn);
    turn->poison = find_guilt(turn);
    if (turn->poison) {
        blame(turn);
        return false;
    }
    message->attempted_by = turn->epoch;
    turn->change.fate = BELAY__MAIL_MARKED;
    turn->change.is_attempt = true;
    return false;
}

/* == Starts and turns == */

static void start(belay__turn *turn)
{
    belay__change_abort(turn);
    bool is_upgrade = turn->entity->head.flags & BELAY__STARTED;
    belay__call call = {.hook = BELAY__HOOK_START,
                        .start = {is_upgrade ? upgrade_state : turn->spec->kind.start,
                                  is_upgrade ? turn : turn->spec->args, turn->spec->args_size,
                                  turn->spec->kind.state_size}};
    if (!belay__turn_copy_state(turn, (belay__slice){0}))
        return;
    if (!belay__turn_call_entity(turn, &call)) {
        turn->ctx.failure.at_start = true;
        belay__turn_supervise(turn, &turn->ctx.failure);
        return;
    }
    belay__change *change = &turn->change;
    change->is_lazy = !change->sends.last && change->head.flags == turn->entity->head.flags;
    adopt_state(turn);
    /* The start is stored apart from a careful turn, so that a crash is known to be in one or the
     * other. */
    if (turn->message.attempted_by) {
        turn->message.attempted_by = turn->message.deaths = 0;
        change->fate = BELAY__MAIL_MARKED;
        change->is_lazy = false;
    }
    if (!is_upgrade)
        belay__engine_emit(turn->worker, &(belay_event){.type = BELAY_EVENT_STARTED,
                                                        .actor = belay__entity_ref(turn->entity),
                                                        .count = 1});
}

static void delete_entity(belay__turn *turn)
{
    const belay__items *rows = &turn->entity->rows;
    while (rows->count &&
           belay__change_delete(turn, BELAY__ROWS,
                                belay__item_key(belay__items_at(rows, rows->count - 1)))) {
    }
    belay__waits_delete(turn);
    turn->change.head = (belay__head){0};
    turn->change.unstashes = true;
}

/* It is stashed as it was stored, but for its sender and its tag. */
static void stash(belay__turn *turn, belay__message message)
{
    message.attempts = message.deaths = 0;
    message.attempted_by = 0;
    belay__mail *mail = belay__turn_need(turn, belay__mail_create(&message, (belay__slice){0}));
    if (mail) {
        mail->number = turn->mail->number;
        mail->from_shard = turn->mail->from_shard;
    }
    turn->change.stashed = mail;
}

/* Sets the context's message. `sender` is its ref, if that is known. */
static bool present(belay__turn *turn, const belay__message *message, belay_ref sender)
{
    belay_ctx *ctx = &turn->ctx;
    if (!sender.id && message->sender.size &&
        !(sender = belay__store_ref(turn->store, message->sender)).id)
        return belay__turn_need(turn, NULL);
    ctx->msg = (belay_msg){.type = message->type,
                           .size = (uint32_t)message->data.size,
                           .sender = sender,
                           .data = message->data.data,
                           .tag = message->tag};
    if (belay__engine_is_ask(sender))
        turn->change.unanswered = sender;
    belay_buffer *buffer =
        message->has_buffer ? belay_buffer_create(ctx, BELAY_TURN, message->buffer.size) : NULL;
    if (buffer)
        belay__put_slice(buffer->data, message->buffer);
    ctx->msg.buffer = buffer;
    return true;
}

static bool has_failed(const belay__turn *turn)
{
    return turn->ctx.alerts & BELAY__ALERT_FAILED;
}

static void receive(belay__turn *turn, belay__message message)
{
    const belay_kind *kind = &turn->spec->kind;
    unsigned char receipt[BELAY__ADDRESS_MAX];
    belay_ref sender = turn->mail->sender;
    if (message.id.size) {
        message.sender = belay__receipt_open(turn, receipt);
        message.id.size = sender.id = 0;
    }
    if (!belay__turn_copy_state(turn, turn->entity->head.state) || !present(turn, &message, sender))
        return;
    if (message.type == BELAY_KILL)
        belay__fail(&turn->ctx, "kill", "it was sent BELAY_KILL");
    else if (message.type == BELAY_RESERVED)
        belay__fail(&turn->ctx, "store.damaged", "a stored message cannot be read");
    else if (message.type == BELAY_POISON)
        turn->change.head.flags |= BELAY__PARKED;
    if (!has_failed(turn) && version_of(turn, &message) != kind->version)
        call_back(turn, &(belay__call){.hook = BELAY__HOOK_START,
                                       .start = {.fn = upgrade_msg, .args = turn}});
    if (!has_failed(turn) && message.type != BELAY_POISON)
        call_back(turn, &(belay__call){.hook = BELAY__HOOK_RECEIVE, .receive = kind->receive});
    turn->change.has_run = true;
    if (belay__turn_end(&turn->ctx)) {
        belay__turn_supervise(turn, &turn->ctx.failure);
        return;
    }
    turn->change.fate = BELAY__MAIL_USED;
    adopt_state(turn);
    belay__turn_forgive(turn);
    if (turn->change.stashes)
        stash(turn, message);
    if (turn->change.deletes)
        delete_entity(turn);
}

static void drop_late_answer(belay__turn *turn)
{
    const belay__message *late = &turn->message;
    belay_msg msg = {
        .type = late->type, .size = (uint32_t)late->data.size, .data = late->data.data};
    turn->change.fate = BELAY__MAIL_USED;
    if (late->form == BELAY__ANSWER && late->type != BELAY_NO_REPLY)
        belay__engine_emit(turn->worker, &(belay_event){.type = BELAY_EVENT_DEAD_LETTER,
                                                        .actor = belay__entity_ref(turn->entity),
                                                        .msg = &msg,
                                                        .reason = "the request had ended"});
}

static void deliver(belay__turn *turn)
{
    belay_no_reply no_reply;
    belay__message message = turn->message;
    if (!belay__waits_resolve(turn, &message, &no_reply))
        drop_late_answer(turn);
    else if (message.id.size && belay__receipt_repeat(turn))
        turn->change.fate = BELAY__MAIL_USED;
    else if (turn->is_out_of_memory || refuses(turn, &message) || !is_cleared(turn))
        return;
    else if (needs_start(turn))
        start(turn);
    else
        receive(turn, message);
}

static void control(belay__turn *turn)
{
    belay__head *head = &turn->change.head;
    turn->change.fate = BELAY__MAIL_USED;
    if (turn->message.form == BELAY__FIRST_REPLY) {
        belay__receipt_complete(turn);
    } else if (head->flags & BELAY__PARKED) {
        head->flags &= ~(uint32_t)BELAY__PARKED;
        head->failures = 0;
        head->troubles = (belay__slice){0};
    }
}

void belay__turn_prepare(belay__turn *turn)
{
    turn->poison = 0;
    turn->is_out_of_memory = false;
    belay__change_begin(turn);
    if (turn->mail)
        turn->message = belay__mail_message(turn->mail);
    switch (turn->work.type) {
    case BELAY__WORK_COLLECT:
        belay__waits_collect(turn);
        break;
    case BELAY__WORK_CONTROL:
        control(turn);
        break;
    case BELAY__WORK_TURN_AWAY:
        belay__turn_away(turn);
        break;
    case BELAY__WORK_SPILL:
        turn->change.fate = BELAY__MAIL_SPILLED;
        break;
    case BELAY__WORK_DELIVER:
        deliver(turn);
        break;
    case BELAY__WORK_NONE:
    case BELAY__WORK_LOAD:
        break;
    }
}
