/* The cell: what a ref points to. A cell's address stays valid while the system lives, so any ref
 * may be looked up at any time; its generation says whether it is still the same actor.
 *
 * At any moment one thread is a cell's owner, and only the owner runs it. The owner reaches the
 * mailbox with plain loads and stores. Every other thread takes the cell's lock, leaves mail in the
 * inbox or a system message, flags that in the key, and notifies the owner. */
#ifndef BELAY_CELL_CELL_H
#define BELAY_CELL_CELL_H

#include "base/map.h"
#include "rules/life.h"
#include "rules/policy.h"
#include "turn/instance.h"

typedef struct belay__envelope belay__envelope;
typedef struct belay__incident belay__incident;
typedef struct belay__runner belay__runner;
typedef struct belay__spec belay__spec;
typedef struct belay__executor belay__executor;
typedef struct belay__extra belay__extra;
typedef struct belay__directive belay__directive;
typedef struct belay__executor_factory belay__executor_factory;

/* A key is a ref, its owner and flags, so that one comparison clears a send for the fast path.
 * While a ref can reach the cell, the key changes only under the cell's lock. */
#define BELAY__INDEX_MASK ((UINT64_C(1) << 26) - 1)
#define BELAY__GENERATION (UINT64_C(1) << 26)
#define BELAY__ASK_BIT (UINT64_C(1) << 49) /* the ref is an ask's return address */
#define BELAY__REF_MASK ((UINT64_C(1) << 50) - 1)
#define BELAY__OWNER_SHIFT 50
#define BELAY__OWNER_MASK (UINT64_C(0x3ff) << BELAY__OWNER_SHIFT)
#define BELAY__HAS_MAIL (UINT64_C(1) << 60)    /* in the inbox; or it was just woken */
#define BELAY__HAS_SYSMSGS (UINT64_C(1) << 61) /* directives or reports */
#define BELAY__LIMITED (UINT64_C(1) << 62)     /* it has its own mark or ceiling */
#define BELAY__HAS_WORK (BELAY__HAS_MAIL | BELAY__HAS_SYSMSGS)

/* The owners from 1 to BELAY__WORKERS_MAX are the workers with those numbers. */
enum {
    BELAY__OWNER_CLOSED, /* the cell is not in use, as one that is all zero is not */
    BELAY__WORKERS_MAX = 255,
    BELAY__OWNER_THREAD,   /* a thread of the actor's own */
    BELAY__OWNER_OUTSIDE,  /* an outside context */
    BELAY__OWNER_DETACHED, /* a thread that cannot be notified: its spawner, or a stuck one */
    BELAY__OWNER_ASK,      /* the cell is an ask's return address */
    BELAY__OWNER_NOBODY,   /* no key has this: it marks a runner that is not a worker */
};

BELAY__INLINE bool belay__owner_is_worker(unsigned owner)
{
    return owner - 1 < BELAY__WORKERS_MAX;
}

#define BELAY__NO_CELL UINT32_MAX

/* Directives, which need no memory. See also belay__directive. */
enum {
    BELAY__DIRECTIVE_SUSPEND = 1 << 0, /* these three are levels; the rest are cleared when taken */
    BELAY__DIRECTIVE_STOP = 1 << 1,
    BELAY__DIRECTIVE_FORCE = 1 << 2,
    BELAY__DIRECTIVE_RESUME = 1 << 3,
    BELAY__DIRECTIVE_RETRY = 1 << 4,
    BELAY__DIRECTIVE_RESTART =
        1 << 5, /* in place of a belay__directive that there was no memory for */
    BELAY__DIRECTIVE_VERDICT = 1 << 6, /* ... which answers the actor's own failure */
    BELAY__DIRECTIVE_DRAIN = 1 << 7,
    BELAY__DIRECTIVE_BACKOFF_OVER = 1 << 8,
    BELAY__DIRECTIVE_WATCHED = 1 << 9,
    BELAY__DIRECTIVE_ABANDONED = 1 << 10,
    BELAY__DIRECTIVE_WAKE = 1 << 11, /* only makes the actor look at its children again */

