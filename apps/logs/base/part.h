/* What flows down the pipeline: a chunk of a log becomes a part, and parts make a batch.
 *
 * A source is one generation of a log, under whatever names it has had. Its mark says how much of
 * it is stored, and holds what identity/identity.h needs to recognise it. A part carries the bytes
 * that its rows came from, so a database can check that the part continues what it has, at any
 * position inside the part. That makes storing a part idempotent, which is what retries, failover
 * and a second copy of the tool rely on.
 *
 * Batches are kept in a fallback database's outbox: a change of layout needs a new
 * BATCH_LAYOUT, and a conversion in store/outbox_reader.c. */
#ifndef LOGS_PART_H
#define LOGS_PART_H

#include "base/bytes.h"
#include "base/encoding.h"

enum {
    SAMPLE_SIZE = 4 * KIB, /* how much of a log's head and tail its mark hashes */
    RECORD_MAX = MIB,      /* a longer line is rejected, and a longer record is cut between lines */
    ENDING_LINES = 3,
    ENDING_SIZE_MAX = KIB, /* how much of its last lines a mark hashes apart from the tail */
    HOLE_MIN = 16, /* so many NULs in a row are no text, but left by a truncation or reserved */
    BATCH_LAYOUT = 2,
};

/* What a source's file was when it was last seen. The numbers are stored. */
typedef enum source_state {
    SOURCE_UNKNOWN,  /* schema 1 did not record it */
    SOURCE_LIVE,     /* under the name that its program writes to */
    SOURCE_ROTATED,  /* under another name */
    SOURCE_ARCHIVED, /* compressed, and read to its end */
    SOURCE_MISSING,  /* it was live, and then could not be found */
    SOURCE_COPY,     /* a copy of the start of another source, which has the rows */
    SOURCE_EXPIRED,  /* it was read to its end, and its file is deleted or out of sight */
} source_state;

/* How far a source has come. Every member is a column of the table `sources`. */
typedef struct mark {
    uint64_t source;
    uint64_t position;    /* all before it is stored */
    uint64_t last;        /* where reading resumes: the last record, if it may still grow */
    uint64_t skipping;    /* 1 if `position` is in the rest of an overlong line */
    uint64_t first;       /* hash of the first line, as far as `head` has it */
    uint64_t head;        /* hash of the first SAMPLE_SIZE bytes before `position` */
    uint64_t tail;        /* hash of the last SAMPLE_SIZE bytes before `position` */
    uint64_t family;      /* hash of the path that it has while it is being written */
    uint64_t inode;       /* of its home: the file that it was last seen in */
    uint64_t modified_ns; /* of the file that it was last read from */
    uint64_t since_ns;    /* the family's files up to this time were rotated before we watched it */

    /* These are 0 in marks that schema 1 stored. */
    uint64_t birth_ns;     /* of its home, or 0 if the file system does not tell */
    uint64_t state;        /* a source_state */
    uint64_t live_from_ns; /* the first modification time that it was seen with while live, or 0 */
    uint64_t live_to_ns;   /* the last such time */
    uint64_t ending;       /* hash of its last lines, to find them again after an edit */
} mark;

enum { MARK_NUMBERS = sizeof(mark) / sizeof(uint64_t) };

/* A list of marks has each one followed by its source's path, padded with 1 to 8 NULs to a multiple
 * of 8 bytes. Returns the mark after `previous`, the first for NULL, or NULL after the last. */
const mark *mark_list_next(const belay_buffer *list, const mark *previous);

/* Where a record is stored. */
typedef struct place {
    uint64_t source;
    uint64_t position;
} place;

/* Bytes of a source, for the processor. The message's buffer holds `prelude_size` bytes, then the
 * window, which starts SAMPLE_SIZE before `from.last` if it can. The message's data is this struct,
 * then the file's name and its real path, each with a NUL. */
typedef struct chunk {
    mark from;
    uint64_t base;         /* the window's position */
    place prelude;         /* the last record of the file that was rotated away before this one */
    uint32_t prelude_size; /* 0 unless the window's first lines might continue that record */
    bool final;            /* nothing follows the window, so a last line needs no newline */
    bool stream;           /* it cannot be read again */
    bool piece;            /* the bisector cut it from a chunk that failed */
    encoding encoding;
    char blame[200]; /* not empty: the new bytes are rejected unparsed, for this cause */
} chunk;

/* Some of a part's text. */
typedef struct slice {
    uint32_t at; /* SLICE_NULL for SQL NULL */
    uint32_t size;
} slice;

#define SLICE_NULL UINT32_MAX

enum {
    ROW_TIME,
    ROW_LEVEL,
    ROW_HOST,
    ROW_APP,
    ROW_MESSAGE,
    ROW_FIELDS,
    ROW_RAW,
    ROW_CAUSE,
    ROW_TEXTS
};

/* One record. It goes to `rejects` if it has a cause. */
typedef struct row {
    uint64_t start;
    uint64_t end; /* of its text, without the line end */
    int64_t time_us;
    int32_t pid;
    uint32_t escaped;
    slice texts[ROW_TEXTS];
} row;

/* This struct, then its rows in order, then its text: the window, and what the rows add to it.
 * The first row may start before `from`: it is then the last one of an earlier part, read again.
 *
 * A bare part has neither rows nor a window. It records a change in the mark alone, or that the
 * bytes from `from` to the mark make no rows. */
typedef struct part {
    uint64_t size; /* of all that; a multiple of 8 */
    uint64_t from;
    mark to;
    uint64_t base;
    uint64_t nuls;   /* skipped */
    place prelude;   /* if `source` is not 0, the first row takes the place of this record */
    uint32_t stream; /* 1 if it cannot be read again */
    uint32_t row_count;
    slice file; /* each is followed by a NUL */
    slice real_path;
} part;

static inline const row *part_rows(const part *p)
{
    return (const row *)(p + 1);
}

static inline const char *part_text(const part *p)
{
    return (const char *)(part_rows(p) + p->row_count);
}

static inline bool part_is_bare(const part *p)
{
    return p->base == p->to.position;
}

/* The batch's part after `previous`, the first for NULL, or NULL after the last. */
const part *batch_next(const belay_buffer *batch, const part *previous);

/* Whether every size and offset in these parts is in bounds. They come from another process or a
 * database, so nothing else may read them before this has. */
bool batch_is_sound(const void *data, size_t size);

/* How much of a log's head `first` hashes. */
size_t first_line_size(const char *head, size_t size);

/* Where the last `count` lines of the text start. `size` is just past a newline. */
size_t ending_start(const char *text, size_t size, int count);

/* The hash of its last ENDING_LINES lines, as in a mark. What follows the text's last newline is
 * left out. */
uint64_t ending_hash(const char *text, size_t size);

/* Whether the text, which ends in a newline, has the same last line as the one that was hashed. */
bool ending_has_last_line(uint64_t ending, const char *text, size_t size);

/* Moves `m` forward to `position`, given the source's bytes from `base` on. */
void mark_advance(mark *m, uint64_t position, const char *window, uint64_t base);

/* The mark of the part's source at `position`, between `from` and `to`, with no record open. */
mark part_mark_at(const part *p, uint64_t position);

/* Where the SAMPLE_SIZE bytes before `position` start. */
static inline uint64_t tail_start(uint64_t position)
{
    return position - LESSER(position, SAMPLE_SIZE);
}

#endif
