/* What all of a node's threads do with it: logging, waiting, and dropping a reference. */
#include "nats/node.h"

#include <stdarg.h>
#include <stdio.h>

void belay__node_log(belay_nats *node, belay_level level, const char *format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    pthread_mutex_lock(&node->ctx_lock);
    belay_log(node->ctx, level, "nats: %s", text);
    pthread_mutex_unlock(&node->ctx_lock);
}

bool belay__node_await(belay_nats *node, uint64_t deadline_ns)
{
    pthread_mutex_unlock(&node->lock);
    bool woken = belay__parker_park(&node->closer_parker, deadline_ns);
    pthread_mutex_lock(&node->lock);
    return woken;
}

void belay__node_release(belay_nats *node)
{
    bool is_last = --node->refcount == 0;
    pthread_mutex_unlock(&node->lock);
    if (!is_last)
        return;
    while (belay__channel_first(node))
        belay__channel_free(belay__channel_first(node));
    belay__names_free(node);
    belay__allocator allocator = node->allocator;
    belay__map_clear(&node->channels, &allocator);
    belay__map_clear(&node->peers, &allocator);
    pthread_mutex_destroy(&node->lock);
    pthread_mutex_destroy(&node->wake_lock);
    pthread_mutex_destroy(&node->ctx_lock);
    pthread_mutex_destroy(&node->listener_lock);
    belay__free(&allocator, node);
}
