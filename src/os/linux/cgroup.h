/* Reading the limits of control groups. */
#ifndef BELAY_OS_LINUX_CGROUP_H
#define BELAY_OS_LINUX_CGROUP_H

#include "base/base.h"

/* How many cores' worth of time the process may use, rounded up: the least that its control group
 * or any above it allows, in either version of their interface. UINT32_MAX if there is no quota.
 * `groups` is the file that names the process's groups, and `mount` is where they are mounted. */
uint32_t belay__cpu_quota(const char *groups, const char *mount);

#endif
