#include "supervise/close.h"

#include "mailbox/deliver.h"
#include "mailbox/dispose.h"
#include "mailbox/mailbox.h"
#include "mailbox/pending_reply.h"
#include "mailbox/retry.h"
#include "mailbox/sysmsg.h"
#include "mailbox/waits.h"
#include "supervise/watch.h"

void belay__system_finish_one(belay__runner *r)
{
    belay_system *system = r->system;
    belay__outbox_flush(r);
    /* Acquire and release: the last sees all that the others did. Pairs with itself. */
    if (atomic_fetch_sub_explicit(&system->unfinished, 1, memory_order_acq_rel) > 1)
        return;
    belay__lock_take_as(&system->end_lock, BELAY__RANK_SYSTEM);
    /* Release: publishes end_cause. Pairs with belay__system_has_ended. */
    atomic_store_explicit(&system->ended, true, memory_order_release);
    for (belay__node *node = system->listeners.first; node; node = node->next) {
        const belay__listener *listener = belay__container(node, belay__listener, node);
        if (listener->parker)
            belay__parker_wake(belay__parker_unpark(listener->parker));
        else
            belay__actor_wake(r, listener->outside);
    }
    belay__lock_drop(&system->end_lock);
}

/* Empties the mailbox and the inbox of a locked cell. */
static belay__envelopes take_mail(belay__cell *cell)
{
    belay__store_relaxed(cell->usage, 0);
    cell->inbox_usage = 0;
    return belay__envelopes_join(belay__envelopes_take_all(&cell->mailbox),
                                 belay__envelopes_take_all(&cell->inbox));
}

/* Once the cell is closed, senders make dead letters themselves, so to keep the order the queued
 * mail goes first. It returns with the cell closed and locked, and with what a flood has left. */
static belay__envelopes close_mailbox(belay__runner *r, belay__cell *cell, belay__incident *cause)
{
    enum { ROUNDS_MAX = 64 };
    belay_ref self = belay__cell_ref(cell);
    for (int round = 0;; round++) {
        belay__outbox_flush(r);
        belay__cell_lock(cell);
        belay__envelopes mail = take_mail(cell);
        if (!mail.last || round == ROUNDS_MAX) {
            belay__cell_set_key(cell, belay__key_with_owner(self.id, BELAY__OWNER_CLOSED));
            return mail;
        }
        belay__cell_unlock(cell);
        belay__dead_letters(r, mail, self, cause);
    }
}

void belay__cell_close(belay__runner *r, belay__cell *cell, belay__incident *cause,
                       bool tell_parent)
{
    belay_ref self = belay__cell_ref(cell);
    if (cell->extra) {
        belay__waits_close(r, cell);
        belay__sources_cancel(r, &cell->extra->watches, false);
        belay__pending_replies_fail(r, cell, cause);
        belay__retries_free(r, cell->extra);
    }

    belay__envelopes late = close_mailbox(r, cell, cause);
    belay__node *watchers = cell->watchers.first;
    belay__directive *directives = cell->directives;
    cell->watchers.first = NULL;
    cell->directives = NULL;
    bool has_more_to_tell = tell_parent && (watchers || late.last);
    if (has_more_to_tell) /* Relaxed: the root cannot stop before the report below. */
        atomic_fetch_add_explicit(&r->system->unfinished, 1, memory_order_relaxed);
    /* Still under the lock, so whoever finds the cell closed knows that the parent has been told.
     */
    belay__wakeup wakeup = {0};
    if (tell_parent)
        wakeup = belay__report_quietly(r, cell, BELAY__REPORT_DEAD);
    belay__cell_unlock(cell);
    belay__wakeup_send(wakeup);

    if (late.last)
        belay__dead_letters(r, late, self, cause);
    if (watchers)
        belay__watchers_notify(r, watchers, cause);
    for (belay__directive *next; directives; directives = next) {
        next = directives->next;
        belay__directive_free(r, directives);
    }
    if (has_more_to_tell)
        belay__system_finish_one(r);
}
