/* Succeeds if libbelay-store gets libpq to refuse a URL. */
#include <belay/store.h>

int main(void)
{
    belay_system *system;
    if (belay_system_create(NULL, &system))
        return 1;
    belay_store_options options = {.database = "postgresql://?no_such_setting=1"};
    belay_err err = belay_store_open(system, &options, NULL);
    belay_system_destroy(system);
    return err != BELAY_EINVAL;
}
