/* An outbox reader hands out the batches that wait in one fallback database's outbox. It is an
 * actor of its own so that an outage there is its failure, and not that of the writer who asks. */
#ifndef LOGS_OUTBOX_READER_H
#define LOGS_OUTBOX_READER_H

#include <stdbool.h>
#include <stdint.h>

/* FETCH asks for the next batch. The answer has the batch's number, or no buffer after the last. */
typedef struct fetch {
    uint64_t after;
    bool delivered; /* the batch numbered `after` can go */
} fetch;

#endif
