/* Reads the footprint from /proc. A process that ends meanwhile counts as far as it was read. */
#include "soak.h"
#include "support/gauge.h"

#include <dirent.h>
#include <unistd.h>

static size_t count_entries(long pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

/* Reads the first line of a file about the main thread of `pid`; empty if there is none. */
static void read_line(long pid, const char *name, char *line, int size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/%s", pid, pid, name);
    FILE *file = fopen(path, "r");
    if (!file || !fgets(line, size, file))
        *line = '\0';
    if (file)
        fclose(file);
}

static void add_family(footprint *sum, long pid)
{
    char line[4096], *rest;
    read_line(pid, "statm", line, sizeof line);
    strtoul(line, &rest, 10); /* The resident pages come second. */
    sum->of[RESIDENT_KIB] += strtoul(rest, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) / 1024;
    sum->of[THREADS] += count_entries(pid, "task");
    sum->of[DESCRIPTORS] += count_entries(pid, "fd");
    sum->of[PROCESSES]++;

    read_line(pid, "children", line, sizeof line);
    rest = line;
    for (long child; (child = strtol(rest, &rest, 10));)
        add_family(sum, child);
}

footprint footprint_take(void)
{
    footprint sum = {.of[HEAP_KIB] = gauge_bytes() / 1024};
    add_family(&sum, getpid());
    return sum;
}
