/* Writes users' text into other formats so that it stays text. */
#ifndef BELAY_BASE_ESCAPE_H
#define BELAY_BASE_ESCAPE_H

#include <belay.h>

#include <stdio.h>

typedef enum belay__quoting {
    BELAY__IN_LINE,  /* of plain text */
    BELAY__IN_HELP,  /* of a Prometheus metric */
    BELAY__IN_LABEL, /* ... and between the quotes of its label */
    BELAY__IN_DOT,   /* between the quotes of a Graphviz label */
} belay__quoting;

/* How many bytes the character at `text` has; 0 if they are not UTF-8. */
BELAY_API size_t belay__utf8_size(const char *text);

/* Writes `text` so that whoever reads the format sees it as it is, except that control characters
 * and bytes that are not UTF-8 read \xNN. Returns how many characters they see. */
BELAY_API size_t belay__escape(FILE *out, const char *text, belay__quoting quoting);

#endif
