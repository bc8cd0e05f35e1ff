/* Which post a cell should be on. Nothing here is needed for correctness.
 *
 * A worker runs in slices of about SLICE_NS, counted in turns, so that it reads the clock once per
 * slice. Between slices it gives half of its queue to a hungry post. Work is *light* if each item
 * of it, a turn, a spawn or a send, costs less than a message between cores. A light cell that is
 * rung while idle follows the ringer, so actors that talk to each other gather on one post. Where
 * they cannot be parted, as in one ring or one flood, the crossings go on; then the later post
 * turns shy: it gives its work back and takes no light work for a while, which grows each time. */
#include "sched/threaded.h"

enum {
    SLICE_NS = 20000,
    FUEL_MAX = 4096,
    LIGHT_ITEM_NS = 1000,
    HEAVY_SLICES_MIN = 3,
    WINDOW_NS = 200000,
    TURNS_PER_CROSSING = 24, /* with fewer, a second core costs more than it gives */
    CROSSINGS_MIN = 160,     /* in a window; above what one gift and its followers make */
    ENVELOPE_NS = 50,        /* envelopes that cross faster than this cost more than their work */
    BAD_WINDOWS_MAX = 3,     /* in a row; a burst, as when a family stops, is soon over */
    FLOOD_GRACE_NS = 18000000,
    SHY_MIN_NS = 1000000,
    SHY_MAX_NS = 256000000,
    GIFT_MAX = 64,
    POSTS_ASKED = 8,
    FRESH_SLICES_MAX = 256,
    FRESH_MAX = 16384,
};

static bool is_light(const belay__thread *t)
{
    return t->heavy_slices == 0;
}

/* Relaxed, as is `hungry`: both are hints. */
static bool is_shy(belay__post *post, uint64_t now_ns)
{
    return now_ns < belay__load_relaxed(post->shy_until_ns);
}

static size_t count_up_to(const belay__cell *cell, size_t max)
{
    size_t count = 0;
    for (; cell != BELAY__QUEUE_END && count < max; cell = cell->next)
        count++;
    return count;
}

static belay__cell **fresh_after(belay__thread *t, size_t count)
{
    belay__cell **link = &t->fresh;
    while (count--)
        link = &(*link)->next;
    t->fresh_cursor = &t->fresh;
    return link;
}

/* Moves the new cells beyond the first `keep` to the queue. */
static void queue_fresh(belay__thread *t, size_t keep)
{
    belay__cell **link = fresh_after(t, keep);
    for (belay__cell *cell = *link, *next; cell != BELAY__QUEUE_END; cell = next) {
        next = cell->next;
        cell->next = NULL;
        belay__runner_schedule(&t->runner, cell);
    }
    *link = BELAY__QUEUE_END;
    t->fresh_slices = 0;
}

void belay__fresh_flush(belay__thread *t)
{
    queue_fresh(t, 0);
}

/* A line of spawners that never ends must not bury the cells that were new before it. They are let
 * out a few at a time, as each may be the root of another large tree. */
static void age_fresh(belay__thread *t)
{
    size_t count = count_up_to(t->fresh, FRESH_MAX);
    queue_fresh(t, count == FRESH_MAX ? 0 : count - 1 - count / 1024);
}

static void end_window(belay__thread *t, uint64_t now_ns)
{
    uint64_t length_ns = now_ns - t->window_began_ns;
    bool chatty = t->window_crossings > CROSSINGS_MIN * (length_ns / WINDOW_NS) &&
                  t->window_crossings * TURNS_PER_CROSSING > t->window_turns;
    bool flooded = t->runner.crossed * ENVELOPE_NS > length_ns;
    t->bad_windows = chatty ? t->bad_windows + 1 : 0;
    if ((flooded || t->bad_windows >= BAD_WINDOWS_MAX) && is_light(t) && t->runner.owner > 0 &&
        !is_shy(t->post, now_ns)) {
        bool again = now_ns - belay__load_relaxed(t->post->shy_until_ns) < SHY_MAX_NS;
        t->shyness_ns = !again || !t->shyness_ns     ? SHY_MIN_NS
                        : t->shyness_ns < SHY_MAX_NS ? 4 * t->shyness_ns
                                                     : SHY_MAX_NS;
        belay__store_relaxed(t->post->shy_until_ns, now_ns + t->shyness_ns);
    }
    t->window_began_ns = now_ns;
    t->window_turns = t->window_crossings = t->runner.crossed = 0;
}

