/* Expectations of an outside context's mail. */
#include "testkit/kit.h"

#include "base/error.h"

#include <inttypes.h>

static void print_arrival(belay_kit *kit, const belay_msg *msg, belay__text *out)
{
    char spare[BELAY__TYPE_NAME_BYTES];
    belay__text_print(out, ", but got %s from %s", belay__type_name(kit, msg->type, spare),
                      belay__actor_info_of(kit, msg->sender)->path);
    const belay_failure *cause = belay__cause_in(msg);
    if (!cause)
        belay__print_data(out, msg->data, msg->size);
    else if (cause->kind[0])
        belay__text_print(out, " (%.63s: %.255s)", cause->kind, cause->text);
    else if (msg->type == BELAY_NO_REPLY)
        belay__text_print(out, " (%s)", belay_strerror(((const belay_no_reply *)msg->data)->error));
}

static belay_kit *kit_of(belay_ctx *probe)
{
    belay_kit *kit = probe && probe->outside ? belay__kit_of(probe) : NULL;
    if (!kit)
        belay__explain("probe: is not an outside context of a kit's system");
    return kit;
}

static const belay__actor_info *probe_info(belay_kit *kit, belay_ctx *probe)
{
    return belay__actor_info_of(kit, belay_self(probe));
}

/* NULL if nothing came. */
static const belay_msg *take(belay_kit *kit, belay_ctx *probe, uint64_t time_ms, belay_err *err)
{
    const belay_msg *msg = NULL;
    *err = belay_receive(probe, time_ms, &msg);
    belay__descriptors_update(kit);
    if (msg)
        belay__trace_turn(kit, probe_info(kit, probe), msg, 0);
    return msg;
}

const belay_msg *belay_expect(belay_ctx *probe, uint32_t type, const void *data, size_t size)
{
    belay_kit *kit = kit_of(probe);
    if (!kit)
        return NULL;
    belay_err err;
    uint64_t patience_ms = kit->settings.options.patience_ms;
    const belay_msg *msg = take(kit, probe, patience_ms, &err);
    if (msg && msg->type == type &&
        (!data || (msg->size == size && (!size || memcmp(msg->data, data, size) == 0))))
        return msg;

    char spare[BELAY__TYPE_NAME_BYTES];
    belay__text finding = {0};
    belay__text_print(&finding, "%s expected %s", probe_info(kit, probe)->path,
                      belay__type_name(kit, type, spare));
    if (data)
        belay__print_data(&finding, data, size);
    if (msg)
        print_arrival(kit, msg, &finding);
    else if (err == BELAY_ETIMEOUT)
        belay__text_print(&finding, ", but nothing came in %" PRIu64 " ms", patience_ms);
    else
        belay__text_print(&finding, ", but nothing came: %s", belay_strerror(err));
    belay__finding_take(kit, &finding);
    return NULL;
}

bool belay_expect_silence(belay_ctx *probe, uint64_t time_ms)
{
    belay_kit *kit = kit_of(probe);
    if (!kit)
        return false;
    belay_err err;
    const belay_msg *msg = take(kit, probe, time_ms, &err);
    if (!msg)
        return true;
    belay__text finding = {0};
    belay__text_print(&finding, "%s expected silence for %" PRIu64 " ms",
                      probe_info(kit, probe)->path, time_ms);
    print_arrival(kit, msg, &finding);
    return belay__finding_take(kit, &finding);
}
