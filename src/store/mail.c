#include "store/mail.h"

#include <stdlib.h>

static belay__mail *allocate(size_t size, size_t name_size)
{
    belay__mail *mail = malloc(sizeof *mail + size + name_size);
    if (mail)
        *mail = (belay__mail){.size = (uint32_t)size, .name_size = (uint16_t)name_size};
    return mail;
}

belay__mail *belay__mail_create(const belay__message *message, belay__slice name)
{
    belay__mail *mail = allocate(belay__message_size(message), name.size);
    if (mail) {
        belay__message_write(mail->bytes, message);
        belay__put_slice(mail->bytes + mail->size, name);
    }
    return mail;
}

belay__mail *belay__mail_load(const belay__tuple *tuple)
{
    belay__message message;
    if (!belay__message_read(tuple->value, &message))
        message = (belay__message){.type = BELAY_RESERVED, .data = tuple->value};
    belay__mail *mail = belay__mail_create(&message, (belay__slice){0});
    if (!mail)
        return NULL;
    if (tuple->item.size >= BELAY__MAIL_ITEM_BYTES) {
        const unsigned char *item = tuple->item.data + tuple->item.size - BELAY__MAIL_ITEM_BYTES;
        mail->number = belay__sortable_at(item);
        mail->from_shard = item[8];
    }
    mail->is_stored = true;
    return mail;
}

belay__slice belay__mail_receipt_id(const belay__mail *mail)
{
    enum { ID_SIZE_AT = 3 };
    bool has_id = mail->bytes[ID_SIZE_AT] && belay__mail_form(mail) != BELAY__DEADLINE;
    return has_id ? belay__mail_message(mail).id : (belay__slice){0};
}

belay__message belay__message_for(belay__target target, const belay_msg *msg)
{
    belay__message message = {.type = msg->type,
                              .version = BELAY__ANY_VERSION,
                              .data = belay__slice_of(msg->data, msg->size),
                              .has_buffer = msg->buffer};
    if (msg->buffer)
        message.buffer = belay__slice_of(msg->buffer->data, msg->buffer->size);
    if (target.type == BELAY__TO_ASKER) {
        message.form = BELAY__ANSWER;
        message.tag = belay__sortable_at(target.id.data);
    } else if (target.type == BELAY__TO_ONCE || target.type == BELAY__TO_RECEIPT) {
        message.form = target.type == BELAY__TO_ONCE ? BELAY__FOR_HANDLER : BELAY__FIRST_REPLY;
        message.id = target.id;
    }
    return message;
}

void belay__mail_write(belay__builder *commit, belay__slice name, const belay__mail *mail,
                       bool is_stashed, bool is_deleted)
{
    unsigned char item[1 + BELAY__MAIL_ITEM_BYTES] = {is_stashed ? BELAY__WAIT_STASH
                                                                 : BELAY__WAIT_ARRIVAL};
    belay__tuple tuple = {.relation = BELAY__MAIL,
                          .is_deleted = is_deleted,
                          .name = name,
                          .item = belay__mail_item(item + 1, mail->number, mail->from_shard)};
    if (is_stashed || belay__mail_form(mail) != BELAY__FOR_HANDLER) {
        tuple.relation = BELAY__WAITS;
        tuple.item = belay__slice_of(item, sizeof item);
        tuple.due_ms = is_stashed ? BELAY__NEVER_MS : 0;
    }
    if (!is_deleted)
        tuple.value = belay__mail_value(mail);
    belay__tuple_write(commit, &tuple);
}

void belay__mail_clear(belay__mail_queue *queue)
{
    belay__mail *mail = belay__mail_first(*queue);
    if (mail)
        queue->last->next = NULL;
    queue->last = NULL;
    for (belay__mail *next; mail; mail = next) {
        next = mail->next;
        free(mail);
    }
}
