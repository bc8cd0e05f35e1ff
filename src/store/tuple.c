#include "store/tuple.h"

#include <stdio.h>
#include <stdlib.h>

enum { DELETED_BIT = 0x80 };

const char *belay__relation_name(belay__relation relation)
{
    static const char *const names[BELAY__RELATIONS] = {
        "belay_entities", "belay_rows",       "belay_waits",   "belay_mail",
        "belay_receipts", "belay_quarantine", "belay_commands"};
    return names[relation];
}

/* == Names == */

belay__slice belay__name_join(unsigned char out[static BELAY__NAME_MAX], belay__slice kind,
                              belay__slice key)
{
    if (kind.size > BELAY_KIND_MAX || key.size > BELAY_KEY_MAX)
        return (belay__slice){out, 0};
    unsigned char *at = belay__put_slice(out, kind);
    *at++ = 0;
    return (belay__slice){out, (size_t)(belay__put_slice(at, key) - out)};
}

uint64_t belay__name_hash(belay__slice name)
{
    static const uint64_t no_key[2];
    return belay__siphash(no_key, name);
}

void belay__key_print(belay__slice key, char *out, size_t room)
{
    size_t size = 0;
    for (size_t i = 0; i < key.size && size + 4 <= room; i++) {
        unsigned char byte = key.data[i];
        if (byte > ' ' && byte < 0x7f && byte != '%' && byte != '/')
            out[size++] = (char)byte;
        else
            size += (size_t)snprintf(out + size, 4, "%%%02X", byte);
    }
    out[size] = '\0';
}

/* == Commits == */

unsigned char *belay__tuple_write(belay__builder *commit, const belay__tuple *tuple)
{
    size_t size = belay__tuple_size(tuple->name.size, tuple->item.size, tuple->value.size);
    BELAY__ASSERT(size <= commit->room - commit->size);
    unsigned char *at = commit->data + commit->size;
    commit->size += size;
    at = belay__put_number(at, tuple->relation | (tuple->is_deleted ? DELETED_BIT : 0U), 1);
    at = belay__put_number(at, tuple->item.size, 1);
    at = belay__put_number(at, tuple->name.size, 2);
    at = belay__put_number(at, tuple->value.size, 4);
    at = belay__put_number(at, tuple->due_ms, 8);
    at = belay__put_slice(belay__put_slice(at, tuple->name), tuple->item);
    if (tuple->value.data)
        belay__put_slice(at, tuple->value);
    return at;
}

bool belay__tuple_read(belay__slice *commit, belay__tuple *tuple)
{
    belay__slice rest = *commit;
    if (rest.size < BELAY__TUPLE_HEADER_BYTES)
        return false;
    uint64_t tag = belay__take_number(&rest, 1), relation = tag % DELETED_BIT;
    uint64_t item_size = belay__take_number(&rest, 1);
    uint64_t name_size = belay__take_number(&rest, 2);
    uint64_t value_size = belay__take_number(&rest, 4);
    tuple->due_ms = belay__take_number(&rest, 8);
    if (relation >= BELAY__RELATIONS || name_size > BELAY__NAME_MAX ||
        name_size + item_size + value_size > rest.size)
        return false;
    tuple->relation = (belay__relation)relation;
    tuple->is_deleted = tag & DELETED_BIT;
    tuple->name = belay__slice_take(&rest, name_size);
    tuple->item = belay__slice_take(&rest, item_size);
    tuple->value = belay__slice_take(&rest, value_size);
    *commit = rest;
    return true;
}

/* == Items in memory == */

belay__item *belay__item_create(belay__slice key, belay__slice value, uint64_t due_ms)
{
    belay__item *item = malloc(sizeof *item + value.size + key.size);
    if (!item)
        return NULL;
    *item = (belay__item){
        .due_ms = due_ms, .value_size = (uint32_t)value.size, .key_size = (uint8_t)key.size};
    if (value.data)
        belay__put_slice(item->bytes, value);
    belay__put_slice(item->bytes + value.size, key);
    return item;
}

size_t belay__items_seek(const belay__items *items, belay__slice key)
{
    size_t low = 0, high = items->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (belay__slice_compare(belay__item_key(belay__items_at(items, middle)), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static belay__item *match_at(const belay__items *items, size_t index, belay__slice key)
{
    belay__item *item = index < items->count ? belay__items_at(items, index) : NULL;
    return item && belay__slice_equal(belay__item_key(item), key) ? item : NULL;
}

belay__item *belay__items_find(const belay__items *items, belay__slice key)
{
    return match_at(items, belay__items_seek(items, key), key);
}

static void move_gap(belay__items *items, size_t to)
{
    belay__item **before = items->slots, **after = before + (items->room - items->count);
    if (to < items->gap)
        memmove(after + to, before + to, (items->gap - to) * sizeof(belay__item *));
    else if (to > items->gap)
        memmove(before + items->gap, after + items->gap, (to - items->gap) * sizeof(belay__item *));
    items->gap = (uint32_t)to;
}

bool belay__items_reserve(belay__items *items)
{
    if (items->count < items->room)
        return true;
    uint32_t room = items->room * 2 + 1;
    belay__item **slots = realloc(items->slots, room * sizeof(belay__item *));
    if (!slots)
        return false;
    items->slots = slots;
    items->room = room;
    items->gap = items->count;
    return true;
}

belay__item *belay__items_swap(belay__items *items, belay__slice key, belay__item *item)
{
    size_t index = belay__items_seek(items, key);
    belay__item *old = match_at(items, index, key);
    items->bytes += (uint32_t)(belay__item_bytes(item) - belay__item_bytes(old));
    if (old && item) {
        items->slots[index < items->gap ? index : index + items->room - items->count] = item;
    } else if (item) {
        move_gap(items, index);
        items->slots[items->gap++] = item;
        items->count++;
    } else if (old) {
        move_gap(items, index);
        items->count--;
    }
    return old;
}

bool belay__items_put(belay__items *items, const belay__tuple *tuple)
{
    belay__item *item = belay__items_reserve(items)
                            ? belay__item_create(tuple->item, tuple->value, tuple->due_ms)
                            : NULL;
    if (!item)
        return false;
    item->is_deleted = tuple->is_deleted;
    free(belay__items_swap(items, tuple->item, item));
    return true;
}

void belay__items_clear(belay__items *items)
{
    for (size_t i = 0; i < items->count; i++)
        free(belay__items_at(items, i));
    free(items->slots);
    *items = (belay__items){0};
}
