/* Belay: supervised actors for C.
 *
 * Rules that hold for every declaration below:
 * - A belay_ctx belongs to one thread at a time. The one passed to a callback is valid until the
 *   callback returns. Calls that take a belay_system may come from any thread.
 * - A call that fails takes nothing, leaves its outputs untouched, and explains itself through
 *   belay_last_error(). Any call may return BELAY_EINVAL for a bad argument, BELAY_ENOMEM, or
 *   BELAY_EPLACEMENT where it cannot work.
 * - A system does not survive fork(). In the child, calls that use it give BELAY_EPLACEMENT, and
 *   those that close or destroy it do nothing. The child may create a system of its own.
 * - Running out of memory inside a callback also fails the turn with kind "memory", so a handler
 *   need only return.
 * - In option structs zero means the default, so fill them in with an initializer. They grow at the
 *   end, and so do belay_case and belay_event. The other structs here never change.
 * - What ends in _sized, _LAYOUT or _at serves the inline calls and macros.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BELAY_H
#define BELAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BELAY_VERSION "0.2.0"

#define BELAY_API __attribute__((visibility("default")))
#define BELAY_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* == Errors == */

#define BELAY_ERRORS(X)                                                                            \
    X(BELAY_OK, "success")                                                                         \
    X(BELAY_EINVAL, "invalid argument")                                                            \
    X(BELAY_ENOMEM, "out of memory")                                                               \
    X(BELAY_EFULL, "a limit is reached")                                                           \
    X(BELAY_ETIMEOUT, "timed out")                                                                 \
    X(BELAY_ESTOPPED, "the actor or system has stopped")                                           \
    X(BELAY_EFAILED, "an actor failed")                                                            \
    X(BELAY_EUNAVAILABLE, "the circuit breaker is open")                                           \
    X(BELAY_EDEADLOCK, "waiting would never end")                                                  \
    X(BELAY_EEXIST, "the name is taken")                                                           \
    X(BELAY_ENOTFOUND, "no such actor")                                                            \
    X(BELAY_EPLACEMENT, "the call cannot work in this context")                                    \
    X(BELAY_ESYSTEM, "the operating system refused")

typedef enum belay_err {
#define BELAY_ERROR_NAME(name, text) name,
    BELAY_ERRORS(BELAY_ERROR_NAME)
#undef BELAY_ERROR_NAME
} belay_err;

/* A fixed description of `err`. */
BELAY_API const char *belay_strerror(belay_err err);

/* Why this thread's latest failed call failed, naming the field or argument at fault.
 * Valid until the thread's next call. */
BELAY_API const char *belay_last_error(void);

/* == Refs and messages == */

typedef struct belay_system belay_system;
typedef struct belay_ctx belay_ctx;

/* The address of an actor or outside context. Copy it freely and compare it by `id`; zero is
 * nobody. It reaches each fresh instance, and after a stop leads to dead letters for ever. */
typedef struct belay_ref {
    uint64_t id;
} belay_ref;

/* A handle on shared bytes. Fill them before the first send; from then on they are immutable. */
typedef struct belay_buffer {
    void *data;
    size_t size;
} belay_buffer;

/* A message. One that you receive, and all it points to, is valid until the turn ends. */
typedef struct belay_msg {
    uint32_t type;              /* yours, below BELAY_RESERVED, or one of the runtime's */
    uint32_t size;              /* of `data`; at most BELAY_SIZE_MAX */
    belay_ref sender;           /* where a reply goes; may be kept and used in a later turn */
    const void *data;           /* copied when sent; aligned to 8 bytes when received */
    const belay_buffer *buffer; /* shared, not copied; or NULL */
    uint64_t tag;               /* of the request that this answers, a timer or a watch; else 0 */
} belay_msg;

#define BELAY_SIZE_MAX (UINT32_C(1) << 30)
#define BELAY_FOREVER UINT64_MAX /* as a timeout */

/* The runtime's message types. */
enum {
    BELAY_RESERVED = 0x7fffff00,
    BELAY_POISON,      /* send it: the receiver stops when it gets there; no handler sees it */
    BELAY_KILL,        /* send it: the receiver fails with kind "kill"; no handler sees it */
    BELAY_TERMINATED,  /* `sender` stopped; `data` is the belay_failure behind that, or size is 0 */
    BELAY_RESTARTED,   /* `sender` has a fresh instance; `data` as above */
    BELAY_STARTED,     /* `sender` has started, and so has all that it spawned while starting */
    BELAY_TICK,        /* the timer whose key is `tag` is due */
    BELAY_READY,       /* `data` is a belay_ready */
    BELAY_SIGNAL,      /* the signal numbered `tag` arrived */
    BELAY_NO_REPLY,    /* the request tagged `tag` ended without one; `data` is a belay_no_reply */
    BELAY_QUARANTINED, /* `data` is a belay_quarantined; `buffer` is the failed message's */
    BELAY_DRAINING,    /* the receiver's drain has begun; see `notify_drain` */

