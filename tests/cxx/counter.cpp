/* The counter as a C++ class. Its fourth increment throws, it is restarted, and 0 is printed. */
#include <belay/belay.hpp>

#include <cstdio>
#include <stdexcept>

enum { INCREMENT, GET, VALUE };

struct counter {
    int count = 0;

    void receive(belay_ctx *ctx, const belay_msg &msg)
    {
        if (msg.type == GET)
            belay_reply(ctx, VALUE, &count, sizeof count);
        else if (++count > 3)
            throw std::overflow_error("threshold reached");
    }
};

static belay_err count_to_four(belay_ctx *ctx)
{
    const belay_props props = belay::props<counter>();
    belay_ref actor{};
    belay_err err = belay_spawn(ctx, &props, "counter", nullptr, 0, &actor);
    for (int i = 0; i < 4 && !err; i++)
        err = belay_send(ctx, actor, INCREMENT, nullptr, 0);

    belay_msg get{};
    get.type = GET;
    const belay_msg *reply = nullptr;
    if (!err)
        err = belay_ask(ctx, actor, &get, 10000, &reply);
    if (!err)
        std::printf("%d\n", *static_cast<const int *>(reply->data));
    return err;
}

int main()
{
    belay_system *system = nullptr;
    belay_ctx *ctx = nullptr;
    bool failed =
        belay_system_create(nullptr, &system) || belay_ctx_open(system, &ctx) || count_to_four(ctx);
    if (failed)
        std::fprintf(stderr, "counter: %s\n", belay_last_error());
    belay_system_destroy(system);
    return failed ? 1 : 0;
}
