/* The seeded scheduler: one step at a time, in an order drawn from the seed, and only
 * while somebody waits. Time jumps ahead when nothing can run.
 *
 * A uniform choice seldom keeps an actor waiting for long, so each seed also picks a bias. An actor
 * that blocks in an ask runs the others from within its turn, with a runner of the next depth.
 * One that blocked above it on the stack would keep it from going on, so meanwhile those that may
 * block take their steps aside, on a fiber, which is parked while they wait. */
#include "sched/sched.h"

#include "base/error.h"
#include "mailbox/mailbox.h"
#include "os/thread.h"
#include "sched/agenda.h"
#include "sched/fiber.h"

enum { UNIFORM, OLDEST_FIRST, NEWEST_FIRST, BY_RANK, BIASES };

typedef struct frame {
    belay__runner runner;
    struct frame *deeper;
    bool in_use;
    bool aside; /* its step is on the fiber */
    belay__fiber fiber;
    belay__parker *parker; /* while it is parked */
    uint64_t deadline_ns;
    belay_err result;
} frame;

typedef struct seeded {
    belay__agenda agenda;
    _Atomic uint64_t now_ns; /* other threads peek at it for snapshots */
    uint64_t random;
    unsigned bias;
    uint64_t rank_salt;
    int busy;
    unsigned parked;
    belay__cell **runnable; /* has room for every cell, so ringing cannot fail */
    size_t count, room;
    frame top;
} seeded;

static belay_err admit(belay__runner *r, belay__cell *cell)
{
    (void)cell;
    seeded *s = r->system->scheduler;
    size_t cells = belay__load_relaxed(r->system->table.size);
    if (cells <= s->room)
        return BELAY_OK;
    belay__cell **runnable = belay__realloc(belay__allocator_of(r->system), s->runnable,
                                            2 * cells * sizeof(belay__cell *));
    if (!runnable)
        return BELAY_ENOMEM;
    s->runnable = runnable;
    s->room = 2 * cells;
    return BELAY_OK;
}

static belay__parker *ring(belay__runner *r, belay__cell *cell)
{
    seeded *s = r->system->scheduler;
    if (!cell->next) {
        cell->next = BELAY__QUEUE_END;
        s->runnable[s->count++] = cell;
    }
    return NULL;
}

static void launch(belay__runner *r, belay__cell *cell)
{
    belay__cell_set_key(cell,
                        belay__key_with_owner(belay__load_relaxed(cell->key), BELAY__OWNER_SEEDED));
    ring(r, cell);
}

static void dismiss(belay__runner *r, belay__cell *cell)
{
    (void)r;
    (void)cell;
}

static uint64_t rank_of(const seeded *s, size_t i)
{
    uint64_t state = s->rank_salt ^ belay__cell_ref(s->runnable[i]).id;
    return belay__random(&state);
}

static size_t choose(seeded *s)
{
    enum { ONE_IN = 10, RANKED_MAX = 16 };
    uint64_t chance = belay__random(&s->random);
    size_t choice = (size_t)(chance >> 8) % s->count;
    if (s->bias == UNIFORM || (chance & 0xff) % ONE_IN == 0)
        return choice;
    if (s->bias != BY_RANK)
        return s->bias == OLDEST_FIRST ? 0 : s->count - 1;
    for (size_t i = 0; i < s->count && i < RANKED_MAX; i++)
        if (rank_of(s, i) > rank_of(s, choice))
            choice = i;
    return choice;
}

static belay__cell *take_next(seeded *s)
{
    enum { SHIFT_MAX = 64 };
    size_t choice = choose(s);
    belay__cell *cell = s->runnable[choice];
    if (--s->count <= SHIFT_MAX)
        memmove(s->runnable + choice, s->runnable + choice + 1,
                (s->count - choice) * sizeof(belay__cell *));
    else
        s->runnable[choice] = s->runnable[s->count];
    return cell;
}

static void step_in(frame *f)
{
    belay__cell *cell = f->runner.cell;
    belay__runner *outer = belay__runner_current();
    belay__runner_set_current(&f->runner);
    f->runner.ctx.tap = f->runner.system->tap;
    f->in_use = true;
    belay__outcome outcome = belay__actor_step(&f->runner);
    f->in_use = false;
    belay__runner_set_current(outer);
    if (outcome == BELAY__GONE)
        return;
    cell->next = NULL;
    if (outcome != BELAY__IDLE || belay__load_relaxed(cell->key) & BELAY__HAS_WORK)
        ring(&f->runner, cell);
}

