/* A free cell uses `older` for the next one in its batch. The first of a batch in the table uses
 * `younger` for the next batch, and `child_count` for the batch's size. */
#include "cell/table.h"

#include "base/error.h"

enum { BATCH = BELAY__CHUNK_CELLS };

/* Chunks and outgrown directories stay until the end, as other threads may be reading them. */
static void *allocate(belay_system *system, size_t size)
{
    enum { ALIGNMENT = _Alignof(belay__cell) };
    char *memory = belay__malloc(belay__allocator_of(system), size + ALIGNMENT);
    if (!memory)
        return NULL;
    *(void **)memory = system->table.allocations;
    system->table.allocations = memory;
    return memory + ALIGNMENT - (uintptr_t)memory % ALIGNMENT;
}

void belay__table_init(belay__table *table)
{
    *table = (belay__table){.mutex = PTHREAD_MUTEX_INITIALIZER, .free_batches = BELAY__NO_CELL};
}

void belay__table_close(belay_system *system)
{
    for (void *memory = system->table.allocations, *next; memory; memory = next) {
        next = *(void **)memory;
        belay__free(belay__allocator_of(system), memory);
    }
    pthread_mutex_destroy(&system->table.mutex);
}

static bool grow_directory(belay_system *system)
{
    belay__table *table = &system->table;
    uint32_t room = table->room ? table->room * 4 : 16;
    belay__cell **chunks = allocate(system, room * sizeof(belay__cell *));
    if (!chunks)
        return false;
    if (table->room)
        memcpy(chunks, belay__load_relaxed(table->chunks), table->room * sizeof(belay__cell *));
    table->room = room;
    /* Release: publishes the copy. Pairs with belay__cell_at. */
    atomic_store_explicit(&table->chunks, chunks, memory_order_release);
    return true;
}

static belay_err add_chunk(belay_system *system)
{
    belay__table *table = &system->table;
    uint32_t size = belay__load_relaxed(table->size);
    if (size > BELAY__INDEX_MASK)
        return belay__error(BELAY_EFULL, "the system is at its limit of %u actors", size);
    if (size / BELAY__CHUNK_CELLS == table->room && !grow_directory(system))
        return belay__no_memory();
    belay__cell *chunk = allocate(system, BELAY__CHUNK_CELLS * sizeof *chunk);
    if (!chunk)
        return belay__no_memory();

    memset(chunk, 0, BELAY__CHUNK_CELLS * sizeof *chunk);
    for (uint32_t i = 0; i < BELAY__CHUNK_CELLS; i++) {
        belay__store_relaxed(chunk[i].key, belay__key_with_owner(size + i, BELAY__OWNER_CLOSED));
        chunk[i].older = i + 1 < BELAY__CHUNK_CELLS ? size + i + 1 : BELAY__NO_CELL;
    }
    chunk->younger = BELAY__NO_CELL;
    chunk->child_count = BELAY__CHUNK_CELLS;
    table->free_batches = size;
    belay__load_relaxed(table->chunks)[size / BELAY__CHUNK_CELLS] = chunk;
    /* Release: publishes the chunk. Pairs with belay__cell_find. */
    atomic_store_explicit(&table->size, size + BELAY__CHUNK_CELLS, memory_order_release);
    return BELAY_OK;
}

/* A runner that is not a worker may be one of thousands, so it takes only the cell that it needs.
 */
static belay_err withdraw(belay__runner *r)
{
    belay__table *table = &r->system->table;
    pthread_mutex_lock(&table->mutex);
    belay_err err = table->free_batches == BELAY__NO_CELL ? add_chunk(r->system) : BELAY_OK;
    if (!err) {
        belay__cell *first = belay__cell_at(r->system, table->free_batches);
        r->free_cells = table->free_batches;
        r->free_cell_count = first->child_count;
        table->free_batches = first->younger;
        if (r->owner == BELAY__OWNER_NOBODY && first->child_count > 1) {
            belay__cell *second = belay__cell_at(r->system, first->older);
            second->younger = first->younger;
            second->child_count = first->child_count - 1;
            table->free_batches = first->older;
            r->free_cell_count = 1;
        }
    }
    pthread_mutex_unlock(&table->mutex);
    return err;
}

/* Gives the table the runner's first `count` free cells. */
static void deposit(belay__runner *r, uint32_t count)
{
    belay__table *table = &r->system->table;
    uint32_t index = r->free_cells;
    belay__cell *first = belay__cell_at(r->system, index);
    for (uint32_t i = 0; i < count; i++)
        r->free_cells = belay__cell_at(r->system, r->free_cells)->older;
    r->free_cell_count -= count;
    first->child_count = count;
    pthread_mutex_lock(&table->mutex);
    first->younger = table->free_batches;
    table->free_batches = index;
    pthread_mutex_unlock(&table->mutex);
}

belay_err belay__cell_acquire(belay__runner *r, belay__cell **cell, belay_ref *ref)
{
    belay_err err = r->free_cell_count ? BELAY_OK : withdraw(r);
    if (err)
        return err;
    *cell = belay__cell_at(r->system, r->free_cells);
    r->free_cells = (*cell)->older;
    r->free_cell_count--;
    ref->id = (belay__cell_ref(*cell).id & ~BELAY__ASK_BIT) + BELAY__GENERATION;
    return BELAY_OK;
}

void belay__cell_release(belay__runner *r, belay__cell *cell)
{
    /* A cell whose generations are used up is retired, so that no ref ever comes back. */
    if (((belay__cell_ref(cell).id & ~BELAY__ASK_BIT) + BELAY__GENERATION) & BELAY__ASK_BIT)
        return;
    if (r->free_cell_count == 2 * BATCH)
        deposit(r, BATCH);
    cell->older = r->free_cells;
    r->free_cells = belay__cell_index(cell);
    r->free_cell_count++;
}

void belay__cells_flush(belay__runner *r)
{
    if (r->free_cell_count)
        deposit(r, r->free_cell_count);
}
