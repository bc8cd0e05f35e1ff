/* What became of every message and actor in a run, kept outside the system to check its promises.
 * Fields that are not atomic are written in one actor's turns only, so ThreadSanitizer also checks
 * that each turn sees the one before. */
#ifndef PROPERTY_LEDGER_H
#define PROPERTY_LEDGER_H

#include "world.h"

enum { WORK, ANSWER, PING };

/* The start of the data of WORK and ANSWER. */
typedef struct payload {
    uint32_t id;
    uint32_t hops_left;
} payload;

enum { ENTRIES_MAX = 1500 };

/* The messages whose sending has happened before something, as a bit for each. */
typedef struct causes {
    uint64_t bits[(ENTRIES_MAX + 63) / 64];
} causes;

typedef struct entry {
    belay_ref from, to;
    causes causes; /* its sender's, with itself */
    _Atomic bool accepted;
    _Atomic int handled, failed, dead;

    /* The receiver's. */
    belay_ref receiver;
    uint64_t first_seen; /* by the count of steps */
    uint32_t sightings;
    uint32_t failed_turns; /* in a row */
    const char *kind;      /* of the latest */

    /* The asker's, if it is a request. */
    bool awaited;
    uint32_t instance;
} entry;

typedef struct record {
    _Atomic uint64_t ref;
    _Atomic int node; /* plus one; 0 until it has begun to start */
    _Atomic bool in_turn;
    _Atomic bool stopped;
    _Atomic int undecided; /* failures less resumes */
    _Atomic int cleanups;  /* that the instance has registered and that have not run */
    _Atomic int requests;  /* of the instance, without an outcome */
    uint32_t instance;
    bool owed_stop;
    uint64_t committed; /* turns of the instance */
    causes causes;      /* of its next turn */
} record;

void ledger_clear(void);

/* Numbers a new message; false once the run has made enough. */
bool ledger_open(belay_ref from, belay_ref to, uint32_t *id);

entry *ledger_entry(uint32_t id);

/* NULL unless it is WORK or an ANSWER. */
entry *ledger_entry_of(const belay_msg *msg);

record *ledger_record(belay_ref actor);

/* Notes that `receiver` is shown the message, and checks that it may be. */
void ledger_sight(entry *message, belay_ref receiver);

void ledger_on_event(void *user, const belay_event *event);

/* Whether every accepted message and every request has ended. */
bool ledger_is_quiet(void);

/* Checks the whole run, once the system is gone. */
void ledger_audit(void);

#endif
