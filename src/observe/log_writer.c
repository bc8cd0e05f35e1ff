/* See log_writer.h. The mutex is never held while the sink runs. Waiting for the thread takes no
 * lock at all, so that the crash handler can do it. Atomics without an explicit order are
 * sequentially consistent, which the list of writers relies on. */
#include "observe/log_writer.h"

#include "base/error.h"
#include "base/escape.h"
#include "observe/log_queue.h"
#include "observe/log_stderr.h"
#include "os/fault.h"
#include "os/sync.h"
#include "os/thread.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define REPORT_DELAY_NS (1000 * BELAY__NS_PER_MS)

/* Below this, a thread that merely waits for a core would be taken for a blocked one. */
#define PATIENCE_MIN_NS (250 * BELAY__NS_PER_MS)

/* The room in the queue that errors leave for reports of drops, and other entries for errors. */
enum { SPARE_FOR_REPORTS = 4096, SPARE_FOR_ERRORS = BELAY__LOG_QUEUE_BYTES / 4 };

struct belay__log_writer {
    belay_config config;
    pid_t pid; /* the process that has the thread; 0 if there is no thread */
    pthread_t thread;
    belay__parker parker; /* where the thread sleeps */
    _Atomic unsigned refcount;
    belay__log_writer *_Atomic next; /* in the list of writers */

    _Atomic uint64_t queued, written, dropped; /* entries so far */
    _Atomic uint64_t sink_entered_ns;          /* 0 while the thread is not in the sink */
    _Atomic bool report_wanted; /* asks the thread to report drops now; it clears this after */

    pthread_mutex_t mutex; /* guards the rest */
    belay__log_queue queue;
    uint64_t over_limit, over_capacity; /* drops that have not been reported */
    uint64_t report_due_ns;             /* BELAY__NEVER while there are none */
    bool closed;
};

/* == Entries == */

static void compose(belay__log_entry *entry, belay_level level, const char *path, const char *text)
{
    (void)timespec_get(&entry->time, TIME_UTC);
    entry->level = level;
    entry->path_size =
        (uint32_t)belay__escape_into(entry->path, sizeof entry->path, path, BELAY__IN_LOG);
    entry->text_size =
        (uint32_t)belay__escape_into(entry->text, sizeof entry->text, text, BELAY__IN_LOG);
}

static void call_sink(const belay__log_writer *writer, const belay__log_entry *entry)
{
    if (writer->config.on_log)
        writer->config.on_log(writer->config.user, entry->level, entry->path, entry->text);
    else
        belay__log_to_stderr(entry);
}

/* Queues an entry, or without a thread gives it to the sink. The caller holds the mutex, which is
 * dropped around the sink. False if the queue has too little room. */
static bool submit(belay__log_writer *writer, const belay__log_entry *entry, size_t spare)
{
    if (!writer->pid) {
        pthread_mutex_unlock(&writer->mutex);
        call_sink(writer, entry);
        pthread_mutex_lock(&writer->mutex);
        return true;
    }
    if (!belay__log_queue_push(&writer->queue, entry, spare))
        return false;
    writer->queued++;
    return true;
}

static void wake(belay__log_writer *writer)
{
    belay__parker_wake(belay__parker_unpark(&writer->parker));
}

/* == Drops. The caller holds the mutex. == */

/* Returns whether it is the first drop since the last report. */
static bool count_drop(belay__log_writer *writer, uint64_t *count, uint64_t now_ns)
{
    ++*count;
    writer->dropped++;
    if (writer->report_due_ns != BELAY__NEVER)
        return false;
    writer->report_due_ns = belay__later(now_ns, REPORT_DELAY_NS);
    return true;
}

static void report(belay__log_writer *writer, uint64_t *unreported, const char *why)
{
    uint64_t count = *unreported;
    if (!count)
        return;
    char text[128];
    (void)snprintf(text, sizeof text, "%" PRIu64 " log entries were left out, %s", count, why);
    belay_level threshold = writer->config.log_level;
    belay__log_entry entry;
    compose(&entry, threshold > BELAY_WARN ? threshold : BELAY_WARN, "/", text);
    *unreported = 0;
    if (!submit(writer, &entry, 0)) {
        *unreported = count;
        writer->report_due_ns = 0;
    }
}

