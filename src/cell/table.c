/* The table is a directory of chunks, with a bitmap of the free cells in each. A runner's own free
 * cells are chained through `older`.
 *
 * Threads with stale refs may read or lock a free cell at any time, so no chunk is unmapped while
 * the system lives. A chunk that stays unused is discarded instead: it then takes no memory and
 * reads as zero, which is a closed cell, and the table remembers its highest generation. */
#include "cell/table.h"

#include "base/error.h"
#include "os/pages.h"

enum {
    CHUNK_BYTES = BELAY__CHUNK_CELLS * sizeof(belay__cell),
    GROUP_CHUNKS = 16,       /* the fewest that are mapped at a time */
    HUGE_GROUP_CHUNKS = 512, /* and the most; it is a whole number of huge pages */
    UNUSED_KEPT = 64,        /* chunks; fewer are not worth a trim */
    RUNNER_CELLS_MAX = 2 * BELAY__CHUNK_CELLS,
};

#define ALL_FREE UINT64_MAX

typedef struct belay__chunk_state {
    uint64_t free;       /* a bit for each cell */
    uint32_t next;       /* in the list that it is in */
    uint32_t generation; /* of a discarded chunk: no cell of it has had a higher one */
    bool was_unused;     /* at the latest trim, and ever since */
} chunk_state;

/* A piece of memory that stays until the end, because other threads may be reading it. */
typedef struct belay__table_memory {
    struct belay__table_memory *next;
    void *pages; /* or NULL if the memory follows this struct */
    size_t page_bytes;
} table_memory;

void belay__table_init(belay__table *table)
{
    *table = (belay__table){.first_open = BELAY__NO_CELL, .first_discarded = BELAY__NO_CELL};
}

static void free_memory(belay_system *system, table_memory *memory)
{
    if (memory->pages)
        belay__pages_unmap(memory->pages, memory->page_bytes);
    belay__free(belay__allocator_of(system), memory);
}

void belay__table_close(belay_system *system)
{
    for (table_memory *memory = system->table.memory, *next; memory; memory = next) {
        next = memory->next;
        free_memory(system, memory);
    }
}

/* == Growing. Each of these is entered and left with the lock held, and drops it to allocate. == */

/* Keeps `memory` if the table is still as the caller found it, and frees it otherwise. */
static void keep_or_free(belay_system *system, table_memory *memory, bool keep)
{
    if (keep) {
        memory->next = system->table.memory;
        system->table.memory = memory;
        return;
    }
    belay__lock_drop(&system->table.lock);
    free_memory(system, memory);
    belay__lock_take(&system->table.lock);
}

static bool grow_directory(belay_system *system)
{
    belay__table *table = &system->table;
    size_t old_room = table->room, room = old_room ? old_room * 4 : GROUP_CHUNKS;
    belay__lock_drop(&table->lock);
    table_memory *memory =
        belay__malloc(belay__allocator_of(system),
                      sizeof *memory + room * (sizeof(belay__cell *) + sizeof(chunk_state)));
    belay__lock_take(&table->lock);
    if (!memory)
        return false;
    memory->pages = NULL;
    bool is_needed = table->room == old_room;
    if (is_needed) {
        belay__cell **chunks = (belay__cell **)(memory + 1);
        chunk_state *states = (chunk_state *)(chunks + room);
        if (old_room) {
            memcpy(chunks, belay__load_relaxed(table->chunks), old_room * sizeof(belay__cell *));
            memcpy(states, table->states, old_room * sizeof *states);
        }
        table->room = (uint32_t)room;
        table->states = states;
        /* Release: publishes the copy. Pairs with belay__cell_at. */
        atomic_store_explicit(&table->chunks, chunks, memory_order_release);
    }
    keep_or_free(system, memory, is_needed);
    return true;
}

static bool uses_pages(const belay_system *system)
{
    return system->heap.mode == BELAY__HEAP_SLABS;
}

/* Gives zeroed room for `count` chunks in `*cells`. The lock is not held. */
static table_memory *allocate_chunks(belay_system *system, size_t count, belay__cell **cells)
{
    size_t size = count * CHUNK_BYTES, inside = uses_pages(system) ? 0 : size + BELAY__LINE_BYTES;
    table_memory *memory = belay__zalloc(belay__allocator_of(system), sizeof *memory + inside);
    if (!memory)
        return NULL;
    if (inside) {
        *cells = (belay__cell *)belay__round_up((uintptr_t)(memory + 1), BELAY__LINE_BYTES);
        return memory;
    }
    bool huge = count == HUGE_GROUP_CHUNKS;
    memory->page_bytes = size;
    *cells = memory->pages = belay__pages_map(size, huge ? 2 << 20 : 64 << 10, huge);
    if (memory->pages)
        return memory;
    free_memory(system, memory);
    return NULL;
}

