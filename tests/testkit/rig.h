/* What the kit's own tests share: a kit whose reports are kept, and an actor that does as it is
 * told. */
#ifndef TESTKIT_RIG_H
#define TESTKIT_RIG_H

#include <belay/testkit.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A clerk's messages. It answers each that it finishes, but for IGNORE, with the same. */
enum {
    ECHO,
    IGNORE,
    COUNT,     /* adds to `first`, makes a call, and adds to `second` */
    JOURNALED, /* adds to its second int on the heap, after the journal */
    SNEAK,     /* the same without the journal */
    ALLOCATE,
    BECOME,
    STASH,
    HOLD,
    SPAWN,
    TICK_LATER, /* in a minute */
    SPIN,       /* for ever */
};

typedef struct clerk {
    int first, second;
    int *heap;
    belay_err spawned;
} clerk;

extern const belay_props clerk_props;
extern int clerk_stops; /* since the latest rig_options() */

extern const belay_strategy resume_all, retry_all;

/* Adds names and keeps reports, and forgets the earlier ones. */
belay_kit_options rig_options(belay_kit_options options);

/* A kit with such options. */
belay_kit *rig_kit(belay_kit_options options);

/* Explores with such options, by default for 300 runs. */
bool rig_explore(belay_scenario_fn *scenario, belay_kit_options options);

/* Spawns "/clerk", and lets it start. */
belay_ref rig_clerk(belay_kit *kit, const belay_props *props);

void rig_tell(belay_kit *kit, belay_ref to, uint32_t type);
clerk rig_state(belay_kit *kit);

const char *rig_report(void);
void rig_assert_reported(const char *text);

/* Each destroys the kit. */
void rig_assert_passes(belay_kit *kit);
void rig_assert_finds(belay_kit *kit, const char *text);

int audit_tests(void);
int descriptor_tests(void);
int exploration_tests(void);
int injection_tests(void);
int inspection_tests(void);
int placement_tests(void);
int probe_tests(void);
int slowness_tests(void);

#endif