    /* From belay/net.h. `tag` is the endpoint's key. */
    BELAY_ACCEPTED,     /* the listener has spawned `sender` for a connection */
    BELAY_CONNECTED,    /* the connection is made, and any TLS handshake is done */
    BELAY_FRAME,        /* `data` is one frame */
    BELAY_STDERR,       /* `data` is a line of the subprocess's standard error */
    BELAY_EOF,          /* the peer will send no more */
    BELAY_EXITED,       /* the subprocess has ended; `data` is a belay_exit */
    BELAY_DISCONNECTED, /* for outside contexts only; `data` is the belay_failure */
};

/* == Failure == */

/* What went wrong. It holds no pointers, so it may be kept and sent. */
typedef struct belay_failure {
    char kind[64];  /* a dotted name, such as "db.connection" */
    char text[256]; /* cut to fit */
    char file[56];  /* the end of the source path; empty for the runtime's own kinds */
    uint32_t line;
    bool at_start;   /* it happened in `start`, so it also matches the kind "start" */
    bool state_lost; /* the process or node is gone, so Resume acts as Restart */
} belay_failure;

/* Marks the turn failed and returns; the first failure of a turn counts. Arguments: the context,
 * a kind, and a printf format with its values. Safe under foreign frames and locks, and in C++.
 * The runtime's kinds: kill, memory, timeout, exception, refused, args, and those below crash and
 * node. In an outside context it only logs. */
#define belay_fail(ctx, ...) belay_fail_at(ctx, __FILE__, __LINE__, __VA_ARGS__)
BELAY_API void belay_fail_at(belay_ctx *ctx, const char *file, int line, const char *kind,
                             const char *format, ...) BELAY_PRINTF(5);

#ifndef __cplusplus
/* As belay_fail(), but leaves the callback at once. Only what the context owns is released.
 * Call it in a callback only: in an outside context there is nothing to leave, and it returns. */
#define belay_throw(ctx, ...) (belay_fail(ctx, __VA_ARGS__), belay_unwind(ctx))
BELAY_API void belay_unwind(belay_ctx *ctx);
#endif

/* Whether `failure` is of `kind` or a kind below it: "db" matches "db.connection". */
BELAY_API bool belay_failure_is(const belay_failure *failure, const char *kind);

/* The failure behind this thread's latest failed call, or NULL if there is none.
 * Valid until the thread's next call that can fail. */
BELAY_API const belay_failure *belay_last_cause(void);

/* == Supervision == */

typedef struct belay_props belay_props;

typedef enum belay_decision {
    BELAY_UNDECIDED, /* no rule matched */
    BELAY_RESUME,    /* go on with the same state */
    BELAY_RESTART,   /* go on with fresh state */
    BELAY_STOP,
    BELAY_ESCALATE, /* the supervisor fails with the same cause */
    BELAY_REPLACE,  /* restart with the rule's other props or arguments, and fresh budgets */
} belay_decision;

/* The decision's name in lower case. */
BELAY_API const char *belay_decision_name(belay_decision decision);

#define BELAY_NO_RESTARTS UINT32_MAX /* as max_restarts, where zero means no limit */

/* What to do about one kind of failure. */
typedef struct belay_rule {
    const char *kind; /* NULL matches every failure */
    belay_decision decision;

    /* The rule's own budget, per child. With neither limit it draws on the strategy's. A window
     * counts only the time that the child is up: not backoff, starts, or retries that fail. */
    uint32_t max_restarts;
    uint64_t within_ms;        /* a fixed window from the first restart; 0: no window */
    uint64_t give_up_ms;       /* spent once a run of failures has lasted this long */
    belay_decision when_spent; /* BELAY_STOP (default), BELAY_ESCALATE or BELAY_REPLACE */

    /* Puts the failed message back in front, this many times at most. Sends repeat unless the
     * actor is transactional; an ask takes the first reply. */
    uint32_t retries;

    /* Waits before each restart in a run of failures: min, doubling, plus up to 25% of jitter,
     * never above max (default: 100 times min). Each rule has its own run, which ends once the
     * actor has been up, without such a failure, for the longer of max and within_ms (5 s if there
     * is neither). With backoff, the run's restarts then no longer count against any budget. */
    uint64_t backoff_min_ms;
    uint64_t backoff_max_ms;

    /* For BELAY_REPLACE, as for belay_replace(). */
    const belay_props *props;
    const void *args;
    size_t args_size;

    /* The belay_level at which a failure is logged if this rule is the last to decide on it.
     * Default: BELAY_WARN, or BELAY_ERROR for a stop. A spent budget is always an error. */
    uint64_t log_level;
} belay_rule;

