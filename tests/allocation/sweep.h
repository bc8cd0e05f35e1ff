/* Runs a program of the project again and again, each time in a process of its own and with another
 * of its allocations failing. The program is compiled as it is; the linker puts these files between
 * it and the calls that they watch. It may give up, but not crash, hang, leak or lose a message. */
#ifndef ALLOCATION_SWEEP_H
#define ALLOCATION_SWEEP_H

#include <belay.h>

/* Begins the definition that takes the calls of `name`. REAL(name) is the original. */
#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)
#define REAL(name) __real_##name

enum { PATIENCE_MS = 15000 };

/* -- sweep.c -- */

/* Ends the run as a failure. */
_Noreturn void sweep_fail(const char *format, ...) BELAY_PRINTF(1);

/* Zeroed memory that the processes forked later share. */
void *sweep_share(size_t size);

/* Runs the program in this process, and exits with SWEEP_PASSED unless its audit fails. */
_Noreturn void sweep_run_program(char **argv);
enum { SWEEP_PASSED = 42 };

/* -- heap.c: one count of allocations for all processes of a run, and the blocks of this one -- */

void heap_init(void);

/* From now on allocations `first` to `last` fail, counted from 1. */
void heap_arm(uint64_t first, uint64_t last);
uint64_t heap_count(void);
bool heap_has_failed(void);
void heap_audit(void);

/* -- ledger.c: what became of each message -- */

/* The calling process becomes the host, whose sends are entered. */
void ledger_open(void);

/* The same props, with a handler that reports to the ledger. */
belay_props ledger_watch(const belay_props *props);

/* Destroys the system if the program has left without doing so. */
void ledger_close(void);
void ledger_audit(bool must_have_mail);

/* -- stage_*.c: what a program needs around it, if anything -- */

void stage_open(char **argv) __attribute__((weak));

/* The program has nothing to do, and would wait for ever. */
void stage_visit(void) __attribute__((weak));

/* The program has ended. */
void stage_close(void) __attribute__((weak));

#endif
