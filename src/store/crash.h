/* Finding the message that crashes the process.
 *
 * The trail is a small file that is mapped into memory, so what is written to it outlives the
 * process at no cost. Each running turn notes its entity there, and the crash handler adds the
 * signal. The next process makes those entities suspects. A suspect's turns are careful: the
 * message is stored with a mark of the attempt before it runs. A marked message is guilty if its
 * turn got the signal, or if three processes have died during it.
 *
 * After an unclean end that left no trail, as on another machine, all turns are careful for a
 * while, and run one at a time. Everything but a slot is under the store's lock. */
#ifndef BELAY_STORE_CRASH_H
#define BELAY_STORE_CRASH_H

#include "store/backend.h"

#include <stdatomic.h>

enum { BELAY__DEATHS_MAX = 3, BELAY__POISONS_KEPT = 16 };

/* One thread's entry in the trail. */
typedef struct belay__trail_slot {
    _Alignas(64) _Atomic uint64_t entity; /* the hash of its name, during a callback */
    _Atomic int signo;
    bool is_taken;
} belay__trail_slot;

typedef struct belay__trail {
    struct belay__trail_file *file;
    bool is_mapped;
    bool has_suspects;
    uint64_t careful_turns; /* that are left for all entities */

    /* Messages that were found guilty, so that one which is sent again need not crash again. */
    struct belay__poison {
        uint64_t hash;
        int signo;
    } poisons[BELAY__POISONS_KEPT];
    unsigned poison_count;
} belay__trail;

/* Opens the trail at `path`, or one in memory if that fails or is NULL. False without memory. */
bool belay__trail_open(belay__trail *trail, const char *path);
void belay__trail_close(belay__trail *trail);

/* Reads what the owner `before` left, and starts the trail of `process`. */
void belay__trail_begin(belay__trail *trail, const belay__fence *before, uint64_t process);

/* The node has got a shard from one that died, and left no trail here. */
void belay__trail_inherit(belay__trail *trail);

/* Forgets the trail, as a power cut might. */
void belay__trail_lose(belay__trail *trail);

/* A free slot. To give it back, clear `is_taken`. */
belay__trail_slot *belay__trail_take_slot(belay__trail *trail);

bool belay__trail_suspects(const belay__trail *trail, uint64_t entity);

/* Counts a careful turn that the process has survived. */
void belay__trail_survived(belay__trail *trail, uint64_t entity);

/* How the process of `epoch` ended for the entity's turn: with that signal; -1 if it died during
 * the turn, or may have; 0 if it did not. */
int belay__trail_verdict(const belay__trail *trail, uint64_t entity, uint64_t epoch);

/* The signal, or -1, of the message with this hash; 0 if it is not known to be guilty. */
int belay__trail_find_poison(const belay__trail *trail, uint64_t hash);
void belay__trail_add_poison(belay__trail *trail, uint64_t hash, int signo);

#endif