void belay__slice_end(belay__thread *t, uint64_t now_ns)
{
    uint32_t turns = t->slice_turns - t->fuel;
    t->was_busy = now_ns - t->slice_began_ns >= SLICE_NS / 2;
    if (turns) {
        /* Sends are not counted, but many of them show in the blocks that they take. */
        uint64_t length_ns = now_ns - t->slice_began_ns;
        uint64_t items = turns + t->slice_spawns + t->runner.ctx.cache.drawn;
        /* A few turns on cold caches prove nothing. */
        bool heavy = t->was_busy && length_ns >= items * LIGHT_ITEM_NS;
        t->heavy_slices = heavy ? t->heavy_slices + 1 : 0;
        t->runner.ctx.cache.drawn = t->slice_spawns = 0;
        uint64_t fitting = SLICE_NS / (length_ns / turns + 1) + 1,
                 doubled = 2 * (uint64_t)t->slice_turns;
        t->slice_turns = (uint32_t)(fitting < doubled ? fitting : doubled);
        t->slice_turns = t->slice_turns < FUEL_MAX ? t->slice_turns : FUEL_MAX;
        t->window_turns += turns;
    }
    t->fuel = t->slice_turns;
    t->slice_began_ns = now_ns;
    if (now_ns - t->window_began_ns >= WINDOW_NS)
        end_window(t, now_ns);
    t->fresh_slices = t->fresh == BELAY__QUEUE_END ? 0 : t->fresh_slices + 1;
    if (t->fresh_slices > FRESH_SLICES_MAX)
        age_fresh(t);
}

bool belay__balance_is_flooding(const belay__thread *t, uint64_t age_ns)
{
    return age_ns < FLOOD_GRACE_NS && t->runner.ctx.cache.drawn * ENVELOPE_NS > age_ns;
}

static void give(belay__runner *r, size_t count, unsigned number)
{
    for (; count && r->head != BELAY__QUEUE_END; count--)
        belay__post_give(r, belay__runner_pop(r), number);
}

/* The oldest of the new cells are the roots of the largest subtrees. */
static void give_fresh(belay__thread *t, size_t keep, unsigned number)
{
    belay__cell **link = fresh_after(t, keep);
    for (size_t given = 0; *link != BELAY__QUEUE_END && given < GIFT_MAX; given++) {
        belay__cell *cell = *link;
        *link = cell->next;
        belay__post_give(&t->runner, cell, number);
    }
}

static belay__post *hungry_post(belay__thread *t, uint64_t now_ns, bool light, bool stuck)
{
    belay__threaded *s = t->scheduler;
    /* One heavy slice may only mean that the thread lost its core for a while. */
    bool surely_heavy = stuck || t->heavy_slices >= HEAVY_SLICES_MIN;
    unsigned count = surely_heavy ? s->post_count : s->light_posts;
    for (unsigned asked = 0; asked < count && (asked < POSTS_ASKED || !light); asked++) {
        unsigned number = t->next_to_ask++ % count;
        belay__post *post = &s->posts[number];
        if (post != t->post && belay__load_relaxed(post->hungry) &&
            !(light && is_shy(post, now_ns)))
            return post;
    }
    return NULL;
}

unsigned belay__balance_place(belay__thread *t, const belay__cell *cell, uint64_t now_ns)
{
    const belay__runner *r = &t->runner;
    if (cell->ringer) {
        bool follows = is_light(t) && !is_shy(&t->scheduler->posts[cell->ringer - 1], now_ns);
        return follows ? cell->ringer - 1U : r->owner;
    }
    /* Mail from outside that had to wait for others is likely to wait again, so one such cell moves
     * after each slice. If somebody waits for its reply, even a shy post takes it. */
    if (!t->was_busy || cell == r->cell ||
        (is_light(t) && r->head == BELAY__QUEUE_END &&
         belay__local_queue_is_empty(&r->local_queue)))
        return r->owner;
    t->was_busy = false;
    bool asked = cell->inbox.last && belay__ref_is_ask(cell->inbox.last->sender);
    belay__post *other = hungry_post(t, now_ns, is_light(t) && !asked, false);
    if (!other)
        return r->owner;
    belay__store_relaxed(other->hungry, false);
    return (unsigned)(other - t->scheduler->posts);
}

void belay__balance_share(belay__thread *t, uint64_t now_ns, bool all)
{
    belay__runner *r = &t->runner;
    bool light = !all && is_light(t);
    if (light && t->was_busy && is_shy(t->post, now_ns)) {
        belay__local_queue_clear(r);
        belay__fresh_flush(t);
        give(r, SIZE_MAX, 0);
        return;
    }
    for (belay__post *post; (post = hungry_post(t, now_ns, light, all));) {
        belay__local_queue_clear(r);
        size_t queued = count_up_to(r->head, (size_t)2 * GIFT_MAX),
               fresh = count_up_to(t->fresh, (size_t)2 * GIFT_MAX);
        if (queued + fresh < (all ? 1U : 2U))
            return;
        unsigned number = (unsigned)(post - t->scheduler->posts);
        belay__store_relaxed(post->hungry, false);
        if (fresh > queued)
            give_fresh(t, fresh / 2, number);
        else
            give(r, (queued + (all || fresh)) / 2, number);
    }
}
