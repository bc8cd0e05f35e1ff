#include "mailbox/retry.h"

bool belay__retry_note(belay__runner *r, belay__envelope *envelope, uint32_t attempts)
{
    belay__extra *extra = r->cell->extra;
    belay__retry *retry = extra ? belay__cache_alloc(&r->ctx.cache, sizeof *retry) : NULL;
    if (retry) {
        *retry = (belay__retry){extra->mail.retried, envelope, attempts};
        extra->mail.retried = retry;
    }
    return retry;
}

static uint32_t drop(belay__runner *r, belay__retry **link)
{
    belay__retry *retry = *link;
    uint32_t attempts = retry->attempts;
    *link = retry->earlier;
    belay__cache_free(&r->ctx.cache, retry, sizeof *retry);
    return attempts;
}

uint32_t belay__retry_take(belay__runner *r, const belay__envelope *envelope)
{
    if (!r->cell->extra)
        return 0;
    for (belay__retry **link = &r->cell->extra->mail.retried; *link; link = &(*link)->earlier)
        if ((*link)->envelope == envelope)
            return drop(r, link);
    return 0;
}

void belay__retries_free(belay__runner *r, belay__extra *extra)
{
    while (extra->mail.retried)
        drop(r, &extra->mail.retried);
}
