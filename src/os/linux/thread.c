#include "os/thread.h"

#include "base/error.h"
#include "os/linux/cgroup.h"
#include "os/sync.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

/* As glibc gives by default; musl's 128 KiB is too little for handlers. */
#define STACK_BYTES ((size_t)8 << 20)

/* No thread blocks these, or no handler would see them. */
static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t belay__clock_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t belay__coarse_clock_ns(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

belay_err belay__thread_start(pthread_t *thread, void *(*run)(void *), void *arg)
{
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    return belay__thread_start_masked(thread, &blocked, run, arg);
}

void belay__callback_mask(sigset_t *mask)
{
    static const int from_writes[] = {SIGPIPE, SIGXFSZ};
    pthread_sigmask(SIG_SETMASK, NULL, mask);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(mask, faults[i]);
    for (size_t i = 0; i < sizeof from_writes / sizeof *from_writes; i++) {
        struct sigaction action;
        if (sigaction(from_writes[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaddset(mask, from_writes[i]);
    }
}

belay_err belay__thread_start_masked(pthread_t *thread, const sigset_t *mask, void *(*run)(void *),
                                     void *arg)
{
    sigset_t before;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, mask, &before);
    int error = pthread_create(thread, &attributes, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    errno = error;
    return error ? belay__system_error("cannot start a thread") : BELAY_OK;
}

void belay__thread_name(const char *name)
{
    prctl(PR_SET_NAME, name);
}

void belay__thread_yield(void)
{
    sched_yield();
}

/* Where other work fills the cores, a yield costs whole time slices, while a sleeper is woken at
 * once. So after a slow yield, the process does not yield until then. Relaxed: it is only a hint.
 */
static _Atomic uint64_t crowded_until_ns;

static void note_yield(uint64_t took_ns, uint64_t now_ns)
{
    enum { SLICE_NS = 1000000, LONGEST_NS = 50000000, ABSTAIN_FACTOR = 20 };
    if (took_ns > SLICE_NS)
        belay__store_relaxed(crowded_until_ns,
                             now_ns +
                                 ABSTAIN_FACTOR * (took_ns < LONGEST_NS ? took_ns : LONGEST_NS));
}

bool belay__spin_on(belay__spin *spin)
{
    enum { ROUNDS_PER_LOOK = 16, YIELD_AFTER_NS = 4000, SWITCH_NS = 700, GIVE_UP_NS = 40000 };
    /* Whether the last yield let another thread run: perhaps the very one that this waits for. */
    static _Thread_local bool shares_core;
    belay__relax();
    if (++spin->rounds % ROUNDS_PER_LOOK && !shares_core)
        return true;
    spin->now_ns = belay__clock_ns();
    if (shares_core || spin->now_ns - spin->began_ns > YIELD_AFTER_NS) {
        if (spin->now_ns < belay__load_relaxed(crowded_until_ns))
            return false;
        uint64_t before_ns = spin->now_ns;
        sched_yield();
        spin->now_ns = belay__clock_ns();
        shares_core = spin->now_ns - before_ns > SWITCH_NS;
        note_yield(spin->now_ns - before_ns, spin->now_ns);
    }
    return spin->now_ns - spin->began_ns < GIVE_UP_NS;
}

bool belay__spinner_spin(belay__spinner *spinner)
{
    enum { MISSES_FREE = 2, MISSES_MAX = MISSES_FREE + 6 };
    if (spinner->has_given_up)
        return false;
    if (spinner->skips) {
        spinner->skips--;
    } else {
        if (!spinner->spin.began_ns)
            spinner->spin = belay__spin_begin(belay__clock_ns());
        if (belay__spin_on(&spinner->spin))
            return true;
        if (spinner->misses < MISSES_MAX)
            spinner->misses++;
        if (spinner->misses > MISSES_FREE)
            spinner->skips = (uint8_t)((1U << (spinner->misses - MISSES_FREE)) - 1);
    }
    spinner->has_given_up = true;
    return false;
}

void belay__spinner_end(belay__spinner *spinner)
{
    if (spinner->spin.began_ns && !spinner->has_given_up)
        spinner->misses = 0;
    spinner->spin.began_ns = 0;
    spinner->has_given_up = false;
}

uint32_t belay__core_count(void)
{
    cpu_set_t cores;
    uint32_t count = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (uint32_t)CPU_COUNT(&cores);
    return (uint32_t)belay__min(count, belay__cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}

belay_err belay__system_error(const char *what)
{
    return belay__error(BELAY_ESYSTEM, "%s: %s", what, strerror(errno));
}
