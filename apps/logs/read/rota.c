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

static file *next_file(const rota *r, const family *f, bool streams_only)
{
    file *next = NULL;
    for (file *member = f->files; member && !f->reading; member = member->next_in_family) {
        if (member->state != FILE_DUE || (streams_only && !member->content.stream))
            continue;
        if (member == r->unpacking)
            return member;
        if (!next || file_goes_before(member, next))
            next = member;
    }
    return next;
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
