#include "cell/names.h"

#include "base/error.h"

enum { NAME_BYTES_MAX = 255 };

typedef struct entry {
    belay__map_node node;
    uint32_t cell;
    bool hidden; /* until the spawn commits; under the shard's lock */
    char text[];
} entry;

static entry *entry_of(const belay__cell *cell)
{
    return (entry *)(cell->instance + 1);
}

const char *belay__cell_name(const belay__cell *cell)
{
    return cell->named ? entry_of(cell)->text : NULL;
}

size_t belay__name_bytes(const char *name)
{
    return offsetof(entry, text) + strlen(name) + 1;
}

belay_err belay__name_check(const char *name)
{
    size_t size = strnlen(name, NAME_BYTES_MAX + 1);
    if (size == 0 || size > NAME_BYTES_MAX || name[0] == '$' || strchr(name, '/') ||
        strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return belay__error(BELAY_EINVAL, "name: must have 1 to 255 bytes and no '/', and not be "
                                          "\".\" or \"..\" or begin with '$'");
    return BELAY_OK;
}

/* A name under one parent. */
typedef struct wanted {
    belay_ref parent;
    const char *text;
    size_t size;
    uint64_t key;
} wanted;

static wanted want(belay_ref parent, const char *text, size_t size)
{
    uint64_t hash = belay__hash(parent.id, text, size);
    return (wanted){parent, text, size, belay__random(&hash)};
}

static belay__shard *shard_of(belay_system *system, uint64_t key)
{
    return &system->names[(key >> 32) % BELAY__SHARDS];
}

/* The caller holds the shard's lock, so the cells in it, and their parents, cannot go away. A name
 * is free once its actor has stopped, although the entry stays until the parent has reaped it. */
static entry *find(belay_system *system, wanted name)
{
    belay__map_node *node = belay__map_find(&shard_of(system, name.key)->map, name.key);
    for (; node; node = belay__map_find_next(node)) {
        entry *found = (entry *)node;
        const belay__cell *cell = belay__cell_at(system, found->cell);
        if (belay__cell_ref(belay__cell_at(system, cell->parent)).id == name.parent.id &&
            strncmp(found->text, name.text, name.size) == 0 && !found->text[name.size] &&
            (found->hidden || belay__cell_is_actor(cell)))
            return found;
    }
    return NULL;
}

belay_err belay__name_reserve(belay_system *system, belay__cell *cell, const char *text)
{
    wanted name = want(belay__cell_ref(belay__cell_at(system, cell->parent)), text, strlen(text));
    entry *self = entry_of(cell);
    self->node.key = name.key;
    self->cell = belay__cell_index(cell);
    self->hidden = true;
    memcpy(self->text, text, name.size + 1);

    belay__shard *shard = shard_of(system, name.key);
    belay__shard_tidy(shard, belay__allocator_of(system));
    belay__lock_take(&shard->lock);
    cell->named = !find(system, name);
    if (cell->named)
        belay__map_link(&shard->map, &self->node);
    belay__lock_drop(&shard->lock);
    return cell->named
               ? BELAY_OK
               : belay__error(BELAY_EEXIST, "name: the parent already has a child \"%s\"", text);
}

void belay__name_reveal(belay_system *system, belay__cell *cell)
{
    belay__shard *shard = shard_of(system, entry_of(cell)->node.key);
    belay__lock_take(&shard->lock);
    entry_of(cell)->hidden = false;
    belay__lock_drop(&shard->lock);
}

void belay__name_remove(belay_system *system, belay__cell *cell)
{
    belay__shard *shard = shard_of(system, entry_of(cell)->node.key);
    belay__lock_take(&shard->lock);
    belay__map_remove(&shard->map, &entry_of(cell)->node);
    belay__lock_drop(&shard->lock);
    belay__shard_tidy(shard, belay__allocator_of(system));
}

static belay_ref parent_of(belay_system *system, belay_ref ref)
{
    belay__cell *cell = belay__cell_lock_ref(system, ref);
    if (!cell)
        return (belay_ref){0};
    const belay__cell *parent = belay__cell_or_null(system, cell->parent);
    ref = parent ? belay__cell_ref(parent) : (belay_ref){0};
    belay__cell_unlock(cell);
    return ref;
}

/* Takes one step of a path. Nobody, if it leads nowhere. */
static belay_ref follow(belay__runner *r, belay_ref at, const char *text, size_t size)
{
    if (size == 0 || (size == 1 && text[0] == '.'))
        return at;
    if (size == 2 && text[0] == '.' && text[1] == '.')
        return parent_of(r->system, at);
    wanted name = want(at, text, size);
    belay__shard *shard = shard_of(r->system, name.key);
    belay__lock_take(&shard->lock);
    const entry *found = find(r->system, name);
    bool is_visible = found && (!found->hidden || at.id == belay__cell_ref(r->cell).id);
    at = is_visible ? belay__cell_ref(belay__cell_at(r->system, found->cell)) : (belay_ref){0};
    belay__lock_drop(&shard->lock);
    return at;
}

belay_err belay__lookup(belay__runner *r, const char *path, belay_ref *ref)
{
    belay_ref at = path[0] == '/' || r->ctx.outside ? r->system->root : belay__cell_ref(r->cell);
    for (const char *name = path; at.id && *name;) {
        size_t size = strcspn(name, "/");
        at = follow(r, at, name, size);
        name += size + (name[size] == '/');
    }
    if (!at.id || !*path)
        return belay__error(BELAY_ENOTFOUND, "path: no actor is at \"%s\"", path);
    *ref = at;
    return BELAY_OK;
}

/* Writes backwards from `end`, and returns where it got to; NULL if that would pass `begin`. */
static char *prepend_name(const belay__cell *cell, const char *begin, char *end)
{
    char number[16], *digits = number + sizeof number;
    const char *name = belay__cell_name(cell);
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
