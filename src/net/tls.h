/* TLS, with OpenSSL, as a transport over another one. */
#ifndef BELAY_NET_TLS_H
#define BELAY_NET_TLS_H

#include "net/stream.h"

/* A listener's certificate, key and trusted authorities, and the files that they came from. */
typedef struct belay__tls_server belay__tls_server;

/* Errors: BELAY_ESYSTEM if a file cannot be used. */
belay_err belay__tls_server_create(belay__runner *r, const belay_net_options *options,
                                   belay__tls_server **server);

/* Its connections go on. NULL is ignored. */
void belay__tls_server_free(belay__runner *r, belay__tls_server *server);

/* Puts TLS over `inner`, after reading the server's files again if they have changed. When memory
 * has run out it destroys `inner`, and returns NULL. */
belay__transport *belay__tls_accept(belay__runner *r, belay__tls_server *server,
                                    belay__transport *inner);

/* Puts a client's TLS over `*transport`, or destroys that.
 * Errors: BELAY_EINVAL; BELAY_ESYSTEM if a file cannot be used. */
belay_err belay__tls_client(belay__runner *r, const belay_net_options *options,
                            const belay__net_address *address, belay__transport **transport);

/* -- Between tls_context.c and tls_session.c -- */

struct ssl_st;

/* A transport that takes `ssl` and `inner`. If `ssl` is NULL or memory runs out, it frees both and
 * returns NULL. */
belay__transport *belay__tls_session(belay__runner *r, struct ssl_st *ssl, belay__transport *inner);

/* Why OpenSSL's latest call on this thread failed. Empties its queue of errors. */
const char *belay__tls_reason(void);

#endif
