#include "process/autopsy.h"

#include "rules/failure.h"
#include "process/port.h"
#include "os/code.h"

#include <inttypes.h>
#include <stdio.h>

void belay__failure_set(belay_failure *failure, const char *kind, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    belay__failure_format(failure, NULL, 0, kind, format, values);
    va_end(values);
}

static BELAY_PRINTF(3) void append(char *text, size_t room, const char *format, ...)
{
    size_t size = strlen(text);
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text + size, room - size, format, values);
    va_end(values);
}

static void blame_signal(belay_failure *failure, int signo, bool is_overflow)
{
    const belay__signal_name *signal = belay__signal_describe(signo, is_overflow);
    if (signal)
        belay__failure_set(failure, signal->kind, "%s (%s)", signal->meaning, signal->name);
    else
        belay__failure_set(failure, "crash.signal", "ended by signal %d", signo);
}

static void blame_exit(belay_failure *failure, int status)
{
    belay__failure_set(failure, "crash.exit", "exited");
    if (status >= 0)
        append(failure->text, sizeof failure->text, " with status %d", status);
}

static void blame_fault(belay_failure *failure, const belay__fault *fault)
{
    if (!fault->signo) {
        blame_exit(failure, fault->status);
        return;
    }
    blame_signal(failure, fault->signo, fault->is_overflow);
    if (fault->has_address)
        append(failure->text, sizeof failure->text, " at address 0x%" PRIx64, fault->address);
}

static void blame_tidings(belay_failure *failure, belay__tidings tidings)
{
    if (tidings.what == BELAY__SIGNALED)
        blame_signal(failure, tidings.number, false);
    else if (tidings.what == BELAY__UNBORN)
        belay__failure_set(failure, "crash.spawn", "cannot fork: %s", strerror(tidings.number));
    else if (tidings.what != BELAY__EXITED)
        belay__failure_set(failure, "crash.killed", "ended without a word, as by SIGKILL");
    else if (tidings.number == BELAY__EXIT_NO_MEMORY)
        belay__failure_set(failure, "memory", "ran out of memory or descriptors");
    else if (tidings.number == BELAY__EXIT_CORRUPT)
        belay__failure_set(failure, "crash.corrupt", "damaged the runtime's own data");
    else
        blame_exit(failure, tidings.number);
}

/* A run of one frame, as in an endless recursion, is written once. */
static void write_trace(const belay__fault *fault, char *trace, size_t room)
{
    for (uint32_t i = 0; i < fault->frame_count && i < BELAY__FRAMES_MAX; i++) {
        if (i > 0 && fault->frames[i] == fault->frames[i - 1])
            continue;
        char frame[160];
        belay__code_describe((uintptr_t)fault->frames[i], i > 0 || !fault->signo, frame,
                             sizeof frame);
        /* From here on it is the same in every child. */
        if (i > 0 && strncmp(frame, "belay__turn_run ", strlen("belay__turn_run ")) == 0)
            break;
        append(trace, room, "%s%s", i ? " < " : "backtrace: ", frame);
    }
}

void belay__autopsy(const belay__evidence *evidence, belay_failure *failure, char *trace,
                    size_t room)
{
    const belay__fault *fault = &evidence->fault;
    bool has_spoken = fault->is_set == 1;
    if (!*failure->kind && has_spoken)
        blame_fault(failure, fault);
    else if (!*failure->kind)
        blame_tidings(failure, evidence->tidings);
    if (evidence->pid)
        append(failure->text, sizeof failure->text, " in process %d", evidence->pid);
    *trace = '\0';
    if (has_spoken)
        write_trace(fault, trace, room);
}
