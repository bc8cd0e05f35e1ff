/* A batch: the effects of one turn, as a value.
 *
 * An effect is first prepared, which reserves all that it needs and may fail, and then committed,
 * which cannot. A batch holds prepared effects in order, and commits or aborts them all. The
 * running turn's batch is r->batch, and ends with the turn. A caller that needs to commit later, as
 * when a turn runs in another process or must be stored first, keeps a batch of its own.
 *
 * An effect on an actor itself, such as a timer, must be committed or aborted with r->cell as it
 * was when it was prepared. Sends need only a runner of the same system. */
#ifndef BELAY_MAILBOX_BATCH_H
#define BELAY_MAILBOX_BATCH_H

#include "mailbox/envelope.h"

typedef struct belay__prepared belay__prepared;

typedef struct belay__effect_ops {
    void (*commit)(belay__runner *r, const belay__prepared *effect);
    /* Releases what was reserved. May be NULL. */
    void (*abort)(belay__runner *r, const belay__prepared *effect);
} belay__effect_ops;

/* All but `ops` and `mail` is for those functions. */
struct belay__prepared {
    const belay__effect_ops *ops;
    union {
        belay_ref ref;
        uint64_t key;
    };
    void *object;
    /* What the commit will add to the mailbox of `ref` whatever its ceiling; or NULL. */
    const belay__envelope *mail;
    unsigned flags;
};

/* Sends the envelope in `object` and `mail` to `ref`, with `flags` as for belay_post(). */
BELAY_API extern const belay__effect_ops belay__send_ops;

/* Adds the effect, or else aborts it.
 * Errors: BELAY_ENOMEM; BELAY_EFULL if its mail, with the batch's, would pass the ceiling. */
BELAY_API belay_err belay__batch_add(belay__runner *r, belay__batch *batch,
                                     const belay__prepared *effect);

/* Whether the batch can take mail of `bytes` for a mailbox with `room` with no closer look. */
BELAY__INLINE bool belay__batch_takes(const belay__batch *batch, uint64_t bytes, uint64_t room)
{
    return batch->count < batch->room && !batch->bytes_by_receiver.count &&
           batch->mail_bytes + bytes <= room;
}

/* Adds an effect for which belay__batch_takes() holds. */
BELAY__INLINE void belay__batch_push(belay__batch *batch, belay__prepared effect, uint64_t bytes)
{
    batch->effects[batch->count++] = effect;
    batch->mail_bytes += bytes;
}

/* Both leave the batch empty, and fit for further use. */
BELAY_API void belay__batch_commit(belay__runner *r, belay__batch *batch);
BELAY_API void belay__batch_abort(belay__runner *r, belay__batch *batch);

/* Frees the memory of an empty batch. */
BELAY_API void belay__batch_free(belay__runner *r, belay__batch *batch);

#endif
