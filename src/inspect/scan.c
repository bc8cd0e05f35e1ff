/* See scan.h. */
#include "inspect/scan.h"

#include "cell/names.h"
#include "cell/pool.h"
#include "mailbox/envelope.h"

enum { BACKLOG_MESSAGES = 100 };

/* Ranks go by health, and within one health by what else makes an actor worth showing. Above them
 * all is an actor whose path ends with the text that is searched for. */
enum { RANK_HIDDEN, RANK_FIRST, RANKS_PER_HEALTH = 4 };
enum { RANK_EXACT_MATCH = RANK_FIRST + (BELAY_HEALTH_STUCK + 1) * RANKS_PER_HEALTH };

/* == One cell == */

static belay_state state_of(belay__life life, const belay__extra *extra)
{
    switch ((belay__phase)life.phase) {
    case BELAY__NEW:
    case BELAY__STARTING:
        return BELAY_STATE_STARTING;
    case BELAY__RUNNING:
        if (!belay__life_is_active(life))
            return BELAY_STATE_SUSPENDED;
        return extra && belay__load_relaxed(extra->waiter.paused) ? BELAY_STATE_PAUSED
                                                                  : BELAY_STATE_RUNNING;
    case BELAY__UNSTARTED:
        return BELAY_STATE_SUSPENDED;
    case BELAY__RETIRING:
    case BELAY__CLEARING:
        return BELAY_STATE_RESTARTING;
    case BELAY__BACKOFF:
        return BELAY_STATE_BACKING_OFF;
    case BELAY__STOPPING:
    case BELAY__FINISHING:
    case BELAY__DEAD:
        break;
    }
    return BELAY_STATE_STOPPING;
}

static belay_breaker breaker_of(const belay__cell *cell)
{
    static const belay_breaker states[] = {[BELAY__BREAKER_CLOSED] = BELAY_BREAKER_CLOSED,
                                           [BELAY__BREAKER_OPEN] = BELAY_BREAKER_OPEN,
                                           [BELAY__BREAKER_HALF_OPEN] = BELAY_BREAKER_HALF_OPEN};
    const belay__pool *pool = cell->extra ? cell->extra->pool : NULL;
    return pool && pool->breaker.threshold ? states[pool->breaker.state] : BELAY_BREAKER_NONE;
}

static belay_health health_of(const belay__cell *cell, belay__life life, uint64_t now_ns)
{
    /* The watchdog detaches a stuck actor from its worker. A new one is also detached. */
    if (belay__key_owner(belay__load_relaxed(cell->key)) == BELAY__OWNER_DETACHED &&
        life.phase != BELAY__NEW)
        return BELAY_HEALTH_STUCK;
    if (cell->extra && belay__load_relaxed(cell->extra->placing.hung))
        return BELAY_HEALTH_STUCK;
    const belay__failure_rate *failure_rate = cell->extra ? &cell->extra->failure_rate : NULL;
    if (failure_rate && now_ns < belay__load_relaxed(failure_rate->looping_until_ns))
        return BELAY_HEALTH_LOOPING;
    if (life.awaiting || life.phase == BELAY__BACKOFF || breaker_of(cell) > BELAY_BREAKER_CLOSED)
        return BELAY_HEALTH_FAILING;
    if (!failure_rate || now_ns >= belay__load_relaxed(failure_rate->recent_until_ns))
        return BELAY_HEALTH_OK;
    return life.phase == BELAY__RUNNING ? BELAY_HEALTH_RECOVERED : BELAY_HEALTH_FAILING;
}

void belay__scan_describe(const belay__scan *scan, const belay__cell *cell, belay_actor_info *info)
{
    uint64_t now_ns = scan->now_ns;

    const belay__extra *extra = cell->extra;
    belay__life life = belay__cell_life(cell);
    uint64_t usage = belay__load_relaxed(cell->usage);
    uint32_t starts = belay__load_relaxed(cell->starts);
    uint64_t due_ns =
        extra && life.phase == BELAY__BACKOFF ? belay__load_relaxed(extra->backoff_until_ns) : 0;

    info->state = state_of(life, extra);
    info->breaker = breaker_of(cell);
    info->health =
        belay__trouble_health(scan->trouble, scan->system, cell, health_of(cell, life, now_ns));
    info->mailbox_messages = belay__usage_count(usage) + belay__usage_count(cell->inbox_usage);
    info->mailbox_bytes = belay__usage_bytes(usage) + belay__usage_bytes(cell->inbox_usage);
    info->handled = belay__load_relaxed(cell->handled);
    info->restarts = starts ? starts - 1 : 0;
    info->failures = extra ? belay__load_relaxed(extra->failure_rate.failures) : 0;
    info->budget_left = extra ? belay__load_relaxed(extra->budget_left) : BELAY_NO_BUDGET;
    info->backoff_ms = due_ns > now_ns ? (due_ns - now_ns - 1) / BELAY__NS_PER_MS + 1 : 0;
}

/* == The pass == */

static uint8_t rank_of(const belay__scan *scan, const belay__cell *cell,
                       const belay_actor_info *info)
{
    if (scan->path_contains) {
        char path[BELAY__PATH_BYTES + 1];
        size_t size = belay__path_write(scan->system, cell, path, BELAY__PATH_BYTES);
        size_t wanted = strlen(scan->path_contains);
        if (wanted <= size && strcasecmp(path + size - wanted, scan->path_contains) == 0)
            return RANK_EXACT_MATCH;
        memcpy(path + size, "/", sizeof "/");
        if (!strcasestr(path, scan->path_contains))
            return RANK_HIDDEN;
    }
    unsigned interest = info->mailbox_messages >= BACKLOG_MESSAGES ? 3
                        : info->failures                           ? 2
                                                                   : cell->named;
    return (uint8_t)(RANK_FIRST + info->health * RANKS_PER_HEALTH + interest);
}

