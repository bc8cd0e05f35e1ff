/* usage: belay-soak SECONDS
 *
 * Runs messages, requests, failures, crashes of isolated actors, timers, connections, entities and
 * scrapes together, in rounds that leave the machine mostly idle. Once a second it also runs itself
 * with `--serve STEM`, and kills that process in the middle of its work. It fails unless every
 * message ends once and as it should, nothing that an entity acknowledged is lost, and memory,
 * threads, descriptors and processes stay flat.
 *
 * The run has ten periods. Flat means that the lowest reading of the last one is no higher than the
 * highest of the third, by when caches and histories have filled. */
#include "soak.h"
#include "support/gauge.h"

#include <belay/inspect.h>
#include <belay/monitor.h>

#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum { ROUNDS_PER_SECOND = 10, PERIODS = 10, REFERENCE_PERIOD = 2 };

/* Sanitizers hold freed memory back, so the resident size says nothing under them. */
#ifdef SANITIZED
#define RESIDENT_SLACK_KIB (SIZE_MAX / 2)
#else
#define RESIDENT_SLACK_KIB 2048
#endif

/* The slack allows for caches that fill late, and for a spare worker on a loaded machine. */
static const struct {
    const char *name;
    size_t slack;
} measures[MEASURES] = {
    [HEAP_KIB] = {"heap KiB", 256}, [RESIDENT_KIB] = {"resident KiB", RESIDENT_SLACK_KIB},
    [THREADS] = {"threads", 2},     [DESCRIPTORS] = {"descriptors", 0},
    [PROCESSES] = {"processes", 0},
};

typedef struct soak {
    belay_system *system;
    belay_monitor *monitor;
    belay_ctx *ctx;
    belay_ref pool, transactional, thread, isolated, sleeper, broker;
    char folder[32];                              /* of the stores */
    char lasting[TEXT_BYTES], killed[TEXT_BYTES]; /* the stems of the two services */
    uint64_t rounds;
    uint64_t kills;
    uint64_t failures; /* that the jobs asked for */
    uint64_t crashes;
    size_t mail_due; /* messages that this round has yet to bring to `ctx` */
} soak;

static void on_event(void *user, const belay_event *event)
{
    (void)user;
    const job *lost = event->type == BELAY_EVENT_DEAD_LETTER ? job_of(event->msg) : NULL;
    if (lost)
        ledger_settle(lost->id, DEAD_LETTER);
}

/* Entries are still formatted, and floods counted. */
static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)user, (void)level, (void)path, (void)text;
}

static belay_ref spawn(soak *s, belay_props props, const char *name, belay_ref argument)
{
    belay_ref ref;
    CHECK(belay_spawn(s->ctx, &props, name, &argument, sizeof argument, &ref));
    return ref;
}

static void open_soak(soak *s)
{
    belay_config config = {
        .workers = 2, .on_event = on_event, .on_log = on_log, .allocate = gauge_allocate};
    CHECK(belay_system_create(&config, &s->system));
    CHECK(belay_monitor_start(s->system, NULL, &s->monitor));
    CHECK(belay_ctx_open(s->system, &s->ctx));
    belay_ref me = belay_self(s->ctx);

    belay_props props = crew_worker(BELAY_SHARED, me);
    props.pool_size = 4;
    s->pool = spawn(s, props, "pool", me);

    props = crew_worker(BELAY_SHARED, me);
    props.transactional = true;
    s->transactional = spawn(s, props, "transactional", me);

    props = crew_worker(BELAY_OWN_THREAD, me);
    props.mailbox_mark_bytes = 2048;
    s->thread = spawn(s, props, "thread", me);

    s->isolated = spawn(s, crew_worker(BELAY_OWN_PROCESS, me), "isolated", me);
    s->sleeper = spawn(s, crew_sleeper, "sleeper", me);
    s->broker = spawn(s, crew_broker, "broker", spawn(s, crew_worker(BELAY_SHARED, me), NULL, me));

    snprintf(s->folder, sizeof s->folder, "/tmp/belay-soak-XXXXXX");
    REQUIRE(mkdtemp(s->folder), "cannot make %s\n", s->folder);
    snprintf(s->lasting, sizeof s->lasting, "%s/lasting", s->folder);
    snprintf(s->killed, sizeof s->killed, "%s/killed", s->folder);
    service_start(s->system, s->ctx, s->lasting);
    service_fill_cache(s->ctx);
}

