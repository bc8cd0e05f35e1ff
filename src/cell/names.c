#include "cell/names.h"

#include "base/error.h"

enum { NAME_BYTES_MAX = 255 };

/* A name goes when its actor stops, although the entry stays until the parent has reaped it. */
static bool is_vacated(const belay__extra *extra)
{
    /* Relaxed: whoever has heard of the stop comes after it. */
    uint64_t key = belay__load_relaxed(extra->waiter.cell->key);
    return !extra->name_hidden && belay__key_owner(key) == BELAY__OWNER_CLOSED;
}

static belay__extra *find(belay_system *system, uint32_t parent, const char *name, size_t size)
{
    belay__map_node *node =
        belay__map_find(&system->names, belay__hash((uint64_t)parent << 32, name, size));
    for (; node; node = belay__map_find_next(node)) {
        belay__extra *extra = belay__container(node, belay__extra, name_node);
        if (extra->waiter.cell->parent == parent && strncmp(extra->name, name, size) == 0 &&
            !extra->name[size] && !is_vacated(extra))
            return extra;
    }
    return NULL;
}

belay_err belay__name_reserve(belay_system *system, belay__cell *cell, const char *name)
{
    size_t size = strnlen(name, NAME_BYTES_MAX + 1);
    if (size == 0 || size > NAME_BYTES_MAX || name[0] == '$' || strchr(name, '/') ||
        strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return belay__error(BELAY_EINVAL, "name: must have 1 to 255 bytes and no '/', and not be "
                                          "\".\" or \"..\" or begin with '$'");
    char *copy = belay__malloc(belay__allocator_of(system), size + 1);
    if (!copy)
        return BELAY_ENOMEM;
    memcpy(copy, name, size + 1);

    belay__extra *extra = cell->extra;
    pthread_mutex_lock(&system->names_lock);
    bool taken = find(system, cell->parent, name, size);
    if (!taken) {
        cell->named = true;
        extra->name = copy;
        extra->name_hidden = true;
        extra->name_node.key = belay__hash((uint64_t)cell->parent << 32, name, size);
        belay__map_add(&system->names, belay__allocator_of(system), &extra->name_node);
    }
    pthread_mutex_unlock(&system->names_lock);
    if (!taken)
        return BELAY_OK;
    belay__free(belay__allocator_of(system), copy);
    return belay__error(BELAY_EEXIST, "name: the parent already has a child \"%s\"", name);
}

void belay__name_reveal(belay_system *system, belay__cell *cell)
{
    pthread_mutex_lock(&system->names_lock);
    cell->extra->name_hidden = false;
    pthread_mutex_unlock(&system->names_lock);
}

void belay__name_free(belay_system *system, belay__cell *cell)
{
    pthread_mutex_lock(&system->names_lock);
    belay__map_remove(&system->names, &cell->extra->name_node);
    pthread_mutex_unlock(&system->names_lock);
    belay__free(belay__allocator_of(system), cell->extra->name);
}

/* Under the lock: a named actor keeps its cell until its name is freed, and so do its ancestors. */
static belay__cell *follow(belay__runner *r, belay__cell *at, const char *name, size_t size)
{
    if (size == 0 || (size == 1 && name[0] == '.'))
        return at;
    if (size == 2 && name[0] == '.' && name[1] == '.')
        return belay__cell_or_null(r->system, at->parent);
    belay__extra *extra = find(r->system, belay__cell_index(at), name, size);
    return extra && (!extra->name_hidden || at == r->cell) ? extra->waiter.cell : NULL;
}

belay_err belay__lookup(belay__runner *r, const char *path, belay_ref *ref)
{
    belay_system *system = r->system;
    bool absolute = path[0] == '/' || r->ctx.outside;
    belay__cell *at = !*path ? NULL : absolute ? belay__cell_find(system, system->root) : r->cell;
    pthread_mutex_lock(&system->names_lock);
    for (const char *name = path; at && *name;) {
        size_t size = strcspn(name, "/");
        at = follow(r, at, name, size);
        name += size + (name[size] == '/');
    }
    if (at)
        *ref = belay__cell_ref(at);
    pthread_mutex_unlock(&system->names_lock);
    return at ? BELAY_OK : belay__error(BELAY_ENOTFOUND, "path: no actor is at \"%s\"", path);
}

/* A named actor has its extra from birth; any other's may be appearing on another thread. */
static const char *name_of(const belay__cell *cell)
{
    return cell->named ? cell->extra->name : NULL;
}

/* Writes backwards from `end`, and returns where it got to; NULL if that would pass `begin`. */
static char *prepend_name(const belay__cell *cell, const char *begin, char *end)
{
    char number[16], *digits = number + sizeof number;
    const char *name = name_of(cell);
    size_t size = name ? strlen(name) : 0;
    if (!name) {
        for (uint32_t index = belay__cell_index(cell); index; index /= 10)
            *--digits = (char)('0' + index % 10);
        *--digits = '$';
        name = digits;
        size = (size_t)(number + sizeof number - digits);
    }
    if (size >= (size_t)(end - begin))
        return NULL;
    end -= size;
    memcpy(end, name, size); // NOLINT(bugprone-not-null-terminated-result): the rest follows
    *--end = '/';
    return end;
}

size_t belay__path_write(const belay_system *system, const belay__cell *cell, char *out,
                         size_t room)
{
    static const char cut[3] = {'.', '.', '.'};
    char *end = out + room - 1, *at = end;
    for (; cell->parent != BELAY__NO_CELL; cell = belay__cell_at(system, cell->parent)) {
        char *longer = prepend_name(cell, out + sizeof cut, at);
        if (!longer) {
            at = memcpy(at - sizeof cut, cut, sizeof cut);
            break;
        }
        at = longer;
    }
    if (at == end)
        *--at = '/';
    size_t size = (size_t)(end - at);
    memmove(out, at, size);
    out[size] = '\0';
    return size;
}
