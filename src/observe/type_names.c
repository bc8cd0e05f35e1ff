#include "observe/type_names.h"

#include <inttypes.h>
#include <stdio.h>

const char *belay__name_of_type(const char *const *names, size_t count, uint32_t type)
{
    static const char *const reserved[] = {
        "BELAY_RESERVED",  "BELAY_POISON",    "BELAY_KILL",         "BELAY_TERMINATED",
        "BELAY_RESTARTED", "BELAY_STARTED",   "BELAY_TICK",         "BELAY_READY",
        "BELAY_SIGNAL",    "BELAY_NO_REPLY",  "BELAY_QUARANTINED",  "BELAY_DRAINING",
        "BELAY_ACCEPTED",  "BELAY_CONNECTED", "BELAY_FRAME",        "BELAY_STDERR",
        "BELAY_EOF",       "BELAY_EXITED",    "BELAY_DISCONNECTED",
    };
    _Static_assert(sizeof reserved / sizeof *reserved == BELAY_DISCONNECTED - BELAY_RESERVED + 1,
                   "each of the runtime's types has a name");
    if (type >= BELAY_RESERVED && type <= BELAY_DISCONNECTED)
        return reserved[type - BELAY_RESERVED];
    return type < count ? names[type] : NULL;
}

const char *belay__type_text(const belay_config *config, uint32_t type, belay__type_digits *digits)
{
    const char *name = belay__type_name_in(config, type);
    if (name)
        return name;
    (void)snprintf(digits->text, sizeof digits->text, "%" PRIu32, type);
    return digits->text;
}
