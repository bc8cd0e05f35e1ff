/* Reads and checks a scenario file. Each error names the line and the word at fault. */
#include "scenario.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

const char *const scenario_kinds[SCENARIO_KINDS] = {"a", "b", "c", "d", "start", "kill"};

typedef struct parser {
    scenario *scn;
    scenario_error *error;
    size_t send_capacity;
    unsigned line;
    char *rest; /* of the line, for strtok_r() */
} parser;

bool scenario_refuse(scenario_error *error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(error->text, sizeof error->text, format, values);
    va_end(values);
    return false;
}

bool scenario_number(const char *text, uint64_t max, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno && *number <= max;
}

int scenario_find(const scenario *scn, const char *name)
{
    for (int i = 0; i < scn->node_count; i++)
        if (strcmp(scn->nodes[i].name, name) == 0)
            return i;
    return SCENARIO_NOBODY;
}

static bool is(const char *word, const char *expected)
{
    return word && strcmp(word, expected) == 0;
}

static char *next_word(parser *p)
{
    return strtok_r(NULL, SPACES, &p->rest);
}

static bool expected(parser *p, const char *what, const char *found)
{
    if (!found)
        return scenario_refuse(p->error, "line %u: %s is missing", p->line, what);
    return scenario_refuse(p->error, "line %u: expected %s, found \"%s\"", p->line, what, found);
}

static bool parse_end(parser *p)
{
    const char *extra = next_word(p);
    return !extra || expected(p, "the end of the line", extra);
}

static bool parse_number(parser *p, const char *text, uint32_t min, uint32_t *number)
{
    uint64_t value;
    if (!scenario_number(text, INT32_MAX, &value) || value < min)
        return expected(p, min ? "a number above 0" : "a number", text);
    *number = (uint32_t)value;
    return true;
}

static bool parse_name(parser *p, const char *word, int *node)
{
    *node = word ? scenario_find(p->scn, word) : SCENARIO_NOBODY;
    return *node != SCENARIO_NOBODY || expected(p, "the name of a declared node", word);
}

static int kind_index(const char *word)
{
    for (int i = 0; i < SCENARIO_KINDS; i++)
        if (is(word, scenario_kinds[i]))
            return i;
    return -1;
}

/* == Nodes == */

static bool parse_action(parser *p, const char *word, belay_decision *action)
{
    for (*action = BELAY_RESUME; *action <= BELAY_ESCALATE; ++*action)
        if (is(word, belay_decision_name(*action)))
            return true;
    return expected(p, "resume, restart, stop or escalate", word);
}

static bool parse_setting(parser *p, scenario_node *node, const char *key, const char *value)
{
    if (is(key, "failat"))
        return parse_number(p, value, 1, &node->failat);
    if (is(key, "failstart"))
        return parse_number(p, value, 1, &node->failstarts[node->failstart_count++]);
    if (!node->has_strategy)
        return expected(p, "failat or failstart, as the strategy is the default", key);
    if (is(key, "window"))
        return parse_number(p, value, 1, &node->window_ms);
    if (kind_index(key) >= 0)
        return parse_action(p, value, &node->actions[kind_index(key)]);
    if (!is(key, "max"))
        return expected(p, "max, window, failat, failstart or a failure kind", key);
    if (!parse_number(p, value, 0, &node->max_restarts))
        return false;
    if (node->max_restarts == 0)
        node->max_restarts = BELAY_NO_RESTARTS;
    return true;
}

static bool parse_option(parser *p, scenario_node *node, char *word)
{
    char *equals = strchr(word, '=');
    if (equals) {
        *equals = '\0';
        return parse_setting(p, node, word, equals + 1);
    }
    if (is(word, "keep"))
        node->keep = true;
    else if (is(word, "poke"))
        node->poke = true;
    else
        return expected(p, "keep, poke or OPTION=VALUE", word);
    return true;
}

static bool parse_node(parser *p)
{
    scenario *scn = p->scn;
    if (scn->node_count == SCENARIO_NODES_MAX)
        return scenario_refuse(p->error, "line %u: more than %d nodes", p->line,
                               SCENARIO_NODES_MAX);
    scenario_node node = {.index = scn->node_count, .parent = SCENARIO_NOBODY};

    char *word = next_word(p);
    if (!word || is(word, "-") || strpbrk(word, "./$") ||
        scenario_find(scn, word) != SCENARIO_NOBODY)
        return expected(p, "a new name without '.', '/' or '$'", word);
    snprintf(node.name, sizeof node.name, "%s", word);

    word = next_word(p);
    if (!is(word, "-") && !parse_name(p, word, &node.parent))
        return false;

    word = next_word(p);
    if (!is(word, "one") && !is(word, "all") && !is(word, "default"))
        return expected(p, "the strategy one, all or default", word);
    node.has_strategy = !is(word, "default");
    node.scope = is(word, "all") ? BELAY_ALL_FOR_ONE : BELAY_ONE_FOR_ONE;

    while ((word = next_word(p)))
        if (!parse_option(p, &node, word))
            return false;
    if (node.parent != SCENARIO_NOBODY)
        scn->nodes[node.parent].has_children = true;
    scn->nodes[scn->node_count++] = node;
    return true;
}

