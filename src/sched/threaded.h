/* The threaded scheduler's parts.
 *
 * A *post* is a worker's place: an owner number, and the list of cells that others have rung. One
 * thread holds each post and runs the cells that it owns (worker.c), giving some away when another
 * post is hungry (balance.c). If it is stuck in a callback, the watchdog keeps the post going, and
 * in the end gives it to a new thread (watchdog.c). Actors that may block have a thread without a
 * post (thread.c). One more thread serves the agenda and is the watchdog (threaded.c). */
#ifndef BELAY_SCHED_THREADED_H
#define BELAY_SCHED_THREADED_H

#include "sched/agenda.h"
#include "supervise/lifecycle.h"

/* Beside a cell's index and BELAY__NO_CELL, in a post's `bells`. */
#define BELAY__ASLEEP (BELAY__NO_CELL - 1)

/* Padded, so that the line which ringers write is not the one that donors read. */
typedef struct belay__post {
    _Atomic uint32_t bells; /* a stack, through `next_belled` */
    belay__parker parker;
    char apart[120];
    _Atomic bool hungry;
    _Atomic uint64_t shy_until_ns; /* till then it takes no light work; see balance.c */
    char apart_too[112];
} belay__post;

typedef struct belay__threaded belay__threaded;

typedef struct belay__thread {
    belay__runner runner;
    belay__threaded *scheduler;
    belay__post *post; /* NULL if it never had one, or has lost it */

    /* What a new actor spawns runs ahead of the queue, in turns with it, the latest spawner's
     * first. A tree then grows depth first, and stays small. */
    belay__cell *fresh, **fresh_cursor;
    bool fresh_turn;
    unsigned fresh_slices;

    /* See balance.c. */
    uint32_t fuel, slice_turns, slice_spawns;
    uint64_t heavy_slices; /* in a row */
    bool was_busy;         /* its latest slice was a long one, and it has not waited since */
    uint64_t slice_began_ns;
    uint64_t window_began_ns, window_turns, window_crossings, shyness_ns;
    uint64_t bad_windows;
    unsigned next_to_ask;

    /* An actor's own thread; under its cell's lock. */
    belay__parker parker;
    bool asleep;

    /* Under the scheduler's mutex. */
    struct belay__thread *next, **link;
    pthread_t id;
    belay_ref bound_to; /* its own actor, or the one that it lost its post in */
    uint64_t nudged_ns;
    bool is_own;
    bool reported;
    bool abandoned;
    belay__parker bequeathed; /* opens when `remains` is filled in, and the watchdog has done */
    belay__remains remains;
    sigjmp_buf way_out; /* of an abandoned callback */
} belay__thread;

struct belay__threaded {
    belay__agenda agenda;
    belay_system *system;
    belay__post *posts;
    unsigned post_count;
    unsigned light_posts; /* light work gains nothing from more posts than there are cores */
    bool can_spin, can_revoke;
    _Atomic unsigned next_post;
    _Atomic bool closing;

    pthread_t reactor;
    bool has_reactor;
    int reactor_flag;
    _Atomic bool dozing;  /* the watchdog needs the flag raised to notice work */
    _Atomic bool hurried; /* a thread of its own may have been ordered to stop by force */

    _Atomic long active; /* threads that are awake, and busy executors */
    _Atomic unsigned settlers;
    pthread_mutex_t settle_mutex;
    pthread_cond_t settled;

    pthread_mutex_t mutex;
    pthread_cond_t thread_ended;
    belay__thread *workers, *own_threads; /* not the abandoned ones */
    unsigned thread_count, spare_count;
    pthread_t ended; /* the latest to end, which the next one joins */
    bool has_ended;
};

/* threaded.c */
void belay__active_add(belay__threaded *s, int change);
void belay__watchdog_rouse(belay__threaded *s);

/* thread.c. The caller of the first two holds the mutex, which a new thread waits for. */
belay_err belay__thread_create(belay__threaded *s, bool is_own, belay__thread **thread);
void belay__thread_unlist(belay__thread *t);
void belay__threads_join(belay__threaded *s);
belay__parker *belay__thread_ring(belay__thread *t);

/* worker.c */
void belay__worker_take_post(belay__thread *t, unsigned number);
void belay__worker_run(belay__thread *t);
void belay__worker_adopt(belay__thread *t, belay__cell *cell);

/* post.c */
belay__parker *belay__post_ring(belay__runner *r, belay__cell *cell);
/* Passes a cell that the caller owns, and is not running, to a post. */
void belay__post_give(belay__runner *r, belay__cell *cell, unsigned number);
unsigned belay__post_next(belay__threaded *s);
void belay__post_answer(belay__thread *t, uint64_t now_ns);
/* Waits for a bell, and returns about what time it is then. */
uint64_t belay__post_wait(belay__thread *t, uint64_t now_ns);
void belay__post_close(belay__threaded *s, belay__post *post);

/* balance.c */
void belay__slice_end(belay__thread *t, uint64_t now_ns);
void belay__fresh_flush(belay__thread *t);
/* The number of the post that should run an idle cell which has been rung, and is locked. */
unsigned belay__balance_place(belay__thread *t, const belay__cell *cell, uint64_t now_ns);
/* Whether a turn that has run for `age_ns` only seems long, as it sends so much. For a short while,
 * its receivers are then better off staying. */
bool belay__balance_is_flooding(const belay__thread *t, uint64_t age_ns);
/* Gives a hungry post some of the queue; `all` if this thread will not get to any of it. */
void belay__balance_share(belay__thread *t, uint64_t now_ns, bool all);

/* watchdog.c. The tick returns whether another is needed. */
bool belay__watchdog_tick(belay__threaded *s, belay__runner *r, uint64_t now_ns);
bool belay__watchdog_attend(belay_ctx *ctx, bool returned);

/* Tells the watchdog that the turn which it asked about has ended. */
static inline void belay__thread_progress(belay__thread *t)
{
    /* Relaxed: it carries no data, and the watchdog looks again once the thread stands still. */
    if (belay__unlikely(belay__load_relaxed(t->runner.ctx.attention) & BELAY__NUDGED))
        atomic_fetch_and_explicit(&t->runner.ctx.attention, (uint8_t)~BELAY__NUDGED,
                                  memory_order_relaxed);
}

#endif
