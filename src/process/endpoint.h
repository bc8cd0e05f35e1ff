/* What the host and a child process share, and the code that is the same at both ends.
 *
 * The memory has two halves, each written by one side only; the child cannot even write the host's.
 * There is no lock. A record that is too large for a ring goes into frozen memory, whose descriptor
 * crosses a socket, and leaves a mark in the ring to keep its place.
 *
 * To report a plain DONE, the child only stores the turn's number in `plain_done`. It writes that
 * DONE as a record only if another record must follow it. */
#ifndef BELAY_PROCESS_ENDPOINT_H
#define BELAY_PROCESS_ENDPOINT_H

#include "os/fault.h"
#include "os/fork_server.h"
#include "os/memory.h"
#include "os/thread.h"
#include "process/ring.h"
#include "remote/link.h"

typedef struct belay__half {
    _Alignas(128) _Atomic uint32_t sleeps; /* counts the times that this side went to sleep */
    union {
        struct {
            _Atomic uint32_t wakes; /* the child sleeps on this */
            _Atomic uint64_t halt;  /* begin no turn up to this one */
        } host;
        struct {
            _Atomic uint64_t exiting; /* BELAY__EXITING once it has released its descriptors */
            belay__fault fault;
            uint64_t excess; /* its memory use, if it ended for passing the limit */
        } child;
    };
    _Alignas(128) _Atomic uint64_t read; /* how far this side has read the other's ring */
    /* The latest call that the child began, and the scrambled number of its latest plain DONE. */
    _Alignas(128) _Atomic uint64_t begun;
    _Atomic uint64_t plain_done;
    belay__ring ring;
} belay__half;

enum {
    BELAY__HALF_BYTES = (sizeof(belay__half) / BELAY__PAGE_BYTES_MAX + 1) * BELAY__PAGE_BYTES_MAX,
    BELAY__SHARED_BYTES = 2 * BELAY__HALF_BYTES, /* the host's half comes first */
};

/* A turn's number, scrambled so that a wild write is unlikely to name one that is on its way. */
static inline uint64_t belay__scramble(uint64_t turn)
{
    return turn * UINT64_C(0x9e3779b97f4a7c15);
}

/* The inverse. */
static inline uint64_t belay__unscramble(uint64_t scrambled)
{
    return scrambled * UINT64_C(0xf1de83e19937733d);
}

#define BELAY__EXITING belay__scramble(1)

/* What a child is told when it starts. */
typedef struct belay__child_config {
    belay_start_fn *start;
    belay_receive_fn *receive;
    belay_stop_fn *stop;
    size_t state_size;
    size_t memory_ceiling; /* as belay__rss_read counts; 0 for none */
    bool transactional;
    belay__crash_options crash_options;
    bool spins;
} belay__child_config;
_Static_assert(sizeof(belay__child_config) <= BELAY__SPAWN_REQUEST_BYTES,
               "a config fits into a spawn request");

/* The descriptors of a spawn request. The child sets the last one to wake the host. */
enum { BELAY__FD_MEMORY, BELAY__FD_SOCKET, BELAY__FD_WAKE };

/* A child's exit statuses, when no callback chose one. */
enum { BELAY__EXIT_NO_MEMORY = 125, BELAY__EXIT_CORRUPT = 126 };

/* The main function of a child process; see child.c. */
void belay__child_run(const belay__spawn_request *request);

typedef struct belay__endpoint {
    belay__half *own;
    const belay__half *other;
    int socket;
    uint32_t sleeps, other_sleeps;
    bool may_spin; /* false in a seeded system */
    belay__spinner spinner;
    const belay__allocator *allocator;
    belay__shared *backing; /* of the latest arrival */
    belay__ring_writer writer;
    belay__ring_reader reader;
} belay__endpoint;

/* Prepares a zeroed endpoint, but for `socket`, `allocator` and `may_spin`. */
void belay__endpoint_attach(belay__endpoint *endpoint, char *memory, bool is_host);

/* Whether there is room in the ring for what belay__endpoint_put would put there. */
static inline bool belay__endpoint_has_room(belay__endpoint *endpoint, size_t wire_size)
{
    return belay__ring_has_room(&endpoint->writer,
                                wire_size > BELAY__RING_RECORD_MAX ? 0 : wire_size);
}

belay__sent belay__endpoint_put_large(belay__endpoint *endpoint, const belay__wire *wire,
                                      bool wait);

/* Puts a record without publishing it. It never waits for room in the ring, and waits for room in
 * the socket only if `wait` is set. */
BELAY__INLINE belay__sent belay__endpoint_put(belay__endpoint *endpoint, const belay__wire *wire,
                                              bool wait)
{
    size_t size = belay__wire_size(wire);
    if (!belay__endpoint_has_room(endpoint, size))
        return BELAY__NO_ROOM;
    if (size > BELAY__RING_RECORD_MAX)
        return belay__endpoint_put_large(endpoint, wire, wait);
    belay__ring_put(&endpoint->writer, wire, size);
    return BELAY__SENT;
}

/* BELAY__LOST sets errno: to EPROTO if the other side wrote something invalid, and otherwise to
 * the resource that this side lacks. */
belay__link_result belay__endpoint_take(belay__endpoint *endpoint, belay__arrival *arrival);

/* Says that this side is about to sleep. It must look for input once more before it does. */
static inline void belay__endpoint_announce_sleep(belay__endpoint *endpoint)
{
    atomic_store(&endpoint->own->sleeps, ++endpoint->sleeps);
}

/* After publishing or releasing: whether the other side must be woken. */
static inline bool belay__endpoint_must_wake(belay__endpoint *endpoint)
{
    uint32_t sleeps = atomic_load(&endpoint->other->sleeps), before = endpoint->other_sleeps;
    endpoint->other_sleeps = sleeps;
    return sleeps != before;
}

/* Waits a moment for the other side. False, at once, if it is time to sleep. */
static inline bool belay__endpoint_spin(belay__endpoint *endpoint)
{
    return endpoint->may_spin && belay__spinner_spin(&endpoint->spinner);
}

#endif
