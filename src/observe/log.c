/* The log: its rate limit, escaping, and default sink. */
#include "observe/events.h"

#include "cell/names.h"
#include "mailbox/sysmsg.h"
#include "observe/incident.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#define SECOND_NS (1000 * BELAY__NS_PER_MS)

enum { TEXT_BYTES = 4096, ESCAPE_BYTES = 4 };

/* An alarm may not call the user's sink, so the root does it. */
static uint64_t remind_root(belay__runner *r, belay__alarm *alarm, uint64_t now_ns)
{
    (void)alarm;
    (void)now_ns;
    belay__direct(r, r->system->root, BELAY__DIRECTIVE_FLUSH_LOG);
    return BELAY__NEVER;
}

void belay__log_init(belay__log *log)
{
    *log = (belay__log){.mutex = PTHREAD_MUTEX_INITIALIZER, .alarm.fire = remind_root};
}

bool belay__log_admits(belay_system *system, belay_level level)
{
    belay__log *log = &system->log;
    if (level < system->config.log_level)
        return false;
    uint64_t now_ns = belay__roughly_now(system);
    pthread_mutex_lock(&log->mutex);
    if (now_ns >= log->second_began_ns + SECOND_NS) {
        log->second_began_ns = now_ns;
        log->written = 0;
    }
    bool admitted = log->written < system->config.log_per_second;
    bool first_left_out = !admitted && log->left_out++ == 0;
    log->written += admitted;
    pthread_mutex_unlock(&log->mutex);
    if (first_left_out)
        system->ops->alarm(system, &log->alarm, now_ns + SECOND_NS);
    return admitted;
}

/* Control characters, those of UTF-8's C1 range too, could forge entries or drive a terminal. */
static void escape(char *out, size_t room, const char *text)
{
    size_t size = 0;
    bool in_c1 = false;
    for (const unsigned char *at = (const unsigned char *)text; *at && size + ESCAPE_BYTES < room;
         at++) {
        bool begins_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        if (*at < ' ' || *at == 0x7f || begins_c1 || in_c1)
            size += (size_t)snprintf(out + size, room - size, *at == '\n' ? "\\n" : "\\x%02x", *at);
        else
            out[size++] = (char)*at;
        in_c1 = begins_c1;
    }
    out[size] = '\0';
}

static void write_to_stderr(belay_level level, const char *path, const char *text)
{
    static const char *const levels[] = {"", "debug", "info", "warn", "error"};
    struct timespec now;
    struct tm parts;
    char stamp[32];
    (void)timespec_get(&now, TIME_UTC);
    (void)strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    (void)fprintf(stderr, "%s.%03ldZ %s %s: %s\n", stamp, now.tv_nsec / 1000000, levels[level],
                  path, text);
}

void belay__log_write(belay_system *system, belay_level level, const char *path, const char *text)
{
    const belay_config *config = &system->config;
    if (level < config->log_level)
        return;
    char safe_path[BELAY__PATH_BYTES * ESCAPE_BYTES], safe_text[TEXT_BYTES];
    escape(safe_path, sizeof safe_path, path);
    escape(safe_text, sizeof safe_text, text);
    if (config->on_log)
        config->on_log(config->user, level, safe_path, safe_text);
    else
        write_to_stderr(level, safe_path, safe_text);
}

void belay__log_here(belay__runner *r, belay_level level, const char *format, ...)
{
    if (!belay__log_admits(r->system, level))
        return;
    char path[BELAY__PATH_BYTES], text[1024];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values);
    va_end(values);
    belay__path_write(r->system, r->cell, path, sizeof path);
    belay__log_write(r->system, level, path, text);
}

void belay__log_flush(belay_system *system)
{
    pthread_mutex_lock(&system->log.mutex);
    uint64_t left_out = system->log.left_out;
    system->log.left_out = 0;
    pthread_mutex_unlock(&system->log.mutex);
    if (!left_out)
        return;
    char text[96];
    (void)snprintf(text, sizeof text,
                   "%" PRIu64 " log entries were left out, past %" PRIu32 " a second", left_out,
                   system->config.log_per_second);
    belay_level threshold = system->config.log_level;
    belay__log_write(system, threshold > BELAY_WARN ? threshold : BELAY_WARN, "/", text);
}
