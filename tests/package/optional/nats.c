/* Succeeds if libbelay-nats gets its options from nats.c. It declines to connect. */
#include <belay/nats.h>

static bool decline(void *reached, void *nats_options)
{
    *(bool *)reached = nats_options != NULL;
    return false;
}

int main(void)
{
    belay_system *system;
    if (belay_system_create(NULL, &system))
        return 1;
    bool reached = false;
    belay_nats_options options = {.configure = decline, .user = &reached};
    belay_err err = belay_nats_attach(system, &options, NULL);
    belay_system_destroy(system);
    return !err || !reached;
}