static void report_if_due(belay__log_writer *writer, uint64_t now_ns)
{
    if (now_ns < writer->report_due_ns)
        return;
    writer->report_due_ns = BELAY__NEVER;
    char past[32];
    (void)snprintf(past, sizeof past, "past %" PRIu32 " a second", writer->config.log_per_second);
    report(writer, &writer->over_limit, past);
    report(writer, &writer->over_capacity, "as the log was not written fast enough");
}

/* == The thread == */

static void *run(void *argument)
{
    belay__log_writer *writer = argument;
    belay__thread_name("belay-log");
    belay__faults_register_thread();
    belay__log_entry entry;
    pthread_mutex_lock(&writer->mutex);
    while (!writer->closed) {
        uint64_t now_ns = belay__clock_ns();
        bool wanted = writer->report_wanted;
        report_if_due(writer, wanted ? BELAY__NEVER : now_ns);
        if (wanted)
            writer->report_wanted = false;
        bool has_entry = belay__log_queue_pop(&writer->queue, &entry);
        uint64_t due_ns = writer->report_due_ns;
        writer->sink_entered_ns = has_entry ? now_ns : 0;
        pthread_mutex_unlock(&writer->mutex);
        if (has_entry) {
            call_sink(writer, &entry);
            writer->sink_entered_ns = 0;
            writer->written++;
        } else {
            belay__parker_park(&writer->parker, due_ns);
        }
        pthread_mutex_lock(&writer->mutex);
    }
    pthread_mutex_unlock(&writer->mutex);
    belay__log_writer_release(writer);
    return NULL;
}

/* == Waiting for the thread. All of this is safe in a signal handler. == */

static void sleep_briefly(void)
{
    belay__parker never_woken = 0;
    belay__parker_park(&never_woken, belay__clock_ns() + BELAY__NS_PER_MS / 10);
}

/* False without a thread, in the child of a fork(), and for the thread itself. */
static bool can_wait(const belay__log_writer *writer)
{
    return writer->pid && writer->pid == getpid() && !pthread_equal(writer->thread, pthread_self());
}

/* Waits until the thread has written what is queued, and `with_report` a report of drops too.
 * False if it gave up. A thread can also be blocked outside the sink, by a mutex that a crashed
 * thread holds, so the time since its last progress counts as well. */
static bool await_thread(belay__log_writer *writer, bool with_report, uint64_t timeout_ns)
{
    uint64_t patience_ns = belay__ms_to_ns(writer->config.stuck_ms);
    patience_ns = patience_ns > PATIENCE_MIN_NS ? patience_ns : PATIENCE_MIN_NS;
    uint64_t began_ns = belay__clock_ns(), progress_ns = began_ns;
    uint64_t goal = writer->queued, written = writer->written;
    if (with_report) {
        writer->report_wanted = true;
        wake(writer);
    }
    for (;; sleep_briefly()) {
        uint64_t now_ns = belay__clock_ns();
        if (with_report && !writer->report_wanted) {
            with_report = false;
            goal = writer->queued;
        }
        if (written != writer->written) {
            written = writer->written;
            progress_ns = now_ns;
        }
        if (!with_report && written >= goal)
            return true;
        uint64_t entered_ns = writer->sink_entered_ns;
        if (now_ns >= belay__later(entered_ns ? entered_ns : progress_ns, patience_ns) ||
            now_ns >= belay__later(began_ns, timeout_ns))
            return false;
    }
}

/* == The list of the process's writers that have a thread, for exit() and the crash handler == */

static struct {
    pthread_mutex_t mutex; /* among those who change the list */
    belay__log_writer *_Atomic first;
    _Atomic unsigned readers; /* a writer that has left the list stays in use until this is 0 */
    bool flushes_at_exit;
} writers = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void belay__log_writers_flush(void)
{
    writers.readers++;
    for (belay__log_writer *each = writers.first; each; each = each->next)
        if (can_wait(each))
            await_thread(each, true, BELAY__NEVER);
    writers.readers--;
}