/* A failure, as a decider sees it. */
typedef struct belay_case {
    belay_ref child;
    const belay_failure *failure;
    const belay_msg *msg; /* NULL for a failed start or an escalation */
    uint32_t attempts;    /* at handling `msg`, this one included */
    uint32_t failures;    /* the child's earlier failures that this strategy saw */
    uint32_t restarts;    /* ... and the restarts that it granted */
    uint32_t streak;      /* restarts in the latest run of failures, of whatever kinds */
    uint64_t streak_ms;   /* how long that run has lasted */
} belay_case;

/* Fills in the zeroed `rule`, whose `kind` is ignored and whose pointers must outlive the call.
 * It runs as the strategy's owner, with its state; if it fails, the failure escalates. The rules
 * that it gives count as one rule if they agree in their limits and in whether they back off. */
typedef void belay_decide_fn(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule);

/* Under rest-for-one, and under all-for-one with `stop_in_order`, the old instances end one by one,
 * the youngest first, and only then do the fresh ones start, each after the next older one has.
 * Failures that are decided meanwhile share that restart. */
typedef enum belay_scope {
    BELAY_ONE_FOR_ONE,
    BELAY_ALL_FOR_ONE,  /* restart and stop apply to every child */
    BELAY_REST_FOR_ONE, /* ... to the failed child and those spawned after it */
} belay_scope;

/* The first rule that matches decides; a failure that none matches goes one level up. */
typedef struct belay_strategy {
    const belay_rule *rules;
    size_t rule_count;
    belay_decide_fn *decide; /* in place of rules */
    belay_scope scope;
    uint32_t max_restarts; /* per child, shared by the rules that have no budget of their own */
    uint64_t within_ms;
} belay_strategy;

/* In a belay_strategy's initializer: takes the rules from an array. */
#define BELAY_RULES(array) .rules = (array), .rule_count = sizeof(array) / sizeof((array)[0])

/* A message that failed for good. Its `size` bytes follow this struct, at `quarantined + 1`. */
typedef struct belay_quarantined {
    belay_ref actor;
    belay_ref sender;
    uint32_t type;
    uint32_t size;
    uint64_t attempts;
    belay_failure cause;
} belay_quarantined;

/* == Actors == */

typedef enum belay_stop_reason { BELAY_STOPPING, BELAY_RESTARTING } belay_stop_reason;

/* Begins an instance. `state` is zeroed and aligned for any type; `args` is the copy made at
 * spawn, or NULL, and stays valid for the instance's life. */
typedef void belay_start_fn(belay_ctx *ctx, void *state, const void *args);

/* A `start` that makes the state begin as a copy of the arguments; the rest of it stays zero. Your
 * own `start` may call it too. Arguments larger than the state fail the start with kind "args". */
BELAY_API void belay_copy_args(belay_ctx *ctx, void *state, const void *args);

/* Handles one message. Calls for one actor never overlap. */
typedef void belay_receive_fn(belay_ctx *ctx, void *state, const belay_msg *msg);

/* Ends an instance whose start succeeded: after its children when stopping, before them when
 * restarting. `cause` is NULL if no failure is behind it. Its own failure is only logged. */
typedef void belay_stop_fn(belay_ctx *ctx, void *state, belay_stop_reason why,
                           const belay_failure *cause);

typedef enum belay_placement {
    BELAY_SHARED,      /* on the system's workers; must not block */
    BELAY_OWN_THREAD,  /* may block */
    BELAY_OWN_PROCESS, /* may block, crash or hang; cannot spawn; needs belay_isolation_start() */
    BELAY_OTHER_NODE,  /* runs what a node offers as `remote_name`; see belay/nats.h */
} belay_placement;

/* Describes an actor. Spawn copies it, with everything that it points to. */
struct belay_props {
    belay_receive_fn *receive; /* NULL: every message is a dead letter */
    belay_start_fn *start;
    belay_stop_fn *stop;
    size_t state_size;

    /* For its children. Default: stop on "start" and "kill", otherwise restart without limit. But a
     * start that fails for the runtime's own reasons, such as "node.lost" and "crash.spawn", is
     * tried again without limit, with a backoff from 100 ms to 5 s. */
    const belay_strategy *strategy;
    /* For itself, asked before its parent's strategy. One-for-one only. */
    const belay_strategy *wrapper;
    /* Gets a BELAY_QUARANTINED for each message that fails here for good. */
    belay_ref quarantine;

    /* A failed turn's effects never happen, and Resume goes on from the state before it. */
    bool transactional;
    bool temporary;     /* stopped wherever another actor would be restarted */
    bool keep_children; /* a restart restarts its children in place of stopping them */
    bool stop_in_order; /* its children end one by one, the youngest first; see belay_scope */
    belay_placement placement;

    /* A queued message counts as its data and buffer plus 16 bytes. */
    size_t mailbox_max_bytes;  /* past this, sends are refused; default 256 MiB, at most 8 GiB */
    size_t mailbox_mark_bytes; /* past this, senders pause until half is left; default: never */
    uint32_t stash_max;        /* messages; default 1000 */

