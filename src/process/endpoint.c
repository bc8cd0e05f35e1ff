#include "process/endpoint.h"

#include "base/error.h"
#include "os/poller.h"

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
    /* If the other side is gone, the link reports that as a loss. */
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

/* Maps the large record that a mark stands for. Returns 0 or an errno. */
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
