/* Sockets, TLS, subprocesses and systemd for actors. Link with libbelay-net.
 *
 * An endpoint is a connection, a listener, a UDP socket or a subprocess. Like a timer, it belongs
 * to the instance that opened it, and is named by a key of that actor's choosing, which its
 * messages carry as their `tag`. It is closed when the instance ends, after the stop hook.
 *
 * - Whole frames arrive as BELAY_FRAME messages, one at a time. A zero byte follows their `data`.
 * - Opening, writing and closing happen when the turn ends, and not at all if a transactional turn
 *   fails. In an outside context they happen at once, and input and slow output move while it waits
 *   in belay_receive().
 * - In an actor, an error from these calls also fails the turn, so a handler need not check them.
 *   What goes wrong later fails the actor between turns; an outside context gets a
 *   BELAY_DISCONNECTED instead. The kinds are:
 *
 *       net.invalid   a bad argument          net.closed    the peer closed; the key is not open
 *       net.listen    binding failed          net.reset     the connection broke
 *       net.resolve   the name is unknown     net.frame     a bad, cut or oversized frame
 *       net.connect   no address answered     net.idle      see idle_ms
 *       net.tls       a bad certificate, or   net.stalled   see stall_ms
 *                     a failed handshake      net.overflow  see output_max_bytes; a full mailbox
 *       net.exec      no such program         net.deadline  see deadline_ms
 *
 * - An address is "HOST:PORT", "[IPV6]:PORT", "unix:PATH" or "unix:@ABSTRACT". "PORT" and ":PORT"
 *   mean loopback. To listen or bind, HOST is a numeric address or "localhost", and "systemd:NAME"
 *   is the socket that systemd passed under that FileDescriptorName; "systemd:" is its first.
 * - In the test kit nothing reaches the operating system: endpoints are joined in memory, without
 *   TLS, and a subprocess is a connection to whoever listens on "exec:PROGRAM".
 * - Actors in another process or node get BELAY_EPLACEMENT.
 *
 * The rules at the top of belay.h hold here too.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BELAY_NET_H
#define BELAY_NET_H

#include <belay.h>

#ifdef __cplusplus
extern "C" {
#endif

/* == Options == */

typedef enum belay_framing {
    BELAY_LINES,    /* without their "\n" or "\r\n"; the last one needs neither */
    BELAY_PREFIXED, /* without the prefix, which gives the size of the rest */
    BELAY_RAW,      /* whatever has arrived */
} belay_framing;

#define BELAY_BAD_FRAME SIZE_MAX

/* Finds the end of the frame that begins at `bytes`, of which `size`, at least 1, have arrived.
 * Returns the frame's whole size; or a number above `size`, to be called again once that many have
 * arrived; or 0, to be called again after any more; or BELAY_BAD_FRAME. */
typedef size_t belay_frame_size_fn(const char *bytes, size_t size);

/* How an endpoint behaves; those of a listener are for its connections. All is copied. Any time
 * may be BELAY_FOREVER. */
typedef struct belay_net_options {
    belay_frame_size_fn *frame_size; /* in place of `framing` */
    size_t frame_max_bytes;          /* default 1 MiB, at most BELAY_SIZE_MAX */
    belay_framing framing;
    uint8_t prefix_bytes; /* 1 to 8; default 4 */
    bool prefix_little_endian;

    /* The end of the peer's input is a BELAY_EOF and no more, and you close the connection. */
    bool half_open;

    bool stderr_frames; /* a subprocess's arrive as BELAY_STDERR; default: it shares the host's */

    /* While more than the mark waits to be sent, the owner's mail waits as in belay_hold(). */
    size_t output_mark_bytes; /* default 1 MiB */
    size_t output_max_bytes;  /* a write that finds more waiting fails; default 64 MiB */
    uint32_t pipeline_max;    /* unanswered belay_net_request()s, then frames wait; default 128 */
    uint32_t connections_max; /* of a listener; further clients wait; default 65,536 */

    uint64_t connect_ms;  /* to resolve, connect and shake hands; default 10 seconds */
    uint64_t idle_ms;     /* with no frame in and no byte out; default: 5 minutes if accepted */
    uint64_t stall_ms;    /* for which the peer may take nothing of what waits; default 1 minute,
                             and no limit for a subprocess */
    uint64_t deadline_ms; /* for the endpoint's whole life; default: none */

    /* TLS 1.2 or later is used if any of these is set. The files are PEM. A listener reads them
     * again when they have changed, and keeps the old ones if the new are bad. */
    bool tls;
    bool tls_unverified;         /* a client accepts any certificate, and so any impostor */
    const char *tls_certificate; /* ours, then its chain; a listener needs one */
    const char *tls_key;         /* default: it is in the certificate's file */
    const char *tls_ca;          /* whom to trust; default: the system's, and any client */
    const char *tls_name;        /* that the server's certificate must have; default: HOST */
} belay_net_options;

