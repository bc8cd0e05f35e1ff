/* The kind of a fault in an exploration. A rule for one kind of failure is never used unless a
 * failure of that kind happens, so the kinds come from the rules that could judge the actor. */
#include "testkit/kit.h"

/* Picks one of the kinds that it is shown, each with the same chance. */
typedef struct kind_picker {
    const belay_props *props; /* of the actor that is to fail */
    uint64_t random;
    uint64_t count;
    const char *picked;
} kind_picker;

static void consider(kind_picker *picker, const char *kind)
{
    if (belay__random(&picker->random) % ++picker->count == 0)
        picker->picked = kind;
}

/* Whether `kind` is `family`, or lies below it. */
static bool is_of(const char *kind, const char *family)
{
    size_t size = strlen(family);
    return strncmp(kind, family, size) == 0 && (kind[size] == '\0' || kind[size] == '.');
}

bool belay__kind_loses_state(const char *kind)
{
    return is_of(kind, "crash") || is_of(kind, "timeout") || is_of(kind, "node.lost");
}

/* Some kinds have one cause only, which a callback of such an actor cannot meet. */
static bool can_happen(const belay_props *props, const char *kind)
{
    if (is_of(kind, "crash"))
        return props->placement >= BELAY_OWN_PROCESS;
    if (is_of(kind, "node"))
        return props->placement == BELAY_OTHER_NODE;
    return strcmp(kind, "start") != 0 && strcmp(kind, "kill") != 0;
}

static void consider_rules(kind_picker *picker, const belay_strategy *strategy)
{
    for (size_t i = 0; strategy && i < strategy->rule_count; i++)
        if (strategy->rules[i].kind && can_happen(picker->props, strategy->rules[i].kind))
            consider(picker, strategy->rules[i].kind);
}

const char *belay__draw_kind(const belay_kit *kit, const belay__cell *cell,
                             const belay_strategy *entity_strategy, uint64_t random)
{
    static const belay_props in_host;
    const belay_props *props = cell ? &cell->spec->props : &in_host;
    kind_picker picker = {.props = props, .random = random};
    consider(&picker, "injected");
    if (props->placement == BELAY_OTHER_NODE)
        consider(&picker, "node.lost");
    if (props->placement == BELAY_OWN_PROCESS)
        consider(&picker, "crash.segv");
    if (props->placement == BELAY_OWN_PROCESS && props->turn_timeout_ms)
        consider(&picker, "timeout");
    consider_rules(&picker, entity_strategy);
    while (cell && cell->parent != BELAY__NO_CELL) {
        consider_rules(&picker, cell->spec->props.wrapper);
        cell = belay__cell_at(kit->system, cell->parent);
        consider_rules(&picker, cell->spec->props.strategy);
    }
    return picker.picked;
}
