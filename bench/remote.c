/* An actor in another process, through a NATS server on loopback, beside two baselines: Erlang
 * distribution (remote.erl), and a request with bare nats.c. Each runs on two nodes of its own. */
#include "../tests/nats/servers.h"
#include "harness.h"

#include <belay/nats.h>

#include <nats/nats.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { COUNTING = 1000000, ASKS = 5000 };

static server broker;
static pid_t worker;

/* == Bare nats.c == */

static void check_nats(natsStatus status)
{
    if (status)
        bench_die("nats.c: %s", natsStatus_GetText(status));
}

/* At its fastest: by default a reply would wait a millisecond for company. */
static natsConnection *connect_bare(void)
{
    natsOptions *options;
    natsConnection *connection;
    check_nats(natsOptions_Create(&options));
    check_nats(natsOptions_SetURL(options, broker.url));
    check_nats(natsOptions_SetSendAsap(options, true));
    check_nats(natsConnection_Connect(&connection, options));
    natsOptions_Destroy(options);
    return connection;
}

static void echo_bare(natsConnection *connection, natsSubscription *subscription, natsMsg *msg,
                      void *user)
{
    (void)subscription, (void)user;
    check_nats(natsConnection_Publish(connection, natsMsg_GetReply(msg), natsMsg_GetData(msg),
                                      natsMsg_GetDataLength(msg)));
    natsMsg_Destroy(msg);
}

static double ask_bare(bench *b, const void *arg)
{
    natsConnection *connection = (natsConnection *)arg;
    uint64_t count = bench_scaled(b, ASKS), sum = 0, start_ns = bench_now_ns();
    for (uint64_t n = count, answer; n > 0; n--) {
        natsMsg *reply;
        check_nats(
            natsConnection_Request(&reply, connection, "echo", &n, sizeof n, BENCH_PATIENCE_MS));
        memcpy(&answer, natsMsg_GetData(reply), sizeof answer);
        sum += answer;
        natsMsg_Destroy(reply);
    }
    double rate = bench_rate(count, start_ns);
    bench_verify(sum, count * (count + 1) / 2);
    return rate;
}

/* == The other node == */

static _Noreturn void serve(const bench *b, int ready)
{
    belay_system *system;
    belay_nats *nats;
    bench_check(belay_system_create(&b->config, &system));
    bench_check(belay_nats_attach(system, &(belay_nats_options){.url = broker.url}, &nats));
    bench_check(belay_nats_offer(nats, "echo", &bench_echo));
    bench_check(belay_nats_offer(nats, "summer", &bench_summer));

    natsConnection *bare = connect_bare();
    natsSubscription *subscription;
    check_nats(natsConnection_Subscribe(&subscription, bare, "echo", echo_bare, NULL));
    check_nats(natsConnection_Flush(bare));
    close(ready);
    for (;;)
        pause();
}

static void stop_nodes(void)
{
    child_end(worker, SIGKILL);
    server_kill(&broker);
}

static void start_nodes(bench *b)
{
    int ready[2];
    server_start(&broker, "");
    if (pipe(ready) < 0 || (worker = fork()) < 0)
        bench_die("cannot start the other node");
    if (worker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        serve(b, ready[1]);
    }
    close(ready[1]);
    child_read_line(ready[0], (char[1]){0}, 1);
    close(ready[0]);
    atexit(stop_nodes);
}

/* == Belay == */

static void attach(bench *b)
{
    bench_check(belay_nats_attach(b->system, &(belay_nats_options){.url = broker.url}, NULL));
}

/* Returns once it has started. */
static belay_ref place(bench *b, const char *name, const void *args, size_t args_size)
{
    belay_props props = {.placement = BELAY_OTHER_NODE, .remote_name = name};
    belay_ref actor = bench_spawn(b->ctx, &props, args, args_size);
    const belay_msg *msg;
    bench_check(belay_watch(b->ctx, actor, BELAY_WATCH_START));
    bench_check(belay_receive(b->ctx, BENCH_PATIENCE_MS, &msg));
    if (msg->type != BELAY_STARTED)
        bench_die("the other node did not start \"%s\"", name);
    return actor;
}

