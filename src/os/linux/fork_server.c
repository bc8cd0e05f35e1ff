#include "os/fork_server.h"

#include "os/poller.h"
#include "os/process.h"
#include "os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RETRY_MS = 100 };

/* With one, each fork would have to wait until the spare before it had taken a request. */
enum { SPARES = 2 };

/* The host's. Written while it has one thread. */
static int requests = -1;
static _Atomic pid_t first_server;

typedef struct child {
    pid_t pid;
    int lifeline;
} child;

typedef struct server {
    void (*run)(const belay__spawn_request *request);
    bool serving;
    int requests;
    int exits;      /* a signalfd; -1 if there was no room for it */
    int peer;       /* hangs up when the other server dies; -1 until there is one */
    pid_t peer_pid; /* if it is this one's child */
    /* Each has, in place of a lifeline, the socket on which it will pass that. */
    child spares[SPARES];
    size_t spare_count;
    child *children;
    size_t count, room;
    struct rlimit descriptors; /* as the program had it */
    sigset_t no_signals;       /* made once, as each page that a child touches costs a fault */
} server;

static int send_status(int lifeline, belay__child_status status, int fd)
{
    belay__packet packet = {&status, sizeof status, {fd}, fd >= 0};
    return belay__packet_send(lifeline, &packet, false);
}

/* == In a child == */

static void forget_children(server *s)
{
    while (s->count)
        close(s->children[--s->count].lifeline);
    while (s->spare_count)
        close(s->spares[--s->spare_count].lifeline);
}

/* Gives the lifeline, or -1. */
static int take_request(const server *s, belay__spawn_request *request)
{
    belay__packet packet = {.bytes = request->bytes, .size = sizeof request->bytes};
    if (belay__packet_receive(s->requests, &packet) < 0)
        return -1;
    memcpy(request->fds, packet.fds, sizeof request->fds);
    return packet.fds[BELAY__SPAWN_REQUEST_FDS];
}

/* Nothing is ever sent to a spare on `parent`, so it is readable only once the server is gone. */
static int await_request(const server *s, int parent, belay__spawn_request *request)
{
    for (;;) {
        struct pollfd events[] = {{s->requests, .events = POLLIN}, {parent, .events = POLLIN}};
        poll(events, 2, -1);
        if (events[0].revents & ~POLLIN || events[1].revents)
            _exit(0);
        int lifeline = take_request(s, request);
        if (lifeline >= 0)
            return lifeline;
        if (errno == EPIPE)
            _exit(0);
    }
}

static void arm(int lifeline, int handle)
{
    pid_t self = getpid();
    if (fcntl(lifeline, F_SETOWN, -self) < 0 || fcntl(lifeline, F_SETSIG, SIGKILL) < 0 ||
        fcntl(lifeline, F_SETFL, O_ASYNC) < 0) {
        send_status(lifeline, (belay__child_status){BELAY__CHILD_NOT_STARTED, errno}, -1);
        _exit(1);
    }
    /* This fails if the host let go before the lifeline was armed. */
    belay__child_status started = {BELAY__CHILD_STARTED, self};
    if (send_status(lifeline, started, handle) < 0 && send_status(lifeline, started, -1) < 0)
        _exit(1);
    belay__close(handle);
}

static _Noreturn void run_child(server *s, int parent)
{
    forget_children(s);
    belay__close(s->exits);
    belay__close(s->peer);
    belay__thread_name("belay-spare");
    setpgid(0, 0); /* which only a session's leader is refused */
    int handle = belay__process_handle(getpid());
    belay__spawn_request request;
    int lifeline = await_request(s, parent, &request);
    arm(lifeline, handle);
    send_status(parent, (belay__child_status){BELAY__CHILD_STARTED, 0}, lifeline);
    close(parent);
    close(s->requests);

    belay__thread_name("belay-child");
    setrlimit(RLIMIT_NOFILE, &s->descriptors);
    sigprocmask(SIG_SETMASK, &s->no_signals, NULL);
    s->run(&request);
    _exit(0);
}

/* == In a server == */

static bool make_room(server *s)
{
    if (s->count + s->spare_count < s->room)
        return true;
    size_t room = s->room * 2 + 16;
    child *children = realloc(s->children, room * sizeof *children);
    if (children) {
        s->children = children;
        s->room = room;
    }
    return children;
}

