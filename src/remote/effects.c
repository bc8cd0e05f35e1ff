#include "remote/effects.h"

#include "actor/perform.h"
#include "actor/turn.h"
#include "base/error.h"
#include "mailbox/ask.h"
#include "mailbox/dispose.h"
#include "remote/op.h"

/* A guest's turn may stage this much, and one effect more, before it fails. */
#define STAGED_BYTES_MAX (2 * BELAY__CEILING_DEFAULT)

bool belay__effect_is_admitted(const belay__wire *wire)
{
    const belay__wire_head *head = &wire->head;
    if (head->kind == BELAY__WIRE_CLOCK)
        return head->flags == BELAY__WIRE_QUESTION;
    belay__op_rules rules = belay__op_rules_of((belay__op)head->op);
    unsigned optional =
        (rules.has_msg ? BELAY__WIRE_BUFFER : 0U) | (rules.is_immediate ? 0U : BELAY__WIRE_STAGED);
    return !rules.refusal && (!rules.has_text || belay__wire_text(wire)) &&
           (head->flags & ~optional) == (rules.is_question ? BELAY__WIRE_QUESTION : 0U);
}

/* == Sends past a mailbox's ceiling == */

/* The guest was told that its message is accepted, so the message must be accounted for. */
static void commit_dead_letter(belay__runner *r, const belay__prepared *send)
{
    belay__envelope *envelope = send->object;
    if (belay__ref_is_ask(envelope->sender))
        belay__ask_pass(r, envelope->sender, send->ref);
    belay__envelope_dispose(r, envelope,
                            &(belay__disposal){.fate = BELAY__UNDELIVERED,
                                               .actor = send->ref,
                                               .reason = "the mailbox is at its ceiling",
                                               .error = BELAY_EFULL});
}

static void abort_dead_letter(belay__runner *r, const belay__prepared *send)
{
    belay__envelope_free(r, send->object);
}

static belay_err dead_letter(belay__runner *r, belay__batch *batch, const belay__effect *send)
{
    static const belay__effect_ops ops = {commit_dead_letter, abort_dead_letter};
    belay__prepared prepared;
    belay_err err = belay__effect_prepare(r, send, &prepared);
    if (err)
        return err;
    prepared.ops = &ops;
    prepared.mail = NULL;
    if (batch)
        return belay__batch_add(r, batch, &prepared);
    commit_dead_letter(r, &prepared);
    return BELAY_OK;
}

/* == All effects == */

/* The envelope is stashed only when its turn is done. This finds out whether it can be. */
static belay_err try_stash(belay__runner *r, const belay__effect *stash, belay__envelope *envelope)
{
    belay__turn_open(r, envelope);
    belay_err err = belay__perform(&r->ctx, stash);
    r->turn.stashing = false;
    belay__turn_open(r, NULL);
    return err;
}

/* With a batch the effect is staged there, and otherwise it happens now. */
static belay_err apply(belay__runner *r, belay__batch *batch, const belay__effect *effect)
{
    belay__prepared prepared;
    belay_err err = belay__effect_check(effect);
    if (err)
        return err;
    if (!batch)
        err = belay__perform(&r->ctx, effect);
    else if (!(err = belay__effect_prepare(r, effect, &prepared)))
        err = belay__batch_add(r, batch, &prepared);
    return err == BELAY_EFULL && effect->op == BELAY__OP_SEND ? dead_letter(r, batch, effect) : err;
}

static belay_err decode_and_apply(belay__runner *r, belay__batch *batch,
                                  const belay__arrival *arrival, belay__envelope *envelope,
                                  uint64_t *value)
{
    const belay__wire_head *head = &arrival->wire.head;
    belay__shared *buffer = NULL;
    if (head->flags & BELAY__WIRE_BUFFER &&
        !(buffer = belay__arrival_buffer(arrival, belay__allocator_of(r->system))))
        return BELAY_ENOMEM;
    belay_msg msg = {.type = head->type,
                     .size = head->size,
                     .sender = head->sender,
                     .data = arrival->wire.data,
                     .buffer = buffer ? &buffer->view.buffer : NULL,
                     .tag = head->key};
    belay_ref found = {0};
    belay__effect effect = {.op = (belay__op)head->op,
                            .ref = head->ref,
                            .flags = head->options,
                            .key = head->key,
                            .time_ms = head->time_ms,
                            .period_ms = head->period_ms,
                            .msg = &msg,
                            .text = arrival->wire.data,
                            .result = head->op == BELAY__OP_LOOKUP ? &found : NULL};
    belay_err err =
        effect.op == BELAY__OP_STASH ? try_stash(r, &effect, envelope) : apply(r, batch, &effect);
    *value = found.id;
    if (buffer)
        belay__shared_release(buffer);
    return err;
}

belay_err belay__effect_receive(belay__runner *r, belay__staged *staged,
                                const belay__arrival *arrival, belay__envelope *envelope,
                                uint64_t *value)
{
    const belay__wire *wire = &arrival->wire;
    if (wire->head.kind == BELAY__WIRE_CLOCK) {
        *value = belay__now(r->system);
        return BELAY_OK;
    }
    belay__batch *batch = wire->head.flags & BELAY__WIRE_STAGED ? &staged->batch : NULL;
    if (batch && staged->bytes > STAGED_BYTES_MAX) {
        belay__fail(&r->ctx, "memory", "one turn staged more than %d MiB",
                    (int)(STAGED_BYTES_MAX >> 20));
        return belay__no_memory();
    }
    belay_err err = decode_and_apply(r, batch, arrival, envelope, value);
    if (batch && !err)
        staged->bytes += belay__wire_size(wire);
    if (err == BELAY_ENOMEM)
        return belay__out_of_memory(&r->ctx);
    if (err && !(wire->head.flags & BELAY__WIRE_QUESTION))
        belay__fail(&r->ctx, "refused", "the host refused an effect: %s", belay_last_error());
    return err;
}

void belay__staged_end(belay__runner *r, belay__staged *staged, bool commit)
{
    if (!staged->bytes)
        return;
    staged->bytes = 0;
    if (commit)
        belay__batch_commit(r, &staged->batch);
    else
        belay__batch_abort(r, &staged->batch);
}
