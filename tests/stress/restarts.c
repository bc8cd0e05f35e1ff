/* A million restarts leave memory and descriptors flat, whatever each instance held. */
#include "stress.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum { FAIL, PING };
enum { RESTARTS = 1000000 / SLOWDOWN, BATCH = 1000, SLACK_BYTES = 256 << 10 };

static unsigned starts;

static void close_descriptor(void *fd)
{
    close((int)(intptr_t)fd);
}

static void hold_rare_things(belay_ctx *ctx)
{
    int fd = eventfd(starts % 3, EFD_CLOEXEC);
    REQUIRE(fd >= 0 && belay_defer(ctx, BELAY_INSTANCE, close_descriptor, (void *)(intptr_t)fd));
    REQUIRE(!belay_fd_watch(ctx, fd, BELAY_READABLE));
    belay_ref child;
    REQUIRE(!belay_spawn(ctx, &(belay_props){0}, "child", NULL, 0, &child));
    REQUIRE(!belay_watch(ctx, child, BELAY_WATCH_START));
    REQUIRE(!belay_request(ctx, child, &(belay_msg){.type = PING}, PATIENCE_MS));
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    (void)args;
    REQUIRE(belay_alloc(ctx, BELAY_INSTANCE, 1 + starts % 500));
    REQUIRE(belay_buffer_create(ctx, BELAY_INSTANCE, 100));
    REQUIRE(!belay_timer_start(ctx, starts, PATIENCE_MS, 0));
    if (starts++ % 16 == 0)
        hold_rare_things(ctx);
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == PING)
        belay_reply(ctx, PING, NULL, 0);
    if (msg->type == FAIL && belay_alloc(ctx, BELAY_TURN, 64))
        belay_throw(ctx, "state", "on purpose");
}

static void restart(belay_ref actor, unsigned times)
{
    for (unsigned done = 1; done <= times; done++) {
        assert_ok(belay_send(me, actor, FAIL, NULL, 0));
        if (done % BATCH == 0)
            assert_ok(belay_ask(me, actor, &(belay_msg){.type = PING}, PATIENCE_MS, NULL));
    }
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
}

TEST(a_million_restarts_leave_memory_and_descriptors_flat)
{
    enum { WARM_UP = 4 * BATCH };
    begin((belay_config){.workers = 2});
    belay_ref actor = spawn(&(belay_props){.start = start, .receive = receive}, NULL, 0);
    restart(actor, WARM_UP);
    size_t bytes = gauge_bytes(), descriptors = gauge_descriptors();
    restart(actor, RESTARTS);
    assert_in_range(gauge_bytes(), 0, bytes + SLACK_BYTES);
    assert_int_equal(gauge_descriptors(), descriptors);
    end();
    assert_int_equal(starts, 1 + WARM_UP + RESTARTS);
}
