/* The crash handler for the host. It runs in a signal handler, so it formats its own numbers. */
#include "base/escape.h"
#include "cell/names.h"
#include "observe/incident.h"
#include "observe/log_writer.h"
#include "observe/type_names.h"
#include "os/fault.h"

#include <poll.h>
#include <unistd.h>

typedef struct line {
    char text[BELAY__PATH_BYTES * BELAY__ESCAPE_GROWTH + 256];
    size_t size;
} line;

/* Adds escaped text, so that a name cannot drive the terminal. A line break still fits after it. */
static void add(line *l, const char *text)
{
    size_t room = sizeof l->text - 1 - l->size;
    l->size += belay__escape_into(l->text + l->size, room, text, BELAY__IN_LOG);
}

static void add_number(line *l, const char *prefix, uint64_t number, unsigned base)
{
    char digits[24] = "", *at = digits + sizeof digits - 1;
    do
        *--at = "0123456789abcdef"[number % base];
    while (number /= base);
    add(l, prefix);
    add(l, at);
}

static void add_culprit(line *l, const belay__runner *r)
{
    if (!r || !r->cell || !belay__load_relaxed(r->ctx.in_callback)) {
        add(l, " outside any actor's callback");
        return;
    }
    char path[BELAY__PATH_BYTES];
    belay__path_write(r->system, r->cell, path, sizeof path);
    add(l, " in actor ");
    add(l, path);
    if (!r->ctx.has_msg) {
        belay__phase phase = belay__cell_life(r->cell).phase;
        add(l, phase == BELAY__STARTING  ? ", in its start"
               : phase == BELAY__RUNNING ? ", in its decider"
                                         : ", in its stop");
        return;
    }
    const char *name = belay__type_name_in(&r->system->config, r->ctx.msg.type);
    add(l, ", on a message of type ");
    if (name)
        add(l, name);
    else
        add_number(l, "", r->ctx.msg.type, 10);
    add_number(l, " and size ", r->ctx.msg.size, 10);
}

/* A process that has crashed must end, even if nobody reads its standard error. */
static bool stderr_has_room(void)
{
    enum { PATIENCE_MS = 500 };
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, PATIENCE_MS) != 0;
}

static void report_crash(const belay__fault *fault)
{
    const belay__signal_name *signal = belay__signal_describe(fault->signo, false);
    line l = {0};
    add(&l, "belay: ");
    add(&l, signal->meaning);
    add(&l, " (");
    add(&l, signal->name);
    add(&l, ")");
    if (fault->has_address)
        add_number(&l, " at address 0x", fault->address, 16);
    add_culprit(&l, belay__runner_current());
    l.text[l.size] = '\n';

    belay__log_writers_flush();
    if (!stderr_has_room())
        return;
    belay__fault_print(l.text);
    belay__fault_print_frames(fault);
}

belay_err belay_crash_handler_install(void)
{
    return belay__faults_observe(report_crash);
}
