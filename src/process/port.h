/* What the host and a child process share, and the code that is the same at both ends.
 *
 * The memory has two halves, each written by one side only; the child cannot even write the host's.
 * There is no lock. A record that is too large for a ring goes into frozen memory, whose descriptor
 * crosses a channel, and leaves a mark in the ring to keep its place.
 *
 * The DONE of a quiet turn is only a store to a word. It becomes a record if another follows. */
#ifndef BELAY_PROCESS_PORT_H
#define BELAY_PROCESS_PORT_H

#include "remote/link.h"
#include "process/ring.h"
#include "os/fault.h"
#include "os/forker.h"
#include "os/memory.h"

typedef struct belay__half {
    _Alignas(128) _Atomic uint32_t sleeps; /* one more each time that it is about to sleep */
    union {
        struct {
            _Atomic uint32_t wakes; /* the child sleeps on this */
            _Atomic uint64_t halt;  /* begin no turn up to this one */
        } host;
        struct {
            _Atomic uint64_t left; /* BELAY__LEFT once it is as good as dead */
            belay__fault fault;
            uint64_t excess; /* its memory, if it ended for being past the limit */
        } child;
    };
    _Alignas(128) _Atomic uint64_t read; /* of the other half's ring */
    /* The child's latest call, and its latest quiet turn as belay__stamp writes it. */
    _Alignas(128) _Atomic uint64_t begun;
    _Atomic uint64_t quiet;
    belay__ring ring;
} belay__half;

enum {
    BELAY__HALF_BYTES = (sizeof(belay__half) / BELAY__PAGE_BYTES_MAX + 1) * BELAY__PAGE_BYTES_MAX,
    BELAY__SHARED_BYTES = 2 * BELAY__HALF_BYTES, /* the host's half comes first */
};

/* A turn's number, scrambled so that a wild write is unlikely to name one that is on its way. */
static inline uint64_t belay__stamp(uint64_t turn)
{
    return turn * UINT64_C(0x9e3779b97f4a7c15);
}

/* The inverse. */
static inline uint64_t belay__unstamp(uint64_t stamp)
{
    return stamp * UINT64_C(0xf1de83e19937733d);
}

#define BELAY__LEFT belay__stamp(1)

/* What a child is told at birth. */
typedef struct belay__brief {
    belay_start_fn *start;
    belay_receive_fn *receive;
    belay_stop_fn *stop;
    size_t state_size;
    size_t memory_ceiling; /* as belay__gauge_read counts; 0 for none */
    bool transactional;
    belay__legacy legacy;
    bool spins;
} belay__brief;
_Static_assert(sizeof(belay__brief) <= BELAY__ERRAND_BYTES, "a brief is an errand's bytes");

/* An errand's descriptors. The child raises the doorbell to wake the host. */
enum { BELAY__FD_MEMORY, BELAY__FD_CHANNEL, BELAY__FD_DOORBELL };

/* A child's exit statuses, when no callback chose one. */
enum { BELAY__EXIT_NO_MEMORY = 125, BELAY__EXIT_CORRUPT = 126 };

/* The life of a child; see child.c. */
void belay__child_run(const belay__errand *errand);

/* Waiting without sleeping, for as long as that has lately paid. */
typedef struct belay__vigil {
    bool is_allowed;
    bool has_expired;
    uint8_t misses; /* in a row */
    uint8_t skips;  /* waits to go without spinning */
    uint64_t since_ns;
} belay__vigil;

typedef struct belay__port {
    belay__half *own;
    const belay__half *other;
    int channel;
    uint32_t sleeps, other_sleeps;
    belay__vigil vigil;
    const belay__allocator *allocator;
    belay__shared *keeper; /* of the latest arrival */
    belay__ring_writer writer;
    belay__ring_reader reader;
} belay__port;

/* Prepares a zeroed port, but for `channel`, `allocator` and `vigil`. */
void belay__port_attach(belay__port *port, char *memory, bool is_host);

/* Whether there is room in the ring for what belay__port_put would put there. */
static inline bool belay__port_has_room(belay__port *port, size_t wire_size)
{
    return belay__ring_has_room(&port->writer, wire_size > BELAY__RING_RECORD_MAX ? 0 : wire_size);
}

belay__sent belay__port_put_aside(belay__port *port, const belay__wire *wire, bool wait);

/* Puts a record, unpublished. Only if it may `wait` does it wait, and then for the channel only. */
BELAY__INLINE belay__sent belay__port_put(belay__port *port, const belay__wire *wire, bool wait)
{
    size_t size = belay__wire_size(wire);
    if (!belay__port_has_room(port, size))
        return BELAY__NO_ROOM;
    if (size > BELAY__RING_RECORD_MAX)
        return belay__port_put_aside(port, wire, wait);
    belay__ring_put(&port->writer, wire, size);
    return BELAY__SENT;
}

/* BELAY__LOST sets errno: EPROTO if the other side wrote nonsense, else what this side lacks. */
belay__news belay__port_take(belay__port *port, belay__arrival *arrival);

/* Says that this side is about to sleep. It must look for news once more before it does. */
static inline void belay__port_yawn(belay__port *port)
{
    atomic_store(&port->own->sleeps, ++port->sleeps);
}

/* After publishing or releasing: whether the other side must be woken. */
static inline bool belay__port_must_wake(belay__port *port)
{
    uint32_t sleeps = atomic_load(&port->other->sleeps), before = port->other_sleeps;
    port->other_sleeps = sleeps;
    return sleeps != before;
}

/* Lets a moment pass. False, at once, if it is time to sleep. */
bool belay__vigil_keep(belay__vigil *vigil);

/* What was waited for has come. */
void belay__vigil_end(belay__vigil *vigil);

#endif
