/* The host of an entity's context: each effect of a callback becomes a part of the turn's change.
 */
#include "base/error.h"
#include "store/turn.h"

belay_err belay__turn_over_limit(belay__turn *turn, const char *what)
{
    belay__fail(&turn->ctx, "store.limit", "%s", what);
    return belay__error(BELAY_EFULL, "%s", what);
}

belay_err belay__turn_charge(belay__turn *turn, size_t bytes)
{
    if (bytes > BELAY_VALUE_MAX)
        return belay__turn_over_limit(turn, "a value or a message is larger than BELAY_VALUE_MAX");
    if (turn->change.bytes + bytes > BELAY_TURN_MAX)
        return belay__turn_over_limit(turn, "the turn writes more than BELAY_TURN_MAX");
    return BELAY_OK;
}

/* The mail of a receiver that sleeps is not counted, but mail wakes it. */
static belay_err check_ceiling(belay__turn *turn, belay__target target, size_t bytes)
{
    if (target.type != BELAY__TO_ENTITY && target.type != BELAY__TO_ONCE)
        return BELAY_OK;
    belay__store_lock(turn->store);
    const belay__entity *receiver = belay__entity_find(turn->store, target.name);
    bool is_full = receiver && receiver->kind->spec &&
                   receiver->stored_bytes + receiver->loose_bytes + bytes >
                       receiver->kind->spec->kind.mailbox_max_bytes;
    belay__store_unlock(turn->store, turn->worker);
    return is_full ? belay__turn_over_limit(turn, "the receiver's mailbox is at its ceiling")
                   : BELAY_OK;
}

static belay_err send(belay__turn *turn, const belay__effect *effect)
{
    unsigned char to_bytes[BELAY__ADDRESS_MAX], sender_bytes[BELAY__ADDRESS_MAX];
    belay__slice to = belay__store_address(turn->store, effect->ref, to_bytes);
    belay__target target = belay__target_read(to);
    belay_msg msg = *effect->msg;
    size_t bytes = msg.size + (msg.buffer ? msg.buffer->size : 0);
    belay_err err = belay__turn_charge(turn, bytes);
    if (!err)
        err = check_ceiling(turn, target, bytes);

    belay__slice sender = belay__entity_address(turn->entity);
    bool is_request = effect->op == BELAY__OP_REQUEST;
    if (!err && is_request) {
        err = belay__request_open(turn, to, msg.tag, effect->time_ms, sender_bytes, &sender.size);
        sender.data = sender_bytes;
        msg.sender.id = 0;
    } else if (msg.sender.id) {
        sender = belay__store_address(turn->store, msg.sender, sender_bytes);
    } else {
        msg.sender = belay__entity_ref(turn->entity);
    }
    if (err)
        return err;
    belay__mail *mail = belay__change_send(turn, to, &msg, sender);
    if (!mail)
        return BELAY_ENOMEM;
    mail->is_request = is_request;
    mail->timeout_ms = effect->time_ms;
    return BELAY_OK;
}

static belay_err stash(belay__turn *turn)
{
    if (!turn->ctx.has_msg || turn->ctx.msg.type == BELAY_TICK || turn->change.stashes)
        return belay__error(BELAY_EINVAL, "there is no message that can be stashed");
    if (turn->entity->stash_count >= turn->spec->kind.stash_max)
        return belay__turn_over_limit(turn, "the stash is at stash_max");
    if (turn->entity->stash_bytes + turn->mail->size > BELAY_TURN_MAX)
        return belay__turn_over_limit(turn, "the stash is larger than BELAY_TURN_MAX");
    turn->change.stashes = true;
    return BELAY_OK;
}

static belay_err stop(belay__turn *turn, belay_ref actor)
{
    if (actor.id != belay__entity_ref(turn->entity).id)
        return belay__error(BELAY_EPLACEMENT, "an entity can stop only itself; send BELAY_POISON");
    turn->change.head.flags |= BELAY__PARKED;
    return BELAY_OK;
}

static belay_err perform(belay_ctx *ctx, const belay__effect *effect)
{
    belay__turn *turn = (belay__turn *)ctx;
    uint32_t *flags = &turn->change.head.flags;
    switch (effect->op) {
    case BELAY__OP_SEND:
    case BELAY__OP_REQUEST:
        return send(turn, effect);
    case BELAY__OP_TIMER_START:
        return belay__timer_set(turn, effect->key, effect->time_ms, effect->period_ms);
    case BELAY__OP_TIMER_CANCEL:
        return belay__timer_end(turn, effect->key);
    case BELAY__OP_STASH:
        return stash(turn);
    case BELAY__OP_UNSTASH:
        turn->change.unstashes = true;
        return BELAY_OK;
    case BELAY__OP_HOLD:
        *flags = effect->flags ? *flags | BELAY__HOLDING : *flags & ~(uint32_t)BELAY__HOLDING;
        return BELAY_OK;
    case BELAY__OP_STOP:
        return stop(turn, effect->ref);
    case BELAY__OP_LOOKUP:
        if (effect->text[0] != '/')
            return belay__error(BELAY_EPLACEMENT, "path: in an entity it must begin with '/'");
        return belay_lookup(turn->worker, effect->text, effect->result);
    case BELAY__OP_LOG:
        belay__engine_log(turn->store, belay__entity_name(turn->entity), (belay_level)effect->flags,
                          effect->text);
        return BELAY_OK;
    case BELAY__OP_ASK:
        return belay__error(BELAY_EPLACEMENT, "an entity cannot block; use belay_request()");
    default:
        return belay__error(BELAY_EPLACEMENT,
                            "an entity cannot have children, watches, descriptors or signals, "
                            "since sleep would lose them");
    }
}

static uint64_t query(belay_ctx *ctx, belay__query what)
{
    const belay__turn *turn = (const belay__turn *)ctx;
    switch (what) {
    case BELAY__SELF:
        return belay__entity_ref(turn->entity).id;
    case BELAY__PARENT:
        return turn->supervisor.id;
    case BELAY__NOW_NS:
        return belay__engine_now_ns(turn->store->system);
    case BELAY__CHILD_COUNT:
    case BELAY__POOL_INDEX:
        break;
    }
    return 0;
}

/* It has no `instance`, so belay_become() and resources of BELAY_INSTANCE are refused. */
const belay__host belay__entity_host = {.perform = perform, .query = query};