static void produce(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    const bench_sum *job = msg->data;
    for (uint64_t n = job->left; n > 0; n--)
        bench_send(ctx, job->driver, n);
    bench_check(belay_stop(ctx, belay_self(ctx)));
}

static double count_remotely(bench *b, const void *arg)
{
    (void)arg;
    uint64_t count = bench_scaled(b, COUNTING);
    belay_ref summer = place(b, "summer", &(bench_sum){b->driver, count}, sizeof(bench_sum));
    belay_ref producer = bench_spawn(b->ctx, &(belay_props){.receive = produce}, NULL, 0);

    uint64_t start_ns = bench_now_ns();
    bench_check(
        belay_send(b->ctx, producer, BENCH_GO, &(bench_sum){summer, count}, sizeof(bench_sum)));
    uint64_t sum = bench_collect(b, 1);
    double rate = bench_rate(count, start_ns);

    bench_verify(sum, count * (count + 1) / 2);
    bench_stop(b, summer);
    return rate;
}

static double ask_remotely(bench *b, const void *echo)
{
    return bench_ask_rate(b, *(const belay_ref *)echo, bench_scaled(b, ASKS));
}

/* == Side by side == */

/* Zero if Erlang is not installed. */
static double count_in_erlang(const bench *b)
{
    int port, output;
    close(port_reserve(&port));
    char numbers[3][24], line[64];
    snprintf(numbers[0], sizeof numbers[0], "%d", port);
    snprintf(numbers[1], sizeof numbers[1], "%u", b->config.workers);
    snprintf(numbers[2], sizeof numbers[2], "%llu", (unsigned long long)bench_scaled(b, COUNTING));
    pid_t child = child_start((const char *[]){REMOTE_ERLANG, numbers[0], numbers[1], numbers[2],
                                               b->once ? "once" : "median", NULL},
                              &output);
    child_read_line(output, line, sizeof line);
    close(output);
    if (child_end(child, 0) != 0)
        bench_die("the Erlang baseline failed");
    return strtod(line, NULL);
}

static void counting(bench *b)
{
    attach(b);
    double rate = bench_median(b, count_remotely, NULL);
    bench_print("remote-counting", rate, "messages/s");
    double baseline = count_in_erlang(b);
    if (baseline > 0) {
        bench_print("remote-counting-erlang", baseline, "messages/s");
        bench_print("remote-counting-ratio", rate / baseline, "times");
    }
}

/* The two take turns, so that a change in the machine's load touches both. */
static void ask(bench *b)
{
    enum { PAIRS = 7 };
    attach(b);
    belay_ref echo = place(b, "echo", NULL, 0);
    natsConnection *bare = connect_bare();
    double rates[PAIRS], baselines[PAIRS];
    size_t pairs = b->once ? 1 : PAIRS;
    for (size_t i = 0; i < pairs; i++) {
        rates[i] = ask_remotely(b, &echo);
        baselines[i] = ask_bare(b, bare);
    }
    natsConnection_Destroy(bare);
    double rate = bench_quantile(rates, pairs, 0.5),
           baseline = bench_quantile(baselines, pairs, 0.5);
    bench_print("remote-ask", rate, "round-trips/s");
    bench_print("remote-ask-nats", baseline, "round-trips/s");
    bench_print("remote-ask-ratio", rate / baseline, "times");
}

static const bench_workload workloads[] = {
    {"remote-counting", "counting, to another node; and Erlang distribution", .run = counting,
     .prepare = start_nodes},
    {"remote-ask", "ask, of another node; and a bare nats.c request", .run = ask,
     .prepare = start_nodes},
};
BENCH_FAMILY(workloads);
