/* Looking a name up without blocking: getaddrinfo() runs on a thread of its own. That call cannot
 * be interrupted, so the thread shares nothing with the system, and may outlive it. */
#ifndef BELAY_NET_RESOLVER_H
#define BELAY_NET_RESOLVER_H

#include "net/address.h"

enum { BELAY__ADDRESSES_MAX = 16 };

typedef struct belay__lookup_result {
    const char *error; /* or NULL */
    size_t count;
    belay__ip_address addresses[BELAY__ADDRESSES_MAX];
} belay__lookup_result;

typedef struct belay__name_lookup belay__name_lookup;

/* Begins. `*fd` is the caller's, and becomes readable at the end. Errors: BELAY_ESYSTEM. */
belay_err belay__name_lookup_start(const belay__net_address *address, belay__name_lookup **lookup,
                                   int *fd);

/* NULL while it is under way. */
const belay__lookup_result *belay__name_lookup_result(belay__name_lookup *lookup);

/* At any time. NULL is ignored. */
void belay__name_lookup_release(belay__name_lookup *lookup);

#endif
