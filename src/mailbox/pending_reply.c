#include "mailbox/pending_reply.h"

#include "mailbox/ask.h"

static bool make_room(belay__runner *r, belay__extra *extra)
{
    size_t kept = 0;
    for (size_t i = 0; i < extra->mail.pending_reply_count; i++)
        if (belay__ask_is_open(r->system, (belay_ref){extra->mail.pending_replies[i]}))
            extra->mail.pending_replies[kept++] = extra->mail.pending_replies[i];
    extra->mail.pending_reply_count = kept;
    if (kept < extra->mail.pending_reply_room / 2)
        return true;
    size_t room = extra->mail.pending_reply_room * 2 + 8;
    uint64_t *pending_replies =
        belay__realloc(belay__allocator_of(r->system), extra->mail.pending_replies,
                       room * sizeof *pending_replies);
    if (pending_replies) {
        extra->mail.pending_replies = pending_replies;
        extra->mail.pending_reply_room = room;
    }
    return kept < extra->mail.pending_reply_room;
}

void belay__pending_reply_add(belay__runner *r, belay_ref address)
{
    if (!belay__ask_is_open(r->system, address))
        return;
    belay__extra *extra = belay__extra_get(r);
    if (extra &&
        (extra->mail.pending_reply_count < extra->mail.pending_reply_room || make_room(r, extra)))
        extra->mail.pending_replies[extra->mail.pending_reply_count++] = address.id;
    else /* It could not be told of a stop, and might wait for ever. */
        belay__ask_fail(r, address, belay__cell_ref(r->cell), BELAY_ENOMEM, NULL);
}

void belay__pending_replies_fail(belay__runner *r, belay__cell *cell, const belay__incident *cause)
{
    belay__extra *extra = cell->extra;
    for (size_t i = 0; i < extra->mail.pending_reply_count; i++)
        belay__ask_fail(r, (belay_ref){extra->mail.pending_replies[i]}, extra->self, BELAY_ESTOPPED,
                        cause);
    belay__free(belay__allocator_of(r->system), extra->mail.pending_replies);
}
