#include "mailbox/mailbox.h"

#include "mailbox/source.h"

/* Each of many short lists would bring a half-empty segment, so they are packed again. */
void belay__mail_join(belay__cache *cache, belay__envelopes *list, uint64_t list_usage,
                      belay__envelopes more, uint64_t usage)
{
    enum { LONG_BYTES = 8192 };
    if (belay__usage_bytes(list_usage) >= LONG_BYTES && belay__usage_bytes(usage) < LONG_BYTES)
        belay__envelopes_merge(list, cache, more);
    else
        *list = belay__envelopes_join(*list, more);
}

void belay__mailbox_collect_locked(belay__runner *r, belay__cell *cell)
{
    BELAY__ASSERT(belay__runner_may_run(r, cell));
    belay__mail_join(&r->ctx.cache, &cell->mailbox, belay__load_relaxed(cell->usage),
                     belay__envelopes_take_all(&cell->inbox), cell->inbox_usage);
    belay__mailbox_count(cell, cell->inbox_usage);
    r->crossings += belay__usage_count(cell->inbox_usage);
    cell->inbox_usage = 0;
    belay__cell_set_key(cell, belay__load_relaxed(cell->key) & ~BELAY__HAS_MAIL);
}

void belay__mailbox_collect(belay__runner *r, belay__cell *cell)
{
    belay__cell_lock(cell);
    belay__mailbox_collect_locked(r, cell);
    belay__cell_unlock(cell);
    belay__cache_restock(&r->ctx.cache);
}

static void unhold(belay__cell *cell)
{
    cell->mailbox =
        belay__envelopes_join(belay__envelopes_take_all(&cell->extra->mail.held), cell->mailbox);
}

/* The held mail stays apart from the mailbox, or each hold would have to look through it again. But
 * a message that passes a hold must be in the mailbox to be found. */
void belay__mail_return(belay__runner *r, belay__envelopes envelopes)
{
    belay__cell *cell = r->cell;
    bool has_urgent = false;
    cell->direct = NULL;
    for (const belay__envelope *envelope = belay__envelopes_first(envelopes); envelope;
         envelope = belay__envelopes_next(envelopes, envelope)) {
        const belay__source *source = belay__source_of(envelope);
        has_urgent |= source && source->ops->urgent;
        belay__mailbox_count(cell, belay__envelope_usage(envelope));
    }
    belay__envelopes *held = cell->extra ? &cell->extra->mail.held : NULL;
    if (held && has_urgent)
        unhold(cell);
    belay__envelopes *front = held && held->last ? held : &cell->mailbox;
    *front = belay__envelopes_join(envelopes, *front);
}

void belay__mail_set_aside(belay__runner *r)
{
    belay__deferred_mail *mail = &r->cell->extra->mail;
    belay__envelope *first = belay__envelopes_pop(&r->cell->mailbox);
    const belay__segment *segment = (const belay__segment *)first;
    /* A message that is being retried is known by its address, and a full segment gains nothing. */
    if (mail->retried ||
        (first->size == BELAY__SEGMENT && segment->write - segment->read > BELAY__CACHED_BYTES / 2))
        belay__envelopes_add(&mail->held, first);
    else
        belay__envelopes_merge(&mail->held, &r->ctx.cache, belay__envelopes_of(first));
    belay__cache_restock(&r->ctx.cache);
}

void belay__mail_hold(belay__runner *r, unsigned reason, bool hold)
{
    uint8_t *holding = &r->cell->extra->mail.holding;
    *holding = (uint8_t)(hold ? *holding | reason : *holding & ~reason);
    r->cell->direct = NULL;
}

void belay__mail_unstash(belay__runner *r)
{
    belay__deferred_mail *mail = &r->cell->extra->mail;
    mail->stash_usage = 0;
    belay__mail_return(r, belay__envelopes_take_all(&mail->stash));
}

void belay__mail_restore(belay__runner *r)
{
    r->cell->extra->mail.holding = false;
    unhold(r->cell);
    if (r->cell->extra->mail.stash.last)
        belay__mail_unstash(r);
}
