#include "worker/worker.h"

#include "os/poller.h"

bool belay__workers_create(belay_system *system)
{
    system->workers =
        belay__zalloc(belay__allocator_of(system), system->config.workers * sizeof(belay__worker));
    for (unsigned i = 0; system->workers && i < system->config.workers; i++) {
        belay__worker *worker = &system->workers[i];
        atomic_init(&worker->notified, BELAY__NO_CELL);
        atomic_init(&worker->waker.fd, -1);
        atomic_init(&worker->poller, -1);
        atomic_init(&worker->wakefd, -1);
        atomic_init(&worker->next_alarm_ns, BELAY__NEVER);
    }
    return system->workers;
}

void belay__workers_free(belay_system *system)
{
    belay__free(belay__allocator_of(system), system->workers);
}

void belay__worker_wake(belay_system *system, belay__worker *worker)
{
    /* Sequentially consistent: a worker says that it sleeps and then looks at its alarms and
     * descriptors, so either it sees what the caller has changed, or the caller sees it asleep. */
    uint32_t asleep = BELAY__ASLEEP;
    if (worker->notified == asleep &&
        atomic_compare_exchange_strong(&worker->notified, &asleep, BELAY__NO_CELL))
        belay__wakeup_send(system->ops->wake(system, &worker->waker));
}

void belay__wakeup_send(belay__wakeup wakeup)
{
    int fd = wakeup.poller ? belay__load_relaxed(wakeup.poller->fd) : -1;
    if (fd >= 0)
        belay__wakefd_set(fd);
    belay__parker_wake(wakeup.parker);
}
