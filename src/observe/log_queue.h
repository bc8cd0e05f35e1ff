/* A bounded queue of log entries, as a ring of bytes. The caller provides the lock. */
#ifndef BELAY_OBSERVE_LOG_QUEUE_H
#define BELAY_OBSERVE_LOG_QUEUE_H

#include "base/base.h"

#include <time.h>

enum { BELAY__LOG_QUEUE_BYTES = 4 << 20 };

/* An entry whose path and text have been escaped. */
typedef struct belay__log_entry {
    struct timespec time; /* by the wall clock */
    belay_level level;
    uint32_t path_size, text_size; /* without the NUL */
    char path[1024];
    char text[4096];
} belay__log_entry;

typedef struct belay__log_queue {
    char *ring; /* BELAY__LOG_QUEUE_BYTES long */
    size_t head, size;
} belay__log_queue;

/* Adds a copy of `entry`, unless that would leave fewer than `spare` bytes free. */
bool belay__log_queue_push(belay__log_queue *queue, const belay__log_entry *entry, size_t spare);

/* Takes the oldest entry out. False if there is none. */
bool belay__log_queue_pop(belay__log_queue *queue, belay__log_entry *entry);

#endif
