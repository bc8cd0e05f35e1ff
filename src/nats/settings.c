/* See settings.h. */
#include "nats/settings.h"

#include "base/error.h"

#include <unistd.h>

enum { SERVERS_MAX = 64, RECONNECT_WAIT_MS = 50, RECONNECT_BUFFER_BYTES = 4096 };

static belay_err refusal(natsStatus status, const char *field)
{
    if (status == NATS_NO_MEMORY)
        return belay__no_memory();
    return belay__error(BELAY_EINVAL, "%s: %s", field, nats_GetLastError(NULL));
}

static belay_err set_servers(natsOptions *to, const char *url, const belay__allocator *allocator,
                             bool *secure)
{
    size_t size = strlen(url) + 1;
    char *copy = belay__malloc(allocator, size), *rest;
    if (!copy)
        return belay__no_memory();
    memcpy(copy, url, size);

    const char *servers[SERVERS_MAX];
    int count = 0;
    char *server = strtok_r(copy, ", \t\r\n", &rest);
    for (; server && count < SERVERS_MAX; server = strtok_r(NULL, ", \t\r\n", &rest)) {
        *secure |= strncasecmp(server, "tls://", strlen("tls://")) == 0;
        servers[count++] = server;
    }
    belay_err err = BELAY_OK;
    if (server || !count)
        err = belay__error(BELAY_EINVAL, "url: must name 1 to %d servers", SERVERS_MAX);
    else if (natsOptions_SetServers(to, servers, count))
        err = belay__no_memory();
    belay__free(allocator, copy);
    return err;
}

static belay_err set_login(natsOptions *to, const belay_nats_options *from)
{
    natsStatus status;
    if (from->password && !from->username)
        return belay__error(BELAY_EINVAL, "password: needs a username");
    if (from->username && (status = natsOptions_SetUserInfo(to, from->username, from->password)))
        return refusal(status, "username");
    if (from->token && (status = natsOptions_SetToken(to, from->token)))
        return refusal(status, "token");
    /* nats.c reads it at each login, and would report it as a server that is out of reach. */
    if (from->credentials_file && access(from->credentials_file, R_OK) < 0)
        return belay__error(BELAY_EINVAL, "credentials_file: cannot be read");
    if (from->credentials_file &&
        (status = natsOptions_SetUserCredentialsFromFiles(to, from->credentials_file, NULL)))
        return refusal(status, "credentials_file");
    return BELAY_OK;
}

static belay_err set_tls(natsOptions *to, const belay_nats_options *from, bool secure)
{
    natsStatus status;
    if (!from->tls_cert_file != !from->tls_key_file)
        return belay__error(BELAY_EINVAL, "tls_cert_file and tls_key_file: need each other");
    if ((secure || from->tls_ca_file || from->tls_cert_file) &&
        (status = natsOptions_SetSecure(to, true)))
        return refusal(status, "url");
    if (from->tls_ca_file &&
        (status = natsOptions_LoadCATrustedCertificates(to, from->tls_ca_file)))
        return refusal(status, "tls_ca_file");
    if (from->tls_cert_file &&
        (status = natsOptions_LoadCertificatesChain(to, from->tls_cert_file, from->tls_key_file)))
        return refusal(status, "tls_cert_file or tls_key_file");
    return BELAY_OK;
}

/* These calls refuse only values that are out of range. */
static void set_pace(natsOptions *options, uint64_t lost_ms)
{
    /* The streams batch, and would only be delayed by the millisecond that nats.c gathers for. */
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetWriteDeadline(options, BELAY__SERVER_TIMEOUT_MS);
    natsOptions_SetMaxReconnect(options, -1);
    natsOptions_SetReconnectWait(options, RECONNECT_WAIT_MS);
    natsOptions_SetReconnectBufSize(options, RECONNECT_BUFFER_BYTES);
    /* A server that hangs is left after three pings, before other nodes take this one for lost. */
    natsOptions_SetPingInterval(options, (int64_t)(lost_ms < 600000 ? lost_ms / 5 : 120000));
    natsOptions_SetMaxPingsOut(options, 2);
    natsOptions_SetName(options, "belay");
}

belay_err belay__settings_apply(natsOptions *to, const belay_nats_options *from,
                                const belay__allocator *allocator)
{
    bool secure = false;
    belay_err err;
    if ((err = set_servers(to, from->url, allocator, &secure)) || (err = set_login(to, from)) ||
        (err = set_tls(to, from, secure)))
        return err;
    set_pace(to, from->lost_ms);
    if (from->configure && !from->configure(from->user, to))
        return belay__error(BELAY_EINVAL, "configure: refused");
    return BELAY_OK;
}