BELAY_API belay_err belay_net_listen_sized(uint64_t layout, size_t options_size, belay_ctx *ctx,
                                           uint64_t key, const char *address,
                                           const belay_props *props, const void *args,
                                           size_t args_size, const belay_net_options *options);
BELAY_API belay_err belay_net_connect_sized(size_t options_size, belay_ctx *ctx, uint64_t key,
                                            const char *address, const belay_net_options *options);
BELAY_API belay_err belay_net_exec_sized(size_t options_size, belay_ctx *ctx, uint64_t key,
                                         const char *const *argv, const belay_net_options *options);

/* == Opening == */
/* `options` may be NULL. Errors: BELAY_EEXIST if the key is open. */

/* The key under which an actor that a listener spawned has its connection. */
#define BELAY_CLIENT UINT64_MAX

/* Listens. For each connection it spawns a temporary child of the caller from `props` and `args`,
 * and sends the caller a BELAY_ACCEPTED. Unless `props` has a wrapper, failures below "net" stop
 * the child without asking the caller. The client's frames are the child's ordinary mail, and wait
 * during a hold. After BELAY_EOF or belay_net_close() the child finishes its mail, requests,
 * subprocesses and output, and stops. A drain ends accepting and reading, and waits for the same.
 * Not for outside contexts.
 * Errors: BELAY_ESYSTEM if the address cannot be bound or a certificate cannot be used. */
static inline belay_err belay_net_listen(belay_ctx *ctx, uint64_t key, const char *address,
                                         const belay_props *props, const void *args,
                                         size_t args_size, const belay_net_options *options)
{
    return belay_net_listen_sized(BELAY_LAYOUT, sizeof *options, ctx, key, address, props, args,
                                  args_size, options);
}

/* Begins to connect, trying each of the host's addresses; BELAY_CONNECTED follows. Writes may begin
 * at once. Its messages pass a hold. The peer's close fails the caller with "net.closed", unless
 * the connection is half_open or has been shut down. With the address "udp:HOST:PORT", each write
 * and each frame is a datagram. */
static inline belay_err belay_net_connect(belay_ctx *ctx, uint64_t key, const char *address,
                                          const belay_net_options *options)
{
    return belay_net_connect_sized(sizeof *options, ctx, key, address, options);
}

/* Opens a UDP socket. Each datagram is a frame, and a write in its turn is a datagram to
 * its sender. One that cannot be sent is dropped.
 * Errors: BELAY_ESYSTEM if the address cannot be bound. */
BELAY_API belay_err belay_net_bind(belay_ctx *ctx, uint64_t key, const char *address);

/* How a subprocess ended. */
typedef struct belay_exit {
    int status; /* -1 if a signal ended it, or if the host ignores SIGCHLD */
    int signal; /* or 0 */
} belay_exit;

/* Runs `argv`, which ends in NULL, by way of PATH and without a shell, in a process group of its
 * own. Writes go to its input, and its output comes as frames; then comes BELAY_EXITED, and the key
 * is free. When it exits, is closed or is past its deadline, its whole group is killed. */
static inline belay_err belay_net_exec(belay_ctx *ctx, uint64_t key, const char *const *argv,
                                       const belay_net_options *options)
{
    return belay_net_exec_sized(sizeof *options, ctx, key, argv, options);
}

