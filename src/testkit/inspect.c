/* Looking into an actor. */
#include "testkit/kit.h"

#include "mailbox/segment.h"
#include "mailbox/source.h"

/* NULL after a finding. */
static const belay__cell *find(belay_kit *kit, const char *path)
{
    if (!belay__kit_settle(kit))
        return NULL;
    const belay__cell *cell = belay__cell_at_path(kit, path);
    if (!cell)
        belay__finding(kit, "no actor lives at %s", path ? path : "NULL");
    return cell;
}

belay_ref belay_kit_find(belay_kit *kit, const char *path)
{
    const belay__cell *cell = find(kit, path);
    return cell ? belay__cell_ref(cell) : (belay_ref){0};
}

bool belay_kit_state(belay_kit *kit, const char *path, void *state, size_t size)
{
    const belay__cell *cell = find(kit, path);
    if (!cell)
        return false;
    if (!belay__cell_life(cell).started)
        return belay__finding(kit, "%s is between instances, so it has no state", path);
    belay__instance_view view = belay__instance_view_of(cell);
    if (size != view.state_size || (size && !state))
        return belay__finding(kit, "the state of %s has %zu bytes, not %zu", path, view.state_size,
                              state ? size : 0);
    if (size)
        memcpy(state, view.state, size);
    return true;
}

uint32_t belay_kit_instance(belay_kit *kit, const char *path)
{
    const belay__cell *cell = belay__kit_settle(kit) ? belay__cell_at_path(kit, path) : NULL;
    return cell ? belay__load_relaxed(cell->starts) : 0;
}

typedef struct listing {
    belay_msg *mail;
    size_t room, count;
} listing;

static void list(const belay_msg *msg, const belay__envelope *envelope, void *arg)
{
    listing *out = arg;
    const belay__source *source = envelope ? belay__source_of(envelope) : NULL;
    if (source && belay__source_is_withdrawn(source))
        return;
    if (out->count < out->room)
        out->mail[out->count] = *msg;
    out->count++;
}

size_t belay_kit_mail(belay_kit *kit, const char *path, belay_msg *mail, size_t room)
{
    const belay__cell *cell = find(kit, path);
    if (!cell)
        return 0;
    listing out = {.mail = mail, .room = mail ? room : 0};
    if (cell->extra) {
        belay__envelopes_each(cell->extra->mail.stash, list, &out);
        belay__envelopes_each(cell->extra->mail.held, list, &out);
    }
    belay__envelopes_each(cell->mailbox, list, &out);
    belay__envelopes_each(cell->inbox, list, &out);
    return out.count;
}
