/* The names of message types: the runtime's own, and those that the user has given. */
#ifndef BELAY_OBSERVE_TYPE_NAMES_H
#define BELAY_OBSERVE_TYPE_NAMES_H

#include "base/base.h"

/* NULL if the type has no name. Safe in a signal handler. */
BELAY_API const char *belay__name_of_type(const char *const *names, size_t count, uint32_t type);

/* The same, with the names in a system's settings. */
static inline const char *belay__type_name_in(const belay_config *config, uint32_t type)
{
    return belay__name_of_type(config->type_names, config->type_name_count, type);
}

/* Room for a type's number as text. */
typedef struct belay__type_digits {
    char text[sizeof "4294967295"];
} belay__type_digits;

/* The type's name, or else its number, which is written to `digits`. */
const char *belay__type_text(const belay_config *config, uint32_t type, belay__type_digits *digits);

#endif
