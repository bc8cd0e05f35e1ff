/* The snapshots of the tree that the monitor keeps between requests. */
#include "monitor/monitor.h"

#include "base/error.h"
#include "cell/system.h"
#include "os/thread.h"

#include <stdlib.h>

/* Snapshots take a hundredth of a core at most, however large the tree and eager the clients. */
enum { KEEP_PER_COST = 100, FREE_COST_MS = 1, KEEP_MAX_MS = 10000 };

static uint64_t thread_cpu_ns(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return belay__ms_to_ns((uint64_t)used.tv_sec * 1000) + (uint64_t)used.tv_nsec;
}

static uint64_t keep_ns(uint64_t cost_ns)
{
    if (cost_ns < belay__ms_to_ns(FREE_COST_MS))
        return 0;
    uint64_t max_ns = belay__ms_to_ns(KEEP_MAX_MS);
    return cost_ns * KEEP_PER_COST < max_ns ? cost_ns * KEEP_PER_COST : max_ns;
}

static bool same_options(belay_tree_options a, belay_tree_options b)
{
    return a.top.id == b.top.id && a.max_children == b.max_children &&
           a.max_actors == b.max_actors &&
           strcmp(a.path_contains ? a.path_contains : "", b.path_contains ? b.path_contains : "") ==
               0;
}

/* The slot that has these options, or else the one with the oldest snapshot, but for the first. */
static belay__kept_tree *slot_for(belay_monitor *monitor, belay_tree_options options)
{
    belay__kept_tree *oldest = &monitor->trees[1];
    for (size_t i = 0; i < BELAY__KEPT_TREES; i++) {
        belay__kept_tree *slot = &monitor->trees[i];
        if (same_options(slot->options, options))
            return slot;
        if (i > 0 && slot->taken_ns < oldest->taken_ns)
            oldest = slot;
    }
    return oldest;
}

static void forget_tree(belay__kept_tree *kept)
{
    belay_inspect_free(kept->tree);
    free((char *)kept->options.path_contains);
}

belay_err belay__monitor_tree(const belay__visit *visit, const belay__kept_tree **kept)
{
    belay__kept_tree *slot = slot_for(visit->monitor, visit->tree);
    belay__kept_tree fresh = {.options = visit->tree, .taken_ns = belay__clock_ns()};
    if (fresh.taken_ns >= slot->expires_ns || !same_options(slot->options, visit->tree)) {
        const char *text = visit->tree.path_contains;
        if (text && !(fresh.options.path_contains = strdup(text)))
            return belay__no_memory();
        uint64_t began_ns = thread_cpu_ns();
        belay_err err = belay_inspect_tree(visit->monitor->system, &visit->tree, &fresh.tree);
        if (err) {
            forget_tree(&fresh);
            return err;
        }
        fresh.expires_ns = fresh.taken_ns + keep_ns(thread_cpu_ns() - began_ns);
        forget_tree(slot);
        *slot = fresh;
    }
    *kept = slot;
    return BELAY_OK;
}

void belay__monitor_trees_free(belay_monitor *monitor)
{
    for (size_t i = 0; i < BELAY__KEPT_TREES; i++)
        forget_tree(&monitor->trees[i]);
}
