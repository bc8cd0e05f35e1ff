/* The host's side of BELAY_OTHER_NODE: a channel as the link of a proxy (remote/proxy.h).
 *
 * When a node is lost, the outcome of every message in the window is unknown. So the window is no
 * larger than speed needs: it holds what the guest has lately finished in WINDOW_NS. */
#include "nats/node.h"

#include "base/error.h"
#include "os/thread.h"
#include "remote/proxy.h"

enum { WINDOW_NS = 100000000, WINDOW_MIN = 2, WINDOW_MAX = 8192, WINDOW_GROWTH = 8 };
enum { STREAMING_TURNS = 64 };

typedef struct remote_link {
    belay__link link;
    belay__channel *channel;
    bool is_forced;
    uint64_t called, answered; /* numbers of calls; those that a halt skips count as answered */
    uint64_t called_before_pump;
    uint64_t finished; /* calls, since ... */
    uint64_t since_ns;
} remote_link;

static belay__channel *channel_of(belay__link *link)
{
    return ((remote_link *)link)->channel;
}

static belay__sent remote_send(belay__link *link, const belay__wire *wire)
{
    if (wire->head.kind == BELAY__WIRE_HALT)
        belay__channel_set_urgent(channel_of(link), wire->head.turn);
    belay_err err = belay__channel_write(channel_of(link), wire);
    if (!err && belay__records_is_call(wire))
        ((remote_link *)link)->called = wire->head.turn;
    /* There is always room, as the window bounds what is written. */
    return err == BELAY_OK || err == BELAY_ESTOPPED ? BELAY__SENT : BELAY__UNSENDABLE;
}

static void fit_window(remote_link *self)
{
    uint64_t now_ns = belay__clock_ns();
    uint64_t turns = self->finished * WINDOW_NS / (now_ns - self->since_ns + 1);
    uint64_t most = self->finished * WINDOW_GROWTH;
    most = most < WINDOW_MAX ? most : WINDOW_MAX;
    self->link.window_turns = (uint32_t)(turns < WINDOW_MIN ? WINDOW_MIN
                                         : turns < most     ? turns
                                                            : most);
    self->finished = 0;
    self->since_ns = now_ns;
}

static void note_done(remote_link *self, const belay__wire_head *done)
{
    if (self->is_forced)
        belay__channel_set_deadline(self->channel, BELAY__NEVER);
    self->is_forced = false;
    /* One plain DONE may stand for many turns. */
    if (done->turn > self->answered && done->turn <= self->called)
        self->finished += done->turn - self->answered;
    self->answered = belay__wire_is_plain_done(done) ? done->turn : self->called;
    if (self->finished >= self->link.window_turns)
        fit_window(self);
}

static belay__link_result remote_next(belay__link *link, belay__arrival *arrival, belay__loss *loss)
{
    remote_link *self = (remote_link *)link;
    const belay__wire_head *head = &arrival->wire.head;
    arrival->backing = NULL;
    switch (belay__channel_read(self->channel, &arrival->wire)) {
    case BELAY__READ_NOTHING:
        return BELAY__NOTHING_YET;
    case BELAY__READ_RECORD:
        if (head->kind == BELAY__WIRE_DONE)
            note_done(self, head);
        else if (head->kind == BELAY__WIRE_HALTED && head->turn == self->called)
            self->answered = self->called;
        return BELAY__ARRIVED;
    case BELAY__READ_END:
        break;
    }
    *loss = (belay__loss){.begun = BELAY__BEGUN_UNKNOWN};
    belay__channel_failure(self->channel, self->answered != self->called, &loss->failure);
    return BELAY__LOST;
}

static bool remote_prepare_wait(belay__link *link, bool expecting)
{
    (void)expecting;
    /* A pump that sent this many may have more, which can share the frame. */
    remote_link *self = (remote_link *)link;
    bool is_streaming = self->called - self->called_before_pump >= STREAMING_TURNS;
    self->called_before_pump = self->called;
    return !is_streaming && belay__channel_prepare_wait(self->channel);
}

static void remote_force_stop(belay__link *link, uint64_t grace_ms)
{
    remote_link *self = (remote_link *)link;
    if (!self->is_forced)
        belay__channel_set_deadline(self->channel,
                                    belay__later(belay__clock_ns(), belay__ms_to_ns(grace_ms)));
    self->is_forced = true;
}

static void remote_close(belay__link *link)
{
    belay_nats *node = channel_of(link)->node;
    belay__channel_close(channel_of(link), "the host has ended this instance");
    belay__free(&node->allocator, link);
}

static const belay__link_ops remote_ops = {remote_send, remote_next, remote_prepare_wait,
                                           remote_force_stop, remote_close};

static belay_err name_in(const belay_props *props, belay__name *name)
{
    return belay__name_make(name, BELAY__NAME_OF_OFFER, "remote_name", props->remote_name);
}

static belay__link *connect_remote(belay__executor_factory *factory, belay__runner *r,
                                   const char **kind)
{
    belay_nats *node = belay__container(factory, belay_nats, factory);
    belay__name name;
    name_in(&r->cell->spec->props, &name); /* checked at spawn */
    remote_link *self = belay__zalloc(&node->allocator, sizeof *self);
    if (!self || !(self->channel = belay__channel_dial(node, &name))) {
        belay__free(&node->allocator, self);
        belay__explain("out of memory");
        *kind = "memory";
        return NULL;
    }
    belay__channel_listen(self->channel, (belay__channel_waker){.actor = belay__cell_ref(r->cell)});
    self->link = (belay__link){&remote_ops, WINDOW_MIN, node->rules.window};
    self->since_ns = belay__clock_ns();
    return &self->link;
}

belay_err belay__remote_check(belay__executor_factory *factory, belay_system *system,
                              const belay_props *props)
{
    (void)factory, (void)system;
    if (belay__limits_process(props))
        return belay__error(BELAY_EINVAL, "props: turn_timeout_ms, memory_limit_bytes and "
                                          "core_dumps belong in the offer of the other node");
    belay__name name;
    return name_in(props, &name);
}

belay__executor *belay__remote_open(belay__executor_factory *factory, belay__runner *r)
{
    return belay__proxy_open(factory, r, connect_remote);
}
