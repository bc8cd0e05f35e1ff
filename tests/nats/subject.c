/* See subject.h. */
#include "subject.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

_Atomic uint8_t *ledger;

void ledger_map(int fd)
{
    ledger = mmap(NULL, NUMBERS, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ledger == MAP_FAILED)
        err(1, "mapping the ledger");
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    status *self = state;
    self->pid = getpid();
    if (args)
        self->witness = *(const belay_ref *)args;
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    status *self = state;
    switch (msg->type) {
    case ECHO:
        belay_post(ctx, msg->sender,
                   &(belay_msg){.data = msg->data, .size = msg->size, .buffer = msg->buffer}, 0);
        break;
    case NUMBER: {
        receipt done = {*(const uint32_t *)msg->data, self->pid};
        if (ledger)
            ledger[done.number]++;
        self->count++;
        belay_reply(ctx, NUMBER, &done, sizeof done);
        break;
    }
    case STATUS:
        belay_reply(ctx, STATUS, self, sizeof *self);
        break;
    case FAIL:
        self->count++;
        belay_throw(ctx, msg->data, "as asked");
        break;
    case CRASH:
        abort();
    case HANG:
        belay_reply(ctx, HANG, NULL, 0);
        for (;;)
            pause();
    case LATER:
        belay_timer_start(ctx, msg->sender.id, 5, 0);
        break;
    case BELAY_TICK:
        belay_send(ctx, (belay_ref){msg->tag}, LATER, NULL, 0);
        break;
    case LAST_WORD:
        belay_reply(ctx, LAST_WORD, NULL, 0);
        belay_stop(ctx, belay_self(ctx));
        break;
    }
}

static void stop(belay_ctx *ctx, void *state, belay_stop_reason why, const belay_failure *cause)
{
    (void)cause;
    const status *self = state;
    if (self->witness.id)
        belay_send(ctx, self->witness, STOPPED, &why, sizeof why);
}

const belay_props subject_props = {
    .start = start, .receive = receive, .stop = stop, .state_size = sizeof(status)};
