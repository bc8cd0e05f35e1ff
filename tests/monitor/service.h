/* A listener and a store in a site's system, so that their libraries have something to publish. */
#ifndef TESTS_MONITOR_SERVICE_H
#define TESTS_MONITOR_SERVICE_H

#include "monitor/site.h"

/* Spawns a listener that takes two clients at a time. */
void service_listen(const site *s);

/* Connects the rig's own context to it, under this key. */
void service_connect(const site *s, uint64_t key);

/* Opens a store in a temporary file, parks one entity, and has a message to another quarantined. */
void service_store(const site *s);

/* For cmocka, in place of site_close. It removes the store's files as well. */
int service_close(void **state);
#define WITH_SERVICE(test) cmocka_unit_test_setup_teardown(test, site_open, service_close)

#endif