static void post(soak *s, belay_ref to, task what, ending expected, const belay_buffer *buffer)
{
    job todo = {.id = ledger_open(expected), .task = what};
    belay_msg msg = {.type = JOB, .data = &todo, .size = sizeof todo, .buffer = buffer};
    CHECK(belay_post(s->ctx, to, &msg, 0));
    s->mail_due += expected != DEAD_LETTER;
}

/* Sends `count` jobs. The one in the middle has a buffer, and `what` as its task. */
static void assign(soak *s, belay_ref to, int count, task what)
{
    static char bytes[8192];
    belay_buffer *buffer = belay_buffer_wrap(s->ctx, BELAY_TURN, bytes, sizeof bytes, NULL);
    for (int i = 1; i < count; i++) {
        if (i == count / 2)
            post(s, to, what, what == WORK ? HANDLED : FAILED, buffer);
        post(s, to, WORK, HANDLED, NULL);
    }
    s->failures += what == RETRY ? 2 : what != WORK;
    s->crashes += what >= SEGFAULT;
}

/* An actor that lives for one round, and leaves mail behind. */
static void assign_to_newcomer(soak *s, belay_placement placement)
{
    belay_ref me = belay_self(s->ctx);
    belay_ref newcomer = spawn(s, crew_worker(placement, me), NULL, me);
    CHECK(belay_watch(s->ctx, newcomer, 0));
    s->mail_due++;
    assign(s, newcomer, 10, WORK);
    CHECK(belay_send(s->ctx, newcomer, BELAY_POISON, NULL, 0));
    for (int i = 0; i < 10; i++)
        post(s, newcomer, WORK, DEAD_LETTER, NULL);
}

static void collect(soak *s)
{
    for (; s->mail_due; s->mail_due--) {
        const belay_msg *msg;
        if (belay_receive(s->ctx, PATIENCE_MS, &msg)) {
            ledger_close_round();
            REQUIRE(false, "an actor's end was not reported\n");
        }
        if (msg->type == DONE) {
            ledger_settle(done_of(msg)->id, HANDLED);
        } else if (msg->type == BELAY_QUARANTINED) {
            const belay_quarantined *failed = msg->data;
            ledger_settle(((const job *)(failed + 1))->id, FAILED);
        } else {
            REQUIRE(msg->type == BELAY_TERMINATED && !msg->size, "unexpected mail\n");
        }
    }
    CHECK(belay_system_settle(s->system, PATIENCE_MS));
    ledger_close_round();
}

static void run_round(soak *s)
{
    static const char *const documents[] = {"/metrics", "/tree.json", "/stats.json",
                                            "/failures.json"};
    static const belay_placement placements[] = {BELAY_SHARED, BELAY_OWN_THREAD, BELAY_OWN_PROCESS};
    uint64_t round = s->rounds++;

    assign(s, s->isolated, 200, SEGFAULT + round % (KILL - SEGFAULT + 1));
    for (task what = RESUME; what <= RETRY; what++) {
        assign(s, s->pool, 200, what);
        assign(s, s->transactional, 200, what);
        assign(s, s->thread, 100, what);
    }
    assign(s, s->sleeper, 100, WORK);
    assign(s, s->broker, 200, WORK);
    assign_to_newcomer(s, placements[round % COUNT(placements)]);
    s->failures += clients_visit(s->lasting, round);
    if (round % ROUNDS_PER_SECOND == 0) {
        clients_kill_process(s->killed, round);
        s->kills++;
    }
    scrape(belay_monitor_port(s->monitor), documents[round % COUNT(documents)]);
    collect(s);
}

static void await_tick(soak *s)
{
    const belay_msg *msg;
    CHECK(belay_receive(s->ctx, PATIENCE_MS, &msg));
    REQUIRE(msg->type == BELAY_TICK, "mail came after its round\n");
}

typedef struct period {
    footprint lowest, highest;
} period;

