/* A post's sleep and wake-up, in src/sched/post.c, over the gate of src/os/sync.c.
 *
 * Two threads ring while the worker answers, spins and sleeps. Every bell must be answered, and
 * the count of active threads may be 0 only when no bell is waiting.
 *
 * BUG 1: the worker looks at its bells and marks itself asleep in two steps.
 * BUG 2: the woken worker counts itself as active, in place of its ringer.
 * BUG 3: the gate's waiter sleeps without the kernel's check of the value. */
#define RINGS 2
#define ASLEEP 255

mtype = { SHUT, OPEN, SLEEPING };
mtype gate = SHUT;
bool in_kernel;

byte bells;
byte answered;
byte awake = 3;

inline gate_open() {
    atomic { was_sleeping = gate == SLEEPING; gate = OPEN };
    if
    :: was_sleeping -> in_kernel = false
    :: else
    fi
}

inline gate_wait() {
    do
    :: atomic { gate == OPEN -> gate = SHUT }; break
    :: else ->
        atomic { gate = (gate == SHUT -> SLEEPING : gate) };
        in_kernel = gate == SLEEPING || BUG == 3;
end_asleep:
        !in_kernel
    od
}

inline rest() {
    atomic { awake--; assert(awake > 0 || bells == ASLEEP) }
}

active [2] proctype ringer() {
    byte rung, top;
    bool was_sleeping;
    do
    :: rung < RINGS ->
        top = bells;
        atomic {
            if
            :: bells == top -> bells = (top == ASLEEP -> 1 : top + 1); rung++
            :: else -> top = 0
            fi
        };
        if
        :: top == ASLEEP -> awake = awake + (BUG != 2); gate_open()
        :: else
        fi
    :: else -> break
    od;
    rest()
}

active proctype worker() {
    do
    :: atomic { bells != 0 -> answered = answered + bells; bells = 0 }
    :: bells == 0 ->
        if
        :: atomic { bells == 0 || BUG == 1 -> bells = ASLEEP };
            rest();
            gate_wait();
            awake = awake + (BUG == 2)
        :: else
        fi
    od
}

active proctype observer() {
    timeout -> assert(answered == 2 * RINGS && awake == 0)
}
