#include "os/linux/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Reads the file's first numbers. A missing file, a word such as "max" or -1 all give 0. */
static void read_numbers(const char *folder, const char *name, uint64_t *numbers, size_t count)
{
    char path[PATH_MAX + 32], text[64] = "", *at = text;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(text, sizeof text, file))
            *text = '\0';
        (void)fclose(file);
    }
    for (size_t i = 0; i < count; i++) {
        long long number = strtoll(at, &at, 10);
        numbers[i] = number > 0 ? (uint64_t)number : 0;
    }
}

static uint64_t quota_in(const char *folder)
{
    uint64_t limit[2]; /* the time that it may use in each period, and that period */
    read_numbers(folder, "cpu.max", limit, 2);
    if (!limit[0]) {
        read_numbers(folder, "cpu.cfs_quota_us", &limit[0], 1);
        read_numbers(folder, "cpu.cfs_period_us", &limit[1], 1);
    }
    return limit[0] && limit[1] ? (limit[0] + limit[1] - 1) / limit[1] : UINT32_MAX;
}

/* In a container the group's own folder may be missing, and its files be at the top. */
static uint64_t quota_from(const char *mount, const char *hierarchy, char *group)
{
    uint64_t quota = UINT32_MAX;
    for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *slash = '\0';
        if (snprintf(folder, sizeof folder, "%s/%s%s", mount, hierarchy, group) < PATH_MAX)
            quota = belay__min(quota, quota_in(folder));
    }
    return quota;
}

uint32_t belay__cpu_quota(const char *groups, const char *mount)
{
    uint64_t quota = UINT32_MAX;
    FILE *file = fopen(groups, "re");
    if (!file)
        return UINT32_MAX;
    /* Each line is NUMBER:CONTROLLERS:GROUP, and version 2 has no controllers. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (!*controllers || strstr(controllers, "cpu"))
            quota = belay__min(quota, quota_from(mount, controllers, group));
    }
    (void)fclose(file);
    return (uint32_t)quota;
}
