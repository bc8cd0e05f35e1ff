/* Request ids. The turn that handles a message with an id also stores a receipt. The handler sees
 * the receipt as the sender, so the first reply comes back to it from whichever entity, turn or
 * process gives it. The receipt keeps that reply, and passes it on to all who have asked. */
#include "store/turn.h"

/* The earliest of more askers than this have most likely given up. */
enum { WAITERS_MAX = 64 };

/* The receipt for the mail's id, unless it is unused or has expired. */
static const belay__item *find(const belay__turn *turn)
{
    const belay__item *item = belay__items_find(&turn->entity->receipts, turn->message.id);
    return item && !item->is_deleted && item->value_size && item->due_ms > turn->now_ms ? item
                                                                                        : NULL;
}

static belay__slice content_of(const belay__item *receipt)
{
    return belay__slice_of(receipt->bytes + 1, receipt->value_size - 1);
}

/* Takes the first address off a list of waiters. It is empty at the end. */
static belay__slice next_waiter(belay__slice *waiters)
{
    size_t size = waiters->size >= 2 ? belay__take_number(waiters, 2) : 0;
    return size && size <= waiters->size ? belay__slice_take(waiters, size) : (belay__slice){0};
}

/* Stores a receipt, and returns where its `size` bytes of content go; or NULL. */
static unsigned char *put(belay__turn *turn, belay__receipt state, size_t size, uint64_t due_ms)
{
    if (!belay__change_put(turn, BELAY__RECEIPTS, turn->message.id, belay__slice_of(NULL, 1 + size),
                           due_ms))
        return NULL;
    belay__item *item = belay__items_find(&turn->entity->receipts, turn->message.id);
    return belay__put_number(item->bytes, state, 1);
}

static void add_waiter(belay__turn *turn, belay__slice waiters, uint64_t due_ms)
{
    belay__slice sender = turn->message.sender;
    size_t count = 0;
    for (belay__slice rest = waiters; next_waiter(&rest).size;)
        count++;
    if (count == WAITERS_MAX)
        next_waiter(&waiters);
    unsigned char *at = put(turn, BELAY__UNANSWERED, waiters.size + 2 + sender.size, due_ms);
    if (at)
        belay__put_slice(belay__put_number(belay__put_slice(at, waiters), sender.size, 2), sender);
    if (belay__engine_is_ask(turn->mail->sender))
        turn->change.unanswered = turn->mail->sender;
}

static void pass_on(belay__turn *turn, belay__slice to, const belay__message *reply)
{
    belay__target target = belay__target_read(to);
    if (target.type == BELAY__TO_ACTOR && !turn->store->cluster &&
        !belay__target_actor(target, belay__store_process(turn->store)).id)
        return; /* It has gone with its process, and will ask again. */
    belay_buffer buffer = {(void *)reply->buffer.data, reply->buffer.size};
    belay_msg msg = {.type = reply->type,
                     .size = (uint32_t)reply->data.size,
                     .data = reply->data.data,
                     .buffer = reply->has_buffer ? &buffer : NULL};
    belay__change_send(turn, to, &msg, reply->sender);
}

static belay__slice address_of(const belay__turn *turn, unsigned char *out)
{
    return belay__target_write(out, (belay__target){BELAY__TO_RECEIPT, turn->message.id,
                                                    belay__entity_name(turn->entity)});
}

bool belay__receipt_repeat(belay__turn *turn)
{
    const belay__item *receipt = find(turn);
    belay__message reply;
    if (receipt && receipt->bytes[0] == BELAY__UNANSWERED)
        add_waiter(turn, content_of(receipt), receipt->due_ms);
    else if (receipt && belay__message_read(content_of(receipt), &reply))
        pass_on(turn, turn->message.sender, &reply);
    return receipt;
}

belay__slice belay__receipt_open(belay__turn *turn, unsigned char out[static BELAY__ADDRESS_MAX])
{
    add_waiter(turn, (belay__slice){0},
               belay__later_ms(turn->now_ms, turn->store->options.id_life_ms));
    return address_of(turn, out);
}

void belay__receipt_complete(belay__turn *turn)
{
    const belay__item *receipt = find(turn);
    if (!receipt || receipt->bytes[0] != BELAY__UNANSWERED)
        return;
    belay__slice waiters = content_of(receipt);
    for (belay__slice waiter; (waiter = next_waiter(&waiters)).size;)
        pass_on(turn, waiter, &turn->message);
    unsigned char *at = put(turn, BELAY__ANSWERED, turn->mail->size, receipt->due_ms);
    if (at)
        belay__put_slice(at, belay__mail_value(turn->mail));
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay__directory_retire(&turn->store->directory, address_of(turn, bytes));
}
