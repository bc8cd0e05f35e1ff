/* The memory of a result of belay/inspect.h: many pieces, which are freed together through the
 * first. Lack of memory is remembered, so a builder need only stop at a NULL and ask at the end. */
#ifndef BELAY_INSPECT_RESULT_H
#define BELAY_INSPECT_RESULT_H

#include "base/base.h"

/* A zeroed result of `size` bytes, or NULL. */
void *belay__result_create(const belay__allocator *allocator, size_t size);

/* A further zeroed piece, or NULL. */
void *belay__result_add(void *result, size_t size);

/* A copy of `size` bytes with a NUL after them; "" when memory has run out. */
const char *belay__result_text(void *result, const char *text, size_t size);

/* Frees the result if it lacks a piece. Errors: BELAY_ENOMEM. */
belay_err belay__result_check(void *result);

#endif
