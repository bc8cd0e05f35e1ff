/* A poll that fires once is registered level-triggered and stays so, in the hope that its actor
 * will have read the descriptor, and armed the poll again, by the time the worker next asks the
 * poller. The poller is told only when that hope fails. */
#include "worker/poll.h"

#include "base/error.h"
#include "worker/alarm.h"

#include <errno.h>

enum {
    UNWANTED_MAX = 3,  /* reports in a row, while the worker is busy */
    MISPLACED_MAX = 8, /* events in a row */
    STRAYS_MAX = 1000, /* reports that cannot be stopped; see rebuild_poller() */
    CHECK_AFTER_MS = 20,
    EVENTS = BELAY_READABLE | BELAY_WRITABLE,
};

static belay__shard *lock_shard(belay_system *system, int fd)
{
    belay__shard *shard = &system->polls[(unsigned)fd % BELAY__SHARDS];
    belay__lock_take_as(&shard->lock, BELAY__RANK_POLLS);
    return shard;
}

static belay__poll *find(belay__shard *shard, int fd)
{
    belay__map_node *node = belay__map_find(&shard->map, (uint64_t)fd);
    return belay__list_item(node, belay__poll, node);
}

/* == Pollers == */

static bool add_wakefd(int poller, int wakefd)
{
    return belay__poller_add(poller, wakefd, BELAY_READABLE | BELAY__EDGES) == 0;
}

bool belay__worker_open_poller(belay__worker *worker)
{
    /* Acquire and release, as are the defaults: whoever sees the poller sees its wakefd. */
    if (worker->poller >= 0)
        return true;
    belay__lock_take(&worker->alarms_lock);
    if (worker->poller < 0) {
        int poller = belay__poller_open(), wakefd = poller < 0 ? -1 : belay__wakefd_open();
        if (wakefd >= 0 && add_wakefd(poller, wakefd)) {
            worker->wakefd = wakefd;
            worker->poller = poller;
        } else {
            int error = errno;
            belay__close(poller);
            belay__close(wakefd);
            errno = error;
        }
    }
    belay__lock_drop(&worker->alarms_lock);
    return worker->poller >= 0;
}

void belay__pollers_close(belay_system *system)
{
    for (unsigned number = 1; number <= system->config.workers; number++) {
        belay__worker *worker = belay__worker_at(system, number);
        belay__close(atomic_exchange(&worker->poller, -1));
        belay__close(atomic_exchange(&worker->wakefd, -1));
    }
}

static int poller_of(belay_system *system, const belay__poll *poll)
{
    return belay__worker_at(system, poll->worker)->poller;
}

/* == Registrations. The caller holds the shard's lock. == */

static void count_in(belay_system *system, belay__poll *poll, unsigned number)
{
    belay__worker *worker = belay__worker_at(system, number);
    poll->worker = (uint8_t)number;
    poll->misplaced = 0;
    /* Sequentially consistent: see belay__worker_wake. */
    if (worker->poll_count++ == 0)
        belay__worker_wake(system, worker);
}

static void count_out(belay_system *system, belay__poll *poll)
{
    belay__poller_remove(poller_of(system, poll), poll->fd);
    belay__worker_at(system, poll->worker)->poll_count--;
    poll->worker = 0;
}

static void evict(belay_system *system, belay__shard *shard, belay__poll *poll)
{
    count_out(system, poll);
    belay__map_remove(&shard->map, &poll->node);
}

/* Tells the poller what to report. False if the descriptor has been closed. */
static bool register_as(belay_system *system, belay__poll *poll, unsigned events)
{
    int poller = poller_of(system, poll);
    poll->registered = (uint8_t)events;
    poll->unchecked = false;
    /* If the descriptor was closed and its number used again, the poller has dropped it. */
    return belay__poller_change(poller, poll->fd, events) == 0 ||
           belay__poller_add(poller, poll->fd, events) == 0;
}

/* A claim counts for nothing once its descriptor has been closed. */
static bool is_claim_alive(belay_system *system, const belay__poll *poll)
{
    return poll->claimed &&
           belay__poller_change(poller_of(system, poll), poll->fd, poll->registered) == 0;
}

static belay_err add_locked(belay_system *system, belay__shard *shard, belay__poll *poll,
                            unsigned number)
{
    belay__poll *earlier = find(shard, poll->fd);
    if (earlier && is_claim_alive(system, earlier))
        return belay__error(BELAY_EEXIST, "fd: another actor watches descriptor %d", poll->fd);
    if (earlier)
        evict(system, shard, earlier);
    if (belay__poller_add(belay__worker_at(system, number)->poller, poll->fd, BELAY__ONCE) < 0)
        return belay__system_error("fd: cannot be polled");
    poll->node.key = (uint64_t)poll->fd;
    poll->registered = BELAY__ONCE;
    belay__map_link(&shard->map, &poll->node);
    count_in(system, poll, number);
    return BELAY_OK;
}

