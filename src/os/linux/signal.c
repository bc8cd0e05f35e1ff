#include "os/signal.h"

#include "base/error.h"
#include "os/poller.h"
#include "os/sync.h"
#include "os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct catcher {
    unsigned users;
    struct sigaction before;
    _Atomic int flag; /* one more than the descriptor, so that zero is none */
    _Atomic unsigned arrivals;
    _Atomic unsigned handlers; /* running now, and so perhaps about to raise `flag` */
} catchers[NSIG];

/* All sequentially consistent: release() must see the handler, or the handler a zero flag. */
static void on_signal(int signo)
{
    struct catcher *catcher = &catchers[signo];
    int saved_errno = errno;
    catcher->handlers++;
    catcher->arrivals++;
    int flag = catcher->flag;
    if (flag)
        belay__wakefd_set(flag - 1);
    catcher->handlers--;
    errno = saved_errno;
}

static void release(int signo)
{
    struct catcher *catcher = &catchers[signo];
    if (--catcher->users > 0)
        return;
    sigaction(signo, &catcher->before, NULL);
    int flag = atomic_exchange(&catcher->flag, 0);
    while (catcher->handlers)
        belay__thread_yield();
    belay__close(flag - 1);
}

static int acquire(int signo)
{
    struct catcher *catcher = &catchers[signo];
    if (catcher->users == 0) {
        struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        int flag = belay__wakefd_open();
        catcher->flag = flag + 1;
        if (flag < 0 || sigaction(signo, &action, &catcher->before) < 0) {
            belay__close(flag);
            return -1;
        }
    }
    catcher->users++;
    int fd = fcntl(catcher->flag - 1, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        release(signo);
    return fd;
}

belay_err belay__signal_open(int signo, int *fd, unsigned *count)
{
    if (signo <= 0 || signo >= NSIG || signo == SIGKILL || signo == SIGSTOP || signo == SIGSEGV ||
        signo == SIGBUS || signo == SIGFPE || signo == SIGILL)
        return belay__error(BELAY_EINVAL, "signo: %d cannot become a message", signo);
    pthread_mutex_lock(&mutex);
    *count = catchers[signo].arrivals;
    *fd = acquire(signo);
    belay_err err = *fd < 0 ? belay__system_error("cannot catch the signal") : BELAY_OK;
    pthread_mutex_unlock(&mutex);
    return err;
}

void belay__signal_close(int signo, int fd)
{
    belay__close(fd);
    pthread_mutex_lock(&mutex);
    release(signo);
    pthread_mutex_unlock(&mutex);
}

unsigned belay__signal_count(int signo)
{
    return catchers[signo].arrivals;
}
