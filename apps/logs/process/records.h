/* Turns a chunk into a part: cuts lines, decodes them, joins them into records, and parses those.
 *
 * No text is remembered between chunks. A chunk's last record is stored at once although more of it
 * may follow; the next chunk starts with it again, and if it has grown its row is replaced. So a
 * followed line never waits, and a stack trace is one row wherever reading was interrupted.
 *
 * While a container's cut line waits for its rest, lines of the other stream may come. The cut
 * record is then suspended, and the next chunk starts with it instead of the last record. */
#ifndef LOGS_RECORDS_H
#define LOGS_RECORDS_H

#include "base/part.h"
#include "parse/parse.h"
#include "process/doubts.h"
#include "process/years.h"

#include <iconv.h>

/* Scratch space, kept to be used again. Zero it and set `parser`. */
typedef struct workspace {
    logs_parser *parser;
    iconv_t decoder;
    void *decoder_cleanup;
    encoding decoding; /* what `decoder` is for */
    bytes line;        /* decoded */
    bytes copies[2];   /* the text of two records, if that is not in the window as it is */
    bytes extras;      /* text that follows the window in the part */
    bytes part;
    year_finder years;
    doubts doubts;
} workspace;

/* The part for a CHUNK message, valid until the next call. */
const part *records_make_part(belay_ctx *ctx, workspace *space, const belay_msg *msg);

#endif