    /* Makes the ref a pool: a parent of this many such actors, which share its mail. A worker's
     * failure goes to `wrapper`, then to `strategy`, and then to the pool's ancestors. There a
     * decider gets zeroed state of the pool's own. Without a `strategy` the pool passes on what
     * `wrapper` escalates, and applies the default to the rest. The workers use `strategy` for
     * their own children too. The pool stops with its last worker. */
    uint32_t pool_size;
    /* Messages with equal keys go to one worker, in order. NULL: to whichever is idle. */
    uint64_t (*pool_key)(const belay_msg *msg);
    /* The circuit breaker opens after this many failures in a row; by default, never. Timeouts of
     * turns and of asks count, and failures that are resumed do not. While it is open, asks end
     * with BELAY_EUNAVAILABLE and other mail waits. After `pool_breaker_ms` one message goes
     * through as a trial, which closes the breaker or opens it again. */
    uint32_t pool_breaker;

    /* For BELAY_OWN_PROCESS, and by default no limit. For another node, see belay_nats_offer().
     *
     * `turn_timeout_ms` also fits BELAY_OWN_THREAD, where a callback cannot be interrupted. It is
     * reported, the asks that wait for the actor end, and its health is stuck. The actor fails
     * when the callback returns. */
    uint32_t recycle_after;    /* messages; then a fresh instance starts in a fresh process */
    uint64_t turn_timeout_ms;  /* a longer callback fails with kind "timeout" */
    size_t memory_limit_bytes; /* a larger process fails with kind "memory" */
    bool core_dumps;

    const char *remote_name; /* for BELAY_OTHER_NODE */

    /* Each instance gets one BELAY_DRAINING when the actor begins to drain, ahead of its mail and
     * through a hold. A notice that fails for good is not repeated. */
    bool notify_drain;

    uint64_t pool_breaker_ms; /* how long the breaker stays open; default 1000 */
};

/* == The system == */

typedef enum belay_level {
    BELAY_DEBUG = 1,
    BELAY_INFO,
    BELAY_WARN,
    BELAY_ERROR,
    BELAY_SILENT, /* as a threshold */
} belay_level;

typedef enum belay_event_type {
    BELAY_EVENT_STARTED,     /* an instance started; `count` is its number, from 1 */
    BELAY_EVENT_FAILED,      /* `failure`; `msg` unless it was a start or an escalation */
    BELAY_EVENT_DECIDED,     /* `supervisor`, `failure`, `rule`, `chosen`, `decision`, `delay_ms` */
    BELAY_EVENT_RESUMED,     /* `failure` */
    BELAY_EVENT_RESTARTING,  /* `failure`, unless it was replaced on request */
    BELAY_EVENT_STOPPED,     /* `failure`, if one is behind it */
    BELAY_EVENT_DEAD_LETTER, /* `msg` was accepted for `actor` but never handled; `reason` */
    BELAY_EVENT_QUARANTINED, /* `msg` failed for good; `failure`; `count` is the attempts */
    BELAY_EVENT_REFUSED,     /* the mailbox or stash of `actor` refused `msg`; `reason` */
    BELAY_EVENT_STUCK,       /* a callback has run for `delay_ms`; `msg` has the type only */
    BELAY_EVENT_RESTART_LOOP, /* `count` restarts within a minute; `failure` */

    /* `actor` is a pool; see `pool_breaker`. */
    BELAY_EVENT_BREAKER_OPEN,      /* for `delay_ms`, after `count` failures in a row */
    BELAY_EVENT_BREAKER_HALF_OPEN, /* the next message is the trial */
    BELAY_EVENT_BREAKER_CLOSED,
} belay_event_type;

/* Something that happened to `actor`. Fields that its type does not list are zero. */
typedef struct belay_event {
    belay_event_type type;
    belay_ref actor;
    belay_ref supervisor; /* `actor` itself for its wrapper */
    const belay_failure *failure;
    const belay_msg *msg;
    const char *reason;
    int rule;                /* index into the strategy's rules; -1 for none or a decider */
    belay_decision chosen;   /* by the rule */
    belay_decision decision; /* after the budget */
    uint64_t delay_ms;
    uint64_t count;
} belay_event;

/* Settings. The callbacks get `user`, run on any thread, several at once, and may call nothing
 * that takes a belay_ctx. */