/* == Sends == */

static bool parse_target(parser *p, char *word, scenario_target *target)
{
    char *dot = word ? strchr(word, '.') : NULL;
    if (dot)
        *dot = '\0';
    return parse_name(p, word, &target->node) && (!dot || parse_number(p, dot + 1, 1, &target->k));
}

/* Checks the operand of `verb`, if it takes one, in a message for the node `receiver`. */
static bool parse_operand(parser *p, const char *verb, int receiver, scenario_send *send)
{
    if (is(verb, "inc") || is(verb, "get") || is(verb, "stop") || is(verb, "poison") ||
        is(verb, "kill"))
        return true;
    char *word = next_word(p);
    int child;
    if (is(verb, "fail"))
        return kind_index(word) >= 0 || expected(p, "a failure kind", word);
    if (is(verb, "stopchild"))
        return parse_name(p, word, &child);
    if (is(verb, "spawn"))
        return parse_name(p, word, &child) && (p->scn->nodes[child].parent == receiver ||
                                               expected(p, "a child of the receiver", word));
    if (is(verb, "watch") || is(verb, "unwatch"))
        return parse_target(p, word, &send->subject) &&
               (send->subject.k || expected(p, "NAME.K", word));
    return expected(p, "a message", verb);
}

/* Copies the words of `text`, with one space between them. */
static void join_words(char *out, const char *text)
{
    for (text += strspn(text, SPACES); *text;) {
        size_t length = strcspn(text, SPACES);
        out = mempcpy(out, text, length);
        text += length + strspn(text + length, SPACES);
        if (*text)
            *out++ = ' ';
    }
    *out = '\0';
}

static bool add_send(parser *p, const scenario_send *send)
{
    scenario *scn = p->scn;
    if (scn->send_count == p->send_capacity) {
        p->send_capacity = 2 * p->send_capacity + 16;
        scenario_send *sends = realloc(scn->sends, p->send_capacity * sizeof *sends);
        if (!sends)
            return scenario_refuse(p->error, "out of memory");
        scn->sends = sends;
    }
    scn->sends[scn->send_count++] = *send;
    return true;
}

static bool parse_send(parser *p)
{
    scenario_send send = {
        .step = p->scn->step_count, .line = p->line, .subject.node = SCENARIO_NOBODY};
    if (send.step == 0)
        return expected(p, "step before the first send", "send");
    if (!parse_target(p, next_word(p), &send.to))
        return false;
    join_words(send.words, p->rest ? p->rest : "");

    int receiver = send.to.node;
    const char *verb;
    while (is(verb = next_word(p), "fwd"))
        if (!parse_name(p, next_word(p), &receiver))
            return false;
    return parse_operand(p, verb, receiver, &send) && parse_end(p) && add_send(p, &send);
}

/* == The file == */

static bool parse_line(parser *p, char *line, size_t length)
{
    if (line[0] == '#')
        return true;
    if (length >= SCENARIO_LINE_MAX)
        return scenario_refuse(p->error, "line %u: longer than %d bytes", p->line,
                               SCENARIO_LINE_MAX - 1);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)line[i];
        if (!isprint(byte) && !isspace(byte))
            return scenario_refuse(
                p->error, "line %u: byte 0x%02x; a scenario is ASCII, with no byte order mark",
                p->line, byte);
    }

    const char *word = strtok_r(line, SPACES, &p->rest);
    if (!word)
        return true;
    if (is(word, "node"))
        return parse_node(p);
    if (is(word, "send"))
        return parse_send(p);
    if (is(word, "step"))
        p->scn->step_count++;
    else if (is(word, "atomic"))
        p->scn->atomic = true;
    else
        return expected(p, "atomic, node, step or send", word);
    return parse_end(p);
}

static bool parse_file(parser *p, FILE *file)
{
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t length; ok && (length = getline(&line, &capacity, file)) >= 0;) {
        p->line++;
        ok = parse_line(p, line, (size_t)length);
    }
    if (ok && !feof(file))
        ok = scenario_refuse(p->error, "%s", strerror(errno));
    free(line);
    return ok && (p->scn->node_count > 0 || scenario_refuse(p->error, "no node is declared"));
}

bool scenario_load(const char *path, scenario *scn, scenario_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return scenario_refuse(error, "%s", strerror(errno));
    *scn = (scenario){0};
    bool ok = parse_file(&(parser){.scn = scn, .error = error}, file);
    fclose(file);
    if (!ok)
        scenario_free(scn);
    return ok;
}

void scenario_free(scenario *scn)
{
    free(scn->sends);
}
