/* belay-logs without its actors, system calls and SQL. It reads a simulated world into simulated
 * databases, and makes every decision with the program's own code: names, identity, marks, the plan
 * of each transaction, and the matching of an outbox. */
#ifndef SIMULATION_SHIPPER_H
#define SIMULATION_SHIPPER_H

#include "store/alias.h"
#include "store/plan.h"
#include "world.h"

enum { SOURCES_MAX = 512 };

typedef struct mark_table {
    mark marks[SOURCES_MAX];
    size_t count;
} mark_table;

typedef struct shipper {
    belay_ctx *ctx;
    world *world;

    mark_table first, fallback;    /* the databases' tables `sources` */
    bytes outbox;                  /* as one batch */
    unsigned stored[LINE_NUMBERS]; /* how often the first database has each text */
    bool first_is_down;

    bool running, began_on_fallback;
    mark_table known; /* by the running process */
    unsigned parts_until_kill;
    unsigned warnings;
    mark_table doubted; /* the sources that a warning has named */

    plan plan;
    aliases aliases;
    bytes part;
} shipper;

/* Empties the databases, and keeps the memory. */
void shipper_reset(shipper *s);

/* Reads what there is to read, after starting the process if it is not running. If `kill_after` is
 * not 0, the process is killed before that many parts are stored. Returns false if it was. */
bool shipper_look(shipper *s, unsigned kill_after);

void shipper_stop(shipper *s);

/* Takes the first database down, or brings it back. */
void shipper_set_outage(shipper *s, bool down);

#endif
