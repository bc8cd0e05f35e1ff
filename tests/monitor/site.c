/* See site.h. */
#include "monitor/site.h"

#include <math.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

int site_open(void **state)
{
    void *r;
    site *s = *state = calloc(1, sizeof *s);
    if (!s || rig_threaded(&r))
        return -1;
    s->rig = r;
    return belay_monitor_start(s->rig->system, NULL, &s->monitor) ? -1 : 0;
}

int site_close(void **state)
{
    site *s = *state;
    belay_monitor_stop(s->monitor);
    rig_close(&(void *){s->rig});
    json_object_put(s->json);
    free(s->head);
    free(s);
    return 0;
}

void site_block(const site *s, belay_ref actor, unsigned queued)
{
    sem_t *release = &s->rig->release;
    assert_ok(belay_send(s->rig->ctx, actor, RIG_BLOCK, &release, sizeof(sem_t *)));
    while (queued-- > 0)
        assert_ok(belay_send(s->rig->ctx, actor, RIG_NOTHING, NULL, 0));
}

void site_serve(site *s, belay_monitor_options options)
{
    belay_monitor_stop(s->monitor);
    s->monitor = NULL;
    assert_ok(belay_monitor_start(s->rig->system, &options, &s->monitor));
}

int site_socket(void)
{
    return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

int site_connect(const site *s, int fd)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(belay_monitor_port(s->monitor)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

int site_request(site *s, const char *format, ...)
{
    FILE *connection = fdopen(site_connect(s, site_socket()), "r");
    va_list values;
    va_start(values, format);
    vdprintf(fileno(connection), format, values);
    va_end(values);

    free(s->head);
    s->head = NULL;
    size_t room = 0;
    assert_true(getdelim(&s->head, &room, '\0', connection) > 0);
    fclose(connection);
    char *gap = strstr(s->head, "\r\n\r\n");
    assert_non_null(gap);
    gap[2] = '\0';
    s->body = gap + 4;
    return (int)strtol(s->head + strlen("HTTP/1.1"), NULL, 10);
}

int site_status(site *s, const char *target)
{
    return site_request(s, "GET %s HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n", target);
}

const char *site_get(site *s, const char *target)
{
    assert_int_equal(site_status(s, target), 200);
    return s->body;
}

void site_get_json(site *s, const char *target)
{
    site_get(s, target);
    assert_contains(s->head, "Content-Type: application/json\r\n");
    json_tokener *parser = json_tokener_new();
    json_tokener_set_flags(parser, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    json_object_put(s->json);
    s->json = json_tokener_parse_ex(parser, s->body, (int)strlen(s->body));
    json_tokener_free(parser);
    assert_non_null(s->json);
}

const char *site_at(site *s, const char *pointer)
{
    json_object *value;
    if (json_pointer_get(s->json, pointer, &value) != 0)
        return "(missing)";
    return value ? json_object_get_string(value) : "null";
}

double site_metric(site *s, const char *series)
{
    char start[512];
    snprintf(start, sizeof start, "\n%s ", series);
    const char *line = strstr(site_get(s, "/metrics"), start);
    return line ? strtod(line + strlen(start), NULL) : NAN;
}

void site_await_metric(site *s, const char *series, double low, double high)
{
    enum { POLL_MS = 20 };
    double value = NAN;
    for (int waited_ms = 0; waited_ms < RIG_PATIENCE_MS; waited_ms += POLL_MS) {
        value = site_metric(s, series);
        if (value >= low && value <= high)
            return;
        poll(NULL, 0, POLL_MS);
    }
    fail_msg("%s is %g, and not from %g to %g", series, value, low, high);
}

void assert_promtool_accepts(const char *metrics)
{
#ifdef PROMTOOL
    FILE *promtool = popen(PROMTOOL " check metrics", "w"); /* NOLINT(cert-env33-c): a constant */
    fputs(metrics, promtool);
    assert_int_equal(pclose(promtool), 0);
#else
    (void)metrics;
#endif
}