/* == Writing == */
/* A turn's writes to one endpoint leave in one system call, which the turns that follow at once may
 * share. What the peer has no room for waits, and is still sent if the owner stops.
 * Errors: BELAY_ENOTFOUND if the key is not open; BELAY_EFULL past output_max_bytes;
 *         BELAY_ESTOPPED, which alone does not fail the turn, if the endpoint is closing. */

/* Copies `size` bytes to the output, as they are. */
BELAY_API belay_err belay_net_write(belay_ctx *ctx, uint64_t key, const void *data, size_t size);

/* The same, for formatted text. */
BELAY_API belay_err belay_net_printf(belay_ctx *ctx, uint64_t key, const char *format, ...)
    BELAY_PRINTF(3);

/* The same, with the "\n" or the prefix that makes the bytes one frame.
 * Errors: BELAY_EINVAL if a line holds a "\n", or the size does not fit the prefix. */
BELAY_API belay_err belay_net_write_frame(belay_ctx *ctx, uint64_t key, const void *data,
                                          size_t size);

/* Sends a datagram from a socket of belay_net_bind() to a numeric address. */
BELAY_API belay_err belay_net_write_to(belay_ctx *ctx, uint64_t key, const char *address,
                                       const void *data, size_t size);

/* belay_request(), keeping a place in the connection's output: what the answer's turn writes there
 * comes before all that is written after this call. Such answers arrive in the order of their
 * requests. So pipelined requests are worked on together, and replied to in order. */
BELAY_API belay_err belay_net_request(belay_ctx *ctx, uint64_t key, belay_ref to,
                                      const belay_msg *request, uint64_t timeout_ms);

/* == Closing == */

/* Ends the output once all is sent, and goes on reading. The peer's end is then a BELAY_EOF, after
 * which the key is free. Errors: as for a write. */
BELAY_API belay_err belay_net_shutdown(belay_ctx *ctx, uint64_t key);

/* Frees the key, withdraws the endpoint's messages, and closes it once all is sent, the answers to
 * belay_net_request() included. A listener's connections stay. A key that is not open is ignored.
 */
BELAY_API belay_err belay_net_close(belay_ctx *ctx, uint64_t key);

/* == Addresses == */
/* Each gives text that lasts until the turn ends, and is empty if there is no such address. */

/* The peer's address; for a UDP socket, the sender of the frame that is being handled. */
BELAY_API const char *belay_net_peer(belay_ctx *ctx, uint64_t key);

/* The endpoint's own address, with the port that the system chose for port 0. */
BELAY_API const char *belay_net_local(belay_ctx *ctx, uint64_t key);

/* == A daemon's main thread == */

/* The callbacks run on the thread of belay_daemon_run(), with an outside context, and may block. */
typedef struct belay_daemon {
    const belay_props *props; /* of the top actor; this and the next three as for belay_spawn() */
    const char *name;
    const void *args;
    size_t args_size;

    uint64_t drain_ms; /* default 10 seconds */

    void *user;
    void (*on_ready)(belay_ctx *ctx, belay_ref top, void *user);
    /* For SIGHUP, which is otherwise left alone. The reload counts as done when it returns. */
    void (*on_reload)(belay_ctx *ctx, belay_ref top, void *user);
} belay_daemon;

BELAY_API belay_err belay_daemon_run_sized(uint64_t layout, size_t daemon_size,
                                           belay_system *system, const belay_daemon *daemon);

/* Spawns the top actor, and runs until that stops or SIGTERM or SIGINT arrives. Then it drains the
 * system, which you destroy. Under systemd it reports readiness once the actor's tree has started,
 * reloads and stopping, and feeds the watchdog while no actor is stuck. Not from a callback.
 * Errors: BELAY_EFAILED if a failure stopped the actor or the system, see belay_last_cause(). */
static inline belay_err belay_daemon_run(belay_system *system, const belay_daemon *daemon)
{
    return belay_daemon_run_sized(BELAY_LAYOUT, sizeof *daemon, system, daemon);
}

#ifdef __cplusplus
}
#endif

#endif