static frame *free_frame(belay_system *system)
{
    frame *f = &((seeded *)system->scheduler)->top;
    while (f && f->in_use) {
        if (!f->deeper) {
            f->deeper = belay__zalloc(belay__allocator_of(system), sizeof *f);
            if (f->deeper)
                belay__runner_init(&f->deeper->runner, system);
        }
        f = f->deeper;
    }
    return f;
}

static void step_aside(belay__fiber *fiber)
{
    frame *f = belay__container(fiber, frame, fiber);
    f->aside = true;
    step_in(f);
    f->aside = false;
}

static void step(seeded *s, frame *f)
{
    belay__cell *cell = take_next(s);
    if (f != &s->top && cell->spec->props.placement == BELAY_OWN_THREAD) {
        f->in_use = true;
        frame *other = free_frame(f->runner.system);
        f->in_use = false;
        if (other && belay__fiber_open(&other->fiber, step_aside)) {
            other->runner.cell = cell;
            belay__fiber_resume(&other->fiber);
            return;
        }
    }
    f->runner.cell = cell;
    step_in(f);
}

static void unpark(seeded *s, frame *f, belay_err result)
{
    s->parked--;
    f->parker = NULL;
    f->result = result;
    belay__fiber_resume(&f->fiber);
}

static bool unpark_answered(seeded *s)
{
    for (frame *f = s->parked ? &s->top : NULL; f; f = f->deeper) {
        if (f->parker && belay__parker_try(f->parker)) {
            unpark(s, f, BELAY_OK);
            return true;
        }
    }
    return false;
}

/* The parked frame with the earliest deadline, or NULL. */
static frame *least_patient(seeded *s)
{
    frame *found = NULL;
    for (frame *f = s->parked ? &s->top : NULL; f; f = f->deeper)
        if (f->parker && (!found || f->deadline_ns < found->deadline_ns))
            found = f;
    return found;
}

/* Ends one parked wait if it is due; or, with `hopeless`, if nothing else can end it. */
static bool unpark_overdue(seeded *s, bool hopeless)
{
    frame *f = least_patient(s);
    if (f && f->deadline_ns <= belay__load_relaxed(s->now_ns))
        unpark(s, f, BELAY_ETIMEOUT);
    else if (f && f->deadline_ns == BELAY__NEVER && hopeless)
        unpark(s, f, BELAY_EDEADLOCK);
    else
        return false;
    return true;
}

/* Nothing can run. Lets time pass, up to the deadline; false if it is past or nothing can happen.
 */
static bool pass_time(seeded *s, belay__runner *r, uint64_t next_alarm_ns, uint64_t deadline_ns)
{
    uint64_t until_ns = next_alarm_ns < deadline_ns ? next_alarm_ns : deadline_ns;
    const frame *parked = least_patient(s);
    if (parked && parked->deadline_ns < until_ns)
        until_ns = parked->deadline_ns;
    if (belay__load_relaxed(s->now_ns) >= deadline_ns ||
        (until_ns == BELAY__NEVER && !s->agenda.polls.count))
        return false;
    if (s->agenda.polls.count && (s->busy || until_ns == BELAY__NEVER)) {
        /* Another process is at work, so time passes as it does there. */
        uint64_t began_ns = belay__clock_ns();
        belay__agenda_poll(r, until_ns == BELAY__NEVER ? BELAY__NEVER
                                                       : until_ns - belay__load_relaxed(s->now_ns));
        if (belay__clock_ns() - began_ns < until_ns - belay__load_relaxed(s->now_ns))
            return true;
    }
    belay__store_relaxed(s->now_ns, until_ns);
    return true;
}

