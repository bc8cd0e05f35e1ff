/* What the tests of the page share. */
#ifndef TESTS_MONITOR_PAGE_H
#define TESTS_MONITOR_PAGE_H

#include "monitor/browser.h"
#include "monitor/site.h"

/* For a group of cmocka tests: they start and stop the browser. */
int page_setup(void **state);
int page_teardown(void **state);

/* Opens the page afresh on a desktop's screen, and waits until it has drawn the tree. */
void page_visit(const site *s);

/* Waits until the page has loaded and drawn what was true at the time of the call. */
void page_await_refresh(void);

/* Waits until nothing covers the first element that matches, and it is not scrolled away. */
void page_await_on_screen(const char *selector);

/* Spawns /shop, which restarts at once, or after ten minutes for the kind "outage". Each time it
 * starts, it spawns "item-1" to "item-40", which fail on any message and are restarted. */
belay_ref page_spawn_shop(rig *r);

#endif
