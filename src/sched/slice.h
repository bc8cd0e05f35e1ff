/* Sharing a worker's time among its cells. Pure: the time is an argument.
 *
 * A worker runs in slices of about BELAY__SLICE_NS, and reads the clock only between them. So a
 * slice is counted in turns, as many as have lately fitted. A cell with much mail also ends the
 * slice after its burst, which is as many of its own turns as have lately fitted.
 *
 * A cell that a slice has cut short goes on until it has had a quantum of time, and then goes to
 * the back of the queue. The quantum is as long as the longest recent slice, so a cell with short
 * turns gets as much time as one with long turns. */
#ifndef BELAY_SCHED_SLICE_H
#define BELAY_SCHED_SLICE_H

#include "cell/run_queue.h"

enum { BELAY__SLICE_NS = 20000 };

typedef struct belay__slice {
    uint32_t turns, turns_left; /* granted to the slice */
    uint64_t began_ns;

    uint32_t round_left;  /* cells of the list that run before the local queue does again */
    bool is_spawned_next; /* or else the list or the local queue is */
    unsigned spawned_age; /* slices in a row that have ended with new cells waiting */

    /* Who was cut short by the end of the slice, if anybody was. */
    belay__cell *interrupted;
    uint32_t interrupted_turns;
    bool is_local_unfinished;
    bool continued; /* the first cell of the list has some of its quantum left */

    uint64_t quantum_ns;
    const void *quantum_holder; /* a cell, or the local queue */
    uint64_t quantum_began_ns;
} belay__slice;

typedef struct belay__slice_summary {
    uint32_t turns;
    uint64_t length_ns;
} belay__slice_summary;

void belay__slice_init(belay__slice *slice, uint64_t now_ns);

/* The slice ends while `cell` has more to do, after `turns` of its turns. */
void belay__slice_interrupt(belay__slice *slice, belay__run_queue *queue, belay__cell *cell,
                            uint32_t turns);

/* Ends the slice, which may have had no turn, and begins the next. */
belay__slice_summary belay__slice_end(belay__slice *slice, belay__run_queue *queue,
                                      uint64_t now_ns);

#endif