/* Without a parker it runs until nothing can. */
static belay_err run(belay_system *system, belay__parker *parker, uint64_t timeout_ns)
{
    /* So that actors which never rest cannot stop the clock for ever, steps take a little time once
     * very many have followed each other. */
    enum { FREE_STEPS = 100000, STEPS_PER_LOOK = 1024, STEP_NS = 10000 };
    seeded *s = system->scheduler;
    frame *f = free_frame(system);
    if (!f)
        return belay__no_memory();
    uint64_t deadline_ns = belay__later(belay__load_relaxed(s->now_ns), timeout_ns), steps = 0;
    while (!parker || !belay__parker_try(parker)) {
        if (unpark_answered(s))
            continue;
        if (s->count && ++steps % STEPS_PER_LOOK) {
            step(s, f);
            continue;
        }
        if (s->count && steps > FREE_STEPS)
            belay__store_relaxed(s->now_ns, belay__load_relaxed(s->now_ns) +
                                                (uint64_t)STEPS_PER_LOOK * STEP_NS);
        if (s->count && steps > FREE_STEPS && belay__load_relaxed(s->now_ns) > deadline_ns)
            return BELAY_ETIMEOUT;
        if (s->agenda.polls.count)
            belay__agenda_poll(&f->runner, 0);
        uint64_t next_alarm_ns = belay__agenda_fire(&f->runner, belay__load_relaxed(s->now_ns));
        if (s->count && steps > FREE_STEPS)
            unpark_overdue(s, false);
        if (s->count || (parker && belay__load_relaxed(*parker)) || unpark_answered(s) ||
            unpark_overdue(s, next_alarm_ns == BELAY__NEVER && !s->agenda.polls.count &&
                                  (!parker || deadline_ns == BELAY__NEVER)))
            continue;
        if (!parker && !s->busy && !s->parked)
            break;
        steps = 0;
        if (!pass_time(s, &f->runner, next_alarm_ns, deadline_ns))
            return deadline_ns == BELAY__NEVER ? BELAY_EDEADLOCK : BELAY_ETIMEOUT;
    }
    return BELAY_OK;
}

static belay_err wait(belay__runner *r, belay__parker *parker, uint64_t timeout_ns)
{
    seeded *s = r->system->scheduler;
    frame *f = &s->top;
    while (f && &f->runner != r)
        f = f->deeper;
    if (!f || !f->aside)
        return run(r->system, parker, timeout_ns);
    s->parked++;
    f->parker = parker;
    f->deadline_ns = belay__later(belay__load_relaxed(s->now_ns), timeout_ns);
    belay__fiber_yield(&f->fiber);
    return f->result;
}

static belay_err settle(belay_system *system, uint64_t timeout_ns)
{
    return run(system, NULL, timeout_ns);
}

static void count_busy(belay_system *system, int change)
{
    ((seeded *)system->scheduler)->busy += change;
}

static void hurry(belay_system *system)
{
    (void)system; /* with one step at a time, nothing that is stuck can be helped */
}

static uint64_t now(belay_system *system)
{
    return belay__load_relaxed(((seeded *)system->scheduler)->now_ns);
}

static void close_frames(belay_system *system)
{
    seeded *s = system->scheduler;
    for (frame *f = &s->top, *deeper; f; f = deeper) {
        deeper = f->deeper;
        belay__fiber_close(&f->fiber);
        belay__runner_close(&f->runner);
        if (f != &s->top)
            belay__free(belay__allocator_of(system), f);
    }
    belay__agenda_close(system);
}

static void free_scheduler(belay_system *system)
{
    belay__free(belay__allocator_of(system), ((seeded *)system->scheduler)->runnable);
    belay__free(belay__allocator_of(system), system->scheduler);
}

belay_err belay__seeded_install(belay_system *system)
{
    static const belay__scheduler_ops ops = {
        .admit = admit,
        .launch = launch,
        .dismiss = dismiss,
        .ring = ring,
        .wait = wait,
        .settle = settle,
        .count_busy = count_busy,
        .hurry = hurry,
        .now = now,
        .alarm = belay__agenda_alarm,
        .poll_add = belay__agenda_poll_add,
        .poll_arm = belay__agenda_poll_arm,
        .poll_remove = belay__agenda_poll_remove,
        .close = close_frames,
        .free = free_scheduler,
    };
    seeded *s = belay__zalloc(belay__allocator_of(system), sizeof *s);
    if (!s)
        return belay__no_memory();
    belay__agenda_init(&s->agenda);
    s->random = system->config.seed;
    s->bias = (unsigned)(belay__random(&s->random) % BIASES);
    s->rank_salt = belay__random(&s->random);
    system->scheduler = s;
    system->ops = &ops;
    belay__runner_init(&s->top.runner, system);
    return BELAY_OK;
}
