/* A stream's life: opening, time limits, failure and closing. */
#include "net/stream.h"

#include "net/metrics.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* How long a closed socket goes on discarding input, so that its peer can read the last output. */
#define LINGER_NS (2000 * BELAY__NS_PER_MS)

/* == Failure == */

int belay__stream_note(belay__runner *r, belay__net_stream *stream, const char *kind,
                       const char *format, ...)
{
    if (!stream->reader)
        return BELAY__IO_FAILED;
    belay_failure failure = {0};
    char peer[BELAY__ADDRESS_BYTES] = "";
    stream->transport->ops->name(stream->transport, false, peer, sizeof peer);
    snprintf(failure.kind, sizeof failure.kind, "%s", kind);
    int used = snprintf(failure.text, sizeof failure.text, "%.120s%s", peer, *peer ? ": " : "");
    va_list values;
    va_start(values, format);
    vsnprintf(failure.text + used, sizeof failure.text - (size_t)used, format, values);
    va_end(values);
    belay__reader_note(r, stream->reader, &failure);
    return BELAY__IO_FAILED;
}

/* An accepted connection stays until its actor has stopped, so that the stop hook can still write
 * to it. That actor stops even if it is resumed. */
void belay__stream_report(belay__runner *r, belay__net_stream *stream)
{
    belay_failure failure = *belay__reader_failure(stream->reader);
    if (stream->settings.role == BELAY__ACCEPTED) {
        belay__reader_close(r, stream);
        belay__owner_drain(r);
    } else {
        belay__stream_retire(r, stream);
    }
    belay__owner_fail(r, &failure);
}

/* == Time limits == */

typedef struct limit {
    uint64_t due_ns, span_ns;
    const char *kind, *text;
} limit;

static void consider(limit *next, uint64_t since_ns, uint64_t span_ns, const char *kind,
                     const char *text)
{
    uint64_t due_ns = belay__later(since_ns, span_ns);
    if (due_ns < next->due_ns)
        *next = (limit){due_ns, span_ns, kind, text};
}

static limit next_limit(const belay__net_stream *stream)
{
    const belay__stream_settings *settings = &stream->settings;
    limit next = {.due_ns = BELAY__NEVER};
    if (stream->phase == BELAY__STREAM_FINISHING) {
        if (settings->role != BELAY__SUBPROCESS)
            next.due_ns = belay__later(stream->waiting_ns, LINGER_NS);
        return next;
    }
    if (stream->is_overdue)
        return next;
    consider(&next, stream->began_ns, settings->deadline_ns, "net.deadline", "not finished after");
    if (stream->phase == BELAY__STREAM_OPENING)
        consider(&next, stream->began_ns, settings->connect_ns, "net.connect",
                 "not connected after");
    else if (stream->output.is_blocked)
        consider(&next, stream->waiting_ns, settings->stall_ns, "net.stalled", "nothing read for");
    else if (stream->reader && belay__reader_is_starved(stream->reader) && !stream->output.first)
        consider(&next, stream->active_ns, settings->idle_ns, "net.idle", "idle for");
    return next;
}

void belay__stream_set_alarm(belay__runner *r, belay__net_stream *stream)
{
    uint64_t due_ns = next_limit(stream).due_ns;
    belay__endpoint_wake_by(r, &stream->endpoint,
                            due_ns < stream->transport_ns ? due_ns : stream->transport_ns);
}

static void check_limits(belay__runner *r, belay__net_stream *stream)
{
    limit next = next_limit(stream);
    if (belay__net_now(r) < next.due_ns)
        return;
    belay__stream_note(r, stream, next.kind, "%s %" PRIu64 " ms", next.text,
                       next.span_ns / BELAY__NS_PER_MS);
    stream->is_overdue = true;
    belay__output_break(r, stream);
}

/* == Opening and closing == */

static void go_on_opening(belay__runner *r, belay__net_stream *stream)
{
    if (stream->phase == BELAY__STREAM_NEW) {
        stream->phase = BELAY__STREAM_OPENING;
        stream->began_ns = belay__net_now(r);
    }
    int result =
        stream->is_overdue ? BELAY__IO_AGAIN : stream->transport->ops->open(r, stream->transport);
    if (result == 0) {
        stream->phase = BELAY__STREAM_OPEN;
        stream->active_ns = belay__net_now(r);
    } else if (result == BELAY__IO_FAILED) {
        stream->is_overdue = true;
        belay__output_break(r, stream);
    }
}

/* Returns whether a closed stream can be freed. */
static bool go_on_closing(belay__runner *r, belay__net_stream *stream)
{
    if (!belay__output_is_empty(&stream->output) || stream->output.staged_count)
        return false;
    if (stream->phase == BELAY__STREAM_NEW || stream->phase == BELAY__STREAM_OPENING)
        return true;
    if (stream->output.state == BELAY__OUTPUT_BROKEN && stream->settings.role != BELAY__SUBPROCESS)
        return true;
    if (stream->phase == BELAY__STREAM_OPEN) {
        stream->phase = BELAY__STREAM_FINISHING;
        stream->waiting_ns = belay__net_now(r);
    }
    return stream->transport->ops->finish(r, stream->transport) ||
           belay__net_now(r) >= next_limit(stream).due_ns;
}

static bool close_stream(belay__runner *r, belay__endpoint *endpoint, bool is_orphan)
{
    belay__net_stream *stream = (belay__net_stream *)endpoint;
    belay__reader_close(r, stream);
    if (stream->settings.role == BELAY__SUBPROCESS)
        belay__output_break(r, stream);
    if (is_orphan)
        belay__output_truncate(r, stream);
    else if (stream->settings.role == BELAY__ACCEPTED)
        belay__owner_drain(r);
    belay__output_flush(r, stream);
    if (go_on_closing(r, stream))
        return true;
    if (!is_orphan)
        belay__stream_poke(r, stream, 0);
    return false;
}

