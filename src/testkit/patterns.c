/* Patterns that must match some actor. One that is misspelt would otherwise switch a part of the
 * test off without a word. An exploration judges them at its end, since an actor may be spawned in
 * only a few of its runs. */
#include "testkit/kit.h"

#include <stdlib.h>

struct belay__pattern {
    belay__pattern *next;
    const char *source; /* the option or call that it came from */
    bool has_matched;
    char text[];
};

void belay__pattern_require(belay_kit *kit, const char *source, const char *text)
{
    if (!text)
        return;
    belay__pattern **link = kit->patterns;
    for (; *link; link = &(*link)->next)
        if (strcmp((*link)->text, text) == 0)
            return;
    size_t size = strlen(text) + 1;
    *link = malloc(sizeof **link + size);
    if (!*link) {
        belay__finding_no_memory(kit);
        return;
    }
    **link = (belay__pattern){.source = source};
    memcpy((*link)->text, text, size);
}

bool belay__has_seen(const belay_kit *kit, const char *pattern)
{
    for (const belay__actor_info *info = kit->youngest; info; info = info->older)
        if (belay__matches(pattern, info->path))
            return true;
    return false;
}

void belay__patterns_match(const belay_kit *kit)
{
    for (belay__pattern *pattern = *kit->patterns; pattern; pattern = pattern->next)
        pattern->has_matched = pattern->has_matched || belay__has_seen(kit, pattern->text);
}

bool belay__patterns_explain(const belay__pattern *patterns, belay__text *out)
{
    while (patterns && patterns->has_matched)
        patterns = patterns->next;
    if (!patterns)
        return false;
    belay__text_print(out, "%s: no actor has been at ", patterns->source);
    belay__text_quote(out, patterns->text);
    return true;
}

void belay__patterns_free(belay__pattern *patterns)
{
    for (belay__pattern *next; patterns; patterns = next) {
        next = patterns->next;
        free(patterns);
    }
}
