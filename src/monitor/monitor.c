/* The monitor's life and its one thread, which serves requests and takes samples. */
#include "monitor/monitor.h"

#include "base/error.h"
#include "base/layout.h"
#include "cell/system.h"
#include "os/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CONNECTIONS_MAX = 256, IDLE_SECONDS = 20, STARVED_PAUSE_MS = 100 };

/* Takes the samples that are due, and returns the milliseconds until the next. */
static uint64_t sample(belay_monitor *monitor)
{
    uint64_t up_ms = (belay__clock_ns() - monitor->began_ns) / BELAY__NS_PER_MS;
    for (; monitor->sample_count <= up_ms / 1000; monitor->sample_count++)
        belay_inspect_counters(monitor->system,
                               &monitor->samples[monitor->sample_count % BELAY__SAMPLES]);
    uint64_t look_ns = belay__sampler_run(&monitor->sampler, monitor->system);
    return belay__min(1000 - up_ms % 1000, look_ns / BELAY__NS_PER_MS + 1);
}

static void *serve(void *arg)
{
    belay_monitor *monitor = arg;
    belay__thread_name("belay-monitor");
    uselocale(monitor->locale); /* the program's might write a comma for a decimal point */
    int http_fd = MHD_get_daemon_info(monitor->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    struct pollfd fds[] = {{monitor->stop_fd, POLLIN, 0}, {http_fd, POLLIN, 0}};
    while (!fds[0].revents) {
        uint64_t wait_ms = sample(monitor);
        errno = 0;
        MHD_run(monitor->daemon);
        /* A connection that cannot be accepted stays ready, and would make this loop spin. */
        if (errno == EMFILE || errno == ENFILE)
            poll(fds, 1, STARVED_PAUSE_MS);
        MHD_UNSIGNED_LONG_LONG http_ms;
        if (MHD_get_timeout(monitor->daemon, &http_ms) == MHD_YES && http_ms < wait_ms)
            wait_ms = http_ms;
        poll(fds, 2, (int)wait_ms);
    }
    return NULL;
}

/* The inode of an open socket, which tells it from any later file with the same descriptor. */
static ino_t socket_identity(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static belay_err open_daemon(belay_monitor *monitor, const char *address)
{
    int fd;
    belay_err err = belay__address_listen(address ? address : "0", &monitor->address, &fd);
    if (err)
        return err;
    ino_t identity = socket_identity(fd);
    monitor->daemon =

        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, belay__monitor_answer, monitor,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (monitor->daemon)
        return BELAY_OK;
    err = belay__system_error("cannot start the HTTP server");
    /* After a failed start, some versions of libmicrohttpd have closed the socket and some have
     * not. */
    if (socket_identity(fd) == identity)
        close(fd);
    return err;
}

static belay_err open_monitor(belay_monitor *monitor, const belay_monitor_options *options,
                              size_t metric_size)
{
    monitor->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (monitor->stop_fd < 0)
        return belay__system_error("eventfd");
    monitor->hosts = strdup(options->hosts ? options->hosts : "");
    monitor->title = strdup(options->title ? options->title : program_invocation_short_name);
    monitor->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!monitor->hosts || !monitor->title || !monitor->locale)
        return belay__no_memory();
    belay_err err = belay__own_metrics_copy(monitor, options, metric_size);
    if (!err)
        err = open_daemon(monitor, options->address);
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    monitor->run = (uint64_t)wall.tv_sec * 1000000 + (uint64_t)wall.tv_nsec / 1000;
    monitor->began_ns = belay__clock_ns();
    return err ? err : belay__thread_start(&monitor->thread, serve, monitor);
}

static void free_monitor(belay_monitor *monitor)
{
    if (monitor->daemon)
        MHD_stop_daemon(monitor->daemon);
    if (monitor->stop_fd >= 0)
        close(monitor->stop_fd);
    belay__monitor_trees_free(monitor);
    belay__own_metrics_free(monitor);
    if (monitor->locale)
        freelocale(monitor->locale);
    free(monitor->hosts);
    free(monitor->title);
    free(monitor);
}

belay_err belay_monitor_start_sized(uint64_t layout, belay_system *system,
                                    const belay_monitor_options *options, belay_monitor **monitor)
{
    belay_err err = belay__system_check(system);
    if (err)
        return err;
    if (!monitor)
        return belay__error(BELAY_EINVAL, "monitor: is NULL");
    belay_monitor_options ours = {0};
    if (options)
        err = belay__layout_read(&ours, sizeof ours, options, layout & 0xffff, "options");
    if (err)
        return err;

    belay_monitor *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return belay__no_memory();
    fresh->system = system;
    err = open_monitor(fresh, &ours, layout >> 16 & 0xffff);
    if (err)
        free_monitor(fresh);
    else
        *monitor = fresh;
    return err;
}

uint16_t belay_monitor_port(const belay_monitor *monitor)
{
    return monitor ? monitor->address.port : 0;
}

const char *belay_monitor_url(const belay_monitor *monitor)
{
    return monitor ? monitor->address.url : "";
}

void belay_monitor_stop(belay_monitor *monitor)
{
    if (!monitor || belay__system_check(monitor->system))
        return;
    eventfd_write(monitor->stop_fd, 1);
    pthread_join(monitor->thread, NULL);
    free_monitor(monitor);
}
