/* The names of things: the kit's record of each ref that it has seen, patterns, message types. */
#include "testkit/kit.h"

#include "cell/names.h"
#include "observe/incident.h"
#include "observe/type_names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const belay__allocator heap;

bool belay__matches(const char *pattern, const char *text)
{
    return !pattern || strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

static belay__cell *living_cell(const belay_kit *kit, belay_ref ref)
{
    belay__cell *cell = belay__cell_find(kit->system, ref);
    return cell && belay__key_is(belay__cell_key(cell), ref) ? cell : NULL;
}

static void write_name(belay_kit *kit, belay_ref ref, char out[static BELAY__PATH_BYTES])
{
    const belay__cell *cell = living_cell(kit, ref);
    belay__router *router = belay__router_of(kit->system);
    if (router && ref.id & BELAY__ROUTED_BIT)
        router->path(router, ref, out, BELAY__PATH_BYTES);
    else if (belay__ref_is_ask(ref))
        memcpy(out, "an ask", sizeof "an ask");
    else if (!cell)
        memcpy(out, "nobody", sizeof "nobody");
    else if (belay__key_owner(belay__cell_key(cell)) != BELAY__OWNER_OUTSIDE)
        belay__path_write(kit->system, cell, out, BELAY__PATH_BYTES);
    else if (cell == ((belay__runner *)kit->probe)->cell)
        memcpy(out, "probe", sizeof "probe");
    else
        snprintf(out, BELAY__PATH_BYTES, "probe %u", ++kit->probes + 1);
}

/* Actors can share the placeholder, because it is not audited and the test has failed already. */
static belay__actor_info *placeholder_info(belay_kit *kit)
{
    belay__finding_no_memory(kit);
    return kit->placeholder;
}

belay__actor_info *belay__actor_info_of(belay_kit *kit, belay_ref ref)
{
    if (belay__ref_is_ask(ref))
        ref.id = BELAY__ASK_BIT; /* asks are many and short, so they share one info */
    belay__actor_info *info = (belay__actor_info *)belay__map_find(&kit->actors, ref.id);
    if (info)
        return info;
    char path[BELAY__PATH_BYTES];
    write_name(kit, ref, path);
    size_t size = strlen(path) + 1;
    info = malloc(sizeof *info + size);
    if (!info)
        return placeholder_info(kit);

    const belay_kit_options *options = &kit->settings.options;
    const belay__router *router = belay__router_of(kit->system);
    const belay__cell *cell = belay__ref_is_ask(ref) ? NULL : living_cell(kit, ref);
    *info = (belay__actor_info){
        .is_hidden = router && cell && router->is_hidden(cell),
        .node.key = ref.id,
        .older = kit->youngest,
        .is_audited = !options->unaudited || !belay__matches(options->unaudited, path),
        .may_fail = ref.id != kit->system->root.id && belay__matches(options->fault_at, path),
    };
    memcpy(info->path, path, size);
    kit->youngest = info;
    belay__map_add(&kit->actors, &heap, &info->node);
    return info;
}

belay__cell *belay__cell_at_path(belay_kit *kit, const char *path)
{
    belay_ref ref;
    if (!path)
        return NULL;
    if (belay_lookup(kit->probe, path, &ref) == BELAY_OK)
        return living_cell(kit, ref);
    /* The runtime finds only named actors. */
    for (const belay__actor_info *info = kit->youngest; info; info = info->older)
        if (path[0] == '/' && strcmp(info->path, path) == 0)
            return living_cell(kit, (belay_ref){info->node.key});
    return NULL;
}

void belay__actor_infos_free(belay_kit *kit)
{
    belay__map_clear(&kit->actors, &heap);
    for (belay__actor_info *info = kit->youngest, *older; info; info = older) {
        older = info->older;
        belay__text_free(&info->snapshot);
        free(info);
    }
}

const char *belay__type_name(const belay_kit *kit, uint32_t type,
                             char spare[static BELAY__TYPE_NAME_BYTES])
{
    const belay_kit_options *options = &kit->settings.options;
    const char *name = belay__name_of_type(options->type_names, options->type_name_count, type);
    if (name)
        return name;
    snprintf(spare, BELAY__TYPE_NAME_BYTES, "type %" PRIu32, type);
    return spare;
}
