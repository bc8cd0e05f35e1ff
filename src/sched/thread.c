/* The life of a thread that runs actors, and the loop of one that has a single actor. Each thread
 * that ends joins the one that ended before it, so only the last is left to the system. */
#include "sched/threaded.h"

#include "base/error.h"
#include "mailbox/mailbox.h"
#include "os/fault.h"
#include "os/thread.h"

belay__parker *belay__thread_ring(belay__thread *t)
{
    if (!t->asleep)
        return NULL;
    t->asleep = false;
    belay__active_add(t->scheduler, 1);
    return belay__parker_unpark(&t->parker);
}

static void rest(belay__thread *t)
{
    belay__cell *cell = t->runner.cell;
    belay__cell_lock(&t->runner, cell);
    bool asleep = !(belay__load_relaxed(cell->key) & BELAY__HAS_WORK);
    t->asleep = asleep;
    belay__cell_unlock(cell);
    if (!asleep)
        return;
    belay__active_add(t->scheduler, -1);
    belay__parker_park(&t->parker, BELAY__NEVER);
}

static void run_own_actor(belay__thread *t)
{
    belay__parker_park(&t->parker, BELAY__NEVER);
    if (!t->runner.cell)
        return;
    for (belay__outcome outcome; (outcome = belay__actor_step(&t->runner)) != BELAY__GONE;) {
        if (outcome == BELAY__IDLE)
            rest(t);
        belay__thread_progress(t);
    }
}

void belay__thread_unlist(belay__thread *t)
{
    *t->link = t->next;
    if (t->next)
        t->next->link = t->link;
    t->scheduler->spare_count -= !t->is_own && !t->post;
    t->scheduler->thread_count--;
    pthread_cond_signal(&t->scheduler->thread_ended);
}

static void end(belay__thread *t)
{
    belay__threaded *s = t->scheduler;
    belay__runner_close(&t->runner);
    belay__active_add(s, -1);
    pthread_mutex_lock(&s->mutex);
    pthread_t earlier = s->ended;
    bool has_earlier = s->has_ended;
    s->ended = t->id;
    s->has_ended = true;
    belay__thread_unlist(t);
    pthread_mutex_unlock(&s->mutex);
    belay__free(belay__allocator_of(s->system), t);
    if (has_earlier)
        pthread_join(earlier, NULL);
}

static void end_abandoned(belay__thread *t)
{
    belay_system *system = t->runner.system;
    belay__parker_park(&t->bequeathed, BELAY__NEVER);
    belay__remains_free(&t->runner, &t->remains);
    belay__runner_close(&t->runner);
    belay__free(belay__allocator_of(system), t);
    belay__system_release(system);
}

static void *run(void *arg)
{
    belay__thread *t = arg;
    pthread_mutex_lock(&t->scheduler->mutex);
    pthread_mutex_unlock(&t->scheduler->mutex);
    belay__thread_name(t->is_own ? "belay-actor" : "belay-worker");
    belay__runner_set_current(&t->runner);
    belay__faults_enrol_thread();
    if (sigsetjmp(t->way_out, 0)) {
        belay__runner_set_current(NULL);
        end_abandoned(t);
        return NULL;
    }
    if (t->is_own)
        run_own_actor(t);
    else
        belay__worker_run(t);
    belay__runner_set_current(NULL);
    end(t);
    return NULL;
}

belay_err belay__thread_create(belay__threaded *s, bool is_own, belay__thread **out)
{
    belay__thread *t = belay__zalloc(belay__allocator_of(s->system), sizeof *t);
    if (!t)
        return belay__no_memory();
    belay__runner_init(&t->runner, s->system);
    t->runner.ctx.attend = belay__watchdog_attend;
    t->scheduler = s;
    t->is_own = t->asleep = is_own;
    belay_err err = belay__thread_start(&t->id, run, t);
    if (err) {
        belay__free(belay__allocator_of(s->system), t);
        return err;
    }
    t->link = is_own ? &s->own_threads : &s->workers;
    t->next = *t->link;
    if (t->next)
        t->next->link = &t->next;
    *t->link = t;
    s->thread_count++;
    if (!is_own)
        belay__active_add(s, 1);
    *out = t;
    return BELAY_OK;
}

void belay__threads_join(belay__threaded *s)
{
    pthread_mutex_lock(&s->mutex);
    while (s->thread_count)
        pthread_cond_wait(&s->thread_ended, &s->mutex);
    pthread_mutex_unlock(&s->mutex);
    if (s->has_ended)
        pthread_join(s->ended, NULL);
}
