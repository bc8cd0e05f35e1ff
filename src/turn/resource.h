/* What follows the header of a resource that is not plain memory. A buffer has a belay__view. */
#ifndef BELAY_TURN_RESOURCE_H
#define BELAY_TURN_RESOURCE_H

#include "memory/shared.h"

typedef struct belay__cleanup {
    void (*fn)(void *);
    void *arg;
} belay__cleanup;

#endif
