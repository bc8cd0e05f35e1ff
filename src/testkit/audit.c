/* The audit of Resume. Before each turn it takes a snapshot of the instance: its behaviour, its
 * state and each block that it owns. If a plain actor's turn fails after changing any of that, and
 * Resume follows, that is a finding. After each turn of a transactional actor, undoing the journal
 * must give the snapshot again. */
#include "testkit/kit.h"

#include <sys/mman.h>
#include <unistd.h>

/* A snapshot is the behaviour, and then for the state and each block one of these and its bytes. */
typedef struct region {
    const char *memory;
    size_t size;
} region;

/* The first block of memory from `resource` on, or NULL. */
static const belay__resource *block_from(const belay__resource *resource)
{
    while (resource && resource->kind != BELAY__MEMORY)
        resource = resource->older;
    return resource;
}

static const belay__resource *first_block(const belay__instance_view *view)
{
    return block_from(view->instance ? view->instance->newest : NULL);
}

static void add_region(belay__text *snapshot, const void *memory, size_t size)
{
    belay__text_add(snapshot, &(region){memory, size}, sizeof(region));
    belay__text_add(snapshot, memory, size);
}

/* Reads the region at `*at`, moves past it, and returns its bytes as they were. */
static const char *next_region(const char **at, region *out)
{
    const char *bytes = *at + sizeof *out;
    memcpy(out, *at, sizeof *out);
    *at = bytes + out->size;
    return bytes;
}

void belay__audit_before(belay_kit *kit, belay__actor_info *actor, const belay__cell *cell)
{
    belay__text *snapshot = &actor->snapshot;
    if (!actor->is_audited)
        return;
    belay__instance_view view = belay__instance_view_of(cell);
    snapshot->buffer.size = 0;
    belay__text_add(snapshot, &view.behaviour, sizeof view.behaviour);
    add_region(snapshot, view.state, view.state_size);
    for (const belay__resource *block = first_block(&view); block; block = block_from(block->older))
        add_region(snapshot, block + 1, block->size);
    if (snapshot->is_cut) {
        actor->is_audited = false;
        belay__finding_no_memory(kit);
    }
}

/* What differs from the snapshot, or NULL. A block may have been freed, so only those that the
 * instance has now are read. */
static const char *find_change(const belay__text *snapshot, const belay__cell *cell)
{
    belay__instance_view view = belay__instance_view_of(cell);
    belay_receive_fn *behaviour;
    memcpy(&behaviour, snapshot->buffer.block, sizeof behaviour);
    const char *at = snapshot->buffer.block + sizeof behaviour,
               *end = snapshot->buffer.block + snapshot->buffer.size;
    region was;
    const char *bytes = next_region(&at, &was);
    if (was.size && memcmp(was.memory, bytes, was.size) != 0)
        return "state";
    const belay__resource *block = first_block(&view);
    for (; block && at < end; block = block_from(block->older)) {
        bytes = next_region(&at, &was);
        if (was.memory != (const char *)(block + 1) || was.size != block->size ||
            memcmp(was.memory, bytes, was.size) != 0)
            return "heap memory";
    }
    if (block || at < end)
        return "heap memory";
    return behaviour == view.behaviour ? NULL : "behaviour";
}

/* Turns a copy of the region into what Resume would make of it. */
static void undo_copy(const belay__journal *undo, region where, char *copy)
{
    uintptr_t begin = (uintptr_t)where.memory, end = begin + where.size;
    for (; undo; undo = undo->earlier) {
        uintptr_t at = (uintptr_t)undo->memory;
        uintptr_t from = at > begin ? at : begin;
        uintptr_t to = at + undo->size < end ? at + undo->size : end;
        if (from < to)
            memcpy(copy + (from - begin), undo->bytes + (from - at), to - from);
    }
}

