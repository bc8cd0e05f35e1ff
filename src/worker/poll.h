/* Interest in descriptors. Each worker has a poller, and a descriptor is registered once, with the
 * worker of the actor that wants it. If the actor moves for good, the registration follows.
 *
 * `fire` runs under the lock of the descriptor's shard, so once a remove has returned it is certain
 * not to be running. It may do what an alarm's may. One thread at a time calls the functions that
 * take a poll. */
#ifndef BELAY_WORKER_POLL_H
#define BELAY_WORKER_POLL_H

#include "os/poller.h"
#include "worker/worker.h"

/* Zero all but `fd` and `fire`. */
typedef struct belay__poll {
    int fd;
    void (*fire)(belay__runner *r, struct belay__poll *poll, unsigned events);

    /* Under the shard's lock. */
    belay__map_node node;
    belay_ref actor;    /* that added it; or nobody */
    uint8_t worker;     /* whose poller has it; 0 if none has */
    uint8_t wanted;     /* the events that it will fire for */
    uint8_t registered; /* the events that the poller reports */
    uint8_t unwanted;   /* how often in a row it was reported in vain */
    uint8_t misplaced;  /* how often in a row it fired for an actor of another worker */
    bool claimed;       /* no other poll may have the descriptor */
    bool unchecked;     /* the poller may have dropped it; see belay__poll_arm */
    belay__alarm check;
} belay__poll;

/* Claims the descriptor and registers it, unarmed. Adding it again only renews the claim.
 * Errors: BELAY_EEXIST if another poll has claimed it; BELAY_ESYSTEM. */
BELAY_API belay_err belay__poll_add(belay__runner *r, belay__poll *poll);

/* Has it fire once when the descriptor is ready for any of `events`; or, with BELAY__EDGES, each
 * time that it becomes so. */
BELAY_API void belay__poll_arm(belay__runner *r, belay__poll *poll, unsigned events);

/* Adds it, and arms it for each arrival of something to read. Any thread may call this. */
BELAY_API belay_err belay__poll_add_edges(belay_system *system, belay__poll *poll);

/* Withdraws the events that it was armed for. False if it has fired for them already. */
bool belay__poll_disarm(belay_system *system, belay__poll *poll);

/* Lets another poll take the descriptor. Until one does, this one stays registered, which makes
 * adding and arming it again free of system calls. */
void belay__poll_unclaim(belay_system *system, belay__poll *poll);

/* Does nothing unless the poll was added. */
BELAY_API void belay__poll_remove(belay_system *system, belay__poll *poll);

/* Gives the worker its poller, unless it has one. False, with errno set, if it cannot. */
bool belay__worker_open_poller(belay__worker *worker);

/* Closes all pollers, once no thread uses them. */
void belay__pollers_close(belay_system *system);

/* What a worker's poller has reported. */
typedef struct belay__poll_events {
    size_t count;
    belay__readiness ready[BELAY__POLLER_BATCH];
} belay__poll_events;

/* Fires the polls for `events`, and returns whether any fired. Pass `is_idle` if the worker has
 * nothing else to do. */
bool belay__polls_fire(belay__runner *r, unsigned number, const belay__poll_events *events,
                       bool is_idle);

#endif
