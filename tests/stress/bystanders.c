/* Promise 8 on real threads: user code that blocks, wherever Belay calls it, holds up nobody else.
 */
#include "stress.h"

#include <semaphore.h>

enum { GO, PING, STUCK_MS = 20, CROWD = 24 };

static sem_t entered, released;

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        continue;
}

static void block(void *arg)
{
    (void)arg;
    sem_post(&entered);
    wait_for(&released);
}

static void answer(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    belay_reply(ctx, msg->type, NULL, 0);
}

/* Has `count` actors block on the only worker, and asks a bystander while they all do. */
static void check_bystander(const belay_props *props, int count)
{
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    begin((belay_config){.workers = 1, .stuck_ms = STUCK_MS});
    belay_ref bystander = spawn(&(belay_props){.receive = answer}, NULL, 0);
    for (int i = 0; i < count; i++)
        REQUIRE(!belay_send(me, spawn(props, NULL, 0), GO, NULL, 0));
    for (int i = 0; i < count; i++)
        wait_for(&entered);
    REQUIRE(!belay_ask(me, bystander, &(belay_msg){.type = PING}, PATIENCE_MS, NULL));
    for (int i = 0; i < count; i++)
        sem_post(&released);
    end();
}

static void block_in_turn(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx;
    (void)msg;
    block(state);
}

TEST(many_stuck_turns_hold_up_no_bystander)
{
    check_bystander(&(belay_props){.receive = block_in_turn}, CROWD);
}

static void block_in_cleanup(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    REQUIRE(belay_defer(ctx, BELAY_TURN, block, state));
}

TEST(stuck_cleanups_hold_up_no_bystander)
{
    check_bystander(&(belay_props){.receive = block_in_cleanup}, 2);
}

static void block_at_stop(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    REQUIRE(belay_defer(ctx, BELAY_INSTANCE, block, state));
    belay_stop(ctx, belay_self(ctx));
}

TEST(stuck_cleanups_of_an_instance_hold_up_no_bystander)
{
    check_bystander(&(belay_props){.receive = block_at_stop}, 2);
}

TEST(a_hung_actor_on_its_own_thread_ends_its_ask)
{
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    begin((belay_config){.workers = 1});
    belay_props props = {
        .receive = block_in_turn, .placement = BELAY_OWN_THREAD, .turn_timeout_ms = STUCK_MS};
    belay_err err =
        belay_ask(me, spawn(&props, NULL, 0), &(belay_msg){.type = GO}, PATIENCE_MS, NULL);
    REQUIRE(err == BELAY_EFAILED);
    sem_post(&released);
    end();
}
