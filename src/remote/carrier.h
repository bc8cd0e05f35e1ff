/* What carries packets between the nodes of a clustered store. libbelay-nats provides it and
 * libbelay-store uses it, and neither links the other: a belay_nats begins with its carrier.
 *
 * Packets may be lost, delayed or repeated. */
#ifndef BELAY_REMOTE_CARRIER_H
#define BELAY_REMOTE_CARRIER_H

#include "base/base.h"

typedef struct belay__packet {
    uint64_t address;  /* of the carrier that it is sent to */
    uint64_t from, to; /* processes; not zero */
    uint64_t offset;   /* of the data in the sender's stream */
    uint64_t ack;      /* the sender has this much of the other stream */
    const void *data;
    size_t size;
} belay__packet;

/* Runs on a thread of the carrier's. The packet is valid during the call. */
typedef void belay__packet_fn(void *user, const belay__packet *packet);

typedef struct belay__carrier belay__carrier;

struct belay__carrier {
    belay_system *system;
    uint64_t address;

    /* Sets who gets packets, or nobody. When it returns, no call of the one before is under way. */
    void (*listen)(belay__carrier *carrier, belay__packet_fn *receive, void *user);

    /* It may block for a second or two if the server stalls. */
    void (*send)(belay__carrier *carrier, const belay__packet *packet);

    /* Neither of these blocks. */
    size_t (*data_max)(belay__carrier *carrier);
    bool (*is_online)(belay__carrier *carrier);
};

#endif
