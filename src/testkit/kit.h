/* The kit, as its own files see it. It reaches into the system through three seams: the tap, for
 * callbacks and their calls; the stream of events; and the executor factories. One thread runs at a
 * time, so it reads cells without their locks. Its memory is the C library's, and a lack of it is a
 * finding.
 */
#ifndef BELAY_TESTKIT_KIT_H
#define BELAY_TESTKIT_KIT_H

#include "supervise/executor.h"
#include "testkit/text.h"

#include <belay/testkit.h>

enum { BELAY__FAULTS_MAX = 8, BELAY__TYPE_NAME_BYTES = 16 };

/* What the kit knows of an actor or probe. It outlives it, for the trace. */
typedef struct belay__role {
    belay__map_node node; /* by ref */
    struct belay__role *older;
    struct belay__scene *scene; /* its running callback, if faults may hit that */
    uint32_t turns;
    bool is_audited;
    bool may_fail;  /* in an exploration */
    bool is_hidden; /* it serves the store, and has no part in the trace */
    bool is_lost;   /* its state is, until the next start */

    /* The audit's. */
    belay__text image;   /* of the instance before its latest turn */
    const char *damage;  /* what that turn changed, if it failed */
    uint32_t damaged_by; /* its message's type */
    bool has_skipped_journal;

    char path[];
} belay__role;

/* One line of the trace. */
typedef struct belay__entry {
    uint64_t time_ns;
    const belay__role *actor;
    const belay__role *sender; /* only a turn has one */
    uint32_t type;             /* of a turn's message */
    bool is_unchecked;         /* a lifecycle event that no expectation has seen */
    /* Of all but a turn: in the trace's words, a line and then, from `detail`, more about it. */
    size_t line, detail, end;
} belay__entry;

typedef struct belay__trace {
    belay__text entries;
    belay__text words;
    belay__text printed;
    size_t turns, turns_left_out;
} belay__trace;

/* The faults of an explored run. A point is a place where one could happen; they are numbered as
 * the run passes them. */
typedef struct belay__lottery {
    uint64_t points;         /* passed so far */
    uint64_t network_random; /* splits and delays the input of simulated connections */
    uint32_t count;
    uint32_t hits; /* how many have happened */
    struct belay__lot {
        uint64_t point;
        bool is_loss; /* if the actor is in another process or node */
    } lots[BELAY__FAULTS_MAX];
} belay__lottery;

typedef struct belay__settings {
    belay_kit_options options; /* with defaults filled in */
    uint64_t layout;
    size_t fault_size;
} belay__settings;

struct belay_kit {
    belay__tap tap;
    belay__executor_factory factory;
    belay__settings settings;
    belay_system *system;
    belay_ctx *probe;

    belay__map roles;
    belay__role *youngest;
    belay__role *nameless; /* stands in when there is no memory for a role; follows this struct */
    unsigned probes;

    struct belay__script *scripts;
    struct belay__offer *offers;
    belay__lottery *lottery; /* in an exploration */
    uint64_t sleep_points;
    bool is_calm;
    bool is_closing;

    belay__trace trace;
    belay__text faults; /* a line for each that has happened */
    belay__text *story; /* in an exploration: gets the report, if one is wanted */
    uint64_t seed;      /* to report */
    bool has_finding;
};

/* The kit of a callback's context or of a probe; NULL if it has none. */
static inline belay_kit *belay__kit_of(const belay_ctx *ctx)
{
    const belay__tap *tap = ctx ? ((const belay__runner *)ctx)->system->tap : NULL;
    return tap ? belay__container(tap, belay_kit, tap) : NULL;
}

/* -- kit.c -- */

/* Both report why they fail. */
bool belay__settings_read(uint64_t layout, uint64_t kit_layout, const belay_kit_options *given,
                          belay__settings *settings);
belay_kit *belay__kit_open(const belay__settings *settings, uint64_t schedule);

void belay__kit_report(const belay_kit_options *options, const char *text);

/* Each of these makes a finding, and returns false. The second one frees the text. */
#define belay__finding(kit, ...) belay_kit_check(kit, false, __VA_ARGS__)
bool belay__finding_take(belay_kit *kit, belay__text *text);
bool belay__finding_no_memory(belay_kit *kit);

/* Runs the actors until none can, unless a callback is running. False for a NULL kit. */
bool belay__kit_settle(belay_kit *kit);

/* -- cast.c -- */

/* Made if need be. Without memory it is a stand-in, after a finding. */
belay__role *belay__role_of(belay_kit *kit, belay_ref ref);

/* The cell of the living actor at `path`, or NULL. */
belay__cell *belay__cell_at_path(belay_kit *kit, const char *path);
void belay__roles_free(belay_kit *kit);

/* A NULL pattern matches all. */
bool belay__matches(const char *pattern, const char *text);

/* The type's name, which may be in `spare`. */
const char *belay__type_name(const belay_kit *kit, uint32_t type,
                             char spare[static BELAY__TYPE_NAME_BYTES]);

/* -- trace.c -- */

void belay__trace_turn(belay_kit *kit, const belay__role *actor, const belay_msg *msg);
void belay__trace_event(belay_kit *kit, const belay__role *actor, const belay_event *event);
void belay__trace_note(belay_kit *kit, const belay__role *actor, const char *what,
                       const char *text);
void belay__trace_print(const belay_kit *kit, belay__text *out);
void belay__trace_free(belay__trace *trace);

static inline belay__entry *belay__trace_entries(const belay__trace *trace, size_t *count)
{
    *count = trace->entries.buffer.size / sizeof(belay__entry);
    return (belay__entry *)(void *)trace->entries.buffer.block;
}

/* -- inject.c -- */

extern const belay__tap belay__kit_tap;

/* Frees the planned faults, with a finding for each that should have happened. */
void belay__scripts_close(belay_kit *kit);

/* -- audit.c -- */

/* Around a handler, before its turn is closed. */
void belay__audit_before(belay_kit *kit, belay__role *actor, const belay__cell *cell);
void belay__audit_after(belay_kit *kit, belay__role *actor, const belay__runner *r);
void belay__audit_event(belay_kit *kit, belay__role *actor, const belay_event *event);

/* After a callback of an entity: makes a finding of a pointer or an entity's ref in its state. */
void belay__audit_entity(belay_kit *kit, belay__role *entity, const void *state, size_t size);

/* -- placed.c -- */

extern const belay__executor_factory belay__kit_factory;

/* Refuses what an actor cannot do in another process or node. */
belay_err belay__placed_check(const belay__effect *effect);
void belay__offers_free(belay_kit *kit);

static inline bool belay__is_placed(const belay__cell *cell)
{
    return cell->spec->props.placement >= BELAY_OWN_PROCESS;
}

/* The actor's state, wherever it is placed. */
const void *belay__state_of(const belay__cell *cell, size_t *size);

#endif
