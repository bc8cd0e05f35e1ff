/* What the monitor costs a busy system, and how fast it answers beside a million actors. */
#include "harness.h"

#include <belay/monitor.h>

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PAIRS = 64, SECONDS = 15 };
enum { COUNT = BENCH_TYPES };

static belay_monitor *start_monitor(bench *b)
{
    belay_monitor *monitor;
    bench_check(belay_monitor_start(b->system, NULL, &monitor));
    return monitor;
}

static void fetch(const belay_monitor *monitor, const char *target)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(belay_monitor_port(monitor)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    char answer[16384] = "";
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        dprintf(fd, "GET %s HTTP/1.0\r\n\r\n", target) < 0 ||
        recv(fd, answer, sizeof answer - 1, MSG_WAITALL) <= 0 || !strstr(answer, " 200 OK"))
        bench_die("cannot get %s", target);
    while (read(fd, answer, sizeof answer) > 0)
        continue;
    close(fd);
}

static void build_crowd(belay_ctx *ctx, void *plan)
{
    for (uint64_t i = 0; i < *(const uint64_t *)plan; i++)
        bench_spawn(ctx, &bench_echo, NULL, 0);
}

static void add_crowd(bench *b, uint64_t size)
{
    bench_parent(b, NULL, build_crowd, &size);
    bench_settle(b);
}

/* == scrape, scrape-million == */

/* Plays pingpong for ever, and tells whoever asks how often it has hit the ball. */
static void player_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    uint64_t *hits = state;
    if (msg->type == COUNT)
        bench_send(ctx, msg->sender, *hits);
    else
        bench_send(ctx, msg->sender, ++*hits);
}

static void start_games(bench *b, belay_ref *players)
{
    static const belay_props props = {.receive = player_receive, .state_size = sizeof(uint64_t)};
    for (size_t i = 0; i < PAIRS; i++) {
        players[i] = bench_spawn(b->ctx, &props, NULL, 0);
        belay_msg serve = {.type = BENCH_NUMBER, .sender = bench_spawn(b->ctx, &props, NULL, 0)};
        bench_check(belay_post(b->ctx, players[i], &serve, 0));
    }
}

static uint64_t count_hits(bench *b, const belay_ref *players)
{
    for (size_t i = 0; i < PAIRS; i++)
        bench_check(belay_send(b->ctx, players[i], COUNT, NULL, 0));
    return bench_collect(b, PAIRS);
}

/* The rate over one second, which begins with a scrape unless `monitor` is NULL. */
static double play(bench *b, const belay_ref *players, const belay_monitor *monitor)
{
    uint64_t hits = count_hits(b, players), start_ns = bench_now_ns();
    if (monitor)
        fetch(monitor, "/metrics");
    uint64_t length_ms = b->scale < 1 ? bench_scaled(b, 1000) : 1000;
    uint64_t spent_ms = (bench_now_ns() - start_ns) / 1000000;
    const belay_msg *none;
    belay_receive(b->ctx, length_ms > spent_ms ? length_ms - spent_ms : 0, &none);
    return bench_rate(count_hits(b, players) - hits, start_ns);
}

/* Seconds with and without a scrape alternate, so that a drift in the machine's speed cancels. */
static void measure_loss(bench *b, const char *name, uint64_t crowd)
{
    belay_ref players[PAIRS];
    add_crowd(b, bench_scaled(b, crowd));
    start_games(b, players);
    belay_monitor *monitor = start_monitor(b);
    double plain = 0, scraped = 0;
    play(b, players, NULL);
    for (int i = 0; i < SECONDS; i++) {
        plain += play(b, players, NULL);
        scraped += play(b, players, monitor);
    }
    belay_monitor_stop(monitor);
    bench_print(name, 100 * scraped / plain, "%");
}

static void scrape(bench *b)
{
    measure_loss(b, "scrape", 1000);
}

static void scrape_million(bench *b)
{
    measure_loss(b, "scrape-million", 1000000);
}

/* == monitor-million == */

/* Each round has a fresh monitor, which has kept no snapshot. */
static double answer_ms(bench *b, const void *arg)
{
    belay_monitor *monitor = start_monitor(b);
    uint64_t start_ns = bench_now_ns();
    for (const char *const *target = arg; *target; target++)
        fetch(monitor, *target);
    double ms = (double)(bench_now_ns() - start_ns) / 1e6;
    belay_monitor_stop(monitor);
    return ms;
}

static void monitor_million(bench *b)
{
    static const char *const metrics[] = {"/metrics", NULL};
    static const char *const page[] = {"/", "/tree.json", "/failures.json", "/stats.json", NULL};
    add_crowd(b, bench_scaled(b, 1000000));
    bench_print("monitor-million-metrics", bench_median(b, answer_ms, metrics), "ms");
    bench_print("monitor-million-page", bench_median(b, answer_ms, page), "ms");
}

static const bench_workload workloads[] = {
    {"scrape", "speed of pairs while /metrics is read each second, against none", .run = scrape},
    {"scrape-million", "the same beside a million actors", .run = scrape_million},
    {"monitor-million", "time for /metrics and the page to answer, with a million actors",
     .run = monitor_million},
};
BENCH_FAMILY(workloads);
