#include "store/format.h"

/* == Addresses == */

belay__slice belay__target_write(unsigned char out[static BELAY__ADDRESS_MAX], belay__target target)
{
    out[0] = (unsigned char)target.type;
    out[1] = (unsigned char)target.id.size;
    unsigned char *end = belay__put_slice(belay__put_slice(out + 2, target.id), target.name);
    return (belay__slice){out, (size_t)(end - out)};
}

static bool is_sound(const belay__target *target)
{
    if (target->type == BELAY__TO_ACTOR)
        return target->id.size == 16;
    size_t kind_size = belay__name_kind(target->name).size;
    return kind_size > 0 && kind_size <= BELAY_KIND_MAX && kind_size < target->name.size &&
           target->name.size - kind_size - 1 <= BELAY_KEY_MAX &&
           (target->type != BELAY__TO_ASKER || target->id.size == 8);
}

belay__target belay__target_read(belay__slice address)
{
    if (address.size < 2 || address.data[0] > BELAY__TO_RECEIPT || address.data[1] > BELAY_ID_MAX ||
        address.data[1] > address.size - 2)
        return (belay__target){0};
    belay__target target = {.type = (belay__target_type)belay__take_number(&address, 1)};
    size_t id_size = belay__take_number(&address, 1);
    target.id = belay__slice_take(&address, id_size);
    target.name = address;
    return is_sound(&target) ? target : (belay__target){0};
}

belay__slice belay__target_write_actor(unsigned char out[static BELAY__ADDRESS_MAX],
                                       uint64_t process, belay_ref ref)
{
    unsigned char id[16];
    belay__put_number(belay__put_number(id, process, 8), ref.id, 8);
    return belay__target_write(out, (belay__target){BELAY__TO_ACTOR, {id, sizeof id}, {0}});
}

belay_ref belay__target_actor(belay__target target, uint64_t process)
{
    if (target.type != BELAY__TO_ACTOR || belay__take_number(&target.id, 8) != process)
        return (belay_ref){0};
    return (belay_ref){belay__take_number(&target.id, 8)};
}

/* == Messages == */

void belay__message_write_header(unsigned char *to, const belay__message *message)
{
    to = belay__put_number(to, message->form, 1);
    to = belay__put_number(to, message->has_buffer, 1);
    to = belay__put_number(to, message->deaths, 1);
    to = belay__put_number(to, message->id.size, 1);
    to = belay__put_number(to, message->type, 4);
    to = belay__put_number(to, message->version, 4);
    to = belay__put_number(to, message->attempts, 4);
    to = belay__put_number(to, message->attempted_by, 8);
    to = belay__put_number(to, message->tag, 8);
    to = belay__put_number(to, message->data.size, 4);
    belay__put_number(to, message->buffer.size, 4);
}

void belay__message_write(unsigned char *to, const belay__message *message)
{
    belay__message_write_header(to, message);
    to = belay__put_slice(to + BELAY__MESSAGE_HEADER_BYTES, message->data);
    to = belay__put_slice(to, message->buffer);
    belay__put_slice(belay__put_slice(to, message->id), message->sender);
}

bool belay__message_read(belay__slice value, belay__message *message)
{
    if (value.size < BELAY__MESSAGE_HEADER_BYTES || value.data[0] > BELAY__RELEASE)
        return false;
    message->form = (belay__form)belay__take_number(&value, 1);
    message->has_buffer = belay__take_number(&value, 1);
    message->deaths = (uint8_t)belay__take_number(&value, 1);
    uint64_t id_size = belay__take_number(&value, 1);
    message->type = (uint32_t)belay__take_number(&value, 4);
    message->version = (uint32_t)belay__take_number(&value, 4);
    message->attempts = (uint32_t)belay__take_number(&value, 4);
    message->attempted_by = belay__take_number(&value, 8);
    message->tag = belay__take_number(&value, 8);
    uint64_t data_size = belay__take_number(&value, 4);
    uint64_t buffer_size = belay__take_number(&value, 4);
    if (id_size > BELAY_ID_MAX || data_size + buffer_size + id_size > value.size)
        return false;
    message->data = belay__slice_take(&value, data_size);
    message->buffer = belay__slice_take(&value, buffer_size);
    message->id = belay__slice_take(&value, id_size);
    message->sender = value;
    return value.size <= BELAY__ADDRESS_MAX;
}

/* == Heads == */

void belay__head_write(unsigned char *to, const belay__head *head)
{
    to = belay__put_number(to, head->flags, 4);
    to = belay__put_number(to, head->version, 4);
    to = belay__put_number(to, head->failures, 4);
    to = belay__put_number(to, head->state.size, 4);
    belay__put_slice(belay__put_slice(to, head->state), head->troubles);
}

bool belay__head_read(belay__slice value, belay__head *head)
{
    if (value.size < BELAY__HEAD_HEADER_BYTES)
        return false;
    head->flags = (uint32_t)belay__take_number(&value, 4);
    head->version = (uint32_t)belay__take_number(&value, 4);
    head->failures = (uint32_t)belay__take_number(&value, 4);
    size_t state_size = belay__take_number(&value, 4);
    if (state_size > value.size)
        return false;
    head->state = belay__slice_take(&value, state_size);
    head->troubles = value;
    return true;
}

/* == Failures == */

unsigned char *belay__failure_write(unsigned char *to, const belay_failure *failure)
{
    _Static_assert(sizeof failure->kind + sizeof failure->text + sizeof failure->file + 5 ==
                       BELAY__FAILURE_BYTES,
                   "a failure's stored size is fixed");
    to = belay__put_slice(to, belay__slice_of(failure->kind, sizeof failure->kind));
    to = belay__put_slice(to, belay__slice_of(failure->text, sizeof failure->text));
    to = belay__put_slice(to, belay__slice_of(failure->file, sizeof failure->file));
    return belay__put_number(belay__put_number(to, failure->line, 4), failure->at_start, 1);
}

static void take_text(belay__slice *rest, char *text, size_t size)
{
    memcpy(text, belay__slice_take(rest, size).data, size - 1);
}

bool belay__failure_read(belay__slice *rest, belay_failure *failure)
{
    memset(failure, 0, sizeof *failure);
    if (rest->size < BELAY__FAILURE_BYTES)
        return false;
    take_text(rest, failure->kind, sizeof failure->kind);
    take_text(rest, failure->text, sizeof failure->text);
    take_text(rest, failure->file, sizeof failure->file);
    failure->line = (uint32_t)belay__take_number(rest, 4);
    failure->at_start = belay__take_number(rest, 1);
    return true;
}

void belay__casualty_write(unsigned char *to, const belay__casualty *casualty)
{
    to = belay__failure_write(belay__put_number(to, casualty->time_ms, 8), &casualty->cause);
    belay__message_write(to, &casualty->message);
}

bool belay__casualty_read(belay__slice value, belay__casualty *casualty)
{
    if (value.size < 8)
        return false;
    casualty->time_ms = belay__take_number(&value, 8);
    return belay__failure_read(&value, &casualty->cause) &&
           belay__message_read(value, &casualty->message);
}
