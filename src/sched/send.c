/* belay_send and belay_reply. When the receiver is this worker's own, one comparison of its key
 * shows that it lives, has no limit of its own and no earlier mail in its inbox, and that the
 * watchdog has not taken over; the letter is then appended with plain stores. */
#include "actor/mailbox.h"
#include "core/error.h"

/* Up to here the bytes are copied without a call. */
enum { TINY_BYTES = 16 };

BELAY__INLINE void copy_tiny(char *to, const char *from, size_t size)
{
    if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

BELAY__INLINE belay__letter *write_letter(belay__runner *r, uint32_t type, const void *data,
                                          size_t size)
{
    belay__letter *letter = belay__cache_try(&r->ctx.cache, sizeof *letter + size);
    if (belay__unlikely(!letter))
        return NULL;
    letter->type = type;
    letter->size = (uint32_t)size;
    letter->sender = belay__cell_ref(r->cell);
    if (size <= TINY_BYTES)
        copy_tiny((char *)(letter + 1), data, size);
    else
        memcpy(letter + 1, data, size);
    return letter;
}

BELAY__INLINE bool try_send(belay__runner *r, belay_ref to, uint32_t type, const void *data,
                            size_t size)
{
    /* Acquire: as belay__ctx_attention, which this stands in for. */
    uint64_t stamp = atomic_load_explicit(&r->stamp, memory_order_acquire);
    uint64_t load = belay__load_of(size);
    if (belay__unlikely(stamp == belay__key_with_owner(0, BELAY__OWNER_NOBODY)))
        return false;
    bool in_advance = r->ctx.transaction;
    if (in_advance &&
        (r->staged || r->advances_recalled || r->advance_count == BELAY__ADVANCES_MAX))
        return false;
    if (belay__unlikely(to.id == r->outbox.to.id) && !in_advance) {
        belay__letter *letter =
            r->outbox.load + load <= r->outbox.room ? write_letter(r, type, data, size) : NULL;
        if (letter) {
            belay__letters_add(&r->outbox.letters, letter);
            r->outbox.load += load;
        }
        return letter;
    }
    belay__cell *cell = belay__cell_find(r->system, to);
    if (belay__unlikely(!cell || (belay__cell_key(cell) & ~BELAY__HAS_SIGNALS) !=
                                     ((to.id & BELAY__REF_MASK) | stamp)))
        return false;
    uint64_t total = belay__peek(cell->load) + load;
    if (belay__unlikely(belay__load_bytes(total) > BELAY__CEILING_DEFAULT))
        return false;
    belay__letter *letter = write_letter(r, type, data, size);
    if (belay__unlikely(!letter))
        return false;
    if (in_advance)
        r->advances[r->advance_count++] = (belay__advance){letter, cell->tail, to};
    belay__mailbox_append(cell, letter, total);
    belay__runner_schedule(r, cell);
    return true;
}

BELAY__INLINE bool send_directly(belay_ctx *ctx, belay_ref to, uint32_t type, const void *data,
                                 size_t size)
{
    if (belay__unlikely(!ctx || !ctx->direct || type >= BELAY_RESERVED || (!data && size)))
        return false;
    belay__ctx_announce(ctx);
    bool sent = try_send((belay__runner *)ctx, to, type, data, size);
    belay__ctx_leave(ctx);
    return sent;
}

BELAY__NOINLINE static belay_err send_any(belay_ctx *ctx, belay_ref to, uint32_t type,
                                          const void *data, size_t size, unsigned flags)
{
    if (size > TINY_BYTES && size <= BELAY__CACHED_BYTES &&
        send_directly(ctx, to, type, data, size))
        return BELAY_OK;
    belay_msg msg = {
        .type = type, .size = size > UINT32_MAX ? UINT32_MAX : (uint32_t)size, .data = data};
    return belay_post(ctx, to, &msg, flags);
}

belay_err belay_send(belay_ctx *ctx, belay_ref to, uint32_t type, const void *data, size_t size)
{
    if (belay__likely(size <= TINY_BYTES && send_directly(ctx, to, type, data, size)))
        return BELAY_OK;
    return send_any(ctx, to, type, data, size, 0);
}

belay_err belay_reply(belay_ctx *ctx, uint32_t type, const void *data, size_t size)
{
    if (belay__unlikely(!ctx || !ctx->has_msg || !ctx->msg.sender.id))
        return belay__error(BELAY_EINVAL, "there is no message with a sender to reply to");
    if (belay__likely(size <= TINY_BYTES && send_directly(ctx, ctx->msg.sender, type, data, size)))
        return BELAY_OK;
    return send_any(ctx, ctx->msg.sender, type, data, size, BELAY_NO_WAIT);
}
