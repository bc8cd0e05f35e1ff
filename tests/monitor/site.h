/* A rig with a monitor on a free port, and an HTTP client for it. */
#ifndef TESTS_MONITOR_SITE_H
#define TESTS_MONITOR_SITE_H

#include "inspect/rig.h"

#include <belay/monitor.h>

#include <json.h>

typedef struct site {
    rig *rig;
    belay_monitor *monitor;

    /* The latest answer, which the site frees. */
    char *head;
    const char *body;
    json_object *json;
} site;

/* For cmocka; the state is a site. */
int site_open(void **state);
int site_close(void **state);
#define SERVED(test) cmocka_unit_test_setup_teardown(test, site_open, site_close)

/* Blocks a puppet in its callback, with `queued` more messages behind that, until the rig's
 * `release` is posted. */
void site_block(const site *s, belay_ref actor, unsigned queued);

/* Starts the monitor afresh. */
void site_serve(site *s, belay_monitor_options options);

int site_socket(void);

/* Connects that socket to the monitor, and returns it. */
int site_connect(const site *s, int fd);

/* Sends this, reads until the connection closes, and returns the first answer's status. */
int site_request(site *s, const char *format, ...) BELAY_PRINTF(2);

/* The status of a GET. */
int site_status(site *s, const char *target);

/* The body of a GET that must succeed. */
const char *site_get(site *s, const char *target);

/* Gets a document that must be strict JSON in UTF-8. */
void site_get_json(site *s, const char *target);

/* What is at a JSON pointer in that document: a string as it is, and all else as JSON. */
const char *site_at(site *s, const char *pointer);

/* The present value of a series in /metrics, given with its label; NaN if there is none. */
double site_metric(site *s, const char *series);

/* Scrapes until that value is within these bounds. */
void site_await_metric(site *s, const char *series, double low, double high);

/* Passes if there is no promtool. */
void assert_promtool_accepts(const char *metrics);

#endif