/* == The calls == */

/* The seeded driver can wait in one poller only. The same one serves if descriptors have run out,
 * since a system with threads opens it in advance. `r` may be NULL. */
static unsigned choose_worker(belay_system *system, const belay__runner *r)
{
    unsigned number = r && !system->config.seed ? belay__worker_near(r) : 1;
    if (belay__worker_open_poller(belay__worker_at(system, number)))
        return number;
    return belay__worker_at(system, 1)->poller >= 0 ? 1 : 0;
}

static belay_err add(belay_system *system, const belay__runner *r, belay__poll *poll)
{
    unsigned number = choose_worker(system, r);
    if (!number)
        return belay__system_error("fd: cannot be polled");
    belay__shard *shard = lock_shard(system, poll->fd);
    bool is_new = !poll->worker;
    belay_err err = is_new ? add_locked(system, shard, poll, number) : BELAY_OK;
    poll->claimed = !err;
    poll->actor = r && r->cell ? belay__cell_ref(r->cell) : (belay_ref){0};
    belay__lock_drop(&shard->lock);
    if (is_new)
        belay__shard_tidy(shard, belay__allocator_of(system));
    return err;
}

belay_err belay__poll_add(belay__runner *r, belay__poll *poll)
{
    return add(r->system, r, poll);
}

belay_err belay__poll_add_edges(belay_system *system, belay__poll *poll)
{
    const belay__runner *current = belay__runner_current();
    belay_err err = add(system, current && current->system == system ? current : NULL, poll);
    if (err)
        return err;
    belay__shard *shard = lock_shard(system, poll->fd);
    poll->wanted = BELAY_READABLE | BELAY__EDGES;
    register_as(system, poll, poll->wanted);
    belay__lock_drop(&shard->lock);
    return BELAY_OK;
}

/* A descriptor that cannot be polled any more is reported as ready, as poll() would. */
static void register_or_fire(belay__runner *r, belay__poll *poll, unsigned events)
{
    if (register_as(r->system, poll, events) || events & BELAY__EDGES)
        return;
    poll->wanted = 0;
    poll->fire(r, poll, events & EVENTS);
}

static void check_registration(belay__runner *r, belay__alarm *alarm)
{
    belay__poll *poll = belay__container(alarm, belay__poll, check);
    belay__shard *shard = lock_shard(r->system, poll->fd);
    if (poll->worker && poll->unchecked && poll->wanted)
        register_or_fire(r, poll, poll->registered);
    belay__lock_drop(&shard->lock);
}

/* The user may close a descriptor once its poll has fired, and get the same number again. The
 * poller has then dropped the registration, and only a system call can tell. A poll that soon fires
 * has shown that it is registered, so the call is put off for a while. */
void belay__poll_arm(belay__runner *r, belay__poll *poll, unsigned events)
{
    belay_system *system = r->system;
    belay__shard *shard = lock_shard(system, poll->fd);
    bool is_local = poll->worker == r->owner && !system->config.seed;
    unsigned needed = events & BELAY__EDGES || is_local ? events : events | BELAY__ONCE;
    bool is_put_off = poll->worker && needed == poll->registered && !(needed & ~(unsigned)EVENTS);
    poll->wanted = (uint8_t)events;
    poll->unwanted = 0;
    poll->unchecked = is_put_off;
    if (poll->worker && !is_put_off)
        register_or_fire(r, poll, needed);
    belay__lock_drop(&shard->lock);

    if (!is_put_off)
        return;
    if (!poll->check.fire) /* once the alarm is set, a worker may be reading this */
        poll->check.fire = check_registration;
    belay__alarm_set(r, &poll->check, belay__roughly_now(system) + belay__ms_to_ns(CHECK_AFTER_MS));
}

bool belay__poll_disarm(belay_system *system, belay__poll *poll)
{
    belay__shard *shard = lock_shard(system, poll->fd);
    bool was_armed = poll->wanted;
    poll->wanted = 0;
    belay__lock_drop(&shard->lock);
    return was_armed;
}

void belay__poll_unclaim(belay_system *system, belay__poll *poll)
{
    belay__shard *shard = lock_shard(system, poll->fd);
    poll->claimed = false;
    belay__lock_drop(&shard->lock);
}

