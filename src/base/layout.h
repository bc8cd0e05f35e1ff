/* Reads option structs from callers that were compiled with an older or newer header. */
#ifndef BELAY_BASE_LAYOUT_H
#define BELAY_BASE_LAYOUT_H

#include "base/base.h"

/* Where BELAY_LAYOUT keeps each struct's size. */
typedef enum belay__option {
    BELAY__PROPS = 0,
    BELAY__STRATEGY = 16,
    BELAY__RULE = 32,
    BELAY__CONFIG = 48,
} belay__option;

static inline size_t belay__layout_size(uint64_t layout, belay__option option)
{
    return layout >> option & 0xffff;
}

/* Copies between two releases of one struct. Fields that `from` lacks are zero. */
static inline void belay__layout_copy(void *to, size_t to_size, const void *from, size_t from_size)
{
    memset(to, 0, to_size);
    memcpy(to, from, from_size < to_size ? from_size : to_size);
}

/* Copies the caller's struct into ours. Fields that it lacks are zero.
 * Errors: BELAY_EINVAL if it sets fields that this library lacks. */
BELAY_API belay_err belay__layout_read(void *ours, size_t our_size, const void *theirs,
                                       size_t their_size, const char *name);

#endif
