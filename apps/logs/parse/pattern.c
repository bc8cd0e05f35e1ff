/* Matching is compiled to machine code where the system allows it. It is bounded in steps and in
 * memory, so that a pattern which backtracks without end costs a line and not the run. */
#include "pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_STEPS = 10 * 1000 * 1000, LEAST_STACK = 32 * 1024, MOST_STACK = 8 * 1024 * 1024 };

struct logs_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack; /* NULL where the pattern is interpreted. */
    PCRE2_SPTR names;       /* Each entry is a group's number in two bytes, and then its name. */
    uint32_t name_count;
    uint32_t name_entry_size;
    logs_text subject; /* Of the last match. */
    size_t groups;     /* One more than the highest group that took part in it. */
    char failure[128];
};

static const char *describe(logs_pattern *pattern, int code)
{
    pcre2_get_error_message(code, (PCRE2_UCHAR *)pattern->failure, sizeof pattern->failure);
    return pattern->failure;
}

static bool compile(logs_pattern *pattern, const char *name, const char *source, char *error)
{
    int code;
    PCRE2_SIZE offset;
    /* \C could cut a character in two. */
    pattern->code =
        pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | PCRE2_DUPNAMES, &code, &offset, NULL);
    if (!pattern->code) {
        (void)snprintf(error, LOGS_PARSE_ERROR_SIZE, "%s: %s at offset %zu", name,
                       describe(pattern, code), (size_t)offset);
        return false;
    }
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMETABLE, (void *)&pattern->names);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMECOUNT, &pattern->name_count);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_NAMEENTRYSIZE, &pattern->name_entry_size);
    return true;
}

static bool prepare(logs_pattern *pattern)
{
    pattern->match = pcre2_match_data_create_from_pattern(pattern->code, NULL);
    pattern->limits = pcre2_match_context_create(NULL);
    if (!pattern->match || !pattern->limits)
        return false;
    pcre2_set_match_limit(pattern->limits, MOST_STEPS);
    pcre2_set_heap_limit(pattern->limits, MOST_STACK / 1024);
    if (pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE) != 0)
        return true;
    pattern->stack = pcre2_jit_stack_create(LEAST_STACK, MOST_STACK, NULL);
    pcre2_jit_stack_assign(pattern->limits, NULL, pattern->stack);
    return pattern->stack != NULL;
}

logs_pattern *logs_pattern_new(const char *name, const char *source,
                               char error[LOGS_PARSE_ERROR_SIZE])
{
    (void)snprintf(error, LOGS_PARSE_ERROR_SIZE, "%s: out of memory", name);
    logs_pattern *pattern = calloc(1, sizeof *pattern);
    if (pattern && compile(pattern, name, source, error) && prepare(pattern))
        return pattern;
    logs_pattern_free(pattern);
    return NULL;
}

void logs_pattern_free(logs_pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_jit_stack_free(pattern->stack);
    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

bool logs_pattern_has_named_group(const logs_pattern *pattern)
{
    return pattern->name_count > 0;
}

const char *logs_pattern_match(logs_pattern *pattern, logs_text text)
{
    PCRE2_SPTR subject = (PCRE2_SPTR)text.data;
    int groups = pattern->stack ? pcre2_jit_match(pattern->code, subject, text.size, 0, 0,
                                                  pattern->match, pattern->limits)
                                : pcre2_match(pattern->code, subject, text.size, 0,
                                              PCRE2_NO_UTF_CHECK, pattern->match, pattern->limits);
    if (groups < 0)
        return groups == PCRE2_ERROR_NOMATCH ? "no match" : describe(pattern, groups);
    pattern->subject = text;
    pattern->groups = (size_t)groups;
    return NULL;
}

bool logs_pattern_next_group(const logs_pattern *pattern, size_t *cursor, logs_text *name,
                             logs_text *value)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(pattern->match);
    while (*cursor < pattern->name_count) {
        PCRE2_SPTR named = pattern->names + (*cursor)++ * pattern->name_entry_size;
        size_t group = (size_t)named[0] << 8 | named[1];
        size_t start = bounds[2 * group];
        if (group >= pattern->groups || start == PCRE2_UNSET)
            continue;
        *name = (logs_text){(const char *)named + 2, strlen((const char *)named + 2)};
        *value = (logs_text){pattern->subject.data + start, bounds[2 * group + 1] - start};
        return true;
    }
    return false;
}

logs_text logs_pattern_rest(const logs_pattern *pattern)
{
    logs_text rest = pattern->subject;
    logs_take_size(&rest, pcre2_get_ovector_pointer(pattern->match)[1]);
    return rest;
}
