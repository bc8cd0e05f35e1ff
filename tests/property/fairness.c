#include "fairness.h"

#include "world.h"

/* A round of the run queue gives each hog a quantum, which is some thousand simulated turns. */
enum { HOGS_MAX = 4, WARM_UP_MAX = 300, TURNS_PER_HOG_MAX = 10000 };

enum { SPIN = 100, PROBE };

typedef enum habit { SELF_SENDER, FLOODER, RALLY, SPAWNER, FAILER, HABITS } habit;

static struct {
    belay_ref parent, asker;
    habit habits[HOGS_MAX];
    unsigned hog_count;
    uint64_t turns, probe_turn;
    bool is_over;
} trial;

/* Counts a hog's turn, and returns whether the hog is to go on. */
static bool hog_turn(belay_ctx *ctx)
{
    if (trial.is_over)
        return false;
    if (++trial.turns == trial.probe_turn)
        CHECK(!belay_send(ctx, trial.parent, PROBE, NULL, 0));
    CHECK(trial.turns < trial.probe_turn + (uint64_t)TURNS_PER_HOG_MAX * trial.hog_count);
    return true;
}

static void spin(belay_ctx *ctx, belay_ref to)
{
    CHECK(!belay_send(ctx, to, SPIN, NULL, 0));
}

static void answer(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (hog_turn(ctx))
        spin(ctx, msg->sender);
}

static void stop_at_once(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    (void)args;
    spin(ctx, belay_parent(ctx));
    belay_stop(ctx, belay_self(ctx));
}

static void hog_start(belay_ctx *ctx, void *state, const void *args)
{
    static const belay_props partner = {.receive = answer};
    belay_ref to = belay_self(ctx);
    *(habit *)state = *(const habit *)args;
    if (*(habit *)state == RALLY)
        CHECK(!belay_spawn(ctx, &partner, NULL, NULL, 0, &to));
    spin(ctx, to);
}

static void hog_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    static const belay_props mayfly = {.start = stop_at_once};
    habit mine = *(habit *)state;
    if (!hog_turn(ctx))
        return;
    if (mine == FAILER) {
        belay_fail(ctx, "hog", "on purpose");
    } else if (mine == SPAWNER) {
        CHECK(!belay_spawn(ctx, &mayfly, NULL, NULL, 0, NULL));
    } else {
        spin(ctx, msg->sender);
        if (mine == FLOODER)
            spin(ctx, msg->sender);
    }
}

static void parent_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    static const belay_props hog = {
        .start = hog_start, .receive = hog_receive, .state_size = sizeof(habit)};
    (void)state;
    if (msg->type == PROBE) {
        trial.is_over = true;
        spin(ctx, trial.asker);
        belay_stop(ctx, belay_self(ctx));
        return;
    }
    trial.asker = msg->sender;
    for (unsigned i = 0; i < trial.hog_count; i++)
        CHECK(!belay_spawn(ctx, &hog, NULL, &trial.habits[i], sizeof(habit), NULL));
}

void check_fairness(belay_ctx *ctx, uint64_t *random)
{
    static const belay_rule restart = {.decision = BELAY_RESTART};
    static const belay_strategy strategy = {.rules = &restart, .rule_count = 1};
    static const belay_props parent = {.receive = parent_receive, .strategy = &strategy};
    memset(&trial, 0, sizeof trial);
    trial.probe_turn = 1 + below(random, WARM_UP_MAX);
    trial.hog_count = 1 + below(random, HOGS_MAX);
    for (unsigned i = 0; i < trial.hog_count; i++)
        trial.habits[i] = (habit)below(random, HABITS);
    CHECK(!belay_spawn(ctx, &parent, NULL, NULL, 0, &trial.parent));
    CHECK(!belay_ask(ctx, trial.parent, &(belay_msg){.type = SPIN}, BELAY_FOREVER, NULL));
}
