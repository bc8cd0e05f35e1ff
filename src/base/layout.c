#include "base/layout.h"

#include "base/error.h"

belay_err belay__layout_read(void *ours, size_t our_size, const void *theirs, size_t their_size,
                             const char *name)
{
    for (size_t i = our_size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return belay__error(BELAY_EINVAL, "%s: sets a field that libbelay %s does not have",
                                name, BELAY_VERSION);
    belay__layout_copy(ours, our_size, theirs, their_size);
    return BELAY_OK;
}
