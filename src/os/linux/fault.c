#include "os/fault.h"

#include "os/process.h"
#include "os/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#if __has_include(<execinfo.h>) && defined(__GLIBC__)
#include <execinfo.h>
#else
#define backtrace(frames, room) ((void)(frames), 0)
#define backtrace_symbols_fd(frames, count, fd) ((void)(frames))
#endif

enum {
    HANDLER_STACK_BYTES = 128 << 10,
    STACK_BYTES_IF_UNLIMITED = 256 << 20,
    OVERSHOOT_BYTES = 16 << 20, /* how far past the stack's end one frame may reach */
    REPORT_TIMEOUT_S = 2,
};

static const belay__signal_name names[] = {
    {SIGSEGV, "SIGSEGV", "segmentation fault", "crash.segv"},
    {SIGBUS, "SIGBUS", "bus error", "crash.bus"},
    {SIGFPE, "SIGFPE", "arithmetic error", "crash.fpe"},
    {SIGILL, "SIGILL", "illegal instruction", "crash.ill"},
    {SIGTRAP, "SIGTRAP", "trap", "crash.trap"},
    {SIGSYS, "SIGSYS", "forbidden system call", "crash.sys"},
    {SIGABRT, "SIGABRT", "abort", "crash.abort"},
    {SIGKILL, "SIGKILL", "killed", "crash.killed"},
};
enum { FAULTS = sizeof names / sizeof *names - 1 }; /* all but the last can be caught */

const belay__signal_name *belay__signal_describe(int signo, bool is_overflow)
{
    static const belay__signal_name overflow = {SIGSEGV, "SIGSEGV", "stack overflow",
                                                "crash.stack"};
    for (size_t i = 0; i <= FAULTS; i++)
        if (names[i].signo == signo)
            return is_overflow && signo == SIGSEGV ? &overflow : &names[i];
    return NULL;
}

static void note_signal(belay__fault *fault, const siginfo_t *info)
{
    fault->signo = info->si_signo;
    fault->has_address = info->si_code > 0 && info->si_code != SI_KERNEL;
    fault->address = fault->has_address ? (uintptr_t)info->si_addr : 0;
}

/* Begins after `trampoline`, the caller's return address, so as to leave the handler out. */
static void note_frames(belay__fault *fault, const void *trampoline)
{
    enum { ROOM = BELAY__FRAMES_MAX + 8 };
    void *frames[ROOM];
    int count = backtrace(frames, ROOM), first = 0;
    for (int i = 0; i < count && !first; i++)
        if (frames[i] == trampoline)
            first = i + 1;
    for (int i = first; i < count && fault->frame_count < BELAY__FRAMES_MAX; i++)
        fault->frames[fault->frame_count++] = (uintptr_t)frames[i];
}

/* The first backtrace() loads a library, which a signal handler must not do. */
static void load_unwinder(void)
{
    note_frames(&(belay__fault){0}, NULL);
}

static int handle(int signo, void (*handler)(int, siginfo_t *, void *), struct sigaction *before)
{
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigemptyset(&action.sa_mask);
    return sigaction(signo, &action, before);
}

/* Lets the signal take its default course once the handler has returned. */
static void pass_on(const siginfo_t *info)
{
    (void)signal(info->si_signo, SIG_DFL);
    /* A fault comes again by itself, and then a core dump shows its true address. */
    if (info->si_code <= 0 || info->si_signo == SIGTRAP || info->si_signo == SIGSYS ||
        info->si_signo == BELAY__INTERRUPT_SIGNAL)
        (void)raise(info->si_signo);
}

/* The stack, or NULL if the thread has one already or there is no memory. */
static void *give_handler_stack(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) < 0 || !(stack.ss_flags & SS_DISABLE))
        return NULL;
    void *memory =
        mmap(NULL, HANDLER_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = HANDLER_STACK_BYTES}, NULL);
    return memory;
}

/* == For a child process == */

static struct {
    belay__fault *fault;
    pid_t pid; /* its own children have no say */
    pthread_t thread;
    void (*before_exit)(void);
    belay__crash_options options;
    uintptr_t stack_top;
    size_t stack_bytes;
    atomic_flag ending;
} child = {.ending = ATOMIC_FLAG_INIT};

static bool may_report(void)
{
    return child.pid == getpid() && !atomic_flag_test_and_set(&child.ending);
}

static void on_child_fault(int signo, siginfo_t *info, void *context)
{
    (void)context;
    if (may_report()) {
        belay__fault *fault = child.fault;
        *fault = (belay__fault){0};
        note_signal(fault, info);
        fault->is_overflow = child.stack_top - fault->address < child.stack_bytes + OVERSHOOT_BYTES;
        fault->is_set = true;
        /* Unwinding a damaged stack may fault or hang; the rest is written by then. */
        if (child.options.backtrace) {
            alarm(REPORT_TIMEOUT_S);
            note_frames(fault, __builtin_return_address(0));
        }
        if (!child.options.core && pthread_equal(child.thread, pthread_self()))
            child.before_exit();
        if (!child.options.core)
            _exit(128 + signo);
    }
    pass_on(info);
}

