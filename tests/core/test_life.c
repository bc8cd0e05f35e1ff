/* The lifecycle: every event in every state that can be reached, and every verdict of every scope
 * on top of that. */
#include "rules/life.h"
#include "support/suite.h"

enum { EVENTS = BELAY__ON_ABANDONED + 1, PHASES = BELAY__DEAD + 1, STATES_MAX = PHASES * 8 };
enum {
    WAITS = BELAY__DO_START | BELAY__DO_STOP_HOOK | BELAY__DO_CLEAR_CHILDREN |
            BELAY__DO_STOP_CHILDREN | BELAY__DO_BACK_OFF
};

static belay__life states[STATES_MAX];

static bool same(belay__life a, belay__life b)
{
    return a.phase == b.phase && a.started == b.started && a.awaiting == b.awaiting &&
           a.suspended == b.suspended;
}

/* Fills in `states`, and returns how many there are. */
static size_t explore(void)
{
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        for (int event = 0; event < EVENTS; event++) {
            belay__life life = states[i];
            belay__life_step(&life, (belay__life_event)event);
            size_t known = 0;
            while (known < count && !same(states[known], life))
                known++;
            states[known] = life;
            count += known == count;
        }
    }
    return count;
}

TEST(each_event_leads_where_the_table_says)
{
    /* A row for each phase and a column for each event, in their order. A digit is the next phase,
     * and '.' stays. Resume is for one that awaits a verdict. */
    static const char table[PHASES][EVENTS + 1] = {
        [BELAY__NEW] = ".1..........7",       [BELAY__STARTING] = "..23........7",
        [BELAY__RUNNING] = ".......447..7",   [BELAY__UNSTARTED] = "......5557..7",
        [BELAY__RETIRING] = "..5.........7",  [BELAY__CLEARING] = ".........76.7",
        [BELAY__BACKOFF] = ".........7.17",   [BELAY__STOPPING] = "..........8..",
        [BELAY__FINISHING] = "..9.........7", [BELAY__DEAD] = "............7",
    };
    unsigned phases_seen = 0;
    for (size_t i = 0, count = explore(); i < count; i++) {
        phases_seen |= 1U << states[i].phase;
        for (int event = 0; event < EVENTS; event++) {
            belay__life life = states[i];
            char next = table[life.phase][event];
            if (event == BELAY__ON_RESUME && !life.awaiting)
                next = '.';
            if (next == '8' && !life.started)
                next = '9';
            belay__life_step(&life, (belay__life_event)event);
            assert_int_equal(life.phase, next == '.' ? states[i].phase : next - '0');
        }
    }
    assert_int_equal(phases_seen, (1U << PHASES) - 1);
}

static void check_step(belay__life before, belay__life_event event)
{
    belay__life after = before;
    unsigned commands = belay__life_step(&after, event), waits = commands & WAITS;
    bool entered = after.phase != before.phase;
    assert_int_equal(waits & (waits - 1), 0);
    assert_int_equal(!!(commands & BELAY__DO_START), entered && after.phase == BELAY__STARTING);
    assert_int_equal(!!(commands & BELAY__DO_DIE), entered && after.phase == BELAY__DEAD);
    assert_int_equal(!!(commands & BELAY__DO_END_INSTANCE),
                     entered && (after.phase == BELAY__BACKOFF || after.phase == BELAY__DEAD));
    assert_int_equal(!!(commands & BELAY__DO_STOP_HOOK),
                     before.started && !after.started && event != BELAY__ON_ABANDONED);
    assert_int_equal(!!(commands & BELAY__DO_REPORT), after.awaiting && !before.awaiting);
    assert_int_equal(!!(commands & BELAY__DO_RESTART_SURVIVORS), after.started && !before.started);
    assert_int_equal(!!(commands & BELAY__DO_RESUME), event == BELAY__ON_RESUME &&
                                                          before.awaiting &&
                                                          before.phase == BELAY__RUNNING);
    if (belay__life_is_active(after) && !belay__life_is_active(before))
        assert_true(commands & BELAY__DO_UNSUSPEND_CHILDREN);
    if (commands & BELAY__DO_UNSUSPEND_CHILDREN)
        assert_true(belay__life_is_active(after));
    if (belay__life_is_active(before) && !belay__life_is_active(after))
        assert_true(commands &
                    (BELAY__DO_SUSPEND_CHILDREN | BELAY__DO_REPORT | BELAY__DO_STOP_CHILDREN));
    if (before.awaiting && !after.awaiting)
        assert_true(event == BELAY__ON_RESUME || event == BELAY__ON_RESTART);
}

