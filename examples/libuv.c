/* Belay inside a libuv loop. A libuv timer hands numbers to a pool of actors, and the loop learns
 * of their answers through a descriptor, so it never blocks. One number makes a worker fail. */
#include "check.h"

#include <belay.h>

#include <inttypes.h>
#include <stdio.h>
#include <uv.h>

enum { FACTOR, SMALLEST };

static const uint64_t numbers[] = {91, 600851475143, 0, 1000000007, 4294967297};
enum { NUMBERS = sizeof numbers / sizeof *numbers };

static void find_factor(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    uint64_t number = *(const uint64_t *)msg->data, factor = 2;
    if (number < 2)
        belay_throw(ctx, "input", "%" PRIu64 " has no smallest factor", number);
    while (factor <= number / factor && number % factor != 0)
        factor++;
    belay_reply(ctx, SMALLEST, number % factor == 0 ? &factor : &number, sizeof factor);
}

static const belay_props pool_props = {.receive = find_factor, .pool_size = 4};

typedef struct app {
    belay_ctx *ctx;
    belay_ref pool;
    uv_timer_t timer;
    uv_poll_t mail;
    unsigned asked, answered, failed;
} app;

static void check_uv(int status)
{
    if (status < 0)
        die(uv_strerror(status));
}

static void on_timer(uv_timer_t *timer)
{
    app *a = timer->data;
    belay_msg request = {
        .type = FACTOR, .data = &numbers[a->asked], .size = sizeof *numbers, .tag = a->asked};
    check(belay_request(a->ctx, a->pool, &request, 5000));
    if (++a->asked == NUMBERS)
        uv_close((uv_handle_t *)timer, NULL);
}

static void report(app *a, const belay_msg *msg)
{
    printf("%" PRIu64 ": ", numbers[msg->tag]);
    if (msg->type == BELAY_NO_REPLY) {
        const belay_no_reply *why = msg->data;
        printf("%s (%s)\n", belay_strerror(why->error), why->cause.text);
        a->failed++;
    } else {
        printf("smallest factor %" PRIu64 "\n", *(const uint64_t *)msg->data);
        a->answered++;
    }
}

static void on_mail(uv_poll_t *mail, int status, int events)
{
    (void)events;
    check_uv(status);
    app *a = mail->data;
    const belay_msg *msg;
    while (belay_receive(a->ctx, 0, &msg) == BELAY_OK)
        report(a, msg);
    if (a->answered + a->failed == NUMBERS)
        uv_close((uv_handle_t *)mail, NULL);
}

int main(void)
{
    app a = {.timer.data = &a, .mail.data = &a};
    belay_system *system;
    check(belay_system_create(NULL, &system));
    check(belay_ctx_open(system, &a.ctx));
    check(belay_spawn(a.ctx, &pool_props, "factors", NULL, 0, &a.pool));

    uv_loop_t loop;
    check_uv(uv_loop_init(&loop));
    int fd;
    check(belay_ctx_fd(a.ctx, &fd));
    check_uv(uv_poll_init(&loop, &a.mail, fd));
    check_uv(uv_poll_start(&a.mail, UV_READABLE, on_mail));
    check_uv(uv_timer_init(&loop, &a.timer));
    check_uv(uv_timer_start(&a.timer, on_timer, 0, 10));
    uv_run(&loop, UV_RUN_DEFAULT);
    check_uv(uv_loop_close(&loop));

    belay_system_destroy(system);
    printf("%u answered, %u failed\n", a.answered, a.failed);
    return 0;
}
