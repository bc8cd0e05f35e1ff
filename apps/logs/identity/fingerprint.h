/* What a file's text says about which log it is. Nothing here touches the file system: the text
 * comes from the view's `read`. */
#ifndef LOGS_FINGERPRINT_H
#define LOGS_FINGERPRINT_H

#include "base/part.h"
#include "identity/names.h"

/* Everything that is known about one file when a decision is made. */
typedef struct file_view file_view;
struct file_view {
    uint64_t inode;
    uint64_t birth_ns; /* 0 if the file system does not tell */
    uint64_t modified_ns;
    uint64_t length; /* of its text, after decompression; 0 if that is not known */
    uint64_t family;
    uint64_t folder; /* a hash of the folder's path */
    uint64_t stem;   /* a hash of its path without an ending such as ".gz" */
    uint64_t source; /* the one that it was last found to hold, or 0 */
    file_role role;
    bool compressed;
    bool deleted; /* it has no name any more, but is still open */

    /* Reads up to `size` bytes of its text, and fewer only at the end. */
    size_t (*read)(const file_view *f, uint64_t position, char *out, size_t size);
    void *user;
    uint64_t handle; /* for `read` to tell files apart by */
};

/* The start of a file's text. */
typedef struct file_head {
    char text[SAMPLE_SIZE];
    size_t size;
    size_t first_size; /* of the first line */
    uint64_t first;    /* as in a mark */
} file_head;

/* How likely it is that a program writes some text a second time. */
typedef struct text_traits {
    bool dated;   /* two or more lines carry a date and a time, so they are written only once */
    bool brief;   /* it has only a few lines or only comments, as a header does */
    bool repeats; /* its first line comes again */
} text_traits;

/* Whether the line carries a date and a time. */
bool fingerprint_is_dated(const char *line, const char *end);

text_traits fingerprint_traits(const char *text, size_t size);

/* The traits of the SAMPLE_SIZE bytes before `position`. */
text_traits fingerprint_traits_at(const file_view *f, uint64_t position);

void fingerprint_read_head(const file_view *f, file_head *head);

/* Whether the head is that of the mark's source. The file must reach at least as far as the mark
 * or SAMPLE_SIZE. */
bool fingerprint_head_fits(const file_head *head, const mark *m);

/* Whether the SAMPLE_SIZE bytes before `position` are those that the mark ends with. */
bool fingerprint_tail_fits(const file_view *f, uint64_t position, const mark *m);

/* Whether the file begins with all that the mark stands for, as far as its hashes can tell. */
bool fingerprint_contains(const file_view *f, const mark *m);

/* Whether the `size` bytes before `a_end` in one file are those before `b_end` in the other. Only
 * the first and the last SAMPLE_SIZE bytes are compared. */
bool fingerprint_same_text(const file_view *a, uint64_t a_end, const file_view *b, uint64_t b_end,
                           uint64_t size);

/* What a file has of the last lines that a mark stands for, wherever an edit has moved them. */
typedef struct ending_search {
    uint64_t end;    /* where they end, if there is exactly one such place; otherwise 0 */
    bool seen;       /* the very last line is there */
    bool dated_line; /* and it is dated */
} ending_search;

/* Reads about twice as much as the mark's position at most. */
ending_search fingerprint_find_ending(const file_view *f, const mark *m);

/* Whether both files have the same dated line before the last one that ends at `end` in `a`. */
bool fingerprint_same_up_to_last_line(const file_view *a, const file_view *b, uint64_t end);

/* Moves `m` to `position` of the file, with no record open. False if the file is shorter. */
bool fingerprint_move_mark(const file_view *f, mark *m, uint64_t position);

#endif
