/* What the stress tests share. Each has one system, on real threads. */
#ifndef STRESS_STRESS_H
#define STRESS_STRESS_H

#include "support/gauge.h"
#include "support/suite.h"

#include <stdatomic.h>

enum { PATIENCE_MS = 60000 };

extern belay_system *the_system;
extern belay_ctx *me;

/* Creates the system, with a silent log and the gauge's allocator. */
void begin(belay_config config);

/* Destroys it, and asserts that it has given back its memory and descriptors. */
void end(void);

belay_ref spawn(const belay_props *props, const void *args, size_t args_size);

/* Waits for the next message to `me`, which must be of `type`. */
const belay_msg *await(uint32_t type);

/* An assertion for any thread. */
#define REQUIRE(condition) ((condition) ? (void)0 : violated(#condition, __FILE__, __LINE__))
_Noreturn void violated(const char *condition, const char *file, int line);

#endif
