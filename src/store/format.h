/* What the items and values of the tables are. All of it is stored, so it may only grow.
 *
 *     entities     no item                          a belay__head
 *     rows         the row's key                    the row's value
 *     waits        a belay__wait, and a number      see belay__wait
 *     mail         a number, and the sender's shard a belay__message
 *     receipts     a request id                     see belay__receipt
 *     quarantine   a number                         a belay__casualty
 *     commands     a belay__verb, a number, a nonce nothing
 *
 * Numbers come from one counter, which never goes back. So they rise for each pair of shards, and
 * an entity that handles its mail by number keeps the order of causes. Every reader checks its
 * input, and borrows from it. */
#ifndef BELAY_STORE_FORMAT_H
#define BELAY_STORE_FORMAT_H

#include "store/tuple.h"

/* == Addresses == */

typedef enum belay__target_type {
    BELAY__TO_NOBODY,
    BELAY__TO_ACTOR,   /* one that is no entity; `id` is its process and its ref */
    BELAY__TO_ENTITY,  /* */
    BELAY__TO_ONCE,    /* an entity, by way of the request id `id` */
    BELAY__TO_ASKER,   /* the answer to the entity's request whose number is `id` */
    BELAY__TO_RECEIPT, /* the first reply to the entity's message with the request id `id` */
} belay__target_type;

/* Where a message goes. Its encoding is called an address. */
typedef struct belay__target {
    belay__target_type type;
    belay__slice id, name;
} belay__target;

enum { BELAY__ADDRESS_MAX = 2 + BELAY_ID_MAX + BELAY__NAME_MAX };

belay__slice belay__target_write(unsigned char out[static BELAY__ADDRESS_MAX],
                                 belay__target target);

/* Damaged bytes lead to nobody. */
belay__target belay__target_read(belay__slice address);

/* The address of an actor that is no entity. */
belay__slice belay__target_write_actor(unsigned char out[static BELAY__ADDRESS_MAX],
                                       uint64_t process, belay_ref ref);

/* That actor's ref if it is of `process`, and otherwise nobody. */
belay_ref belay__target_actor(belay__target target, uint64_t process);

/* == Messages == */

typedef enum belay__form {
    BELAY__FOR_HANDLER, /* `id` is its request id, if any */
    BELAY__ANSWER,      /* `tag` is the number of the request */
    BELAY__DEADLINE,    /* `id` is the item of a timer or a request, and `tag` its due time */
    BELAY__FIRST_REPLY, /* `id` is the receipt that it completes */
    BELAY__RELEASE,
} belay__form;

/* As a message's version: its sender did not have the kind, so it is taken to be up to date. */
#define BELAY__ANY_VERSION UINT32_MAX

typedef struct belay__message {
    belay__form form;
    bool has_buffer;
    uint8_t deaths; /* of processes, during an attempt at it */
    uint32_t type;
    uint32_t version;      /* of the receiver's kind, as the sender knew it */
    uint32_t attempts;     /* that have failed */
    uint64_t attempted_by; /* the epoch of the process that has an attempt on record, or 0 */
    uint64_t tag;
    belay__slice data, buffer, id;
    belay__slice sender; /* an address */
} belay__message;

/* The data follows the header, and so is aligned if the message is. */
enum { BELAY__MESSAGE_HEADER_BYTES = 40 };

static inline size_t belay__message_size(const belay__message *message)
{
    return BELAY__MESSAGE_HEADER_BYTES + message->data.size + message->buffer.size +
           message->id.size + message->sender.size;
}

void belay__message_write(unsigned char *to, const belay__message *message);
void belay__message_write_header(unsigned char *to, const belay__message *message);
bool belay__message_read(belay__slice value, belay__message *message);

/* == Items == */

/* The first byte of an item in the table of waits. */
typedef enum belay__wait {
    BELAY__WAIT_ARRIVAL = 'a', /* a message that passes a hold; due at once */
    BELAY__WAIT_BACKOFF = 'b', /* no value */
    /* The value is the tag, the deadline, and the address that was asked. If that is no entity, the
     * tuple is due at once, since the answer is lost with the process. */
    BELAY__WAIT_REQUEST = 'r',
    BELAY__WAIT_STASH = 's', /* a message; never due */
    BELAY__WAIT_TIMER = 't', /* the number is its key, and the value its period */
} belay__wait;

enum { BELAY__WAIT_ITEM_BYTES = 9, BELAY__MAIL_ITEM_BYTES = 9, BELAY__COMMAND_ITEM_BYTES = 17 };

static inline belay__slice belay__wait_item(unsigned char out[static BELAY__WAIT_ITEM_BYTES],
                                            belay__wait wait, uint64_t number)
{
    out[0] = (unsigned char)wait;
    belay__put_sortable(out + 1, number);
    return (belay__slice){out, BELAY__WAIT_ITEM_BYTES};
}

static inline belay__slice belay__mail_item(unsigned char out[static BELAY__MAIL_ITEM_BYTES],
                                            uint64_t number, unsigned from_shard)
{
    *belay__put_sortable(out, number) = (unsigned char)from_shard;
    return (belay__slice){out, BELAY__MAIL_ITEM_BYTES};
}

/* The first byte of a receipt's value. */
typedef enum belay__receipt {
    BELAY__UNANSWERED, /* the addresses that wait for the reply follow, each after its 16-bit size
                        */
    BELAY__ANSWERED,   /* the reply follows, as a message */
} belay__receipt;

/* The first byte of a command's item. The number is that of a quarantined message. */
typedef enum belay__verb {
    BELAY__VERB_ACCEPT = 'a',
    BELAY__VERB_DISCARD = 'd',
    BELAY__VERB_MAIL = 'm', /* no operator's: the value is a message; see transit.c */
    BELAY__VERB_RELEASE = 'r',
    BELAY__VERB_RESEND = 's',
} belay__verb;

/* == Heads == */

enum { BELAY__STARTED = 1, BELAY__PARKED = 2, BELAY__HOLDING = 4 };

typedef struct belay__head {
    uint32_t flags;
    uint32_t version;
    uint32_t failures; /* in a row */
    belay__slice state;
    belay__slice troubles; /* empty unless it has failed; see supervise.c */
} belay__head;

enum { BELAY__HEAD_HEADER_BYTES = 16 };

static inline size_t belay__head_size(const belay__head *head)
{
    return BELAY__HEAD_HEADER_BYTES + head->state.size + head->troubles.size;
}

void belay__head_write(unsigned char *to, const belay__head *head);
bool belay__head_read(belay__slice value, belay__head *head);

/* == Failures == */

enum { BELAY__FAILURE_BYTES = 381 };

unsigned char *belay__failure_write(unsigned char *to, const belay_failure *failure);

/* Takes a failure off the front of `rest`. */
bool belay__failure_read(belay__slice *rest, belay_failure *failure);

/* A message in quarantine. */
typedef struct belay__casualty {
    uint64_t time_ms;
    belay_failure cause;
    belay__message message;
} belay__casualty;

static inline size_t belay__casualty_size(const belay__casualty *casualty)
{
    return 8 + BELAY__FAILURE_BYTES + belay__message_size(&casualty->message);
}

void belay__casualty_write(unsigned char *to, const belay__casualty *casualty);
bool belay__casualty_read(belay__slice value, belay__casualty *casualty);

#endif
