/* The log's rate limit. It is pure: time is an argument, and the caller provides the lock.
 *
 * Each actor has an allowance of entries for each second, and another of the same size for errors.
 * So that a million actors cannot flood the log between them, the entries that have one origin,
 * such as one handler or one place of failure, also share an allowance ten times as large. */
#ifndef BELAY_OBSERVE_LOG_LIMIT_H
#define BELAY_OBSERVE_LOG_LIMIT_H

#include "base/base.h"

enum { BELAY__LOG_ALLOWANCES = 2048 };

/* Whose allowances an entry uses. */
typedef struct belay__log_source {
    belay_ref actor;
    uint64_t origin; /* any number that is the same for entries of the same origin */
} belay__log_source;

typedef struct belay__log_allowance {
    uint64_t key;
    uint32_t used;
    uint32_t second; /* the slot is free unless this is the current one */
} belay__log_allowance;

/* Zero is a limit that has admitted nothing. */
typedef struct belay__log_limit {
    uint64_t second_ends_ns;
    uint32_t second;
    belay__log_allowance shared[2]; /* by is_error, for those that find no slot in `table` */
    belay__log_allowance table[BELAY__LOG_ALLOWANCES];
} belay__log_limit;

/* Whether one more entry is allowed. If so, it is counted. */
bool belay__log_limit_admit(belay__log_limit *limit, uint32_t per_second, belay__log_source source,
                            bool is_error, uint64_t now_ns);

#endif
