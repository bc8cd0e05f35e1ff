/* See incident_view.h. */
#include "observe/incident_view.h"

#include "base/escape.h"
#include "observe/type_names.h"

#include <inttypes.h>
#include <stdarg.h>

/* == The view == */

static const char *copy_prefix(char *to, const char *text, size_t size)
{
    memcpy(to, text, size);
    to[size] = '\0';
    return to;
}

/* The path of the step's supervisor is a prefix of the failed actor's. */
static const char *supervisor_path(char *to, const char *path, const belay__step *step)
{
    size_t size = strlen(path);
    for (unsigned level = 0; level < step->levels_up; level++) {
        const char *slash = memrchr(path, '/', size);
        if (!slash)
            break;
        size = (size_t)(slash - path);
    }
    return copy_prefix(to, path, size ? size : 1);
}

/* NULL if there is no rule, or it matches every kind. */
static const char *rule_kind(char *to, const char *failure_kind, const belay__step *step)
{
    if (step->rule < 0 || step->matched == BELAY__MATCHED_ALL)
        return NULL;
    return step->matched == BELAY__MATCHED_START ? "start"
                                                 : copy_prefix(to, failure_kind, step->matched);
}

void belay__incident_view_fill(belay__incident_view *view, const belay_config *config,
                               const belay__incident *incident, const char *ending)
{
    size_t kept = belay__incident_steps_kept(incident);
    for (size_t i = 0; i < kept; i++) {
        const belay__step *step = &incident->steps[i];
        view->steps[i] = (belay_step){
            .next = i + 1 < kept ? &view->steps[i + 1] : NULL,
            .supervisor = step->supervisor,
            .path = supervisor_path(view->paths[i], incident->path, step),
            .wrapper = step->levels_up == 0,
            .decider = step->matched == BELAY__MATCHED_DECIDER,
            .spent = step->spent,
            .retry = step->retry,
            .rule = step->rule,
            .rule_kind = rule_kind(view->rule_kinds[i], incident->failure.kind, step),
            .chosen = step->chosen,
            .decision = step->decision,
            .delay_ms = step->delay_ms,
        };
    }
    view->incident = (belay_incident){
        .time_ns = incident->time_ns,
        .actor = incident->actor,
        .path = incident->path,
        .failure = &incident->failure,
        .attempts = incident->attempts,
        .msg_type = incident->msg_type,
        .steps = kept ? view->steps : NULL,
        .steps_omitted = incident->step_count - (uint32_t)kept,
        .ending = ending,
        .msg_name = incident->attempts ? belay__type_name_in(config, incident->msg_type) : NULL,
    };
}

/* == The text == */

/* The unused end of the output, which always has room for a NUL. */
typedef struct cursor {
    char *at, *end;
} cursor;

BELAY_PRINTF(2) static void add(cursor *out, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(out->at, (size_t)(out->end - out->at), format, values);
    va_end(values);
    out->at += strlen(out->at);
}

static void add_escaped(cursor *out, const char *before, const char *text)
{
    add(out, "%s", before);
    out->at += belay__escape_into(out->at, (size_t)(out->end - out->at), text, BELAY__IN_LOG);
}

static void add_step(cursor *out, const belay_step *step)
{
    add_escaped(out, "-> ", step->wrapper ? "its wrapper" : step->path);
    add(out, ": %s", belay_decision_name(step->decision));
    if (step->delay_ms)
        add(out, " in %" PRIu64 " ms", step->delay_ms);
    if (step->retry)
        add(out, " and retry");

    if (step->decider) {
        add(out, " (decider");
    } else if (step->rule < 0) {
        add(out, " (no rule matches");
    } else {
        add(out, " (rule %d", step->rule);
        add_escaped(out, ", for ", step->rule_kind ? step->rule_kind : "any kind");
    }
    if (step->spent)
        add(out, "; giving up, as the budget to %s is spent", belay_decision_name(step->chosen));
    else if (step->chosen == BELAY_RESUME && step->decision == BELAY_RESTART)
        add(out, "; the state is lost, so resume acts as restart");
    else if (step->chosen != step->decision && step->decision == BELAY_REPLACE)
        add(out, "; it goes back to the props and arguments that were replaced");
    else if (step->chosen != step->decision)
        add(out, "; it is temporary");
    add(out, ")");
}

static void add_failure(cursor *out, const belay_incident *incident)
{
    const belay_failure *failure = incident->failure;
    add(out, "failed");
    if (failure->at_start)
        add(out, " to start");
    else if (incident->msg_name)
        add_escaped(out, " on message ", incident->msg_name);
    else if (incident->attempts)
        add(out, " on message %" PRIu32, incident->msg_type);
    if (incident->attempts > 1)
        add(out, " (attempt %" PRIu32 ")", incident->attempts);
    add_escaped(out, ": ", failure->kind);
    add_escaped(out, ": ", failure->text);
    if (failure->file[0]) {
        add_escaped(out, " (", failure->file);
        add(out, ":%" PRIu32 ")", failure->line);
    }
}

void belay__incident_format(const belay_incident *incident, const char *separator, char *out,
                            size_t room)
{
    cursor text = {out, out + room};
    add_failure(&text, incident);
    for (const belay_step *step = incident->steps; step; step = step->next) {
        if (!step->next && incident->steps_omitted)
            add(&text, "%s-> %" PRIu32 " more", separator, incident->steps_omitted);
        add(&text, "%s", separator);
        add_step(&text, step);
    }
    if (incident->ending)
        add(&text, "%s-> %s", separator, incident->ending);
}
