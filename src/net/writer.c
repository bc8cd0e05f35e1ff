/* A stream's output, and the public calls that add to it.
 *
 * The output is a list of pieces. A piece is bytes, or a place that is kept for the answer to a
 * request. It joins the list at the end or, in the turn of an answer, in front of that answer's
 * place; in a transaction, only when that commits. Nothing is sent during a turn, nothing past the
 * first place is sent at all, and only the first place's answer is given to the handler. */
#include "net/stream.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { SMALL_PIECE_BYTES = 512, BATCH_MAX_BYTES = 64 << 10, PARTS_MAX = 128 };
enum { DATAGRAM_MAX_BYTES = 65507 };

struct belay__piece {
    belay__net_stream *stream;
    belay__piece *next, *previous; /* until it joins, `next` is the place to go in front of */
    size_t block_bytes;
    belay__source *answer; /* if it is a place */
    union {
        struct {
            size_t sent, size; /* of the bytes that follow this struct */
        };
        struct {
            belay__filter filter;
            bool is_parked; /* the answer has come before its time, and is in no mailbox */
        };
    };
};

static char *bytes_of(belay__piece *piece)
{
    return (char *)(piece + 1);
}

static size_t room_in(const belay__piece *piece)
{
    return piece->block_bytes - sizeof *piece - piece->size;
}

static void free_piece(belay__runner *r, belay__piece *piece)
{
    belay__cache_free(&r->ctx.cache, piece, piece->block_bytes);
}

/* == The list == */

static void link_piece(belay__output *output, belay__piece *piece)
{
    piece->previous = piece->next ? piece->next->previous : output->last;
    *(piece->previous ? &piece->previous->next : &output->first) = piece;
    *(piece->next ? &piece->next->previous : &output->last) = piece;
    output->memory_bytes += piece->block_bytes;
}

static void remove_piece(belay__runner *r, belay__output *output, belay__piece *piece)
{
    *(piece->previous ? &piece->previous->next : &output->first) = piece->next;
    *(piece->next ? &piece->next->previous : &output->last) = piece->previous;
    output->memory_bytes -= piece->block_bytes;
    free_piece(r, piece);
}

static void unpark(belay__runner *r, belay__piece *place)
{
    if (!place || !place->is_parked)
        return;
    place->is_parked = false;
    belay__owner_take_next(r, place->answer);
}

/* Holds the owner's mail from when the output passes its mark until half of that is left. */
static void check_mark(belay__runner *r, belay__net_stream *stream, bool counts)
{
    belay__output *output = &stream->output;
    bool is_congested =
        counts && !stream->endpoint.is_orphan &&
        output->memory_bytes > stream->settings.output_mark_bytes >> (output->is_congested ? 1 : 0);
    if (belay__likely(is_congested == output->is_congested))
        return;
    belay__endpoints *table = stream->endpoint.table;
    output->is_congested = is_congested;
    table->congested = is_congested ? table->congested + 1 : table->congested - 1;
    belay__owner_hold(r, table->congested > 0);
    if (stream->settings.role != BELAY__ACCEPTED)
        return;
    table->client_congested = is_congested;
    for (belay__endpoint *each = table->first; each && !is_congested; each = each->next)
        if (each->ops == &belay__stream_ops)
            belay__reader_wake(r, (belay__net_stream *)each);
}

/* The answers to the places that go become ordinary ones. */
static void drop_from(belay__runner *r, belay__net_stream *stream, const belay__piece *first)
{
    belay__output *output = &stream->output;
    for (bool is_last = !first; !is_last;) {
        belay__piece *piece = output->last;
        is_last = piece == first;
        if (piece->answer) {
            piece->answer->filter = NULL;
            unpark(r, piece);
        }
        remove_piece(r, output, piece);
    }
    output->first_place = output->answered = NULL;
    output->place_count = 0;
    check_mark(r, stream, false);
}

void belay__output_truncate(belay__runner *r, belay__net_stream *stream)
{
    drop_from(r, stream, stream->output.first_place);
    stream->settings.output_mark_bytes = SIZE_MAX; /* there is no owner left to hold */
}

void belay__output_break(belay__runner *r, belay__net_stream *stream)
{
    drop_from(r, stream, stream->output.first);
    stream->output.state = BELAY__OUTPUT_BROKEN;
    stream->output.has_backlog = stream->output.is_blocked = false;
}

/* == Sending == */

static bool can_send(const belay__output *output)
{
    return output->has_backlog || (output->first && !output->first->answer);
}

