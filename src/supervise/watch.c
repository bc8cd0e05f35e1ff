#include "supervise/watch.h"

#include "mailbox/deliver.h"
#include "mailbox/sysmsg.h"
#include "observe/incident.h"

/* BELAY_TERMINATED, BELAY_RESTARTED or BELAY_STARTED. */
typedef struct notice {
    belay__source source;
    belay__incident *cause;
    belay__source *watch; /* whose end withdraws this notice too; NULL in a watcher's own */
} notice;

/* The target's list holds one count, which becomes that of the posted notice. */
typedef struct watcher {
    notice death;
    belay__watch entry;
    belay_ref target;
    _Atomic uint64_t tag; /* relaxed: only the owner writes it, and it publishes nothing */
    bool listed;
    notice *started; /* made in advance; under the target's lock once listed */
} watcher;

static void view(const belay__source *source, belay_msg *msg)
{
    const notice *self = (const notice *)source;
    msg->tag = belay__load_relaxed(((const watcher *)(self->watch ? self->watch : source))->tag);
    msg->data = belay__failure_of(self->cause);
    msg->size = msg->data ? sizeof(belay_failure) : 0;
}

static void destroy(belay__runner *r, belay__source *source)
{
    belay__incident_release(r, ((notice *)source)->cause);
    if (((notice *)source)->watch)
        belay__source_release(r, ((notice *)source)->watch);
}

static bool is_stale(const belay__source *source)
{
    return belay__source_is_cancelled(((const notice *)source)->watch);
}

static const belay__source_ops notice_ops = {.size = sizeof(notice),
                                             .stashable = true,
                                             .view = view,
                                             .is_stale = is_stale,
                                             .destroy = destroy};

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
    belay__cell *target = self->listed ? belay__cell_lock_ref(r->system, self->target) : NULL;
    if (!target)
        return;
    belay__list_remove(&self->entry.node);
    belay__cell_unlock(target);
    belay__source_release(r, source);
}

static const belay__source_ops watcher_ops = {.size = sizeof(watcher),
                                              .stashable = true,
                                              .outlives_instance = true,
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

static void unlock_watched(belay__runner *r, belay__cell *target, unsigned flags)
{
    if (flags && belay__cell_is_actor(target))
        belay__direct_unlock(r, target, BELAY__DIRECTIVE_WATCHED);
    else
        belay__cell_unlock(target);
}

static void add_flags(belay__runner *r, watcher *self, watcher *from)
{
    belay__cell *target = self->listed ? belay__cell_lock_ref(r->system, self->target) : NULL;
    if (target) {
        if (from->started && !(self->entry.flags & BELAY_WATCH_START)) {
            self->started = from->started;
            from->started = NULL;
            belay__list_remove(&self->entry.node);
            belay__watch_link(target, &self->entry);
        }
        self->entry.flags |= from->entry.flags;
        unlock_watched(r, target, from->entry.flags);
    }
}

static void commit_watch(belay__runner *r, const belay__prepared *prepared)
{
    watcher *self = prepared->object;
    belay__source *source = &self->death.source;
    watcher *earlier = belay__source_find(r, &watcher_ops, self->target.id);
    belay__outbox_flush(r);
    /* A watch whose notice is being handled is over. */
    if (earlier && &earlier->death.source.envelope == r->envelope) {
        belay__source_cancel(r, &earlier->death.source);
        earlier = NULL;
    }
    uint64_t tag = belay__load_relaxed(self->tag);
    if (earlier && tag)
        belay__store_relaxed(earlier->tag, tag);
    if (earlier)
        add_flags(r, earlier, self);
    if (earlier || self->target.id == source->owner.id) {
        belay__source_cancel(r, source);
        return;
    }
    belay__source_register(r, belay__source_retain(source));
    belay__cell *target =
        belay__ref_is_ask(self->target) ? NULL : belay__cell_lock_ref(r->system, self->target);
    if (!target) {
        post_death(r, &self->entry, NULL);
        return;
    }
    self->listed = true;
    belay__watch_link(target, &self->entry);
    unlock_watched(r, target, self->entry.flags);
}

static void abort_watch(belay__runner *r, const belay__prepared *prepared)
{
    belay__source_cancel(r, prepared->object);
}

belay_err belay__watch_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *prepared)
{
    static const belay__effect_ops ops = {commit_watch, abort_watch};
    belay_ref target = effect->ref;
    watcher *self = belay__source_create(r, &watcher_ops, BELAY_TERMINATED, target.id);
    if (!self)
        return BELAY_ENOMEM;
    self->target = target;
    belay__store_relaxed(self->tag, effect->key);
    /* An ask's address is nobody: as a sender, it would make the notice look like that ask. */
    if (!belay__ref_is_ask(target))
        self->death.source.envelope.sender = target;
    self->entry = (belay__watch){.flags = effect->flags, .on_death = post_death};
    if (effect->flags & BELAY_WATCH_START) {
        self->started =
            belay__source_create_for(r, &notice_ops, BELAY_STARTED, self->death.source.owner);
        if (!self->started) {
            belay__source_cancel(r, &self->death.source);
            return BELAY_ENOMEM;
        }
    }
    *prepared = (belay__prepared){&ops, .object = self};
    return BELAY_OK;
}