    /* With a verdict to restart: go back to what was replaced; see supervise/replace.h. */
    BELAY__DIRECTIVE_REVERT = 1 << 12,
    /* For a group that restarts in order; see supervise/group.h. The first two are levels. */
    BELAY__DIRECTIVE_DELAY_END = 1 << 13,   /* queued restarts and stops wait */
    BELAY__DIRECTIVE_DELAY_START = 1 << 14, /* a fresh instance does not start */
    BELAY__DIRECTIVE_CONFIRM = 1 << 15,     /* report once it has ended, or once it has started */
};

/* What a child tells its parent. */
enum {
    BELAY__REPORT_BORN = 1 << 0, /* spawned from outside, so not yet linked */
    BELAY__REPORT_READY = 1 << 1,
    BELAY__REPORT_FAILED = 1 << 2,
    BELAY__REPORT_IDLE = 1 << 3, /* a pool's worker wants mail */
    BELAY__REPORT_DEAD = 1 << 4,
    BELAY__REPORT_REPLACED = 1 << 5,
    BELAY__REPORT_RENEWED = 1 << 6,   /* replaced on request, which gives fresh budgets */
    BELAY__REPORT_CONFIRMED = 1 << 7, /* answers BELAY__DIRECTIVE_CONFIRM */
};

/* What a parent notes about a child. */
enum {
    BELAY__NOTE_SUSPENDED = 1 << 0,
    BELAY__NOTE_UNDECIDED = 1 << 1, /* its failure waits for the parent to be active */
    BELAY__NOTE_ESCALATED = 1 << 2, /* its failure became the parent's */
    BELAY__NOTE_SURVIVOR = 1 << 3,  /* to be restarted once the parent has started */
    BELAY__NOTE_UNREADY = 1 << 4,   /* spawned during the parent's start, and not ready yet */
    BELAY__NOTE_STOPPED = 1 << 5,
    BELAY__NOTE_DRAINED = 1 << 6,
    BELAY__NOTE_TEMPORARY = 1 << 7,
};

/* What a cell notes about itself. */
enum {
    BELAY__IS_SUSPENDING = 1 << 0, /* some child may be held or escalated */
    BELAY__IS_POSTPONING = 1 << 1, /* some child may be undecided */
    BELAY__IS_DEFERRING = 1 << 2,  /* directives wait for a steady phase */
    BELAY__IS_DRAINING = 1 << 3,
    BELAY__IS_FORCED = 1 << 4,
    BELAY__IS_READY = 1 << 5,
    BELAY__IS_AWAITED = 1 << 6,           /* its parent wants BELAY__REPORT_READY */
    BELAY__IS_WATCHED = 1 << 7,           /* some watcher wants to hear of starts */
    BELAY__IS_WORKER = 1 << 8,            /* of a pool */
    BELAY__IS_STOPPING_CHILDREN = 1 << 9, /* its children are to stop */
    BELAY__IS_CLOSING = 1 << 10,          /* a pool that has met its poison pill */
    BELAY__IS_GIVEN_ARGS = 1 << 11,
    BELAY__IS_ESCALATING = 1 << 13,
    BELAY__IS_UNEXPLAINED = 1 << 12,   /* restarting, with no memory to say why */
    BELAY__IS_START_DELAYED = 1 << 15, /* it has seen BELAY__DIRECTIVE_DELAY_START */
};

/* Envelopes in order; see mailbox/envelope.h. Zero is empty. */
typedef struct belay__envelopes {
    belay__envelope *last; /* in a ring: its `next` is the first */
} belay__envelopes;

