/* The relay: isolates an offer by passing records between its channel and a process, unchanged. */
#include "nats/node.h"

#include "os/thread.h"
#include "process/process.h"

typedef struct relay {
    belay__channel *channel;
    belay__parker *parker;
    belay__link *process;
    belay__wire down; /* waits for room, if it has a kind */
    bool is_lost;
    belay__loss loss;
    uint64_t called, finished;
} relay;

static void wake_relay(belay__runner *r, uint64_t parker)
{
    (void)r;
    belay__parker_wake(belay__parker_unpark((belay__parker *)(uintptr_t)parker));
}

static belay_err relay_down(relay *self)
{
    belay__wire *wire = &self->down;
    while (wire->head.kind || belay__channel_read(self->channel, wire) == BELAY__READ_RECORD) {
        belay__sent sent = self->process->ops->send(self->process, wire);
        if (sent != BELAY__SENT)
            return sent == BELAY__UNSENDABLE ? BELAY_EINVAL : BELAY_OK;
        if (belay__records_is_call(wire))
            self->called = wire->head.turn;
        wire->head.kind = 0;
    }
    wire->head.kind = 0;
    return BELAY_OK;
}

static belay_err relay_up(relay *self)
{
    belay__channel *channel = self->channel;
    for (belay__arrival arrival; belay__channel_has_room(channel);) {
        belay__link_result result = self->process->ops->next(self->process, &arrival, &self->loss);
        self->is_lost = result == BELAY__LOST;
        if (result != BELAY__ARRIVED)
            break;
        const belay__wire_head *head = &arrival.wire.head;
        if (head->kind == BELAY__WIRE_DONE || head->kind == BELAY__WIRE_HALTED)
            self->finished = head->turn;
        belay_err err = belay__channel_report(channel, &arrival.wire);
        if (err)
            return err;
    }
    return BELAY_OK;
}

/* Sleeps unless one side has records for which the other has room. */
static void relay_wait(relay *self)
{
    belay__channel *channel = self->channel;
    bool process_idle =
        self->process->ops->prepare_wait(self->process, self->finished < self->called);
    bool host_idle = belay__channel_prepare_wait(channel);
    if ((process_idle || !belay__channel_has_room(channel)) && (host_idle || self->down.head.kind))
        belay__parker_park(self->parker, BELAY__NEVER);
}

static belay_err report_loss(relay *self)
{
    const belay__loss *loss = &self->loss;
    belay__channel *channel = self->channel;
    if (loss->detail)
        belay__node_log(channel->node, BELAY_ERROR, "\"%s\" failed with %s: %s",
                        channel->name.bytes + 1, loss->failure.kind, loss->detail);
    belay__wire lost = {
        .head = {.kind = BELAY__WIRE_LOST, .turn = loss->begun, .size = sizeof loss->failure},
        .data = &loss->failure};
    return belay__channel_write(channel, &lost);
}

belay_err belay__relay_run(belay__channel *channel, belay__parker *parker)
{
    relay self = {.channel = channel, .parker = parker};
    self.process = belay__process_open(channel->node->system, channel->service.props, wake_relay,
                                       (uintptr_t)parker);
    if (!self.process)
        return BELAY_ESYSTEM;
    belay_err err = BELAY_OK;
    while (!belay__load_relaxed(channel->over) && !(err = relay_down(&self)) &&
           !(err = relay_up(&self))) {
        if (self.is_lost) {
            err = report_loss(&self);
            break;
        }
        relay_wait(&self);
    }
    self.process->ops->close(self.process);
    return err;
}
