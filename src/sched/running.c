/* See running.h. The threads do nothing for it, so it costs nothing unless it is called. */
#include "sched/running.h"

#include "sched/threads.h"

/* The thread stores this aligned pointer without synchronising, since it does so for each message.
 * Any value that the load can see is NULL or a cell, whose address is valid for as long as the
 * system, and a stale one only puts one sample on the wrong actor. */
__attribute__((no_sanitize("thread"))) BELAY__NOINLINE static const belay__cell *
peek_cell(const belay__runner *r)
{
    return *(belay__cell *const volatile *)&r->cell;
}

static void add(belay__running *running, belay_ref actor)
{
    if (running->count < BELAY__RUNNING_MAX)
        running->actors[running->count++] = actor;
}

void belay__threads_find_running(belay_system *system, belay__running *running)
{
    belay__threads *d = system->driver;
    running->count = running->busy_workers = 0;
    belay__threads_lock(d);
    for (belay__node *node = d->shared.first; node; node = node->next) {
        const belay__thread *thread = &belay__container(node, belay__os_thread, node)->thread;
        const belay__cell *cell = peek_cell(&thread->runner);
        if (cell)
            add(running, belay__cell_ref(cell));
        running->busy_workers += cell && thread->worker;
    }
    for (belay__node *node = d->own.first; node; node = node->next) {
        belay__os_thread *t = belay__container(node, belay__os_thread, node);
        if (belay__load_relaxed(t->is_awake))
            add(running, t->actor);
    }
    belay__threads_unlock(d);
}
