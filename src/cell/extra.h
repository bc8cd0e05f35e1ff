/* What most actors never need, kept out of the cell. It is made on first use, and lasts as long as
 * the actor. All of it is the owner's, except where noted. */
#ifndef BELAY_CELL_EXTRA_H
#define BELAY_CELL_EXTRA_H

#include "base/alarm_heap.h"
#include "base/list.h"
#include "cell/cell.h"
#include "rules/failure_rate.h"

typedef struct belay__pool belay__pool;
typedef struct belay__retry belay__retry;
typedef struct belay__waker belay__waker;

/* Where the callbacks run, if not on the workers. */
typedef struct belay__placing {
    belay__executor *executor;     /* of an actor in another process or node */
    belay__life_event hook_result; /* of the executor's hook, until the lifecycle takes it */
    belay__waker *waker;           /* of an actor's own thread or an outside context; fixed */
    _Atomic bool hung; /* the watchdog has reported the turn that its own thread is in */
} belay__placing;

enum { BELAY__HOLD_ASKED = 1, BELAY__HOLD_OUTPUT = 2 };

/* Mail that has left the mailbox and is not finished with. */
typedef struct belay__deferred_mail {
    uint8_t holding;       /* the reasons why: BELAY__HOLD_ bits */
    belay__envelopes held; /* it comes before the mailbox, and is part of the cell's usage */
    belay__envelopes stash;
    uint64_t stash_usage;
    belay__retry *retried;     /* the latest first */
    uint64_t *pending_replies; /* the asks that were handled but not yet answered */
    size_t pending_reply_count, pending_reply_room;
    /* So that failing children cannot starve the mailbox; see supervise/dispatch.c. */
    uint32_t reports_taken, mail_waiting, turns_owed;
} belay__deferred_mail;

/* How far a parent is with restarting or stopping a group in order; see supervise/group.h. */
typedef struct belay__group_progress {
    enum { BELAY__GROUP_IDLE, BELAY__GROUP_ENDING, BELAY__GROUP_STARTING } phase;
    uint32_t cursor;  /* the child whose turn it is, or BELAY__NO_CELL past the last */
    uint8_t overlaps; /* how many unordered restarts in a row have overlapped with others */
    bool has_gap;     /* some child that is no member may be younger than a member */
} belay__group_progress;

typedef struct belay__supervision {
    belay__group_progress group;
    uint32_t unready;         /* children with BELAY__NOTE_UNREADY */
    _Atomic bool lacks_child; /* one of those has stopped, so this instance is never ready */
    /* What it had before belay_replace(), until a start succeeds. The parent tests it for NULL. */
    struct belay__replacement *_Atomic previous;
    _Atomic uint64_t started_ns, ended_ns; /* for the parent to read; see belay__facts */
    belay__record *wrapper_record;
    belay__alarm backoff;
} belay__supervision;

/* How far an actor has got with its drain; see supervise/drain.c. */
typedef struct belay__draining {
    uint64_t awaited_request; /* the address of a request that was last seen without an outcome */
    uint32_t notified_start;  /* the number of the latest instance that was sent BELAY_DRAINING */
    bool has_notice_failed;
} belay__draining;

/* An actor's part in the graph of waits; see mailbox/wait_graph.h. */
typedef struct belay__waiter {
    belay__cell *cell;     /* fixed */
    belay__parker *parker; /* fixed; NULL unless it is an outside context */

    /* Under the system's `waits_lock`. */
    struct belay__waiter *paused_for;
    belay__node sender_node; /* in the `senders` of that one */
    belay__list senders;     /* those who are paused for it */
    belay_ref blocked_on;    /* the address of its blocking ask */
    belay__parker *blocked_parker;
    belay__node blocked_node; /* in the system's `blocked_askers` */
    belay_ref *requests;      /* the addresses that it has published */
    size_t request_count;
    belay__node worker_node;  /* in its pool's `workers` */
    belay__list workers;      /* of a pool: those of its workers that wait */
    uint32_t blocked_workers; /* of a pool */

    /* Under that lock too, for searches. */
    bool is_stacked;
    uint64_t search; /* the latest that reached it */
    struct belay__waiter *next_stacked;
    struct belay__waiter *pause_behind;

    /* Any thread may read these. */
    _Atomic uint64_t awaited_ask; /* an ask that it has, and that an actor with a mark waits for */
    _Atomic bool has_news;        /* its requests, or who has them, have changed */
    _Atomic bool waited_for;      /* somebody may be paused for it */
    _Atomic bool paused;

    /* Under the cell's lock. Only the owner sets `closed`. */
    bool takes_part; /* the graph may point to it */
    bool closed;     /* it is stopping, so nobody may pause for it */

    bool is_publishing; /* the owner's */
} belay__waiter;

struct belay__extra {
    belay_ref self;     /* fixed */
    belay__map watches; /* sources, by the ref that they watch; they outlive an instance */
    belay__list leases; /* of belay__lease; see mailbox/source.h */
    belay__placing placing;
    belay__deferred_mail mail;
    belay__supervision supervision;
    belay__draining draining;
    belay__waiter waiter;

    belay__pool *pool;
    belay__pool *its_pool; /* of a pool's worker */
    _Atomic bool idle;     /* of a pool's worker: it sets this, and the pool takes it */
    uint32_t slot;         /* of a pool's worker, in its pool */
    uint32_t failed_start; /* of a pool's worker: the instance whose failure is undecided, or 0 */

    /* Snapshots read these from other threads. */
    belay__failure_rate failure_rate;
    _Atomic uint64_t backoff_until_ns;
    _Atomic uint32_t budget_left;
};

#endif
