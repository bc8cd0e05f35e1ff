/* An incident in the form that belay/inspect.h gives it, and as text. The log and the history both
 * go through this form, so they say the same. */
#ifndef BELAY_OBSERVE_INCIDENT_VIEW_H
#define BELAY_OBSERVE_INCIDENT_VIEW_H

#include "observe/incident.h"

#include <belay/inspect.h>

/* Enough for the text of an incident, unless its names are extreme. */
enum { BELAY__INCIDENT_TEXT_BYTES = 4096 };

/* A belay_incident, with the storage for its steps. */
typedef struct belay__incident_view {
    belay_incident incident;
    belay_step steps[BELAY__STEPS_MAX];
    char paths[BELAY__STEPS_MAX][BELAY__PATH_BYTES];
    char rule_kinds[BELAY__STEPS_MAX][sizeof((belay_failure *)0)->kind];
} belay__incident_view;

/* The view points into `incident`, whose path must be filled in. It has no id and no group. */
void belay__incident_view_fill(belay__incident_view *view, const belay_config *config,
                               const belay__incident *incident, const char *ending);

/* Writes what failed and what each supervisor decided, with `separator` before each decision. The
 * user's strings are escaped. What does not fit in `room` bytes is cut off. */
void belay__incident_format(const belay_incident *incident, const char *separator, char *out,
                            size_t room);

#endif
