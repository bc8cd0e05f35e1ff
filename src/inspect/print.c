/* Snapshots and histories as text, and snapshots as Graphviz. */
#include "base/error.h"
#include "base/escape.h"
#include "observe/incident_view.h"
#include "os/thread.h"

#include <belay/inspect.h>

#include <inttypes.h>

enum { NAME_COLUMNS = 32, INDENT_COLUMNS_MAX = 128 };

#define NAME_IN(names, index)                                                                      \
    ((size_t)(index) < sizeof(names) / sizeof *(names) ? (names)[index] : "invalid")

const char *belay_state_name(belay_state state)
{
    static const char *const names[] = {"starting",   "running",     "paused",  "suspended",
                                        "restarting", "backing-off", "stopping"};
    return NAME_IN(names, state);
}

const char *belay_health_name(belay_health health)
{
    static const char *const names[] = {"ok", "recovered", "failing", "looping", "stuck"};
    return NAME_IN(names, health);
}

const char *belay_breaker_name(belay_breaker breaker)
{
    static const char *const names[] = {"none", "closed", "open", "half-open"};
    return NAME_IN(names, breaker);
}

const char *belay_placement_name(belay_placement placement)
{
    static const char *const names[] = {"shared", "own-thread", "own-process", "other-node"};
    return NAME_IN(names, placement);
}

static belay_err check_arguments(const void *result, const FILE *out)
{
    if (result && out)
        return BELAY_OK;
    return belay__error(BELAY_EINVAL, "%s: is NULL", result ? "out" : "what to print");
}

static belay_err check_output(FILE *out)
{
    return ferror(out) ? belay__system_error("cannot write") : BELAY_OK;
}

/* == The tree as text == */

static void print_row(FILE *out, const belay_actor_info *actor)
{
    size_t columns = 0;
    for (const belay_actor_info *above = actor->parent; above && columns < INDENT_COLUMNS_MAX;
         above = above->parent, columns += 2)
        fputs("  ", out);
    columns += belay__escape(out, actor->parent ? actor->name : actor->path, BELAY__IN_LINE);

    char budget[16] = "-", backoff[24] = "-";
    if (actor->budget_left != BELAY_NO_BUDGET)
        snprintf(budget, sizeof budget, "%" PRIu32, actor->budget_left);
    if (actor->backoff_ms)
        snprintf(backoff, sizeof backoff, "%" PRIu64 "ms", actor->backoff_ms);
    fprintf(out, "%*s %-11s %-9s %7" PRIu64 " %10" PRIu64 " %8" PRIu64 " %8" PRIu64 " %6s %8s %s",
            columns < NAME_COLUMNS ? (int)(NAME_COLUMNS - columns) : 0, "",
            belay_state_name(actor->state), belay_health_name(actor->health),
            actor->mailbox_messages, actor->handled, actor->failures, actor->restarts, budget,
            backoff, belay_placement_name(actor->placement));
    if (actor->breaker > BELAY_BREAKER_CLOSED)
        fprintf(out, " (breaker %s)", belay_breaker_name(actor->breaker));
    if (actor->folded)
        fprintf(out, " (%" PRIu64 " more below it, at worst %s)", actor->folded,
                belay_health_name(actor->folded_health));
    putc('\n', out);
}

belay_err belay_tree_print(const belay_tree *tree, FILE *out)
{
    if (check_arguments(tree, out))
        return BELAY_EINVAL;
    fprintf(out, "%-*s %-11s %-9s %7s %10s %8s %8s %6s %8s %s\n", NAME_COLUMNS, "ACTOR", "STATE",
            "HEALTH", "MAILBOX", "HANDLED", "FAILURES", "RESTARTS", "BUDGET", "BACKOFF",
            "PLACEMENT");
    for (const belay_actor_info *actor = tree->actors; actor; actor = actor->next)
        print_row(out, actor);
    return check_output(out);
}

/* == The tree as Graphviz == */

static const char *colour_of(belay_health health)
{
    static const char *const colours[] = {"#dcf5e7", "#fbf0c4", "#ffd6b3", "#ffb8c3", "#e0c8ff"};
    return NAME_IN(colours, health);
}

static void print_node(FILE *out, const belay_actor_info *actor)
{
    uint64_t id = actor->ref.id;
    fprintf(out, "  a%" PRIu64 " [fillcolor=\"%s\", label=\"", id, colour_of(actor->health));
    belay__escape(out, actor->parent ? actor->name : actor->path, BELAY__IN_DOT);
    fprintf(out, "\\n%s, %s\\n%" PRIu64 " queued, %" PRIu64 " failures, %" PRIu64 " restarts\"];\n",
            belay_state_name(actor->state), belay_health_name(actor->health),
            actor->mailbox_messages, actor->failures, actor->restarts);
    if (actor->parent)
        fprintf(out, "  a%" PRIu64 " -> a%" PRIu64 ";\n", actor->parent->ref.id, id);
    if (!actor->folded)
        return;
    fprintf(out, "  f%" PRIu64 " [shape=folder, fillcolor=\"%s\", label=\"%" PRIu64 " more\"];\n",
            id, colour_of(actor->folded_health), actor->folded);
    fprintf(out, "  a%" PRIu64 " -> f%" PRIu64 " [style=dashed];\n", id, id);
}

belay_err belay_tree_print_dot(const belay_tree *tree, FILE *out)
{
    if (check_arguments(tree, out))
        return BELAY_EINVAL;
    fputs("digraph actors {\n"
          "  rankdir=LR;\n"
          "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n",
          out);
    for (const belay_actor_info *actor = tree->actors; actor; actor = actor->next)
        print_node(out, actor);
    fputs("}\n", out);
    return check_output(out);
}

/* == The history as text == */

static void print_text(FILE *out, const char *before, const char *text)
{
    fputs(before, out);
    belay__escape(out, text, BELAY__IN_LINE);
}

static void print_age(FILE *out, const char *before, const belay_history *history, uint64_t time_ns)
{
    uint64_t age_ms = (history->now_ns - time_ns) / BELAY__NS_PER_MS;
    fprintf(out, "%s%" PRIu64 ".%" PRIu64 " s ago", before, age_ms / 1000, age_ms % 1000 / 100);
}

static void print_incident(FILE *out, const belay_history *history, const belay_incident *incident)
{
    char text[BELAY__INCIDENT_TEXT_BYTES];
    belay__incident_format(incident, "\n    ", text, sizeof text);
    print_age(out, "  ", history, incident->time_ns);
    if (strcmp(incident->path, incident->group->path) != 0)
        print_text(out, " in ", incident->path);
    fprintf(out, ": %s\n", text);
}

belay_err belay_history_print(const belay_history *history, FILE *out)
{
    if (check_arguments(history, out))
        return BELAY_EINVAL;
    for (const belay_group *group = history->groups; group; group = group->next) {
        fprintf(out, "%" PRIu64 " x", group->count);
        print_text(out, " ", group->kind);
        print_text(out, " in ", group->path);
        if (group->file[0]) {
            print_text(out, " at ", group->file);
            fprintf(out, ":%" PRIu32, group->line);
        }
        print_age(out, ", first ", history, group->first_ns);
        print_age(out, ", last ", history, group->last_ns);
        putc('\n', out);
        for (const belay_incident *each = history->incidents; each; each = each->next)
            if (each->group == group)
                print_incident(out, history, each);
    }
    return check_output(out);
}
