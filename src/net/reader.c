/* A stream's input, as messages.
 *
 * The reader is one envelope that stands for each of the stream's messages in turn. Only when the
 * owner takes it from the mailbox is the next frame cut, or the transport read. So input is read no
 * faster than the owner handles it, and a frame is shown where it lies. The reader owns those
 * bytes, and lives for as long as anyone may look at the message, even if the stream does not. */
#include "net/stream.h"

#include <inttypes.h>

typedef enum progress {
    UNANNOUNCED, /* BELAY_CONNECTED is still to come */
    READING,
    AT_END, /* the transport has no more */
    DONE,   /* the owner has been told so */
} progress;

struct belay__reader {
    belay__source source;
    belay__filter filter;
    belay__net_stream *stream; /* NULL once it is closed */
    belay__input input;
    belay_msg msg;          /* while `has_msg` */
    belay_failure *failure; /* or NULL */
    union {
        belay__ip_address peer;
        belay_exit exit;
    };
    uint8_t progress;
    bool has_msg;    /* it stays the same through a stash or a retry */
    bool is_queued;  /* or being handled */
    bool is_ahead;   /* it went to the front of the mailbox, for frames that were read already */
    bool is_starved; /* the transport had nothing */
    bool is_drained; /* it has made its last read */
    bool is_cut_off; /* the input has failed, so no further frame counts */
};

static belay_failure no_memory = {.kind = "memory", .text = "out of memory"}; /* never written */

void belay__reader_note(belay__runner *r, belay__reader *self, const belay_failure *failure)
{
    if (self->failure)
        return;
    self->failure = belay__cache_alloc(&r->ctx.cache, sizeof *failure);
    if (self->failure)
        *self->failure = *failure;
    else
        self->failure = &no_memory;
}

const belay_failure *belay__reader_failure(const belay__reader *self)
{
    return self->failure;
}

bool belay__reader_is_done(const belay__reader *self)
{
    return self->progress == DONE;
}

bool belay__reader_is_starved(const belay__reader *self)
{
    return !self->is_queued && (self->is_starved || self->progress == DONE);
}

bool belay__reader_has_more(const belay__reader *self)
{
    return self->has_msg && belay__input_may_hold_frame(&self->input);
}

const belay__ip_address *belay__reader_peer(const belay__reader *self)
{
    return self->has_msg ? &self->peer : NULL;
}

/* == Finding the next message == */

/* Whether its frames are requests, which are held and drained like other mail. */
static bool is_mail(const belay__net_stream *stream)
{
    return stream->settings.role == BELAY__ACCEPTED || stream->settings.role == BELAY__BOUND;
}

static bool show(belay__reader *self, uint32_t type, const void *data, size_t size)
{
    self->msg = (belay_msg){
        .type = type, .size = (uint32_t)size, .data = data, .tag = self->stream->endpoint.node.key};
    self->has_msg = true;
    return true;
}

/* Shows the frame, or notes why there will be none. */
static bool show_cut(belay__runner *r, belay__reader *self, belay__cut cut, belay__frame_view frame)
{
    belay__net_stream *stream = self->stream;
    if (cut == BELAY__CUT_PARTIAL)
        return false;
    if (cut == BELAY__CUT_FRAME) {
        if (stream->settings.datagrams) {
            memcpy(&self->peer, frame.data, sizeof self->peer);
            frame.data += sizeof(belay__datagram_header);
            frame.size -= sizeof(belay__datagram_header);
        }
        return show(self, stream->settings.role == BELAY__ERROR_PIPE ? BELAY_STDERR : BELAY_FRAME,
                    frame.data, frame.size);
    }
    self->is_cut_off = true;
    if (cut == BELAY__CUT_OVERSIZED)
        belay__stream_note(r, stream, "net.frame", "a frame is above frame_max_bytes, %" PRIu32,
                           stream->settings.framer.max_bytes);
    else
        belay__stream_note(r, stream, "net.frame", "%s",
                           self->progress == AT_END ? "the input ends inside a frame"
                                                    : "frame_size refused the input");
    return false;
}

