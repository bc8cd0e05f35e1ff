/* belay_daemon_run(), as systemd sees it. */
#include "rig.h"

#include "net/address.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int manager; /* the socket that gets the notices */
static sem_t may_go_on, is_waiting;
static belay_ref top;
static belay_err result;

static void open_manager(const char *watchdog_us)
{
    belay__net_address address = {.scheme = BELAY__UNIX};
    belay__socket_address own;
    snprintf(address.host, sizeof address.host, "@belay-notify-%d", getpid());
    belay__net_address_convert(&address, &own);
    manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(manager, &own.ip.any, own.size), 0);
    setenv("NOTIFY_SOCKET", address.host, 1);
    setenv("WATCHDOG_USEC", watchdog_us, 1);
    sem_init(&may_go_on, 0, 0);
    sem_init(&is_waiting, 0, 0);
}

static void close_manager(void)
{
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    close(manager);
}

/* Empty if none comes in time. */
static const char *next_notice(int timeout_ms)
{
    static char notice[128];
    ssize_t size = poll(&(struct pollfd){manager, POLLIN, 0}, 1, timeout_ms) == 1
                       ? recv(manager, notice, sizeof notice - 1, 0)
                       : 0;
    notice[size > 0 ? size : 0] = '\0';
    return notice;
}

static void await_notice(const char *beginning)
{
    const char *notice;
    do
        assert_string_not_equal(notice = next_notice(PATIENCE_MS), "");
    while (strncmp(notice, beginning, strlen(beginning)) != 0);
}

static void block(void)
{
    sem_post(&is_waiting);
    sem_wait(&may_go_on);
}

static void slow_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx, (void)state, (void)args;
    block();
}

static void top_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_spawn(ctx, &(belay_props){.start = slow_start, .placement = BELAY_OWN_THREAD}, NULL, NULL,
                0, NULL);
}

static void top_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state;
    if (msg->type == QUESTION)
        block();
}

static void note_top(belay_ctx *ctx, belay_ref ref, void *user)
{
    (void)ctx, (void)user;
    top = ref;
    sem_post(&is_waiting);
}

static void reload_slowly(belay_ctx *ctx, belay_ref ref, void *user)
{
    (void)ctx, (void)ref, (void)user;
    block();
}

static void *run_daemon(void *props)
{
    belay_daemon daemon = {.props = props, .on_ready = note_top, .on_reload = reload_slowly};
    result = belay_daemon_run(rig_system, &daemon);
    return NULL;
}

static void stop_daemon(pthread_t thread)
{
    kill(getpid(), SIGTERM);
    await_notice("STOPPING=1");
    pthread_join(thread, NULL);
    assert_ok(result);
    close_manager();
}

TEST_REAL(readiness_waits_for_the_tree_and_for_a_reload)
{
    pthread_t thread;
    belay_props props = {.start = top_start};
    open_manager("0");
    pthread_create(&thread, NULL, run_daemon, &props);
    sem_wait(&is_waiting);
    assert_string_equal(next_notice(20), "");
    sem_post(&may_go_on);
    assert_string_equal(next_notice(PATIENCE_MS), "READY=1");
    sem_wait(&is_waiting);

    kill(getpid(), SIGHUP);
    await_notice("RELOADING=1\nMONOTONIC_USEC=");
    assert_string_equal(next_notice(20), "");
    sem_post(&may_go_on);
    assert_string_equal(next_notice(PATIENCE_MS), "READY=1");
    stop_daemon(thread);
}

TEST_REAL(the_watchdog_is_not_fed_while_an_actor_is_stuck)
{
    pthread_t thread;
    belay_props props = {.receive = top_receive};
    open_manager("20000");
    pthread_create(&thread, NULL, run_daemon, &props);
    sem_wait(&is_waiting);
    await_notice("WATCHDOG=1");
    assert_ok(belay_send(peer, top, QUESTION, NULL, 0));
    for (int i = 0; *next_notice(200); i++) /* it would be fed every 6 ms */
        assert_true(i < PATIENCE_MS / 6);
    sem_post(&may_go_on);
    await_notice("WATCHDOG=1");
    stop_daemon(thread);
}

static void listen_badly(belay_ctx *ctx, void *state, const void *args)
{
    (void)state, (void)args;
    belay_net_listen(ctx, KEY, "port", &(belay_props){0}, NULL, 0, NULL);
}

TEST_REAL(a_failed_start_is_the_result_and_never_ready)
{
    open_manager("0");
    belay_daemon daemon = {.props = &(belay_props){.start = listen_badly}};
    assert_error(belay_daemon_run(rig_system, &daemon), BELAY_EFAILED);
    assert_true(belay_failure_is(belay_last_cause(), "net.invalid"));
    assert_string_equal(next_notice(0), "STOPPING=1");
    close_manager();
}
