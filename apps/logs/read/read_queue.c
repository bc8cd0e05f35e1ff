#include "read/read_queue.h"

static void enqueue(family_list *q, family *f, bool front)
{
    if (f->queued)
        return;
    f->queued = true;
    f->next_in_queue = front ? q->first : NULL;
    if (!q->first)
        q->last = f;
    else if (!front)
        q->last = q->last->next_in_queue = f;
    if (front || !q->first)
        q->first = f;
}

static family *dequeue(family_list *q)
{
    family *f = q->first;
    if (f) {
        q->first = f->next_in_queue;
        f->queued = false;
    }
    return f;
}

static bool is_due(const file *f, bool streams_only)
{
    return f->state == FILE_DUE && (!streams_only || f->content.stream);
}

static file *next_file(const read_queue *r, family *f, bool streams_only)
{
    if (f->reading)
        return NULL;
    if (!f->sorted)
        family_sort(f);
    if (r->decompressing && r->decompressing->family == f && is_due(r->decompressing, streams_only))
        return r->decompressing;
    while (f->first_due && !is_due(f->first_due, streams_only))
        f->first_due = f->first_due->next_in_family;
    return f->first_due;
}

void read_queue_add(read_queue *r, family *f, bool front)
{
    enqueue(&r->due, f, front);
}

file *read_queue_next(read_queue *r, bool streams_only)
{
    for (;;) {
        if (!r->decompressing && r->parked.first)
            enqueue(&r->due, dequeue(&r->parked), true);
        if (!r->due.first)
            return NULL;
        file *next = next_file(r, r->due.first, streams_only);
        if (next)
            return next;
        dequeue(&r->due);
    }
}

void read_queue_pause(read_queue *r)
{
    enqueue(&r->paused, dequeue(&r->due), false);
}

void read_queue_resume(read_queue *r)
{
    while (r->paused.first)
        enqueue(&r->due, dequeue(&r->paused), false);
}

bool read_queue_claim_decompressor(read_queue *r, file *f)
{
    if (!r->decompressing)
        r->decompressing = f;
    if (r->decompressing != f)
        enqueue(&r->parked, dequeue(&r->due), false);
    return r->decompressing == f;
}
