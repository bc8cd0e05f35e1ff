/* One random history of a log: its writer, rotator, compressor, copier and editor, the tool's runs
 * and kills, and outages of the first database. */
#ifndef SIMULATION_HISTORY_H
#define SIMULATION_HISTORY_H

#include "shipper.h"

typedef struct outcome {
    unsigned lines;
    unsigned lost;
    unsigned doubled_silently;
    unsigned doubled_with_warning;
    bool ordinary; /* it has dated lines, and nothing but rotation: no double is allowed at all */
} outcome;

/* Stops at the first check that finds a line lost or silently doubled. */
outcome history_run(shipper *s, uint64_t seed);

#endif