TEST(each_step_gives_the_commands_that_its_change_needs)
{
    for (size_t i = 0, count = explore(); i < count; i++)
        for (int event = 0; event < EVENTS; event++)
            check_step(states[i], (belay__life_event)event);
}

typedef struct outcome {
    belay__life life;
    unsigned starts, stop_hooks;
} outcome;

static void apply(outcome *run, belay__life_event event)
{
    unsigned commands = belay__life_step(&run->life, event);
    run->starts += !!(commands & BELAY__DO_START);
    run->stop_hooks += !!(commands & BELAY__DO_STOP_HOOK);
}

/* Lets whatever is under way succeed, up to a backoff or through it. */
static void complete(outcome *run, bool through_backoff)
{
    static const belay__life_event awaited[PHASES] = {
        [BELAY__NEW] = BELAY__ON_BIRTH,
        [BELAY__STARTING] = BELAY__ON_HOOK_DONE,
        [BELAY__RETIRING] = BELAY__ON_HOOK_DONE,
        [BELAY__CLEARING] = BELAY__ON_CHILDREN_GONE,
        [BELAY__BACKOFF] = BELAY__ON_BACKOFF_OVER,
        [BELAY__STOPPING] = BELAY__ON_CHILDREN_GONE,
        [BELAY__FINISHING] = BELAY__ON_HOOK_DONE,
    };
    while (awaited[run->life.phase] && (through_backoff || run->life.phase != BELAY__BACKOFF))
        apply(run, awaited[run->life.phase]);
}

/* What a verdict asks of a child that is `age` places younger than the one which failed. */
static belay__life_event directive_for(belay_decision decision, belay_scope scope, int age)
{
    bool in_scope = scope == BELAY_ALL_FOR_ONE || (scope == BELAY_REST_FOR_ONE && age > 0);
    if (decision == BELAY_ESCALATE)
        return BELAY__ON_SUSPEND;
    if (age && (!in_scope || decision == BELAY_RESUME))
        return BELAY__ON_NOTHING;
    if (decision == BELAY_RESUME || decision == BELAY_STOP)
        return decision == BELAY_STOP ? BELAY__ON_STOP : BELAY__ON_RESUME;
    return age ? BELAY__ON_RESTART_ALONG : BELAY__ON_RESTART;
}

static void check_directive(belay__life state, belay__life_event directive)
{
    outcome run = {.life = state};
    complete(&run, false);
    belay__life before = run.life;
    run.starts = run.stop_hooks = 0;
    apply(&run, directive);
    complete(&run, true);

    bool restarts = directive == BELAY__ON_RESTART || directive == BELAY__ON_RESTART_ALONG;
    bool answers = directive == BELAY__ON_RESTART || directive == BELAY__ON_RESUME;
    if (state.phase >= BELAY__STOPPING || directive == BELAY__ON_STOP) {
        assert_int_equal(run.life.phase, BELAY__DEAD);
        assert_int_equal(run.starts, 0);
        assert_int_equal(run.stop_hooks, before.started);
        return;
    }
    assert_int_equal(run.stop_hooks, restarts && before.started);
    assert_int_equal(run.starts, restarts || before.phase == BELAY__BACKOFF ||
                                     (answers && before.phase == BELAY__UNSTARTED));
    assert_int_equal(run.life.awaiting, before.awaiting && !answers);
    assert_int_equal(belay__life_is_active(run.life),
                     !run.life.awaiting && !before.suspended && directive != BELAY__ON_SUSPEND);
}

TEST(every_decision_in_every_scope_ends_rightly_from_every_state)
{
    for (size_t i = 0, count = explore(); i < count; i++)
        for (belay_decision decision = BELAY_RESUME; decision <= BELAY_REPLACE; decision++)
            for (belay_scope scope = BELAY_ONE_FOR_ONE; scope <= BELAY_REST_FOR_ONE; scope++)
                for (int age = -1; age <= 1; age++)
                    check_directive(states[i], directive_for(decision, scope, age));
}