/* The first offset at which Resume would not restore `bytes`; the region's size if it would. */
static size_t find_unjournaled(belay_kit *kit, const belay__journal *journal, region was,
                               const char *bytes)
{
    if (memcmp(was.memory, bytes, was.size) == 0)
        return was.size;
    belay__text copy = {0};
    belay__text_add(&copy, was.memory, was.size);
    if (!copy.buffer.block) {
        belay__finding_no_memory(kit);
        return was.size;
    }
    undo_copy(journal, was, copy.buffer.block);
    size_t offset = 0;
    while (offset < was.size && copy.buffer.block[offset] == bytes[offset])
        offset++;
    belay__text_free(&copy);
    return offset;
}

/* A transaction frees nothing before it ends, so each block of the snapshot is still there. */
static void check_journal(belay_kit *kit, belay__actor_info *actor, const belay_ctx *ctx)
{
    const char *at = actor->snapshot.buffer.block + sizeof(belay_receive_fn *);
    const char *end = actor->snapshot.buffer.block + actor->snapshot.buffer.size;
    region was;
    next_region(&at, &was); /* the state needs no journal */
    while (at < end && !actor->has_skipped_journal) {
        const char *bytes = next_region(&at, &was);
        size_t offset = find_unjournaled(
            kit, ctx->transaction->undo ? ctx->transaction->undo->journal : NULL, was, bytes);
        char spare[BELAY__TYPE_NAME_BYTES];
        actor->has_skipped_journal = offset < was.size;
        if (actor->has_skipped_journal)
            belay__finding(kit,
                           "%s, on %s, wrote to byte %zu of a block of %zu bytes without calling "
                           "belay_journal() first, so Resume cannot undo that",
                           actor->path, belay__type_name(kit, ctx->msg.type, spare), offset,
                           was.size);
    }
}

void belay__audit_after(belay_kit *kit, belay__actor_info *actor, const belay__cell *cell,
                        const belay_ctx *ctx)
{
    if (!actor->is_audited)
        return;
    if (ctx->transaction) {
        check_journal(kit, actor, ctx);
    } else if (ctx->alerts & BELAY__ALERT_FAILED) {
        actor->change = find_change(&actor->snapshot, cell);
        actor->changed_by = ctx->msg.type;
    }
}

/* Whether the word points into a mapping at a high address. Low addresses are left out, because an
 * ordinary number could be one of those. */
static bool is_pointer(uint64_t word)
{
    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    unsigned char is_resident;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel only looks the address up.
    void *page = (void *)(uintptr_t)(word - word % page_bytes);
    return word >> 46 == 1 && mincore(page, 1, &is_resident) == 0;
}

void belay__audit_entity(belay_kit *kit, belay__actor_info *entity, const void *state, size_t size)
{
    for (size_t at = 0; entity->is_audited && at + sizeof(uint64_t) <= size;
         at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)state + at, sizeof word);
        bool is_ref = word & BELAY__ROUTED_BIT && belay__map_find(&kit->actors, word);
        entity->is_audited = !is_ref && !is_pointer(word);
        if (!entity->is_audited)
            belay__finding(
                kit, "%s keeps %s at byte %zu of its state, which a later process cannot use%s",
                entity->path, is_ref ? "a ref" : "a pointer", at,
                is_ref ? "; keep a belay_address" : "");
    }
}

void belay__audit_event(belay_kit *kit, belay__actor_info *actor, const belay_event *event)
{
    char spare[BELAY__TYPE_NAME_BYTES];
    if (event->type == BELAY_EVENT_RESUMED && actor->change)
        belay__finding(
            kit,
            "%s was resumed with %s that it changed while failing on %s (%s); restart it, "
            "or make it transactional",
            actor->path, actor->change, belay__type_name(kit, actor->changed_by, spare),
            event->failure->kind);
    if (event->type == BELAY_EVENT_RESUMED || event->type == BELAY_EVENT_STARTED)
        actor->change = NULL;
}
