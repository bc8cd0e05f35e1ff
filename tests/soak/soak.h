/* The parts of the soak, which main.c describes. */
#ifndef SOAK_SOAK_H
#define SOAK_SOAK_H

#include <belay.h>

#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Ends the soak from any thread, unless `condition` holds. The rest is a printf format. */
#define REQUIRE(condition, ...)                                                                    \
    ((condition) ? (void)0 : (fprintf(stderr, "belay-soak: " __VA_ARGS__), _Exit(1)))
#define CHECK(call) REQUIRE((call) == BELAY_OK, "%s: %s\n", #call, belay_last_error())

enum { PATIENCE_MS = 60000, TEXT_BYTES = 100 };

/* == crew.c: the actors == */

enum { JOB = 1, DONE };

/* What a job tells its worker to do. Each after WORK fails the turn. */
typedef enum task { WORK, RESUME, RESTART, RETRY, SEGFAULT, ABORT, EXIT, KILL } task;

typedef struct job {
    uint64_t id;
    task task;
} job;

BELAY_MESSAGE(job, JOB, job);
BELAY_MESSAGE(done, DONE, job);

/* Does each job as its task says, and answers with DONE. */
belay_props crew_worker(belay_placement placement, belay_ref quarantine);

/* Answers each job from a timer. Its argument is the ref that gets the answers. */
extern const belay_props crew_sleeper;

/* Asks the ref that is its argument to do each job, and passes the answer on. */
extern const belay_props crew_broker;

/* == service.c and clients.c: connections and entities == */
/* A service has its store in the file `stem`.db, and listens on the abstract socket `stem`. */

void service_start(belay_system *system, belay_ctx *ctx, const char *stem);

/* Writes more than the 8 MiB that SQLite caches. The rounds would take minutes to fill that cache,
 * which would look like a leak. */
void service_fill_cache(belay_ctx *ctx);

/* Uses the service through several connections, which end in different ways. Returns how many
 * failures that causes. */
uint64_t clients_visit(const char *stem, uint64_t round);

/* Starts the service in a process of its own, checks what has survived of the previous one, and
 * kills it with requests in flight. */
void clients_kill_process(const char *stem, uint64_t round);

/* == ledger.c: how each job ends == */

typedef enum ending { HANDLED = 1, FAILED, DEAD_LETTER } ending;

enum { ROUND_JOBS_MAX = 4096 };

/* Gives the id of a new job, which must end as `expected`. */
uint64_t ledger_open(ending expected);

/* Records the end of a job, from any thread. */
void ledger_settle(uint64_t id, ending actual);

/* Requires that all jobs have ended. */
void ledger_close_round(void);

uint64_t ledger_total(ending how);

/* == footprint.c: what the program holds, with all its child processes == */

enum { HEAP_KIB, RESIDENT_KIB, THREADS, DESCRIPTORS, PROCESSES, MEASURES };

typedef struct footprint {
    size_t of[MEASURES];
} footprint;

footprint footprint_take(void);

/* == scrape.c == */

/* Fetches a document from the monitor on this loopback port, and requires that it is served. */
void scrape(uint16_t port, const char *path);

#endif