/* Gives 0 or an errno. */
static int make_spare(server *s)
{
    int ends[2];
    if (!make_room(s) || belay__packet_socketpair(ends) < 0)
        return errno;
    pid_t pid = fork();
    int error = errno;
    close(ends[pid != 0]);
    if (pid == 0)
        run_child(s, ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error;
    }
    s->spares[s->spare_count++] = (child){pid, ends[0]};
    return 0;
}

/* The spare has taken a request, or died. */
static void adopt_spare(server *s, child *spare)
{
    belay__child_status status;
    belay__packet packet = {.bytes = &status, .size = sizeof status};
    if (belay__packet_receive(spare->lifeline, &packet) == 0 && packet.fd_count)
        s->children[s->count++] = (child){spare->pid, packet.fds[0]};
    close(spare->lifeline);
    *spare = s->spares[--s->spare_count];
}

static void refuse_request(const server *s, int error)
{
    belay__spawn_request request;
    int lifeline = take_request(s, &request);
    if (lifeline < 0)
        return;
    send_status(lifeline, (belay__child_status){BELAY__CHILD_NOT_STARTED, error}, -1);
    close(lifeline);
    for (size_t i = 0; i < BELAY__SPAWN_REQUEST_FDS; i++)
        close(request.fds[i]);
}

static void report_exit(server *s, const siginfo_t *exit_info)
{
    for (size_t i = s->spare_count; i-- > 0;)
        if (s->spares[i].pid == exit_info->si_pid)
            adopt_spare(s, &s->spares[i]);
    for (size_t i = 0; i < s->count; i++) {
        child *c = &s->children[i];
        if (c->pid != exit_info->si_pid)
            continue;
        belay__child_status status = {exit_info->si_code == CLD_EXITED ? BELAY__CHILD_EXITED
                                                                       : BELAY__CHILD_SIGNALED,
                                      exit_info->si_status};
        /* What it started goes with it. The zombie keeps the number from being used again. */
        kill(-c->pid, SIGKILL);
        send_status(c->lifeline, status, -1);
        close(c->lifeline);
        *c = s->children[--s->count];
        break;
    }
    if (exit_info->si_pid == s->peer_pid)
        s->peer_pid = 0;
    waitpid(exit_info->si_pid, NULL, 0);
}

static void reap(server *s)
{
    struct signalfd_siginfo signal;
    if (s->exits >= 0 && read(s->exits, &signal, sizeof signal) < 0)
        return;
    for (;;) {
        siginfo_t exit_info = {0};
        if (waitid(P_ALL, 0, &exit_info, WEXITED | WNOHANG | WNOWAIT) < 0 || !exit_info.si_pid)
            return;
        report_exit(s, &exit_info);
    }
}