static void push_chunk(belay__table *table, uint32_t *list, uint32_t chunk)
{
    table->states[chunk].next = *list;
    *list = chunk;
}

/* Generations start at a random number, in the lower half of their range. So a ref that an earlier
 * process has stored is not one of this process's. */
static uint32_t first_generation(const belay_system *system)
{
    enum { HALF = BELAY__ASK_BIT / BELAY__GENERATION / 2 };
    return system->config.seed ? 0
                               : (uint32_t)(belay__random(&(uint64_t){belay__clock_ns()}) % HALF);
}

static belay_err add_chunks(belay_system *system)
{
    belay__table *table = &system->table;
    uint32_t size = belay__load_relaxed(table->size), first = size / BELAY__CHUNK_CELLS;
    if (size > BELAY__INDEX_MASK)
        return belay__error(BELAY_EFULL, "the system is at its limit of %u actors", size);
    if (first == table->room)
        return grow_directory(system) ? BELAY_OK : belay__no_memory();

    uint32_t count = 1;
    if (uses_pages(system))
        count = first < HUGE_GROUP_CHUNKS ? GROUP_CHUNKS : HUGE_GROUP_CHUNKS;
    belay__cell *cells;
    belay__lock_drop(&table->lock);
    table_memory *memory = allocate_chunks(system, count, &cells);
    belay__lock_take(&table->lock);
    if (!memory)
        return belay__no_memory();
    bool is_needed = belay__load_relaxed(table->size) == size;
    uint32_t generation = first_generation(system);
    for (uint32_t i = count; is_needed && i-- > 0;) {
        belay__load_relaxed(table->chunks)[first + i] = cells + (size_t)i * BELAY__CHUNK_CELLS;
        table->states[first + i] = (chunk_state){.free = ALL_FREE, .generation = generation};
        push_chunk(table, &table->first_discarded, first + i);
    }
    if (is_needed) /* Release: publishes the chunks. Pairs with belay__cell_find. */
        atomic_store_explicit(&table->size, size + count * BELAY__CHUNK_CELLS,
                              memory_order_release);
    keep_or_free(system, memory, is_needed);
    return BELAY_OK;
}

/* == Trading with runners == */

static void keep_cell(belay__runner *r, belay__cell *cell, uint32_t index)
{
    cell->older = r->free_cells.first;
    r->free_cells.first = index;
    r->free_cells.count++;
}

/* Gives the cells of a new or discarded chunk their keys. The lock is not held, because this is
 * where the chunk's pages are faulted in. */
static void revive(belay_system *system, uint32_t chunk, uint64_t generation)
{
    for (uint32_t i = 0, index = chunk * BELAY__CHUNK_CELLS; i < BELAY__CHUNK_CELLS; i++, index++)
        belay__store_relaxed(belay__cell_at(system, index)->key,
                             index | generation * BELAY__GENERATION);
}

/* Sees that some chunk is open. It is entered and left with the lock held. */
static belay_err open_chunk(belay_system *system)
{
    belay__table *table = &system->table;
    belay_err err = BELAY_OK;
    while (!err && table->first_open == BELAY__NO_CELL) {
        uint32_t chunk = table->first_discarded;
        if (chunk == BELAY__NO_CELL) {
            err = add_chunks(system);
            continue;
        }
        chunk_state state = table->states[chunk];
        table->first_discarded = state.next;
        belay__lock_drop(&table->lock);
        revive(system, chunk, state.generation);
        belay__lock_take(&table->lock);
        push_chunk(table, &table->first_open, chunk);
        table->unused_count++;
    }
    return err;
}

static belay_err withdraw(belay__runner *r)
{
    belay__table *table = &r->system->table;
    belay__lock_take(&table->lock);
    belay_err err = open_chunk(r->system);
    uint32_t chunk = table->first_open;
    uint64_t taken = 0;
    if (!err) {
        chunk_state *state = &table->states[chunk];
        /* A runner that is not a worker may be one of thousands, so it takes only one cell. */
        taken = belay__owner_is_worker(r->owner) ? state->free : state->free & -state->free;
        table->unused_count -= state->free == ALL_FREE;
        state->was_unused = false;
        state->free &= ~taken;
        if (!state->free)
            table->first_open = state->next;
    }
    belay__lock_drop(&table->lock);
    while (taken) {
        unsigned bit = 63 - (unsigned)__builtin_clzll(taken);
        uint32_t index = chunk * BELAY__CHUNK_CELLS + bit;
        keep_cell(r, belay__cell_at(r->system, index), index);
        taken ^= UINT64_C(1) << bit;
    }
    return err;
}