typedef struct belay_config {
    /* At most 255. The default is one for each core that the process may use, within its cgroup's
     * CPU quota. A seeded system simulates this many, or by default 1 to 3, drawn from the seed. */
    uint32_t workers;

    /* Not zero: actors run one at a time, in an order drawn from the seed, while an outside
     * context waits, and time is virtual: it jumps ahead when nothing can run. Callbacks run on the
     * waiting thread, but while one blocks in belay_ask(), those of BELAY_OWN_THREAD actors run
     * on helper threads, still one at a time. The helpers end with the system. */
    uint64_t seed;

    /* For top-level actors. What it escalates stops the system. */
    const belay_strategy *strategy;

    /* A callback that holds a shared worker for this long is reported, and the worker's other
     * actors move to a spare thread. Default 500. */
    uint64_t stuck_ms;

    void *user;
    void (*on_event)(void *user, const belay_event *event);

    /* Gets each log entry, as one line with control characters and bytes that are not UTF-8
     * escaped. Default: to stderr. It runs on a thread of its own, one entry at a time and in
     * order, so it may block. Entries wait for it in a queue of 4 MiB, whose last quarter is kept
     * for errors. A seeded system has no queue, and calls it at once.
     *
     * belay_system_settle(), belay_system_wait(), belay_system_destroy(), exit() and the crash
     * handler flush the queue, unless one call stays blocked for `stuck_ms` (250 at least). No call
     * begins after belay_system_destroy() has returned, but a blocked one may still be running. */
    void (*on_log)(void *user, belay_level level, const char *path, const char *text);
    belay_level log_level; /* default BELAY_INFO */

    /* How many errors, and how many other entries, each actor may log in a second; default 50.
     * Actors with the same callbacks, or with the same failure, get ten times that between them.
     * What this limit or a full queue drops is counted, and the count is logged. */
    uint32_t log_per_second;

    /* As realloc(), but frees and returns NULL when `size` is 0. Default: the C library. */
    void *(*allocate)(void *user, void *block, size_t size);

    /* The names of your message types, by number, for the log, the history, the monitor and the
     * crash handler. They must outlive the system. A type whose name is NULL shows as a number. */
    const char *const *type_names;
    size_t type_name_count;
} belay_config;

/* In the initializer of a belay_config or a belay_kit_options: takes the names from an array. */
#define BELAY_TYPE_NAMES(array)                                                                    \
    .type_names = (array), .type_name_count = sizeof(array) / sizeof((array)[0])

/* The sizes of the option structs, which the inline calls pass so that the structs can grow. */
#define BELAY_LAYOUT                                                                               \
    (sizeof(belay_props) | sizeof(belay_strategy) << 16 | (uint64_t)sizeof(belay_rule) << 32 |     \
     (uint64_t)sizeof(belay_config) << 48)
BELAY_API belay_err belay_system_create_sized(uint64_t layout, const belay_config *config,
                                              belay_system **system);
BELAY_API belay_err belay_spawn_sized(uint64_t layout, belay_ctx *ctx, const belay_props *props,
                                      const char *name, const void *args, size_t args_size,
                                      belay_ref *ref);
BELAY_API belay_err belay_replace_sized(uint64_t layout, belay_ctx *ctx, belay_ref child,
                                        const belay_props *props, const void *args,
                                        size_t args_size);

/* Starts a system; `config` may be NULL. Several can share a process.
 *
 * Callbacks run with the signal mask that the caller has now, and so do the subprocesses that they
 * start; block signals for sigwait() or signalfd() before this call. SIGPIPE and SIGXFSZ are
 * blocked as well, unless they are ignored or handled by now, so that a failed write ends nothing.
 * Errors: BELAY_ESYSTEM if threads or descriptors have run out. */
static inline belay_err belay_system_create(const belay_config *config, belay_system **system)
{
    return belay_system_create_sized(BELAY_LAYOUT, config, system);
}

/* The parent of the top-level actors, at path "/". Stopping or draining it ends the system. */
BELAY_API belay_ref belay_system_root(const belay_system *system);

/* Waits until the root has stopped, and flushes the log within the same time. Not from a callback.
 * Errors: BELAY_EFAILED if a failure escalated past the root, see belay_last_cause();
 *         BELAY_ETIMEOUT. */
BELAY_API belay_err belay_system_wait(belay_system *system, uint64_t timeout_ms);

/* Waits until no actor is running or can run. Timers that are not due and backoff do not count,
 * and virtual time stands still. Then it flushes the log, within the same time. Not from a
 * callback. Errors: BELAY_ETIMEOUT. */
BELAY_API belay_err belay_system_settle(belay_system *system, uint64_t timeout_ms);

/* Stops every actor, after `stuck_ms` by force as belay_drain() does, closes the outside contexts
 * that are still open, flushes the log, and frees the system. Not from a callback. NULL is ignored.
 */
BELAY_API void belay_system_destroy(belay_system *system);

/* Starts the fork server behind BELAY_OWN_PROCESS. Call it first in main(), while there is one
 * thread: isolated actors see the program's memory as it is now. A second call does nothing.
 * Errors: BELAY_EPLACEMENT if there are already threads; BELAY_ESYSTEM. */
BELAY_API belay_err belay_isolation_start(void);

/* From now on a crash in the host flushes the log, prints which actor and message it happened in,
 * and then takes the course that it would have taken. Errors: BELAY_ESYSTEM. */
BELAY_API belay_err belay_crash_handler_install(void);

/* == Outside contexts == */

/* Gives a thread outside the system a context with a ref and a mailbox. Actors that it spawns are
 * top-level. Its turn lasts until its next belay_receive() or belay_ask() returns. */
