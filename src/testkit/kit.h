/* What the kit's files share.
 *
 * The kit reaches into its system in three ways: an interceptor sees each callback and its calls,
 * `on_event` sees the lifecycle, and an executor factory simulates other processes and nodes. Only
 * one thread runs at a time, so the kit reads cells without their locks. It takes its memory from
 * the C library, and a lack of memory is a finding. */
#ifndef BELAY_TESTKIT_KIT_H
#define BELAY_TESTKIT_KIT_H

#include "remote/link.h"
#include "supervise/executor.h"
#include "testkit/text.h"

#include <belay/testkit.h>

enum { BELAY__FAULTS_MAX = 8, BELAY__TYPE_NAME_BYTES = 16 };
enum { BELAY__BYTES_SHOWN = 32 }; /* of a message */

/* What the kit knows of an actor or probe. It is kept after the actor has stopped, because the
 * trace refers to it. */
typedef struct belay__actor_info {
    belay__map_node node; /* by ref */
    struct belay__actor_info *older;
    struct belay__callback *callback; /* its start or turn that is under way, or NULL */
    uint32_t turns;
    bool is_audited;
    bool may_fail;  /* it matches `fault_at` */
    bool is_hidden; /* it serves the store, and has no part in the trace */
    bool is_lost;   /* a fault has lost its state, and it has not started again */

    /* For the audit. */
    belay__text snapshot; /* of the instance before its latest turn */
    const char *change;   /* what that turn changed, if it failed */
    uint32_t changed_by;  /* its message's type */
    bool has_skipped_journal;

    char path[];
} belay__actor_info;

/* One line of the trace. */
typedef struct belay__entry {
    uint64_t time_ns;
    const belay__actor_info *actor;
    const belay__actor_info *sender; /* only a turn has one */
    uint32_t type;                   /* of a turn's message */
    uint32_t size;                   /* likewise */
    uint32_t retry;                  /* how often that message had failed before */
    /* The message's first bytes; or, if `has_cause`, the failure or error that it tells of. */
    char data[BELAY__BYTES_SHOWN];
    bool has_cause;
    bool is_unchecked; /* a lifecycle event that no expectation has seen */
    /* Offsets into the trace's `words`, unless it is a turn. belay_expect_trace() compares the text
     * up to `detail`; the rest is only printed. */
    size_t line, detail, end;
} belay__entry;

typedef struct belay__trace {
    belay__text entries; /* an array of belay__entry */
    belay__text words;   /* the text of those that are not turns */
    belay__text printed; /* what belay_kit_trace() returned last */
    size_t turns, turns_left_out;
} belay__trace;

/* The faults of an explored run. A point is a place where one could happen; they are numbered as
 * the run passes them. */
typedef struct belay__explored_run {
    uint64_t points;         /* passed so far */
    uint64_t network_random; /* splits and delays the input of simulated connections */
    uint32_t count;
    uint32_t injected; /* how many have happened */
    struct belay__drawn_fault {
        uint64_t point;
        uint64_t kind_random; /* picks the kind of the failure */
    } faults[BELAY__FAULTS_MAX];
} belay__explored_run;

typedef struct belay__pattern belay__pattern;

enum { BELAY__FD_BLOCKS = 64 };

/* The open descriptors of the process, up to the 4,096th. Zero is a set that knows of none. */
typedef struct belay__fd_set {
    size_t blocks;
    uint64_t open[BELAY__FD_BLOCKS]; /* a bit for each */
} belay__fd_set;

/* The callback that is held responsible for new descriptors. Zero is the test itself. */
typedef struct belay__opener {
    const belay__actor_info *actor;
    uint32_t turn; /* 0 in a callback that is no turn */
    uint32_t type; /* of that turn's message */
} belay__opener;

typedef struct belay__descriptors {
    bool is_watching;
    uint32_t lists; /* how often `open` has been renewed */
    belay__fd_set open;
    belay__opener opener;
    belay__text openings; /* see descriptors.c */
} belay__descriptors;

typedef struct belay__settings {
    belay_kit_options options; /* with defaults filled in */
    uint64_t layout;
    size_t fault_size;
} belay__settings;

struct belay_kit {
    belay__interceptor interceptor;
    belay__executor_factory factory;
    belay__settings settings;
    belay_system *system;
    belay_ctx *probe;

