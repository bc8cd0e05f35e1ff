/* Carrying out an operator's commands. A command is deleted in the commit that carries it out, so
 * it takes effect once. Commands are read after a commit, and so never twice. */
#include "store/engine.h"

#include <stdlib.h>

enum { COMMANDS_MAX = 256 };

typedef struct command {
    unsigned char name[BELAY__NAME_MAX], item[BELAY__COMMAND_ITEM_BYTES];
    size_t name_size;
    belay__mail *mail; /* for the entity */
    bool has_casualty, is_out_of_memory;
} command;

static belay__slice name_of(const command *given)
{
    return belay__slice_of(given->name, given->name_size);
}

static belay__slice number_of(const command *given)
{
    return belay__slice_of(given->item + 1, 8);
}

static bool add_command(void *user, const belay__tuple *tuple)
{
    belay__builder *commands = user;
    if (tuple->item.size != BELAY__COMMAND_ITEM_BYTES || !tuple->name.size)
        return true;
    command given = {.name_size = tuple->name.size};
    belay__put_slice(given.name, tuple->name);
    belay__put_slice(given.item, tuple->item);
    /* A message is sent again once, however many commands ask for that. */
    for (size_t at = 0; at < commands->size; at += sizeof given) {
        const command *earlier = (const command *)(void *)(commands->data + at);
        if (belay__sortable_at(given.item + 1) &&
            belay__slice_equal(number_of(earlier), number_of(&given)))
            return true;
    }
    return belay__builder_add(commands, &given, sizeof given) &&
           commands->size < COMMANDS_MAX * sizeof given;
}

static void prepare_mail(command *given, const belay__message *message)
{
    given->mail = belay__mail_create(message, name_of(given));
    given->is_out_of_memory = !given->mail;
}

static bool read_casualty(void *user, const belay__tuple *tuple)
{
    command *given = user;
    belay__casualty casualty;
    given->has_casualty = given->item[0] == BELAY__VERB_DISCARD;
    if (!given->has_casualty && belay__casualty_read(tuple->value, &casualty)) {
        given->has_casualty = true;
        casualty.message.attempts = casualty.message.deaths = 0;
        casualty.message.attempted_by = 0;
        prepare_mail(given, &casualty.message);
    }
    return true;
}

static belay__db_status prepare(belay__store *store, command *given)
{
    belay__db_status status = BELAY__DB_OK;
    if (given->item[0] == BELAY__VERB_RELEASE) {
        prepare_mail(given, &(belay__message){.form = BELAY__RELEASE});
    } else if (given->item[0] == BELAY__VERB_RESEND || given->item[0] == BELAY__VERB_DISCARD) {
        belay__read read = {BELAY__QUARANTINE, name_of(given), number_of(given), given};
        status = store->backend->ops->read(store->backend, &read, 1, read_casualty);
    }
    return !status && given->is_out_of_memory ? belay__store_no_memory(store) : status;
}

/* Without memory the command stays for the next time, as does one whose shard has been closed. */
static void carry_out(belay__store *store, command *given)
{
    if (belay__name_kind(name_of(given)).size && !belay__store_epoch_of(store, name_of(given)))
        return;
    belay__tuple deletion = {.relation = BELAY__COMMANDS,
                             .is_deleted = true,
                             .name = name_of(given),
                             .item = belay__slice_of(given->item, sizeof given->item)};
    if (!belay__builder_reserve(
            &store->commit,
            2 * belay__tuple_size(given->name_size, sizeof given->item, 0) +
                belay__mail_tuple_size(given->name_size, given->mail ? given->mail->size : 0)))
        return;
    belay__tuple_write(&store->commit, &deletion);
    if (given->has_casualty) {
        deletion.relation = BELAY__QUARANTINE;
        deletion.item = number_of(given);
        belay__tuple_write(&store->commit, &deletion);
        store->totals.quarantined--;
        store->trail.poison_count = 0;
    }
    if (given->mail)
        belay__route_stored(store, given->mail, belay__name_shard(name_of(given)));
    given->mail = NULL;
}

belay__db_status belay__commands_run(belay__store *store, belay_ctx *ctx)
{
    belay__builder found = {0};
    belay__db_status status =
        store->cluster
            ? store->cluster_ops->each_command(store, add_command, &found)
            : store->backend->ops->each(store->backend, BELAY__COMMANDS, add_command, &found);
    command *commands = (command *)(void *)found.data;
    size_t count = found.size / sizeof *commands;
    for (size_t i = 0; i < count && !status; i++)
        status = prepare(store, &commands[i]);
    if (count && !status) {
        belay__store_lock(store);
        for (size_t i = 0; i < count; i++)
            carry_out(store, &commands[i]);
        if (count == COMMANDS_MAX)
            store->idle_ms = 0;
        belay__store_unlock(store, ctx);
    }
    for (size_t i = 0; i < count; i++)
        free(commands[i].mail);
    belay__builder_clear(&found, 0);
    return status;
}

static bool find_accept(void *is_accepted, const belay__tuple *tuple)
{
    *(bool *)is_accepted = tuple->item.size && tuple->item.data[0] == BELAY__VERB_ACCEPT;
    return !*(bool *)is_accepted;
}

belay__db_status belay__commands_find_accept(belay__store *store, bool *is_accepted)
{
    *is_accepted = false;
    return store->backend->ops->each(store->backend, BELAY__COMMANDS, find_accept, is_accepted);
}