BELAY_API belay_err belay_ctx_open(belay_system *system, belay_ctx **ctx);

/* Releases what the context owns; its mail becomes dead letters. NULL is ignored. */
BELAY_API void belay_ctx_close(belay_ctx *ctx);

/* Takes an outside context's next message, waiting for up to `timeout_ms`.
 * Errors: BELAY_ETIMEOUT; BELAY_ESTOPPED once the system has stopped and no mail is left;
 *         BELAY_EDEADLOCK if a seeded system would wait for ever. */
BELAY_API belay_err belay_receive(belay_ctx *ctx, uint64_t timeout_ms, const belay_msg **msg);

/* A descriptor for a foreign loop to poll. When it is readable, call belay_receive() with a
 * timeout of 0 until that fails. The context owns it.
 * Errors: BELAY_ESYSTEM. */
BELAY_API belay_err belay_ctx_fd(belay_ctx *ctx, int *fd);

/* == Spawning and stopping == */

/* Creates a child, which starts soon and can be sent to at once. `args` is copied, and each fresh
 * instance gets it. `name` (1 to 255 bytes, no '/', not "." or "..", no leading '$') and `ref` may
 * be NULL. A system holds up to 2^26 actors and pending asks.
 * Errors: BELAY_EEXIST; BELAY_ESTOPPED if the parent is stopping; BELAY_EFULL; BELAY_ESYSTEM. */
static inline belay_err belay_spawn(belay_ctx *ctx, const belay_props *props, const char *name,
                                    const void *args, size_t args_size, belay_ref *ref)
{
    return belay_spawn_sized(BELAY_LAYOUT, ctx, props, name, args, args_size, ref);
}

/* Restarts the caller's child, between turns, with other props or arguments; NULL keeps the
 * present ones. Ref and mailbox stay. Placement and pool size cannot change; of a pool, each worker
 * is replaced.
 *
 * Until a start succeeds, the child keeps what it had. If a failed start would stop it, or its
 * parent has no rule for one, it restarts alone with the old props and arguments instead, and the
 * BELAY_RESTARTED of a watch has that failure. Other decisions, Escalate too, apply as they are.
 * Errors: BELAY_ENOTFOUND if `child` is not a living child of the caller. */
static inline belay_err belay_replace(belay_ctx *ctx, belay_ref child, const belay_props *props,
                                      const void *args, size_t args_size)
{
    return belay_replace_sized(BELAY_LAYOUT, ctx, child, props, args, args_size);
}

/* Stops `actor` after its current message: first its children, then `stop`; its mail becomes dead
 * letters. Stopping one that has stopped does nothing. */
BELAY_API belay_err belay_stop(belay_ctx *ctx, belay_ref actor);

/* Lets `actor` empty its mailbox, end any hold and get the outcome of each of its requests, drains
 * its children likewise, and then stops it. Supervision goes on meanwhile. After `timeout_ms` what
 * is left is stopped by force: processes are killed, and a callback that stays stuck for `stuck_ms`
 * more is abandoned together with its instance's memory. */
BELAY_API belay_err belay_drain(belay_ctx *ctx, belay_ref actor, uint64_t timeout_ms);

/* Handles this instance's later messages with `receive`. */
BELAY_API belay_err belay_become(belay_ctx *ctx, belay_receive_fn *receive);

/* == Finding actors == */

BELAY_API belay_ref belay_self(belay_ctx *ctx);

/* The root, for a top-level actor; nobody, for an outside context. */
BELAY_API belay_ref belay_parent(belay_ctx *ctx);

/* How many children the caller has, counting those that are still stopping. */
BELAY_API size_t belay_child_count(belay_ctx *ctx);

/* Those children, the oldest first, and then a zero ref. The list belongs to the turn, and is empty
 * if memory has run out. In a transactional turn, a spawn counts only once the turn commits. */
BELAY_API const belay_ref *belay_children(belay_ctx *ctx);

/* The caller's place among its pool's workers, from 0, which a restart keeps. 0 outside a pool. */
BELAY_API uint32_t belay_pool_index(belay_ctx *ctx);

/* Finds a named actor: "/a/b" from the root; "b" or "../c" from the caller.
 * Errors: BELAY_ENOTFOUND. */
BELAY_API belay_err belay_lookup(belay_ctx *ctx, const char *path, belay_ref *ref);

enum {
    BELAY_WATCH_RESTARTS = 1, /* also a BELAY_RESTARTED after each restart */
    BELAY_WATCH_START = 2,    /* also one BELAY_STARTED, at once if that is past */
};

/* Asks for one BELAY_TERMINATED when `actor` stops, or at once if it has. The watch survives
 * restarts of either side. Watching again only adds flags; watching oneself does nothing.
 * BELAY_STARTED waits while a start is tried again. If a descendant that was spawned during the
 * start stops without having started, the notice comes only after a restart in which all do start.
 * A BELAY_RESTARTED that finds the mailbox at `mailbox_max_bytes` is refused and reported, as a
 * message is; the other notices always get in. */
