/* The public calls that work only inside an entity. */
#include "base/error.h"
#include "store/turn.h"

static belay_err check(belay_ctx *ctx, const void *key, size_t key_size)
{
    if (!ctx || (!key && key_size))
        return belay__error(BELAY_EINVAL, "%s: is NULL", ctx ? "key" : "ctx");
    if (!belay__turn_of(ctx))
        return belay__error(BELAY_EPLACEMENT, "ctx: is not an entity's");
    if (key_size > BELAY_KEY_MAX)
        return belay__error(BELAY_EINVAL, "key_size: is above BELAY_KEY_MAX");
    return belay__intercept_call(ctx, NULL);
}

static belay_err give(const belay__item *item, belay_row *row)
{
    if (!item)
        return belay__error(BELAY_ENOTFOUND, "there is no such row");
    *row = (belay_row){belay__item_key(item).data, item->key_size, item->bytes, item->value_size};
    return BELAY_OK;
}

belay_err belay_entity_delete(belay_ctx *ctx)
{
    belay_err err = check(ctx, NULL, 0);
    if (!err && !ctx->has_msg)
        return belay__error(BELAY_EPLACEMENT, "only a turn can delete its entity");
    if (!err)
        belay__turn_of(ctx)->change.deletes = true;
    return err;
}

belay_err belay_row_put(belay_ctx *ctx, const void *key, size_t key_size, const void *value,
                        size_t value_size)
{
    belay_err err = value || !value_size ? check(ctx, key, key_size)
                                         : belay__error(BELAY_EINVAL, "value: is NULL");
    belay__turn *turn = belay__turn_of(ctx);
    if (err || (err = belay__turn_charge(turn, value_size)))
        return err;
    belay__slice key_bytes = belay__slice_of(key, key_size);
    belay__slice value_bytes = belay__slice_of(value, value_size);
    const belay__items *rows = &turn->entity->rows;
    const belay__item *old = belay__items_find(rows, key_bytes);
    if (old && belay__slice_equal(belay__item_value(old), value_bytes))
        return BELAY_OK;
    belay__item measured = {.value_size = (uint32_t)value_size, .key_size = (uint8_t)key_size};
    if (rows->bytes - belay__item_bytes(old) + belay__item_bytes(&measured) > BELAY_ROWS_MAX)
        return belay__turn_over_limit(turn, "the entity's rows are larger than BELAY_ROWS_MAX");
    return belay__change_put(turn, BELAY__ROWS, key_bytes, value_bytes, 0)
               ? BELAY_OK
               : belay__out_of_memory(ctx);
}

belay_err belay_row_get(belay_ctx *ctx, const void *key, size_t key_size, belay_row *row)
{
    belay_err err = row ? check(ctx, key, key_size) : belay__error(BELAY_EINVAL, "row: is NULL");
    if (err)
        return err;
    const belay__items *rows = &belay__turn_of(ctx)->entity->rows;
    return give(belay__items_find(rows, belay__slice_of(key, key_size)), row);
}

belay_err belay_row_delete(belay_ctx *ctx, const void *key, size_t key_size)
{
    belay_err err = check(ctx, key, key_size);
    if (!err &&
        !belay__change_delete(belay__turn_of(ctx), BELAY__ROWS, belay__slice_of(key, key_size)))
        return belay__out_of_memory(ctx);
    return err;
}

belay_err belay_row_next(belay_ctx *ctx, belay_row *row)
{
    belay_err err =
        row ? check(ctx, row->key, row->key_size) : belay__error(BELAY_EINVAL, "row: is NULL");
    if (err)
        return err;
    const belay__items *rows = &belay__turn_of(ctx)->entity->rows;
    belay__slice key = belay__slice_of(row->key, row->key_size);
    size_t index = belay__items_seek(rows, key);
    if (row->key && index < rows->count)
        index += belay__slice_equal(belay__item_key(belay__items_at(rows, index)), key);
    return give(index < rows->count ? belay__items_at(rows, index) : NULL, row);
}