static bool show_frame(belay__runner *r, belay__reader *self)
{
    const belay__framer *framer = &self->stream->settings.framer;
    belay__input *input = &self->input;
    if (self->is_cut_off || !belay__input_may_hold_frame(input))
        return false;
    size_t verdict = framer->frame_size
                         ? belay__owner_call(r, framer->frame_size, input->bytes + input->start,
                                             belay__input_size(input))
                         : 0;
    belay__frame_view frame = {0};
    belay__cut cut = belay__input_cut(input, framer, verdict, &frame);
    return show_cut(r, self, cut, frame);
}

/* Reads once. Returns whether that changed anything. Its buffer is large, so it is not inlined. */
BELAY__NOINLINE static bool fetch(belay__runner *r, belay__reader *self)
{
    belay__transport *transport = self->stream->transport;
    char bytes[BELAY__READ_BYTES];
    ssize_t size = transport->ops->read(r, transport, bytes, sizeof bytes);
    /* A drain reads once more, for the requests that were sent before it began. */
    self->is_drained = is_mail(self->stream) && belay__owner_is_draining(r);
    if (size == 0) {
        self->progress = AT_END;
    } else if (size == BELAY__IO_FAILED) {
        self->is_cut_off = true;
        belay__output_break(r, self->stream);
    } else if (size > 0 && !belay__input_add(&self->input, &r->ctx.cache, bytes, (size_t)size)) {
        self->is_cut_off = true;
        belay__reader_note(r, self, &no_memory);
    }
    return size != BELAY__IO_AGAIN;
}

/* The owner may open the key again in the turn that tells it of the end. */
static bool show_last(belay__reader *self, uint32_t type, const void *data, size_t size)
{
    self->stream->endpoint.is_closed = true;
    return show(self, type, data, size);
}

static bool show_end(belay__runner *r, belay__reader *self)
{
    belay__net_stream *stream = self->stream;
    if (belay__input_size(&self->input)) {
        belay__frame_view frame = {0};
        belay__cut cut = belay__input_cut_last(&self->input, &stream->settings.framer, &frame);
        return show_cut(r, self, cut, frame);
    }
    self->progress = DONE;
    if (stream->settings.role == BELAY__ERROR_PIPE) {
        belay__stream_retire(r, stream);
        return false;
    }
    if (stream->settings.role == BELAY__SUBPROCESS) {
        self->exit = stream->transport->ops->exit(stream->transport);
        return show_last(self, BELAY_EXITED, &self->exit, sizeof self->exit);
    }
    bool is_shut = stream->output.state != BELAY__OUTPUT_OPEN;
    if (is_shut)
        return show_last(self, BELAY_EOF, NULL, 0);
    if (stream->settings.half_open || stream->settings.role == BELAY__ACCEPTED)
        return show(self, BELAY_EOF, NULL, 0);
    belay__stream_note(r, stream, "net.closed", "the peer closed the connection");
    return false;
}

/* The replies to the requests before a bad frame are sent first. */
static bool show_failure(belay__runner *r, belay__reader *self)
{
    if (self->stream->output.first_place)
        return false;
    if (r->ctx.outside)
        return show_last(self, BELAY_DISCONNECTED, self->failure, sizeof *self->failure);
    belay__stream_report(r, self->stream);
    return false;
}

/* A client's frames are held with the other mail. What else the actor reads for that client would
 * pass the hold, and must not pile up in front of it. */
static bool must_wait(const belay__net_stream *stream)
{
    return stream->output.place_count >= stream->settings.pipeline_max ||
           (stream->endpoint.table->client_congested && stream->settings.role != BELAY__ACCEPTED);
}

static bool takes_input(const belay__reader *self)
{
    return self->progress == READING && !self->is_cut_off && !self->is_drained;
}

