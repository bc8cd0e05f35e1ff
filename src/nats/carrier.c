/* The node as the carrier of a clustered store. Its packets are frames of their own kind. */
#include "nats/node.h"

static belay_nats *node_of(belay__carrier *carrier)
{
    return belay__container(carrier, belay_nats, carrier);
}

static void set_listener(belay__carrier *carrier, belay__packet_fn *receive, void *user)
{
    belay_nats *node = node_of(carrier);
    pthread_mutex_lock(&node->listener_lock);
    node->listener = receive;
    node->listener_user = user;
    pthread_mutex_unlock(&node->listener_lock);
}

static void send_packet(belay__carrier *carrier, const belay__packet *packet)
{
    belay__broker *broker = node_of(carrier)->broker;
    belay__frame frame = {.kind = BELAY__FRAME_PACKET,
                          .from_epoch = packet->from,
                          .to_epoch = packet->to,
                          .offset = packet->offset,
                          .ack = packet->ack,
                          .payload = packet->data,
                          .size = packet->size};
    belay__broker_lock(broker);
    belay__broker_load(broker, packet->address, &frame);
    belay__broker_send_and_unlock(broker);
}

static size_t data_max(belay__carrier *carrier)
{
    return belay__broker_payload_max(node_of(carrier)->broker);
}

static bool is_online(belay__carrier *carrier)
{
    return belay__broker_is_online(node_of(carrier)->broker);
}

void belay__carrier_init(belay_nats *node, uint64_t address)
{
    node->carrier =
        (belay__carrier){node->system, address, set_listener, send_packet, data_max, is_online};
}

void belay__carrier_receive(belay_nats *node, const belay__frame *frame)
{
    belay__packet packet = {.from = frame->from_epoch,
                            .to = frame->to_epoch,
                            .offset = frame->offset,
                            .ack = frame->ack,
                            .data = frame->payload,
                            .size = frame->size};
    pthread_mutex_lock(&node->listener_lock);
    if (node->listener)
        node->listener(node->listener_user, &packet);
    pthread_mutex_unlock(&node->listener_lock);
}
