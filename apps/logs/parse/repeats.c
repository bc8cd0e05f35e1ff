/* Members are sorted to find equal keys, so that a record with very many costs no more than it
 * must. */
#include "repeats.h"

#include "json.h"

#include <stdlib.h>

typedef struct member {
    logs_text key, value; /* As written. */
    const char *first;    /* Where the key first came. */
} member;

static bool note_member(void *members, const logs_json_value *key, const logs_json_value *value)
{
    member found = {key->text, value->text, key->text.data};
    logs_buffer_add(members, (logs_text){(const char *)&found, sizeof found});
    return true;
}

static int compare_places(const char *a, const char *b)
{
    return (a > b) - (a < b);
}

static int by_key(const void *left, const void *right)
{
    const member *a = left;
    const member *b = right;
    if (a->key.size != b->key.size)
        return a->key.size < b->key.size ? -1 : 1;
    int order = memcmp(a->key.data, b->key.data, a->key.size);
    return order != 0 ? order : compare_places(a->key.data, b->key.data);
}

static int by_first_place(const void *left, const void *right)
{
    const member *a = left;
    const member *b = right;
    return a->first != b->first ? compare_places(a->first, b->first)
                                : compare_places(a->key.data, b->key.data);
}

static void write_members(bytes *out, const member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool follows = i > 0 && members[i - 1].first == members[i].first;
        bool followed = i + 1 < count && members[i + 1].first == members[i].first;
        logs_buffer_add(out, (logs_text){i == 0 ? "{" : ",", 1});
        if (!follows) {
            logs_buffer_add(out, members[i].key);
            logs_buffer_add(out, followed ? LOGS_TEXT(":[") : LOGS_TEXT(":"));
        }
        logs_buffer_add(out, members[i].value);
        if (follows && !followed)
            logs_buffer_add(out, LOGS_TEXT("]"));
    }
}

void logs_gather_repeats(logs_entry *entry, size_t start)
{
    bytes *fields = &entry->buffers[LOGS_BUFFER_FIELDS];
    bytes *object = logs_entry_buffer(entry, LOGS_BUFFER_OBJECT);
    bytes *list = logs_entry_buffer(entry, LOGS_BUFFER_MEMBERS);
    if (fields->size <= start)
        return;
    logs_buffer_add(object, (logs_text){fields->data + start, fields->size - start});
    logs_buffer_add(object, LOGS_TEXT("}"));
    if (!logs_json_each(logs_buffer_text(object), note_member, list) || list->size == 0)
        return;
    member *members = (member *)(void *)list->data;
    size_t count = list->size / sizeof *members;
    qsort(members, count, sizeof *members, by_key);
    for (size_t i = 1; i < count; i++)
        if (logs_equal(members[i].key, members[i - 1].key))
            members[i].first = members[i - 1].first;
    qsort(members, count, sizeof *members, by_first_place);
    fields->size = start;
    write_members(fields, members, count);
}
