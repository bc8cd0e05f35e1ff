#include "process/endpoint.h"

#include "base/error.h"
#include "os/poller.h"
#include "os/thread.h"

#include <errno.h>

void belay__endpoint_attach(belay__endpoint *endpoint, char *memory, bool is_host)
{
    endpoint->own = (belay__half *)(memory + (is_host ? 0 : BELAY__HALF_BYTES));
    endpoint->other = (belay__half *)(memory + (is_host ? BELAY__HALF_BYTES : 0));
    endpoint->writer =
        (belay__ring_writer){!is_host, &endpoint->own->ring, .read = &endpoint->other->read};
    endpoint->reader.is_checked = is_host;
    endpoint->reader.ring = &endpoint->other->ring;
    endpoint->reader.read = &endpoint->own->read;
}

/* == Records == */

static void encode(void *memory, const void *wire)
{
    belay__wire_write(wire, memory);
}

belay__sent belay__endpoint_put_large(belay__endpoint *endpoint, const belay__wire *wire, bool wait)
{
    size_t size = belay__wire_size(wire);
    belay__packet packet = {&(char){0}, 1, {belay__memory_freeze(size, encode, wire)}, 1};
    bool is_sent = packet.fds[0] >= 0 && belay__packet_send(endpoint->socket, &packet, wait) == 0;
    int error = errno;
    belay__close(packet.fds[0]);
    /* If the other side is gone, that is news of its own. */
    if (!is_sent && error != EPIPE && error != ECONNRESET) {
        belay__explain("cannot pass %zu bytes to another process: %s", size, strerror(error));
        return BELAY__UNSENDABLE;
    }
    belay__ring_put(&endpoint->writer, NULL, 0);
    return BELAY__SENT;
}

static void unmap(void *backing)
{
    const belay_buffer *mapping = &((belay__shared *)backing)->view.buffer;
    belay__memory_unmap(mapping->data, mapping->size);
}

/* Gives 0 or an errno. */
static int take_large(belay__endpoint *endpoint, belay__arrival *arrival)
{
    belay__packet packet = {.bytes = &(char){0}, .size = 1};
    if (belay__packet_receive(endpoint->socket, &packet) < 0)
        return errno == EMFILE ? EMFILE : EPROTO;
    size_t size = 0;
    void *memory = belay__memory_map_frozen(packet.fd_count ? packet.fds[0] : -1, &size);
    int error = errno;
    belay__packet_close(&packet);
    if (!memory)
        return error == ENOMEM ? ENOMEM : EPROTO;

    endpoint->backing = belay__shared_create(endpoint->allocator, memory, size, unmap, NULL);
    if (!endpoint->backing) {
        belay__memory_unmap(memory, size);
        return ENOMEM;
    }
    arrival->backing = endpoint->backing->arg = endpoint->backing;
    return belay__wire_read(memory, size, &arrival->wire) == size ? 0 : EPROTO;
}

belay__link_result belay__endpoint_take(belay__endpoint *endpoint, belay__arrival *arrival)
{
    if (endpoint->backing)
        belay__shared_release(endpoint->backing);
    arrival->backing = endpoint->backing = NULL;
    belay__ring_result result = belay__ring_take(&endpoint->reader, &arrival->wire);
    if (result == BELAY__RING_RECORD)
        return BELAY__ARRIVED;
    if (result == BELAY__RING_EMPTY)
        return BELAY__NOTHING_YET;
    errno = result == BELAY__RING_MARK ? take_large(endpoint, arrival) : EPROTO;
    return errno ? BELAY__LOST : BELAY__ARRIVED;
}

/* == Spinning == */

/* The limit is about what a sleep and a wake-up cost. Yielding before that lets the other side run
 * if both are on one core. */
enum { YIELD_AFTER_NS = 3000, SPIN_NS = 50000, MISSES_MAX = 6 };

bool belay__spin_wait_continue(belay__spin_wait *spin)
{
    if (!spin->is_allowed || spin->has_expired)
        return false;
    if (spin->skips) {
        spin->skips--;
        spin->has_expired = true;
        return false;
    }
    uint64_t now_ns = belay__clock_ns();
    if (!spin->since_ns)
        spin->since_ns = now_ns;
    if (now_ns - spin->since_ns > YIELD_AFTER_NS) {
        belay__thread_yield();
        now_ns = belay__clock_ns();
    }
    if (now_ns - spin->since_ns < SPIN_NS)
        return true;
    spin->skips = (uint8_t)((1U << spin->misses) - 1);
    if (spin->misses < MISSES_MAX)
        spin->misses++;
    spin->has_expired = true;
    return false;
}

void belay__spin_wait_end(belay__spin_wait *spin)
{
    if (spin->since_ns && !spin->has_expired)
        spin->misses = 0;
    spin->since_ns = 0;
    spin->has_expired = false;
}
