#include "mailbox/envelope.h"

#include "mailbox/ask.h"
#include "mailbox/mailbox.h"
#include "observe/events.h"
#include "observe/incident.h"

static bool is_pill(uint32_t type)
{
    return type == BELAY_POISON || type == BELAY_KILL;
}

belay__envelope *belay__envelope_create(belay__cache *cache, const belay_msg *msg, belay_ref sender)
{
    bool plain = !msg->buffer && !is_pill(msg->type) && !belay__ref_is_ask(sender);
    size_t header = plain ? sizeof(belay__envelope) : sizeof(belay__extended);
    belay__envelope *envelope = belay__cache_alloc(cache, header + msg->size);
    if (!envelope)
        return NULL;
    *envelope = (belay__envelope){
        .type = msg->type, .size = plain ? msg->size : BELAY__EXTENDED, .sender = sender};
    if (!plain) {
        belay__extended *extended = (belay__extended *)envelope;
        extended->size = msg->size;
        extended->is_source = false;
        extended->shared = msg->buffer ? belay__shared_retain(belay__shared_of(msg->buffer)) : NULL;
    }
    if (msg->data)
        memcpy((char *)envelope + header, msg->data, msg->size);
    return envelope;
}

belay_msg belay__envelope_view(const belay__envelope *envelope)
{
    belay_msg msg = {.type = envelope->type, .sender = envelope->sender};
    const belay__extended *extended = belay__extended_of(envelope);
    if (!extended) {
        msg.size = belay__plain_size(envelope->size);
        msg.data = envelope + 1;
    } else if (extended->is_source) {
        const belay__source *source = belay__source_of(envelope);
        source->ops->view(source, &msg);
    } else {
        msg.size = extended->size;
        msg.data = extended + 1;
        msg.buffer = extended->shared ? &extended->shared->view.buffer : NULL;
    }
    return msg;
}

void belay__envelope_free(belay__runner *r, belay__envelope *envelope)
{
    belay__extended *extended = belay__extended_of(envelope);
    if (!extended) {
        belay__cache_free(&r->ctx.cache, envelope, belay__plain_block(envelope->size));
    } else if (extended->is_source) {
        belay__source_release(r, belay__source_of(envelope));
    } else {
        belay__shared_release(extended->shared);
        belay__cache_free(&r->ctx.cache, extended, sizeof *extended + extended->size);
    }
}

static void quarantine(belay__runner *r, const belay_msg *failed, const belay__disposal *ending,
                       uint32_t attempts)
{
    belay_msg msg = {.type = BELAY_QUARANTINED,
                     .size = (uint32_t)sizeof(belay_quarantined) + failed->size,
                     .buffer = failed->buffer};
    belay__envelope *envelope = belay__envelope_create(&r->ctx.cache, &msg, ending->actor);
    if (!envelope) {
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_REFUSED,
                                      .actor = ending->quarantine,
                                      .msg = failed,
                                      .reason = "no memory to quarantine it"});
        return;
    }
    belay_quarantined *record = (belay_quarantined *)belay__envelope_view(envelope).data;
    *record = (belay_quarantined){ending->actor, failed->sender, failed->type,
                                  failed->size,  attempts,       ending->cause->failure};
    if (failed->size)
        memcpy(record + 1, failed->data, failed->size);
    if (belay__deliver(r, ending->quarantine, envelope, BELAY_NO_WAIT))
        belay__envelope_free(r, envelope);
}

static void settle_failed(belay__runner *r, const belay__envelope *envelope,
                          const belay__disposal *ending)
{
    if (!belay__extended_of(envelope) && !ending->quarantine.id && !r->system->config.on_event)
        return;
    belay_msg msg = belay__envelope_view(envelope);
    uint32_t attempts = ending->cause->attempts ? ending->cause->attempts : 1;
    if (!is_pill(msg.type)) {
        if (r->system->config.on_event)
            belay__emit(r, &(belay_event){.type = BELAY_EVENT_QUARANTINED,
                                          .actor = ending->actor,
                                          .failure = &ending->cause->failure,
                                          .msg = &msg,
                                          .count = attempts});
        /* A quarantine that fails on its own records must not feed itself. */
        if (ending->quarantine.id && msg.type != BELAY_QUARANTINED)
            quarantine(r, &msg, ending, attempts);
    }
    if (belay__ref_is_ask(msg.sender))
        belay__ask_fail(r, msg.sender, ending->actor, BELAY_EFAILED, ending->cause);
}

static void settle_undelivered(belay__runner *r, const belay__envelope *envelope,
                               const belay__disposal *ending)
{
    belay_msg msg = belay__envelope_view(envelope);
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_DEAD_LETTER,
                                  .actor = ending->actor,
                                  .msg = &msg,
                                  .reason = ending->reason});
    if (belay__ref_is_ask(msg.sender))
        belay__ask_fail(r, msg.sender, ending->actor, ending->error, ending->cause);
}

void belay__envelope_account(belay__runner *r, belay__envelope *envelope,
                             const belay__disposal *ending)
{
    belay__source *source = belay__source_of(envelope);
    switch (ending->fate) {
    case BELAY__HANDLED:
        if (belay__ref_is_ask(envelope->sender))
            belay__pending_reply_add(r, envelope->sender);
        break;
    case BELAY__FAILED:
        settle_failed(r, envelope, ending);
        break;
    case BELAY__UNDELIVERED:
        if (!source)
            settle_undelivered(r, envelope, ending);
        break;
    }
    if (source) {
        source->seen = ending->fate != BELAY__UNDELIVERED;
        if (source->ops->spent && !belay__source_is_withdrawn(source))
            source->ops->spent(r, source);
    }
}

void belay__envelope_dispose(belay__runner *r, belay__envelope *envelope,
                             const belay__disposal *ending)
{
    belay__envelope_account(r, envelope, ending);
    belay__envelope_free(r, envelope);
}

void belay__dead_letters(belay__runner *r, belay__envelope *envelopes, belay_ref actor,
                         belay__incident *cause)
{
    belay__disposal ending = {.fate = BELAY__UNDELIVERED,
                              .actor = actor,
                              .cause = cause,
                              .reason = "the actor has stopped",
                              .error = BELAY_ESTOPPED};
    for (belay__envelope *next; envelopes; envelopes = next) {
        next = envelopes->next;
        belay__envelope_dispose(r, envelopes, &ending);
    }
}