static void on_child_exit(int status, void *unused)
{
    (void)unused;
    if (may_report()) {
        *child.fault = (belay__fault){.status = status, .is_set = true};
        if (child.options.backtrace)
            note_frames(child.fault, __builtin_return_address(0));
    }
    belay__process_end(status);
}

#ifndef __GLIBC__
static void on_child_exit_untold(void)
{
    on_child_exit(-1, NULL);
}
#define on_exit(handler, arg) atexit(on_child_exit_untold)
#endif

/* Unlike SIG_IGN, this is not passed on to a program that the child runs. */
static void ignore_signal(int signo, siginfo_t *info, void *context)
{
    (void)signo, (void)info, (void)context;
}

void belay__faults_prepare(void)
{
    for (int signo = 1; signo < NSIG; signo++) {
        struct sigaction action;
        if (sigaction(signo, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            (void)signal(signo, SIG_DFL);
    }
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        handle(ignored[i], ignore_signal, NULL);
    /* In a process group of its own it is in the background, where the terminal would stop it. */
    (void)signal(SIGTTOU, SIG_IGN);
    (void)signal(SIGTTIN, SIG_IGN);
    for (size_t i = 0; i < FAULTS; i++)
        handle(names[i].signo, on_child_fault, NULL);
    handle(BELAY__INTERRUPT_SIGNAL, on_child_fault, NULL);
    give_handler_stack();
    load_unwinder();
    /* The latest handler runs first, and this one does not return. */
    on_exit(on_child_exit, NULL);

    struct rlimit stack = {0};
    if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur == RLIM_INFINITY) {
        stack.rlim_cur = STACK_BYTES_IF_UNLIMITED;
        setrlimit(RLIMIT_STACK, &stack);
    }
    child.stack_bytes = stack.rlim_cur;
}

void belay__faults_catch(belay__fault *fault, belay__crash_options options,
                         void (*before_exit)(void))
{
    child.before_exit = before_exit;
    child.thread = pthread_self();
    child.fault = fault;
    child.pid = getpid();
    child.options = options;
    child.stack_top = (uintptr_t)__builtin_frame_address(0);
    struct rlimit core = {0};
    getrlimit(RLIMIT_CORE, &core);
    core.rlim_cur = options.core ? core.rlim_max : 0;
    setrlimit(RLIMIT_CORE, &core);
}

/* == For the host == */

static struct {
    pthread_mutex_t mutex;
    _Atomic(void (*)(const belay__fault *)) tell;
    pthread_key_t stack;
    struct sigaction before[FAULTS];
} host = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local _Atomic int *witness;
static _Thread_local bool has_witnessed;

void belay__faults_witness(_Atomic int *signo)
{
    if (!has_witnessed)
        belay__faults_register_thread();
    has_witnessed = true;
    witness = signo;
}

static void on_host_fault(int signo, siginfo_t *info, void *context)
{
    const struct sigaction *before = &host.before[belay__signal_describe(signo, false) - names];
    if (before->sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    if (witness) /* Relaxed: only a later process reads it. */
        atomic_store_explicit(witness, signo, memory_order_relaxed);
    int error = errno;
    belay__fault fault = {0};
    note_signal(&fault, info);
    note_frames(&fault, __builtin_return_address(0));
    void (*tell)(const belay__fault *) = host.tell;
    if (tell)
        tell(&fault);
    errno = error;

    if (before->sa_handler == SIG_DFL || before->sa_handler == SIG_IGN) {
        pass_on(info);
        return;
    }
    if ((unsigned)before->sa_flags & SA_RESETHAND)
        (void)signal(signo, SIG_DFL);
    if (before->sa_flags & SA_SIGINFO)
        before->sa_sigaction(signo, info, context);
    else
        before->sa_handler(signo);
}

static void drop_handler_stack(void *memory)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(memory, HANDLER_STACK_BYTES);
}

static belay_err observe(void (*tell)(const belay__fault *fault))
{
    if ((errno = pthread_key_create(&host.stack, drop_handler_stack)) != 0)
        return belay__system_error("cannot install the crash handler");
    load_unwinder();
    for (size_t i = 0; i < FAULTS; i++)
        handle(names[i].signo, on_host_fault, &host.before[i]);
    host.tell = tell;
    return BELAY_OK;
}

belay_err belay__faults_observe(void (*tell)(const belay__fault *fault))
{
    pthread_mutex_lock(&host.mutex);
    belay_err err = host.tell ? BELAY_OK : observe(tell);
    pthread_mutex_unlock(&host.mutex);
    belay__faults_register_thread();
    return err;
}

void belay__faults_register_thread(void)
{
    void *stack = host.tell ? give_handler_stack() : NULL;
    if (stack)
        pthread_setspecific(host.stack, stack);
}

void belay__fault_print(const char *text)
{
    ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void)written; /* nothing else could be done */
}

void belay__fault_print_frames(const belay__fault *fault)
{
    void *frames[BELAY__FRAMES_MAX];
    for (uint32_t i = 0; i < fault->frame_count; i++)
        frames[i] = (void *)(uintptr_t)fault->frames[i];
    backtrace_symbols_fd(frames, (int)fault->frame_count, STDERR_FILENO);
}
