/* A stream is an endpoint with input and output: a connection, a UDP socket or a subprocess. Its
 * transport moves the bytes. stream.c has its life, reader.c its input, and writer.c its output. */
#ifndef BELAY_NET_STREAM_H
#define BELAY_NET_STREAM_H

#include "net/address.h"
#include "net/engine.h"
#include "net/framer.h"

#include <sys/uio.h>

typedef struct belay__net_stream belay__net_stream;
typedef struct belay__transport belay__transport;
typedef struct belay__reader belay__reader;
typedef struct belay__piece belay__piece;

/* -- Transports -- */

/* What a transport returns in place of a count. Before the second it has called
 * belay__stream_note. */
enum { BELAY__IO_AGAIN = -1, BELAY__IO_FAILED = -2 };

/* Precedes the bytes of each datagram that a transport reads or writes. */
typedef union belay__datagram_header {
    belay__ip_address peer; /* zero for that of a connected socket */
    uint64_t aligned[4];
} belay__datagram_header;

enum { BELAY__READ_BYTES = (64 << 10) + sizeof(belay__datagram_header) };

/* None of these blocks. After BELAY__IO_AGAIN the transport sees that its stream is poked. */
typedef struct belay__transport_ops {
    /* Goes on connecting. Returns 0 once bytes can flow. */
    int (*open)(belay__runner *r, belay__transport *transport);
    /* Returns 0 at the end of the input. */
    ssize_t (*read)(belay__runner *r, belay__transport *transport, void *bytes, size_t room);
    /* Returns how much it took. With no parts it only sends its backlog. */
    ssize_t (*write)(belay__runner *r, belay__transport *transport, const struct iovec *parts,
                     size_t count);
    /* Ends the output. Returns 0 once that is done. */
    int (*shutdown)(belay__runner *r, belay__transport *transport);
    /* All output has been written or dropped. Returns whether it can be destroyed without harm. */
    bool (*finish)(belay__runner *r, belay__transport *transport);
    /* Writes its own address or its peer's, if it has one. */
    void (*name)(const belay__transport *transport, bool local, char *text, size_t room);
    /* Of a subprocess, after the end of its input; NULL for the others. */
    belay_exit (*exit)(const belay__transport *transport);
    void (*destroy)(belay__runner *r, belay__transport *transport);
} belay__transport_ops;

/* The first member of a transport's own struct. */
struct belay__transport {
    const belay__transport_ops *ops;
    belay__net_stream *stream;
};

static inline size_t belay__parts_size(const struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    return size;
}

/* -- Streams -- */

typedef enum belay__stream_role {
    BELAY__ACCEPTED,
    BELAY__DIALED,
    BELAY__BOUND, /* a UDP socket without a peer */
    BELAY__SUBPROCESS,
    BELAY__ERROR_PIPE, /* a subprocess's standard error */
} belay__stream_role;

/* Checked options, with their defaults filled in. */
typedef struct belay__stream_settings {
    belay__framer framer;
    size_t output_mark_bytes, output_max_bytes;
    uint64_t connect_ns, idle_ns, stall_ns, deadline_ns;
    uint32_t pipeline_max;
    uint8_t role;
    bool half_open;
    bool datagrams;
} belay__stream_settings;

typedef enum belay__stream_phase {
    BELAY__STREAM_NEW, /* it has never been served */
    BELAY__STREAM_OPENING,
    BELAY__STREAM_OPEN,
    BELAY__STREAM_FINISHING, /* it is closed, and its output is gone */
} belay__stream_phase;

typedef enum belay__output_state {
    BELAY__OUTPUT_OPEN,
    BELAY__OUTPUT_ENDING, /* it is shut down once all is sent */
    BELAY__OUTPUT_ENDED,
    BELAY__OUTPUT_BROKEN, /* nothing more can be sent */
} belay__output_state;

/* What waits to be sent: pieces of bytes, and places that are kept for the answers to requests. */
typedef struct belay__output {
    belay__piece *first, *last;
    belay__piece *first_place;
    belay__piece *answered; /* the place whose answer the handler was last given */
    belay__piece *staged;   /* the transaction's latest piece, which further writes may join */
    size_t memory_bytes;    /* of the pieces */
    uint32_t staged_count;  /* of its effects in the running turn */
    uint32_t place_count;
    uint8_t state;
    bool has_backlog;  /* the transport holds bytes that it has taken and not sent; it sets this */
    bool is_blocked;   /* the peer has no room */
    bool is_congested; /* it is over its mark */
    bool is_flush_due; /* the stream has been poked to send it */
} belay__output;