/* Gives the table the runner's first `count` free cells. */
static void deposit(belay__runner *r, uint32_t count)
{
    belay__table *table = &r->system->table;
    belay__lock_take(&table->lock);
    bool had_surplus = table->unused_count > UNUSED_KEPT;
    for (r->free_cells.count -= count; count > 0; count--) {
        uint32_t index = r->free_cells.first, chunk = index / BELAY__CHUNK_CELLS;
        r->free_cells.first = belay__cell_at(r->system, index)->older;
        chunk_state *state = &table->states[chunk];
        if (!state->free)
            push_chunk(table, &table->first_open, chunk);
        state->free |= UINT64_C(1) << index % BELAY__CHUNK_CELLS;
        table->unused_count += state->free == ALL_FREE;
    }
    bool is_new_surplus = !had_surplus && table->unused_count > UNUSED_KEPT;
    belay__lock_drop(&table->lock);
    if (is_new_surplus)
        belay__heap_request_trim(&r->system->heap);
}

belay_err belay__cell_acquire(belay__runner *r, belay__cell **cell, belay_ref *ref)
{
    belay_err err = r->free_cells.count ? BELAY_OK : withdraw(r);
    if (err)
        return err;
    *cell = belay__cell_at(r->system, r->free_cells.first);
    r->free_cells.first = (*cell)->older;
    r->free_cells.count--;
    ref->id = (belay__cell_ref(*cell).id & ~BELAY__ASK_BIT) + BELAY__GENERATION;
    return BELAY_OK;
}

void belay__cell_release(belay__runner *r, belay__cell *cell)
{
    /* A cell whose generations are used up is retired, so that no ref ever comes back. */
    if (((belay__cell_ref(cell).id & ~BELAY__ASK_BIT) + BELAY__GENERATION) & BELAY__ASK_BIT)
        return;
    if (r->free_cells.count == RUNNER_CELLS_MAX)
        deposit(r, RUNNER_CELLS_MAX / 2);
    keep_cell(r, cell, belay__cell_index(cell));
}

void belay__cells_flush(belay__runner *r)
{
    if (r->free_cells.count)
        deposit(r, r->free_cells.count);
}

/* == Giving memory back == */

/* Discards a chunk that is in no list, and gives its highest generation. False if it must stay.
 *
 * All of its cells are locked first, so that no thread with a stale ref is inside one. Zeroing the
 * memory is what unlocks them. */
static bool discard(belay__cell *cells, uint32_t *generation)
{
    size_t locked = 0;
    bool is_notified = false;
    uint64_t highest = 0;
    /* Acquire: pairs with belay__lock_drop. */
    for (; locked < BELAY__CHUNK_CELLS &&
           !atomic_exchange_explicit(&cells[locked].lock, 1, memory_order_acquire);
         locked++) {
        is_notified |= cells[locked].notified;
        highest = belay__max(highest, belay__cell_ref(&cells[locked]).id & ~BELAY__ASK_BIT);
    }
    *generation = (uint32_t)(highest / BELAY__GENERATION);
    if (locked == BELAY__CHUNK_CELLS && !is_notified && belay__pages_discard(cells, CHUNK_BYTES))
        return true;
    while (locked-- > 0) /* Release: as belay__lock_drop. */
        atomic_store_explicit(&cells[locked].lock, 0, memory_order_release);
    return false;
}

/* Takes the chunks that have stayed unused out of the open list, and marks the others that are
 * unused now. Returns the first of those taken. */
static uint32_t take_unused(belay__table *table)
{
    uint32_t taken = BELAY__NO_CELL;
    for (uint32_t *link = &table->first_open; *link != BELAY__NO_CELL;) {
        uint32_t chunk = *link;
        chunk_state *state = &table->states[chunk];
        if (state->was_unused && table->unused_count > UNUSED_KEPT) {
            *link = state->next;
            push_chunk(table, &taken, chunk);
            table->unused_count--;
        } else {
            state->was_unused = state->free == ALL_FREE;
            link = &state->next;
        }
    }
    return taken;
}

bool belay__table_trim(belay_system *system)
{
    belay__table *table = &system->table;
    if (!uses_pages(system))
        return false;
    belay__lock_take(&table->lock);
    uint32_t chunk = table->unused_count > UNUSED_KEPT ? take_unused(table) : BELAY__NO_CELL;
    bool has_more = table->unused_count > UNUSED_KEPT;
    for (uint32_t next, generation; chunk != BELAY__NO_CELL; chunk = next) {
        next = table->states[chunk].next;
        belay__lock_drop(&table->lock);
        bool is_gone = discard(belay__cell_at(system, chunk * BELAY__CHUNK_CELLS), &generation);
        belay__lock_take(&table->lock);
        table->states[chunk] = (chunk_state){.free = ALL_FREE, .generation = generation};
        push_chunk(table, is_gone ? &table->first_discarded : &table->first_open, chunk);
        table->unused_count += !is_gone;
    }
    belay__lock_drop(&table->lock);
    return has_more;
}
