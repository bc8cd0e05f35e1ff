/* The watchdog's hand-over, in src/sched/watchdog.c.
 *
 * A thread goes in and out of a callback with plain stores, which wait in a store buffer as they do
 * on a real processor. The watchdog revokes it at any time. The two must never use the runner
 * together, and a thread whose worker was taken must not use it again.
 *
 * BUG 1: the watchdog does not fence.
 * BUG 2: the worker reads the flag before it announces itself.
 * BUG 3: the worker announces itself only after it has let go of the mutex. */
#define CALLS 3
#define TICKS 2

bool in_callback;
chan stores = [2] of { bool }; /* to in_callback, not yet seen by others */
bool revoked;
bool mutex;
bool has_worker = true;
byte users; /* of the runner */

inline drain() {
    atomic {
        do
        :: nempty(stores) -> stores ? in_callback
        :: empty(stores) -> break
        od
    }
}

inline attend() {
    stores ! true;
    drain();
    atomic { !mutex -> mutex = true };
    if
    :: BUG != 3 -> stores ! false; drain(); mutex = false
    :: else -> mutex = false; stores ! false
    fi
}

active proctype worker() {
    byte calls;
    bool flagged, had_worker;
    do
    :: calls < CALLS ->
        calls++;
        stores ! true;
        if
        :: BUG != 2 -> stores ! false; flagged = revoked
        :: else -> flagged = revoked; stores ! false
        fi;
        if
        :: flagged -> attend()
        :: else
        fi;
        users++;
        had_worker = has_worker;
        assert(users == 1 && has_worker == had_worker);
        users--
    :: else -> break
    od
}

active proctype memory() {
end:
    do
    :: stores ? in_callback
    od
}

active proctype watchdog() {
    byte ticks;
    do
    :: ticks < TICKS ->
        ticks++;
        atomic { !mutex -> mutex = true };
        revoked = true;
        if
        :: BUG != 1 -> drain()
        :: else
        fi;
        if
        :: in_callback ->
            users++;
            assert(users == 1);
            if
            :: has_worker = false
            :: skip
            fi;
            users--
        :: skip /* it gives up */
        fi;
        revoked = false;
        mutex = false
    :: else -> break
    od
}
