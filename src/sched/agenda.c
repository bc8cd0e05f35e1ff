#include "sched/agenda.h"

#include "base/error.h"
#include "os/thread.h"

#include <errno.h>

static belay__agenda *lock(belay_system *system)
{
    belay__agenda *agenda = system->scheduler;
    pthread_mutex_lock(&agenda->mutex);
    return agenda;
}

static void unlock(belay__agenda *agenda)
{
    pthread_mutex_unlock(&agenda->mutex);
}

void belay__agenda_init(belay__agenda *agenda)
{
    *agenda = (belay__agenda){
        .mutex = PTHREAD_MUTEX_INITIALIZER, .poller = -1, .bell = -1, .rings_ns = BELAY__NEVER};
}

void belay__agenda_close(belay_system *system)
{
    belay__agenda *agenda = system->scheduler;
    belay__map_clear(&agenda->polls, belay__allocator_of(system));
    belay__close(agenda->poller);
    belay__close(agenda->bell);
    agenda->poller = agenda->bell = -1;
}

static void put_in(belay__agenda *agenda, belay__alarm *alarm, uint64_t due_ns)
{
    if (due_ns == BELAY__NEVER)
        return;
    alarm->due_ns = due_ns;
    belay__heap_add(&agenda->alarms, alarm);
}

static void ring_at(belay__agenda *agenda, uint64_t due_ns)
{
    if (agenda->bell >= 0 && due_ns != agenda->rings_ns)
        belay__timerfd_set(agenda->bell, due_ns);
    agenda->rings_ns = due_ns;
}

void belay__agenda_alarm(belay_system *system, belay__alarm *alarm, uint64_t due_ns)
{
    belay__agenda *agenda = lock(system);
    belay__heap_remove(alarm);
    put_in(agenda, alarm, due_ns);
    /* A cancelled alarm leaves the bell alone: one idle wake-up is cheaper than a system call. */
    if (due_ns < agenda->rings_ns)
        ring_at(agenda, due_ns);
    unlock(agenda);
}

uint64_t belay__agenda_fire(belay__runner *r, uint64_t now_ns)
{
    enum { PER_LOCK = 256 };
    belay__agenda *agenda = lock(r->system);
    uint64_t next_ns;
    belay__alarm *alarm;
    for (unsigned fired = 1; (alarm = belay__heap_take(&agenda->alarms, now_ns, &next_ns));
         fired++) {
        put_in(agenda, alarm, alarm->fire(r, alarm, now_ns));
        if (fired % PER_LOCK == 0) {
            unlock(agenda);
            lock(r->system);
        }
    }
    if (agenda->rings_ns <= now_ns)
        ring_at(agenda, next_ns);
    unlock(agenda);
    return next_ns;
}

static belay__poll *find_poll(belay__agenda *agenda, int fd)
{
    belay__map_node *node = belay__map_find(&agenda->polls, (uint64_t)fd);
    return node ? belay__container(node, belay__poll, node) : NULL;
}

static void drop_poll(belay__agenda *agenda, belay__poll *poll)
{
    belay__map_remove(&agenda->polls, &poll->node);
    poll->added = false;
}

static belay_err register_fd(belay__agenda *agenda, int fd)
{
    if (agenda->poller < 0)
        agenda->poller = belay__poller_open();
    if (agenda->poller >= 0 && belay__poller_add(agenda->poller, fd, 0) == 0)
        return BELAY_OK;
    if (errno == EEXIST)
        return belay__error(BELAY_EEXIST, "fd: another actor watches descriptor %d", fd);
    return belay__system_error("fd: cannot be polled");
}

belay_err belay__agenda_poll_add(belay_system *system, belay__poll *poll, belay__poll *heir_of)
{
    belay__agenda *agenda = lock(system);
    belay_err err = heir_of && heir_of->added ? BELAY_OK : register_fd(agenda, poll->fd);
    if (!err) {
        /* Any other entry is the predecessor, or is left from a descriptor that was closed. */
        belay__poll *earlier = find_poll(agenda, poll->fd);
        if (earlier)
            drop_poll(agenda, earlier);
        poll->node.key = (uint64_t)poll->fd;
        poll->events = 0;
        poll->added = true;
        belay__map_add(&agenda->polls, belay__allocator_of(system), &poll->node);
    }
    unlock(agenda);
    return err;
}

void belay__agenda_poll_arm(belay_system *system, belay__poll *poll, unsigned events)
{
    belay__agenda *agenda = lock(system);
    poll->events = events;
    if (poll->added && belay__poller_change(agenda->poller, poll->fd, events) < 0)
        belay__poller_add(agenda->poller, poll->fd, events); /* closed and opened again */
    unlock(agenda);
}

void belay__agenda_poll_remove(belay_system *system, belay__poll *poll)
{
    belay__agenda *agenda = lock(system);
    if (poll->added) {
        belay__poller_remove(agenda->poller, poll->fd);
        drop_poll(agenda, poll);
    }
    unlock(agenda);
}

void belay__agenda_poll(belay__runner *r, uint64_t timeout_ns)
{
    belay__agenda *agenda = r->system->scheduler;
    belay__readiness ready[BELAY__POLLER_BATCH];
    size_t count = belay__poller_wait(agenda->poller, timeout_ns, ready);
    lock(r->system);
    for (size_t i = 0; i < count; i++) {
        belay__poll *poll = find_poll(agenda, ready[i].fd);
        unsigned events = poll ? poll->events & ready[i].events : 0;
        if (!events)
            continue;
        if (!(poll->events & BELAY__EDGES))
            poll->events = 0;
        poll->fire(r, poll, events);
    }
    unlock(agenda);
}