static void use_up(belay__runner *r, belay__output *output, size_t size)
{
    while (size) {
        belay__piece *piece = output->first;
        size_t part = piece->size - piece->sent < size ? piece->size - piece->sent : size;
        size -= part;
        piece->sent += part;
        if (piece->sent == piece->size)
            remove_piece(r, output, piece);
    }
}

/* Returns BELAY__IO_FAILED, BELAY__IO_AGAIN, or 0 if all that could be sent is gone. */
static ssize_t send_all(belay__runner *r, belay__net_stream *stream, bool *has_moved)
{
    belay__output *output = &stream->output;
    belay__transport *transport = stream->transport;
    while (can_send(output)) {
        struct iovec parts[PARTS_MAX];
        size_t count = 0;
        for (belay__piece *piece = output->first; piece && !piece->answer && count < PARTS_MAX;
             piece = piece->next)
            parts[count++] =
                (struct iovec){bytes_of(piece) + piece->sent, piece->size - piece->sent};
        ssize_t taken = transport->ops->write(r, transport, parts, count);
        if (taken < 0)
            return taken;
        use_up(r, output, (size_t)taken);
        *has_moved = true;
    }
    if (output->first || output->state != BELAY__OUTPUT_ENDING)
        return 0;
    int result = transport->ops->shutdown(r, transport);
    if (result == 0)
        output->state = BELAY__OUTPUT_ENDED;
    return result;
}

void belay__output_flush(belay__runner *r, belay__net_stream *stream)
{
    belay__output *output = &stream->output;
    output->is_flush_due = false;
    if (stream->phase != BELAY__STREAM_OPEN ||
        (!can_send(output) && output->state != BELAY__OUTPUT_ENDING))
        return;
    bool has_moved = false, was_blocked = output->is_blocked;
    ssize_t result = send_all(r, stream, &has_moved);
    if (result == BELAY__IO_FAILED) {
        belay__output_break(r, stream);
        belay__stream_poke(r, stream, BELAY_READABLE | BELAY__HANGUP);
        return;
    }
    output->is_blocked = result == BELAY__IO_AGAIN;
    if (has_moved && stream->settings.idle_ns != BELAY__NEVER)
        stream->active_ns = belay__net_now(r);
    if (output->is_blocked && (has_moved || !was_blocked))
        stream->waiting_ns = belay__net_now(r);
    belay__stream_set_alarm(r, stream);
    check_mark(r, stream, true);
    if (!output->is_blocked)
        unpark(r, output->first_place);
    if (stream->endpoint.is_closed && belay__output_is_empty(output) && !r->ctx.outside)
        belay__stream_poke(r, stream, 0);
}

/* If the owner's next turns are at hand, their output joins this, which the waker then sends. */
static void flush_soon(belay__runner *r, belay__net_stream *stream)
{
    belay__output *output = &stream->output;
    const belay__piece *place = output->first_place;
    bool more = belay__owner_has_mail(r) || (place && place->next && place == output->answered) ||
                (stream->reader && belay__reader_has_more(stream->reader));
    output->is_flush_due =
        more && belay__owner_goes_on(r) && output->memory_bytes < BATCH_MAX_BYTES;
    if (output->is_flush_due)
        belay__stream_poke(r, stream, 0);
    else
        belay__output_flush(r, stream);
    check_mark(r, stream, true);
}

/* == Adding pieces == */

/* The place whose answer is being handled, or NULL. */
static belay__piece *place_in_hand(const belay__runner *r, const belay__output *output)
{
    belay__piece *place = output->answered;
    return place && belay__owner_handles(r, place->answer) ? place : NULL;
}

static belay__piece *create_piece(belay__runner *r, belay__net_stream *stream, size_t block_bytes)
{
    belay__piece *piece = belay__cache_alloc(&r->ctx.cache, block_bytes);
    if (piece)
        *piece = (belay__piece){.stream = stream,
                                .next = place_in_hand(r, &stream->output),
                                .block_bytes = block_bytes};
    return piece;
}

static void join_output(belay__runner *r, belay__piece *piece)
{
    belay__output *output = &piece->stream->output;
    bool is_late = output->state == BELAY__OUTPUT_BROKEN ||
                   (output->state != BELAY__OUTPUT_OPEN && !piece->next);
    if (is_late) {
        if (piece->answer)
            piece->answer->filter = NULL;
        free_piece(r, piece);
        return;
    }
    if (piece->answer && (!output->first_place || output->first_place == piece->next))
        output->first_place = piece;
    output->place_count += piece->answer != NULL;
    link_piece(output, piece);
}

