/* A system of puppets: actors that spawn, fail and block when a test tells them to. Each call
 * returns once its effects have settled, and fails the test on any error. */
#ifndef TESTS_INSPECT_RIG_H
#define TESTS_INSPECT_RIG_H

#include <belay/inspect.h>

#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { RIG_PATIENCE_MS = 60000 };
enum { RIG_NOTHING = 1, RIG_SPAWN, RIG_FAIL, RIG_BLOCK, RIG_HOLD };

#define assert_ok(call) assert_int_equal(call, BELAY_OK)
#define assert_contains(text, part) rig_assert_contains(text, part, __FILE__, __LINE__)
void rig_assert_contains(const char *text, const char *part, const char *file, int line);

/* A name that would break out of HTML, JSON, DOT, a label or a line. */
#define RIG_NASTY "<img src=x onerror=alert(1)>\"\\&amp;\n\x1b\xff"

typedef struct rig {
    belay_system *system;
    belay_ctx *ctx;
    sem_t release; /* lets one blocked puppet go on */

    _Atomic unsigned loop_events, loop_lines;
    _Atomic long allocations_left; /* then they fail; negative: no limit */

    /* The latest results, which the rig frees. */
    const belay_tree *tree;
    const belay_history *history;
} rig;

/* For cmocka; the state is a rig. A seeded one has virtual time. */
int rig_seeded(void **state);
int rig_threaded(void **state);
int rig_close(void **state);
#define SEEDED(test) cmocka_unit_test_setup_teardown(test, rig_seeded, rig_close)
#define THREADED(test) cmocka_unit_test_setup_teardown(test, rig_threaded, rig_close)

/* Makes a puppet with `props`, whose callbacks are filled in. With no parent it is top-level. */
belay_ref rig_spawn(rig *r, belay_ref parent, const char *name, belay_props props);
#define RIG_TOP ((belay_ref){0})
#define RIG_PLAIN ((belay_props){0})

/* Gives `parent` this many children without names, and returns the last. */
belay_ref rig_spawn_many(rig *r, belay_ref parent, unsigned count);

/* Makes /a/b/c/`leaf`. /a/b/c restarts it once for "db" and then escalates, /a/b has no rule for
 * that, and /a restarts for any kind. Children survive. Returns the leaf. */
belay_ref rig_ladder(rig *r, const char *leaf);

/* Fails the puppet as if at this line of "puppet.c". */
void rig_fail(rig *r, belay_ref actor, const char *kind, int line, const char *text);
void rig_fail_times(rig *r, belay_ref actor, const char *kind, unsigned times);

void rig_tell(rig *r, belay_ref actor, uint32_t type);
void rig_settle(rig *r);

/* Lets time pass: virtual time in a seeded rig. */
void rig_wait(rig *r, uint64_t ms);

/* Fresh results. Each is valid until the next of its type. */
const belay_tree *rig_tree(rig *r, belay_tree_options options);
const belay_history *rig_history(rig *r);
belay_counters rig_counters(rig *r);

/* The actor at `path` in the latest tree, or NULL. */
const belay_actor_info *rig_find(rig *r, const char *path);

/* The actor at `path` in a fresh tree. */
const belay_actor_info *rig_look(rig *r, const char *path);

#endif
