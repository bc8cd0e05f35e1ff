/* The second half of a snapshot: goes back to the actors that the scan chose, for their details.
 * One that has stopped in between is left out with its descendants. */
#include "base/error.h"
#include "base/layout.h"
#include "cell/names.h"
#include "inspect/result.h"
#include "inspect/scan.h"

#include <stdlib.h>

enum { CHILDREN_DEFAULT = 20, ACTORS_DEFAULT = 1000, PATH_BYTES = 4096 };

typedef struct builder {

    belay__scan scan;
    belay_tree *tree;
} builder;

typedef struct node {
    belay_actor_info info;
    const belay__row *row;
} node;

/* False if the actor has stopped. */
static BELAY__NOINLINE bool describe(builder *b, const belay__row *row, node *to)
{
    char path[PATH_BYTES];
    size_t path_size = 0;
    belay__cell *cell = belay__cell_find(b->scan.system, row->ref);
    belay__lock_take(&cell->lock);
    if (belay__key_is(belay__cell_key(cell), row->ref)) {
        belay__scan_describe(&b->scan, cell, &to->info);
        to->info.placement = cell->spec->props.placement;
        path_size = belay__path_write(b->scan.system, cell, path, sizeof path);
    }
    belay__lock_drop(&cell->lock);
    if (!path_size)
        return false;

    to->row = row;
    to->info.ref = row->ref;
    to->info.name = to->info.path = belay__result_text(b->tree, path, path_size);
    const char *slash = strrchr(to->info.path, '/');
    if (slash && slash[1])
        to->info.name = slash + 1;
    return true;
}

/* Names come before numbers, and "worker-2" before "worker-10". */
static int compare_nodes(const void *left, const void *right)
{
    const char *a = ((const node *)left)->info.name, *b = ((const node *)right)->info.name;
    int unnamed = (*a == '$') - (*b == '$');
    return unnamed ? unnamed : strverscmp(a, b);
}

/* Adds the children that are not chosen to the parent's `folded`, and returns how many are. */
static size_t count_folded(const builder *b, node *parent)
{
    size_t chosen = 0;
    for (belay__row *child = belay__row_child(&b->scan, parent->row); child;
         child = belay__row_next(&b->scan, child)) {
        belay_health health = child->health;
        if (child->chosen) {
            chosen++;
            continue;
        }
        parent->info.folded += child->subtree_size;
        if (parent->info.folded_health < health)
            parent->info.folded_health = health;
    }
    return chosen;
}

/* Puts the chosen children into the list, right after their parent. */
static void insert_children(builder *b, node *parent)
{

    size_t count = 0, chosen = count_folded(b, parent);
    node *children = chosen ? belay__result_add(b->tree, chosen * sizeof *children) : NULL;
    if (!children)
        return;
    for (belay__row *child = belay__row_child(&b->scan, parent->row); child;
         child = belay__row_next(&b->scan, child))
        count += child->chosen && describe(b, child, &children[count]);
    qsort(children, count, sizeof *children, compare_nodes);
    for (size_t i = count; i-- > 0;) {
        children[i].info.parent = &parent->info;
        children[i].info.next = parent->info.next;
        parent->info.next = &children[i].info;
    }
}

/* The list grows ahead of the loop, which makes its order depth first without recursion. */
static void list_subtree(builder *b, node *top)
{
    b->tree->actors = &top->info;
    for (const belay_actor_info *info = &top->info; info; info = info->next)
        insert_children(b, belay__container(info, node, info));
}

static belay_err build(builder *b, const belay_tree_options *options)
{
    if (!belay__scan_take(&b->scan, b->tree))
        return belay__no_memory();
    belay_ref ref = options->top.id ? options->top : b->scan.system->root;
    belay__row *row = belay__scan_find(&b->scan, ref);
    node *top = belay__result_add(b->tree, sizeof *top);
    if (!top || (row && !belay__scan_choose(&b->scan, row, options)))
        return belay__no_memory();
    if (row && describe(b, row, top))
        list_subtree(b, top);
    else if (options->top.id)
        return belay__error(BELAY_ENOTFOUND, "top: is not a living actor");
    return BELAY_OK;
}

belay_err belay_inspect_tree_sized(size_t options_size, belay_system *system,
                                   const belay_tree_options *options, const belay_tree **tree)
{
    belay_err err = belay__system_check(system);
    if (err)
        return err;
    if (!tree)
        return belay__error(BELAY_EINVAL, "tree: is NULL");
    belay_tree_options ours = {0};
    if (options && belay__layout_read(&ours, sizeof ours, options, options_size, "options"))
        return BELAY_EINVAL;
    ours.max_children = ours.max_children ? ours.max_children : CHILDREN_DEFAULT;
    ours.max_actors = ours.max_actors ? ours.max_actors : ACTORS_DEFAULT;

    const belay__allocator *allocator = belay__allocator_of(system);
    builder b = {.scan = {.system = system, .path_contains = ours.path_contains},
                 .tree = belay__result_create(allocator, sizeof *b.tree)};
    if (!b.tree)
        return belay__no_memory();

    err = build(&b, &ours);
    belay__scan_free(&b.scan);
    if (err)
        belay_inspect_free(b.tree);
    else if (!(err = belay__result_check(b.tree)))
        *tree = b.tree;
    return err;
}
