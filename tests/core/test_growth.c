/* A struct that travels with its size may not end in padding. A later field could move in there
 * without changing the size, and would be read from bytes that an older program never set. */
#include <belay/inspect.h>
#include <belay/monitor.h>
#include <belay/nats.h>
#include <belay/net.h>
#include <belay/testkit.h>

#define ENDS_WITH(type, last)                                                                      \
    _Static_assert(offsetof(type, last) + sizeof(__typeof__(((type *)0)->last)) == sizeof(type),   \
                   #type " must end with " #last ", and with no padding")

ENDS_WITH(belay_config, type_name_count);
ENDS_WITH(belay_props, pool_breaker_ms);
ENDS_WITH(belay_strategy, within_ms);
ENDS_WITH(belay_rule, log_level);
ENDS_WITH(belay_tree_options, path_contains);
ENDS_WITH(belay_counters, log_entries_dropped);
ENDS_WITH(belay_kit_options, fault_kind);
ENDS_WITH(belay_fault, kind);
ENDS_WITH(belay_monitor_options, metric_count);
ENDS_WITH(belay_metric, user);
ENDS_WITH(belay_nats_options, find_ms);
ENDS_WITH(belay_nats_counters, stale);
ENDS_WITH(belay_net_options, tls_name);
ENDS_WITH(belay_daemon, on_reload);
