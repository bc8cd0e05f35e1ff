#include "net/systemd.h"

#include "base/error.h"
#include "net/address.h"
#include "os/poller.h"
#include "os/thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

enum { FIRST_PASSED_FD = 3, PASSED_MAX = 1 << 16 };

/* 0 if the variable is not set. */
static uint64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

static bool has_type(int fd, int type)
{
    int found = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &found, &(socklen_t){sizeof found});
    return found == type;
}

belay_err belay__systemd_socket(const char *name, int type, int *fd)
{
    uint64_t count = number_in("LISTEN_PID") == (uint64_t)getpid() ? number_in("LISTEN_FDS") : 0;
    const char *names = getenv("LISTEN_FDNAMES");
    names = names ? names : "";
    for (int i = 0; (uint64_t)i < count && i < PASSED_MAX; i++) {
        size_t size = strcspn(names, ":");
        bool is_named = !*name || (size == strlen(name) && memcmp(names, name, size) == 0);
        names += size + (names[size] == ':');
        int passed = FIRST_PASSED_FD + i;
        if (!is_named || !has_type(passed, type))
            continue;
        fcntl(passed, F_SETFD, FD_CLOEXEC);
        fcntl(passed, F_SETFL, fcntl(passed, F_GETFL) | O_NONBLOCK);
        *fd = fcntl(passed, F_DUPFD_CLOEXEC, 0);
        return *fd < 0 ? belay__system_error("cannot use the socket from systemd") : BELAY_OK;
    }
    return belay__error(BELAY_ESYSTEM, "cannot listen on systemd:%s: no such %s socket was passed",
                        name, type == SOCK_STREAM ? "stream" : "datagram");
}

bool belay__systemd_notify(const char *notice)
{
    const char *path = getenv("NOTIFY_SOCKET");
    if (!path || !*path)
        return true;
    char text[BELAY__ADDRESS_BYTES];
    belay__net_address address;
    belay__socket_address to;
    snprintf(text, sizeof text, "unix:%s", path);
    if (belay__net_address_parse(text, &address) || !belay__net_address_convert(&address, &to))
        return false;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = 1};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    bool is_sent = sendto(fd, notice, strlen(notice), MSG_NOSIGNAL, &to.ip.any, to.size) >= 0;
    belay__close(fd);
    return is_sent;
}

uint64_t belay__systemd_watchdog_ns(void)
{
    uint64_t pid = number_in("WATCHDOG_PID"), microseconds = number_in("WATCHDOG_USEC");
    bool is_ours = !pid || pid == (uint64_t)getpid();
    return is_ours && microseconds < BELAY__NEVER / 1000 ? microseconds * 1000 : 0;
}
