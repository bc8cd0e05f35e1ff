#include "os/poller.h"

#include "os/thread.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

int belay__poller_open(void)
{
    return epoll_create1(EPOLL_CLOEXEC);
}

static int control(int poller, int operation, int fd, unsigned events)
{
    struct epoll_event event = {.data.fd = fd};
    if (events & BELAY__EDGES)
        event.events |= (uint32_t)EPOLLET;
    if (events & BELAY__ONCE)
        event.events |= (uint32_t)EPOLLONESHOT;
    if (events & BELAY_READABLE)
        event.events |= EPOLLIN;
    if (events & BELAY__HANGUP)
        event.events |= EPOLLRDHUP;
    if (events & BELAY_WRITABLE)
        event.events |= EPOLLOUT;
    return epoll_ctl(poller, operation, fd, &event);
}

int belay__poller_add(int poller, int fd, unsigned events)
{
    return control(poller, EPOLL_CTL_ADD, fd, events);
}

int belay__poller_change(int poller, int fd, unsigned events)
{
    return control(poller, EPOLL_CTL_MOD, fd, events);
}

int belay__poller_remove(int poller, int fd)
{
    return control(poller, EPOLL_CTL_DEL, fd, 0);
}

void belay__poller_replace(int poller, int other)
{
    dup3(other, poller, O_CLOEXEC);
    close(other);
}

size_t belay__poller_wait(int poller, uint64_t timeout_ns, belay__readiness *ready)
{
    uint64_t timeout_ms = belay__later(timeout_ns, BELAY__NS_PER_MS - 1) / BELAY__NS_PER_MS;
    struct epoll_event events[BELAY__POLLER_BATCH];
    int count = epoll_wait(poller, events, BELAY__POLLER_BATCH,
                           timeout_ms > INT_MAX ? -1 : (int)timeout_ms);
    for (int i = 0; i < count; i++) {
        ready[i] = (belay__readiness){.fd = events[i].data.fd};
        if (events[i].events & (EPOLLIN | EPOLLERR | EPOLLHUP))
            ready[i].events |= BELAY_READABLE;
        if (events[i].events & (EPOLLOUT | EPOLLERR | EPOLLHUP))
            ready[i].events |= BELAY_WRITABLE;
        if (events[i].events & (EPOLLRDHUP | EPOLLERR | EPOLLHUP))
            ready[i].events |= BELAY__HANGUP;
    }
    return count < 0 ? 0 : (size_t)count;
}

int belay__wakefd_open(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void belay__wakefd_set(int fd)
{
    eventfd_write(fd, 1);
}

void belay__wakefd_clear(int fd)
{
    eventfd_t count;
    eventfd_read(fd, &count);
}

int belay__timerfd_open(void)
{
    return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
}

void belay__timerfd_set(int fd, uint64_t deadline_ns)
{
    struct itimerspec when = {0};
    if (deadline_ns != BELAY__NEVER)
        when.it_value = belay__timespec(deadline_ns | 1); /* zero would disarm it */
    timerfd_settime(fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void belay__close(int fd)
{
    if (fd >= 0)
        close(fd);
}
