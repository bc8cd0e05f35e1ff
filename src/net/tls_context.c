/* Certificates, keys and whom to trust. */
#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <sys/stat.h>

enum { CERTIFICATE, KEY, AUTHORITIES, FILES };

typedef struct version {
    ino_t inode;
    off_t size;
    struct timespec changed;
} version;

struct belay__tls_server {
    SSL_CTX *context;
    size_t size;
    const char *paths[FILES]; /* NULL, or they follow this struct */
    version versions[FILES];  /* as of the latest attempt to read them */
};

const char *belay__tls_reason(void)
{
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return reason ? reason : "an unknown error";
}

/* OpenSSL would otherwise ask for it on the terminal. */
static int refuse_passphrase(char *text, int room, int is_writing, void *user)
{
    (void)text, (void)room, (void)is_writing, (void)user;
    return -1;
}

/* Reading the system's authorities takes tens of milliseconds, so the process does it once. */
static X509_STORE *system_authorities(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static X509_STORE *store;
    pthread_mutex_lock(&mutex);
    if (!store && (store = X509_STORE_new()) && !X509_STORE_set_default_paths(store)) {
        X509_STORE_free(store);
        store = NULL;
    }
    X509_STORE *found = store;
    pthread_mutex_unlock(&mutex);
    return found;
}

static belay_err refuse_file(const char *option, const char *path)
{
    return belay__error(BELAY_ESYSTEM, "%s: cannot use %s: %s", option, path, belay__tls_reason());
}

static belay_err read_files(SSL_CTX *context, const char *const paths[FILES])
{
    const char *certificate = paths[CERTIFICATE], *key = paths[KEY] ? paths[KEY] : certificate;
    if (certificate && !SSL_CTX_use_certificate_chain_file(context, certificate))
        return refuse_file("tls_certificate", certificate);
    if (key && (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) ||
                !SSL_CTX_check_private_key(context)))
        return refuse_file("tls_key", key);
    if (paths[AUTHORITIES] && !SSL_CTX_load_verify_file(context, paths[AUTHORITIES]))
        return refuse_file("tls_ca", paths[AUTHORITIES]);
    return BELAY_OK;
}

static belay_err create_context(const char *const paths[FILES], int verify, SSL_CTX **out)
{
    static const unsigned char session_name[] = "belay";
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context)
        return belay__error(BELAY_ESYSTEM, "cannot set up TLS: %s", belay__tls_reason());
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets need no memory here */
    SSL_CTX_set_session_id_context(context, session_name, sizeof session_name);
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    SSL_CTX_set_verify(context, verify, NULL);
    belay_err err = read_files(context, paths);
    if (err)
        SSL_CTX_free(context);
    else
        *out = context;
    return err;
}

/* == A server == */

static bool note_versions(belay__tls_server *server)
{
    bool changed = false;
    for (int i = 0; i < FILES; i++) {
        struct stat status = {0};
        if (server->paths[i])
            stat(server->paths[i], &status);
        version *known = &server->versions[i];
        changed |= known->inode != status.st_ino || known->size != status.st_size ||
                   known->changed.tv_sec != status.st_ctim.tv_sec ||
                   known->changed.tv_nsec != status.st_ctim.tv_nsec;
        *known = (version){status.st_ino, status.st_size, status.st_ctim};
    }
    return changed;
}

static belay_err load(belay__tls_server *server)
{
    SSL_CTX *before = server->context;
    int verify = server->paths[AUTHORITIES] ? SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT
                                            : SSL_VERIFY_NONE;
    belay_err err = create_context(server->paths, verify, &server->context);
    if (!err)
        SSL_CTX_free(before); /* each of its connections holds it too */
    return err;
}

belay_err belay__tls_server_create(belay__runner *r, const belay_net_options *options,
                                   belay__tls_server **out)
{
    const char *paths[FILES] = {options->tls_certificate, options->tls_key, options->tls_ca};
    size_t size = sizeof **out;
    for (int i = 0; i < FILES; i++)
        size += paths[i] ? strlen(paths[i]) + 1 : 0;
    belay__tls_server *server = belay__cache_zalloc(&r->ctx.cache, size);
    if (!server)
        return BELAY_ENOMEM;
    server->size = size;
    char *text = (char *)(server + 1);
    for (int i = 0; i < FILES; i++) {
        server->paths[i] = paths[i] ? text : NULL;
        text = paths[i] ? stpcpy(text, paths[i]) + 1 : text;
    }
    note_versions(server);
    belay_err err = load(server);
    if (err)
        belay__tls_server_free(r, server);
    else
        *out = server;
    return err;
}

void belay__tls_server_free(belay__runner *r, belay__tls_server *server)
{
    if (!server)
        return;
    SSL_CTX_free(server->context);
    belay__cache_free(&r->ctx.cache, server, server->size);
}

belay__transport *belay__tls_accept(belay__runner *r, belay__tls_server *server,
                                    belay__transport *inner)
{
    if (note_versions(server) && load(server))
        belay__owner_warn(r, "keeping the old certificate", belay_last_error());
    SSL *ssl = SSL_new(server->context);
    if (ssl)
        SSL_set_accept_state(ssl);
    return belay__tls_session(r, ssl, inner);
}

/* == A client == */

/* A numeric address is matched as one, and is not a server name to announce. */
static bool expect_name(SSL *ssl, const char *name)
{
    X509_VERIFY_PARAM *check = SSL_get0_param(ssl);
    return X509_VERIFY_PARAM_set1_ip_asc(check, name) ||
           (X509_VERIFY_PARAM_set1_host(check, name, 0) && SSL_set_tlsext_host_name(ssl, name));
}

static belay_err create_client(const belay_net_options *options, const char *name, SSL **out)
{
    if (!name && !options->tls_unverified)
        return belay__error(BELAY_EINVAL, "tls_name: is needed, as a Unix socket has no host");
    const char *paths[FILES] = {options->tls_certificate, options->tls_key, options->tls_ca};
    SSL_CTX *context;
    belay_err err = create_context(
        paths, options->tls_unverified ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, &context);
    if (err)
        return err;
    X509_STORE *store = options->tls_ca || options->tls_unverified ? NULL : system_authorities();
    if (store) /* without any, nobody is trusted */
        SSL_CTX_set1_cert_store(context, store);
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    if (!ssl || (name && !expect_name(ssl, name))) {
        SSL_free(ssl);
        return belay__error(BELAY_ESYSTEM, "cannot set up TLS: %s", belay__tls_reason());
    }
    SSL_set_connect_state(ssl);
    *out = ssl;
    return BELAY_OK;
}

belay_err belay__tls_client(belay__runner *r, const belay_net_options *options,
                            const belay__net_address *address, belay__transport **transport)
{
    const char *name = options->tls_name;
    if (!name && address->scheme == BELAY__TCP)
        name = *address->host ? address->host : "localhost";
    SSL *ssl = NULL;
    belay_err err = create_client(options, name, &ssl);
    *transport = belay__tls_session(r, ssl, *transport);
    return err;
}
