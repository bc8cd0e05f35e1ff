#include "supervise/watch.h"

#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "observe/incident.h"

/* BELAY_TERMINATED, BELAY_RESTARTED or BELAY_STARTED. */
typedef struct notice {
    belay__source source;
    belay__incident *cause;
} notice;

/* The target's list holds one count, which becomes that of the posted notice. */
typedef struct watcher {
    notice death;
    belay__watch entry;
    belay_ref target;
    bool listed;
    notice *started; /* made in advance; under the target's lock once listed */
} watcher;

static void unlink_entry(const belay__watch *entry)
{
    *entry->link = entry->next;
    if (entry->next)
        entry->next->link = entry->link;
}

static void link_entry(belay__cell *cell, belay__watch *entry)
{
    entry->served = false;
    entry->next = cell->watchers;
    entry->link = &cell->watchers;
    if (entry->next)
        entry->next->link = &entry->next;
    cell->watchers = entry;
}

static void view(const belay__source *source, belay_msg *msg)
{
    msg->data = belay__failure_of(((const notice *)source)->cause);
    msg->size = msg->data ? sizeof(belay_failure) : 0;
}

static void destroy(belay__runner *r, belay__source *source)
{
    belay__incident_release(r, ((notice *)source)->cause);
    if (source->origin)
        belay__source_release(r, (belay__source *)source->origin);
}

static const belay__source_ops hint_ops = {
    .size = sizeof(notice), .stashable = true, .view = view, .destroy = destroy};

static void destroy_watcher(belay__runner *r, belay__source *source)
{
    watcher *self = (watcher *)source;
    if (self->started)
        belay__source_release(r, &self->started->source);
    destroy(r, source);
}

static void disarm(belay__runner *r, belay__source *source)
{
    watcher *self = (watcher *)source;
    belay__cell *target = self->listed ? belay__cell_lock_ref(r, self->target) : NULL;
    if (!target)
        return;
    unlink_entry(&self->entry);
    belay__cell_unlock(target);
    belay__source_release(r, source);
}

static const belay__source_ops watcher_ops = {.size = sizeof(watcher),
                                              .stashable = true,
                                              .view = view,
                                              .disarm = disarm,
                                              .spent = belay__source_cancel,
                                              .destroy = destroy_watcher};

static void post_death(belay__runner *r, belay__watch *entry, belay__incident *cause)
{
    watcher *self = belay__container(entry, watcher, entry);
    self->death.cause = belay__incident_retain(cause);
    belay__source_post(r, &self->death.source);
}

belay_err belay__watch_prepare(belay__runner *r, belay_ref target, unsigned flags,
                               belay__source **source)
{
    belay_ref owner = belay__cell_ref(r->cell);
    watcher *self = belay__source_create(r, &watcher_ops, BELAY_TERMINATED, owner, target.id);
    if (!self)
        return BELAY_ENOMEM;
    self->target = target;
    /* An ask's address is nobody: as a sender, it would make the notice look like that ask. */
    if (!belay__ref_is_ask(target))
        self->death.source.extended.envelope.sender = target;
    self->entry = (belay__watch){.flags = flags, .on_death = post_death};
    if (flags & BELAY_WATCH_START) {
        self->started = belay__source_create(r, &hint_ops, BELAY_STARTED, owner, 0);
        if (!self->started) {
            belay__source_cancel(r, &self->death.source);
            return BELAY_ENOMEM;
        }
    }
    *source = &self->death.source;
    return BELAY_OK;
}

static void unlock_watched(belay__runner *r, belay__cell *target, unsigned flags)
{
    if (flags && belay__cell_is_actor(target))
        belay__direct_unlock(r, target, BELAY__DIRECTIVE_WATCHED);
    else
        belay__cell_unlock(target);
}

static void add_flags(belay__runner *r, watcher *self, watcher *from)
{
    belay__cell *target = self->listed ? belay__cell_lock_ref(r, self->target) : NULL;
    if (target) {
        if (from->started && !(self->entry.flags & BELAY_WATCH_START)) {
            self->started = from->started;
            from->started = NULL;
            unlink_entry(&self->entry);
            link_entry(target, &self->entry);
        }
        self->entry.flags |= from->entry.flags;
        unlock_watched(r, target, from->entry.flags);
    }
}

void belay__watch_start(belay__runner *r, belay__source *source)
{
    watcher *self = (watcher *)source;
    belay__map *watches = &r->cell->extra->watches;
    watcher *earlier = belay__source_find(watches, self->target.id);
    /* A watch whose notice is being handled is over. */
    if (earlier && &earlier->death.source.extended.envelope == r->envelope)
        earlier = NULL;
    if (earlier)
        add_flags(r, earlier, self);
    if (earlier || self->target.id == source->owner.id) {
        belay__source_cancel(r, source);
        return;
    }
    belay__source_register(r, belay__source_retain(source), watches);
    belay__cell *target =
        belay__ref_is_ask(self->target) ? NULL : belay__cell_lock_ref(r, self->target);
    if (!target) {
        post_death(r, &self->entry, NULL);
        return;
    }
    self->listed = true;
    link_entry(target, &self->entry);
    unlock_watched(r, target, self->entry.flags);
}

