/* See result.h. */
#include "inspect/result.h"

#include "base/error.h"

#include <belay/inspect.h>

enum { BLOCK_BYTES = 16384 };

typedef struct block {
    struct block *next;
    uint64_t words[];
} block;

typedef struct header {
    belay__allocator allocator;
    block *blocks;
    char *room;
    size_t room_size;
    bool incomplete;
    uint64_t result[];
} header;

static header *header_of(const void *result)
{
    return belay__container(result, header, result);
}

void *belay__result_create(const belay__allocator *allocator, size_t size)
{
    header *head = belay__zalloc(allocator, sizeof *head + size);
    if (!head)
        return NULL;
    head->allocator = *allocator;
    return head->result;
}

void *belay__result_add(void *result, size_t size)
{
    header *head = header_of(result);
    size = (size / sizeof(uint64_t) + 1) * sizeof(uint64_t); /* aligned, and with a byte to spare */
    if (size > head->room_size) {
        size_t room_size = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        block *fresh = belay__malloc(&head->allocator, sizeof *fresh + room_size);
        if (!fresh) {
            head->incomplete = true;
            return NULL;
        }
        fresh->next = head->blocks;
        head->blocks = fresh;
        head->room = (char *)fresh->words;
        head->room_size = room_size;
    }
    void *piece = memset(head->room, 0, size);
    head->room += size;
    head->room_size -= size;
    return piece;
}

const char *belay__result_text(void *result, const char *text, size_t size)
{
    char *copy = belay__result_add(result, size);
    return copy ? memcpy(copy, text, size) : "";
}

belay_err belay__result_check(void *result)
{
    if (!header_of(result)->incomplete)
        return BELAY_OK;
    belay_inspect_free(result);
    return belay__no_memory();
}

void belay_inspect_free(const void *result)
{
    if (!result)
        return;
    header *head = header_of(result);
    belay__allocator allocator = head->allocator;
    for (block *each = head->blocks, *next; each; each = next) {
        next = each->next;
        belay__free(&allocator, each);
    }
    belay__free(&allocator, head);
}
