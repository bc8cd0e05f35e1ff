/* belay_send and belay_reply. When the receiver is this worker's own, one comparison of its key
 * shows that it lives, has no limit of its own and no earlier mail in its inbox, and that the
 * watchdog has not taken over; the envelope is then appended with plain stores. Each send_ function
 * falls back on a more general one, and the last on belay_post. */
#include "base/error.h"
#include "mailbox/mailbox.h"

typedef struct message {
    belay_ref to;
    uint32_t type;
    const void *data;
    size_t size;
    bool may_call; /* the allocator; without a call, a function needs no stack frame */
} message;

/* A mailbox of up to this many bytes is short; see BELAY__ROOMY. */
enum { SHORT_BYTES = 2048 };

BELAY__INLINE void *take_block(belay__runner *r, message m, size_t bytes)
{
    belay__cache *cache = &r->ctx.cache;
    return m.may_call ? belay__cache_alloc(cache, bytes) : belay__cache_try(cache, bytes);
}

BELAY__INLINE void fill(belay__runner *r, belay__envelope *envelope, message m, bool roomy)
{
    belay__pair_store(&envelope->type, m.type, (uint32_t)m.size | (roomy ? BELAY__ROOMY : 0));
    envelope->sender = belay__cell_ref(r->cell);
    belay__copy(envelope + 1, m.data, m.size);
}

BELAY__INLINE belay__envelope *write_envelope(belay__runner *r, message m, bool roomy)
{
    belay__envelope *envelope =
        take_block(r, m, roomy ? BELAY__LINE_BYTES : sizeof *envelope + m.size);
    if (belay__likely(envelope))
        fill(r, envelope, m, roomy);
    return envelope;
}

BELAY__INLINE bool add_to_local_queue(belay__runner *r, belay__cell *cell, message m)
{
    uint32_t in = r->local_queue.in;
    belay__slot **place = belay__local_queue_at(&r->local_queue, in), *slot = *place;
    if (belay__unlikely(!slot))
        slot = *place = take_block(r, m, BELAY__LINE_BYTES);
    if (belay__unlikely(!slot))
        return false;
    fill(r, &slot->envelope, m, false);
    __builtin_prefetch(cell->state);
    slot->cell = cell;
    cell->next = BELAY__QUEUE_END;
    r->local_queue.in = in + 1;
    return true;
}

/* For a cell that the runner is known to own. */
BELAY__INLINE bool append(belay__runner *r, belay__cell *cell, message m, uint64_t limit_bytes,
                          bool in_advance)
{
    if (in_advance && belay__unlikely(r->staged || r->advances_recalled))
        return false;
    if (m.size <= BELAY__SLOT_DATA_BYTES && limit_bytes == BELAY__CEILING_DEFAULT &&
        belay__likely(!cell->next && !belay__load_relaxed(cell->usage) &&
                      belay__local_queue_has_room(&r->local_queue)))
        return add_to_local_queue(r, cell, m);
    if (in_advance && r->advance_count == BELAY__ADVANCES_MAX)
        return false;
    uint64_t total = belay__load_relaxed(cell->usage) + belay__usage_of(m.size);
    bool is_short = belay__likely(total < belay__usage_of(SHORT_BYTES));
    if ((!is_short || limit_bytes <= SHORT_BYTES + BELAY__MESSAGE_CHARGE) &&
        belay__unlikely(belay__usage_bytes(total) > limit_bytes))
        return false;
    belay__envelope *envelope = sizeof *envelope + m.size <= BELAY__SMALLEST_BYTES && is_short
                                    ? write_envelope(r, m, true)
                                    : write_envelope(r, m, false);
    if (belay__unlikely(!envelope))
        return false;
    if (in_advance)
        r->advances[r->advance_count++] = (belay__advance){envelope, cell->tail, m.to};
    belay__mailbox_append(cell, envelope, total);
    belay__runner_schedule(r, cell);
    return true;
}

BELAY__INLINE uint64_t stamp_of(belay__runner *r)
{
    /* Acquire: as belay__ctx_attention, which this stands in for. */
    return atomic_load_explicit(&r->stamp, memory_order_acquire);
}

BELAY__INLINE bool add_to_outbox(belay__runner *r, message m)
{
    uint64_t total = r->outbox.usage + belay__usage_of(m.size);
    belay__envelope *envelope = total <= r->outbox.room ? write_envelope(r, m, false) : NULL;
    if (belay__unlikely(!envelope))
        return false;
    belay__envelopes_add(&r->outbox.envelopes, envelope);
    r->outbox.usage = total;
    return true;
}

/* Up to this, a send is neither refused nor paused. */
BELAY__INLINE uint64_t limit_of(const belay__cell *cell, uint64_t key)
{
    if (!(key & BELAY__LIMITED))
        return BELAY__CEILING_DEFAULT;
    const belay_props *props = &cell->spec->props;
    return props->mailbox_mark_bytes ? props->mailbox_mark_bytes : props->mailbox_max_bytes;
}