static period run_period(soak *s, uint64_t start_ns, uint64_t rounds)
{
    period seen = {0};
    for (uint64_t i = 0; i < rounds; i++) {
        run_round(s);

        uint64_t due_ms = s->rounds * 1000 / ROUNDS_PER_SECOND;
        uint64_t now_ms = (belay_now_ns(s->ctx) - start_ns) / 1000000;
        CHECK(belay_timer_start(s->ctx, 0, due_ms > now_ms ? due_ms - now_ms : 0, 0));
        await_tick(s);

        footprint now = footprint_take();
        for (int m = 0; m < MEASURES; m++) {
            if (i == 0 || now.of[m] < seen.lowest.of[m])
                seen.lowest.of[m] = now.of[m];
            if (now.of[m] > seen.highest.of[m])
                seen.highest.of[m] = now.of[m];
        }
    }
    return seen;
}

static void run_periods(soak *s, uint64_t seconds)
{
    printf("%8s", "seconds");
    for (int m = 0; m < MEASURES; m++)
        printf(" %15s", measures[m].name);
    putchar('\n');

    period periods[PERIODS];
    uint64_t start_ns = belay_now_ns(s->ctx);
    for (period *p = periods; p < periods + PERIODS; p++) {
        *p = run_period(s, start_ns, seconds * ROUNDS_PER_SECOND / PERIODS);
        printf("%8.1f", (double)(belay_now_ns(s->ctx) - start_ns) / 1e9);
        for (int m = 0; m < MEASURES; m++)
            printf(" %8zu-%-6zu", p->lowest.of[m], p->highest.of[m]);
        putchar('\n');
    }

    for (int m = 0; m < MEASURES; m++) {
        size_t before = periods[REFERENCE_PERIOD].highest.of[m];
        size_t after = periods[PERIODS - 1].lowest.of[m];
        REQUIRE(after <= before + measures[m].slack, "%s grew from %zu to %zu\n", measures[m].name,
                before, after);
    }
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

static void close_soak(soak *s)
{
    /* A system counts as settled while the last reset is still in the kernel. */
    belay_counters counters = {0};
    for (int ms = 0; counters.failures < s->failures && ms < PATIENCE_MS; ms++) {
        CHECK(belay_timer_start(s->ctx, 0, 1, 0));
        await_tick(s);
        CHECK(belay_inspect_counters(s->system, &counters));
    }
    REQUIRE(counters.failures == s->failures, "%" PRIu64 " failures, and %" PRIu64 " asked for\n",
            counters.failures, s->failures);

    belay_monitor_stop(s->monitor);
    CHECK(belay_stop(s->ctx, belay_system_root(s->system)));
    CHECK(belay_system_wait(s->system, PATIENCE_MS));
    belay_system_destroy(s->system);
    REQUIRE(nftw(s->folder, remove_file, 4, FTW_DEPTH | FTW_PHYS) == 0, "cannot remove %s\n",
            s->folder);
}

/* Runs the service until the process is killed. */
static int serve(const char *stem)
{
    belay_system *system;
    belay_ctx *ctx;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    CHECK(belay_system_create(&(belay_config){.workers = 2, .on_log = on_log}, &system));
    CHECK(belay_ctx_open(system, &ctx));
    service_start(system, ctx, stem);
    CHECK(belay_system_wait(system, BELAY_FOREVER));
    return 1;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--serve") == 0)
        return serve(argv[2]);
    CHECK(belay_isolation_start());
    char *end = NULL;
    long seconds = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    REQUIRE(seconds > 0 && !*end, "expected one argument, a whole number of seconds\n");
    setvbuf(stdout, NULL, _IOLBF, 0);

    soak s = {0};
    size_t descriptors = gauge_descriptors();
    open_soak(&s);
    run_periods(&s, (uint64_t)seconds);
    close_soak(&s);
    REQUIRE(gauge_bytes() == 0, "%zu bytes were never freed\n", gauge_bytes());
    REQUIRE(gauge_descriptors() == descriptors, "descriptors were left open\n");

    printf("all settled, all flat: %" PRIu64 " handled, %" PRIu64 " failed (%" PRIu64
           " by a crash), %" PRIu64 " dead letters, %" PRIu64
           " rounds of connections and scrapes, %" PRIu64 " processes killed\n",
           ledger_total(HANDLED), ledger_total(FAILED), s.crashes, ledger_total(DEAD_LETTER),
           s.rounds, s.kills);
    return 0;
}
