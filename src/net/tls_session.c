/* One TLS connection. OpenSSL reads from the inner transport, but what it writes is gathered in a
 * backlog. So its writes never have to be repeated, and many records leave in one system call. */
#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

enum { RECORD_BYTES = 16 << 10, BACKLOG_MAX_BYTES = 256 << 10 };

typedef struct session {
    belay__transport transport;
    belay__transport *inner;
    SSL *ssl;
    belay__runner *runner; /* during a call of OpenSSL */
    belay__input backlog;
    ssize_t inner_result; /* of the latest read */
    bool is_connected;    /* the inner transport is */
    bool is_shut;
    bool has_failed; /* OpenSSL must not be called again */
} session;

/* == What OpenSSL reads and writes == */

static int bio_read(BIO *bio, char *bytes, int room)
{
    session *self = BIO_get_data(bio);
    self->inner_result = self->inner->ops->read(self->runner, self->inner, bytes, (size_t)room);
    BIO_clear_retry_flags(bio);
    if (self->inner_result == BELAY__IO_AGAIN)
        BIO_set_retry_read(bio);
    return self->inner_result < 0 ? -1 : (int)self->inner_result;
}

static int bio_write(BIO *bio, const char *bytes, int size)
{
    session *self = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    return belay__input_add(&self->backlog, &self->runner->ctx.cache, bytes, (size_t)size) ? size
                                                                                           : -1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO *create_bio(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static BIO_METHOD *method;
    pthread_mutex_lock(&mutex);
    if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "belay"))) {
        BIO_meth_set_read(method, bio_read);
        BIO_meth_set_write(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    BIO *bio = method ? BIO_new(method) : NULL;
    pthread_mutex_unlock(&mutex);
    return bio;
}

/* Returns 0 once the backlog is gone. */
static int send_backlog(belay__runner *r, session *self)
{
    belay__input *backlog = &self->backlog;
    ssize_t sent = 0;
    while (belay__input_size(backlog) && sent >= 0) {
        struct iovec part = {backlog->bytes + backlog->start, belay__input_size(backlog)};
        sent = self->inner->ops->write(r, self->inner, &part, 1);
        backlog->start += sent > 0 ? (size_t)sent : 0;
    }
    if (sent != BELAY__IO_AGAIN)
        belay__input_free(backlog, &r->ctx.cache);
    self->transport.stream->output.has_backlog = sent == BELAY__IO_AGAIN;
    return sent < 0 ? (int)sent : 0;
}

static session *begin(belay__runner *r, belay__transport *transport)
{
    session *self = (session *)transport;
    self->runner = r;
    self->inner_result = BELAY__IO_AGAIN;
    ERR_clear_error();
    return self;
}

/* For a call of OpenSSL that did not succeed. Returns 0 if the peer has ended its output. */
static int explain(belay__runner *r, session *self, int result)
{
    belay__net_stream *stream = self->transport.stream;
    int error = SSL_get_error(self->ssl, result);
    bool is_open = stream->phase >= BELAY__STREAM_OPEN;
    if (error == SSL_ERROR_WANT_READ)
        return BELAY__IO_AGAIN;
    if (error == SSL_ERROR_ZERO_RETURN && is_open)
        return 0;
    self->has_failed = true;
    const char *reason = belay__tls_reason();
    long verdict = SSL_get_verify_result(self->ssl);
    if (self->inner_result == 0)
        belay__stream_note(r, stream, "net.reset", "the peer closed %s",
                           is_open ? "without ending TLS" : "during the TLS handshake");
    else if (verdict != X509_V_OK && SSL_get_verify_mode(self->ssl))
        belay__stream_note(r, stream, "net.tls", "%s", X509_verify_cert_error_string(verdict));
    else
        belay__stream_note(r, stream, "net.tls", "%s", reason);
    send_backlog(r, self); /* the alert that tells the peer why */
    return BELAY__IO_FAILED;
}

/* == The transport == */

static int open_session(belay__runner *r, belay__transport *transport)
{
    session *self = begin(r, transport);
    self->inner->stream = transport->stream;
    int result = self->is_connected ? 0 : self->inner->ops->open(r, self->inner);
    if (result)
        return result;
    self->is_connected = true;
    result = SSL_do_handshake(self->ssl);
    result = result == 1 ? 0 : explain(r, self, result);
    return send_backlog(r, self) == BELAY__IO_FAILED ? BELAY__IO_FAILED : result;
}

static ssize_t read_session(belay__runner *r, belay__transport *transport, void *bytes, size_t room)
{
    session *self = begin(r, transport);
    size_t size = 0;
    int result = SSL_read_ex(self->ssl, bytes, room, &size);
    if (result != 1)
        result = explain(r, self, result);
    if (belay__input_size(&self->backlog) && !transport->stream->output.has_backlog)
        send_backlog(r, self); /* an answer of the protocol's own */
    return size ? (ssize_t)size : result;
}

static ssize_t write_session(belay__runner *r, belay__transport *transport,
                             const struct iovec *parts, size_t count)
{
    session *self = begin(r, transport);
    size_t waiting = belay__input_size(&self->backlog);
    int result = send_backlog(r, self);
    if (result) /* taking nothing, in place of being blocked, tells the stream of progress */
        return result == BELAY__IO_AGAIN && belay__input_size(&self->backlog) < waiting ? 0
                                                                                        : result;
    /* Small parts share a record. */
    char record[RECORD_BYTES];
    size_t taken = 0, offset = 0;
    for (size_t i = 0; i < count && taken < BACKLOG_MAX_BYTES;) {
        size_t size = 0;
        while (i < count && size < sizeof record) {
            size_t left = parts[i].iov_len - offset, room = sizeof record - size;
            size_t part = left < room ? left : room;
            memcpy(record + size, (const char *)parts[i].iov_base + offset, part);
            size += part;
            offset = part == left ? 0 : offset + part;
            i += part == left;
        }
        if (SSL_write_ex(self->ssl, record, size, &size) != 1)
            return belay__stream_note(r, transport->stream, "net.tls", "%s", belay__tls_reason());
        taken += size;
    }
    return send_backlog(r, self) == BELAY__IO_FAILED ? BELAY__IO_FAILED : (ssize_t)taken;
}

static int say_goodbye(belay__runner *r, session *self)
{
    if (!self->is_shut && !self->has_failed && SSL_shutdown(self->ssl) < 0)
        ERR_clear_error();
    self->is_shut = true;
    return send_backlog(r, self);
}

static int shut_down_session(belay__runner *r, belay__transport *transport)
{
    session *self = begin(r, transport);
    int result = say_goodbye(r, self);
    return result ? result : self->inner->ops->shutdown(r, self->inner);
}

static bool finish_session(belay__runner *r, belay__transport *transport)
{
    session *self = begin(r, transport);
    int result = say_goodbye(r, self);
    transport->stream->output.has_backlog = false; /* it is sent from here, in limited time */
    return result ? result == BELAY__IO_FAILED : self->inner->ops->finish(r, self->inner);
}

static void name_session(const belay__transport *transport, bool local, char *text, size_t room)
{
    const belay__transport *inner = ((const session *)transport)->inner;
    inner->ops->name(inner, local, text, room);
}

static void destroy_session(belay__runner *r, belay__transport *transport)
{
    session *self = (session *)transport;
    SSL_free(self->ssl);
    self->inner->ops->destroy(r, self->inner);
    belay__input_free(&self->backlog, &r->ctx.cache);
    belay__cache_free(&r->ctx.cache, self, sizeof *self);
}

belay__transport *belay__tls_session(belay__runner *r, SSL *ssl, belay__transport *inner)
{
    static const belay__transport_ops ops = {.open = open_session,
                                             .read = read_session,
                                             .write = write_session,
                                             .shutdown = shut_down_session,
                                             .finish = finish_session,
                                             .name = name_session,
                                             .destroy = destroy_session};
    BIO *bio = ssl ? create_bio() : NULL;
    session *self = bio ? belay__cache_alloc(&r->ctx.cache, sizeof *self) : NULL;
    if (!self) {
        BIO_free(bio);
        SSL_free(ssl);
        inner->ops->destroy(r, inner);
        return NULL;
    }
    *self = (session){.transport.ops = &ops, .inner = inner, .ssl = ssl};
    BIO_set_data(bio, self);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    return &self->transport;
}
