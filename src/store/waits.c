/* An entity's timers and requests. Each is an item in its waits, and the item alone says whether it
 * is still on. So a tick or an answer may be queued twice, and only the first counts. */
#include "base/error.h"
#include "store/turn.h"

#include <stdlib.h>

typedef struct request {
    uint64_t tag, deadline_ms;
    uint64_t process; /* that made it, if it went to an actor that is no entity; or 0 */
    belay__slice asked;
} request;

static request read_request(const belay__item *item)
{
    belay__slice value = belay__item_value(item);
    request open = {0};
    if (value.size < 16)
        return open;
    open.tag = belay__take_number(&value, 8);
    open.deadline_ms = belay__take_number(&value, 8);
    open.asked = value;
    belay__target target = belay__target_read(value);
    if (target.type == BELAY__TO_ACTOR)
        open.process = belay__take_number(&target.id, 8);
    return open;
}

static belay__wait wait_of(const belay__item *item)
{
    return item->key_size == BELAY__WAIT_ITEM_BYTES ? (belay__wait)belay__item_key(item).data[0]
                                                    : BELAY__WAIT_STASH;
}

/* The real clock is read in whole milliseconds, so one more keeps a timer from being early. */
static uint64_t deadline_in(const belay__turn *turn, uint64_t delay_ms)
{
    belay_system *system = turn->store->system;
    uint64_t now_ms = belay__engine_wall_ms(system);
    return belay__later_ms(now_ms + (delay_ms && !belay__engine_is_seeded(system)), delay_ms);
}

static void note_due(belay__turn *turn, uint64_t due_ms)
{
    if (due_ms < turn->change.due_ms)
        turn->change.due_ms = due_ms;
}

static belay_err put_wait(belay__turn *turn, belay__slice item, belay__slice value, uint64_t due_ms)
{
    const belay__items *waits = &turn->entity->waits;
    if (waits->count >= BELAY_WAITS_MAX && !belay__items_find(waits, item))
        return belay__turn_over_limit(turn, "the entity has BELAY_WAITS_MAX timers and requests");
    belay_err err = belay__turn_charge(turn, value.size);
    if (!err && !belay__change_put(turn, BELAY__WAITS, item, value, due_ms))
        return BELAY_ENOMEM;
    return err;
}

/* == Timers == */

belay_err belay__timer_set(belay__turn *turn, uint64_t key, uint64_t delay_ms, uint64_t period_ms)
{
    unsigned char item[BELAY__WAIT_ITEM_BYTES], period[8];
    belay__put_number(period, period_ms, sizeof period);
    uint64_t due_ms = deadline_in(turn, delay_ms);
    note_due(turn, due_ms);
    return put_wait(turn, belay__wait_item(item, BELAY__WAIT_TIMER, key),
                    belay__slice_of(period, sizeof period), due_ms);
}

belay_err belay__timer_end(belay__turn *turn, uint64_t key)
{
    unsigned char item[BELAY__WAIT_ITEM_BYTES];
    return belay__change_delete(turn, BELAY__WAITS, belay__wait_item(item, BELAY__WAIT_TIMER, key))
               ? BELAY_OK
               : BELAY_ENOMEM;
}

/* Periods that were missed give no ticks of their own. */
static void advance_timer(belay__turn *turn, const belay__item *timer)
{
    belay__slice value = belay__item_value(timer), key = belay__item_key(timer);
    uint64_t period_ms = value.size == 8 ? belay__take_number(&value, 8) : 0;
    if (!period_ms) {
        belay__change_delete(turn, BELAY__WAITS, key);
        return;
    }
    uint64_t now_ms = turn->now_ms > timer->due_ms ? turn->now_ms : timer->due_ms;
    uint64_t due_ms = belay__later_ms(now_ms - (now_ms - timer->due_ms) % period_ms, period_ms);
    note_due(turn, due_ms);
    belay__change_put(turn, BELAY__WAITS, key, belay__item_value(timer), due_ms);
}

/* == Requests == */

static belay__slice asker_address(const belay__turn *turn, belay__slice item,
                                  unsigned char out[static BELAY__ADDRESS_MAX])
{
    return belay__target_write(out, (belay__target){BELAY__TO_ASKER,
                                                    {item.data + 1, item.size - 1},
                                                    belay__entity_name(turn->entity)});
}

belay_err belay__request_open(belay__turn *turn, belay__slice to, uint64_t tag, uint64_t timeout_ms,
                              unsigned char asker[static BELAY__ADDRESS_MAX], size_t *asker_size)
{
    unsigned char bytes[BELAY__WAIT_ITEM_BYTES], value[16 + BELAY__ADDRESS_MAX];
    belay__slice item =
        belay__wait_item(bytes, BELAY__WAIT_REQUEST, belay__store_number(turn->store));
    uint64_t deadline_ms = deadline_in(turn, timeout_ms);
    bool is_plain = belay__target_read(to).type == BELAY__TO_ACTOR;
    belay__put_slice(belay__put_number(belay__put_number(value, tag, 8), deadline_ms, 8), to);
    belay_err err =
        put_wait(turn, item, belay__slice_of(value, 16 + to.size), is_plain ? 0 : deadline_ms);
    if (err)
        return err;
    turn->change.plain_requests += is_plain;
    note_due(turn, deadline_ms);
    *asker_size = asker_address(turn, item, asker).size;
    return BELAY_OK;
}

