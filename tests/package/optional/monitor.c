/* Succeeds if libbelay-monitor opens a port. */
#include <belay/monitor.h>

int main(void)
{
    belay_system *system;
    belay_monitor *monitor;
    if (belay_system_create(NULL, &system) || belay_monitor_start(system, NULL, &monitor))
        return 1;
    uint16_t port = belay_monitor_port(monitor);
    belay_monitor_stop(monitor);
    belay_system_destroy(system);
    return port == 0;
}
