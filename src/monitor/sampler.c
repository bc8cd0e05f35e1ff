/* See sampler.h.
 *
 * Each look charges the time since the last one to the actors that are running. It also checks the
 * mailboxes of those actors and of the next few cells of the table, and follows the last message of
 * each through later looks. Messages carry no time, so a wait is known only to have lasted from one
 * look to another, and one that falls between two looks is not seen. Only the ends of turns are
 * counted, so if the actor was not running at first, the message's own turn may be included. */
#include "monitor/sampler.h"
#include "observe/history.h"

#include "cell/names.h"
#include "mailbox/envelope.h"

/* The gap between looks is drawn around this mean, so that it keeps step with no periodic timer. */
#define GAP_NS (50 * BELAY__NS_PER_MS)
/* A longer gap means that the monitor or the process stood still, and one look says little of it.
 */
#define GAP_MAX_NS (4 * GAP_NS)
#define PERIOD_NS (15000 * BELAY__NS_PER_MS)

enum { SWEPT_CELLS = 256 };

/* == The tables == */

static uint64_t weight_of(const belay__tracked_path *entry)
{
    return entry->mail.actor.id ? UINT64_MAX : entry->current_ns + entry->previous_ns;
}

/* The entry of the path, which takes the place of the least if it is new. NULL if mail is being
 * followed in all; that mail is older, so the longest waits are still found. */
static belay__tracked_path *track(belay__tracked_path *table, const char *exact_path)
{
    belay__tracked_path fresh = {0}, *least = table;
    fresh.hash = belay__hash(0, fresh.path, belay__path_generalise(fresh.path, exact_path));
    for (belay__tracked_path *entry = table; entry < table + BELAY__TRACKED_PATHS; entry++) {
        if (entry->hash == fresh.hash && strcmp(entry->path, fresh.path) == 0)
            return entry;
        if (weight_of(entry) < weight_of(least))
            least = entry;
    }
    if (least->mail.actor.id)
        return NULL;
    *least = fresh;
    return least;
}

static void begin_period(belay__tracked_path *table)
{
    for (belay__tracked_path *entry = table; entry < table + BELAY__TRACKED_PATHS; entry++) {
        entry->previous_ns = entry->current_ns;
        entry->current_ns = 0;
    }
}

/* == Looking == */

/* These two are for a locked cell. */
static uint64_t messages_in(const belay__cell *cell)
{
    return belay__usage_count(belay__load_relaxed(cell->usage)) +
           belay__usage_count(cell->inbox_usage);
}

static uint64_t turns_of(const belay__cell *cell)
{
    return belay__load_relaxed(cell->handled) +
           (cell->extra ? belay__load_relaxed(cell->extra->failure_rate.failures) : 0);
}

/* Charges `busy_ns` to the actor, and begins to follow its mail unless its path has some followed.
 */
static void look_at(belay__sampler *self, belay_system *system, belay_ref actor, uint64_t busy_ns)
{
    belay__cell *cell = belay__actor_lock(system, actor);
    if (!cell)
        return;
    char path[BELAY__PATH_BYTES];
    belay__path_write(system, cell, path, sizeof path);
    belay__followed_mail mail = {actor, belay__clock_ns(), messages_in(cell), turns_of(cell)};
    belay__cell_unlock(cell);

    if (busy_ns)
        track(self->busy, path)->current_ns += busy_ns;
    belay__tracked_path *entry = mail.position ? track(self->waits, path) : NULL;
    if (entry && !entry->mail.actor.id)
        entry->mail = mail;
}

static void follow_mail(belay__tracked_path *entry, belay_system *system, uint64_t now_ns)
{
    belay__followed_mail *mail = &entry->mail;
    belay__cell *cell = belay__actor_lock(system, mail->actor);
    if (cell) {
        uint64_t turns = turns_of(cell);
        mail->position -= belay__min(mail->position, turns - mail->turns);
        mail->position = belay__min(mail->position, messages_in(cell)); /* some may be dropped */
        mail->turns = turns;
        belay__cell_unlock(cell);
    }
    if (cell && mail->position)
        entry->current_ns = belay__max(entry->current_ns, now_ns - mail->since_ns);
    else
        mail->actor = (belay_ref){0};
}

/* Finds the mail of actors that do not run, because they back off, hold it or get no worker. */
static void sweep(belay__sampler *self, belay_system *system)
{
    /* Acquire: pairs with the release that publishes a new chunk, in table.c. */
    uint32_t size = atomic_load_explicit(&system->table.size, memory_order_acquire);
    for (uint64_t left = belay__min(size, SWEPT_CELLS); left; left--) {
        self->next_cell = (self->next_cell + 1) % size;
        const belay__cell *cell = belay__cell_at(system, self->next_cell);
        if (belay__usage_count(belay__load_relaxed(cell->usage)) ||
            belay__load_relaxed(cell->key) & BELAY__HAS_MAIL)
            look_at(self, system, belay__cell_ref(cell), 0);
    }
}

static void look(belay__sampler *self, belay_system *system, uint64_t now_ns, uint64_t gap_ns)
{
    if (self->current_ns >= PERIOD_NS) {
        self->previous_ns = self->current_ns;
        self->current_ns = 0;
        begin_period(self->busy);
        begin_period(self->waits);
    }
    self->current_ns += gap_ns;

    belay__running running;
    system->ops->find_running(system, &running);
    self->workers_busy_ns += running.busy_workers * gap_ns;
    for (size_t i = 0; i < BELAY__TRACKED_PATHS; i++)
        if (self->waits[i].mail.actor.id)
            follow_mail(&self->waits[i], system, now_ns);
    for (size_t i = 0; i < running.count; i++)
        look_at(self, system, running.actors[i], gap_ns);
    sweep(self, system);
}

uint64_t belay__sampler_run(belay__sampler *self, belay_system *system)
{
    if (!system->ops->find_running)
        return BELAY__NEVER;
    uint64_t now_ns = belay__clock_ns();
    if (now_ns >= self->due_ns) {
        if (self->looked_ns)
            look(self, system, now_ns, belay__min(now_ns - self->looked_ns, GAP_MAX_NS));
        self->looked_ns = now_ns;
        self->due_ns = now_ns + GAP_NS / 2 + belay__random(&self->random) % GAP_NS;
    }
    return self->due_ns - now_ns;
}

/* == Results == */

static void rank(belay__top_paths *top, const char *path, uint64_t ns, uint64_t unit_ns)
{
    if (!ns)
        return;
    double value = (double)ns / (double)unit_ns;
    size_t at = top->count;
    top->count += top->count < BELAY__TOP_PATHS;
    for (; at > 0 && top->of[at - 1].value < value; at--)
        if (at < BELAY__TOP_PATHS)
            top->of[at] = top->of[at - 1];
    if (at < BELAY__TOP_PATHS)
        top->of[at] = (struct belay__top_path){path, value};
}

belay__top_paths belay__sampler_busiest(const belay__sampler *self)
{
    belay__top_paths top = {0};
    for (const belay__tracked_path *at = self->busy; at < self->busy + BELAY__TRACKED_PATHS; at++)
        rank(&top, at->path, at->current_ns + at->previous_ns, belay__sampler_window_ns(self));
    return top;
}

belay__top_paths belay__sampler_longest_waits(const belay__sampler *self)
{
    belay__top_paths top = {0};
    for (const belay__tracked_path *at = self->waits; at < self->waits + BELAY__TRACKED_PATHS; at++)
        rank(&top, at->path, belay__max(at->current_ns, at->previous_ns), 1000 * BELAY__NS_PER_MS);
    return top;
}