/* The effect's object is a stream, or in a transaction a piece. The turn's last one sends. */
static void commit_writes(belay__runner *r, const belay__prepared *effect)
{
    belay__net_stream *stream = effect->object;
    stream->output.staged = NULL;
    if (--stream->output.staged_count == 0 && can_send(&stream->output))
        flush_soon(r, stream);
}

static void abort_writes(belay__runner *r, const belay__prepared *effect)
{
    (void)r;
    belay__net_stream *stream = effect->object;
    stream->output.staged = NULL;
    stream->output.staged_count--;
}

static void commit_piece(belay__runner *r, const belay__prepared *effect)
{
    belay__piece *piece = effect->object;
    belay__prepared writes = {.object = piece->stream};
    join_output(r, piece);
    commit_writes(r, &writes);
}

static void abort_piece(belay__runner *r, const belay__prepared *effect)
{
    belay__piece *piece = effect->object;
    abort_writes(r, &(belay__prepared){.object = piece->stream});
    free_piece(r, piece);
}

/* Sees that a plain turn's writes are sent when it ends. */
static belay_err stage_writes(belay__runner *r, belay__net_stream *stream)
{
    static const belay__effect_ops ops = {commit_writes, abort_writes};
    if (stream->output.staged_count)
        return BELAY_OK;
    stream->output.staged_count++;
    belay_err err = belay__net_stage(r, &ops, stream);
    if (err)
        belay__stream_poke(r, stream, 0);
    return err;
}

static belay_err add_piece(belay__runner *r, belay__piece *piece)
{
    static const belay__effect_ops ops = {commit_piece, abort_piece};
    belay__net_stream *stream = piece->stream;
    if (!belay__net_is_transaction(r)) {
        bool is_place = piece->answer;
        join_output(r, piece);
        return is_place ? BELAY_OK : stage_writes(r, stream);
    }
    stream->output.staged = piece;
    stream->output.staged_count++;
    return belay__net_stage(r, &ops, piece);
}

/* The piece that the turn's next bytes follow, if they may go into it too. */
static belay__piece *open_piece(const belay__runner *r, const belay__net_stream *stream)
{
    const belay__output *output = &stream->output;
    const belay__piece *place = place_in_hand(r, output);
    belay__piece *piece = belay__net_is_transaction(r) ? output->staged
                          : place                      ? place->previous
                                                       : output->last;
    return piece && !piece->answer && !stream->settings.datagrams ? piece : NULL;
}

/* Adds the parts to the turn's output, as one datagram if the stream has those. */
BELAY__INLINE belay_err add_parts(belay__runner *r, belay__net_stream *stream,
                                  const struct iovec *parts, size_t count)
{
    size_t size = belay__parts_size(parts, count);
    if (!size)
        return BELAY_OK;
    belay__piece *open = open_piece(r, stream), *piece = open;
    if (!open || room_in(open) < size) {
        /* Each piece is twice as large as the last, so that there are few. */
        size_t usual =
            open ? belay__min(2 * open->block_bytes, BATCH_MAX_BYTES) : SMALL_PIECE_BYTES;
        piece = create_piece(r, stream, belay__max(sizeof *piece + size, usual));
        if (!piece)
            return BELAY_ENOMEM;
    }
    for (size_t i = 0; i < count; i++) {
        if (parts[i].iov_len)
            memcpy(bytes_of(piece) + piece->size, parts[i].iov_base, parts[i].iov_len);
        piece->size += parts[i].iov_len;
    }
    if (piece != open)
        return add_piece(r, piece);
    return stream->output.is_flush_due ? BELAY_OK : stage_writes(r, stream);
}

/* == Answers == */

/* An answer also waits while the peer is behind, as it may be far larger than its request. */
static bool admit_answer(belay__runner *r, belay__filter *filter)
{
    (void)r;
    belay__piece *place = belay__container(filter, belay__piece, filter);
    belay__output *output = &place->stream->output;
    place->is_parked = place != output->first_place || (output->is_blocked && output->is_congested);
    if (!place->is_parked)
        output->answered = place;
    return !place->is_parked;
}

