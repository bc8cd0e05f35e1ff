#include "base/alarm_heap.h"

/* Bucket 0 is for those that are due by the base. The last also takes the two highest bits. */
static unsigned bucket_for(const belay__alarm_heap *heap, uint64_t due_ns)
{
    if (due_ns <= heap->base_ns)
        return 0;
    unsigned bits = 64 - (unsigned)__builtin_clzll(due_ns ^ heap->base_ns);
    return bits < BELAY__BUCKETS ? bits : BELAY__BUCKETS - 1;
}

static bool is_empty(const belay__bucket *bucket)
{
    return bucket->ring.next == &bucket->ring;
}

void belay__alarm_heap_add(belay__alarm_heap *heap, belay__alarm *alarm)
{
    unsigned index = bucket_for(heap, alarm->due_ns);
    belay__bucket *bucket = &heap->buckets[index];
    if (!(heap->used >> index & 1) || is_empty(bucket))
        *bucket = (belay__bucket){{&bucket->ring, &bucket->ring}, BELAY__NEVER};
    heap->used |= UINT64_C(1) << index;
    if (alarm->due_ns < bucket->soonest_ns)
        bucket->soonest_ns = alarm->due_ns;
    alarm->links = (belay__links){.next = &bucket->ring, .previous = bucket->ring.previous};
    alarm->links.previous->next = bucket->ring.previous = &alarm->links;
}

void belay__alarm_heap_remove(belay__alarm *alarm)
{
    belay__links links = alarm->links;
    if (!links.next)
        return;
    links.previous->next = links.next;
    links.next->previous = links.previous;
    alarm->links.next = NULL;
}

/* Moves the base up to the lowest bucket that has alarms. The higher ones stay as they are. */
static void spread(belay__alarm_heap *heap, unsigned index)
{
    belay__bucket *bucket = &heap->buckets[index];
    heap->base_ns = bucket->soonest_ns;
    heap->used &= ~(UINT64_C(1) << index);
    bucket->ring.previous->next = NULL;
    for (belay__links *links = bucket->ring.next, *next; links; links = next) {
        next = links->next;
        belay__alarm_heap_add(heap, belay__container(links, belay__alarm, links));
    }
}

belay__alarm *belay__alarm_heap_take(belay__alarm_heap *heap, uint64_t now_ns, uint64_t *next_ns)
{
    while (heap->used) {
        unsigned index = (unsigned)__builtin_ctzll(heap->used);
        belay__bucket *bucket = &heap->buckets[index];
        if (is_empty(bucket)) {
            heap->used &= heap->used - 1;
        } else if (bucket->soonest_ns > now_ns) {
            *next_ns = bucket->soonest_ns;
            return NULL;
        } else if (index > 0) {
            spread(heap, index);
        } else {
            belay__alarm *alarm = belay__container(bucket->ring.next, belay__alarm, links);
            belay__alarm_heap_remove(alarm);
            return alarm;
        }
    }
    *next_ns = BELAY__NEVER;
    return NULL;
}

void belay__alarm_heap_each(const belay__alarm_heap *heap,
                            void (*visit)(uint64_t due_ns, void *arg), void *arg)
{
    for (uint64_t used = heap->used; used; used &= used - 1) {
        const belay__links *ring = &heap->buckets[__builtin_ctzll(used)].ring;
        for (belay__links *links = ring->next; links != ring; links = links->next)
            visit(belay__container(links, belay__alarm, links)->due_ns, arg);
    }
}
