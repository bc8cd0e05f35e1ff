#include "sched/takeover.h"

#include "mailbox/deliver.h"
#include "mailbox/local_queue.h"

belay__outbox belay__takeover_relieve(belay__thread *t, belay__time time, uint64_t age_ns)
{
    belay__runner *r = &t->runner;
    belay__outbox undelivered = belay__outbox_hand_in(r);
    if (belay__load_relaxed(t->worker->poll_count))
        belay__worker_poll(t, time.work_ns);
    belay__worker_gather(t, time);
    belay__balance_evacuate(t, time.work_ns, age_ns);
    return undelivered;
}

void belay__takeover_hand_over(belay__thread *t, belay__thread *spare, uint64_t work_ns)
{
    belay__runner *r = &t->runner;
    BELAY__ASSERT(!r->outbox.to.id && !belay__run_queue_size(&spare->runner.queue));
    belay__thread_take_worker(spare, r->owner, work_ns);
    belay__local_queue_spill(&r->queue);
    belay__spawned_spill(&r->queue, 0);
    while (r->queue.count)
        belay__run_queue_push(&spare->runner.queue, belay__run_queue_pop(&r->queue));

    if (r->cell) {
        belay__cell_lock(r->cell);
        belay__cell_set_owner(r->cell, BELAY__OWNER_DETACHED);
        belay__cell_unlock(r->cell);
    }
    r->owner = BELAY__OWNER_NOBODY;
    belay__store_relaxed(r->owner_bits, belay__key_with_owner(0, BELAY__OWNER_NOBODY));
    t->worker = NULL;
}
