#include "net/resolver.h"

#include "base/error.h"
#include "os/thread.h"

#include <fcntl.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct belay__name_lookup {
    belay__net_address address;
    belay__lookup_result result;
    int pipe; /* the thread closes it at the end */
    _Atomic bool is_done;
    _Atomic unsigned refcount;
};

void belay__name_lookup_release(belay__name_lookup *lookup)
{
    /* Acquire and release: the last holder sees all that the other did. Pairs with itself. */
    if (lookup && atomic_fetch_sub_explicit(&lookup->refcount, 1, memory_order_acq_rel) == 1)
        free(lookup);
}

static void *look_up(void *arg)
{
    belay__name_lookup *lookup = arg;
    belay__lookup_result *result = &lookup->result;
    belay__thread_name("belay-resolver");
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    int error = getaddrinfo(lookup->address.host, NULL, &hints, &found);
    result->error = error ? gai_strerror(error) : NULL;
    for (const struct addrinfo *each = found; each && result->count < BELAY__ADDRESSES_MAX;
         each = each->ai_next) {
        belay__ip_address *address = &result->addresses[result->count++];
        memcpy(address, each->ai_addr, each->ai_addrlen);
        address->v4.sin_port = htons(lookup->address.port);
    }
    if (found)
        freeaddrinfo(found);
    int pipe = lookup->pipe;
    /* Release: publishes the result. Pairs with belay__name_lookup_result. */
    atomic_store_explicit(&lookup->is_done, true, memory_order_release);
    belay__name_lookup_release(lookup);
    close(pipe);
    return NULL;
}

belay_err belay__name_lookup_start(const belay__net_address *address, belay__name_lookup **out,
                                   int *fd)
{
    int ends[2];
    belay__name_lookup *lookup = malloc(sizeof *lookup);
    if (!lookup || pipe2(ends, O_CLOEXEC) != 0) {
        belay_err err = belay__system_error("cannot begin a lookup");
        free(lookup);
        return err;
    }
    *lookup = (belay__name_lookup){.address = *address, .pipe = ends[1], .refcount = 2};
    pthread_t thread;
    belay_err err = belay__thread_start(&thread, look_up, lookup);
    if (err) {
        close(ends[0]);
        close(ends[1]);
        free(lookup);
        return err;
    }
    pthread_detach(thread);
    *out = lookup;
    *fd = ends[0];
    return BELAY_OK;
}

const belay__lookup_result *belay__name_lookup_result(belay__name_lookup *lookup)
{
    /* Acquire: pairs with the store in look_up(). */
    return atomic_load_explicit(&lookup->is_done, memory_order_acquire) ? &lookup->result : NULL;
}