BELAY_API belay_err belay_watch(belay_ctx *ctx, belay_ref actor, unsigned flags);

/* The same, and the watch's notices have `tag`, which plain watches leave 0. A tag other than 0
 * replaces the earlier one, in notices that are queued too. It outlives the instance, as the watch
 * does, so it should not be a pointer. */
BELAY_API belay_err belay_watch_tagged(belay_ctx *ctx, belay_ref actor, unsigned flags,
                                       uint64_t tag);

/* Ends a watch, and withdraws its notices that are already queued. */
BELAY_API belay_err belay_unwatch(belay_ctx *ctx, belay_ref actor);

/* == Sending == */

/* Copies `size` bytes into the mailbox of `to`. BELAY_OK means accepted: the message will be
 * handled, fail, or be a dead letter. Messages from one sender to one receiver keep their order.
 * Past the receiver's mark, an actor pauses after its turn, and an outside context blocks.
 * Errors: BELAY_EFULL if the mailbox is at its ceiling. */
BELAY_API belay_err belay_send(belay_ctx *ctx, belay_ref to, uint32_t type, const void *data,
                               size_t size);

enum {
    BELAY_NO_WAIT = 1, /* never pause or block for back-pressure */
    /* If the receiver is a pool, each living worker gets a copy, in order with the pool's other
     * mail. A worker whose mailbox is at its ceiling refuses its copy, and that is reported. */
    BELAY_TO_ALL = 16,
};

/* belay_send() in full. The buffer, if any, is shared, and your handle stays yours. The receiver
 * replies to `msg->sender`, or to the caller if that is zero. So posting a received message
 * forwards it, with its sender and pending ask. */
BELAY_API belay_err belay_post(belay_ctx *ctx, belay_ref to, const belay_msg *msg, unsigned flags);

/* Sends to the current message's sender, without waiting. */
BELAY_API belay_err belay_reply(belay_ctx *ctx, uint32_t type, const void *data, size_t size);

/* Posts `request` and blocks until its first reply, which is valid until the next ask or the end
 * of the turn. For outside contexts and actors on their own thread, but not transactional ones.
 * Errors: BELAY_EFAILED or BELAY_ESTOPPED, as soon as the target fails on it for good or stops, see
 *         belay_last_cause(); BELAY_ETIMEOUT; BELAY_EFULL; BELAY_EUNAVAILABLE; BELAY_EDEADLOCK if
 *         the target is waiting for the caller. */
BELAY_API belay_err belay_ask(belay_ctx *ctx, belay_ref to, const belay_msg *request,
                              uint64_t timeout_ms, const belay_msg **reply);

typedef struct belay_no_reply {
    belay_err error;     /* as from belay_ask() */
    belay_failure cause; /* zeroed unless a failure is behind it */
} belay_no_reply;

/* Asks without blocking. Exactly one message with `request->tag` comes back: the first reply or a
 * BELAY_NO_REPLY. It never reaches a later instance.
 * Errors: BELAY_EFULL. */
BELAY_API belay_err belay_request(belay_ctx *ctx, belay_ref to, const belay_msg *request,
                                  uint64_t timeout_ms);

/* Defines `name_send(ctx, to, &payload)`; `name_msg(&payload)`, which gives a belay_msg to post,
 * ask or request with; and `name_of(msg)`, which gives the payload or NULL if `msg` is something
 * else. The compiler then checks payloads at both ends. */
