#include "worker/notify.h"

#include "os/poller.h"

belay__wakeup belay__notification_push(belay_system *system, belay__cell *cell)
{
    if (cell->notified)
        return (belay__wakeup){0};
    belay__worker *worker =
        belay__worker_at(system, belay__key_owner(belay__load_relaxed(cell->key)));
    uint32_t top = belay__load_relaxed(worker->notified);
    cell->notified = true;
    /* Sequentially consistent: publishes next_notified to the worker, and see watch_workers() in
     * sched/watchdog.c. */
    do
        cell->next_notified = top == BELAY__ASLEEP ? BELAY__NO_CELL : top;
    while (!atomic_compare_exchange_weak(&worker->notified, &top, belay__cell_index(cell)));
    return top == BELAY__ASLEEP ? system->ops->wake(system, &worker->waker) : (belay__wakeup){0};
}

static belay__wakeup wake_own_thread(belay_system *system, belay__waker *waker)
{
    if (!waker->asleep)
        return (belay__wakeup){0};
    waker->asleep = false;
    return system->ops->wake(system, waker);
}

/* The descriptor is set under the cell's lock, because the context closes it once its cell is. */
static belay__wakeup wake_outside(const belay__waker *waker, belay__parker *parker)
{
    int fd = belay__load_relaxed(waker->fd);
    if (fd >= 0)
        belay__wakefd_set(fd);
    return (belay__wakeup){.parker = belay__parker_unpark(parker)};
}

belay__wakeup belay__cell_notify(belay__runner *r, belay__cell *cell, uint64_t flag)
{
    uint64_t key = belay__load_relaxed(cell->key);
    unsigned owner = belay__key_owner(key);
    BELAY__ASSERT(belay__load_relaxed(cell->lock));
    BELAY__ASSERT(owner == r->owner || cell == r->cell || !r->outbox.envelopes.last);
    if (key & flag)
        return (belay__wakeup){0};
    belay__cell_set_key(cell, key | flag);

    if (owner == r->owner) {
        belay__run_queue_schedule(&r->queue, cell);
    } else if (key & BELAY__HAS_WORK) {
        /* The other flag has notified the owner already. */
    } else if (belay__owner_is_worker(owner)) {
        cell->notifier = belay__owner_is_worker(r->owner) ? (uint8_t)r->owner : 0;
        return belay__notification_push(r->system, cell);
    } else if (owner == BELAY__OWNER_THREAD) {
        return wake_own_thread(r->system, cell->extra->placing.waker);
    } else if (owner == BELAY__OWNER_OUTSIDE) {
        return wake_outside(cell->extra->placing.waker, cell->extra->waiter.parker);
    }
    return (belay__wakeup){0};
}

void belay__cell_notify_unlock(belay__runner *r, belay__cell *cell, uint64_t flag)
{
    belay__wakeup wakeup = belay__cell_notify(r, cell, flag);
    belay__cell_unlock(cell);
    if (wakeup.parker || wakeup.poller)
        belay__wakeup_send(wakeup);
}

/* The flag keeps the new owner off the fast path until it has taken the lock. */
belay__wakeup belay__cell_move(belay_system *system, belay__cell *cell, unsigned number)
{
    cell->next = NULL;
    cell->notifier = 0;
    belay__cell_set_key(cell, belay__key_with_owner(belay__load_relaxed(cell->key), number) |
                                  BELAY__HAS_MAIL);
    return belay__notification_push(system, cell);
}

void belay__cell_give(belay__runner *r, belay__cell *cell, unsigned number)
{
    BELAY__ASSERT(!r->outbox.envelopes.last);
    belay__cell_lock(cell);
    belay__wakeup wakeup = belay__cell_move(r->system, cell, number);
    belay__cell_unlock(cell);
    belay__wakeup_send(wakeup);
}

/* Idle workers are tried in the same order every time, so that under a light load the others stay
 * asleep and one has warm caches. */
void belay__cell_hand_back(belay__runner *r, belay__cell *cell)
{
    unsigned count = r->system->config.workers;
    unsigned number = 1 + (unsigned)(belay__random(&r->random) % count);
    for (unsigned other = 1; other <= count; other++) {
        if (belay__load_relaxed(belay__worker_at(r->system, other)->idle)) {
            number = other;
            break;
        }
    }
    belay__cell_give(r, cell, number);
}

void belay__cell_launch(belay__runner *r, belay__cell *cell)
{
    if (cell->spec->props.placement == BELAY_OWN_THREAD) {
        belay__cell_lock(cell);
        belay__cell_set_owner(cell, BELAY__OWNER_THREAD);
        belay__wakeup wakeup = wake_own_thread(r->system, cell->extra->placing.waker);
        belay__cell_unlock(cell);
        belay__wakeup_send(wakeup);
    } else if (belay__owner_is_worker(r->owner)) {
        belay__cell_lock(cell);
        belay__cell_set_owner(cell, r->owner);
        belay__cell_unlock(cell);
        r->items++;
        if (belay__load_relaxed(r->cell->handled) > 0)
            belay__run_queue_push(&r->queue, cell);
        else
            belay__spawned_push(&r->queue, cell);
    } else {
        belay__cell_hand_back(r, cell);
    }
}

void belay__cell_dismiss(belay_system *system, belay__cell *cell)
{
    if (cell->spec->props.placement != BELAY_OWN_THREAD)
        return;
    cell->extra->placing.waker->dismissed = true;
    belay__wakeup_send(wake_own_thread(system, cell->extra->placing.waker));
}
