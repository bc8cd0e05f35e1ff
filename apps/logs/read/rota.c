#include "read/rota.h"

static void enqueue(queue *q, family *f, bool front)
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

static family *dequeue(queue *q)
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

static file *next_file(const rota *r, family *f, bool streams_only)
{
    if (f->reading)
        return NULL;
    if (!f->sorted)
        family_sort(f);
    if (r->unpacking && r->unpacking->family == f && is_due(r->unpacking, streams_only))
        return r->unpacking;
    while (f->first_due && !is_due(f->first_due, streams_only))
        f->first_due = f->first_due->next_in_family;
    return f->first_due;
}

void rota_add(rota *r, family *f, bool front)
{
    enqueue(&r->due, f, front);
}

file *rota_next(rota *r, bool streams_only)
{
    for (;;) {
        if (!r->unpacking && r->parked.first)
            enqueue(&r->due, dequeue(&r->parked), true);
        if (!r->due.first)
            return NULL;
        file *next = next_file(r, r->due.first, streams_only);
        if (next)
            return next;
        dequeue(&r->due);
    }
}

bool rota_unpack(rota *r, file *f)
{
    if (!r->unpacking)
        r->unpacking = f;
    if (r->unpacking != f)
        enqueue(&r->parked, dequeue(&r->due), false);
    return r->unpacking == f;
}