void belay__poll_remove(belay_system *system, belay__poll *poll)
{
    belay__alarm_cancel(system, &poll->check);
    belay__shard *shard = lock_shard(system, poll->fd);
    if (poll->worker)
        evict(system, shard, poll);
    belay__lock_drop(&shard->lock);
}

/* == Firing == */

/* Moves the registration to the actor's worker, if the actor has stayed there. */
static void follow_actor(belay_system *system, belay__poll *poll)
{
    const belay__cell *cell = poll->actor.id ? belay__cell_find(system, poll->actor) : NULL;
    unsigned owner = cell ? belay__key_owner(belay__load_relaxed(cell->key)) : poll->worker;
    bool is_misplaced = belay__owner_is_worker(owner) && owner != poll->worker;
    poll->misplaced = is_misplaced && !system->config.seed ? poll->misplaced + 1 : 0;
    if (poll->misplaced < MISPLACED_MAX)
        return;
    poll->misplaced = 0;
    belay__worker *worker = belay__worker_at(system, owner);
    if (!belay__worker_open_poller(worker) ||
        belay__poller_add(worker->poller, poll->fd, poll->registered) < 0)
        return;
    count_out(system, poll);
    count_in(system, poll, owner);
}

typedef struct rebuilding {
    unsigned number;
    int poller;
} rebuilding;

static void add_again(belay__map_node *node, void *arg)
{
    const rebuilding *to = arg;
    const belay__poll *poll = belay__container(node, belay__poll, node);
    if (poll->worker == to->number)
        belay__poller_add(to->poller, poll->fd, poll->registered);
}

/* If a descriptor is closed while a copy of it stays open, as in a forked child, the poller goes on
 * reporting it and cannot be told to stop. The only way out is a new poller. */
static void rebuild_poller(belay_system *system, unsigned number)
{
    belay__worker *worker = belay__worker_at(system, number);
    int fresh = belay__poller_open();
    if (fresh < 0 || !add_wakefd(fresh, worker->wakefd)) {
        belay__close(fresh);
        return;
    }
    belay__poller_replace(worker->poller, fresh);
    for (int i = 0; i < BELAY__SHARDS; i++) {
        belay__shard *shard = lock_shard(system, i);
        belay__map_each(&shard->map, add_again, &(rebuilding){number, worker->poller});
        belay__lock_drop(&shard->lock);
    }
}

typedef enum outcome { FIRED, IGNORED, STRAY } outcome;

static outcome fire_locked(belay__runner *r, belay__poll *poll, unsigned events, bool is_idle)
{
    if (poll->registered & BELAY__ONCE)
        poll->registered = BELAY__ONCE;
    events &= poll->wanted;
    if (events) {
        if (!(poll->wanted & BELAY__EDGES))
            poll->wanted = 0;
        poll->fire(r, poll, events);
        follow_actor(r->system, poll);
        return FIRED;
    }
    if (poll->wanted || poll->registered == BELAY__ONCE) {
        /* A report from before a change, or one that only a rebuild will stop. */
        if (poll->wanted && poll->registered == BELAY__ONCE)
            register_or_fire(r, poll, poll->wanted | BELAY__ONCE);
        return poll->wanted & BELAY__EDGES ? IGNORED : STRAY;
    }
    if (is_idle || ++poll->unwanted >= UNWANTED_MAX) {
        poll->registered = BELAY__ONCE;
        belay__poller_change(poller_of(r->system, poll), poll->fd, BELAY__ONCE);
    }
    return IGNORED;
}

bool belay__polls_fire(belay__runner *r, unsigned number, const belay__poll_events *events,
                       bool is_idle)
{
    belay__worker *worker = belay__worker_at(r->system, number);
    bool has_fired = false, has_stray = false;
    for (size_t i = 0; i < events->count; i++) {
        belay__readiness ready = events->ready[i];
        if (ready.fd == belay__load_relaxed(worker->wakefd))
            continue;
        belay__shard *shard = lock_shard(r->system, ready.fd);
        belay__poll *poll = find(shard, ready.fd);
        outcome result =
            poll && poll->worker == number ? fire_locked(r, poll, ready.events, is_idle) : STRAY;
        belay__lock_drop(&shard->lock);
        has_fired |= result == FIRED;
        has_stray |= result == STRAY;
    }
    worker->stray_events = has_stray ? worker->stray_events + 1 : 0;
    if (worker->stray_events == STRAYS_MAX) {
        worker->stray_events = 0;
        rebuild_poller(r->system, number);
    }
    return has_fired;
}
