/* A doubly linked list whose nodes live inside their owners, so adding and removing cannot fail
 * and take constant time. A zeroed list is empty, and a zeroed node is in no list. */
#ifndef BELAY_BASE_LIST_H
#define BELAY_BASE_LIST_H

#include "base/base.h"

typedef struct belay__node {
    struct belay__node *next;
    struct belay__node **link; /* the pointer that points to this node */
} belay__node;

typedef struct belay__list {
    belay__node *first;
} belay__list;

/* Adds `node` in front. */
static inline void belay__list_add(belay__list *list, belay__node *node)
{
    *node = (belay__node){list->first, &list->first};
    if (node->next)
        node->next->link = &node->next;
    list->first = node;
}

/* Does nothing if the node is in no list. */
static inline void belay__list_remove(belay__node *node)
{
    if (!node->link)
        return;
    *node->link = node->next;
    if (node->next)
        node->next->link = node->link;
    node->link = NULL;
}

/* The struct of `type` whose `member` is `node`, or NULL if `node` is. */
#define belay__list_item(node, type, member) ((node) ? belay__container(node, type, member) : NULL)

#endif