void belay__watch_end(belay__runner *r, belay_ref target)
{
    belay__source_cancel(r, belay__source_find(r, &watcher_ops, target.id));
}

/* Takes the notices that were made in advance, or else uses up `spare` ones. The cell is locked. */
static belay__envelopes address_notices(belay__cell *cell, unsigned flag, belay__envelopes *spare)
{
    belay__envelopes notices = {0};
    for (belay__node *node = cell->watchers.first; node; node = node->next) {
        belay__watch *entry = belay__container(node, belay__watch, node);
        if (flag == BELAY_WATCH_START && entry->served)
            break;
        entry->served |= flag == BELAY_WATCH_START;
        if (!(entry->flags & flag))
            continue;
        watcher *self = belay__container(entry, watcher, entry);
        notice *next = self->started;
        if (flag == BELAY_WATCH_START)
            self->started = NULL;
        else
            next = spare->last ? (notice *)belay__envelopes_pop(spare) : NULL;
        if (!next)
            continue;
        next->watch = belay__source_retain(&self->death.source);
        next->source.owner = self->death.source.owner;
        next->source.envelope.sender = self->target;
        belay__envelopes_add(&notices, &next->source.envelope);
    }
    return notices;
}

/* Locks the running cell, and returns a notice for each watcher of its restarts. They are made
 * while it is unlocked, since that may call the user's allocator. */
static belay__envelopes lock_with_restart_notices(belay__runner *r)
{
    belay__envelopes notices = {0};
    for (size_t made = 0;;) {
        size_t needed = 0;
        belay__cell_lock(r->cell);
        for (const belay__node *node = r->cell->watchers.first; node; node = node->next)
            needed += !!(belay__container(node, belay__watch, node)->flags & BELAY_WATCH_RESTARTS);
        if (made >= needed)
            return notices;
        belay__cell_unlock(r->cell);
        for (; made < needed; made++) {
            belay__source *source =
                belay__source_create_for(r, &notice_ops, BELAY_RESTARTED, (belay_ref){0});
            if (source)
                belay__envelopes_add(&notices, &source->envelope);
        }
    }
}

void belay__watchers_announce(belay__runner *r, unsigned flag, belay__incident *cause)
{
    belay__envelopes spare = {0};
    if (flag == BELAY_WATCH_RESTARTS)
        spare = lock_with_restart_notices(r);
    else
        belay__cell_lock(r->cell);
    belay__envelopes notices = address_notices(r->cell, flag, &spare);
    belay__cell_unlock(r->cell);

    while (spare.last)
        belay__envelope_free(r, belay__envelopes_pop(&spare));
    while (notices.last) {
        notice *next = (notice *)belay__envelopes_pop(&notices);
        next->cause = belay__incident_retain(cause);
        /* There is no end to restarts, so their notices count against the ceiling. */
        if (flag != BELAY_WATCH_RESTARTS)
            belay__source_post(r, &next->source);
        else if (belay__deliver(r, next->source.owner, &next->source.envelope, BELAY_NO_WAIT))
            belay__source_release(r, &next->source);
    }
}

void belay__watchers_notify(belay__runner *r, belay__node *watchers, belay__incident *cause)
{
    for (belay__node *next; watchers; watchers = next) {
        next = watchers->next;
        belay__watch *entry = belay__container(watchers, belay__watch, node);
        entry->on_death(r, entry, cause);
    }
}
