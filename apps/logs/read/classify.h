/* Tells text from binary data, by a sample of it. */
#ifndef LOGS_CLASSIFY_H
#define LOGS_CLASSIFY_H

#include <stdbool.h>
#include <stddef.h>

typedef enum text_class {
    CLASS_TEXT,
    CLASS_FRAGMENT, /* a few printable bytes beside a hole, which are no line yet */
    CLASS_BINARY,
    CLASS_WIDE, /* UTF-16 or UTF-32 without a byte-order mark */
} text_class;

/* `after_hole` says that a hole comes just before the sample. */
text_class classify_sample(const char *sample, size_t size, bool after_hole);

/* Whether the sample is lines of text and nothing else. */
bool classify_is_clean(const char *sample, size_t size);

/* Whether it has several CRs and no LF, as text from the classic Mac OS does. */
bool classify_ends_lines_with_cr(const char *sample, size_t size);

/* The name of a format that may hold logs but cannot be read, if the file starts like one. */
const char *classify_container(const char *head, size_t size);

#endif