typedef struct belay__cell {
    /* The owner's, and all that a plain message touches. Others may read the atomics. */
    _Alignas(64) _Atomic uint64_t key;
    belay__envelopes mailbox;
    belay_receive_fn *direct; /* NULL unless plain envelopes can go straight to this function */
    void *state;              /* the arguments, if any, come before it; see cell/storage.c */
    struct belay__cell *next; /* in a run queue; NULL only if neither queued nor running */
    _Atomic uint64_t usage;   /* of the mailbox and the held mail */
    _Atomic uint64_t handled;
    _Atomic uint32_t starts; /* how many instances have begun to start */
    uint16_t flags;
    _Atomic belay__life life;
    uint8_t burst; /* it takes 2^burst turns between two looks at the clock */

    /* Under the lock. */
    belay__lock lock;
    bool notified;    /* it is in a worker's list of notified cells; this outlives the actor */
    uint8_t notifier; /* the worker that put it there, or 0 */
    bool named;       /* fixed, so no lock is needed */
    uint32_t next_notified;
    belay__envelopes inbox;
    uint64_t inbox_usage;
    belay__directive *directives;
    belay__list watchers; /* of belay__watch; see supervise/watch.h */
    uint32_t reports;     /* the latest child that reported */
    uint16_t directive_bits;

    /* Under the parent's lock. */
    uint8_t report_bits;
    /* The parent's. */
    uint8_t notes;
    uint32_t next_report; /* under the parent's lock */
    uint32_t older, younger;
    uint32_t parent; /* fixed */
    belay__record *record;

    /* The owner's. It changes the first two under the lock, so that others can read them there.
     * The parent reads the next two between BELAY__REPORT_FAILED and its verdict. */
    belay__spec *spec;
    belay__extra *extra;
    belay__incident *incident;
    belay__envelope *failed;
    belay__directive *restart; /* the restart or stop under way */
    belay__instance *instance; /* NULL until the actor needs one */
    uint32_t youngest;
    uint32_t child_count;
} belay__cell;

_Static_assert(sizeof(belay__cell) == 192, "an idle actor costs one cell");

/* As a cell's `direct`: the behaviour is in the instance, and each turn is a transaction. */
#define BELAY__DIRECT_TRANSACTION ((belay_receive_fn *)1)

/* A new cell's `burst`, and the most that it grows to. */
enum { BELAY__BURST_FIRST = 2, BELAY__BURST_MAX = 12 };

/* Ends a run queue. */
#define BELAY__QUEUE_END ((belay__cell *)1)

static inline belay_ref belay__cell_ref(const belay__cell *cell)
{
    return (belay_ref){belay__load_relaxed(cell->key) & BELAY__REF_MASK};
}

static inline uint32_t belay__cell_index(const belay__cell *cell)
{
    return (uint32_t)(belay__load_relaxed(cell->key) & BELAY__INDEX_MASK);
}

static inline belay__life belay__cell_life(const belay__cell *cell)
{
    return belay__load_relaxed(cell->life);
}

/* Acquire: a new owner sees the cell as the last one left it. Pairs with belay__cell_set_key. */
BELAY__INLINE uint64_t belay__cell_key(const belay__cell *cell)
{
    return atomic_load_explicit(&cell->key, memory_order_acquire);
}

static inline void belay__cell_set_key(belay__cell *cell, uint64_t key)
{
    atomic_store_explicit(&cell->key, key, memory_order_release);
}

static inline unsigned belay__key_owner(uint64_t key)
{
    return (unsigned)((key & BELAY__OWNER_MASK) >> BELAY__OWNER_SHIFT);
}

static inline uint64_t belay__key_with_owner(uint64_t key, unsigned owner)
{
    return (key & ~BELAY__OWNER_MASK) | owner * (UINT64_C(1) << BELAY__OWNER_SHIFT);
}

static inline bool belay__key_is(uint64_t key, belay_ref ref)
{
    return (key & BELAY__REF_MASK) == ref.id && belay__key_owner(key) != BELAY__OWNER_CLOSED;
}

/* Whether it is a living actor, as opposed to an ask, an outside context or a closed cell. */
static inline bool belay__cell_is_actor(const belay__cell *cell)
{
    unsigned owner = belay__key_owner(belay__cell_key(cell));
    return owner != BELAY__OWNER_OUTSIDE && owner != BELAY__OWNER_ASK &&
           owner != BELAY__OWNER_CLOSED;
}

static inline void belay__cell_set_owner(belay__cell *cell, unsigned owner)
{
    belay__cell_set_key(cell, belay__key_with_owner(belay__load_relaxed(cell->key), owner));
}

static inline void belay__cell_lock(belay__cell *cell)
{
    belay__lock_take_as(&cell->lock, BELAY__RANK_CELL);
}

/* For a thread that holds the lock of one of the cell's descendants. */
static inline void belay__cell_lock_ancestor(belay__cell *cell)
{
    belay__lock_take_as(&cell->lock, BELAY__RANK_ANCESTOR);
}

static inline void belay__cell_unlock(belay__cell *cell)
{
    belay__lock_drop(&cell->lock);
}

static inline bool belay__ref_is_ask(belay_ref ref)
{
    return ref.id & BELAY__ASK_BIT;
}

#endif
