#include "os/process.h"

#include "os/fault.h"
#include "os/poller.h"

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

/* Reads the beginning of a file into a string, which is empty if the file cannot be read. */
static void read_text(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, room - 1);
    text[size > 0 ? size : 0] = '\0';
    belay__close(fd);
}

bool belay__process_has_threads(void)
{
    /* Of the files that tell, this is the one in which qemu-user leaves out its own thread. */
    enum { NAME_FIELD = 2, THREADS_FIELD = 20 };
    char text[1024];
    read_text("/proc/self/stat", text, sizeof text);
    const char *at = strrchr(text, ')');
    for (int field = NAME_FIELD; at && field < THREADS_FIELD; field++)
        at = strchr(at + 1, ' ');
    long threads = at ? strtol(at, NULL, 10) : 0;
    /* Older versions of it give 0. This directory has two links, and one more for each thread. */
    enum { OWN_LINKS = 2, EMULATOR_THREADS = 1 };
    struct stat tasks;
    if (!threads && stat("/proc/self/task", &tasks) == 0)
        threads = (long)tasks.st_nlink - OWN_LINKS - EMULATOR_THREADS;
    return threads > 1;
}

bool belay__process_is_traced(void)
{
    static const char field[] = "\nTracerPid:";
    char text[1024];
    read_text("/proc/self/status", text, sizeof text);
    const char *at = strstr(text, field);
    return at && strtol(at + sizeof field - 1, NULL, 10) != 0;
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
