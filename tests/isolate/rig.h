/* What the isolation tests share: a system with a probe, and an isolated actor that runs whatever
 * function it is sent. The probe is that actor's quarantine, so failures arrive as mail. */
#ifndef TESTS_ISOLATE_RIG_H
#define TESTS_ISOLATE_RIG_H

#include <belay.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum { DO = 1, NUMBER, PATIENCE_MS = 30000 };

/* Once the rig is open, the host never has the memory for a message of this size. */
enum { UNAFFORDABLE_BYTES = 3333 };

typedef struct rig {
    belay_system *system;
    belay_ctx *ctx;
    belay_ref probe;
    atomic_bool is_open;
    atomic_int failures, dead_letters;
} rig;

/* The test `name`, which gets `t`. */
#define TEST(name)                                                                                 \
    static void name##_body(rig *t);                                                               \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_body(*state);                                                                       \
    }                                                                                              \
    static void name##_body(rig *t)
#define THREADED(name) cmocka_unit_test_setup_teardown(name, rig_open, rig_close)
#define SEEDED(name)                                                                               \
    {                                                                                              \
#name " (seeded)", name, rig_open_seeded, rig_close, NULL                                  \
    }

int rig_open(void **state);
int rig_open_seeded(void **state);
int rig_close(void **state);

#define assert_ok(call) assert_string_equal((call) ? belay_last_error() : "", "")
#define assert_contains(text, part) assert_string_equal(strstr(text, part) ? (part) : (text), part)

/* Polls for a condition outside the runtime. */
#define assert_eventually(condition)                                                               \
    for (int waited_ms = 0; !(condition); waited_ms++, usleep(1000))                               \
    assert_true(waited_ms < PATIENCE_MS)

/* == The actor == */

typedef struct puppet {
    belay_ref probe;
    int64_t count;
    int64_t *heap;
} puppet;

typedef void act_fn(belay_ctx *ctx, puppet *self, int64_t arg);

/* Runs a DO. Of any other message it tells the probe the tag, or else the type. */
void puppet_receive(belay_ctx *ctx, void *state, const belay_msg *msg);

/* Sends the probe a NUMBER. */
void say(belay_ctx *ctx, const puppet *self, int64_t number);

act_fn act_say, act_count, act_say_pid, act_segfault, act_hang, act_fail;

/* Fills in what `props` leaves zero, so that it is an isolated puppet. */
belay_props rig_props(rig *t, belay_props props);
belay_ref rig_spawn(rig *t, belay_props props);

extern const belay_strategy rig_resume, rig_restart;

/* == The probe == */

void rig_do(rig *t, belay_ref actor, act_fn *act, int64_t arg);
const belay_msg *rig_expect(rig *t, uint32_t type);
int64_t rig_number(rig *t);

/* rig_do, and then rig_number. */
int64_t rig_call(rig *t, belay_ref actor, act_fn *act, int64_t arg);

/* The next message must be one that failed for good with `kind`. */
belay_failure rig_failure(rig *t, const char *kind);

void rig_expect_silence(rig *t);
void rig_stop(rig *t, belay_ref actor);

/* All that was logged, until the next call. */
const char *rig_log(void);

/* The same, once the system has settled and so has flushed its log. */
const char *rig_settled_log(rig *t);

/* == Processes == */

/* Zombies count. */
bool process_exists(int64_t pid);
int descriptor_count(int64_t pid);

/* This process's descriptors, less those of the workers' pollers, which open on first use. */
int host_descriptor_count(void);

/* Waits until the fork server sleeps, and so has all its spares. */
int server_descriptor_count(int64_t pid);

/* A field of /proc/PID/status, such as "PPid:". */
long process_status(int64_t pid, const char *field);

#endif
