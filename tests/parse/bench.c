/* bench-parse [FORMAT]: the processor time to recognise, join and parse one line of each format. */
#include "parse/scan.h"

#include <stdio.h>
#include <time.h>

enum { LINES = 100000, ROUNDS = 7 };

static const struct {
    const char *name;
    const char *line;
} samples[] = {
    {"syslog", "Mar  9 14:05:07 web1 sshd[24200]: Accepted publickey for deploy from 192.0.2.17 "
               "port 51966 ssh2: ED25519"},
    {"rfc5424", "<38>1 2024-03-09T14:05:07.123456+01:00 web1 sshd 24200 - - Accepted publickey for "
                "deploy from 192.0.2.17"},
    {"access", "192.0.2.17 - - [09/Mar/2024:14:05:07 +0100] \"GET /shop/items/4711?page=2 "
               "HTTP/1.1\" 200 5120 \"https://example.org/shop\" \"Mozilla/5.0 (X11; Linux x86_64; "
               "rv:124.0) Gecko/20100101 Firefox/124.0\""},
    {"json",
     "{\"time\":\"2024-03-09T14:05:07.123Z\",\"level\":\"info\",\"msg\":\"request "
     "finished\",\"method\":\"GET\",\"path\":\"/shop/items/4711\",\"status\":200,\"ms\":12.5}"},
    {"logfmt", "time=2024-03-09T14:05:07.123Z level=info msg=\"request finished\" method=GET "
               "path=/shop/items/4711 status=200"},
    {"java", "2024-03-09 14:05:07,123 INFO [worker-3] org.example.shop.Checkout: Order 4711 was "
             "paid in 12 ms"},
    {"docker", "{\"log\":\"Order 4711 was paid in 12 "
               "ms\\n\",\"stream\":\"stdout\",\"time\":\"2024-03-09T14:05:07.123456789Z\"}"},
    {"cri", "2024-03-09T14:05:07.123456789Z stdout F Order 4711 was paid in 12 ms"},
    {"postgres",
     "2024-03-09 14:05:07.123 UTC [4711] app@shop LOG:  duration: 12.5 ms  statement: COMMIT"},
    {"plain", "Order 4711 was paid in 12 ms, and nothing else is known about this line"},
};

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double best_ns_per_line(logs_parser *parser, const char *line)
{
    size_t size = strlen(line);
    double best_ns = 0;
    for (int round = 0; round < ROUNDS; round++) {
        logs_join join = {0};
        logs_row row;
        double start_ns = now_ns();
        for (int i = 0; i < LINES; i++) {
            logs_parser_continues(parser, &join, line, size);
            logs_parser_parse(parser, line, size, 1710028800, &row);
        }
        double took_ns = now_ns() - start_ns;
        if (round == 0 || took_ns < best_ns)
            best_ns = took_ns;
    }
    return best_ns / LINES;
}

int main(int argc, char **argv)
{
    char error[LOGS_PARSE_ERROR_SIZE];
    logs_parser *parser = logs_parser_new(&(logs_parse_options){0}, error);
    if (!parser) {
        fprintf(stderr, "bench-parse: %s\n", error);
        return 1;
    }
    for (size_t i = 0; i < LOGS_COUNT(samples); i++)
        if (argc < 2 || strcmp(argv[1], samples[i].name) == 0)
            printf("%-8s %4zu bytes %6.0f ns\n", samples[i].name, strlen(samples[i].line),
                   best_ns_per_line(parser, samples[i].line));
    logs_parser_free(parser);
    return 0;
}
