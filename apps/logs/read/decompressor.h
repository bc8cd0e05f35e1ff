/* A decompressor decodes one file at a time, in a process of its own. DECOMPRESS_FIRST carries a
 * file's first compressed bytes and DECOMPRESS the next: SIGNATURE_MAX or more, unless the file has
 * no more. The answer's data is a `decompressed`, then the plain bytes. */
#ifndef LOGS_DECOMPRESSOR_H
#define LOGS_DECOMPRESSOR_H

#include <stdbool.h>
#include <stdint.h>

typedef struct decompressed {
    uint32_t taken;  /* of the compressed bytes; send the rest again */
    bool complete;   /* the file may end here */
    bool foreign;    /* it does end here, as the bytes that follow are not compressed data */
    char damage[58]; /* not empty: nothing can follow these plain bytes, and this is why */
} decompressed;

#endif
