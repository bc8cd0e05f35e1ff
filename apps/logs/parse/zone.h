/* Time zones: what their abbreviations stand for, and their offsets on a date. */
#ifndef LOGS_ZONE_H
#define LOGS_ZONE_H

#include "scan.h"

#define LOGS_DAY_S INT64_C(86400)

enum { LOGS_ZONE_NAME_SIZE = 8 };

/* A zone's offsets from the day before a date to the day after it. They differ only if the clocks
 * change in that time, which they then do at `change_s`, in seconds since 1970. */
typedef struct logs_zone_offsets {
    int before_s;
    int after_s;
    int64_t change_s;
    char before_name[LOGS_ZONE_NAME_SIZE]; /* The abbreviations. Empty for a zone that is only an
                                              offset. */
    char after_name[LOGS_ZONE_NAME_SIZE];
} logs_zone_offsets;

/* Makes `name`, a zone of the installed tzdata, the zone of the process. NULL keeps the present
 * one. Returns false if there is no such zone. */
bool logs_zone_select(const char *name);

/* The offsets of the process's zone, or of the zone `name`, around the date that starts at
 * `midnight_s` in UTC. The latter returns false if there is no such zone. It selects that zone for
 * a moment, as the C library has no other way to ask. */
logs_zone_offsets logs_zone_local_offsets(int64_t midnight_s);
bool logs_zone_named_offsets(const char *name, int64_t midnight_s, logs_zone_offsets *offsets);

/* Whether `word` is the first part of zone names, as Europe is, or all of one, as Japan is. */
bool logs_zone_starts_name(logs_text word);

/* Whether `word` is in use as the abbreviation of a zone. */
bool logs_zone_is_abbreviation(logs_text word);

/* The offset that an abbreviation stands for. One with several meanings, such as CST, has the
 * meaning that it has in the `local` zone. Returns false if it has none there. */
bool logs_zone_abbreviation_offset(logs_text word, const logs_zone_offsets *local, int *offset_s);

#endif
