/* The second half of a snapshot: goes back to the actors that the survey chose, for their details.
 * One that has stopped in between is left out with its family. */
#include "base/error.h"
#include "base/layout.h"
#include "cell/names.h"
#include "inspect/result.h"
#include "inspect/survey.h"

#include <stdlib.h>

enum { CHILDREN_DEFAULT = 20, ACTORS_DEFAULT = 1000, PATH_BYTES = 4096 };

typedef struct builder {
    belay_system *system;
    belay__survey survey;
    belay_tree *tree;

} builder;

typedef struct member {
    belay_actor_info info;
    const belay__row *row;
} member;

/* False if the actor has stopped. */
static BELAY__NOINLINE bool describe(builder *b, const belay__row *row, member *to)
{
    char path[PATH_BYTES];
    size_t path_size = 0;
    belay__cell *cell = belay__cell_find(b->system, row->ref);
    belay__lock_take(&cell->lock);
    if (belay__key_is(belay__cell_key(cell), row->ref)) {
        belay__cell_describe(cell, b->survey.now_ns, &to->info);
        to->info.placement = cell->spec->props.placement;
        path_size = belay__path_write(b->system, cell, path, sizeof path);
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
static int compare_members(const void *left, const void *right)
{
    const char *a = ((const member *)left)->info.name, *b = ((const member *)right)->info.name;
    int unnamed = (*a == '$') - (*b == '$');
    return unnamed ? unnamed : strverscmp(a, b);
}

/* Returns how many children are chosen. */
static size_t fold(const builder *b, member *parent)
{
    size_t chosen = 0;
    for (belay__row *child = belay__row_child(&b->survey, parent->row); child;
         child = belay__row_next(&b->survey, child)) {
        belay_health health = child->rank / BELAY__RANKS_PER_HEALTH;
        if (child->chosen) {
            chosen++;
            continue;
        }
        parent->info.folded += child->family;
        if (parent->info.folded_health < health)
            parent->info.folded_health = health;
    }
    return chosen;
}

/* Puts the chosen children into the list, right after their parent. */
static void insert_children(builder *b, member *parent)
{

    size_t count = 0, chosen = fold(b, parent);
    member *children = chosen ? belay__result_add(b->tree, chosen * sizeof *children) : NULL;
    if (!children)
        return;
    for (belay__row *child = belay__row_child(&b->survey, parent->row); child;
         child = belay__row_next(&b->survey, child))
        count += child->chosen && describe(b, child, &children[count]);
    qsort(children, count, sizeof *children, compare_members);
    for (size_t i = count; i-- > 0;) {
        children[i].info.parent = &parent->info;
        children[i].info.next = parent->info.next;
        parent->info.next = &children[i].info;
    }
}

/* The list grows ahead of the loop, which makes its order depth first without recursion. */
static void list_subtree(builder *b, member *top)
{
    b->tree->actors = &top->info;
    for (const belay_actor_info *info = &top->info; info; info = info->next)
        insert_children(b, belay__container(info, member, info));
}

static belay_err build(builder *b, const belay_tree_options *options)
{
    if (!belay__survey_take(b->system, &b->survey, b->tree))
        return belay__no_memory();
    belay_ref ref = options->top.id ? options->top : b->system->root;
    belay__row *row = belay__survey_find(&b->survey, ref);
    member *top = belay__result_add(b->tree, sizeof *top);
    if (!top || (row && !belay__survey_choose(b->system, &b->survey, row, options)))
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
    if (!system || !tree)
        return belay__error(BELAY_EINVAL, "%s: is NULL", system ? "tree" : "system");
    belay_tree_options ours = {0};
    if (options && belay__layout_read(&ours, sizeof ours, options, options_size, "options"))
        return BELAY_EINVAL;
    ours.max_children = ours.max_children ? ours.max_children : CHILDREN_DEFAULT;
    ours.max_actors = ours.max_actors ? ours.max_actors : ACTORS_DEFAULT;

    const belay__allocator *allocator = belay__allocator_of(system);
    builder b = {.system = system, .tree = belay__result_create(allocator, sizeof *b.tree)};
    if (!b.tree)
        return belay__no_memory();

    belay_err err = build(&b, &ours);
    belay__free(allocator, b.survey.rows);
    if (err)
        belay_inspect_free(b.tree);
    else if (!(err = belay__result_check(b.tree)))
        *tree = b.tree;
    return err;
}
