/* See site.h. */
#include "monitor/site.h"

#include <netinet/in.h>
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
