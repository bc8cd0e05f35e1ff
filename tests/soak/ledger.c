/* Checks that each job ends once, in the way that was expected, and within its round. */
#include "soak.h"

#include <inttypes.h>
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t first_id = 1, next_id = 1; /* of this round */
static ending awaited[ROUND_JOBS_MAX];     /* zero once the job has ended */
static uint64_t totals[DEAD_LETTER + 1];

static const char *const names[] = {"nothing", "a reply", "a failure", "a dead letter"};

uint64_t ledger_open(ending expected)
{
    pthread_mutex_lock(&mutex);
    uint64_t id = next_id++;
    REQUIRE(id - first_id < ROUND_JOBS_MAX, "a round has too many jobs\n");
    awaited[id - first_id] = expected;
    pthread_mutex_unlock(&mutex);
    return id;
}

void ledger_settle(uint64_t id, ending actual)
{
    pthread_mutex_lock(&mutex);
    ending expected = id >= first_id && id < next_id ? awaited[id - first_id] : 0;
    REQUIRE(actual == expected, "job %" PRIu64 ": expected %s, got %s\n", id, names[expected],
            names[actual]);
    awaited[id - first_id] = 0;
    totals[actual]++;
    pthread_mutex_unlock(&mutex);
}

void ledger_close_round(void)
{
    pthread_mutex_lock(&mutex);
    for (uint64_t id = first_id; id < next_id; id++)
        REQUIRE(!awaited[id - first_id], "job %" PRIu64 " never ended in %s\n", id,
                names[awaited[id - first_id]]);
    first_id = next_id;
    pthread_mutex_unlock(&mutex);
}

uint64_t ledger_total(ending how)
{
    pthread_mutex_lock(&mutex);
    uint64_t total = totals[how];
    pthread_mutex_unlock(&mutex);
    return total;
}
