/* The record of a run. Turns are many and seldom read, so they are put into words only when the
 * trace is printed, and old ones are dropped. Lifecycle events all stay. */
#include "testkit/kit.h"

#include <inttypes.h>

enum { TURNS_KEPT = 1000, REPORT_LINES_MAX = 2000, PATH_COLUMN_MAX = 32 };

static void add(belay_kit *kit, belay__entry *entry)
{
    belay__trace *trace = &kit->trace;
    entry->time_ns = belay__now(kit->system);
    entry->end = trace->words.buffer.size;
    belay__text_add(&trace->entries, entry, sizeof *entry);
    if ((trace->entries.is_cut || trace->words.is_cut) && !kit->has_finding)
        belay__finding_no_memory(kit);
}

static void drop_old_turns(belay__trace *trace)
{
    size_t count, kept = 0;
    belay__entry *entries = belay__trace_entries(trace, &count);
    /* A pass drops half of the entries or more, so its cost is spread over them. */
    if (trace->turns < TURNS_KEPT + count / 2)
        return;
    for (size_t i = 0; i < count; i++) {
        if (entries[i].sender && trace->turns > TURNS_KEPT) {
            trace->turns--;
            trace->turns_left_out++;
        } else {
            entries[kept++] = entries[i];
        }
    }
    trace->entries.buffer.size = kept * sizeof *entries;
}

void belay__trace_turn(belay_kit *kit, const belay__actor_info *actor, const belay_msg *msg,
                       uint32_t retry)
{
    drop_old_turns(&kit->trace);
    kit->trace.turns++;
    const belay__actor_info *sender = belay__actor_info_of(kit, msg->sender);
    belay__entry entry = {
        .actor = actor, .sender = sender, .type = msg->type, .size = msg->size, .retry = retry};
    const belay_failure *cause = belay__cause_in(msg);
    entry.has_cause = cause;
    if (cause) {
        bool is_bare = !cause->kind[0] && msg->type == BELAY_NO_REPLY;
        const char *text =
            is_bare ? belay_strerror(((const belay_no_reply *)msg->data)->error) : cause->kind;
        memcpy(entry.data, text, strnlen(text, sizeof entry.data - 1));
    } else if (msg->size) {
        memcpy(entry.data, msg->data, belay__min(msg->size, sizeof entry.data));
    }
    add(kit, &entry);
}

void belay__trace_note(belay_kit *kit, const belay__actor_info *actor, const char *what,
                       const char *text)
{
    belay__text *words = &kit->trace.words;
    belay__entry entry = {.actor = actor, .line = words->buffer.size, .detail = words->buffer.size};
    belay__text_print(words, "%s: ", what);
    belay__text_quote(words, text);
    add(kit, &entry);
}

static void write_line(const belay_kit *kit, const belay_event *event, const char *verb,
                       belay__text *words)
{
    char spare[BELAY__TYPE_NAME_BYTES];
    belay__text_put(words, verb);
    if (event->type == BELAY_EVENT_FAILED) {
        belay__text_quote(words, event->failure->kind);
    } else if (event->type == BELAY_EVENT_DECIDED) {
        belay__text_put(words, belay_decision_name(event->decision));
        if (event->delay_ms)
            belay__text_print(words, " in %" PRIu64 " ms", event->delay_ms);
    } else if (event->msg) {
        belay__text_quote(words, belay__type_name(kit, event->msg->type, spare));
    }
}

static void write_detail(belay_kit *kit, const belay_event *event,
                         const belay__actor_info *supervisor)
{
    belay__text *words = &kit->trace.words;
    if (event->type == BELAY_EVENT_FAILED) {
        belay__text_put(words, ": ");
        belay__text_quote(words, event->failure->text);
        if (event->failure->file[0])
            belay__text_print(words, " (%s:%" PRIu32 ")", event->failure->file,
                              event->failure->line);
    } else if (supervisor) {
        belay__text_put(words, ", by ");
        belay__text_quote(words, event->supervisor.id == event->actor.id ? "its wrapper"
                                                                         : supervisor->path);
        if (event->rule >= 0)
            belay__text_print(words, " (rule %d)", event->rule);
    } else if (event->type == BELAY_EVENT_STARTED && event->count > 1) {
        belay__text_print(words, " (instance %" PRIu64 ")", event->count);
    } else if (event->reason) {
        belay__text_print(words, ": %s", event->reason);
    }
}

