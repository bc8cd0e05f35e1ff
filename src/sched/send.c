/* belay_send and belay_reply. When the receiver is this worker's own, one comparison of its key
 * shows that it lives, has no limit of its own and no earlier mail in its inbox, and that the
 * watchdog has not taken over; the letter is then appended with plain stores. Each function here
 * falls back on the next more general one, and the last on belay_post. */
#include "actor/mailbox.h"
#include "core/error.h"

typedef struct message {
    belay_ref to;
    uint32_t type;
    const void *data;
    size_t size;
} message;

BELAY__INLINE void copy_tiny(char *to, const char *from, size_t size)
{
    _Static_assert(BELAY__TINY_BYTES == 8, "the cases below cover up to 8 bytes");
    if (belay__likely(size == 8)) {
        memcpy(to, from, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

BELAY__INLINE belay__letter *write_letter(belay__runner *r, message m, bool tiny)
{
    belay__letter *letter =
        belay__cache_try(&r->ctx.cache, tiny ? BELAY__CLASS_BYTES : sizeof *letter + m.size);
    if (belay__unlikely(!letter))
        return NULL;
    /* One store, as the worker reads them with one load. */
    uint32_t header[2] = {m.type, (uint32_t)m.size};
    uint64_t both;
    memcpy(&both, header, sizeof both);
    memcpy((char *)letter + offsetof(belay__letter, type), &both, sizeof both);
    letter->sender = belay__cell_ref(r->cell);
    if (tiny || m.size <= BELAY__TINY_BYTES)
        copy_tiny((char *)(letter + 1), m.data, m.size);
    else
        memcpy(letter + 1, m.data, m.size);
    return letter;
}

BELAY__INLINE bool may_advance(const belay__runner *r)
{
    return !r->staged && !r->advances_recalled && r->advance_count < BELAY__ADVANCES_MAX;
}

/* For a cell that the runner is known to own. */
BELAY__INLINE bool append(belay__runner *r, belay__cell *cell, message m, bool tiny,
                          bool in_advance)
{
    uint64_t total = belay__peek(cell->load) + belay__load_of(m.size);
    if (belay__unlikely(belay__load_bytes(total) > BELAY__CEILING_DEFAULT) ||
        (in_advance && !may_advance(r)))
        return false;
    belay__letter *letter = write_letter(r, m, tiny);
    if (belay__unlikely(!letter))
        return false;
    if (in_advance)
        r->advances[r->advance_count++] = (belay__advance){letter, cell->tail, m.to};
    belay__mailbox_append(cell, letter, total);
    belay__runner_schedule(r, cell);
    return true;
}

BELAY__INLINE uint64_t stamp_of(belay__runner *r)
{
    /* Acquire: as belay__ctx_attention, which this stands in for. */
    return atomic_load_explicit(&r->stamp, memory_order_acquire);
}

static bool try_locally(belay__runner *r, message m)
{
    uint64_t stamp = stamp_of(r), load = belay__load_of(m.size);
    if (stamp == belay__key_with_owner(0, BELAY__OWNER_NOBODY))
        return false;
    if (m.to.id == r->outbox.to.id && !r->ctx.transaction) {
        belay__letter *letter =
            r->outbox.load + load <= r->outbox.room ? write_letter(r, m, false) : NULL;
        if (letter) {
            belay__letters_add(&r->outbox.letters, letter);
            r->outbox.load += load;
        }
        return letter;
    }
    belay__cell *cell = belay__cell_find(r->system, m.to);
    uint64_t open = (m.to.id & BELAY__REF_MASK) | stamp;
    return cell && (belay__cell_key(cell) & ~BELAY__HAS_SIGNALS) == open &&
           append(r, cell, m, false, r->ctx.transaction);
}

BELAY__INLINE bool is_plain(const belay_ctx *ctx, message m)
{
    return ctx && m.type < BELAY_RESERVED && (belay__likely(m.data) || !m.size);
}

BELAY__NOINLINE static belay_err send_any(belay_ctx *ctx, belay_ref to, uint32_t type,
                                          const void *data, size_t size, unsigned flags)
{
    message m = {to, type, data, size};
    if (is_plain(ctx, m) && ctx->direct && size <= BELAY__CACHED_BYTES) {
        belay__ctx_announce(ctx);
        bool sent = try_locally((belay__runner *)ctx, m);
        belay__ctx_leave(ctx);
        if (sent)
            return BELAY_OK;
    }
    belay_msg msg = {
        .type = type, .size = size > UINT32_MAX ? UINT32_MAX : (uint32_t)size, .data = data};
    return belay_post(ctx, to, &msg, flags);
}

/* `index` has the ref's spare bits too, so a ref with any of them set is out of reach. */
BELAY__INLINE bool try_tiny(belay_ctx *ctx, message m, bool in_advance)
{
    belay__runner *r = (belay__runner *)ctx;
    uint64_t index = m.to.id & (BELAY__INDEX_MASK | ~BELAY__REF_MASK);
    if (belay__unlikely(index >= belay__peek(ctx->reach)))
        return false;
    belay__cell *cell = &r->chunks[index / BELAY__CHUNK_CELLS][index % BELAY__CHUNK_CELLS];
    belay__ctx_announce(ctx);
    uint64_t open = m.to.id | stamp_of(r);
    bool sent =
        belay__likely(belay__cell_key(cell) == open) && append(r, cell, m, true, in_advance);
    belay__ctx_leave(ctx);
    return sent;
}

BELAY__NOINLINE static belay_err send_in_transaction(belay_ctx *ctx, belay_ref to, uint32_t type,
                                                     const void *data, size_t size, unsigned flags)
{
    return try_tiny(ctx, (message){to, type, data, size}, true)
               ? BELAY_OK
               : send_any(ctx, to, type, data, size, flags);
}

BELAY__INLINE belay_err send(belay_ctx *ctx, message m, unsigned flags)
{
    if (belay__likely(m.size <= BELAY__TINY_BYTES && is_plain(ctx, m))) {
        if (belay__unlikely(ctx->transaction))
            return send_in_transaction(ctx, m.to, m.type, m.data, m.size, flags);
        if (belay__likely(try_tiny(ctx, m, false)))
            return BELAY_OK;
    }
    return send_any(ctx, m.to, m.type, m.data, m.size, flags);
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
