/* The part of the history that is made at the first failure. history.c writes it and
 * inspect/history.c copies it, both under the history's lock. */
#ifndef BELAY_OBSERVE_FAILURE_TABLE_H
#define BELAY_OBSERVE_FAILURE_TABLE_H

#include "observe/incident.h"

enum { BELAY__GROUPS_MAX = 128, BELAY__TALLIES_MAX = 64 };

/* A group's entries are its first incident, a ring of severe ones, and a ring of the others. */
enum { BELAY__SEVERE_KEPT = 4, BELAY__ROUTINE_KEPT = 8 };
enum { BELAY__ENTRIES = 1 + BELAY__SEVERE_KEPT + BELAY__ROUTINE_KEPT };

typedef struct belay__entry {
    uint64_t id; /* 0 if the entry is empty */
    const char *ending;
    belay__incident incident; /* a copy, which has no holders */
} belay__entry;

typedef struct belay__group {
    belay__score *kind_score, *actor_score;
    belay_ref last_actor;
    uint64_t last_id, last_ns;
    uint64_t severe_count, routine_count; /* the first incident is neither */
    char path[BELAY__PATH_BYTES];
    belay__entry entries[BELAY__ENTRIES];
} belay__group;

/* Tallies are only added, so a name that has been counted may be read without the lock. */
typedef struct belay__tallies {
    size_t count;
    uint64_t hashes[BELAY__TALLIES_MAX];
    belay__score scores[BELAY__TALLIES_MAX];
    char names[BELAY__TALLIES_MAX][BELAY__PATH_BYTES];
} belay__tallies;

struct belay__failure_table {
    belay__group *latest;
    belay__group *spare;
    size_t group_count;
    uint64_t hashes[BELAY__GROUPS_MAX];
    belay__group *groups[BELAY__GROUPS_MAX];
    belay__tallies kinds, actors;
};

#endif
