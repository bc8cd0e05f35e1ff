/* The actors of the soak. A worker owns memory, a descriptor and a timer, which each restart must
 * give back. */
#include "soak.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct worker {
    int fd;
    uint64_t *last_id;
} worker;

static void close_descriptor(void *fd)
{
    close(*(int *)fd);
}

static void worker_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)args;
    worker *self = state;
    self->fd = eventfd(0, EFD_CLOEXEC);
    REQUIRE(self->fd >= 0, "no descriptor is left\n");
    belay_defer(ctx, BELAY_INSTANCE, close_descriptor, &self->fd);
    self->last_id = belay_alloc(ctx, BELAY_INSTANCE, 1024);
    CHECK(belay_timer_start(ctx, 1, 5, 100));
}

static void perform(belay_ctx *ctx, task what)
{
    switch (what) {
    case WORK:
        break;
    case RESUME:
        belay_throw(ctx, "parse", "as told");
        break;
    case RESTART:
        belay_throw(ctx, "state", "as told");
        break;
    case RETRY:
        belay_throw(ctx, "db.connection", "as told");
        break;
    case SEGFAULT:
        raise(SIGSEGV);
        break;
    case ABORT:
        abort();
    case EXIT:
        _exit(3);
    case KILL:
        raise(SIGKILL);
        break;
    }
}

static void worker_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    worker *self = state;
    const job *todo = job_of(msg);
    if (!todo)
        return;
    REQUIRE(todo->id > *self->last_id, "a job came out of order\n");
    belay_alloc(ctx, BELAY_TURN, 256);
    perform(ctx, todo->task);
    CHECK(belay_journal(ctx, self->last_id, sizeof *self->last_id));
    *self->last_id = todo->id;
    CHECK(belay_reply(ctx, DONE, todo, sizeof *todo));
}

belay_props crew_worker(belay_placement placement, belay_ref quarantine)
{
    static const belay_rule rules[] = {
        {.kind = "parse", .decision = BELAY_RESUME},
        {.kind = "db",
         .decision = BELAY_RESTART,
         .retries = 1,
         .backoff_min_ms = 1,
         .backoff_max_ms = 2},
        {.decision = BELAY_RESTART},
    };
    static const belay_strategy wrapper = {BELAY_RULES(rules)};
    return (belay_props){.start = worker_start,
                         .receive = worker_receive,
                         .state_size = sizeof(worker),
                         .wrapper = &wrapper,
                         .placement = placement,
                         .quarantine = quarantine};
}

static void keep_ref(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(belay_ref *)state = *(const belay_ref *)args;
}

static void sleeper_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const job *todo = job_of(msg);
    if (todo)
        CHECK(belay_timer_start(ctx, todo->id, todo->id % 4, 0));
    else
        CHECK(done_send(ctx, *(belay_ref *)state, &(job){.id = msg->tag}));
}

const belay_props crew_sleeper = {
    .start = keep_ref, .receive = sleeper_receive, .state_size = sizeof(belay_ref)};

/* The tag of a request is the ref that waits for its answer. */
static void broker_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    REQUIRE(msg->type != BELAY_NO_REPLY, "a request got no reply\n");
    if (msg->type == DONE) {
        CHECK(done_send(ctx, (belay_ref){msg->tag}, done_of(msg)));
        return;
    }
    belay_msg request = {.type = JOB, .data = msg->data, .size = msg->size, .tag = msg->sender.id};
    CHECK(belay_request(ctx, *(belay_ref *)state, &request, 60000));
}

const belay_props crew_broker = {
    .start = keep_ref, .receive = broker_receive, .state_size = sizeof(belay_ref)};
