#include "stress.h"

#include <stdio.h>
#include <stdlib.h>

belay_system *the_system;
belay_ctx *me;

static size_t bytes_before, descriptors_before;

void begin(belay_config config)
{
    bytes_before = gauge_bytes();
    descriptors_before = gauge_descriptors();
    config.log_level = BELAY_SILENT;
    config.allocate = gauge_allocate;
    assert_ok(belay_system_create(&config, &the_system));
    assert_ok(belay_ctx_open(the_system, &me));
}

void end(void)
{
    /* On a loaded machine, destroying it at once might abandon a callback that is only slow. */
    belay_ref root = belay_system_root(the_system);
    assert_ok(belay_stop(me, root));
    assert_ok(belay_system_wait(the_system, PATIENCE_MS));
    belay_system_destroy(the_system);
    assert_int_equal(gauge_bytes(), bytes_before);
    assert_int_equal(gauge_descriptors(), descriptors_before);
}

belay_ref spawn(const belay_props *props, const void *args, size_t args_size)
{
    belay_ref ref = {0};
    assert_ok(belay_spawn(me, props, NULL, args, args_size, &ref));
    return ref;
}

const belay_msg *await(uint32_t type)
{
    const belay_msg *msg = NULL;
    assert_ok(belay_receive(me, PATIENCE_MS, &msg));
    assert_int_equal(msg->type, type);
    return msg;
}

void violated(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s\n", file, line, condition);
    abort();
}