/* To any cell of this worker's, or by way of its outbox. */
BELAY__INLINE bool try_short(belay_ctx *ctx, message m)
{
    belay__runner *r = (belay__runner *)ctx;
    bool sent = false;
    belay__ctx_announce(ctx);
    uint64_t stamp = stamp_of(r);
    if (belay__unlikely(stamp == belay__key_with_owner(0, BELAY__OWNER_NOBODY))) {
        /* The watchdog has the runner, or this is no worker. */
    } else if (m.to.id == r->outbox.to.id) {
        sent = !ctx->transaction && add_to_outbox(r, m);
    } else {
        belay__cell *cell = belay__cell_find(r->system, m.to);
        uint64_t open = (m.to.id & BELAY__REF_MASK) | stamp;
        uint64_t key = cell ? belay__cell_key(cell) : 0;
        sent = cell && (key & ~(BELAY__HAS_SYSMSGS | BELAY__LIMITED)) == open &&
               append(r, cell, m, limit_of(cell, key), ctx->transaction);
    }
    belay__ctx_leave(ctx);
    return sent;
}

/* To a cell within reach. `index` has the ref's spare bits too, so a ref with any is not. */
BELAY__INLINE bool try_shortest(belay_ctx *ctx, message m, bool in_advance)
{
    belay__runner *r = (belay__runner *)ctx;
    uint64_t index = m.to.id & (BELAY__INDEX_MASK | ~BELAY__REF_MASK);
    if (belay__unlikely(index >= belay__load_relaxed(ctx->reach)))
        return false;
    belay__cell *cell = &r->chunks[index / BELAY__CHUNK_CELLS][index % BELAY__CHUNK_CELLS];
    belay__ctx_announce(ctx);
    uint64_t open = m.to.id | stamp_of(r);
    bool sent = belay__likely(belay__cell_key(cell) == open) &&
                append(r, cell, m, BELAY__CEILING_DEFAULT, in_advance);
    belay__ctx_leave(ctx);
    return sent;
}

BELAY__INLINE bool is_plain(const belay_ctx *ctx, message m)
{
    return belay__likely(ctx) && belay__likely(m.type < BELAY_RESERVED) &&
           (belay__likely(m.data) || !m.size);
}

BELAY__NOINLINE static belay_err send_any(belay_ctx *ctx, belay_ref to, uint32_t type,
                                          const void *data, size_t size, unsigned flags)
{
    message m = {to, type, data, size, true};
    if (is_plain(ctx, m) && ctx->direct && size <= BELAY_SIZE_MAX && try_short(ctx, m))
        return BELAY_OK;
    belay_msg msg = {
        .type = type, .size = size > UINT32_MAX ? UINT32_MAX : (uint32_t)size, .data = data};
    return belay_post(ctx, to, &msg, flags);
}

BELAY__NOINLINE static belay_err send_word(belay_ctx *ctx, belay_ref to, uint32_t type,
                                           const void *data, unsigned flags)
{
    if (ctx->direct && try_short(ctx, (message){to, type, data, BELAY__WORD_BYTES, false}))
        return BELAY_OK;
    return send_any(ctx, to, type, data, BELAY__WORD_BYTES, flags);
}

BELAY__NOINLINE static belay_err send_word_in_advance(belay_ctx *ctx, belay_ref to, uint32_t type,
                                                      const void *data, unsigned flags)
{
    if (try_shortest(ctx, (message){to, type, data, BELAY__WORD_BYTES, false}, true))
        return BELAY_OK;
    return send_word(ctx, to, type, data, flags);
}

BELAY__INLINE belay_err send(belay_ctx *ctx, message m, unsigned flags)
{
    if (belay__unlikely(m.size != BELAY__WORD_BYTES) || belay__unlikely(!is_plain(ctx, m)))
        return send_any(ctx, m.to, m.type, m.data, m.size, flags);
    if (belay__unlikely(ctx->transaction))
        return send_word_in_advance(ctx, m.to, m.type, m.data, flags);
    if (belay__likely(try_shortest(ctx, m, false)))
        return BELAY_OK;
    return send_word(ctx, m.to, m.type, m.data, flags);
}

belay_err belay_send(belay_ctx *ctx, belay_ref to, uint32_t type, const void *data, size_t size)
{
    return send(ctx, (message){to, type, data, size, false}, 0);
}

belay_err belay_reply(belay_ctx *ctx, uint32_t type, const void *data, size_t size)
{
    if (belay__unlikely(!ctx || !ctx->has_msg || !ctx->msg.sender.id))
        return belay__error(BELAY_EINVAL, "there is no message with a sender to reply to");
    return send(ctx, (message){ctx->msg.sender, type, data, size, false}, BELAY_NO_WAIT);
}
