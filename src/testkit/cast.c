/* The names of things: the kit's record of each ref that it has seen, patterns, message types. */
#include "testkit/kit.h"

#include "observe/type_names.h"

#include "cell/names.h"
#include "observe/incident.h"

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

/* Nothing acts on what is noted in it: it is not audited, and the test has failed already. */
static belay__role *stand_in(belay_kit *kit)
{
    belay__finding_no_memory(kit);
    return kit->nameless;
}

belay__role *belay__role_of(belay_kit *kit, belay_ref ref)
{
    if (belay__ref_is_ask(ref))
        ref.id = BELAY__ASK_BIT; /* they come and go, so all share one */
    belay__role *role = (belay__role *)belay__map_find(&kit->roles, ref.id);
    if (role)
        return role;
    char path[BELAY__PATH_BYTES];
    write_name(kit, ref, path);
    size_t size = strlen(path) + 1;
    role = malloc(sizeof *role + size);
    if (!role)
        return stand_in(kit);

    const belay_kit_options *options = &kit->settings.options;
    const belay__router *router = belay__router_of(kit->system);
    const belay__cell *cell = belay__ref_is_ask(ref) ? NULL : living_cell(kit, ref);
    *role = (belay__role){
        .is_hidden = router && cell && router->is_hidden(cell),
        .node.key = ref.id,
        .older = kit->youngest,
        .is_audited = !options->unaudited || !belay__matches(options->unaudited, path),
        .may_fail = ref.id != kit->system->root.id && belay__matches(options->fault_at, path),
    };
    memcpy(role->path, path, size);
    kit->youngest = role;
    belay__map_add(&kit->roles, &heap, &role->node);
    return role;
}

belay__cell *belay__cell_at_path(belay_kit *kit, const char *path)
{
    belay_ref ref;
    if (!path)
        return NULL;
    if (belay_lookup(kit->probe, path, &ref) == BELAY_OK)
        return living_cell(kit, ref);
    /* The runtime finds only named actors. */
    for (const belay__role *role = kit->youngest; role; role = role->older)
        if (path[0] == '/' && strcmp(role->path, path) == 0)
            return living_cell(kit, (belay_ref){role->node.key});
    return NULL;
}

void belay__roles_free(belay_kit *kit)
{
    belay__map_clear(&kit->roles, &heap);
    for (belay__role *role = kit->youngest, *older; role; role = older) {
        older = role->older;
        belay__text_free(&role->image);
        free(role);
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
