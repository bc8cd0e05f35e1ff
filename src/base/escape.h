/* Writes users' text into other formats so that it stays text. Whoever reads the format sees the
 * text as it is, except that control characters and bytes that are not UTF-8 read \xNN. */
#ifndef BELAY_BASE_ESCAPE_H
#define BELAY_BASE_ESCAPE_H

#include <belay.h>

#include <stdio.h>

/* Each of the last three also quotes what the one before it does. */
typedef enum belay__quoting {
    BELAY__IN_LOG,   /* a log entry, where a line break reads \n */
    BELAY__IN_LINE,  /* a line of plain text */
    BELAY__IN_HELP,  /* the help of a Prometheus metric */
    BELAY__IN_LABEL, /* between the quotes of a Prometheus label */
    BELAY__IN_DOT,   /* between the quotes of a Graphviz label */
} belay__quoting;

/* One byte of text becomes at most this many. */
enum { BELAY__ESCAPE_GROWTH = 5 };

/* How many bytes the character at `text` has; 0 if they are not UTF-8. */
BELAY_API size_t belay__utf8_size(const char *text);

/* Escapes as many whole characters of `text` as fit in `room` bytes with a NUL after them, and
 * returns the length of the result. `room` is at least 1. Safe in a signal handler. */
BELAY_API size_t belay__escape_into(char *out, size_t room, const char *text,
                                    belay__quoting quoting);

/* Escapes `text` into a stream, and returns how many characters its reader sees. */
BELAY_API size_t belay__escape(FILE *out, const char *text, belay__quoting quoting);

#endif