static bool find_message(belay__runner *r, belay__reader *self, bool may_read)
{
    belay__net_stream *stream = self->stream;
    if (stream->is_overdue)
        return show_failure(r, self);
    if (self->progress == UNANNOUNCED) {
        self->progress = READING;
        return show(self, BELAY_CONNECTED, NULL, 0);
    }
    if (must_wait(stream))
        return false;
    if (show_frame(r, self))
        return true;
    if (takes_input(self)) {
        /* Other mail gets its turn before each read. */
        bool has_news = !may_read || fetch(r, self);
        if (has_news && may_read && show_frame(r, self)) {
            if (stream->settings.idle_ns != BELAY__NEVER)
                stream->active_ns = belay__net_now(r);
            return true;
        }
        if (has_news) {
            belay__reader_wake(r, stream);
            return false;
        }
        self->is_starved = true;
        belay__stream_set_alarm(r, stream);
    }
    if (self->progress == AT_END && !self->failure && show_end(r, self))
        return true;
    return self->stream && self->failure && show_failure(r, self);
}

/* == The envelope == */

static bool admit(belay__runner *r, belay__filter *filter)
{
    belay__reader *self = belay__container(filter, belay__reader, filter);
    if (self->has_msg)
        return true;
    bool may_read = !self->is_ahead;
    self->is_queued = self->is_ahead = self->is_starved = false;
    if (find_message(r, self, may_read)) {
        self->is_queued = true;
        return true;
    }
    belay__source_release(r, &self->source);
    return false;
}

static void spent(belay__runner *r, belay__source *source)
{
    belay__reader *self = (belay__reader *)source;
    belay__net_stream *stream = self->stream;
    self->has_msg = self->is_queued = false;
    if (stream->endpoint.is_closed) {
        belay__stream_retire(r, stream);
    } else if (self->msg.type == BELAY_EOF) {
        if (!stream->settings.half_open)
            belay__owner_drain(r);
        belay__stream_poke(r, stream, BELAY__TIME_IS_UP);
    } else if (belay__input_may_hold_frame(&self->input)) {
        self->is_queued = self->is_ahead = true;
        belay__owner_take_next(r, belay__source_retain(source));
    } else {
        if (!belay__input_size(&self->input))
            belay__input_free(&self->input, &r->ctx.cache);
        belay__reader_wake(r, stream);
    }
}

static void view(const belay__source *source, belay_msg *msg)
{
    const belay__reader *self = (const belay__reader *)source;
    if (self->has_msg)
        *msg = self->msg;
}

static void destroy(belay__runner *r, belay__source *source)
{
    belay__reader *self = (belay__reader *)source;
    belay__input_free(&self->input, &r->ctx.cache);
    if (self->failure && self->failure != &no_memory)
        belay__cache_free(&r->ctx.cache, self->failure, sizeof *self->failure);
}

belay__reader *belay__reader_create(belay__runner *r, belay_ref owner, belay__net_stream *stream)
{
#define READER_OPS(passes_hold)                                                                    \
    {                                                                                              \
        .size = sizeof(belay__reader), .urgent = (passes_hold), .stashable = true, .view = view,   \
        .spent = spent, .destroy = destroy                                                         \
    }
    static const belay__source_ops as_mail = READER_OPS(false), as_answer = READER_OPS(true);
#undef READER_OPS
    belay__reader *self =
        belay__source_create_for(r, is_mail(stream) ? &as_mail : &as_answer, BELAY_FRAME, owner);
    if (!self)
        return NULL;
    self->filter.admit = admit;
    self->source.filter = &self->filter;
    self->stream = stream;
    self->progress = stream->settings.role == BELAY__DIALED ? UNANNOUNCED : READING;
    return self;
}

void belay__reader_wake(belay__runner *r, belay__net_stream *stream)
{
    belay__reader *self = stream->reader;
    if (!self || self->is_queued || (stream->phase != BELAY__STREAM_OPEN && !stream->is_overdue))
        return;
    self->is_queued = true;
    belay__owner_take_later(r, belay__source_retain(&self->source));
}

void belay__reader_close(belay__runner *r, belay__net_stream *stream)
{
    if (!stream->reader)
        return;
    stream->reader->stream = NULL;
    belay__source_cancel(r, &stream->reader->source);
    stream->reader = NULL;
}
