/* Whose turn it is to be read.
 *
 * Families wait in a queue. Within a family the oldest file that is due goes first, and none while
 * the processor has a chunk of it. One gzip file is decompressed at a time, as each takes a process
 * and a window of memory. */
#ifndef LOGS_ROTA_H
#define LOGS_ROTA_H

#include "read/catalog.h"

typedef struct queue {
    family *first, *last;
} queue;

/* All zero is empty. */
typedef struct rota {
    queue due;
    queue parked;    /* their next file is gzip, and another is being decompressed */
    file *unpacking; /* that one; set it to NULL when it is finished */
} rota;

/* Does nothing if the family is waiting already. */
void rota_add(rota *r, family *f, bool front);

/* The file to read next, or NULL. It stays next until its state or its family's changes. */
file *rota_next(rota *r, bool streams_only);

/* Makes `f`, which is next, the file that is decompressed; or parks its family and returns false.
 */
bool rota_unpack(rota *r, file *f);

#endif
