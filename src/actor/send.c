/* belay_send and belay_reply, which have a fast path on a worker. One comparison of the receiver's
 * key shows that it is local and that the watchdog has not taken over; a small message is then
 * written in place with plain stores and no call. Any other plain message still skips the effects
 * seam, and all else goes through belay_post. */
#include "base/error.h"
#include "mailbox/batch.h"
#include "mailbox/deliver.h"
#include "mailbox/local_queue.h"
#include "mailbox/mailbox.h"

typedef struct message {
    belay_ref to;
    uint32_t type;
    const void *data;
    size_t size;
} message;

BELAY__INLINE bool is_plain(message m)
{
    if (belay__unlikely(!m.data) && m.size)
        return false;
    return m.type < BELAY_RESERVED;
}

BELAY__INLINE uint64_t owner_bits_of(belay__runner *r)
{
    /* Acquire: as belay__ctx_attention, which this stands in for. */
    return atomic_load_explicit(&r->owner_bits, memory_order_acquire);
}

BELAY__INLINE void fill(belay__runner *r, belay__envelope *envelope, message m)
{
    belay__pair_store(&envelope->type, m.type, (uint32_t)m.size);
    envelope->sender = belay__cell_ref(r->cell);
    belay__copy_small(envelope + 1, m.data, m.size);
}

/* The cache's last block is left for a slower path, which also fetches more. */
BELAY__INLINE belay__segment *open_segment(belay__runner *r, belay__cell *cell)
{
    const belay__block *first = belay__free_list_for(&r->ctx.cache, BELAY__CACHED_BYTES)->first;
    return first && first->next
               ? belay__segment_open(&cell->mailbox, &r->ctx.cache, BELAY__CACHED_BYTES)
               : NULL;
}

/* The message is small, and the cell is local. False if that needs a call after all. */
BELAY__INLINE bool write_in_place(belay__runner *r, belay__cell *cell, message m)
{
    if (belay__local_queue_takes(&r->queue, cell)) {
        uint32_t in = r->queue.in;
        belay__envelope *envelope = *belay__local_slot(&r->queue, in);
        if (belay__unlikely(!envelope))
            return false;
        belay__local_queue_push(&r->queue, in, cell, envelope);
        fill(r, envelope, m);
        return true;
    }

    uint64_t usage = belay__load_relaxed(cell->usage) + belay__usage_of(m.size);
    if (belay__unlikely(usage >= (BELAY__CEILING_DEFAULT + 1) << BELAY__USAGE_SHIFT))
        return false;
    belay__segment *segment = (belay__segment *)cell->mailbox.last;
    if (belay__likely(segment && segment->envelope.size == BELAY__SEGMENT)) {
        if (belay__unlikely(!belay__segment_has_room(segment, m.size))) {
            r->items += segment->end / (2 * sizeof(belay__packed)); /* about as many as it has */
            if (!(segment = open_segment(r, cell)))
                return false;
        }
        belay__packed head = {m.type, (uint32_t)m.size, belay__cell_ref(r->cell)};
        belay__copy_small(belay__segment_add(segment, head), m.data, m.size);
    } else {
        /* A few envelopes cost less than a segment. */
        enum { SHORT_MAILBOX = 8 };
        belay__envelope *envelope = belay__usage_count(usage) <= SHORT_MAILBOX
                                        ? belay__cache_try(&r->ctx.cache, BELAY__LINE_BYTES)
                                        : NULL;
        if (!envelope)
            return false;
        fill(r, envelope, m);
        belay__envelopes_add(&cell->mailbox, envelope);
    }
    belay__store_relaxed(cell->usage, usage);
    belay__run_queue_schedule(&r->queue, cell);
    return true;
}

/* The same in a transaction, whose commit delivers it. */
BELAY__INLINE bool stage_in_place(belay__runner *r, const belay__cell *cell, message m,
                                  unsigned flags)
{
    uint64_t bytes = belay__usage_bytes(belay__usage_of(m.size));
    uint64_t queued = belay__usage_bytes(belay__load_relaxed(cell->usage));
    belay__envelope *envelope =
        belay__batch_takes(&r->batch, bytes + queued, BELAY__CEILING_DEFAULT)
            ? belay__cache_try(&r->ctx.cache, BELAY__LINE_BYTES)
            : NULL;
    if (belay__unlikely(!envelope))
        return false;
    fill(r, envelope, m);
    belay__batch_push(
        &r->batch, (belay__prepared){&belay__send_ops, {m.to}, envelope, envelope, flags}, bytes);
    return true;
}

