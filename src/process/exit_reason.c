#include "process/exit_reason.h"

#include "os/code.h"
#include "process/endpoint.h"
#include "rules/failure.h"

#include <inttypes.h>
#include <stdio.h>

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

static void blame_status(belay_failure *failure, belay__child_status status)
{
    if (status.what == BELAY__CHILD_SIGNALED)
        blame_signal(failure, status.number, false);
    else if (status.what == BELAY__CHILD_NOT_STARTED)
        belay__failure_set(failure, "crash.spawn", "cannot fork: %s", strerror(status.number));
    else if (status.what != BELAY__CHILD_EXITED)
        belay__failure_set(failure, "crash.killed", "ended with no report, as by SIGKILL");
    else if (status.number == BELAY__EXIT_NO_MEMORY)
        belay__failure_set(failure, "memory", "ran out of memory or descriptors");
    else if (status.number == BELAY__EXIT_CORRUPT)
        belay__failure_set(failure, "crash.corrupt", "damaged the runtime's own data");
    else
        blame_exit(failure, status.number);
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

void belay__exit_reason(const belay__exit_info *exit_info, belay_failure *failure, char *trace,
                        size_t room)
{
    const belay__fault *fault = &exit_info->fault;
    bool has_report = fault->is_set == 1;
    if (!*failure->kind && has_report)
        blame_fault(failure, fault);
    else if (!*failure->kind)
        blame_status(failure, exit_info->status);
    if (exit_info->pid)
        append(failure->text, sizeof failure->text, " in process %d", exit_info->pid);
    *trace = '\0';
    if (has_report)
        write_trace(fault, trace, room);
}