    belay__map actors;           /* their infos, by ref */
    belay__actor_info *youngest; /* the same as a list */
    /* Used when there is no memory for an actor's own. It follows this struct. */
    belay__actor_info *placeholder;
    unsigned probes; /* besides the kit's own, to number them */

    struct belay__planned_fault *planned_faults;
    struct belay__offer *offers;
    belay__explored_run *explored; /* in an exploration */
    uint64_t sleep_points;         /* chances so far to put entities to sleep */
    belay__pattern **patterns;     /* `own_patterns`, or in an exploration those of all its runs */
    belay__pattern *own_patterns;
    belay__descriptors descriptors;
    bool is_calm;    /* no more faults happen */
    bool is_closing; /* the system is being destroyed, which is not traced */

    belay__trace trace;
    belay__text faults;       /* a line for each that has happened */
    belay__text *report_text; /* in an exploration: gets the report, if one is wanted */
    uint64_t seed;            /* to report */
    bool has_finding;
};

/* The kit of a callback's context or of a probe; NULL if it has none. */
static inline belay_kit *belay__kit_of(const belay_ctx *ctx)
{
    const belay__interceptor *interceptor =
        ctx ? ((const belay__runner *)ctx)->system->interceptor : NULL;
    return interceptor ? belay__container(interceptor, belay_kit, interceptor) : NULL;
}

/* -- kit.c -- */

/* If one of these two fails, it reports why. */
bool belay__settings_read(uint64_t layout, uint64_t kit_layout, const belay_kit_options *given,
                          belay__settings *settings);
belay_kit *belay__kit_open(const belay__settings *settings, uint64_t schedule);

/* -- finding.c -- */

void belay__kit_report(const belay_kit_options *options, const char *text);

/* Each of these makes a finding, and returns false. The second one frees the text. */
#define belay__finding(kit, ...) belay_kit_check(kit, false, __VA_ARGS__)
bool belay__finding_take(belay_kit *kit, belay__text *text);
bool belay__finding_no_memory(belay_kit *kit);

/* -- settle.c -- */

/* Runs the actors until none can, unless a callback is running. False for a NULL kit. */
bool belay__kit_settle(belay_kit *kit);

/* -- names.c -- */

/* The info for `ref`, which is made if there is none yet. Without memory it makes a finding, and
 * returns the placeholder. */
belay__actor_info *belay__actor_info_of(belay_kit *kit, belay_ref ref);

/* The cell of the living actor at `path`, or NULL. */
belay__cell *belay__cell_at_path(belay_kit *kit, const char *path);
void belay__actor_infos_free(belay_kit *kit);

/* A NULL pattern matches all. */
bool belay__matches(const char *pattern, const char *text);

/* The type's name, which may be in `spare`. */
const char *belay__type_name(const belay_kit *kit, uint32_t type,
                             char spare[static BELAY__TYPE_NAME_BYTES]);

/* -- patterns.c -- */

/* Whether any actor or probe so far has matched. */
bool belay__has_seen(const belay_kit *kit, const char *pattern);

/* Notes that `text`, unless it is NULL, must match some actor. `source` is a string literal. */
void belay__pattern_require(belay_kit *kit, const char *source, const char *text);

/* At the end of a run: marks the patterns that any of its actors matched. */
void belay__patterns_match(const belay_kit *kit);

/* Writes a finding for the first pattern that is not marked. False if all are. */
bool belay__patterns_explain(const belay__pattern *patterns, belay__text *out);
void belay__patterns_free(belay__pattern *patterns);

/* -- message.c -- */

/* Shows the size and the first BELAY__BYTES_SHOWN bytes, which are all that it reads. Their type is
 * not known, so it adds the likeliest reading: as text, or as a number. */
void belay__print_data(belay__text *out, const void *data, size_t size);

/* The failure in one of the runtime's messages, or NULL. */
const belay_failure *belay__cause_in(const belay_msg *msg);

/* -- kinds.c -- */

/* A kind for an explored fault of the actor: "injected", its loss if it is in another process or
 * node, or one that a rule of its wrapper or of an ancestor names. An entity has no cell, and a
 * strategy in its place. */