static void end_place(belay__runner *r, belay__filter *filter)
{
    belay__piece *place = belay__container(filter, belay__piece, filter);
    belay__net_stream *stream = place->stream;
    belay__output *output = &stream->output;
    place->answer->filter = NULL;
    while (output->first_place && (output->first_place == place || !output->first_place->answer))
        output->first_place = output->first_place->next;
    output->answered = NULL;
    remove_piece(r, output, place);
    unpark(r, output->first_place);
    bool was_full = output->place_count-- >= stream->settings.pipeline_max;
    if (!output->is_flush_due && (can_send(output) || output->state == BELAY__OUTPUT_ENDING))
        flush_soon(r, stream);
    else
        check_mark(r, stream, true);
    if (was_full ||
        (!output->first_place && stream->reader && belay__reader_failure(stream->reader)))
        belay__reader_wake(r, stream);
    if (!output->first_place && stream->endpoint.is_closed)
        belay__stream_poke(r, stream, 0);
    else if (!output->first)
        belay__stream_set_alarm(r, stream);
}

/* == The public calls == */

static belay_err find_writable(belay__runner *r, uint64_t key, belay__net_stream **found)
{
    belay__endpoint *endpoint = belay__endpoint_find(r, key);
    if (!endpoint && key == BELAY_CLIENT && belay__endpoints_of(r) &&
        belay__endpoints_of(r)->serves_client)
        return belay__error(BELAY_ESTOPPED, "the client's connection is closed");
    if (!endpoint && key == BELAY_CLIENT)
        return belay__error(BELAY_ENOTFOUND, "key: only a listener's child has a BELAY_CLIENT");
    if (!endpoint)
        return belay__error(BELAY_ENOTFOUND, "key: %" PRIu64 " is not open", key);
    if (endpoint->ops != &belay__stream_ops)
        return belay__error(BELAY_EINVAL, "key: %" PRIu64 " is a listener", key);
    belay__net_stream *stream = *found = (belay__net_stream *)endpoint;
    if ((endpoint->is_closed || stream->output.state != BELAY__OUTPUT_OPEN) &&
        !place_in_hand(r, &stream->output))
        return belay__error(BELAY_ESTOPPED, "the endpoint's output has ended");
    if (stream->output.memory_bytes > stream->settings.output_max_bytes)
        return belay__error(BELAY_EFULL, "more than output_max_bytes, %zu, waits to be sent",
                            stream->settings.output_max_bytes);
    return BELAY_OK;
}

static belay_err add_datagram(belay__runner *r, belay__net_stream *stream, const char *address,
                              struct iovec bytes)
{
    belay__datagram_header header = {0};
    if (bytes.iov_len > DATAGRAM_MAX_BYTES)
        return belay__error(BELAY_EINVAL, "size: a datagram holds at most %d bytes",
                            DATAGRAM_MAX_BYTES);
    if (address) {
        belay__net_address parsed;
        belay__socket_address to;
        belay_err err = belay__net_address_parse(address, &parsed);
        if (!err && parsed.scheme > BELAY__UDP)
            err = belay__error(BELAY_EINVAL, "address: is not HOST:PORT");
        if (err || (err = belay__net_address_numeric(&parsed, &to)))
            return err;
        header.peer = to.ip;
    } else if (stream->settings.role == BELAY__BOUND) {
        if (!stream->reader || !belay__reader_peer(stream->reader))
            return belay__error(BELAY_EINVAL,
                                "there is no datagram to reply to; use belay_net_write_to()");
        header.peer = *belay__reader_peer(stream->reader);
    }
    return add_parts(r, stream, (struct iovec[]){{&header, sizeof header}, bytes}, 2);
}

static belay_err add(belay__runner *r, uint64_t key, const char *address, struct iovec bytes,
                     bool as_frame)
{
    belay__net_stream *stream;
    belay_err err = find_writable(r, key, &stream);
    if (err)
        return err;
    if (bytes.iov_len > BELAY_SIZE_MAX || (bytes.iov_len && !bytes.iov_base))
        return belay__error(BELAY_EINVAL, "%s",
                            bytes.iov_base ? "size: is above BELAY_SIZE_MAX" : "data: is NULL");
    if (address && stream->settings.role != BELAY__BOUND)
        return belay__error(BELAY_EINVAL, "key: was not opened by belay_net_bind()");
    if (stream->settings.datagrams)
        return add_datagram(r, stream, address, bytes);
    if (!as_frame)
        return add_parts(r, stream, &bytes, 1);
    belay__wrapping wrapping;
    char newline = '\n';
    const char *fault =
        belay__framer_wrap(&stream->settings.framer, bytes.iov_base, bytes.iov_len, &wrapping);
    if (fault)
        return belay__error(BELAY_EINVAL, "%s", fault);
    struct iovec parts[] = {
        {wrapping.prefix, wrapping.prefix_size}, bytes, {&newline, wrapping.newline}};
    return add_parts(r, stream, parts, 3);
}