BELAY__INLINE bool try_fast(belay_ctx *ctx, message m, unsigned flags, bool in_transaction)
{
    belay__runner *r = (belay__runner *)ctx;
    uint64_t index = belay__ref_index(m.to);
    if (belay__unlikely(index >= belay__load_relaxed(ctx->cell_limit)))
        return false;
    belay__cell *cell = &r->chunks[index / BELAY__CHUNK_CELLS][index % BELAY__CHUNK_CELLS];
    belay__ctx_announce(ctx);
    uint64_t owner_bits = owner_bits_of(r);
    /* Each look at the key of the outbox's receiver would take a cache line from its owner. */
    bool sent = belay__likely(m.to.id != belay__load_relaxed(r->outbox_hint)) &&
                belay__likely(belay__cell_is_local(belay__cell_key(cell), m.to, owner_bits)) &&
                (in_transaction ? stage_in_place(r, cell, m, flags) : write_in_place(r, cell, m));
    belay__ctx_leave(ctx);
    return sent;
}

static belay_err send_plain(belay__runner *r, message m, unsigned flags)
{
    belay_msg msg = {.type = m.type, .size = (uint32_t)m.size, .data = m.data};
    belay__envelope *envelope =
        belay__envelope_create(&r->ctx.cache, &msg, belay__cell_ref(r->cell));
    if (belay__unlikely(!envelope))
        return BELAY_ENOMEM;
    if (r->ctx.transaction)
        return belay__batch_add(
            r, &r->batch, &(belay__prepared){&belay__send_ops, {m.to}, envelope, envelope, flags});
    belay_err err = belay__deliver(r, m.to, envelope, flags);
    if (belay__unlikely(err))
        belay__envelope_free(r, envelope);
    belay__store_relaxed(r->outbox_hint, r->outbox.to.id);
    if (belay__unlikely(belay__ref_index(m.to) >= belay__load_relaxed(r->ctx.cell_limit)))
        belay__fast_path_open(r);
    return err;
}

BELAY__NOINLINE static belay_err send_slowly(belay_ctx *ctx, belay_ref to, uint32_t type,
                                             const void *data, size_t size, unsigned flags)
{
    message m = {to, type, data, size};
    if (ctx && belay__load_relaxed(ctx->cell_limit) && is_plain(m) && to.id &&
        size <= BELAY_SIZE_MAX) {
        belay_err err = belay__ctx_enter(ctx, false) ? send_plain((belay__runner *)ctx, m, flags)
                                                     : belay__abandoned_error();
        belay__ctx_leave(ctx);
        return belay__unlikely(err == BELAY_ENOMEM) ? belay__out_of_memory(ctx) : err;
    }
    belay_msg msg = {.type = type, .size = (uint32_t)belay__min(size, UINT32_MAX), .data = data};
    return belay_post(ctx, to, &msg, flags);
}

BELAY__NOINLINE static belay_err send_in_transaction(belay_ctx *ctx, belay_ref to, uint32_t type,
                                                     const void *data, size_t size, unsigned flags)
{
    if (size <= BELAY__SMALL_MESSAGE_BYTES &&
        belay__likely(try_fast(ctx, (message){to, type, data, size}, flags, true)))
        return BELAY_OK;
    return send_slowly(ctx, to, type, data, size, flags);
}

BELAY__INLINE belay_err send(belay_ctx *ctx, message m, unsigned flags)
{
    if (belay__unlikely(m.size > BELAY__SMALL_MESSAGE_BYTES) || belay__unlikely(!is_plain(m)) ||
        belay__unlikely(!ctx))
        return send_slowly(ctx, m.to, m.type, m.data, m.size, flags);
    if (belay__unlikely(ctx->transaction))
        return send_in_transaction(ctx, m.to, m.type, m.data, m.size, flags);
    if (belay__likely(try_fast(ctx, m, flags, false)))
        return BELAY_OK;
    return send_slowly(ctx, m.to, m.type, m.data, m.size, flags);
}

belay_err belay_send(belay_ctx *ctx, belay_ref to, uint32_t type, const void *data, size_t size)
{
    return send(ctx, (message){to, type, data, size}, 0);
}

belay_err belay_reply(belay_ctx *ctx, uint32_t type, const void *data, size_t size)
{
    if (belay__unlikely(!ctx || !ctx->has_msg || !ctx->msg.sender.id))
        return belay__error(BELAY_EINVAL, "there is no message with a sender to reply to");
    return send(ctx, (message){ctx->msg.sender, type, data, size}, BELAY_NO_WAIT);
}
