#include "mailbox/envelope.h"

#include "mailbox/ask.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "mailbox/mailbox.h"

static bool is_pill(uint32_t type)
{
    return type == BELAY_POISON || type == BELAY_KILL;
}

belay__letter *belay__letter_create(belay__cache *cache, const belay_msg *msg, belay_ref sender)
{
    bool plain = !msg->buffer && !is_pill(msg->type) && !belay__ref_is_ask(sender);
    size_t header = plain ? sizeof(belay__letter) : sizeof(belay__parcel);
    belay__letter *letter = belay__cache_alloc(cache, header + msg->size);
    if (!letter)
        return NULL;
    *letter = (belay__letter){
        .type = msg->type, .size = plain ? msg->size : BELAY__PARCEL, .sender = sender};
    if (!plain) {
        belay__parcel *parcel = (belay__parcel *)letter;
        parcel->size = msg->size;
        parcel->is_source = false;
        parcel->shared = msg->buffer ? belay__shared_retain(belay__shared_of(msg->buffer)) : NULL;
    }
    if (msg->data)
        memcpy((char *)letter + header, msg->data, msg->size);
    return letter;
}

belay_msg belay__letter_view(const belay__letter *letter)
{
    belay_msg msg = {.type = letter->type, .sender = letter->sender};
    const belay__parcel *parcel = belay__parcel_of(letter);
    if (!parcel) {
        msg.size = belay__plain_size(letter->size);
        msg.data = letter + 1;
    } else if (parcel->is_source) {
        const belay__source *source = belay__source_of(letter);
        source->ops->view(source, &msg);
    } else {
        msg.size = parcel->size;
        msg.data = parcel + 1;
        msg.buffer = parcel->shared ? &parcel->shared->view.buffer : NULL;
    }
    return msg;
}

void belay__letter_free(belay__runner *r, belay__letter *letter)
{
    belay__parcel *parcel = belay__parcel_of(letter);
    if (!parcel) {
        belay__cache_free(&r->ctx.cache, letter, belay__plain_block(letter->size));
    } else if (parcel->is_source) {
        belay__source_release(r, belay__source_of(letter));
    } else {
        belay__shared_release(parcel->shared);
        belay__cache_free(&r->ctx.cache, parcel, sizeof *parcel + parcel->size);
    }
}

static void quarantine(belay__runner *r, const belay_msg *failed, const belay__ending *ending,
                       uint32_t attempts)
{
    belay_msg msg = {.type = BELAY_QUARANTINED,
                     .size = (uint32_t)sizeof(belay_quarantined) + failed->size,
                     .buffer = failed->buffer};
    belay__letter *letter = belay__letter_create(&r->ctx.cache, &msg, ending->actor);
    if (!letter) {
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_REFUSED,
                                      .actor = ending->quarantine,
                                      .msg = failed,
                                      .reason = "no memory to quarantine it"});
        return;
    }
    belay_quarantined *record = (belay_quarantined *)belay__letter_view(letter).data;
    *record = (belay_quarantined){ending->actor, failed->sender, failed->type,
                                  failed->size,  attempts,       ending->cause->failure};
    if (failed->size)
        memcpy(record + 1, failed->data, failed->size);
    if (belay__deliver(r, ending->quarantine, letter, BELAY_NO_WAIT))
        belay__letter_free(r, letter);
}

static void settle_failed(belay__runner *r, const belay__letter *letter,
                          const belay__ending *ending)
{
    if (!belay__parcel_of(letter) && !ending->quarantine.id && !r->system->config.on_event)
        return;
    belay_msg msg = belay__letter_view(letter);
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

static void settle_undelivered(belay__runner *r, const belay__letter *letter,
                               const belay__ending *ending)
{
    belay_msg msg = belay__letter_view(letter);
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_DEAD_LETTER,
                                  .actor = ending->actor,
                                  .msg = &msg,
                                  .reason = ending->reason});
    if (belay__ref_is_ask(msg.sender))
        belay__ask_fail(r, msg.sender, ending->actor, ending->error, ending->cause);
}

void belay__letter_account(belay__runner *r, belay__letter *letter, const belay__ending *ending)
{
    belay__source *source = belay__source_of(letter);
    switch (ending->fate) {
    case BELAY__HANDLED:
        if (belay__ref_is_ask(letter->sender))
            belay__debt_add(r, letter->sender);
        break;
    case BELAY__FAILED:
        settle_failed(r, letter, ending);
        break;
    case BELAY__UNDELIVERED:
        if (!source)
            settle_undelivered(r, letter, ending);
        break;
    }
    if (source) {
        source->seen = ending->fate != BELAY__UNDELIVERED;
        if (source->ops->spent && !belay__source_is_withdrawn(source))
            source->ops->spent(r, source);
    }
}

void belay__letter_settle(belay__runner *r, belay__letter *letter, const belay__ending *ending)
{
    belay__letter_account(r, letter, ending);
    belay__letter_free(r, letter);
}

void belay__letters_bury(belay__runner *r, belay__letter *letters, belay_ref actor,
                         belay__incident *cause)
{
    belay__ending ending = {.fate = BELAY__UNDELIVERED,
                            .actor = actor,
                            .cause = cause,
                            .reason = "the actor has stopped",
                            .error = BELAY_ESTOPPED};
    for (belay__letter *next; letters; letters = next) {
        next = letters->next;
        belay__letter_settle(r, letters, &ending);
    }
}
