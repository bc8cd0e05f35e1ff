#include "os/forker.h"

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

enum { RETRY_MS = 100, ORDER_PATIENCE_S = 2 };

/* With one, each fork would have to wait until the spare before it had taken an order. */
enum { SPARES = 2 };

/* The host's. Written while it has one thread. */
static int orders = -1;
static _Atomic pid_t first_server;

typedef struct child {
    pid_t pid;
    int lifeline;
} child;

typedef struct server {
    void (*run)(const belay__errand *errand);
    bool serving;
    int orders;
    int deaths;     /* a signalfd */
    int twin;       /* hangs up when the other server dies; -1 until there is one */
    pid_t twin_pid; /* if it is this one's child */
    /* Each has, in place of a lifeline, the channel on which it will pass that. */
    child spares[SPARES];
    size_t spare_count;
    child *children;
    size_t count, room;
    struct rlimit descriptors; /* as the program had it */
    sigset_t no_signals;       /* made once, as each page that a child touches costs a fault */
} server;

static int announce(int lifeline, belay__tidings tidings, int fd)
{
    belay__packet packet = {&tidings, sizeof tidings, {fd}, fd >= 0};
    return belay__channel_send(lifeline, &packet, false);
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
static int take_order(const server *s, belay__errand *errand)
{
    belay__packet packet = {.bytes = errand->bytes, .size = sizeof errand->bytes};
    if (belay__channel_receive(s->orders, &packet) < 0)
        return -1;
    memcpy(errand->fds, packet.fds, sizeof errand->fds);
    return packet.fds[BELAY__ERRAND_FDS];
}

static int await_order(const server *s, int parent, belay__errand *errand)
{
    int lifeline = -1;
    while (lifeline < 0) {
        struct pollfd events[] = {{.fd = s->orders, .events = POLLIN}, {.fd = parent}};
        poll(events, 2, -1);
        if (events[0].revents & ~POLLIN || events[1].revents)
            _exit(0);
        lifeline = take_order(s, errand);
    }
    return lifeline;
}

static void arm(int lifeline, int handle)
{
    pid_t self = getpid();
    if (fcntl(lifeline, F_SETOWN, -self) < 0 || fcntl(lifeline, F_SETSIG, SIGKILL) < 0 ||
        fcntl(lifeline, F_SETFL, O_ASYNC) < 0) {
        announce(lifeline, (belay__tidings){BELAY__UNBORN, errno}, -1);
        _exit(1);
    }
    /* This fails if the host let go before the lifeline was armed. */
    belay__tidings born = {BELAY__BORN, self};
    if (announce(lifeline, born, handle) < 0 && announce(lifeline, born, -1) < 0)
        _exit(1);
    belay__close(handle);
}

static _Noreturn void live(server *s, int parent)
{
    forget_children(s);
    close(s->deaths);
    belay__close(s->twin);
    belay__thread_name("belay-spare");
    setpgid(0, 0); /* which only a session's leader is refused */
    int handle = belay__process_handle(getpid());
    belay__errand errand;
    int lifeline = await_order(s, parent, &errand);
    arm(lifeline, handle);
    announce(parent, (belay__tidings){BELAY__BORN, 0}, lifeline);
    close(parent);
    close(s->orders);

    belay__thread_name("belay-child");
    setrlimit(RLIMIT_NOFILE, &s->descriptors);
    sigprocmask(SIG_SETMASK, &s->no_signals, NULL);
    s->run(&errand);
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
    if (!make_room(s) || belay__channel_open(ends) < 0)
        return errno;
    pid_t pid = fork();
    int error = errno;
    close(ends[pid != 0]);
    if (pid == 0)
        live(s, ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error;
    }
    s->spares[s->spare_count++] = (child){pid, ends[0]};
    return 0;
}

/* The spare has taken an order, or died. */
static void adopt_spare(server *s, child *spare)
{
    belay__tidings tidings;
    belay__packet packet = {.bytes = &tidings, .size = sizeof tidings};
    if (belay__channel_receive(spare->lifeline, &packet) == 0 && packet.fd_count)
        s->children[s->count++] = (child){spare->pid, packet.fds[0]};
    close(spare->lifeline);
    *spare = s->spares[--s->spare_count];
}

static void refuse_order(const server *s, int error)
{
    belay__errand errand;
    int lifeline = take_order(s, &errand);
    if (lifeline < 0)
        return;
    announce(lifeline, (belay__tidings){BELAY__UNBORN, error}, -1);
    close(lifeline);
    for (size_t i = 0; i < BELAY__ERRAND_FDS; i++)
        close(errand.fds[i]);
}

static void bury(server *s, const siginfo_t *death)
{
    for (size_t i = s->spare_count; i-- > 0;)
        if (s->spares[i].pid == death->si_pid)
            adopt_spare(s, &s->spares[i]);
    for (size_t i = 0; i < s->count; i++) {
        child *c = &s->children[i];
        if (c->pid != death->si_pid)
            continue;
        belay__tidings tidings = {death->si_code == CLD_EXITED ? BELAY__EXITED : BELAY__SIGNALED,
                                  death->si_status};
        /* What it started goes with it. The zombie keeps the number from being used again. */
        kill(-c->pid, SIGKILL);
        announce(c->lifeline, tidings, -1);
        close(c->lifeline);
        *c = s->children[--s->count];
        break;
    }
    if (death->si_pid == s->twin_pid)
        s->twin_pid = 0;
    waitpid(death->si_pid, NULL, 0);
}

static void reap(server *s)
{
    struct signalfd_siginfo signal;
    if (read(s->deaths, &signal, sizeof signal) < 0)
        return;
    for (;;) {
        siginfo_t death = {0};
        if (waitid(P_ALL, 0, &death, WEXITED | WNOHANG | WNOWAIT) < 0 || !death.si_pid)
            return;
        bury(s, &death);
    }
}

static void take_role(server *s, bool serving)
{
    s->serving = serving;
    belay__thread_name(serving ? "belay-forker" : "belay-standby");
    /* Orphans are reaped here, as the first process of a container may never do it. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* Returns in both servers. */
static void make_twin(server *s)
{
    int ends[2];
    if (belay__channel_open(ends) < 0)
        return;
    pid_t pid = fork();
    close(ends[pid == 0]);
    s->twin = ends[pid != 0];
    s->twin_pid = pid > 0 ? pid : 0;
    if (pid == 0) {
        forget_children(s);
        take_role(s, !s->serving);
    } else if (pid < 0) {
        close(s->twin);
        s->twin = -1;
    }
}

static _Noreturn void retire(server *s)
{
    while (s->spare_count) {
        kill(s->spares[0].pid, SIGKILL);
        bury(s, &(siginfo_t){.si_pid = s->spares[0].pid});
    }
    for (size_t i = 0; i < s->count; i++)
        kill(s->children[i].pid, SIGKILL);
    while (s->count)
        bury(s, &(siginfo_t){.si_pid = s->children[0].pid});
    if (s->twin_pid)
        waitpid(s->twin_pid, NULL, 0);
    _exit(0);
}

static _Noreturn void serve(server *s)
{
    enum { ORDERS, DEATHS, TWIN, FIRST_SPARE };
    for (;;) {
        if (s->twin < 0)
            make_twin(s);
        while (s->serving && s->spare_count < SPARES && make_spare(s) == 0)
            continue;
        struct pollfd events[FIRST_SPARE + SPARES] = {
            [ORDERS] = {.fd = s->orders, .events = s->serving && !s->spare_count ? POLLIN : 0},
            [DEATHS] = {.fd = s->deaths, .events = POLLIN},
            [TWIN] = {.fd = s->twin},
        };
        for (size_t i = 0; i < s->spare_count; i++)
            events[FIRST_SPARE + i] = (struct pollfd){s->spares[i].lifeline, .events = POLLIN};
        poll(events, FIRST_SPARE + s->spare_count, s->twin < 0 ? RETRY_MS : -1);

        if (events[ORDERS].revents & ~POLLIN)
            retire(s);
        for (size_t i = s->spare_count; i-- > 0;)
            if (events[FIRST_SPARE + i].revents)
                adopt_spare(s, &s->spares[i]);
        int error = events[ORDERS].revents ? make_spare(s) : 0;
        if (error)
            refuse_order(s, error);
        if (events[DEATHS].revents)
            reap(s);
        if (events[TWIN].revents) {
            close(s->twin);
            s->twin = -1;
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

belay_err belay__forker_start(void (*prepare)(void), void (*run)(const belay__errand *errand))
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    server s = {
        .run = run, .deaths = signalfd(-1, &deaths, SFD_CLOEXEC | SFD_NONBLOCK), .twin = -1};
    int ends[2] = {-1, -1};
    long pid = -1;
    if (s.deaths >= 0 && belay__channel_open(ends) == 0) {
        (void)fflush(NULL); /* or each child would write it again */
        /* A fork whose end sends no signal, and which a plain wait() does not count. */
        pid = syscall(SYS_clone, 0, 0, 0, 0, 0);
    }
    if (pid == 0) {
        close(ends[0]);
        s.orders = ends[1];
        become_server(&s, prepare);
    }
    belay_err err = pid < 0 ? belay__system_error("cannot start the fork server") : BELAY_OK;
    belay__close(s.deaths);
    belay__close(ends[1]);
    if (err) {
        belay__close(ends[0]);
        return err;
    }
    orders = ends[0];
    first_server = (pid_t)pid;
    setsockopt(orders, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = ORDER_PATIENCE_S},
               sizeof(struct timeval));
    return BELAY_OK;
}

bool belay__forker_is_started(void)
{
    return orders >= 0;
}

int belay__forker_order(const belay__errand *errand)
{
    /* The first server is the host's own child, so if it was killed, nobody else can reap it. */
    pid_t first = first_server;
    if (first && waitpid(first, NULL, (int)(WNOHANG | __WCLONE)) != 0)
        first_server = 0;

    int ends[2];
    if (belay__channel_open(ends) < 0)
        return -1;
    belay__packet packet = {.bytes = (void *)errand->bytes,
                            .size = sizeof errand->bytes,
                            .fd_count = BELAY__PACKET_FDS};
    memcpy(packet.fds, errand->fds, sizeof errand->fds);
    packet.fds[BELAY__ERRAND_FDS] = ends[1];
    int result = belay__channel_send(orders, &packet, true), error = errno;
    close(ends[1]);
    if (result < 0)
        close(ends[0]);
    errno = error;
    return result < 0 ? -1 : ends[0];
}
