/* The counter of README.md. It reports through belay_log(), which reaches the host from any
 * placement. A leaf may be in another process, so only a node with children follows `setup`. */
#include "counter.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define TRACED "traced "
#define BROKEN "broken "

/* A message of the scenario. This form is small enough for the fast path of belay_send(), but its
 * words stay in the scenario, so it cannot go to another process. */
typedef struct command {
    belay_ref subject;
    const char *words;
} command;

/* The same with a copy of the words. */
typedef struct full_command {
    belay_ref subject;
    char words[SCENARIO_LINE_MAX];
} full_command;

BELAY_MESSAGE(command, 1, command);
BELAY_MESSAGE(full_command, 2, full_command);

typedef struct counter_args {
    scenario_node node;
    atomic_uint *starts;
    const counter_setup *setup;
} counter_args;

typedef struct counter {
    const counter_args *args;
    uint32_t value;
} counter;

static const belay_ref nobody;

/* Its words are NULL if the message is in neither form. */
static command read_command(const belay_msg *msg)
{
    const full_command *full = full_command_of(msg);
    if (full)
        return (command){full->subject, full->words};
    return command_of(msg) ? *command_of(msg) : (command){0};
}

/* == Tracing == */

BELAY_PRINTF(3) static void trace_event(belay_ctx *ctx, belay_ref subject, const char *format, ...)
{
    char text[2 * SCENARIO_LINE_MAX];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    belay_log(ctx, BELAY_INFO, TRACED "%" PRIu64 " %" PRIu64 " %" PRIu64 " %s", trace_now_ns(),
              belay_self(ctx).id, subject.id, text);
}

/* No scenario makes a call fail, so one that does ends the replay. */
static bool check(belay_ctx *ctx, belay_err err)
{
    if (err)
        belay_log(ctx, BELAY_INFO, BROKEN "%s: %s", belay_strerror(err), belay_last_error());
    return !err;
}

/* What follows `prefix` in `text`, or NULL if that starts otherwise. */
static const char *after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

void counter_trace_log(trace *t, const char *text)
{
    const char *rest;
    if ((rest = after(text, BROKEN))) {
        trace_fail(t, rest);
    } else if ((rest = after(text, TRACED))) {
        char *end;
        uint64_t time_ns = strtoull(rest, &end, 10);
        belay_ref actor = {strtoull(end, &end, 10)};
        belay_ref subject = {strtoull(end, &end, 10)};
        trace_add(t, time_ns, actor, subject, "%s", end + 1);
    }
}

void counter_trace_event(trace *t, const belay_event *event)
{
    if (event->type == BELAY_EVENT_DECIDED) {
        belay_decision chosen = event->chosen == BELAY_UNDECIDED ? BELAY_ESCALATE : event->chosen;
        trace_add(t, trace_now_ns(), event->supervisor, event->actor, "decide %s %s",
                  event->failure->kind, belay_decision_name(chosen));
    } else if (event->type == BELAY_EVENT_DEAD_LETTER && read_command(event->msg).words) {
        trace_add(t, trace_now_ns(), event->actor, nobody, "dead %s",
                  read_command(event->msg).words);
    }
}

/* == Messages == */

bool counter_is_signal(const char *words)
{
    return strcmp(words, "poison") == 0 || strcmp(words, "kill") == 0;
}

belay_err counter_send(belay_ctx *ctx, const counter_setup *setup, belay_ref to, const char *words,
                       belay_ref subject)
{
    if (counter_is_signal(words))
        return belay_send(ctx, to, strcmp(words, "kill") == 0 ? BELAY_KILL : BELAY_POISON, NULL, 0);
    if (setup->small_messages)
        return command_send(ctx, to, &(command){subject, words});
    full_command cmd = {.subject = subject};
    snprintf(cmd.words, sizeof cmd.words, "%s", words);
    return full_command_send(ctx, to, &cmd);
}

static void fail(belay_ctx *ctx, const char *kind)
{
    trace_event(ctx, nobody, "failed %s", kind);
    belay_fail(ctx, kind, "as the scenario asks");
}

static bool find_child(belay_ctx *ctx, const char *name, belay_ref *child)
{
    belay_err err = belay_lookup(ctx, name, child);
    return err != BELAY_ENOTFOUND && check(ctx, err);
}

/* Finds the child that is named by the first word of `words`, or traces that there is none. */
static bool need_child(belay_ctx *ctx, const counter *self, const char *words, belay_ref *child)
{
    char name[SCENARIO_LINE_MAX];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(words, " "), words);
    if (self->args->node.has_children && find_child(ctx, name, child))
        return true;
    trace_event(ctx, nobody, "nochild %s", name);
    return false;
}

static void spawn_unless_present(belay_ctx *ctx, const counter_setup *setup, int index);

