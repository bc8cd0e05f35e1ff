#include "process/port.h"

#include "base/error.h"
#include "os/poller.h"
#include "os/thread.h"

#include <errno.h>

void belay__port_attach(belay__port *port, char *memory, bool is_host)
{
    port->own = (belay__half *)(memory + (is_host ? 0 : BELAY__HALF_BYTES));
    port->other = (belay__half *)(memory + (is_host ? BELAY__HALF_BYTES : 0));
    port->writer = (belay__ring_writer){!is_host, &port->own->ring, .read = &port->other->read};
    port->reader.is_checked = is_host;
    port->reader.ring = &port->other->ring;
    port->reader.read = &port->own->read;
}

/* == Records == */

static void encode(void *memory, const void *wire)
{
    belay__wire_write(wire, memory);
}

belay__sent belay__port_put_aside(belay__port *port, const belay__wire *wire, bool wait)
{
    size_t size = belay__wire_size(wire);
    belay__packet packet = {&(char){0}, 1, {belay__memory_freeze(size, encode, wire)}, 1};
    bool is_sent = packet.fds[0] >= 0 && belay__channel_send(port->channel, &packet, wait) == 0;
    int error = errno;
    belay__close(packet.fds[0]);
    /* If the other side is gone, that is news of its own. */
    if (!is_sent && error != EPIPE && error != ECONNRESET) {
        belay__explain("cannot pass %zu bytes to another process: %s", size, strerror(error));
        return BELAY__UNFIT;
    }
    belay__ring_put(&port->writer, NULL, 0);
    return BELAY__SENT;
}

static void unmap(void *keeper)
{
    const belay_buffer *mapping = &((belay__shared *)keeper)->view.buffer;
    belay__memory_unmap(mapping->data, mapping->size);
}

/* Gives 0 or an errno. */
static int take_aside(belay__port *port, belay__arrival *arrival)
{
    belay__packet packet = {.bytes = &(char){0}, .size = 1};
    if (belay__channel_receive(port->channel, &packet) < 0)
        return errno == EMFILE ? EMFILE : EPROTO;
    size_t size = 0;
    void *memory = belay__memory_map_frozen(packet.fd_count ? packet.fds[0] : -1, &size);
    int error = errno;
    belay__packet_close(&packet);
    if (!memory)
        return error == ENOMEM ? ENOMEM : EPROTO;

    port->keeper = belay__shared_create(port->allocator, memory, size, unmap, NULL);
    if (!port->keeper) {
        belay__memory_unmap(memory, size);
        return ENOMEM;
    }
    arrival->keeper = port->keeper->arg = port->keeper;
    return belay__wire_read(memory, size, &arrival->wire) == size ? 0 : EPROTO;
}

belay__news belay__port_take(belay__port *port, belay__arrival *arrival)
{
    if (port->keeper)
        belay__shared_release(port->keeper);
    arrival->keeper = port->keeper = NULL;
    belay__ring_result result = belay__ring_take(&port->reader, &arrival->wire);
    if (result == BELAY__RING_RECORD)
        return BELAY__ARRIVED;
    if (result == BELAY__RING_EMPTY)
        return BELAY__NO_NEWS;
    errno = result == BELAY__RING_MARK ? take_aside(port, arrival) : EPROTO;
    return errno ? BELAY__LOST : BELAY__ARRIVED;
}

/* == Spinning == */

/* The limit is about what a sleep and a wake-up cost. Yielding before that lets the other side run
 * if both are on one core. */
enum { YIELD_AFTER_NS = 3000, SPIN_NS = 50000, MISSES_MAX = 6 };

bool belay__vigil_keep(belay__vigil *vigil)
{
    if (!vigil->is_allowed || vigil->has_expired)
        return false;
    if (vigil->skips) {
        vigil->skips--;
        vigil->has_expired = true;
        return false;
    }
    uint64_t now_ns = belay__clock_ns();
    if (!vigil->since_ns)
        vigil->since_ns = now_ns;
    if (now_ns - vigil->since_ns > YIELD_AFTER_NS) {
        belay__thread_yield();
        now_ns = belay__clock_ns();
    }
    if (now_ns - vigil->since_ns < SPIN_NS)
        return true;
    vigil->skips = (uint8_t)((1U << vigil->misses) - 1);
    if (vigil->misses < MISSES_MAX)
        vigil->misses++;
    vigil->has_expired = true;
    return false;
}

void belay__vigil_end(belay__vigil *vigil)
{
    if (vigil->since_ns && !vigil->has_expired)
        vigil->misses = 0;
    vigil->since_ns = 0;
    vigil->has_expired = false;
}
