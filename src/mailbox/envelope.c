#include "mailbox/envelope.h"

#include "mailbox/source.h"

BELAY__INLINE belay__envelope *create(belay__cache *cache, const belay_msg *msg, belay_ref sender,
                                      bool is_for_all)
{
    bool plain = !is_for_all && !msg->buffer && !belay__type_is_pill(msg->type) &&
                 !belay__ref_is_ask(sender);
    size_t header = plain ? sizeof(belay__envelope) : sizeof(belay__extended);
    belay__envelope *envelope = belay__cache_alloc(cache, plain && !belay__cache_is_checked(cache)
                                                              ? belay__plain_block_bytes(msg->size)
                                                              : header + msg->size);
    if (!envelope)
        return NULL;
    belay__pair_store(&envelope->type, msg->type, plain ? msg->size : BELAY__EXTENDED);
    envelope->sender = sender;
    if (!plain) {
        belay__extended *extended = (belay__extended *)envelope;
        extended->size = msg->size;
        extended->is_for_all = is_for_all;
        extended->is_pool_ask = false;
        extended->shared = msg->buffer ? belay__shared_retain(belay__shared_of(msg->buffer)) : NULL;
    }
    if (msg->data)
        belay__copy((char *)envelope + header, msg->data, msg->size);
    return envelope;
}

belay__envelope *belay__envelope_create(belay__cache *cache, const belay_msg *msg, belay_ref sender)
{
    return create(cache, msg, sender, false);
}

belay__envelope *belay__envelope_create_for_all(belay__cache *cache, const belay_msg *msg,
                                                belay_ref sender)
{
    return create(cache, msg, sender, true);
}

void belay__envelope_read(const belay__envelope *envelope, belay_msg *msg)
{
    *msg = (belay_msg){.type = envelope->type, .sender = envelope->sender};
    if (belay__envelope_is_plain(envelope)) {
        msg->size = envelope->size;
        msg->data = envelope + 1;
    } else if (envelope->size == BELAY__SOURCE) {
        const belay__source *source = belay__source_of(envelope);
        source->ops->view(source, msg);
    } else {
        const belay__extended *extended = (const belay__extended *)envelope;
        msg->size = extended->size;
        msg->data = extended + 1;
        msg->buffer = extended->shared ? &extended->shared->view.buffer : NULL;
    }
}

void belay__envelope_free(belay__runner *r, belay__envelope *envelope)
{
    BELAY__ASSERT(envelope->size != BELAY__SEGMENT);
    if (belay__envelope_is_plain(envelope)) {
        belay__plain_free(&r->ctx.cache, envelope);
    } else if (envelope->size == BELAY__SOURCE) {
        belay__source_release(r, belay__source_of(envelope));
    } else {
        belay__extended *extended = (belay__extended *)envelope;
        if (extended->shared)
            belay__ctx_release(&r->ctx, extended->shared);
        belay__cache_free(&r->ctx.cache, extended, sizeof *extended + extended->size);
    }
}
