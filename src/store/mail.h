/* Messages in memory, in their stored form, and queues of them. */
#ifndef BELAY_STORE_MAIL_H
#define BELAY_STORE_MAIL_H

#include "store/format.h"

typedef struct belay__mail {
    struct belay__mail *next;
    uint64_t number;
    belay_ref sender; /* nobody if it has to be worked out from the address */
    belay_ref to;     /* of output, and of a dead letter */
    union {
        uint64_t timeout_ms; /* of output that is a request */
        const char *reason;  /* of a dead letter; NULL if only its asker is to be told */
    };
    uint32_t size;
    uint16_t name_size; /* of the entity that it is on its way to; 0 for output */
    uint8_t from_shard;
    bool is_stored : 1;
    bool is_request : 1;
    bool is_lost : 1;                  /* of a dead letter: it may have taken effect */
    _Alignas(8) unsigned char bytes[]; /* the message, and then that name */
} belay__mail;

/* NULL when memory has run out. Free it with free(). */
belay__mail *belay__mail_create(const belay__message *message, belay__slice name);

/* The same from a tuple of the mail or the waits. If that is damaged, the message is for the
 * handler, of type BELAY_RESERVED, and has the tuple's value as its data. */
belay__mail *belay__mail_load(const belay__tuple *tuple);

static inline belay__slice belay__mail_value(const belay__mail *mail)
{
    return (belay__slice){mail->bytes, mail->size};
}

static inline belay__slice belay__mail_name(const belay__mail *mail)
{
    return (belay__slice){mail->bytes + mail->size, mail->name_size};
}

static inline belay__form belay__mail_form(const belay__mail *mail)
{
    return (belay__form)mail->bytes[0];
}

static inline belay__message belay__mail_message(const belay__mail *mail)
{
    belay__message message = {0};
    belay__message_read(belay__mail_value(mail), &message);
    return message;
}

/* The request id whose receipt is needed to handle it; empty if there is none. */
belay__slice belay__mail_receipt_id(const belay__mail *mail);

/* The message that takes `msg` to `target`, without a sender. It borrows from both. */
belay__message belay__message_for(belay__target target, const belay_msg *msg);

/* Appends the tuple that puts or deletes the mail of entity `name`, to a commit that has room. */
void belay__mail_write(belay__builder *commit, belay__slice name, const belay__mail *mail,
                       bool is_stashed, bool is_deleted);

/* The most that this appends, or that the mail takes in transit. */
static inline size_t belay__mail_tuple_size(size_t name_size, size_t mail_size)
{
    return belay__tuple_size(name_size, BELAY__COMMAND_ITEM_BYTES, mail_size);
}

/* Mail in order. Zero is empty. */
typedef struct belay__mail_queue {
    belay__mail *last; /* in a ring: its `next` is the first */
} belay__mail_queue;

static inline belay__mail *belay__mail_first(belay__mail_queue queue)
{
    return queue.last ? queue.last->next : NULL;
}

/* NULL after the last. */
static inline belay__mail *belay__mail_after(belay__mail_queue queue, const belay__mail *mail)
{
    return mail == queue.last ? NULL : mail->next;
}

/* Moves all of `more` to the back of `queue`. */
static inline void belay__mail_join(belay__mail_queue *queue, belay__mail_queue *more)
{
    if (queue->last && more->last) {
        belay__mail *first = queue->last->next;
        queue->last->next = more->last->next;
        more->last->next = first;
    }
    if (more->last)
        queue->last = more->last;
    more->last = NULL;
}

static inline void belay__mail_push(belay__mail_queue *queue, belay__mail *mail)
{
    mail->next = mail;
    belay__mail_join(queue, &(belay__mail_queue){mail});
}

static inline void belay__mail_push_front(belay__mail_queue *queue, belay__mail *mail)
{
    belay__mail *last = queue->last;
    belay__mail_push(queue, mail);
    if (last)
        queue->last = last;
}

/* NULL if the queue is empty. */
static inline belay__mail *belay__mail_pop(belay__mail_queue *queue)
{
    belay__mail *first = belay__mail_first(*queue);
    if (first == queue->last)
        queue->last = NULL;
    else
        queue->last->next = first->next;
    return first;
}

/* Frees all of a queue. */
void belay__mail_clear(belay__mail_queue *queue);

#endif