const char *belay__draw_kind(const belay_kit *kit, const belay__cell *cell,
                             const belay_strategy *entity_strategy, uint64_t random);

/* Whether a real failure of this kind means that the actor's process or node is gone. */
bool belay__kind_loses_state(const char *kind);

/* -- descriptors.c -- */

/* Lists the open descriptors anew, and returns whether there is one that the set did not have. */
bool belay__fd_set_update(belay__fd_set *set);

/* Notes that the current opener has opened all descriptors that are new since the last call. Then
 * makes `next` the current one, and returns the previous. */
belay__opener belay__descriptors_switch(belay_kit *kit, belay__opener next);

/* The same with no change of opener. After a wait, it sees what deferred cleanups have closed. */
static inline void belay__descriptors_update(belay_kit *kit)
{
    belay__descriptors_switch(kit, kit->descriptors.opener);
}

/* The actor's simulated process has died, which would have closed its descriptors. */
void belay__descriptors_forget(belay_kit *kit, const belay__actor_info *actor);

/* When all actors have stopped: makes a finding of a descriptor that one of them left open. */
void belay__descriptors_check(belay_kit *kit);

/* -- trace.c -- */

void belay__trace_turn(belay_kit *kit, const belay__actor_info *actor, const belay_msg *msg,
                       uint32_t retry);
void belay__trace_event(belay_kit *kit, const belay__actor_info *actor, const belay_event *event);
void belay__trace_note(belay_kit *kit, const belay__actor_info *actor, const char *what,
                       const char *text);
void belay__trace_print(const belay_kit *kit, belay__text *out);
void belay__trace_print_latest(const belay_kit *kit, size_t lines_max, belay__text *out);
void belay__trace_free(belay__trace *trace);

static inline belay__entry *belay__trace_entries(const belay__trace *trace, size_t *count)
{
    *count = trace->entries.buffer.size / sizeof(belay__entry);
    return (belay__entry *)(void *)trace->entries.buffer.block;
}

/* -- interceptor.c -- */

extern const belay__interceptor belay__kit_interceptor;

/* The interceptor for the context of a guest or an entity. Such a context is no runner, so it does
 * not lead to the kit or to the actor. */
typedef struct belay__inner_interceptor {
    belay__interceptor interceptor;
    belay_kit *kit;
    belay__actor_info *actor;
    const belay__cell *cell; /* NULL for an entity */
} belay__inner_interceptor;

belay__inner_interceptor belay__inner_interceptor_for(belay_kit *kit, belay_ref actor,
                                                      const belay__cell *cell);

/* -- inject.c; see also inject.h -- */

/* Frees the planned faults, with a finding for each that should have happened. */
void belay__planned_faults_close(belay_kit *kit);

/* -- audit.c -- */

/* The first two are called around a handler, before its turn is committed or undone. */
void belay__audit_before(belay_kit *kit, belay__actor_info *actor, const belay__cell *cell);
void belay__audit_after(belay_kit *kit, belay__actor_info *actor, const belay__cell *cell,
                        const belay_ctx *ctx);
void belay__audit_event(belay_kit *kit, belay__actor_info *actor, const belay_event *event);

/* After a callback of an entity: makes a finding of a pointer or an entity's ref in its state. */
void belay__audit_entity(belay_kit *kit, belay__actor_info *entity, const void *state, size_t size);

/* -- placement.c -- */

extern const belay__executor_factory belay__kit_factory;

void belay__offers_free(belay_kit *kit);

static inline bool belay__is_guest(const belay__cell *cell)
{
    return cell->spec->props.placement >= BELAY_OWN_PROCESS;
}

/* -- link.c -- */

/* A link to a fresh guest that runs `props` for the cell. NULL if memory has run out. */
belay__link *belay__memory_link_open(belay_kit *kit, const belay__cell *cell,
                                     const belay_props *props);

/* An actor's instance, wherever it is placed. */
typedef struct belay__instance_view {
    const void *state;
    size_t state_size;
    const belay__instance *instance; /* may be NULL */
    belay_receive_fn *behaviour;
} belay__instance_view;

belay__instance_view belay__instance_view_of(const belay__cell *cell);

/* The envelope of the turn that the cell is running, wherever it is placed. */
const belay__envelope *belay__running_envelope(const belay__cell *cell);

#endif