void belay__trace_event(belay_kit *kit, const belay__actor_info *actor, const belay_event *event)
{
    static const char *const verbs[] = {
        [BELAY_EVENT_STARTED] = "started",          [BELAY_EVENT_FAILED] = "failed ",
        [BELAY_EVENT_DECIDED] = "decided ",         [BELAY_EVENT_RESUMED] = "resumed",
        [BELAY_EVENT_RESTARTING] = "restarting",    [BELAY_EVENT_STOPPED] = "stopped",
        [BELAY_EVENT_DEAD_LETTER] = "dead letter ", [BELAY_EVENT_QUARANTINED] = "quarantined ",
        [BELAY_EVENT_REFUSED] = "refused ",
    };
    bool is_routine = event->type == BELAY_EVENT_STARTED && event->actor.id == kit->system->root.id;
    if (event->type >= sizeof verbs / sizeof *verbs || is_routine)
        return;
    const belay__actor_info *supervisor =
        event->supervisor.id ? belay__actor_info_of(kit, event->supervisor) : NULL;
    belay__text *words = &kit->trace.words;
    belay__entry entry = {.actor = actor, .is_unchecked = true, .line = words->buffer.size};
    write_line(kit, event, verbs[event->type], words);
    entry.detail = words->buffer.size;
    write_detail(kit, event, supervisor);
    add(kit, &entry);
}

static void print_turn(const belay_kit *kit, const belay__entry *entry, belay__text *out)
{
    char spare[BELAY__TYPE_NAME_BYTES];
    belay__text_print(out, "gets %s", belay__type_name(kit, entry->type, spare));
    if (entry->sender->node.key) {
        belay__text_put(out, " from ");
        belay__text_quote(out, entry->sender->path);
    }
    if (entry->retry)
        belay__text_print(out, " (retry %" PRIu32 ")", entry->retry);
    if (entry->has_cause && entry->data[0]) {
        belay__text_put(out, ": ");
        belay__text_quote(out, entry->data);
    } else if (!entry->has_cause && entry->size) {
        belay__print_data(out, entry->data, entry->size);
    }
}

static void print_entry(const belay_kit *kit, const belay__entry *entry, size_t column,
                        belay__text *out)
{
    size_t size = strlen(entry->actor->path);
    belay__text_print(out, "%8" PRIu64 " ms  ", entry->time_ns / BELAY__NS_PER_MS);
    belay__text_quote(out, entry->actor->path);
    belay__text_print(out, "%*s  ", (int)(size < column ? column - size : 0), "");
    if (entry->sender) {
        print_turn(kit, entry, out);
    } else {
        belay__text_add(out, belay__text_string(&kit->trace.words) + entry->line,
                        entry->end - entry->line);
    }
    belay__text_add(out, "\n", 1);
}

void belay__trace_print_latest(const belay_kit *kit, size_t lines_max, belay__text *out)
{
    size_t count, column = 0;
    const belay__entry *entries = belay__trace_entries(&kit->trace, &count);
    size_t first = count > lines_max ? count - lines_max : 0;
    for (size_t i = first; i < count; i++) {
        size_t size = strlen(entries[i].actor->path);
        if (size > column && size <= PATH_COLUMN_MAX)
            column = size;
    }
    if (first + kit->trace.turns_left_out)
        belay__text_print(out, "  (%zu earlier lines are left out)\n",
                          first + kit->trace.turns_left_out);
    for (size_t i = first; i < count; i++)
        print_entry(kit, &entries[i], column, out);
}

void belay__trace_print(const belay_kit *kit, belay__text *out)
{
    belay__text_print(out, "trace:\n");
    belay__trace_print_latest(kit, REPORT_LINES_MAX, out);
}

void belay__trace_free(belay__trace *trace)
{
    belay__text_free(&trace->entries);
    belay__text_free(&trace->words);
    belay__text_free(&trace->printed);
}
