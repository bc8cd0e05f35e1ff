/* What the examples do with an error outside an actor, where no supervisor can take it. */
#ifndef EXAMPLES_CHECK_H
#define EXAMPLES_CHECK_H

#include <belay.h>

#include <stdio.h>
#include <stdlib.h>

static inline void die(const char *why)
{
    fprintf(stderr, "error: %s\n", why);
    exit(1);
}

static inline void check(belay_err err)
{
    if (err)
        die(belay_last_error());
}

#endif
