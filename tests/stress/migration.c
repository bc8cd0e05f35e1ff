/* Order and exactly-once delivery while actors move between workers. Tokens roam among nodes that
 * number what they send to each other. Heavy turns spread the nodes out, light ones draw them
 * together, and now and then a handler holds its worker until the watchdog has handed it over. */
#include "stress.h"

#include "base/base.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

enum { TOKEN, NOTE, DONE };
enum { NODES = 24, OUTSIDERS = 2, SOURCES = NODES + OUTSIDERS };
enum { TOKENS = 48, HOPS = 12000 / SLOWDOWN, NOTES = 60000 / SLOWDOWN, STALLS = 12 };

/* The shortest letters leave out the padding. */
typedef struct letter {
    uint32_t number;
    uint16_t source;
    uint16_t hops_left;
    char padding[400];
} letter;

/* Outside the state, so that only the runtime's ordering protects it. */
typedef struct node {
    belay_ref ref;
    uint32_t sent[NODES], received[SOURCES];
    uint64_t random;
    pthread_t thread;
    unsigned moves;
    sem_t reported;
    _Atomic bool stalling;
} node;

static node nodes[NODES];
static belay_ref referee;
static _Atomic int stalls_left;

static void send_letter(belay_ctx *ctx, belay_ref to, uint32_t type, letter *content,
                        uint64_t chance)
{
    static const uint32_t sizes[] = {8, 8, 8, 8, 8, 40, 200, sizeof *content};
    belay_msg msg = {.type = type, .size = sizes[chance % COUNT(sizes)], .data = content};
    if (chance % 61 == 0)
        msg.buffer = belay_buffer_create(ctx, BELAY_TURN, 1);
    REQUIRE(!(msg.buffer ? belay_post(ctx, to, &msg, 0)
                         : belay_send(ctx, to, type, content, msg.size)));
}

static void pass(belay_ctx *ctx, node *self, size_t to, uint32_t type, unsigned hops_left)
{
    letter content = {self->sent[to]++, (uint16_t)(self - nodes), (uint16_t)hops_left, ""};
    send_letter(ctx, nodes[to].ref, type, &content, belay__random(&self->random));
}

static void on_event(void *user, const belay_event *event)
{
    (void)user;
    REQUIRE(event->type != BELAY_EVENT_DEAD_LETTER && event->type != BELAY_EVENT_REFUSED);
    for (node *each = nodes; event->type == BELAY_EVENT_STUCK && each < nodes + NODES; each++)
        if (each->ref.id == event->actor.id && atomic_exchange(&each->stalling, false))
            sem_post(&each->reported);
}

/* Until it is reported, unless a loaded machine has made that happen already. */
static void stall(node *self)
{
    self->stalling = true;
    sem_timedwait(&self->reported, &(struct timespec){.tv_sec = time(NULL) + 2});
}

static void linger(belay_ctx *ctx, node *self, unsigned hops_left)
{
    if (hops_left % (HOPS / 4) == HOPS / 8 && stalls_left > 0 && stalls_left-- > 0)
        stall(self);
    if (hops_left / 100 % 3 == 0)
        for (uint64_t until_ns = belay_now_ns(ctx) + 2000; belay_now_ns(ctx) < until_ns;) {
        }
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    *(node **)state = *(node *const *)args;
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    node *self = *(node **)state;
    const letter *got = msg->data;
    REQUIRE(got->number == self->received[got->source]++);
    self->moves += !pthread_equal(self->thread, pthread_self());
    self->thread = pthread_self();
    if (msg->type == NOTE)
        return;
    if (!got->hops_left) {
        REQUIRE(!belay_send(ctx, referee, DONE, NULL, 0));
        return;
    }
    /* One letter goes before the worker may be lost, and one after. */
    size_t to = belay__random(&self->random) % NODES;
    pass(ctx, self, to, NOTE, 0);
    linger(ctx, self, got->hops_left);
    pass(ctx, self, to, TOKEN, got->hops_left - 1U);
}

static void *send_from_outside(void *number)
{
    uint64_t random = (uintptr_t)number;
    uint32_t sent[NODES] = {0};
    belay_ctx *ctx;
    REQUIRE(!belay_ctx_open(the_system, &ctx));
    for (unsigned i = 0; i < NOTES + TOKENS / OUTSIDERS; i++) {
        letter content = {sent[i % NODES]++, (uint16_t)(NODES + (uintptr_t)number), HOPS, ""};
        send_letter(ctx, nodes[i % NODES].ref, i < TOKENS / OUTSIDERS ? TOKEN : NOTE, &content,
                    belay__random(&random));
    }
    belay_ctx_close(ctx);
    return NULL;
}

static void spawn_nodes(void)
{
    memset(nodes, 0, sizeof nodes);
    for (node *each = nodes; each < nodes + NODES; each++) {
        each->random = (uint64_t)(each - nodes);
        sem_init(&each->reported, 0, 0);
        belay_props props = {.start = start,
                             .receive = receive,
                             .state_size = sizeof(node *),
                             .transactional = (each - nodes) % 3 == 0};
        each->ref = spawn(&props, &each, sizeof(node *));
    }
}

static void check_delivery(uint32_t workers)
{
    begin((belay_config){.workers = workers, .stuck_ms = 10, .on_event = on_event});
    referee = belay_self(me);
    stalls_left = STALLS;
    spawn_nodes();
    pthread_t outsiders[OUTSIDERS];
    for (uintptr_t i = 0; i < OUTSIDERS; i++)
        assert_int_equal(pthread_create(&outsiders[i], NULL, send_from_outside, (void *)i), 0);
    for (size_t i = 0; i < OUTSIDERS; i++)
        pthread_join(outsiders[i], NULL);
    for (size_t i = 0; i < TOKENS; i++)
        await(DONE);
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    end();

    uint64_t received = 0, moves = 0;
    for (size_t to = 0; to < NODES; to++) {
        for (size_t from = 0; from < SOURCES; from++)
            received += nodes[to].received[from];
        for (size_t from = 0; from < NODES; from++)
            assert_int_equal(nodes[to].received[from], nodes[from].sent[to]);
        moves += nodes[to].moves - 1;
    }
    assert_int_equal(received, TOKENS * (2 * HOPS + 1) + OUTSIDERS * NOTES);
    assert_true(stalls_left <= 0);
    assert_true(moves >= STALLS);
}

TEST(mail_keeps_its_order_while_one_worker_is_handed_over)
{
    check_delivery(1);
}

TEST(mail_keeps_its_order_while_actors_move_between_two_workers)
{
    check_delivery(2);
}

TEST(mail_keeps_its_order_with_more_workers_than_cores)
{
    check_delivery(9);
}