void belay__stream_retire(belay__runner *r, belay__net_stream *stream)
{
    stream->endpoint.is_closed = true;
    belay__reader_close(r, stream);
    if (stream->settings.role == BELAY__SUBPROCESS)
        belay__output_break(r, stream);
    if (stream->settings.role == BELAY__ACCEPTED)
        belay__owner_drain(r);
    belay__stream_poke(r, stream, 0);
}

static void serve(belay__runner *r, belay__endpoint *endpoint, unsigned events)
{
    belay__net_stream *stream = (belay__net_stream *)endpoint;
    stream->ready |= events;
    if (events & BELAY__TIME_IS_UP && belay__net_now(r) >= stream->transport_ns) {
        stream->transport_ns = BELAY__NEVER;
        events |= BELAY_READABLE;
    }
    /* The kernel reports room only once there is much, so a slow reader would look stalled. */
    if (events & BELAY__TIME_IS_UP && stream->output.is_blocked)
        stream->ready |= BELAY_WRITABLE;
    bool was_open = stream->phase >= BELAY__STREAM_OPEN;
    if (!was_open && !(endpoint->is_closed && belay__output_is_empty(&stream->output)))
        go_on_opening(r, stream);
    belay__output_flush(r, stream);
    if (stream->phase == BELAY__STREAM_OPEN && (!was_open || events & ~(unsigned)BELAY__TIME_IS_UP))
        belay__reader_wake(r, stream); /* first, as a stream with input to read is not idle */
    if (events & BELAY__TIME_IS_UP && stream->phase != BELAY__STREAM_FINISHING)
        check_limits(r, stream);
    if (endpoint->is_closed && !stream->reader && go_on_closing(r, stream)) {
        belay__endpoint_free(r, endpoint);
        return;
    }
    belay__stream_set_alarm(r, stream);

    bool has_failed = stream->reader && belay__reader_failure(stream->reader);
    if (has_failed && !r->ctx.outside &&
        (stream->is_overdue || belay__reader_is_done(stream->reader)))
        belay__stream_report(r, stream);
    else if (has_failed)
        belay__reader_wake(r, stream);
}

static bool is_busy(const belay__endpoint *endpoint)
{
    const belay__net_stream *stream = (const belay__net_stream *)endpoint;
    return !belay__output_is_empty(&stream->output) || stream->phase == BELAY__STREAM_FINISHING ||
           (stream->settings.role == BELAY__SUBPROCESS && endpoint->table->serves_client);
}

static void name(const belay__endpoint *endpoint, bool local, char *text, size_t room)
{
    const belay__net_stream *stream = (const belay__net_stream *)endpoint;
    if (local || stream->settings.role != BELAY__BOUND)
        stream->transport->ops->name(stream->transport, local, text, room);
    else if (stream->reader && belay__reader_peer(stream->reader))
        belay__ip_address_print(belay__reader_peer(stream->reader), text, room);
}

static void destroy(belay__runner *r, belay__endpoint *endpoint)
{
    belay__net_stream *stream = (belay__net_stream *)endpoint;
    belay__reader_close(r, stream);
    belay__output_break(r, stream);
    stream->transport->ops->destroy(r, stream->transport);
    belay__net_count_closed(r->system, &stream->settings);
    if (stream->listener)
        belay__slot_return(r, stream->listener, stream->listener_limit);
}

const belay__endpoint_ops belay__stream_ops = {.size = sizeof(belay__net_stream),
                                               .serve = serve,
                                               .close = close_stream,
                                               .is_busy = is_busy,
                                               .name = name,
                                               .destroy = destroy};

belay__net_stream *belay__stream_create(belay__runner *r, belay__cell *cell,
                                        const belay__stream_settings *settings,
                                        belay__transport *transport)
{
    belay__net_stream *stream =
        transport ? belay__endpoint_create(r, cell, &belay__stream_ops) : NULL;
    if (!stream) {
        if (transport)
            transport->ops->destroy(r, transport);
        return NULL;
    }
    stream->settings = *settings;
    belay__net_count_opened(r->system, settings);
    stream->transport = transport;
    stream->transport_ns = BELAY__NEVER;
    transport->stream = stream;
    stream->reader = belay__reader_create(r, belay__cell_ref(cell), stream);
    if (stream->reader)
        return stream;
    belay__endpoint_free(r, &stream->endpoint);
    return NULL;
}

belay_err belay__stream_open(belay__runner *r, uint64_t key, const belay__stream_settings *settings,
                             belay__transport *transport)
{
    belay__net_stream *stream = belay__stream_create(r, r->cell, settings, transport);
    return stream ? belay__endpoint_open(r, &stream->endpoint, key) : BELAY_ENOMEM;
}

/* == Addresses == */

static const char *address_of(belay_ctx *ctx, uint64_t key, bool local)
{
    char text[BELAY__ADDRESS_BYTES] = "";
    if (belay__net_enter(ctx))
        return "";
    const belay__endpoint *endpoint = belay__endpoint_find((belay__runner *)ctx, key);
    if (endpoint)
        endpoint->ops->name(endpoint, local, text, sizeof text);
    belay__net_leave(ctx);
    char *copy = belay_alloc(ctx, BELAY_TURN, strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : "";
}

const char *belay_net_peer(belay_ctx *ctx, uint64_t key)
{
    return address_of(ctx, key, false);
}

const char *belay_net_local(belay_ctx *ctx, uint64_t key)
{
    return address_of(ctx, key, true);
}
