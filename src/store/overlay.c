#include "store/overlay.h"

#include <stdlib.h>

/* == One entity == */

static void pass_on(belay__overlay *overlay, const belay__tuple *tuple)
{
    const belay__read *read = overlay->read;
    if (belay__read_is_exact(read->relation)) {
        overlay->is_done = true;
        if (!belay__slice_equal(tuple->item, read->item))
            return;
    }
    if (tuple->is_deleted)
        return;
    overlay->visit(read->user, tuple);
    overlay->bytes += tuple->value.size;
    if (overlay->is_paged &&
        (++overlay->count == BELAY__PAGE_COUNT || overlay->bytes >= BELAY__PAGE_BYTES))
        overlay->is_done = true;
}

/* Passes on the newer items up to `older`, or all if that is NULL. Returns whether the last of
 * them overrides `older`. */
static bool catch_up(belay__overlay *overlay, const belay__tuple *older)
{
    while (!overlay->is_done && overlay->next < overlay->newer->count) {
        belay__tuple newer = belay__item_tuple(belay__items_at(overlay->newer, overlay->next),
                                               overlay->read->relation, overlay->read->name);
        int order = older ? belay__slice_compare(newer.item, older->item) : -1;
        if (order > 0)
            break;
        overlay->next++;
        pass_on(overlay, &newer);
        if (order == 0)
            return true;
    }
    return false;
}

belay__overlay belay__overlay_begin(belay__memtable *memtable, const belay__read *read,
                                    belay__tuple_fn *visit)
{
    const belay__items *newer = belay__memtable_find(memtable, read->relation, read->name);
    belay__overlay overlay = {.read = read,
                              .visit = visit,
                              .newer = newer,
                              .next = belay__items_seek(newer, read->item),
                              .is_paged = read->relation == BELAY__MAIL};
    /* An entity has one tuple in this table, so a newer one is the whole answer. */
    if (read->relation == BELAY__ENTITIES && newer->count) {
        catch_up(&overlay, NULL);
        overlay.is_done = true;
    }
    return overlay;
}

bool belay__overlay_feed(void *user, const belay__tuple *older)
{
    belay__overlay *overlay = user;
    if (!catch_up(overlay, older) && !overlay->is_done)
        pass_on(overlay, older);
    return !overlay->is_done;
}

void belay__overlay_end(belay__overlay *overlay)
{
    catch_up(overlay, NULL);
}

bool belay__overlay_measure(void *bytes, const belay__tuple *tuple)
{
    *(uint64_t *)bytes += tuple->value.size;
    return true;
}

/* == The earliest places == */

static int compare_with(uint64_t due_ms, belay__slice name, const belay__bookmark *place)
{
    if (due_ms != place->due_ms)
        return due_ms < place->due_ms ? -1 : 1;
    return belay__slice_compare(name, belay__bookmark_name(place));
}

static int compare_places(const void *a, const void *b)
{
    const belay__bookmark *first = a;
    return compare_with(first->due_ms, belay__bookmark_name(first), b);
}

static void cut(belay__shortlist *list)
{
    if (list->count > 1)
        qsort(list->places, list->count, sizeof *list->places, compare_places);
    list->is_cut = list->count >= BELAY__UPCOMING_COUNT;
    if (list->is_cut)
        list->count = BELAY__UPCOMING_COUNT;
}

bool belay__shortlist_offer(void *user, const belay__tuple *tuple)
{
    enum { ROOM = 2 * BELAY__UPCOMING_COUNT };
    belay__shortlist *list = user;
    if (tuple->is_deleted || compare_with(tuple->due_ms, tuple->name, list->after) <= 0 ||
        (list->is_cut &&
         compare_with(tuple->due_ms, tuple->name, &list->places[BELAY__UPCOMING_COUNT - 1]) >= 0))
        return true;
    if (!list->places)
        list->places = malloc(ROOM * sizeof *list->places);
    if (!list->places) {
        list->is_out_of_memory = true;
        return false;
    }
    belay__bookmark *place = &list->places[list->count++];
    place->due_ms = tuple->due_ms;
    place->name_size = tuple->name.size;
    belay__put_slice(place->name, tuple->name);
    if (list->count == ROOM)
        cut(list);
    return true;
}

bool belay__shortlist_end(belay__shortlist *list, belay__relation relation, belay__tuple_fn *visit,
                          void *user)
{
    cut(list);
    for (size_t i = 0; i < list->count && !list->is_out_of_memory; i++) {
        belay__tuple tuple = {.relation = relation,
                              .name = belay__bookmark_name(&list->places[i]),
                              .due_ms = list->places[i].due_ms};
        if (!visit(user, &tuple))
            break;
    }
    free(list->places);
    return !list->is_out_of_memory;
}

/* == A whole table == */

belay__overlay_scan belay__overlay_scan_begin(belay__memtable *memtable, belay__relation relation,
                                              belay__tuple_fn *visit, void *user)
{
    belay__memtable_sort(memtable, relation);
    const belay__builder *groups = &memtable->groups[relation];
    return (belay__overlay_scan){.groups = (belay__item_group *const *)(void *)groups->data,
                                 .group_count = groups->size / sizeof(belay__item_group *),
                                 .relation = relation,
                                 .visit = visit,
                                 .user = user};
}

bool belay__overlay_scan_feed(void *user, const belay__tuple *older)
{
    belay__overlay_scan *scan = user;
    int order = -1;
    while (!scan->is_done && scan->group_count && order < 0) {
        const belay__item_group *group = *scan->groups;
        if (scan->next == group->items.count) {
            scan->groups++;
            scan->group_count--;
            scan->next = 0;
            continue;
        }
        belay__tuple newer =
            belay__item_tuple(belay__items_at(&group->items, scan->next), scan->relation,
                              belay__slice_of(group->name, group->name_size));
        order = older ? belay__slice_compare(newer.name, older->name) : -1;
        if (order == 0)
            order = belay__slice_compare(newer.item, older->item);
        if (order > 0)
            break;
        scan->next++;
        scan->is_done = !newer.is_deleted && !scan->visit(scan->user, &newer);
    }
    if (older && order != 0 && !scan->is_done)
        scan->is_done = !scan->visit(scan->user, older);
    return !scan->is_done;
}
