#include "os/process.h"

#include "os/fault.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The same on every architecture, and missing from older C libraries. */
enum { PIDFD_SEND_SIGNAL = 424, PIDFD_OPEN = 434, CLOSE_RANGE = 436 };

int belay__process_handle(int pid)
{
    return (int)syscall(PIDFD_OPEN, pid, 0);
}

static void send_signal(int handle, int signo)
{
    if (handle >= 0)
        syscall(PIDFD_SEND_SIGNAL, handle, signo, NULL, 0);
}

void belay__process_kill(int handle)
{
    send_signal(handle, SIGKILL);
}

void belay__process_interrupt(int handle)
{
    send_signal(handle, BELAY__INTERRUPT_SIGNAL);
}

int belay__rss_open(int pid)
{
    char path[32] = "/proc/self/statm";
    if (pid)
        (void)snprintf(path, sizeof path, "/proc/%d/statm", pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

size_t belay__rss_read(int rss_fd)
{
    char text[128] = "", *at = text;
    if (pread(rss_fd, text, sizeof text - 1, 0) <= 0)
        return 0;
    (void)strtoul(at, &at, 10); /* the address space */
    size_t resident = strtoul(at, &at, 10), shared = strtoul(at, &at, 10);
    return resident > shared ? (resident - shared) * (size_t)sysconf(_SC_PAGESIZE) : 0;
}

uint64_t belay__process_page_faults(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_minflt + (uint64_t)usage.ru_majflt;
}

bool belay__process_has_threads(void)
{
    /* A directory has two links, and one more for each directory in it. */
    struct stat threads;
    return stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 3;
}

uint64_t belay__process_identity(void)
{
    return (uint64_t)geteuid() << 32 | getegid();
}

bool belay__process_close_all_but(int kept)
{
    return syscall(CLOSE_RANGE, kept + 1L, (long)INT_MAX, 0L) == 0 &&
           (kept == 0 || syscall(CLOSE_RANGE, 0L, kept - 1L, 0L) == 0);
}

void belay__process_end(int status)
{
    (void)fflush(NULL);
    _exit(status);
}
