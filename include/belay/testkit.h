/* Tests for actors, under any test framework. Link with libbelay-testkit.
 *
 * A kit is a seeded system: one actor runs at a time, only while the test waits, and time is
 * virtual. Props need no change; another process or node is simulated.
 *
 * - Whatever goes wrong is a finding: it is reported at once, the first one with the trace, and
 *   belay_kit_destroy() then returns false. So a test may check each call, or only that one.
 * - Actors are named by path, as in belay_lookup(). A pattern is a path with the wildcards of
 *   fnmatch(3), where '*' also matches '/'. One that never matches an actor is a finding.
 * - A kit belongs to one thread. Calls that let actors run are not for callbacks.
 * - Callbacks run on that thread, except that while one blocks in belay_ask(), those of
 *   BELAY_OWN_THREAD actors run on helper threads, where a test framework must not jump or throw.
 *
 * The rules at the top of belay.h hold here too.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BELAY_TESTKIT_H
#define BELAY_TESTKIT_H

#include <belay.h>

#ifdef __cplusplus
extern "C" {
#endif

/* == The kit == */

typedef struct belay_kit belay_kit;

/* Settings. What they point to must outlive the kit. */
typedef struct belay_kit_options {
    /* Picks the schedule; default 1. For belay_explore(), the one run to replay. */
    uint64_t seed;

    const belay_strategy *strategy; /* for top-level actors */
    uint64_t patience_ms; /* how long an expectation waits, in virtual time; default 10 seconds */

    /* As in belay_config, and also for traces and findings. */
    const char *const *type_names;
    size_t type_name_count;

    /* A pattern of the actors that are spared the audit. It makes a finding of a Resume that keeps
     * what the failed turn wrote, of a transactional actor's write that skips the journal, and of a
     * descriptor that a callback opened and that is still open when the kit is destroyed. */
    const char *unaudited;

    /* A fault at a call makes that call fail, where it would leave the callback as belay_throw()
     * does. For callbacks that hold locks or malloc() memory. Always on in C++. */
    bool no_throw;

    void *user;
    void (*on_report)(void *user, const char *text); /* gets whole lines; default: to stderr */

    /* For belay_explore(). */
    uint32_t runs;        /* default 10,000 */
    uint32_t max_faults;  /* in one run; default 2, at most 8, or BELAY_NO_FAULTS */
    bool fault_starts;    /* starts may fail too */
    const char *fault_at; /* a pattern of the actors that may fail; default: all */

    /* The kind of every fault. By default a fault is a failure of the kind "injected" or of one
     * that a rule above the actor names, the loss of its process or node, or slowness: the actor
     * does not run until a pending timer or timeout has expired. */
    const char *fault_kind;
} belay_kit_options;

#define BELAY_NO_FAULTS UINT32_MAX /* as max_faults: only schedules are explored */

typedef struct belay_fault belay_fault;
typedef void belay_scenario_fn(belay_kit *kit, void *user);

/* The sizes of the option structs, as in BELAY_LAYOUT, and whether the caller is C++. */
#ifdef __cplusplus
#define BELAY_KIT_LAYOUT (sizeof(belay_kit_options) | sizeof(belay_fault) << 16 | UINT64_C(1) << 32)
#else
#define BELAY_KIT_LAYOUT (sizeof(belay_kit_options) | sizeof(belay_fault) << 16)
#endif
BELAY_API belay_kit *belay_kit_create_sized(uint64_t layout, uint64_t kit_layout,
                                            const belay_kit_options *options);
BELAY_API bool belay_explore_sized(uint64_t layout, uint64_t kit_layout,
                                   belay_scenario_fn *scenario, const belay_kit_options *options,
                                   uint64_t *seed);

/* Lets the actors finish, stops them, and frees the kit. Returns whether there was no finding. */
BELAY_API bool belay_kit_destroy(belay_kit *kit);

/* The kit's system. Each outside context that you open on it is a probe. */
BELAY_API belay_system *belay_kit_system(belay_kit *kit);

/* The kit's own probe. */
BELAY_API belay_ctx *belay_kit_probe(belay_kit *kit);

/* As belay_spawn() by the kit's probe, but an error is a finding, and gives nobody. */
BELAY_API belay_ref belay_kit_spawn(belay_kit *kit, const belay_props *props, const char *name,
                                    const void *args, size_t args_size);

/* As belay_send() by the kit's probe, but an error is a finding. */
BELAY_API bool belay_kit_send(belay_kit *kit, belay_ref to, uint32_t type, const void *data,
                              size_t size);

/* Stands in for a node: actors with this `remote_name` get the callbacks, state size and
 * transactions of `props`. Without an offer they get those of their own props. */
BELAY_API bool belay_kit_offer(belay_kit *kit, const char *remote_name, const belay_props *props);

/* Lets `time_ms` of virtual time pass, which may be 0, and runs the actors until none can run.
 * Actors that never rest are a finding. */
BELAY_API bool belay_kit_advance(belay_kit *kit, uint64_t time_ms);

