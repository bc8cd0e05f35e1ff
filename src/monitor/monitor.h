/* The monitor's state, and the parts that write its answers. Between start and stop only the
 * monitor's own thread touches any of it, so there are no locks. */
#ifndef BELAY_MONITOR_MONITOR_H
#define BELAY_MONITOR_MONITOR_H

#include "monitor/address.h"
#include "monitor/sampler.h"
#include "observe/published.h"

#include <belay/inspect.h>
#include <belay/monitor.h>

#include <locale.h>
#include <microhttpd.h>
#include <pthread.h>

enum { BELAY__SAMPLES = 301 }; /* one a second: the ends of five minutes of rates */
enum { BELAY__KEPT_TREES = 4 };

/* A snapshot, which is kept for as long as it would be wasteful to take another. */
typedef struct belay__kept_tree {
    const belay_tree *tree;
    belay_tree_options options; /* with its own copy of `path_contains` */

    uint64_t taken_ns;
    uint64_t expires_ns;
} belay__kept_tree;

struct belay_monitor {
    belay_system *system;
    belay__address address;
    char *hosts;
    char *title;
    belay_metric *metrics; /* those of one name are neighbours */
    size_t metric_count;

    struct MHD_Daemon *daemon;
    pthread_t thread;
    locale_t locale;
    int stop_fd;

    belay__kept_tree trees[BELAY__KEPT_TREES]; /* the first has the default options */
    bool has_started;                          /* /readyz has seen the whole tree started */
    uint64_t run; /* the Unix time of its start in microseconds, which tells runs apart */

    uint64_t began_ns;
    uint64_t sample_count;
    belay_counters samples[BELAY__SAMPLES]; /* a ring */
    belay__sampler sampler;
};

/* One request, as the writers see it. */
typedef struct belay__visit {
    belay_monitor *monitor;
    belay_tree_options tree;
    size_t max_incidents;
    FILE *out;
} belay__visit;

/* The snapshot for the visit, which stays the monitor's. Errors: as belay_inspect_tree(). */
belay_err belay__monitor_tree(const belay__visit *visit, const belay__kept_tree **kept);
void belay__monitor_trees_free(belay_monitor *monitor);

/* libmicrohttpd's handler; `monitor` is the belay_monitor. */
enum MHD_Result belay__monitor_answer(void *monitor, struct MHD_Connection *connection,
                                      const char *url, const char *method, const char *version,
                                      const char *upload, size_t *upload_size, void **request);

belay_err belay__write_metrics(const belay__visit *visit);
belay_err belay__write_tree_json(const belay__visit *visit);
belay_err belay__write_failures_json(const belay__visit *visit);
belay_err belay__write_stats_json(const belay__visit *visit);

/* The value of a library's metric, in the unit that its name has. */
static inline double belay__published_value(const belay__metric_info *info, uint64_t value)
{
    return info->is_ns ? (double)value / 1e9 : (double)value;
}

/* Whether this is the name of a built-in metric that the program's own may not take. */
bool belay__metric_is_built_in(const char *name);

/* Whether the name ends in "_total". */
bool belay__metric_is_counter(const char *name);

/* Checks and copies the program's metrics, each `size` bytes long. Even after an error, call
 * belay__own_metrics_free. Errors: BELAY_EINVAL; BELAY_ENOMEM. */
belay_err belay__own_metrics_copy(belay_monitor *monitor, const belay_monitor_options *options,
                                  size_t size);
void belay__own_metrics_free(belay_monitor *monitor);

#endif