static belay_err write_bytes(belay_ctx *ctx, uint64_t key, const char *address, const void *data,
                             size_t size, bool as_frame)
{
    belay_err err = belay__net_enter(ctx);
    if (!err) {
        err = add((belay__runner *)ctx, key, address, (struct iovec){(void *)data, size}, as_frame);
        belay__net_leave(ctx);
    }
    return belay__net_result(ctx, err, NULL);
}

belay_err belay_net_write(belay_ctx *ctx, uint64_t key, const void *data, size_t size)
{
    return write_bytes(ctx, key, NULL, data, size, false);
}

belay_err belay_net_write_frame(belay_ctx *ctx, uint64_t key, const void *data, size_t size)
{
    return write_bytes(ctx, key, NULL, data, size, true);
}

belay_err belay_net_write_to(belay_ctx *ctx, uint64_t key, const char *address, const void *data,
                             size_t size)
{
    if (!address)
        return belay__net_refuse(ctx, belay__error(BELAY_EINVAL, "address: is NULL"), NULL);
    return write_bytes(ctx, key, address, data, size, false);
}

belay_err belay_net_printf(belay_ctx *ctx, uint64_t key, const char *format, ...)
{
    char small[1024], *text = small;
    va_list values;
    va_start(values, format);
    int size = format ? vsnprintf(small, sizeof small, format, values) : -1;
    va_end(values);
    if (size < 0 || !ctx)
        return belay__net_refuse(
            ctx, belay__error(BELAY_EINVAL, ctx ? "format: cannot be printed" : "ctx: is NULL"),
            NULL);
    if ((size_t)size >= sizeof small) {
        text = belay_alloc(ctx, BELAY_TURN, (size_t)size + 1);
        if (!text)
            return BELAY_ENOMEM;
        va_start(values, format);
        vsnprintf(text, (size_t)size + 1, format, values);
        va_end(values);
    }
    belay_err err = belay_net_write(ctx, key, text, (size_t)size);
    if (text != small)
        belay_free(ctx, text);
    return err;
}

static belay_err add_place(belay__runner *r, uint64_t key, belay_ref to, const belay_msg *request,
                           uint64_t timeout_ms)
{
    belay__net_stream *stream;
    belay_err err = find_writable(r, key, &stream);
    if (err)
        return err;
    if (stream->settings.role == BELAY__BOUND)
        return belay__error(BELAY_EINVAL, "key: a UDP socket has many peers, and so no order");
    belay__piece *place = create_piece(r, stream, sizeof *place);
    if (!place)
        return BELAY_ENOMEM;
    place->filter = (belay__filter){.admit = admit_answer, .spent = end_place};
    place->is_parked = false;
    err = belay__net_request(r, to, request, timeout_ms, &place->filter, &place->answer);
    if (err) {
        free_piece(r, place);
        return err;
    }
    belay__source *answer = place->answer;
    BELAY__ASSERT(answer);
    err = add_piece(r, place);
    if (err) /* the request stands, without a place */
        answer->filter = NULL;
    return err;
}

belay_err belay_net_request(belay_ctx *ctx, uint64_t key, belay_ref to, const belay_msg *request,
                            uint64_t timeout_ms)
{
    belay_err err = belay__net_enter(ctx);
    if (!err) {
        err = add_place((belay__runner *)ctx, key, to, request, timeout_ms);
        belay__net_leave(ctx);
    }
    return belay__net_result(ctx, err, NULL);
}

static void commit_shutdown(belay__runner *r, const belay__prepared *effect)
{
    belay__net_stream *stream = effect->object;
    if (stream->output.state == BELAY__OUTPUT_OPEN)
        stream->output.state = BELAY__OUTPUT_ENDING;
    belay__output_flush(r, stream);
}

belay_err belay_net_shutdown(belay_ctx *ctx, uint64_t key)
{
    static const belay__effect_ops ops = {.commit = commit_shutdown};
    belay__runner *r = (belay__runner *)ctx;
    belay_err err = belay__net_enter(ctx);
    if (err)
        return belay__net_refuse(ctx, err, NULL);
    belay__net_stream *stream;
    err = find_writable(r, key, &stream);
    if (!err) {
        stream->output.staged = NULL;
        err = belay__net_stage(r, &ops, stream);
    }
    belay__net_leave(ctx);
    return belay__net_result(ctx, err, NULL);
}