void belay__watch_end(belay__runner *r, belay_ref target)
{
    if (r->cell->extra)
        belay__source_cancel(r, belay__source_find(&r->cell->extra->watches, target.id));
}

static notice *hint_for(belay__runner *r, watcher *self, unsigned flag)
{
    if (flag == BELAY_WATCH_RESTARTS)
        return belay__source_create(r, &hint_ops, BELAY_RESTARTED, self->death.source.owner, 0);
    notice *started = self->started;
    self->started = NULL;
    return started;
}

void belay__watchers_announce(belay__runner *r, unsigned flag, belay__incident *cause)
{
    belay__envelopes hints = {0};
    belay__cell_lock(r, r->cell);
    for (belay__watch *entry = r->cell->watchers; entry; entry = entry->next) {
        if (flag == BELAY_WATCH_START) {
            if (entry->served)
                break;
            entry->served = true;
        }
        if (!(entry->flags & flag))
            continue;
        watcher *self = belay__container(entry, watcher, entry);
        notice *hint = hint_for(r, self, flag);
        if (!hint)
            continue;
        hint->cause = belay__incident_retain(cause);
        hint->source.origin = belay__source_retain(&self->death.source);
        hint->source.extended.envelope.sender = self->target;
        belay__envelopes_add(&hints, &hint->source.extended.envelope);
    }
    belay__cell_unlock(r->cell);
    for (belay__envelope *envelope = belay__envelopes_take(&hints), *next; envelope;
         envelope = next) {
        next = envelope->next;
        belay__source *hint = belay__source_of(envelope);
        /* There is no end to restarts, so their notices count against the ceiling. */
        if (flag != BELAY_WATCH_RESTARTS)
            belay__source_post(r, hint);
        else if (belay__deliver(r, hint->owner, envelope, BELAY_NO_WAIT))
            belay__source_release(r, hint);
    }
}

void belay__watchers_notify(belay__runner *r, belay__watch *watchers, belay__incident *cause)
{
    for (belay__watch *next; watchers; watchers = next) {
        next = watchers->next;
        watchers->on_death(r, watchers, cause);
    }
}

/* -- Drains -- */

typedef struct drain {
    belay__watch entry;
    belay__alarm deadline;
    belay_ref target;
    uint64_t timeout_ns;
} drain;

static uint64_t force(belay__runner *r, belay__alarm *alarm, uint64_t now_ns)
{
    (void)now_ns;
    belay__direct(r, belay__container(alarm, drain, deadline)->target,
                  BELAY__DIRECTIVE_STOP | BELAY__DIRECTIVE_FORCE);
    return BELAY__NEVER;
}

static void end_drain(belay__runner *r, belay__watch *entry, belay__incident *cause)
{
    (void)cause;
    drain *self = (drain *)entry;
    r->system->ops->alarm(r->system, &self->deadline, BELAY__NEVER);
    belay__cache_free(&r->ctx.cache, self, sizeof *self);
}

belay_err belay__drain_prepare(belay__runner *r, belay_ref target, uint64_t timeout_ms,
                               belay__watch **entry)
{
    drain *self = belay__cache_alloc(&r->ctx.cache, sizeof *self);
    if (!self)
        return BELAY_ENOMEM;
    *self = (drain){.entry.on_death = end_drain,
                    .deadline.fire = force,
                    .target = target,
                    .timeout_ns = belay__ms_to_ns(timeout_ms)};
    *entry = &self->entry;
    return BELAY_OK;
}

void belay__drain_start(belay__runner *r, belay__watch *entry)
{
    drain *self = (drain *)entry;
    r->system->ops->alarm(r->system, &self->deadline,
                          belay__later(belay__now(r->system), self->timeout_ns));
    belay__cell *target = belay__actor_lock(r, self->target);
    if (!target) {
        end_drain(r, entry, NULL);
        return;
    }
    link_entry(target, entry);
    belay__direct_unlock(r, target, BELAY__DIRECTIVE_DRAIN);
}

bool belay__cell_is_draining(const belay__cell *cell)
{
    for (const belay__watch *entry = cell->watchers; entry; entry = entry->next)
        if (entry->on_death == end_drain)
            return true;
    return false;
}

void belay__drain_abort(belay__runner *r, belay__watch *entry)
{
    end_drain(r, entry, NULL);
}
