/* The clients of the service, on plain sockets. They know what each counter must hold. */
#include "soak.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEYS = 64, CLIENTS = 4, PIPELINED = 10, IN_FLIGHT = 200, RETRY_MS = 2 };

/* Waits until the service listens. */
static FILE *dial(const char *stem)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", stem);
    socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(fd >= 0, "no descriptor is left\n");
    for (int ms = 0; connect(fd, (struct sockaddr *)&address, size) != 0; ms += RETRY_MS) {
        REQUIRE(ms < PATIENCE_MS, "cannot reach %s\n", stem);
        poll(NULL, 0, RETRY_MS);
    }
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    FILE *connection = fdopen(fd, "r");
    REQUIRE(connection, "out of memory\n");
    return connection;
}

static void say(FILE *connection, const char *verb, size_t key, int times)
{
    while (times-- > 0)
        REQUIRE(dprintf(fileno(connection), "%s %zu\n", verb, key) > 0, "cannot write\n");
}

/* The count in the next answer. */
static uint64_t hear(FILE *connection)
{
    char line[32];
    REQUIRE(fgets(line, sizeof line, connection), "a request got no answer\n");
    return strtoull(line, NULL, 10);
}

static void expect(FILE *connection, uint64_t low, uint64_t high, uint64_t *count)
{
    *count = hear(connection);
    REQUIRE(*count >= low && *count <= high,
            "a counter holds %" PRIu64 ", and not %" PRIu64 " to %" PRIu64 "\n", *count, low, high);
}

static void expect_next(FILE *connection, uint64_t *count)
{
    expect(connection, *count + 1, *count + 1, count);
}

uint64_t clients_visit(const char *stem, uint64_t round)
{
    static uint64_t counts[KEYS];
    size_t first = round * CLIENTS % KEYS;
    FILE *clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++)
        say(clients[i] = dial(stem), "add", first + i, PIPELINED);
    for (size_t i = 0; i < CLIENTS; i++)
        for (int n = 0; n < PIPELINED; n++)
            expect_next(clients[i], &counts[first + i]);

    /* One makes its entity fail. */
    say(clients[0], "fail", first, 1);
    expect_next(clients[0], &counts[first]);

    /* One leaves with an answer unread, which resets the connection. */
    say(clients[1], "add", first + 1, 1);
    counts[first + 1]++;
    REQUIRE(poll(&(struct pollfd){fileno(clients[1]), POLLIN, 0}, 1, PATIENCE_MS) == 1,
            "a request got no answer\n");

    /* One has its actor killed, and the last just leaves. */
    dprintf(fileno(clients[2]), "kill\n");
    REQUIRE(fgetc(clients[2]) == EOF && feof(clients[2]), "a killed actor kept its connection\n");

    for (size_t i = 0; i < CLIENTS; i++)
        fclose(clients[i]);
    return 3;
}

void clients_kill_process(const char *stem, uint64_t round)
{
    static uint64_t count, unanswered;
    pid_t pid;
    char *argv[] = {"belay-soak", "--serve", (char *)stem, NULL};
    REQUIRE(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, argv, environ) == 0, "cannot spawn\n");

    /* What was answered has survived the last kill, and the rest may have. */
    FILE *connection = dial(stem);
    say(connection, "add", 0, 1);
    expect(connection, count + 1, count + unanswered + 1, &count);

    say(connection, "add", 0, IN_FLIGHT);
    for (unanswered = IN_FLIGHT; unanswered > IN_FLIGHT - round % 97; unanswered--)
        expect_next(connection, &count);
    int status = 0;
    REQUIRE(kill(pid, SIGKILL) == 0 && waitpid(pid, &status, 0) == pid && WIFSIGNALED(status) &&
                WTERMSIG(status) == SIGKILL,
            "the service ended by itself\n");
    fclose(connection);
}
