/* example-chat, as its clients see it. Each test ends with SIGTERM and an exit status of 0. */
#include "chat_server.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CROWD = 10000, BLOCK_BYTES = 64 << 10, LINE_BYTES = 64 };

/* BLOCK_BYTES of whole lines, made of a letter that `number` picks. */
static const char *block(int number)
{
    static char text[BLOCK_BYTES + 1];
    memset(text, 'a' + number % 26, BLOCK_BYTES);
    for (size_t end = LINE_BYTES - 1; end < BLOCK_BYTES; end += LINE_BYTES)
        text[end] = '\n';
    return text;
}

/* Connects, and waits until the server has accepted that, so that the client hears later lines. */
static int join(const server *s)
{
    size_t sockets = server_sockets(s);
    int fd = client_connect(s);
    server_await_sockets(s, sockets + 1);
    return fd;
}

/* More than the kernel holds, which is up to 4 MiB, and less than a mailbox does. */
enum { BACKLOG_BLOCKS = 96 };

static void relay_blocks(int from, int to, int count)
{
    for (int i = 0; i < count; i++) {
        client_say(from, block(i));
        client_expect(to, block(i));
    }
}

static void a_line_reaches_every_other_client(void **state)
{
    int a = join(*state), b = join(*state), c = join(*state);
    client_say(a, "one\n");
    client_expect(b, "one\n");
    client_expect(c, "one\n");
    client_say(b, "two\n");
    client_expect(a, "two\n"); /* and not its own line */
    client_expect(c, "two\n");
}

static void lines_are_relayed_whole(void **state)
{
    int a = join(*state), b = join(*state), c = join(*state);
    client_say(a, "first\nhal");
    client_expect(c, "first\n");
    client_say(b, "between\n");
    client_expect(c, "between\n");
    client_say(a, "ves\nno end");
    shutdown(a, SHUT_WR);
    client_expect(c, "halves\nno end\n");
}

static void fail_ends_only_its_own_connection(void **state)
{
    int a = join(*state), b = join(*state), c = join(*state);
    client_say(a, "/failure\n/fail\r\nnever\n");
    assert_int_equal(client_read_to_end(a), 0);
    client_expect(c, "/failure\n");
    client_say(b, "still here\n/fail\n");
    client_read_to_end(b);
    client_expect(c, "still here\n");
}

static void an_endless_line_ends_only_its_own_connection(void **state)
{
    static char endless[40 << 10];
    memset(endless, 'x', sizeof endless - 1);
    int a = join(*state), b = join(*state), c = join(*state);
    client_say(a, endless);
    assert_int_equal(client_read_to_end(a), 0);
    client_say(b, "still here\n");
    client_expect(c, "still here\n");
}

static void a_client_that_falls_far_behind_is_dropped_and_holds_up_nobody(void **state)
{
    int talker = join(*state), reader = join(*state);
    int deaf = join(*state);
    relay_blocks(talker, reader, 256);
    assert_true(client_read_to_end(deaf) < (size_t)256 * BLOCK_BYTES);
}

static void a_client_that_stops_reading_is_dropped_in_time(void **state)
{
    size_t sockets = server_sockets(*state);
    int talker = join(*state), reader = join(*state);
    int deaf = join(*state);
    relay_blocks(talker, reader, BACKLOG_BLOCKS);
    server_await_sockets(*state, sockets + 2);
    client_read_to_end(deaf);
    relay_blocks(talker, reader, 1);
}

static void sigterm_delivers_what_was_accepted(void **state)
{
    server *s = *state;
    int talker = join(s), reader = join(s), late = join(s);
    relay_blocks(talker, reader, BACKLOG_BLOCKS);
    assert_int_equal(kill(s->pid, SIGTERM), 0);
    assert_int_equal(client_read_to_end(late), BACKLOG_BLOCKS * BLOCK_BYTES);
    server_expect_success(s);
}

static void sigterm_does_not_wait_for_a_client_that_never_reads(void **state)
{
    server *s = *state;
    int talker = join(s), reader = join(s), deaf = join(s);
    relay_blocks(talker, reader, BACKLOG_BLOCKS);
    assert_int_equal(kill(s->pid, SIGTERM), 0);
    server_expect_success(s);
    assert_true(client_read_to_end(deaf) < (size_t)BACKLOG_BLOCKS * BLOCK_BYTES);
}

static void clients_wait_their_turn_when_descriptors_run_out(void **state)
{
    server *s = *state;
    int a = join(s), b = join(s);
    client_say(a, "both here\n");
    client_expect(b, "both here\n");
    size_t limit = server_limit_leaving(s, 1) - 1;
    assert_int_equal(prlimit(s->pid, RLIMIT_NOFILE, &(struct rlimit){limit, limit}, NULL), 0);
    int waiting = client_connect(s);
    client_say(waiting, "at last\n");
    client_say(a, "full\n");
    client_expect(b, "full\n");
    close(a);
    client_expect(b, "at last\n");
}

/* Returns the server's memory while all are connected. */
static long host_a_crowd(const server *s)
{
    static int crowd[CROWD];
    size_t sockets = server_sockets(s);
    for (int i = 0; i < CROWD; i++)
        crowd[i] = client_connect(s);
    server_await_sockets(s, sockets + CROWD);
    client_say(crowd[0], "hello, all\n");
    for (int i = 1; i < CROWD; i++)
        client_expect(crowd[i], "hello, all\n");
    long idle_kib = server_memory_kib(s);

    for (int i = 0; i < CROWD; i++) {
        /* A reset leaves no port in TIME_WAIT. */
        setsockopt(crowd[i], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        close(crowd[i]);
    }
    server_await_sockets(s, sockets);
    return idle_kib;
}

static void ten_thousand_connections_cost_under_2_kib_each_and_leak_nothing(void **state)
{
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    if (files.rlim_max < CROWD + 100)
        skip();
    files.rlim_cur = files.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);

    if (SANITIZED) { /* a sanitizer keeps freed memory, and finds leaks itself */
        host_a_crowd(*state);
        return;
    }
    long start_kib = server_memory_kib(*state), first_kib = host_a_crowd(*state);
    host_a_crowd(*state);
    long last_kib = host_a_crowd(*state);
    print_message("%ld bytes for each connection; %ld KiB at the start, %ld with the first crowd, "
                  "%ld with the third, %ld after it\n",
                  (first_kib - start_kib) * 1024 / CROWD, start_kib, first_kib, last_kib,
                  server_memory_kib(*state));
    assert_true(first_kib - start_kib < 2 * CROWD);
    assert_true(last_kib - first_kib < (first_kib - start_kib) / 2);
}

#define CHAT_TEST(name) cmocka_unit_test_setup_teardown(name, server_setup, server_teardown)

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        CHAT_TEST(a_line_reaches_every_other_client),
        CHAT_TEST(lines_are_relayed_whole),
        CHAT_TEST(fail_ends_only_its_own_connection),
        CHAT_TEST(an_endless_line_ends_only_its_own_connection),
        CHAT_TEST(a_client_that_falls_far_behind_is_dropped_and_holds_up_nobody),
        CHAT_TEST(a_client_that_stops_reading_is_dropped_in_time),
        CHAT_TEST(sigterm_delivers_what_was_accepted),
        CHAT_TEST(sigterm_does_not_wait_for_a_client_that_never_reads),
        CHAT_TEST(clients_wait_their_turn_when_descriptors_run_out),
        CHAT_TEST(ten_thousand_connections_cost_under_2_kib_each_and_leak_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
