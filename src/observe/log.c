/* See log.h. */
#include "observe/log.h"

#include "base/error.h"
#include "cell/names.h"
#include "observe/incident.h"
#include "observe/log_writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct belay__log {
    belay__log_writer *writer;
    belay__lock lock; /* guards the limit */
    belay__log_limit limit;
};

belay_err belay__log_open(belay_system *system)
{
    if (system->config.log_level == BELAY_SILENT)
        return BELAY_OK;
    belay__log *log = calloc(1, sizeof *log);
    belay_err err =
        log ? belay__log_writer_open(&system->config, &log->writer) : belay__no_memory();
    if (err)
        free(log);
    else
        system->log = log;
    return err;
}

void belay__log_flush(belay_system *system, uint64_t timeout_ns)
{
    if (system->log)
        belay__log_writer_flush(system->log->writer, belay__roughly_now(system), timeout_ns);
}

void belay__log_close(belay_system *system)
{
    if (system->log)
        belay__log_writer_close(system->log->writer);
}

void belay__log_free(belay_system *system)
{
    if (system->log)
        belay__log_writer_release(system->log->writer);
    free(system->log);
}

static bool is_logged(const belay_system *system, belay_level level)
{
    return level >= system->config.log_level && system->log;
}

bool belay__log_admits(belay_system *system, belay_level level, belay__log_source source)
{
    if (!is_logged(system, level))
        return false;
    belay__log *log = system->log;
    uint64_t now_ns = belay__roughly_now(system);
    belay__lock_take(&log->lock);
    bool admitted = belay__log_limit_admit(&log->limit, system->config.log_per_second, source,
                                           level == BELAY_ERROR, now_ns);
    belay__lock_drop(&log->lock);
    if (!admitted)
        belay__log_writer_skip(log->writer, now_ns);
    return admitted;
}

void belay__log_write(belay_system *system, belay_level level, const char *path, const char *text)
{
    if (is_logged(system, level))
        belay__log_writer_add(system->log->writer, level, path, text, belay__roughly_now(system));
}

/* What actors with the same callbacks log has the same origin. An outside context has none. */
static belay__log_source source_of(const belay__runner *r)
{
    const belay_props *props = r->ctx.outside ? &(belay_props){0} : &r->cell->spec->props;
    return (belay__log_source){belay__cell_ref(r->cell),
                               (uintptr_t)props->receive + (uintptr_t)props->start};
}

void belay__log_here(belay__runner *r, belay_level level, const char *format, ...)
{
    if (!belay__log_admits(r->system, level, source_of(r)))
        return;
    char path[BELAY__PATH_BYTES], text[1024];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values);
    va_end(values);
    belay__path_write(r->system, r->cell, path, sizeof path);
    belay__log_write(r->system, level, path, text);
}

uint64_t belay__log_dropped(const belay_system *system)
{
    return system->log ? belay__log_writer_dropped(system->log->writer) : 0;
}
