/* What the examples that are network daemons do around belay_daemon_run(). */
#ifndef EXAMPLES_DAEMON_H
#define EXAMPLES_DAEMON_H

#include "check.h"

#include <belay/net.h>

#include <sys/resource.h>

/* As `on_ready`: a script that starts the program can wait for this line. */
static inline void say_listening(belay_ctx *ctx, belay_ref top, void *user)
{
    (void)ctx, (void)top, (void)user;
    puts("listening");
    fflush(stdout);
}

/* Destroys the system afterwards, and returns the exit status. */
static inline int run_daemon_in(belay_system *system, const belay_daemon *daemon)
{
    struct rlimit files; /* each connection needs a descriptor */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    belay_err err = belay_daemon_run(system, daemon);
    if (err)
        fprintf(stderr, "error: %s\n", belay_last_error());
    belay_system_destroy(system);
    return err ? 1 : 0;
}

static inline int run_daemon(const belay_daemon *daemon)
{
    belay_system *system;
    check(belay_system_create(NULL, &system));
    return run_daemon_in(system, daemon);
}

#endif
