/* A worker's sleep and wake-up, in src/worker/worker.c, over the parker of src/os/sync.h.
 *
 * Two threads notify while the worker answers, spins and sleeps. Every notification must be
 * answered, and the count of active threads may be 0 only when no notification is waiting.
 *
 * BUG 1: the worker looks at its notifications and marks itself asleep in two steps.
 * BUG 2: the woken worker counts itself as active, in place of its notifier.
 * BUG 3: the parker's waiter sleeps without the kernel's check of the value. */
#define NOTIFICATIONS 2
#define ASLEEP 255

mtype = { SHUT, OPEN, SLEEPING };
mtype parker = SHUT;
bool in_kernel;

byte notifications;
byte answered;
byte awake = 3;

inline parker_open() {
    atomic { was_sleeping = parker == SLEEPING; parker = OPEN };
    if
    :: was_sleeping -> in_kernel = false
    :: else
    fi
}

inline parker_wait() {
    do
    :: atomic { parker == OPEN -> parker = SHUT }; break
    :: else ->
        atomic { parker = (parker == SHUT -> SLEEPING : parker) };
        in_kernel = parker == SLEEPING || BUG == 3;
end_asleep:
        !in_kernel
    od
}

inline rest() {
    atomic { awake--; assert(awake > 0 || notifications == ASLEEP) }
}

active [2] proctype notifier() {
    byte sent, top;
    bool was_sleeping;
    do
    :: sent < NOTIFICATIONS ->
        top = notifications;
        atomic {
            if
            :: notifications == top -> notifications = (top == ASLEEP -> 1 : top + 1); sent++
            :: else -> top = 0
            fi
        };
        if
        :: top == ASLEEP -> awake = awake + (BUG != 2); parker_open()
        :: else
        fi
    :: else -> break
    od;
    rest()
}

active proctype worker() {
    do
    :: atomic { notifications != 0 -> answered = answered + notifications; notifications = 0 }
    :: notifications == 0 ->
        if
        :: atomic { notifications == 0 || BUG == 1 -> notifications = ASLEEP };
            rest();
            parker_wait();
            awake = awake + (BUG == 2)
        :: else
        fi
    od
}

active proctype observer() {
    timeout -> assert(answered == 2 * NOTIFICATIONS && awake == 0)
}