static void add_to_totals(belay_tree *tree, const belay_actor_info *info)
{
    tree->actor_count++;
    tree->health_counts[info->health]++;
    tree->breaker_counts[info->breaker]++;
    tree->mailbox_messages += info->mailbox_messages;
    tree->mailbox_bytes += info->mailbox_bytes;
    if (tree->mailbox_messages_max < info->mailbox_messages)
        tree->mailbox_messages_max = info->mailbox_messages;
}

static belay__row scan_cell(const belay__scan *scan, belay__cell *cell, belay_tree *tree)
{
    belay__row row = {
        .first_child = BELAY__NO_CELL, .next_sibling = BELAY__NO_CELL, .subtree_size = 1};
    if (!belay__cell_is_actor(cell))
        return row;
    belay__lock_take(&cell->lock);
    if (belay__cell_is_actor(cell)) {
        belay_actor_info info;
        belay__scan_describe(scan, cell, &info);
        row.ref = belay__cell_ref(cell);
        row.health = (uint8_t)info.health;
        row.rank = rank_of(scan, cell, &info);
        if (cell->parent != BELAY__NO_CELL) {
            row.parent = belay__cell_ref(belay__cell_at(scan->system, cell->parent));
            tree->match_count += row.rank != RANK_HIDDEN;

            add_to_totals(tree, &info);
        }
    }
    belay__lock_drop(&cell->lock);
    return row;
}

belay__row *belay__scan_find(const belay__scan *scan, belay_ref ref)
{
    uint64_t index = ref.id & BELAY__INDEX_MASK;
    bool found = ref.id && index < scan->size && scan->rows[index].ref.id == ref.id;
    return found ? &scan->rows[index] : NULL;
}

bool belay__scan_take(belay__scan *scan, belay_tree *tree)
{
    belay_system *system = scan->system;

    /* Acquire: pairs with the release that publishes a new chunk, in table.c. */
    scan->size = atomic_load_explicit(&system->table.size, memory_order_acquire);
    scan->now_ns = belay__now(system);
    scan->rows = belay__malloc(belay__allocator_of(system), scan->size * sizeof *scan->rows);
    scan->trouble = belay__malloc(belay__allocator_of(system), sizeof *scan->trouble);
    if (!scan->rows || !scan->trouble)
        return false;
    belay__trouble_read(scan->trouble, system, scan->now_ns);

    for (uint32_t i = 0; i < scan->size; i++)
        scan->rows[i] = scan_cell(scan, belay__cell_at(system, i), tree);

    /* Cells may be reused during the pass. Matching whole refs leaves out the few actors whose
     * parent was missed, and rules out cycles. */
    for (uint32_t i = scan->size; i-- > 0;) {
        belay__row *parent = belay__scan_find(scan, scan->rows[i].parent);
        if (parent) {
            scan->rows[i].next_sibling = parent->first_child;
            parent->first_child = i;
        }
    }
    return true;
}

void belay__scan_free(belay__scan *scan)
{
    belay__free(belay__allocator_of(scan->system), scan->rows);
    belay__free(belay__allocator_of(scan->system), scan->trouble);
}

/* == Choosing == */

static belay__row *first_leaf(const belay__scan *scan, belay__row *row)
{
    while (row->first_child != BELAY__NO_CELL)
        row = belay__row_child(scan, row);
    return row;
}

/* Adds the size, health and rank of each subtree to its parent's, and returns the set of ranks that
 * occur. It follows the rows' links and does not recurse, because a tree may have any depth. */
static uint32_t aggregate(const belay__scan *scan, belay__row *top)
{
    uint32_t ranks = 0;
    for (belay__row *row = first_leaf(scan, top); row != top;) {
        belay__row *parent = belay__scan_find(scan, row->parent);
        ranks |= UINT32_C(1) << row->rank;
        parent->subtree_size += row->subtree_size;
        parent->health = parent->health > row->health ? parent->health : row->health;
        parent->rank = parent->rank > row->rank ? parent->rank : row->rank;
        belay__row *sibling = belay__row_next(scan, row);
        row = sibling ? first_leaf(scan, sibling) : parent;
    }
    return ranks | UINT32_C(1) << top->rank;
}

typedef struct choice {
    const belay__row *row;
    uint32_t children; /* chosen so far */
} choice;

bool belay__scan_choose(const belay__scan *scan, belay__row *top, const belay_tree_options *options)
{
    uint32_t ranks = aggregate(scan, top);
    uint32_t room =
        options->max_actors < top->subtree_size ? options->max_actors : top->subtree_size;
    choice *choices = belay__malloc(belay__allocator_of(scan->system), room * sizeof *choices);
    if (!choices)
        return false;
    top->chosen = true;
    choices[0] = (choice){top, 0};
    uint32_t count = 1;

    /* Actors are chosen from the highest rank down, and breadth first within a rank. A parent ranks
     * no lower than its children, so it is always chosen before them. */
    for (int rank = top->rank; rank > RANK_HIDDEN; rank--) {
        for (choice *at = choices; ranks >> rank & 1 && at < choices + count; at++) {
            for (belay__row *child = belay__row_child(scan, at->row); child;
                 child = belay__row_next(scan, child)) {
                if (count == room || at->children == options->max_children)
                    break;
                if (child->rank == rank) {
                    child->chosen = true;
                    choices[count++] = (choice){child, 0};
                    at->children++;
                }
            }
        }
    }
    belay__free(belay__allocator_of(scan->system), choices);
    return true;
}
