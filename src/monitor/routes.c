/* From an HTTP request to its answer. Nothing here changes the system. */
#include "monitor/monitor.h"

#include "base/error.h"
#include "cell/system.h"
#include "inspect/readiness.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SHOWN_MAX = 20000 }; /* actors in one answer, so that it stays quick */

#define TEXT "text/plain; charset=utf-8"
#define JSON "application/json"

static belay_err write_page(const belay__visit *visit)
{
    static const unsigned char page[] = {
#include "page.inc"
    };
    fwrite(page, 1, sizeof page, visit->out);
    return BELAY_OK;
}

/* Supervision deals with sick actors, so they are no reason to have the process killed. */
static belay_err write_health(const belay__visit *visit)
{
    if (belay__load_relaxed(visit->monitor->system->ended))
        return belay__error(BELAY_ESTOPPED, "the system has stopped");
    fputs("ok\n", visit->out);
    return BELAY_OK;
}

/* Once the tree has started, later starts and restarts are supervision's business too. */
static belay_err write_readiness(const belay__visit *visit)
{
    belay_monitor *monitor = visit->monitor;
    if (!belay__load_relaxed(monitor->system->ended)) {
        monitor->has_started = monitor->has_started || belay__tree_has_started(monitor->system);
        if (!monitor->has_started)
            return belay__error(BELAY_ESTOPPED, "the tree has not started yet");
        if (belay__tree_is_ending(monitor->system))
            return belay__error(BELAY_ESTOPPED, "the tree is draining or stopping");
    }
    return write_health(visit);
}

static belay_err print_tree(const belay__visit *visit,
                            belay_err (*print)(const belay_tree *, FILE *))
{
    const belay__kept_tree *kept;
    belay_err err = belay__monitor_tree(visit, &kept);
    return err ? err : print(kept->tree, visit->out);
}

static belay_err write_tree_text(const belay__visit *visit)
{
    return print_tree(visit, belay_tree_print);
}

static belay_err write_tree_dot(const belay__visit *visit)
{
    return print_tree(visit, belay_tree_print_dot);
}

static belay_err write_failures_text(const belay__visit *visit)
{
    const belay_history *history;
    belay_err err = belay_inspect_history(visit->monitor->system, visit->max_incidents, &history);
    if (err)
        return err;
    err = belay_history_print(history, visit->out);
    belay_inspect_free(history);
    return err;
}

typedef struct route {
    const char *path;
    const char *type;
    belay_err (*write)(const belay__visit *visit);
} route;

static const route routes[] = {
    {"/", "text/html; charset=utf-8", write_page},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", belay__write_metrics},
    {"/healthz", TEXT, write_health},
    {"/readyz", TEXT, write_readiness},
    {"/tree.json", JSON, belay__write_tree_json},
    {"/tree.txt", TEXT, write_tree_text},
    {"/tree.dot", TEXT, write_tree_dot},
    {"/failures.json", JSON, belay__write_failures_json},
    {"/failures.txt", TEXT, write_failures_text},
    {"/stats.json", JSON, belay__write_stats_json},
};

static const route *find_route(const char *path)
{
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return NULL;
}

/* Leaves `value` as it is if the parameter is absent. */
static bool read_number(struct MHD_Connection *connection, const char *name, uint64_t max,
                        uint64_t *value)
{
    const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
    if (!text)
        return true;
    *value = strtoull(text, NULL, 10);
    if (*text && !text[strspn(text, "0123456789")] && *value <= max)
        return true;
    belay__explain("%s: must be a number from 0 to %" PRIu64, name, max);
    return false;
}

static belay_err read_parameters(struct MHD_Connection *connection, belay__visit *visit)
{
    uint64_t top = 0, children = 0, actors = 0, limit = UINT32_MAX;
    if (!read_number(connection, "top", INT64_MAX, &top) ||
        !read_number(connection, "children", SHOWN_MAX, &children) ||
        !read_number(connection, "actors", SHOWN_MAX, &actors) ||
        !read_number(connection, "limit", UINT32_MAX, &limit))
        return BELAY_EINVAL;
    const char *find = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "find");
    visit->tree = (belay_tree_options){
        {top}, (uint32_t)children, (uint32_t)actors, find && *find ? find : NULL};
    visit->max_incidents = (size_t)limit;
    return BELAY_OK;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               char *body, size_t size)
{
    /* The policy lets the page load nothing, talk only to us, and turn no string into markup. */
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Allow", "GET, HEAD"},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy",
         "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'; "
         "script-src 'unsafe-inline'; require-trusted-types-for 'script'; frame-ancestors 'none'"},
    };
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; i < sizeof headers / sizeof *headers && result == MHD_YES; i++)
        result = MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    char line[256];
    snprintf(line, sizeof line, "%s\n", why);
    return respond(connection, status, TEXT, line, strlen(line));
}

static unsigned status_of(belay_err err)
{
    if (err == BELAY_EINVAL)
        return MHD_HTTP_BAD_REQUEST;
    return err == BELAY_ENOTFOUND ? MHD_HTTP_NOT_FOUND : MHD_HTTP_SERVICE_UNAVAILABLE;
}

static enum MHD_Result follow(belay_monitor *monitor, struct MHD_Connection *connection,
                              const route *to)
{
    char *body = NULL;
    size_t size = 0;
    belay__visit visit = {.monitor = monitor, .out = open_memstream(&body, &size)};
    if (!visit.out)
        return MHD_NO;
    belay_err err = read_parameters(connection, &visit);
    if (!err)
        err = to->write(&visit);
    bool cut = ferror(visit.out);
    if ((fclose(visit.out) != 0 || cut || !body) && !err)
        err = belay__no_memory();
    enum MHD_Result result = err ? refuse(connection, status_of(err), belay_last_error())
                                 : respond(connection, MHD_HTTP_OK, to->type, body, size);
    free(body);
    return result;
}

enum MHD_Result belay__monitor_answer(void *monitor, struct MHD_Connection *connection,
                                      const char *url, const char *method, const char *version,
                                      const char *upload, size_t *upload_size, void **request)
{
    (void)version, (void)upload;
    belay_monitor *self = monitor;

    /* Browsers always name the host; only plain HTTP/1.0 probes do not. */
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    if (host && !belay__address_accepts(&self->address, self->hosts, host))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "the Host header is not a name of this monitor; use its IP address, or add "
                      "the name to its hosts");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "the monitor is read-only");

    /* An answer before the request has been read to its end would close the connection. */
    if (!*request || *upload_size) {
        *request = self;
        *upload_size = 0;
        return MHD_YES;
    }
    const route *to = find_route(url);
    return to ? follow(self, connection, to)
              : refuse(connection, MHD_HTTP_NOT_FOUND, "no such page; try / or /metrics");
}
