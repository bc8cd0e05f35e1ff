/* Runs each test's story under many schedules, in a system that must leak nothing.
 *
 * The outside context `me` plays the role "me". Besides the roles', the trace has these channels:
 * "dead", "failed" and "refused" for mail, "decided", "stuck", "loop", "breaker" and "log". */
#ifndef API_RIG_H
#define API_RIG_H

#include "puppet.h"
#include "support/gauge.h"
#include "support/suite.h"
#include "trace.h"

#include <stdio.h>
#include <string.h>

enum { PATIENCE_MS = 30000 };

/* Under some seeds, and on real threads. */
#define STORY(name) TEST_WITH(on_all, name)
/* Under the seeds only, where time is virtual. */
#define SEEDED(name) TEST_WITH(on_seeds, name)
/* On one worker, and on three. */
#define THREADED(name) TEST_WITH(on_threads, name)

void on_all(test_body *body);
void on_seeds(test_body *body);
void on_threads(test_body *body);

/* Runs the story once: under `seed`, or if that is 0 on `workers`. */
void play(test_body *body, uint64_t seed, uint32_t workers);

extern belay_system *the_system;
extern belay_ctx *me;

/* Starts the story again in a system with these settings. */
#define CONFIGURE(...) configure((belay_config){__VA_ARGS__})
void configure(belay_config config);

/* Destroys the system before the story ends. */
void destroy(void);

/* A strategy from its rules, in braces, and then other fields. */
#define RULES(...) BELAY_RULES(((belay_rule[]){__VA_ARGS__}))
#define STRATEGY(...) (&(belay_strategy){__VA_ARGS__})
#define RULE(...) STRATEGY(RULES({__VA_ARGS__}))
#define RESUME RULE(.decision = BELAY_RESUME)
#define RESTART RULE(.decision = BELAY_RESTART)

/* Defines a role from its name and other fields. SPAWN also starts it at the top level. */
#define DEFINE(...) role_define(&(role){.name = __VA_ARGS__})
#define SPAWN(...) spawn(DEFINE(__VA_ARGS__))
role *spawn(role *part);

/* Runs a script as `me`. */
void act(const char *format, ...) BELAY_PRINTF(1);

/* Sends each script to the role's actor, and then settles. */
#define tell(name, ...) tell_each(name, (const char *[]){__VA_ARGS__, NULL})
void tell_each(const char *name, const char *const *scripts);

/* Lets all run that can, and notes the mail of `me`. */
void settle(void);

/* Lets time pass. */
void advance(uint64_t ms);

/* Waits until the line is on the channel, without settling. */
void await(const char *channel, const char *line);

/* Settles, and takes what is new on the channels. */
const char *heard(const char *channels);

#define expect(channels, lines) assert_string_equal(heard(channels), lines)

/* Asserts that `text` matches a pattern in which '*' stands for anything. */
#define assert_like(text, pattern) check_like(text, pattern, __FILE__, __LINE__)
void check_like(const char *text, const char *pattern, const char *file, int line);

/* Asserts that a call is refused with an explanation that begins with `field`. */
#define assert_refused(call, field)                                                                \
    (assert_error(call, BELAY_EINVAL), assert_like(belay_last_error(), field "*"))

#endif
