/* See servers.h. NATS_SERVER is the path of the program. */
#include "servers.h"

#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t child_start(const char *const *argv, int *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        err(1, "pipe");
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (output)
            dup2(ends[1], STDOUT_FILENO);
        execv(argv[0], (char *const *)argv);
        _exit(127);
    }
    close(ends[1]);
    if (output)
        *output = ends[0];
    else
        close(ends[0]);
    return child;
}

void child_read_line(int output, char *line, size_t size)
{
    size_t length = 0;
    for (char c; read(output, &c, 1) == 1 && c != '\n';)
        if (length + 1 < size)
            line[length++] = c;
    line[length] = '\0';
}

int child_end(pid_t child, int signo)
{
    int status;
    if (child <= 0 || kill(child, signo) < 0 || waitpid(child, &status, 0) < 0)
        err(1, "ending process %d", (int)child);
    return status;
}

static void note_port(const char *line, const char *before, int *port)
{
    const char *at = strstr(line, before);
    if (at)
        *port = (int)strtol(at + strlen(before), NULL, 10);
}

void server_start(server *s, const char *settings)
{
    /* The server reads its settings from, and logs to, descriptors that it inherits. */
    int file = memfd_create("nats.conf", 0);
    if (file < 0)
        err(1, "memfd_create");
    dprintf(file, "listen: \"127.0.0.1:%d\"\n%s\n", s->port ? s->port : -1, settings);
    char command[512], line[512];
    snprintf(command, sizeof command, "exec '%s' -c /dev/fd/%d 2>&1", NATS_SERVER, file);
    s->pid = child_start((const char *[]){"/bin/sh", "-c", command, NULL}, &s->log);
    close(file);

    char previous[sizeof line] = "";
    bool wants_route = strstr(settings, "cluster"), is_ready = false;
    s->route_port = 0;
    while (!is_ready || (wants_route && !s->route_port)) {
        child_read_line(s->log, line, sizeof line);
        if (!*line)
            errx(1, "nats-server did not start: %s", previous);
        note_port(line, "client connections on 127.0.0.1:", &s->port);
        note_port(line, "route connections on 127.0.0.1:", &s->route_port);
        is_ready |= strstr(line, "Server is ready") != NULL;
        memcpy(previous, line, sizeof line);
    }
    snprintf(s->url, sizeof s->url, "nats://127.0.0.1:%d", s->port);
}

void server_await(const server *s, const char *text)
{
    char line[512];
    do {
        child_read_line(s->log, line, sizeof line);
        if (!*line)
            errx(1, "nats-server never logged \"%s\"", text);
    } while (!strstr(line, text));
}

void server_kill(server *s)
{
    if (!s->pid)
        return;
    child_end(s->pid, SIGKILL);
    close(s->log);
    s->pid = 0;
}

int port_reserve(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        err(1, "reserving a port");
    *port = ntohs(address.sin_port);
    return fd;
}