static void take_role(server *s, bool serving)
{
    s->serving = serving;
    belay__thread_name(serving ? "belay-forker" : "belay-standby");
    /* Orphans are reaped here, as the first process of a container may never do it. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* Each server makes its own, because gVisor ties a signalfd to the process that made it. */
    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    belay__close(s->exits);
    s->exits = signalfd(-1, &exits, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Returns in both servers. */
static void make_peer(server *s)
{
    int ends[2];
    if (belay__packet_socketpair(ends) < 0)
        return;
    pid_t pid = fork();
    close(ends[pid == 0]);
    s->peer = ends[pid != 0];
    s->peer_pid = pid > 0 ? pid : 0;
    if (pid == 0) {
        forget_children(s);
        take_role(s, !s->serving);
    } else if (pid < 0) {
        close(s->peer);
        s->peer = -1;
    }
}

static _Noreturn void shut_down(server *s)
{
    while (s->spare_count) {
        kill(s->spares[0].pid, SIGKILL);
        report_exit(s, &(siginfo_t){.si_pid = s->spares[0].pid});
    }
    for (size_t i = 0; i < s->count; i++)
        kill(s->children[i].pid, SIGKILL);
    while (s->count)
        report_exit(s, &(siginfo_t){.si_pid = s->children[0].pid});
    belay__close(s->peer);
    if (s->peer_pid)
        waitpid(s->peer_pid, NULL, 0);
    _exit(0);
}

/* gVisor reports the end of a socket as input, and not as a hang-up. There the spares see that the
 * host is gone, their exit wakes their server, and its exit wakes the standby. */
static bool is_host_gone(const server *s)
{
    return recv(s->requests, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

static _Noreturn void serve(server *s)
{
    enum { REQUESTS, EXITS, PEER, FIRST_SPARE };
    for (;;) {
        if (s->peer < 0)
            make_peer(s);
        while (s->serving && s->spare_count < SPARES && make_spare(s) == 0)
            continue;
        struct pollfd events[FIRST_SPARE + SPARES] = {
            [REQUESTS] = {.fd = s->requests, .events = s->serving && !s->spare_count ? POLLIN : 0},
            [EXITS] = {.fd = s->exits, .events = POLLIN},
            [PEER] = {.fd = s->peer, .events = POLLIN},
        };
        for (size_t i = 0; i < s->spare_count; i++)
            events[FIRST_SPARE + i] = (struct pollfd){s->spares[i].lifeline, .events = POLLIN};
        poll(events, FIRST_SPARE + s->spare_count, s->peer < 0 || s->exits < 0 ? RETRY_MS : -1);

        if (events[REQUESTS].revents & ~POLLIN || is_host_gone(s))
            shut_down(s);
        for (size_t i = s->spare_count; i-- > 0;)
            if (events[FIRST_SPARE + i].revents)
                adopt_spare(s, &s->spares[i]);
        int error = events[REQUESTS].revents ? make_spare(s) : 0;
        if (error)
            refuse_request(s, error);
        if (events[EXITS].revents || s->exits < 0)
            reap(s);
        if (events[PEER].revents) {
            close(s->peer);
            s->peer = -1;
        }
    }
}

static _Noreturn void become_server(server *s, void (*prepare)(void))
{
    /* Signals for the whole group or service, such as Ctrl-C, are the host's to act on. */
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&s->no_signals);
    (void)signal(SIGCHLD, SIG_DFL);
    prepare();

    getrlimit(RLIMIT_NOFILE, &s->descriptors);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){s->descriptors.rlim_max, s->descriptors.rlim_max});
    take_role(s, false);
    serve(s);
}

/* == In the host == */

/* Forks a process that is not the caller's child. Returns 0 in that, and else 1 or -1. */
static int fork_orphan(void)
{
    pid_t pid = fork();
    if (pid == 0 && (pid = fork()) != 0)
        _exit(pid < 0 ? errno : 0);
    if (pid <= 0)
        return pid;
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    errno = WEXITSTATUS(status);
    return errno ? -1 : 1;
}

/* Forks a process that the caller's wait() does not count, with the result of fork_orphan(). A
 * child with no exit signal is best, as it stays in the service's process tree. But a debugger
 * takes such a child for a thread, and qemu-user refuses to make one. */
static int fork_unseen(void)
{
    if (belay__process_is_traced())
        return fork_orphan();
    long pid = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (pid < 0)
        return errno == EINVAL ? fork_orphan() : -1;
    first_server = (pid_t)pid;
    return pid > 0;
}

belay_err belay__fork_server_start(void (*prepare)(void),
                                   void (*run)(const belay__spawn_request *request))
{
    server s = {.run = run, .exits = -1, .peer = -1};
    int ends[2] = {-1, -1}, forked = -1;
    if (belay__packet_socketpair(ends) == 0) {
        (void)fflush(NULL); /* or each child would write it again */
        forked = fork_unseen();
    }
    if (forked == 0) {
        close(ends[0]);
        s.requests = ends[1];
        become_server(&s, prepare);
    }
    belay_err err = forked < 0 ? belay__system_error("cannot start the fork server") : BELAY_OK;
    belay__close(ends[1]);
    if (err) {
        belay__close(ends[0]);
        return err;
    }
    requests = ends[0];
    return BELAY_OK;
}

bool belay__fork_server_is_started(void)
{
    return requests >= 0;
}

int belay__fork_server_request(const belay__spawn_request *request)
{
    /* The first server is the host's own child, so if it was killed, nobody else can reap it. */
    pid_t first = first_server;
    if (first && waitpid(first, NULL, (int)(WNOHANG | __WCLONE)) != 0)
        first_server = 0;

    int ends[2];
    if (belay__packet_socketpair(ends) < 0)
        return -1;
    belay__packet packet = {.bytes = (void *)request->bytes,
                            .size = sizeof request->bytes,
                            .fd_count = BELAY__PACKET_FDS};
    memcpy(packet.fds, request->fds, sizeof request->fds);
    packet.fds[BELAY__SPAWN_REQUEST_FDS] = ends[1];
    int result = belay__packet_send(requests, &packet, false), error = errno;
    close(ends[1]);
    if (result < 0)
        close(ends[0]);
    errno = error == ETOOMANYREFS ? EAGAIN : error;
    return result < 0 ? -1 : ends[0];
}
