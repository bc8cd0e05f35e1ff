/* An inflater decompresses one gzip file at a time, in a process of its own. INFLATE_ANEW carries a
 * file's first compressed bytes and INFLATE the next; the answer's data is an `inflated`, then the
 * plain bytes. */
#ifndef LOGS_INFLATER_H
#define LOGS_INFLATER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct inflated {
    uint32_t taken;  /* of the compressed bytes; send the rest again */
    bool complete;   /* the file may end here */
    char damage[59]; /* not empty: nothing can follow these plain bytes, and this is why */
} inflated;

#endif
