/* Hardware faults and other sudden ends: catching them, and saying what they were. Dispositions
 * belong to the whole process, so this state does too. */
#ifndef BELAY_OS_FAULT_H
#define BELAY_OS_FAULT_H

#include "base/base.h"

#include <signal.h>

enum { BELAY__FRAMES_MAX = 24, BELAY__INTERRUPT_SIGNAL = SIGXCPU };

/* A process's report of its own end. It holds only numbers, so it is safe to read even if damaged.
 */
typedef struct belay__fault {
    int32_t signo;  /* 0 if it called exit() */
    int32_t status; /* ... with this; -1 if the C library does not tell */
    uint64_t address;
    uint32_t has_address;
    uint32_t is_overflow; /* of the stack */
    uint32_t is_set;
    uint32_t frame_count; /* 0 if the C library has no backtrace() */
    uint64_t frames[BELAY__FRAMES_MAX];
} belay__fault;

/* == For a child process == */

/* Drops the program's signal handlers and exit handlers, and ignores the signals that end a
 * whole service. Children that are forked later inherit this. */
void belay__faults_prepare(void);

/* What a process is to leave beside its fault report; each costs more than the crash itself. */
typedef struct belay__crash_options {
    bool backtrace;
    bool core;
} belay__crash_options;

/* From now on a fault, an interrupt or exit() is written to `fault` and ends the process. If the
 * calling thread faults and no core is to be dumped, its handler calls `before_exit` last of all.
 */
void belay__faults_catch(belay__fault *fault, belay__crash_options options,
                         void (*before_exit)(void));

/* == For the host == */

/* Calls `tell` in the handler of each fault, which then takes the course that it would have.
 * Errors: BELAY_ESYSTEM. */
belay_err belay__faults_observe(void (*tell)(const belay__fault *fault));

/* Gives the calling thread a stack for that handler until it ends, if faults are observed. */
void belay__faults_register_thread(void);

/* Has that handler write the number of this thread's fatal signal to `signo`, or to nothing if that
 * is NULL. It also registers the thread. */
BELAY_API void belay__faults_witness(_Atomic int *signo);

/* Writes to standard error, from a signal handler. */
void belay__fault_print(const char *text);
void belay__fault_print_frames(const belay__fault *fault);

typedef struct belay__signal_name {
    int signo;
    const char *name;    /* "SIGSEGV" */
    const char *meaning; /* "segmentation fault" */
    const char *kind;    /* "crash.segv" */
} belay__signal_name;

/* NULL for a signal that is neither a fault nor SIGKILL. Safe in a signal handler. */
BELAY_API const belay__signal_name *belay__signal_describe(int signo, bool is_overflow);

#endif
