#include "mailbox/dispose.h"

#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/segment.h"
#include "observe/events.h"
#include "observe/incident.h"

static void quarantine(belay__runner *r, const belay_msg *failed, const belay__disposal *disposal,
                       uint32_t attempts)
{
    belay_msg msg = {.type = BELAY_QUARANTINED,
                     .size = (uint32_t)sizeof(belay_quarantined) + failed->size,
                     .buffer = failed->buffer};
    belay__envelope *envelope = belay__envelope_create(&r->ctx.cache, &msg, disposal->actor);
    if (!envelope) {
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_REFUSED,
                                      .actor = disposal->quarantine,
                                      .msg = failed,
                                      .reason = "no memory to quarantine it"});
        return;
    }
    belay_quarantined *record = (belay_quarantined *)belay__envelope_view(envelope).data;
    *record = (belay_quarantined){disposal->actor, failed->sender, failed->type,
                                  failed->size,    attempts,       disposal->cause->failure};
    if (failed->size)
        memcpy(record + 1, failed->data, failed->size);
    if (belay__deliver(r, disposal->quarantine, envelope, BELAY_NO_WAIT))
        belay__envelope_free(r, envelope);
}

static void report_failed(belay__runner *r, const belay__envelope *envelope,
                          const belay__disposal *disposal)
{
    if (belay__envelope_is_plain(envelope) && !disposal->quarantine.id &&
        !r->system->config.on_event)
        return;
    belay_msg msg = belay__envelope_view(envelope);
    uint32_t attempts = disposal->cause->attempts ? disposal->cause->attempts : 1;
    if (!belay__type_is_pill(msg.type)) {
        if (r->system->config.on_event)
            belay__emit(r, &(belay_event){.type = BELAY_EVENT_QUARANTINED,
                                          .actor = disposal->actor,
                                          .failure = &disposal->cause->failure,
                                          .msg = &msg,
                                          .count = attempts});
        /* A quarantine that fails on its own records must not feed itself. */
        if (disposal->quarantine.id && msg.type != BELAY_QUARANTINED)
            quarantine(r, &msg, disposal, attempts);
    }
    if (belay__ref_is_ask(msg.sender))
        belay__ask_fail(r, msg.sender, disposal->actor, BELAY_EFAILED, disposal->cause);
}

static void report_undelivered(belay__runner *r, const belay_msg *msg,
                               const belay__disposal *disposal)
{
    if (msg->type == BELAY_RESERVED) /* a router's wake-up, which is nobody's message */
        return;
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_DEAD_LETTER,
                                  .actor = disposal->actor,
                                  .msg = msg,
                                  .reason = disposal->reason});
    if (belay__ref_is_ask(msg->sender))
        belay__ask_fail(r, msg->sender, disposal->actor, disposal->error, disposal->cause);
}

void belay__envelope_account(belay__runner *r, belay__envelope *envelope,
                             const belay__disposal *disposal)
{
    belay__source *source = belay__source_of(envelope);
    if (disposal->fate == BELAY__FAILED) {
        report_failed(r, envelope, disposal);
    } else if (!source) {
        belay_msg msg = belay__envelope_view(envelope);
        report_undelivered(r, &msg, disposal);
    }
    if (source)
        belay__source_finish(r, source, disposal->fate == BELAY__FAILED);
}

void belay__envelope_dispose(belay__runner *r, belay__envelope *envelope,
                             const belay__disposal *disposal)
{
    belay__envelope_account(r, envelope, disposal);
    belay__envelope_free(r, envelope);
}

uint64_t belay__dead_letter_first(belay__runner *r, belay__envelopes *list,
                                  const belay__disposal *disposal)
{
    belay__envelope *first = belay__envelopes_first(*list);
    if (first->size != BELAY__SEGMENT) {
        uint64_t usage = belay__envelope_usage(first);
        belay__envelope_dispose(r, belay__envelopes_pop(list), disposal);
        return usage;
    }
    uint64_t aligned[BELAY__PACKED_BYTES_MAX / sizeof(uint64_t)];
    belay__segment *segment = (belay__segment *)first;
    belay_msg msg = belay__segment_view(segment, segment->read);
    msg.data = memcpy(aligned, msg.data, msg.size);
    belay__segment_skip(list, &r->ctx.cache, segment, msg.size);
    report_undelivered(r, &msg, disposal);
    return belay__usage_of(msg.size);
}

void belay__dead_letters(belay__runner *r, belay__envelopes list, belay_ref actor,
                         belay__incident *cause)
{
    belay__disposal disposal = {.fate = BELAY__UNDELIVERED,
                                .actor = actor,
                                .cause = cause,
                                .reason = "the actor has stopped",
                                .error = BELAY_ESTOPPED};
    while (list.last)
        belay__dead_letter_first(r, &list, &disposal);
}
