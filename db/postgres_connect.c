/* Finds a server to write to among the hosts of a URL.
 *
 * libpq's non-blocking connect has no timeout and cannot be told to skip a silent host, and its
 * blocking connect does not give the SQLSTATE of a refusal. So the hosts and their addresses are
 * listed here, and libpq is given one at a time. */
#include "db/address.h"
#include "db/postgres.h"

#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One server, in libpq's terms. A member that is "" leaves that setting as the URL has it. */
typedef struct server {
    char host[NI_MAXHOST];
    char hostaddr[NI_MAXHOST];
    char port[NI_MAXSERV];
} server;

/* The state of one call of belay__db_postgres_connect(). */
typedef struct search {
    belay__db_postgres *db;
    const char *url;
    const belay__db_postgres_options *options;
    bool names_host;         /* there are several hosts, so a message says which one failed */
    belay__db_status status; /* the outcome so far, with its cause in `error` */
    belay__db_error error;
} search;

/* == Telling a refused login from an outage == */

/* Parts of a failed connection's message which show that trying again will not help. */
static const char *const refusals[] = {
    /* PostgreSQL's SQLSTATEs, which libpq gives only inside a verbose message. */
    " 22023: ", /* a bad value in `options` */
    " 28000: ", /* no such role, no right to log in, or no rule in pg_hba.conf */
    " 28P01: ", /* a wrong password */
    " 3D000: ", /* no such database */
    " 42501: ", /* no right to connect to the database */
    " 42704: ", /* an unknown setting in `options` */
    /* PgBouncer gives 08P01 for refusals and outages alike, also when it passes on a server's. */
    "authentication failed",
    "does not exist",
    "is not permitted to log in",
    "login rejected",
    "no pg_hba.conf entry",
    "no such database",
    "no such user",
    "permission denied for database",
    "SSL required",
    "unsupported startup parameter",
    /* What libpq finds wrong with the settings, or with the server given the settings. */
    "but SSL was required",
    "certificate verify failed",
    "channel binding",
    "definition of service",
    "does not match host name",
    "service file",
};

static bool is_refusal(const char *message)
{
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        if (strstr(message, refusals[i]))
            return true;
    return false;
}

static belay__db_status explain_failure(belay__db_postgres *db)
{
    const char *message = PQerrorMessage(db->handle);
    /* "invalid sslmode value" and its like come before any contact with the server. */
    bool refused = PQconnectionNeedsPassword(db->handle) || is_refusal(message) ||
                   strncmp(message, "invalid ", 8) == 0;
    /* libpq starts by repeating the address. */
    const char *cause = strstr(message, "failed: ");
    if (cause && strncmp(message, "connection to server", 20) == 0)
        message = cause + 8;
    return belay__db_fail(&db->error, refused ? BELAY__DB_REFUSED : BELAY__DB_OUTAGE, "%s",
                          message);
}

/* == One address == */

static void ignore_notice(void *arg, const char *text)
{
    (void)arg;
    (void)text;
}

static belay__db_status log_in(const search *s, const server *to)
{
    /* A setting overrides those before it, and `dbname` stands for all that the URL has. */
    const char *const keys[] = {
        "fallback_application_name", "dbname", "client_encoding", "host", "hostaddr", "port", NULL};
    const char *const values[] = {
        s->options->application, s->url, "UTF8", to->host, to->hostaddr, to->port, NULL};
    belay__db_postgres *db = s->db;
    db->handle = PQconnectStartParams(keys, values, 1);
    if (!db->handle)
        return belay__db_fail(&db->error, BELAY__DB_OUTAGE, "out of memory");
    PQsetErrorVerbosity(db->handle, PQERRORS_VERBOSE);
    PQsetNoticeProcessor(db->handle, ignore_notice, NULL);
    for (PostgresPollingStatusType next = PGRES_POLLING_WRITING; next != PGRES_POLLING_OK;
         next = PQconnectPoll(db->handle)) {
        if (PQstatus(db->handle) == CONNECTION_BAD)
            return explain_failure(db);
        belay__db_status status =
            belay__db_postgres_wait(db, next == PGRES_POLLING_READING ? POLLIN : POLLOUT);
        if (status != BELAY__DB_OK)
            return status;
    }
    PQsetErrorVerbosity(db->handle, PQERRORS_TERSE);
    return PQsetnonblocking(db->handle, 1) == 0 ? BELAY__DB_OK : explain_failure(db);
}

/* A standby takes advisory locks and begins transactions like a primary, so it has to be asked.
 * This is also when a pooler, which may have let us in by itself, first needs its server. */
