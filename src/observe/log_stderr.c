/* See log_stderr.h. It writes to the descriptor and not through stdio, because a thread that blocks
 * while it holds the stream's lock would also block exit() and fflush(NULL). */
#include "observe/log_stderr.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static void write_all(const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(STDERR_FILENO, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return;
        }
    }
}

void belay__log_to_stderr(const belay__log_entry *entry)
{
    static const char *const levels[] = {"", "debug", "info", "warn", "error"};
    struct tm parts;
    char time[32], line[sizeof *entry + 64];
    (void)strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%S", gmtime_r(&entry->time.tv_sec, &parts));
    int size =
        snprintf(line, sizeof line, "%s.%03ldZ %s %s: %s\n", time, entry->time.tv_nsec / 1000000,
                 levels[entry->level], entry->path, entry->text);
    write_all(line, (size_t)size);
}