static bool is_lost(const belay__turn *turn, const request *open)
{
    return open->process && open->process != belay__store_process(turn->store);
}

static void end_request(belay__turn *turn, const belay__item *item)
{
    unsigned char bytes[BELAY__ADDRESS_MAX];
    turn->change.plain_requests -= read_request(item).process != 0;
    belay__directory_retire(&turn->store->directory,
                            asker_address(turn, belay__item_key(item), bytes));
    belay__change_delete(turn, BELAY__WAITS, belay__item_key(item));
}

/* == Deadlines == */

static uint64_t deadline_of(const belay__turn *turn, const belay__item *item)
{
    if (wait_of(item) != BELAY__WAIT_REQUEST)
        return item->due_ms;
    request open = read_request(item);
    return is_lost(turn, &open) ? 0 : open.deadline_ms;
}

static int compare_deadlines(const void *a, const void *b)
{
    belay__message first = belay__mail_message(*(belay__mail *const *)a);
    belay__message second = belay__mail_message(*(belay__mail *const *)b);
    if (first.tag != second.tag)
        return first.tag < second.tag ? -1 : 1;
    return belay__slice_compare(first.id, second.id);
}

void belay__waits_collect(belay__turn *turn)
{
    const belay__items *waits = &turn->entity->waits;
    belay__builder due = {0};
    for (size_t i = waits->count; i-- > 0 && !turn->is_out_of_memory;) {
        const belay__item *item = belay__items_at(waits, i);
        belay__message deadline = {
            .form = BELAY__DEADLINE, .id = belay__item_key(item), .tag = deadline_of(turn, item)};
        if (deadline.tag > turn->now_ms) {
            note_due(turn, deadline.tag);
        } else if (wait_of(item) == BELAY__WAIT_BACKOFF) {
            belay__change_delete(turn, BELAY__WAITS, deadline.id);
        } else {
            belay__mail *mail = belay__builder_reserve(&due, sizeof(belay__mail *))
                                    ? belay__mail_create(&deadline, (belay__slice){0})
                                    : NULL;
            if (belay__turn_need(turn, mail))
                belay__builder_add(&due, &mail, sizeof(belay__mail *));
        }
    }
    belay__mail **mail = (belay__mail **)(void *)due.data;
    size_t count = due.size / sizeof(belay__mail *);
    if (count > 1)
        qsort(mail, count, sizeof(belay__mail *), compare_deadlines);
    for (size_t i = 0; i < count; i++)
        belay__mail_push(&turn->change.deadlines, mail[i]);
    belay__builder_clear(&due, 0);
}

bool belay__waits_resolve(belay__turn *turn, belay__message *message, belay_no_reply *no_reply)
{
    unsigned char bytes[BELAY__WAIT_ITEM_BYTES];
    bool is_deadline = message->form == BELAY__DEADLINE;
    if (!is_deadline && message->form != BELAY__ANSWER)
        return true;
    const belay__item *item = belay__items_find(
        &turn->entity->waits,
        is_deadline ? message->id : belay__wait_item(bytes, BELAY__WAIT_REQUEST, message->tag));
    if (!item || (is_deadline && deadline_of(turn, item) != message->tag))
        return false;
    message->form = BELAY__FOR_HANDLER;
    message->id = (belay__slice){0};
    if (wait_of(item) == BELAY__WAIT_TIMER) {
        message->type = BELAY_TICK;
        message->tag = belay__sortable_at(belay__item_key(item).data + 1);
        advance_timer(turn, item);
        return true;
    }
    request open = read_request(item);
    message->tag = open.tag;
    if (is_deadline) {
        memset(no_reply, 0, sizeof *no_reply);
        no_reply->error = is_lost(turn, &open) ? BELAY_ESTOPPED : BELAY_ETIMEOUT;
        message->type = BELAY_NO_REPLY;
        message->data = belay__slice_of(no_reply, sizeof *no_reply);
        message->sender = open.asked;
    }
    end_request(turn, item);
    return true;
}

void belay__waits_delete(belay__turn *turn)
{
    const belay__items *waits = &turn->entity->waits;
    while (waits->count && !turn->is_out_of_memory) {
        const belay__item *item = belay__items_at(waits, waits->count - 1);
        if (wait_of(item) == BELAY__WAIT_REQUEST)
            end_request(turn, item);
        else
            belay__change_delete(turn, BELAY__WAITS, belay__item_key(item));
    }
}
