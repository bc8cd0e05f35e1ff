/* The public calls that name entities, from any context. */
#include "base/error.h"
#include "store/turn.h"

static belay_err is_null(const char *argument)
{
    return belay__error(BELAY_EINVAL, "%s: is NULL", argument);
}

belay_err belay__store_of(belay_ctx *ctx, belay__store **store)
{
    if (!ctx)
        return is_null("ctx");
    const belay__turn *turn = belay__turn_of(ctx);
    const belay_system *system = turn ? turn->store->system : belay__engine_system(ctx);
    if (!system)
        return belay__error(BELAY_EPLACEMENT, "the store cannot be reached from another process "
                                              "or node; have an actor in the host pass refs on");
    *store = belay__engine_store(system);
    return *store ? BELAY_OK
                  : belay__error(BELAY_ENOTFOUND, "there is no store; see belay_store_open()");
}

belay_err belay__kind_check_name(const char *name, const char *argument)
{
    if (!name)
        return is_null(argument);
    size_t size = 0;
    for (char c; (c = name[size]) && size <= BELAY_KIND_MAX; size++)
        if (!((c | 0x20) >= 'a' && (c | 0x20) <= 'z') && !(c >= '0' && c <= '9') && c != '-' &&
            c != '_' && c != '.')
            break;
    if (size == 0 || size > BELAY_KIND_MAX || name[size])
        return belay__error(BELAY_EINVAL, "%s: must be 1 to %d letters, digits, '-', '_' and '.'",
                            argument, BELAY_KIND_MAX);
    return BELAY_OK;
}

static belay_err give_ref(belay_ctx *ctx, belay__store *store, belay__target target, belay_ref *ref)
{
    unsigned char bytes[BELAY__ADDRESS_MAX];
    if (!ref)
        return is_null("ref");
    belay_ref found = belay__store_ref(store, belay__target_write(bytes, target));
    if (!found.id)
        return belay__out_of_memory(ctx);
    *ref = found;
    return BELAY_OK;
}

static belay_err join_name(unsigned char out[static BELAY__NAME_MAX], const char *kind,
                           const void *key, size_t key_size, belay__slice *name)
{
    belay_err err = belay__kind_check_name(kind, "kind");
    if (err)
        return err;
    if (!key && key_size)
        return is_null("key");
    if (key_size > BELAY_KEY_MAX)
        return belay__error(BELAY_EINVAL, "key_size: is above BELAY_KEY_MAX");
    *name =
        belay__name_join(out, belay__slice_of(kind, strlen(kind)), belay__slice_of(key, key_size));
    return BELAY_OK;
}

belay_err belay_entity(belay_ctx *ctx, const char *kind, const void *key, size_t key_size,
                       belay_ref *ref)
{
    belay__store *store;
    unsigned char bytes[BELAY__NAME_MAX];
    belay__target target = {.type = BELAY__TO_ENTITY};
    belay_err err = belay__store_of(ctx, &store);
    if (!err)
        err = join_name(bytes, kind, key, key_size, &target.name);
    if (err)
        return err;
    /* An entity that is awake is in the directory, and the send that follows needs it anyway. */
    belay__store_lock(store);
    const belay__entity *awake = ref ? belay__entity_find(store, target.name) : NULL;
    if (awake)
        *ref = belay__entity_ref(awake);
    pthread_mutex_unlock(&store->mutex);
    return awake ? BELAY_OK : give_ref(ctx, store, target, ref);
}

static belay_err find_entity(belay_ctx *ctx, belay_ref entity, belay__store **store,
                             unsigned char out[static BELAY__ADDRESS_MAX], belay__target *target)
{
    belay_err err = belay__store_of(ctx, store);
    if (err)
        return err;
    *target = belay__target_read(belay__store_address(*store, entity, out));
    return target->type == BELAY__TO_ENTITY
               ? BELAY_OK
               : belay__error(BELAY_EINVAL, "entity: is not from belay_entity() in this process");
}

