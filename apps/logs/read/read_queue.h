/* Whose turn it is to be read.
 *
 * Families wait in a queue. Within a family the oldest file that is due goes first, and none while
 * the processor has a chunk of it. One archive is decompressed at a time, as each takes a process
 * and a window of memory. */
#ifndef LOGS_READ_QUEUE_H
#define LOGS_READ_QUEUE_H

#include "read/catalog.h"

typedef struct family_list {
    family *first, *last;
} family_list;

/* All zero is empty. */
typedef struct read_queue {
    family_list due;
    family_list parked;  /* their next file is an archive, and another is being decompressed */
    family_list paused;  /* their next file is being changed, and waits for the next scan */
    file *decompressing; /* that one; set it to NULL when it is finished */
} read_queue;

/* Does nothing if the family is waiting already. */
void read_queue_add(read_queue *r, family *f, bool front);

/* The file to read next, or NULL. It stays next until its state or its family's changes. */
file *read_queue_next(read_queue *r, bool streams_only);

/* Sets the family of the next file aside until read_queue_resume(). */
void read_queue_pause(read_queue *r);
void read_queue_resume(read_queue *r);

/* Makes `f`, which is next, the file that is decompressed; or parks its family and returns false.
 */
bool read_queue_claim_decompressor(read_queue *r, file *f);

#endif
