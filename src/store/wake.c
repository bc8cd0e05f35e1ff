/* What is decided under the store's lock and done after it: waking actors, and telling of mail that
 * will not be handled. A wake-up carries nothing, so one too many does no harm. One that cannot be
 * sent for lack of memory is tried again whenever the lock is next dropped. */
#include "store/engine.h"

#include <stdlib.h>

void belay__wake_writer(belay__store *store)
{
    if (!store->is_writer_awake)
        store->is_writer_awake = store->wakes_writer = store->has_wakes = true;
}

void belay__wake_clock(belay__store *store)
{
    store->alarm_ms = 0;
    store->wakes_clock = store->has_wakes = true;
}

void belay__wake_kind(belay__kind *kind)
{
    kind->is_to_wake = kind->store->has_wakes = true;
}

void belay__wake_worker(belay__kind *kind)
{
    if (kind->has_standby || !kind->is_started || belay__commit_is_full(kind->store))
        return;
    kind->has_standby = kind->store->has_wakes = true;
    if (kind->idle.size) {
        kind->idle.size -= sizeof kind->to_wake;
        memcpy(&kind->to_wake, kind->idle.data + kind->idle.size, sizeof kind->to_wake);
    } else {
        kind->wants_worker = kind->is_to_wake = true;
    }
}

void belay__bury(belay__store *store, belay__mail *mail, belay_ref to, const char *reason)
{
    mail->to = to;
    mail->reason = reason;
    belay__mail_push(&store->dead_letters, mail);
    store->has_wakes = true;
}

/* == Asks that have no answer yet == */

/* Each entry is mail from the ask to the entity, whose data is the pointer to the kind. */
static const belay__kind *kind_of(const belay__mail *entry)
{
    const belay__kind *kind;
    memcpy(&kind, entry->bytes + BELAY__MESSAGE_HEADER_BYTES, sizeof(belay__kind *));
    return kind;
}

static void sift(belay__store *store, bool (*ends)(const belay__mail *, const void *),
                 const void *what, bool is_lost)
{
    belay__mail_queue entries = store->unanswered;
    store->unanswered = (belay__mail_queue){0};
    store->unanswered_count = 0;
    for (belay__mail *entry; (entry = belay__mail_pop(&entries));) {
        if (!belay__engine_is_open_ask(store->system, entry->sender)) {
            free(entry);
        } else if (ends && ends(entry, what)) {
            entry->is_lost = is_lost;
            belay__bury(store, entry, entry->to, NULL);
        } else {
            belay__mail_push(&store->unanswered, entry);
            store->unanswered_count++;
        }
    }
    store->unanswered_limit = 2 * store->unanswered_count + 16;
}

void belay__unanswered_add(belay__store *store, const belay__entity *entity, belay_ref ask)
{
    if (store->unanswered_count >= store->unanswered_limit)
        sift(store, NULL, NULL, false);
    belay__mail *entry = belay__mail_create(
        &(belay__message){.data = belay__slice_of(&entity->kind, sizeof(belay__kind *))},
        (belay__slice){0});
    if (!entry)
        return; /* The ask still has its timeout. */
    entry->sender = ask;
    entry->to = belay__entity_ref(entity);
    belay__mail_push(&store->unanswered, entry);
    store->unanswered_count++;
}

static bool is_of_kind(const belay__mail *entry, const void *kind)
{
    return !kind || kind_of(entry) == kind;
}

static bool is_of_entity(const belay__mail *entry, const void *entity)
{
    return entry->to.id == belay__entity_ref(entity).id;
}

void belay__unanswered_end(belay__store *store, const belay__kind *kind,
                           const belay__entity *entity, bool is_lost)
{
    if (entity)
        sift(store, is_of_entity, entity, is_lost);
    else
        sift(store, is_of_kind, kind, is_lost);
}

/* == After the lock == */

static void report(belay_ctx *ctx, belay__mail *mail)
{
    static const belay_failure lost = {.kind = "store.lost",
                                       .text = "the message may or may not have taken effect"};
    belay__message message = belay__mail_message(mail);
    belay_msg msg = {.type = message.type,
                     .size = (uint32_t)message.data.size,
                     .sender = mail->sender,
                     .data = message.data.data};
    if (mail->reason)
        belay__engine_emit(ctx, &(belay_event){.type = BELAY_EVENT_DEAD_LETTER,
                                               .actor = mail->to,
                                               .msg = &msg,
                                               .reason = mail->reason});
    belay__engine_fail_ask(ctx, mail->sender, mail->to,
                           mail->is_lost ? BELAY_EFAILED : BELAY_ESTOPPED,
                           mail->is_lost ? &lost : NULL);
    free(mail);
}

/* One actor to wake, and the flag or ref that asks for it again. */
typedef struct wake {
    belay_ref actor;
    bool *flag;
    belay_ref *worker;
} wake;

enum { WAKES_MAX = 8 };

static size_t take_flag(wake *wakes, size_t count, bool *flag, belay_ref actor)
{
    if (!*flag || !actor.id)
        return count;
    *flag = false;
    wakes[count] = (wake){.actor = actor, .flag = flag};
    return count + 1;
}

static size_t take_wakes(belay__store *store, wake wakes[static WAKES_MAX])
{
    size_t count = take_flag(wakes, 0, &store->wakes_writer, store->writer);
    count = take_flag(wakes, count, &store->wakes_clock, store->ref);
    belay__kind *kind = store->kinds;
    for (; kind && count + 2 <= WAKES_MAX; kind = kind->next) {
        count = take_flag(wakes, count, &kind->is_to_wake, kind->ref);
        if (kind->to_wake.id)
            wakes[count++] = (wake){.actor = kind->to_wake, .worker = &kind->to_wake};
        kind->to_wake.id = 0;
    }
    store->has_wakes = kind;
    return count;
}

static void put_back(belay__store *store, const wake *failed)
{
    belay__store_lock(store);
    if (failed->flag)
        *failed->flag = true;
    else
        *failed->worker = failed->actor;
    store->has_wakes = true;
    pthread_mutex_unlock(&store->mutex);
}

void belay__store_unlock(belay__store *store, belay_ctx *ctx)
{
    while (store->has_wakes) {
        wake wakes[WAKES_MAX];
        size_t count = take_wakes(store, wakes);
        bool has_more = store->has_wakes;
        belay__mail_queue dead_letters = {0};
        belay__mail_join(&dead_letters, &store->dead_letters);
        pthread_mutex_unlock(&store->mutex);

        for (size_t i = 0; i < count; i++) {
            if (!belay__engine_wake(ctx, wakes[i].actor)) {
                put_back(store, &wakes[i]);
                has_more = false;
            }
        }
        for (belay__mail *mail; (mail = belay__mail_pop(&dead_letters));)
            report(ctx, mail);
        if (!has_more)
            return;
        belay__store_lock(store);
    }
    pthread_mutex_unlock(&store->mutex);
}