static void run_command(belay_ctx *ctx, counter *self, const command *cmd)
{
    const char *words = cmd->words, *rest;
    belay_ref child;
    if (strcmp(words, "inc") == 0) {
        if (++self->value == self->args->node.failat)
            fail(ctx, "a");
    } else if (strcmp(words, "get") == 0) {
        trace_event(ctx, nobody, "value %" PRIu32, self->value);
    } else if (strcmp(words, "stop") == 0) {
        check(ctx, belay_stop(ctx, belay_self(ctx)));
    } else if ((rest = after(words, "fail "))) {
        self->value += 100;
        fail(ctx, rest);
    } else if ((rest = after(words, "fwd "))) {
        if (need_child(ctx, self, rest, &child))
            check(ctx,
                  counter_send(ctx, self->args->setup, child, strchr(rest, ' ') + 1, cmd->subject));
    } else if ((rest = after(words, "stopchild "))) {
        if (need_child(ctx, self, rest, &child))
            check(ctx, belay_stop(ctx, child));
    } else if ((rest = after(words, "spawn "))) {
        spawn_unless_present(ctx, self->args->setup, scenario_find(self->args->setup->scn, rest));
    } else if (after(words, "watch ")) {
        check(ctx, belay_watch(ctx, cmd->subject, 0));
    } else if (after(words, "unwatch ")) {
        check(ctx, belay_unwatch(ctx, cmd->subject));
    }
}

static void counter_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    command cmd = read_command(msg);
    if (msg->type == BELAY_TERMINATED)
        trace_event(ctx, msg->sender, "terminated");
    else if (cmd.words)
        run_command(ctx, state, &cmd);
    else
        belay_log(ctx, BELAY_INFO, BROKEN "unexpected message type %" PRIu32, msg->type);
}

/* == Hooks == */

static void counter_start(belay_ctx *ctx, void *state, const void *args)
{
    counter *self = state;
    self->args = args;
    const scenario_node *node = &self->args->node;

    uint32_t attempt = atomic_fetch_add(self->args->starts, 1) + 1;
    for (size_t i = 0; i < node->failstart_count; i++) {
        if (node->failstarts[i] == attempt) {
            fail(ctx, "start");
            return;
        }
    }
    trace_event(ctx, nobody, "started %zu", belay_child_count(ctx));
    if (node->has_children)
        counter_spawn_children(ctx, self->args->setup, node->index);
}

static void poke_children(belay_ctx *ctx, const counter_setup *setup, int parent)
{
    const scenario *scn = setup->scn;
    belay_ref child;
    for (int i = 0; i < scn->node_count; i++)
        if (scn->nodes[i].parent == parent && find_child(ctx, scn->nodes[i].name, &child))
            check(ctx, counter_send(ctx, setup, child, "get", nobody));
}

static void counter_stop(belay_ctx *ctx, void *state, belay_stop_reason why,
                         const belay_failure *cause)
{
    const counter *self = state;
    const scenario_node *node = &self->args->node;
    if (why == BELAY_STOPPING) {
        trace_event(ctx, nobody, "stopped %" PRIu32 " %zu", self->value, belay_child_count(ctx));
        return;
    }
    trace_event(ctx, nobody, "prerestart %s %" PRIu32, cause ? cause->kind : "?", self->value);
    if (node->poke && node->has_children)
        poke_children(ctx, self->args->setup, node->index);
}

/* == Spawning == */

static belay_strategy strategy_of(const scenario_node *node, belay_rule rules[SCENARIO_KINDS])
{
    belay_strategy strategy = {
        .scope = node->scope, .max_restarts = node->max_restarts, .within_ms = node->window_ms};
    for (int i = 0; i < SCENARIO_KINDS; i++)
        if (node->actions[i] != BELAY_UNDECIDED)
            rules[strategy.rule_count++] =
                (belay_rule){.kind = scenario_kinds[i], .decision = node->actions[i]};
    strategy.rules = strategy.rule_count ? rules : NULL;
    return strategy;
}

static void spawn_unless_present(belay_ctx *ctx, const counter_setup *setup, int index)
{
    const scenario_node *node = &setup->scn->nodes[index];
    belay_rule rules[SCENARIO_KINDS];
    belay_strategy strategy = strategy_of(node, rules);
    belay_props props = {.receive = counter_receive,
                         .start = counter_start,
                         .stop = setup->no_stop_hook && !node->poke ? NULL : counter_stop,
                         .state_size = sizeof(counter)};
    if (setup->isolate && !node->has_children) {
        props.placement = BELAY_OWN_PROCESS;
    } else {
        props.strategy = node->has_strategy ? &strategy : NULL;
        props.keep_children = node->keep;
    }

    counter_args args = {*node, &setup->starts[index], setup};
    belay_ref ref;
    belay_err err = belay_spawn(ctx, &props, node->name, &args, sizeof args, &ref);
    if (err != BELAY_EEXIST && check(ctx, err))
        trace_spawned(setup->trace, index, ref);
}

void counter_spawn_children(belay_ctx *ctx, const counter_setup *setup, int parent)
{
    for (int i = 0; i < setup->scn->node_count; i++)
        if (setup->scn->nodes[i].parent == parent)
            spawn_unless_present(ctx, setup, i);
}