#define BELAY_MESSAGE(name, number, payload)                                                       \
    typedef payload name##_payload;                                                                \
    __attribute__((unused)) static inline belay_err name##_send(belay_ctx *ctx, belay_ref to,      \
                                                                const name##_payload *data)        \
    {                                                                                              \
        return belay_send(ctx, to, number, data, sizeof *data);                                    \
    }                                                                                              \
    __attribute__((unused)) static inline belay_msg name##_msg(const name##_payload *data)         \
    {                                                                                              \
        belay_msg msg = {number, sizeof *data, {0}, data, NULL, 0};                                \
        return msg;                                                                                \
    }                                                                                              \
    __attribute__((unused)) static inline const name##_payload *name##_of(const belay_msg *msg)    \
    {                                                                                              \
        bool fits = msg->type == (number) && msg->size == sizeof(name##_payload);                  \
        return fits ? (const name##_payload *)msg->data : NULL;                                    \
    }                                                                                              \
    typedef payload name##_payload

/* == Putting mail off == */

/* Sets the current message aside once the turn has succeeded. A restart unstashes.
 * Errors: BELAY_EFULL at `stash_max`, which is also reported as BELAY_EVENT_REFUSED; BELAY_EINVAL
 * for a tick or readiness, or a second call. */
BELAY_API belay_err belay_stash(belay_ctx *ctx);

/* Returns the messages of earlier turns from the stash to the front of the mailbox, in order. */
BELAY_API belay_err belay_unstash(belay_ctx *ctx);

/* While an instance holds its mail, only ticks, readiness, signals and answers to its requests
 * arrive. The rest waits in order, and counts towards the mailbox's mark and ceiling. */
BELAY_API belay_err belay_hold(belay_ctx *ctx, bool hold);

/* == Time, descriptors and signals == */
/* These end with the instance, even if their message is already queued; but see signals. */

/* Monotonic or virtual time, from an arbitrary origin. */
BELAY_API uint64_t belay_now_ns(belay_ctx *ctx);

/* Sends the caller a BELAY_TICK after `delay_ms`, and then every `period_ms` unless that is 0.
 * It replaces any timer with the same key. At most one tick of a timer is queued at a time. */
BELAY_API belay_err belay_timer_start(belay_ctx *ctx, uint64_t key, uint64_t delay_ms,
                                      uint64_t period_ms);

/* Ends the timer with this key, if any, and withdraws its queued tick. */
BELAY_API belay_err belay_timer_cancel(belay_ctx *ctx, uint64_t key);

enum { BELAY_READABLE = 1, BELAY_WRITABLE = 2 };

typedef struct belay_ready {
    int fd;
    unsigned events; /* an error or hang-up shows as all that were asked for */
} belay_ready;

/* Asks for one BELAY_READY when `fd` is ready for any of `events`, in place of any earlier wish;
 * as with poll(), the call that follows may still find nothing. Pass 0 to end the watch before
 * you close `fd` in a turn. Watches have ended by the time `stop` and the cleanups run.
 * Errors: BELAY_ESYSTEM if `fd` cannot be polled; BELAY_EEXIST if another actor watches it. */
BELAY_API belay_err belay_fd_watch(belay_ctx *ctx, int fd, unsigned events);

/* Turns BELAY_SIGNAL messages for `signo` on or off; arrivals may coalesce. The signal's earlier
 * disposition returns when the last watch in the process ends. Through a restart and its backoff
 * the signal stays caught: the watch ends only once a fresh instance has started without asking for
 * it, and one that does ask in its `start` hears of what arrived meanwhile.
 * Errors: BELAY_ESYSTEM. */
BELAY_API belay_err belay_signal_watch(belay_ctx *ctx, int signo, bool on);

/* == Owned resources == */
/* Each is released when its owner ends, however it ends, the newest first. The calls return NULL
 * when memory has run out. */

typedef enum belay_owner {
    BELAY_TURN,
    BELAY_INSTANCE, /* ends after `stop` and after the children that it stops */
} belay_owner;

/* Zeroed memory, aligned for any type. */
BELAY_API void *belay_alloc(belay_ctx *ctx, belay_owner owner, size_t size);

/* Resizes `memory`, which belay_alloc() or this call gave, and returns where it is now. Added bytes
 * are zeroed, and growing in small steps takes linear time in all. It keeps its owner and its place
 * in the order of release; `owner` is for a NULL `memory`, which is allocated. After a rollback the
 * old pointer and size hold again. Writes to the bytes that it had before need belay_journal(). */
BELAY_API void *belay_realloc(belay_ctx *ctx, belay_owner owner, void *memory, size_t size);

/* Calls `cleanup(arg)` on release, or at once if it returns NULL. A cleanup may not use `ctx`. */
BELAY_API void *belay_defer(belay_ctx *ctx, belay_owner owner, void (*cleanup)(void *), void *arg);

/* A new buffer of `size` bytes, not zeroed. The bytes live while a handle or message has them. */
BELAY_API belay_buffer *belay_buffer_create(belay_ctx *ctx, belay_owner owner, size_t size);

/* A buffer over your own object. `release(data)`, unless NULL, is called on any thread when the
 * last holder is gone, or at once if the call returns NULL. */
BELAY_API belay_buffer *belay_buffer_wrap(belay_ctx *ctx, belay_owner owner, void *data,
                                          size_t size, void (*release)(void *));

/* Another handle on the same bytes, to keep those of a received message. */
BELAY_API belay_buffer *belay_buffer_keep(belay_ctx *ctx, belay_owner owner,
                                          const belay_buffer *buffer);

/* Releases early what one of the six calls above gave this actor; in a transactional actor, when
 * the turn commits. NULL is ignored. */
BELAY_API void belay_free(belay_ctx *ctx, void *resource);

/* Call it before writing to heap memory that outlives the turn, so that Resume can undo the write.
 * The state needs no journal. It does nothing unless the actor is transactional. */
BELAY_API belay_err belay_journal(belay_ctx *ctx, void *memory, size_t size);

/* == Logging == */

/* Logs up to 1 KiB under the caller's path, even if the turn is rolled back. It never blocks. */
BELAY_API void belay_log(belay_ctx *ctx, belay_level level, const char *format, ...)
    BELAY_PRINTF(3);

#ifdef __cplusplus
}
#endif

#endif
