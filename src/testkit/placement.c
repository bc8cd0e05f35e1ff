/* The executor factory for actors in another process or node, and the props that stand in for those
 * of a node. link.c has the simulation. */
#include "testkit/kit.h"

#include "base/error.h"
#include "base/layout.h"
#include "remote/proxy.h"

#include <stdlib.h>

typedef struct belay__offer {
    struct belay__offer *next;
    belay_props props;
    char name[];
} belay__offer;

/* == Offers == */

bool belay_kit_offer(belay_kit *kit, const char *remote_name, const belay_props *props)
{
    if (!kit || !remote_name || !props)
        return belay__finding(kit, "cannot offer: %s: is NULL", props ? "remote_name" : "props");
    size_t size = strlen(remote_name) + 1;
    belay__offer *offer = malloc(sizeof *offer + size);
    if (!offer)
        return belay__finding_no_memory(kit);
    if (belay__layout_read(&offer->props, sizeof offer->props, props,
                           belay__layout_size(kit->settings.layout, BELAY__PROPS), "props")) {
        free(offer);
        return belay__finding(kit, "cannot offer: %s", belay_last_error());
    }
    memcpy(offer->name, remote_name, size);
    offer->next = kit->offers;
    kit->offers = offer;
    return true;
}

void belay__offers_free(belay_kit *kit)
{
    for (belay__offer *offer = kit->offers, *next; offer; offer = next) {
        next = offer->next;
        free(offer);
    }
}

static const belay_props *props_to_run(const belay_kit *kit, const belay_props *props)
{
    for (const belay__offer *offer = kit->offers; offer && props->remote_name; offer = offer->next)
        if (strcmp(offer->name, props->remote_name) == 0)
            return &offer->props;
    return props;
}

/* == The executor factory == */

static belay_err check(belay__executor_factory *factory, belay_system *system,
                       const belay_props *props)
{
    (void)system;
    const belay_kit *kit = belay__container(factory, belay_kit, factory);
    if (props->remote_name && !props->receive && props_to_run(kit, props) == props)
        return belay__error(BELAY_EPLACEMENT, "remote_name: \"%s\" needs a belay_kit_offer()",
                            props->remote_name);
    return BELAY_OK;
}

static belay__link *connect_guest(belay__executor_factory *factory, belay__runner *r,
                                  const char **kind)
{
    belay_kit *kit = belay__container(factory, belay_kit, factory);
    belay__link *link =
        belay__memory_link_open(kit, r->cell, props_to_run(kit, &r->cell->spec->props));
    if (!link) {
        *kind = "memory";
        belay__explain("out of memory");
    }
    return link;
}

static belay__executor *open_executor(belay__executor_factory *factory, belay__runner *r)
{
    return belay__proxy_open(factory, r, connect_guest);
}

static void close_factory(belay__executor_factory *factory)
{
    (void)factory; /* it is part of the kit */
}

const belay__executor_factory belay__kit_factory = {check, open_executor, close_factory};