struct belay__net_stream {
    belay__endpoint endpoint;
    belay__stream_settings settings;
    belay__transport *transport;
    belay__reader *reader; /* NULL once it is closed */
    belay__output output;
    belay__net_waker *listener; /* whose slot it holds, or NULL */
    uint32_t listener_limit;
    unsigned ready; /* events that the transport has not used up; it clears them */
    uint64_t began_ns, active_ns;
    uint64_t waiting_ns;   /* since when it has been blocked, or finishing */
    uint64_t transport_ns; /* when the transport wants to be called again; it sets this */
    uint8_t phase;
    bool is_overdue; /* a time limit has passed, so the failure does not wait for unread frames */
};

/* -- options.c -- */

/* Copies and checks the caller's options, which may be NULL. Errors: BELAY_EINVAL. */
belay_err belay__net_options_read(const belay_net_options *given, size_t given_size,
                                  belay__stream_role role, belay_net_options *options,
                                  belay__stream_settings *settings);

/* Makes each read one frame, and each write one datagram. */
void belay__stream_settings_for_udp(belay__stream_settings *settings);

/* -- stream.c -- */

extern const belay__endpoint_ops belay__stream_ops;

/* A stream of the instance in `cell`, which takes `transport`. If that is NULL or memory runs out,
 * it destroys the transport and returns NULL. */
belay__net_stream *belay__stream_create(belay__runner *r, belay__cell *cell,
                                        const belay__stream_settings *settings,
                                        belay__transport *transport);

/* The same for the running actor, which opens it under `key`. */
belay_err belay__stream_open(belay__runner *r, uint64_t key, const belay__stream_settings *settings,
                             belay__transport *transport);

/* Notes what has gone wrong, unless something has already. Returns BELAY__IO_FAILED. */
int belay__stream_note(belay__runner *r, belay__net_stream *stream, const char *kind,
                       const char *format, ...) BELAY_PRINTF(4);

/* Fails the owner with what has been noted. The stream may be freed. */
void belay__stream_report(belay__runner *r, belay__net_stream *stream);

/* Frees the stream's key, and has it closed soon. */
void belay__stream_retire(belay__runner *r, belay__net_stream *stream);

/* Sees that the stream is served when its next time limit is due. */
void belay__stream_set_alarm(belay__runner *r, belay__net_stream *stream);

static inline void belay__stream_poke(belay__runner *r, belay__net_stream *stream, unsigned events)
{
    belay__poke(r, stream->endpoint.waker, events);
}

/* -- reader.c -- */

/* NULL when memory has run out. */
belay__reader *belay__reader_create(belay__runner *r, belay_ref owner, belay__net_stream *stream);

/* Ends the stream's messages. A handler may still be reading one. */
void belay__reader_close(belay__runner *r, belay__net_stream *stream);

/* Has the stream's next message looked for, if it still has a reader. */
void belay__reader_wake(belay__runner *r, belay__net_stream *stream);

/* Keeps the stream's first failure. */
void belay__reader_note(belay__runner *r, belay__reader *reader, const belay_failure *failure);
const belay_failure *belay__reader_failure(const belay__reader *reader);

/* Whether the owner has had the last of the input. */
bool belay__reader_is_done(const belay__reader *reader);

/* Whether it waits for the peer, and not for the owner. */
bool belay__reader_is_starved(const belay__reader *reader);

/* Whether more frames may follow at once. */
bool belay__reader_has_more(const belay__reader *reader);

/* The sender of the datagram that is being handled, or NULL. */
const belay__ip_address *belay__reader_peer(const belay__reader *reader);

/* -- writer.c -- */

/* Sends what can be sent now. */
void belay__output_flush(belay__runner *r, belay__net_stream *stream);

/* Drops all that waits; or only the first place that is kept, with all that follows it. */
void belay__output_break(belay__runner *r, belay__net_stream *stream);
void belay__output_truncate(belay__runner *r, belay__net_stream *stream);

static inline bool belay__output_is_empty(const belay__output *output)
{
    return !output->first && !output->has_backlog;
}

#endif
