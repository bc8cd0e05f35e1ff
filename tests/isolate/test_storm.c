/* Numbered messages go to a pool whose processes are killed at random moments. */
#include "rig.h"

#include "base/base.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    MESSAGES = IS_SANITIZED || IS_EMULATED ? 10000 : 100000, /* such a process is slow to fork */
    KILLS = MESSAGES / 100,
    WORKERS = 4,
    IN_FLIGHT = 64,
    PIDFD_OPEN = 434,
    PIDFD_SIGNAL = 424
};

/* Shared with the children, as it is mapped before the fork server starts. */
static struct board {
    _Atomic uint8_t runs[MESSAGES];
    _Atomic int pids[WORKERS * 2];
    atomic_uint births;
} * board;

static atomic_bool is_over;
static atomic_int kills_due;
static long server;

static void worker_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    ((puppet *)state)->probe = *(const belay_ref *)args;
    board->pids[board->births++ % (WORKERS * 2)] = getpid();
}

static void worker_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    int64_t number = *(const int64_t *)msg->data;
    board->runs[number]++;
    say(ctx, state, number);
    board->pids[number % (WORKERS * 2)] = getpid();
}

/* The number may be another process's by now, so it is pinned first and then checked. */
static void kill_worker(int pid)
{
    int handle = (int)syscall(PIDFD_OPEN, pid, 0);
    if (handle < 0)
        return;
    if (process_status(pid, "PPid:") == server)
        syscall(PIDFD_SIGNAL, handle, SIGKILL, NULL, 0);
    close(handle);
}

static void *kill_at_random(void *arg)
{
    const rig *t = arg;
    for (uint64_t seed = 1; !is_over;) {
        usleep((unsigned)(belay__random(&seed) % 600));
        if (t->failures < kills_due)
            kill_worker(board->pids[belay__random(&seed) % (WORKERS * 2)]);
    }
    return NULL;
}

static int64_t take_ending(rig *t, int *failed)
{
    const belay_msg *msg = NULL;
    assert_ok(belay_receive(t->ctx, PATIENCE_MS, &msg));
    if (msg->type == NUMBER)
        return *(const int64_t *)msg->data;
    assert_int_equal(msg->type, BELAY_QUARANTINED);
    const belay_quarantined *record = msg->data;
    assert_string_equal(record->cause.kind, "crash.killed");
    ++*failed;
    return *(const int64_t *)(record + 1);
}

TEST(each_message_is_settled_once_and_nothing_piles_up)
{
    static uint8_t endings[MESSAGES];
    memset(endings, 0, sizeof endings);
    /* Transactional, so that a message that fails has not also been answered. */
    belay_ref pool = rig_spawn(t, (belay_props){.start = worker_start,
                                                .receive = worker_receive,
                                                .transactional = true,
                                                .pool_size = WORKERS,
                                                .wrapper = &rig_restart});
    rig_expect_silence(t);
    server = process_status(board->pids[0], "PPid:");
    long early_kib = 0;
    int descriptors = host_descriptor_count(), server_descriptors = server_descriptor_count(server);
    pthread_t killer;
    assert_int_equal(pthread_create(&killer, NULL, kill_at_random, t), 0);

    int failed = 0;
    for (int64_t sent = 0, ended = 0; ended < MESSAGES; ended++) {
        /* The messages and the kills keep pace with each other. */
        kills_due = (int)(sent * KILLS / MESSAGES) + 20;
        if (sent == ended)
            assert_eventually(t->failures * (int64_t)MESSAGES >= sent * KILLS);
        for (; sent < MESSAGES && sent - ended < IN_FLIGHT &&
               t->failures * (int64_t)MESSAGES >= sent * KILLS;
             sent++)
            assert_ok(belay_send(t->ctx, pool, NUMBER, &sent, sizeof sent));
        endings[take_ending(t, &failed)]++;
        if (ended == MESSAGES / 5)
            early_kib = process_status(getpid(), "RssAnon:");
    }
    is_over = true;
    pthread_join(killer, NULL);
    rig_expect_silence(t);

    long late_kib = process_status(getpid(), "RssAnon:");
    print_message("%d kills, %d of them in a turn; %ld KiB, then %ld KiB\n", (int)t->failures,
                  failed, early_kib, late_kib);
    for (int i = 0; i < MESSAGES; i++) {
        assert_int_equal(endings[i], 1);
        assert_in_range(board->runs[i], 0, 1);
    }
    assert_true(t->failures >= KILLS);
    assert_int_equal(t->dead_letters, 0);
    assert_eventually(host_descriptor_count() == descriptors);
    assert_eventually(descriptor_count(server) == server_descriptors);
    /* Sanitizers keep freed memory for a while, and an emulator has memory of its own. */
    assert_true(IS_SANITIZED || IS_EMULATED || late_kib - early_kib < 1024);
}

int main(void)
{
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {THREADED(each_message_is_settled_once_and_nothing_piles_up)};
    return board == MAP_FAILED || belay_isolation_start()
               ? 1
               : cmocka_run_group_tests(tests, NULL, NULL);
}