/* Your own invariant: unless it `holds`, the formatted text is a finding. Also for callbacks. */
BELAY_API bool belay_kit_check(belay_kit *kit, bool holds, const char *format, ...) BELAY_PRINTF(3);

/* == Probes == */

/* Takes the probe's next message, which must be of `type` and, unless `data` is NULL, have exactly
 * these bytes. Returns it, as belay_receive() would; or NULL, and the finding says what came. */
BELAY_API const belay_msg *belay_expect(belay_ctx *probe, uint32_t type, const void *data,
                                        size_t size);

/* Lets `time_ms` pass, during which the probe must get nothing. */
BELAY_API bool belay_expect_silence(belay_ctx *probe, uint64_t time_ms);

/* == Injection == */

typedef enum belay_moment {
    BELAY_BEFORE_MESSAGE, /* the handler does not run */
    BELAY_AFTER_MESSAGE,  /* it has run to its end */
    BELAY_AT_CALL,        /* it is half way */
    BELAY_AT_START,       /* `start` does not run */
} belay_moment;

/* A failure to come. */
struct belay_fault {
    const char *actor; /* a pattern; default: all */
    belay_moment when;
    uint32_t nth;   /* message or start of such actors, counted from now; default 1 */
    uint32_t times; /* in a row; default 1; UINT32_MAX for ever */

    /* For BELAY_AT_CALL: the turn's call that does not happen; default 1. Those that count are the
     * calls that return a belay_err, belay_alloc() and belay_buffer_create(). */
    uint32_t call;

    /* Default "injected". With "timeout", "node.lost" or a kind of "crash" the state is lost:
     * `stop` does not run, and Resume acts as Restart. */
    const char *kind;
};

/* Plans a fault, which is copied. One that never happens is a finding, except in an exploration. */
BELAY_API bool belay_kit_inject(belay_kit *kit, const belay_fault *fault);

/* Ends all faults, planned or explored, so that the test can see the actors recover. */
BELAY_API void belay_kit_calm(belay_kit *kit);

/* == Inspection == */
/* Each of these first runs the actors until none can run, unless a callback calls it. */

/* The living actor at `path`. If there is none, that is a finding, and gives nobody. */
BELAY_API belay_ref belay_kit_find(belay_kit *kit, const char *path);

/* Copies out the actor's state, whose size must be `size`. An actor that has stopped, or is between
 * instances, is a finding. */
BELAY_API bool belay_kit_state(belay_kit *kit, const char *path, void *state, size_t size);

/* The number of the actor's latest instance, from 1; 0 if nobody lives at `path`. */
BELAY_API uint32_t belay_kit_instance(belay_kit *kit, const char *path);

/* How many messages wait for the actor, stashed and held ones included. The first `room` of them
 * go to `mail`, in order, and are valid until actors run again. */
BELAY_API size_t belay_kit_mail(belay_kit *kit, const char *path, belay_msg *mail, size_t room);

/* Checks the lifecycle of the actors that match a pattern, since it was last checked. Arguments:
 * the kit, the pattern, and the lines, which are patterns too; with none, nothing has happened.
 *
 *     started    failed KIND    decided DECISION    decided DECISION in N ms    resumed
 *     restarting    stopped    quarantined TYPE    dead letter TYPE    refused TYPE
 *
 * If the pattern has a wildcard, each line begins with a path and a space. The finding is a diff.
 */
#define belay_expect_trace(kit, ...) belay_expect_trace_lines(kit, __VA_ARGS__, (const char *)0)
BELAY_API bool belay_expect_trace_lines(belay_kit *kit, const char *actors, ...);

/* All that has happened, a line for each turn, fault, lifecycle event and log entry. A turn's line
 * shows the first bytes of its message, and whether it is a retry. Of very many turns, only the
 * latest are kept. Valid until the next call on the kit. */
BELAY_API const char *belay_kit_trace(belay_kit *kit);

/* == Starting a test == */

/* A kit, or NULL after a report of why not; every call takes that as a finding. `options` may be
 * NULL. */
static inline belay_kit *belay_kit_create(const belay_kit_options *options)
{
    return belay_kit_create_sized(BELAY_LAYOUT, BELAY_KIT_LAYOUT, options);
}

/* Runs `scenario`, each time with a fresh kit, under many schedules and with faults before, in and
 * after turns. Returns whether no run had a finding. Otherwise it looks for a run that has one with
 * fewer faults, and reports the line "seed N", the faults, the findings and the trace. As
 * `options->seed`, that seed replays the run, for as long as the scenario, the other options and
 * Belay's version stay the same. `options` and `seed` may be NULL. `seed` holds the seed of the run
 * under way, so it is there after a crash or a framework's assertion; in the end it holds the one
 * that was reported, or 0.
 * The scenario must not depend on the real clock, on addresses, or on earlier runs. */
static inline bool belay_explore(belay_scenario_fn *scenario, const belay_kit_options *options,
                                 uint64_t *seed)
{
    return belay_explore_sized(BELAY_LAYOUT, BELAY_KIT_LAYOUT, scenario, options, seed);
}

#ifdef __cplusplus
}
#endif

#endif