static void list_add(belay__log_writer *writer)
{
    pthread_mutex_lock(&writers.mutex);
    if (!writers.flushes_at_exit)
        writers.flushes_at_exit = atexit(belay__log_writers_flush) == 0;
    writer->next = writers.first;
    writers.first = writer;
    pthread_mutex_unlock(&writers.mutex);
}

static void list_remove(belay__log_writer *writer)
{
    pthread_mutex_lock(&writers.mutex);
    belay__log_writer *_Atomic *link = &writers.first;
    while (*link != writer)
        link = &(*link)->next;
    *link = writer->next;
    pthread_mutex_unlock(&writers.mutex);
    while (writers.readers)
        sleep_briefly();
}

/* == The interface == */

belay_err belay__log_writer_open(const belay_config *config, belay__log_writer **out)
{
    bool threaded = !config->seed;
    belay__log_writer *writer = malloc(sizeof *writer + (threaded ? BELAY__LOG_QUEUE_BYTES : 0));
    if (!writer)
        return belay__no_memory();
    *writer = (belay__log_writer){
        .config = *config,
        .pid = threaded ? getpid() : 0,
        .refcount = threaded ? 2 : 1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .queue.ring = (char *)(writer + 1),
        .report_due_ns = BELAY__NEVER,
    };
    if (threaded) {
        belay_err err = belay__thread_start(&writer->thread, run, writer);
        if (err) {
            free(writer);
            return err;
        }
        list_add(writer);
    }
    *out = writer;
    return BELAY_OK;
}

void belay__log_writer_add(belay__log_writer *writer, belay_level level, const char *path,
                           const char *text, uint64_t now_ns)
{
    belay__log_entry entry;
    compose(&entry, level, path, text);
    pthread_mutex_lock(&writer->mutex);
    if (!writer->closed) {
        report_if_due(writer, now_ns);
        if (!submit(writer, &entry, level == BELAY_ERROR ? SPARE_FOR_REPORTS : SPARE_FOR_ERRORS))
            count_drop(writer, &writer->over_capacity, now_ns);
    }
    pthread_mutex_unlock(&writer->mutex);
    wake(writer);
}

void belay__log_writer_skip(belay__log_writer *writer, uint64_t now_ns)
{
    pthread_mutex_lock(&writer->mutex);
    bool is_first = count_drop(writer, &writer->over_limit, now_ns);
    pthread_mutex_unlock(&writer->mutex);
    if (is_first)
        wake(writer);
}

uint64_t belay__log_writer_dropped(const belay__log_writer *writer)
{
    return writer->dropped;
}

void belay__log_writer_flush(belay__log_writer *writer, uint64_t now_ns, uint64_t timeout_ns)
{
    if (!writer->pid) {
        pthread_mutex_lock(&writer->mutex);
        report_if_due(writer, now_ns);
        pthread_mutex_unlock(&writer->mutex);
    } else if (writer->written != writer->queued && can_wait(writer)) {
        await_thread(writer, false, timeout_ns);
    }
}

void belay__log_writer_close(belay__log_writer *writer)
{
    bool has_thread = can_wait(writer);
    if (has_thread)
        await_thread(writer, true, BELAY__NEVER);
    pthread_mutex_lock(&writer->mutex);
    if (!writer->pid)
        report_if_due(writer, BELAY__NEVER);
    writer->closed = true;
    /* What is still queued is given up, so the thread has at most one entry left to write. */
    for (belay__log_entry entry; belay__log_queue_pop(&writer->queue, &entry);)
        writer->queued--;
    pthread_mutex_unlock(&writer->mutex);
    if (writer->pid)
        list_remove(writer);
    if (!has_thread)
        return;
    wake(writer);
    if (await_thread(writer, false, BELAY__NEVER))
        pthread_join(writer->thread, NULL);
    else
        pthread_detach(writer->thread);
}

void belay__log_writer_release(belay__log_writer *writer)
{
    if (--writer->refcount == 0)
        free(writer);
}
