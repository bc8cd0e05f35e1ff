/* See trouble.h. */
#include "inspect/trouble.h"

#include "cell/names.h"

void belay__trouble_read(belay__trouble *trouble, belay_system *system, uint64_t now_ns)
{
    belay__history *history = &system->history;
    trouble->loop_count = trouble->retry_count = 0;
    belay__lock_take(&history->lock);
    for (size_t i = 0; history->table && i < history->table->group_count; i++) {
        const belay__group *group = history->table->groups[i];
        if (group->retrying.actor.id)
            trouble->retries[trouble->retry_count++] = group->retrying;
        const char *slash = strrchr(group->path, '/');
        if (slash && belay__group_is_looping(group, now_ns)) {
            char *path = trouble->loops[trouble->loop_count].path;
            memcpy(path, group->path, strlen(group->path) + 1);
            trouble->loops[trouble->loop_count++].name = path + (slash + 1 - group->path);
        }
    }
    belay__lock_drop(&history->lock);
}

static bool is_at_looping_path(const belay__trouble *trouble, const belay_system *system,
                               const belay__cell *cell)
{
    char path[BELAY__PATH_BYTES];
    path[0] = '\0';
    for (size_t i = 0; cell->named && i < trouble->loop_count; i++) {
        if (strcmp(trouble->loops[i].name, belay__cell_name(cell)) != 0)
            continue;
        if (!path[0])
            belay__path_write(system, cell, path, sizeof path);
        if (strcmp(trouble->loops[i].path, path) == 0)
            return true;
    }
    return false;
}

static bool is_retrying(const belay__trouble *trouble, const belay__cell *cell)
{
    for (size_t i = 0; i < trouble->retry_count; i++)
        if (trouble->retries[i].actor.id == belay__cell_ref(cell).id &&
            trouble->retries[i].handled == belay__load_relaxed(cell->handled))
            return true;
    return false;
}

belay_health belay__trouble_health(const belay__trouble *trouble, const belay_system *system,
                                   const belay__cell *cell, belay_health health)
{
    if (health < BELAY_HEALTH_LOOPING && is_at_looping_path(trouble, system, cell))
        return BELAY_HEALTH_LOOPING;
    if (health == BELAY_HEALTH_RECOVERED && is_retrying(trouble, cell))
        return BELAY_HEALTH_FAILING;
    return health;
}