belay_err belay_entity_once(belay_ctx *ctx, belay_ref entity, const void *id, size_t id_size,
                            belay_ref *ref)
{
    belay__store *store;
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay__target target;
    belay_err err = id ? find_entity(ctx, entity, &store, bytes, &target) : is_null("id");
    if (err)
        return err;
    if (id_size == 0 || id_size > BELAY_ID_MAX)
        return belay__error(BELAY_EINVAL, "id_size: must be from 1 to BELAY_ID_MAX");
    target.type = BELAY__TO_ONCE;
    target.id = belay__slice_of(id, id_size);
    return give_ref(ctx, store, target, ref);
}

belay_err belay_address_of(belay_ctx *ctx, belay_ref ref, belay_address *address)
{
    belay__store *store;
    belay_err err = address ? belay__store_of(ctx, &store) : is_null("address");
    if (err)
        return err;
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay__target target = belay__target_read(belay__store_address(store, ref, bytes));
    memset(address, 0, sizeof *address);
    address->rest[0] = (unsigned char)target.type;
    address->rest[1] = (unsigned char)target.id.size;
    belay__put_slice(address->rest + 2, target.id);
    if (target.name.size) {
        belay__slice key = belay__name_key(target.name);
        belay__put_slice((unsigned char *)address->kind, belay__name_kind(target.name));
        belay__put_slice((unsigned char *)address->key, key);
        address->key_size = (uint32_t)key.size;
    }
    return BELAY_OK;
}

belay_err belay_address_ref(belay_ctx *ctx, const belay_address *address, belay_ref *ref)
{
    belay__store *store;
    belay_err err = address ? belay__store_of(ctx, &store) : is_null("address");
    if (err)
        return err;
    unsigned char bytes[BELAY__NAME_MAX];
    belay__target target = {.type = (belay__target_type)address->rest[0],
                            .id = belay__slice_of(address->rest + 2, address->rest[1])};
    if (target.type == BELAY__TO_NOBODY || target.type > BELAY__TO_RECEIPT ||
        target.id.size > BELAY_ID_MAX)
        return belay__error(BELAY_EINVAL, "address: is not from belay_address_of()");
    if (target.type != BELAY__TO_ACTOR)
        err = join_name(bytes, address->kind, address->key, address->key_size, &target.name);
    return err ? err : give_ref(ctx, store, target, ref);
}

belay_err belay_entity_release(belay_ctx *ctx, belay_ref entity)
{
    belay__store *store;
    unsigned char bytes[BELAY__ADDRESS_MAX];
    belay__target target;
    belay_err err = find_entity(ctx, entity, &store, bytes, &target);
    if (err)
        return err;
    belay__turn *turn = belay__turn_of(ctx);
    if (turn) {
        belay__message release = {.form = BELAY__RELEASE};
        belay__mail *mail = belay__change_send(turn, belay__store_address(store, entity, bytes),
                                               &(belay_msg){0}, release.sender);
        if (mail)
            belay__message_write_header(mail->bytes, &release);
        return mail ? BELAY_OK : belay__out_of_memory(ctx);
    }
    belay__routing routing = belay__route(store, ctx, entity, &(belay_msg){0}, true, true);
    if (routing.error == BELAY_ENOMEM)
        return belay__out_of_memory(ctx);
    return routing.error ? belay__error(routing.error, "%s", routing.reason) : BELAY_OK;
}

belay_err belay_entity_epoch(belay_ctx *ctx, uint64_t *epoch)
{
    const belay__turn *turn = belay__turn_of(ctx);
    if (!ctx || !epoch)
        return is_null(ctx ? "epoch" : "ctx");
    if (!turn)
        return belay__error(BELAY_EPLACEMENT, "only an entity has an epoch");
    belay__store *store = turn->store;
    belay__store_lock(store);
    /* A turn whose entity has gone meanwhile is dropped, and its number is below all others. */
    *epoch = turn->entity->is_forgotten
                 ? 0
                 : belay__store_epoch_of(store, belay__entity_name(turn->entity));
    pthread_mutex_unlock(&store->mutex);
    return BELAY_OK;
}

uint64_t belay_wall_ms(belay_ctx *ctx)
{
    const belay__turn *turn = belay__turn_of(ctx);
    return belay__engine_wall_ms(turn  ? turn->store->system
                                 : ctx ? belay__engine_system(ctx)
                                       : NULL);
}
