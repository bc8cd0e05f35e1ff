/* See chat_server.h. */
#include "chat_server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_S = 30 };

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void set_patience(int fd)
{
    struct timeval limit = {.tv_sec = PATIENCE_S};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit), 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit), 0);
}

/* Binds a free port without listening. That keeps it from others, while the server can share it. */
static int reserve_port(uint16_t *port)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

int server_setup(void **state)
{
    static server s;
    int reservation = reserve_port(&s.port), output[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, output), 0);
    set_patience(output[0]);

    char program[] = CHAT_PROGRAM, port[8];
    snprintf(port, sizeof port, "%u", s.port);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    assert_int_equal(
        posix_spawn(&s.pid, program, &actions, NULL, (char *[]){program, port, NULL}, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);

    client_expect(output[0], "listening\n");
    close(output[0]);
    close(reservation);
    *state = &s;
    return 0;
}

static void pause_before(time_t deadline, const char *what)
{
    if (time(NULL) > deadline)
        fail_msg("timed out waiting for %s", what);
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
}

void server_expect_success(server *s)
{
    int status = 0;
    for (time_t deadline = time(NULL) + PATIENCE_S; waitpid(s->pid, &status, WNOHANG) == 0;) {
        if (time(NULL) >= deadline)
            kill(s->pid, SIGKILL);
        pause_before(deadline + 1, "the server to end");
    }
    s->pid = 0;
    assert_int_equal(status, 0);
}

int server_teardown(void **state)
{
    server *s = *state;
    if (s->pid) {
        kill(s->pid, SIGTERM);
        server_expect_success(s);
    }
    return 0;
}

size_t server_sockets(const server *s)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", s->pid);
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_NOSORT, NULL, &found), 0);
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char target[sizeof "socket:"] = "";
        count += readlink(found.gl_pathv[i], target, sizeof target - 1) > 0 &&
                 strcmp(target, "socket:") == 0;
    }
    globfree(&found);
    return count;
}

void server_await_sockets(const server *s, size_t count)
{
    for (time_t deadline = time(NULL) + PATIENCE_S; server_sockets(s) != count;)
        pause_before(deadline, "the server's count of sockets");
}

size_t server_limit_leaving(const server *s, size_t spare)
{
    size_t fd = 0;
    for (; spare > 0; fd++) {
        char path[64], target[1];
        snprintf(path, sizeof path, "/proc/%d/fd/%zu", s->pid, fd);
        spare -= readlink(path, target, sizeof target) < 0;
    }
    return fd;
}

long server_memory_kib(const server *s)
{
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/status", s->pid);
    FILE *status = fopen(path, "re");
    assert_non_null(status);
    long kib = -1;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0)
            kib = strtol(line + 8, NULL, 10);
    fclose(status);
    assert_true(kib >= 0);
    return kib;
}

int client_connect(const server *s)
{
    struct sockaddr_in address = loopback(s->port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(fd, errno);
    set_patience(fd);
    assert_return_code(connect(fd, (struct sockaddr *)&address, sizeof address), errno);
    return fd;
}

void client_say(int fd, const char *text)
{
    assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

void client_expect(int fd, const char *text)
{
    size_t size = strlen(text);
    char *got = test_malloc(size);
    assert_int_equal(recv(fd, got, size, MSG_WAITALL), size);
    assert_memory_equal(got, text, size);
    test_free(got);
}

size_t client_read_to_end(int fd)
{
    char bytes[1 << 16];
    size_t total = 0;
    ssize_t got;
    while ((got = read(fd, bytes, sizeof bytes)) > 0)
        total += (size_t)got;
    assert_true(got == 0 || errno == ECONNRESET);
    close(fd);
    return total;
}
