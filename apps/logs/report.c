#include "report.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };

static const char *erase_bar(void)
{
    return isatty(STDERR_FILENO) ? "\r\033[K" : "";
}

void report_entry(void *user, belay_level level, const char *path, const char *text)
{
    (void)user;
    const char *name = level == BELAY_ERROR ? "error" : level == BELAY_WARN ? "warning" : "note";
    fprintf(stderr, "%sbelay-logs: %s: %s: %s\n", erase_bar(), name, path, text);
}

static uint64_t bytes_in_flight(const counters *t)
{
    uint64_t settled = t->settled_bytes;
    uint64_t read = t->read_bytes;
    return read - LESSER(read, settled);
}

uint64_t report_bytes_behind(const counters *t)
{
    return t->unread_bytes + bytes_in_flight(t);
}

void report_progress(const counters *t)
{
    double done = (double)t->settled_bytes;
    double all = done + (double)report_bytes_behind(t);
    double share = all > 0 ? done / all : t->files > 0;
    int filled = (int)(share * BAR_WIDTH);
    fprintf(stderr, "\r[%.*s%*s] %3d%%  %" PRIu64 " rows  %.1f of %.1f MB\033[K", filled,
            "##############################", BAR_WIDTH - filled, "", (int)(share * 100), t->stored,
            done / 1e6, all / 1e6);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void mention(uint64_t count, const char *thing, const char *fate)
{
    if (count > 0)
        fprintf(stderr, "  %" PRIu64 " %s%s %s\n", count, thing, plural(count), fate);
}

static void report_cause(const options *o, const belay_failure *cause)
{
    fputs("belay-logs: gave up", stderr);
    if (belay_failure_is(cause, "db.outage"))
        fprintf(stderr, " after %g s without a database", (double)o->retry_for_ms / 1000);
    fputs(": ", stderr);
    for (const char *at = cause->text; *at; at++)
        fputc(iscntrl((unsigned char)*at) ? ' ' : *at, stderr);
    fputc('\n', stderr);
}

int report_summary(const options *o, const counters *t, double seconds, const belay_failure *cause)
{
    bool cut_short = t->interrupted && !o->follow;
    bool partial = t->rejected || t->failed_files || cut_short || bytes_in_flight(t);
    fputs(erase_bar(), stderr);
    if (!o->quiet || partial) {
        fprintf(stderr, "belay-logs: stored %" PRIu64 " row%s from %" PRIu64 " file%s in %.1f s\n",
                t->stored, plural(t->stored), t->files, plural(t->files), seconds);
        mention(t->rejected, "record", "rejected: see the table `rejects`");
        mention(t->failed_files, "file", "not read, or not to the end: see above");
        mention(t->escaped_bytes, "invalid byte", "or NUL escaped as \\xNN");
        mention(t->skipped_nuls, "NUL", "skipped in runs between lines");
        mention(t->caught_up, "row", "copied from a fallback to the first database");
        mention(t->elsewhere, "row", "in a fallback only, until the first database returns");
        mention(bytes_in_flight(t), "byte", "read but not stored: the next run reads files again");
        if (cut_short)
            fputs("  stopped by a signal: the next run goes on from here\n", stderr);
    }
    if (cause)
        report_cause(o, cause);
    return cause ? EXIT_BROKEN : partial ? EXIT_PARTIAL : EXIT_SUCCESS;
}
