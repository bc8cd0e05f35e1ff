/* See readiness.h. */
#include "inspect/readiness.h"

#include "cell/system.h"
#include "supervise/drain.h"

/* A test of a locked cell that holds an actor. */
typedef bool predicate(const belay_system *system, const belay__cell *cell);

static bool holds(belay_system *system, belay__cell *cell, predicate *test)
{
    belay__lock_take(&cell->lock);
    bool result = belay__cell_is_actor(cell) && test(system, cell);
    belay__lock_drop(&cell->lock);
    return result;
}

static bool holds_for_any(belay_system *system, predicate *test)
{
    /* Acquire: pairs with the release that publishes a new chunk, in table.c. */
    for (uint32_t i = 0; i < atomic_load_explicit(&system->table.size, memory_order_acquire); i++) {
        belay__cell *cell = belay__cell_at(system, i);
        if (belay__cell_is_actor(cell) && holds(system, cell, test))
            return true;
    }
    return false;
}

static bool has_parent(const belay_system *system, const belay__cell *cell)
{
    (void)system;
    return cell->parent != BELAY__NO_CELL;
}

static bool is_unstarted(const belay_system *system, const belay__cell *cell)
{
    (void)system;
    belay__life life = belay__cell_life(cell);
    bool lacks_child = cell->extra && belay__load_relaxed(cell->extra->supervision.lacks_child);
    return (!life.started || lacks_child) && life.phase < BELAY__STOPPING;
}

static bool stays(const belay_system *system, const belay__cell *cell)
{
    (void)system;
    return belay__cell_life(cell).phase < BELAY__STOPPING && !belay__cell_is_draining(cell);
}

static bool stays_at_top_level(const belay_system *system, const belay__cell *cell)
{
    return cell->parent == (system->root.id & BELAY__INDEX_MASK) && stays(system, cell);
}

bool belay__tree_has_started(belay_system *system)
{
    /* A start that ends during a pass may have put a child into a cell that the pass has left
     * behind. The second pass finds that child. */
    enum { PASSES = 2 };
    if (!holds_for_any(system, has_parent))
        return false;
    for (int pass = 0; pass < PASSES; pass++)
        if (holds_for_any(system, is_unstarted))
            return false;
    return true;
}

bool belay__tree_is_ending(belay_system *system)
{
    return !holds(system, belay__cell_find(system, system->root), stays) ||
           !holds_for_any(system, stays_at_top_level);
}
