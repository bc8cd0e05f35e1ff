#include "sched/slice.h"

#include "mailbox/local_queue.h"

enum {
    TURNS_MAX = 1 << BELAY__BURST_MAX,
    QUANTUM_MAX_NS = 2000000,
    GROWTH_MAX = 3, /* how often one slice can double a burst */
    HEAVY_TURN_NS = 1000,
    SPAWNED_AGE_MAX = 256,
    SPAWNED_MAX = 16384,
};

void belay__slice_init(belay__slice *slice, uint64_t now_ns)
{
    *slice = (belay__slice){
        .turns = 1, .turns_left = 1, .began_ns = now_ns, .quantum_ns = BELAY__SLICE_NS};
}

void belay__slice_interrupt(belay__slice *slice, belay__run_queue *queue, belay__cell *cell,
                            uint32_t turns)
{
    slice->interrupted = cell;
    slice->interrupted_turns = turns;
    belay__run_queue_insert(queue, &queue->head, cell);
}

/* A slice in which others ran too shows only that the cell's turns were no longer than it. */
static void fit_burst(belay__cell *cell, uint32_t turns, belay__slice_summary slice)
{
    uint64_t length_ns = slice.length_ns;
    if (turns == slice.turns)
        for (; length_ns > UINT64_C(2) * BELAY__SLICE_NS && cell->burst > 0; length_ns /= 2)
            cell->burst--;
    if (turns >> cell->burst)
        for (int step = 0; step < GROWTH_MAX && cell->burst < BELAY__BURST_MAX &&
                           (length_ns *= 2) < BELAY__SLICE_NS;
             step++)
            cell->burst++;
}

/* `began_ns` is when the holder's quantum begins, unless it has one. */
static bool has_quantum_left(belay__slice *slice, const void *holder, uint64_t began_ns,
                             uint64_t now_ns)
{
    if (slice->quantum_holder != holder)
        slice->quantum_began_ns = began_ns;
    bool has_left = now_ns - slice->quantum_began_ns < slice->quantum_ns;
    slice->quantum_holder = has_left ? holder : NULL;
    return has_left;
}

static void place_interrupted(belay__slice *slice, belay__run_queue *queue,
                              belay__slice_summary summary, uint64_t now_ns)
{
    belay__cell *cell = slice->interrupted;
    fit_burst(cell, slice->interrupted_turns, summary);
    /* Others may have had most of a slice that was not the cell's alone. */
    bool was_alone = slice->interrupted_turns == summary.turns;
    uint64_t had_ns =
        was_alone ? summary.length_ns : belay__min(summary.length_ns, BELAY__SLICE_NS);
    slice->continued = has_quantum_left(slice, cell, now_ns - had_ns, now_ns);
    if (!slice->continued)
        belay__run_queue_push(queue, belay__run_queue_pop(queue));
}

/* If the local queue's turns are long, one place in each round is too little for all its cells. */
static void place_local_queue(belay__slice *slice, belay__run_queue *queue,
                              belay__slice_summary summary, uint64_t now_ns)
{
    if (has_quantum_left(slice, queue, now_ns - summary.length_ns, now_ns))
        slice->round_left = 0;
    else if (queue->count && summary.length_ns >= (uint64_t)summary.turns * HEAVY_TURN_NS)
        belay__local_queue_spill(queue);
}

/* A line of spawners that never ends must not starve the cells that were new before it. They are
 * let out a few at a time, as each may be the root of another large tree. */
static void age_spawned(belay__slice *slice, belay__run_queue *queue)
{
    size_t count = queue->spawned_count;
    slice->spawned_age = count ? slice->spawned_age + 1 : 0;
    if (slice->spawned_age <= SPAWNED_AGE_MAX)
        return;
    slice->spawned_age = 0;
    belay__spawned_spill(queue, count >= SPAWNED_MAX ? 0 : count - 1 - count / 1024);
}

/* The quantum fades by a part in a thousand for each 8 microseconds. */
static void fit_quantum(belay__slice *slice, uint64_t length_ns)
{
    enum { FADE_NS = 8000000 };
    uint64_t faded_ns =
        slice->quantum_ns - slice->quantum_ns * belay__min(length_ns, FADE_NS) / FADE_NS;
    slice->quantum_ns =
        belay__max(belay__max(faded_ns, BELAY__SLICE_NS), belay__min(length_ns, QUANTUM_MAX_NS));
}

belay__slice_summary belay__slice_end(belay__slice *slice, belay__run_queue *queue, uint64_t now_ns)
{
    belay__slice_summary summary = {slice->turns - slice->turns_left, now_ns - slice->began_ns};
    slice->began_ns = now_ns;
    if (!summary.turns)
        return summary;

    /* Only a slice that was one cell's, or one turn, says how long somebody holds the worker. */
    bool is_one_visit =
        summary.turns == 1 || (slice->interrupted && slice->interrupted_turns == summary.turns);
    fit_quantum(slice,
                is_one_visit ? summary.length_ns : belay__min(summary.length_ns, BELAY__SLICE_NS));
    slice->continued = false;
    /* The watchdog may have moved the cell since, during a buffer's release. */
    if (slice->interrupted && slice->interrupted == queue->head)
        place_interrupted(slice, queue, summary, now_ns);
    else if (slice->is_local_unfinished)
        place_local_queue(slice, queue, summary, now_ns);
    else
        slice->quantum_holder = NULL;
    slice->interrupted = NULL;
    slice->is_local_unfinished = false;
    age_spawned(slice, queue);

    uint64_t fitting = BELAY__SLICE_NS / (summary.length_ns / summary.turns + 1) + 1;
    slice->turns = slice->turns_left =
        (uint32_t)belay__min(belay__min(fitting, UINT64_C(2) * slice->turns), TURNS_MAX);
    return summary;
}
