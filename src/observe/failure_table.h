/* The part of the history that is made at the first failure. history.c writes it and
 * inspect/history.c copies it, both under the history's lock. */
#ifndef BELAY_OBSERVE_FAILURE_TABLE_H
#define BELAY_OBSERVE_FAILURE_TABLE_H

#include "observe/incident.h"
#include "rules/failure_rate.h"

enum { BELAY__GROUPS_MAX = 128, BELAY__COUNTED_NAMES_MAX = 64 };

/* A group's entries are its first incident, a ring of severe ones, and a ring of the others. */
enum { BELAY__SEVERE_KEPT = 4, BELAY__ROUTINE_KEPT = 8 };
enum { BELAY__ENTRIES = 1 + BELAY__SEVERE_KEPT + BELAY__ROUTINE_KEPT };

typedef struct belay__history_entry {
    uint64_t id; /* 0 if the entry is empty */
    const char *ending;
    belay__incident incident; /* a copy, whose refcount is not used */
} belay__history_entry;

/* An actor that was told to retry a message. It has not succeeded while `handled` stays the same.
 */
typedef struct belay__retrying {
    belay_ref actor;
    uint64_t handled;
} belay__retrying;

typedef struct belay__group {
    belay__counts *kind_counts, *actor_counts;
    belay_ref last_actor;
    uint64_t last_id, last_ns;
    uint64_t severe_count, routine_count; /* the first incident is neither */
    uint64_t restarts;                    /* failures that ended in a restart or a replacement */
    belay__failure_rate rate;             /* of those */
    belay__retrying retrying;             /* after the latest failure; or zero */
    char path[BELAY__PATH_BYTES];
    belay__history_entry entries[BELAY__ENTRIES];
} belay__group;

static inline bool belay__group_is_looping(const belay__group *group, uint64_t now_ns)
{
    return now_ns < belay__load_relaxed(group->rate.looping_until_ns);
}

/* Counts by name. Names are added and never changed, so those below `count` may be read without
 * the lock. */
typedef struct belay__count_table {
    size_t count;
    uint64_t hashes[BELAY__COUNTED_NAMES_MAX];
    belay__counts counts[BELAY__COUNTED_NAMES_MAX];
    char names[BELAY__COUNTED_NAMES_MAX][BELAY__PATH_BYTES];
} belay__count_table;

struct belay__failure_table {
    belay__group *latest;
    belay__group *spare;
    size_t group_count;
    uint64_t hashes[BELAY__GROUPS_MAX];
    belay__group *groups[BELAY__GROUPS_MAX];
    belay__count_table kinds, actors;
};

#endif
