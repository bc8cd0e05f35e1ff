/* For programs on libbelay-net: the ledger also sees the actors that a listener spawns. */
#include "sweep.h"

#include <belay/net.h>

WRAP(belay_err, belay_net_listen_sized, uint64_t layout, size_t options_size, belay_ctx *ctx,
     uint64_t key, const char *address, const belay_props *props, const void *args,
     size_t args_size, const belay_net_options *options)
{
    belay_props copy = ledger_watch(props);
    return REAL(belay_net_listen_sized)(layout, options_size, ctx, key, address, &copy, args,
                                        args_size, options);
}