static belay__db_status check_writable(const search *s)
{
    belay__db_postgres *db = s->db;
    belay__db_status status = belay__db_postgres_execute(db, "SHOW transaction_read_only");
    if (status != BELAY__DB_OK)
        return is_refusal(db->error.text) ? BELAY__DB_REFUSED : status;
    bool writable = PQntuples(db->result) == 1 && strcmp(PQgetvalue(db->result, 0, 0), "off") == 0;
    if (!writable && !s->options->allow_read_only)
        return belay__db_fail(&db->error, BELAY__DB_OUTAGE, "the server is read-only");
    return BELAY__DB_OK;
}

/* Keeps the cause of a failure for the caller, unless an earlier server has refused the login. */
static void note_failure(search *s, const server *at, belay__db_status status, const char *cause)
{
    if (s->status == BELAY__DB_REFUSED)
        return;
    s->status = s->names_host ? belay__db_fail(&s->error, status, "%s port %s: %s",
                                               *at->host ? at->host : at->hostaddr, at->port, cause)
                              : belay__db_fail(&s->error, status, "%s", cause);
}

static void try_address(search *s, const server *to)
{
    belay__db_status status = log_in(s, to);
    if (status == BELAY__DB_OK)
        status = check_writable(s);
    if (status == BELAY__DB_OK) {
        s->status = BELAY__DB_OK;
        return;
    }
    note_failure(s, to, status, s->db->error.text);
    belay__db_postgres_close(s->db);
}

/* == All hosts == */

static void try_host(search *s, server *to)
{
    bool is_socket = !*to->host || *to->host == '/' || *to->host == '@';
    if (is_socket || *to->hostaddr) {
        try_address(s, to);
        return;
    }
    struct addrinfo *addresses;
    int code =
        getaddrinfo(to->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (code != 0) {
        note_failure(s, to, BELAY__DB_OUTAGE, gai_strerror(code));
        return;
    }
    for (const struct addrinfo *a = addresses; a && s->status != BELAY__DB_OK; a = a->ai_next)
        if (getnameinfo(a->ai_addr, a->ai_addrlen, to->hostaddr, sizeof to->hostaddr, NULL, 0,
                        NI_NUMERICHOST) == 0)
            try_address(s, to);
    freeaddrinfo(addresses);
}

/* Copies the first item of a comma-separated list, and moves `list` on to the next. The last item
 * is repeated, since one port serves all hosts. Returns whether there was a next one. */
static bool take_item(const char **list, char *item, size_t item_size)
{
    size_t size = strcspn(*list, ",");
    snprintf(item, item_size, "%.*s", (int)size, *list);
    if (!(*list)[size])
        return false;
    *list += size + 1;
    return true;
}

static void try_hosts(search *s, const PQconninfoOption *settings)
{
    const char *hosts = belay__db_address_setting(settings, "host");
    const char *hostaddrs = belay__db_address_setting(settings, "hostaddr");
    const char *ports = belay__db_address_setting(settings, "port");
    s->names_host = strchr(hosts, ',') || strchr(hostaddrs, ',');
    for (bool more = true; more && s->status != BELAY__DB_OK;) {
        server to;
        more = take_item(&hosts, to.host, sizeof to.host);
        more |= take_item(&hostaddrs, to.hostaddr, sizeof to.hostaddr);
        take_item(&ports, to.port, sizeof to.port);
        if (!*to.port && s->names_host)
            snprintf(to.port, sizeof to.port, "5432");
        try_host(s, &to);
    }
}

/* Returns the settings of the URL, the service file and the environment together, or NULL without
 * memory. An invalid `sslmode` stops libpq once it has merged them, before it opens a socket. */
static PQconninfoOption *merge_settings(const char *url)
{
    PGconn *unopened = PQconnectStartParams((const char *const[]){"dbname", "sslmode", NULL},
                                            (const char *const[]){url, "invalid", NULL}, 1);
    PQconninfoOption *settings = PQconninfo(unopened);
    PQfinish(unopened);
    return settings;
}

belay__db_status belay__db_postgres_connect(belay__db_postgres *db, const char *url,
                                            const belay__db_postgres_options *options)
{
    *db = (belay__db_postgres){.timeout_ms = options->timeout_ms};
    PQconninfoOption *settings = merge_settings(url);
    if (!settings)
        return belay__db_fail(&db->error, BELAY__DB_OUTAGE, "out of memory");
    long timeout_s = strtol(belay__db_address_setting(settings, "connect_timeout"), NULL, 10);
    if (timeout_s > 0 && timeout_s <= options->timeout_ms / 1000)
        db->timeout_ms = (int)timeout_s * 1000;

    search s = {.db = db,
                .url = url,
                .options = options,
                .status = BELAY__DB_OUTAGE,
                .error = {"no usable address"}};
    try_hosts(&s, settings);
    PQconninfoFree(settings);
    db->timeout_ms = options->timeout_ms;
    if (s.status != BELAY__DB_OK)
        db->error = s.error;
    return s.status;
}
