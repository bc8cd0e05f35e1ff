/* The heap of alarms, against a search of all of them. */
#include "base/alarm_heap.h"
#include "support/suite.h"

enum { ALARMS = 64, STEPS = 100000 };

static belay__alarm alarms[ALARMS];
static uint64_t set_at[ALARMS]; /* the step; 0 while it is not set */

static belay__alarm *first(void)
{
    int best = -1;
    for (int i = 0; i < ALARMS; i++)
        if (set_at[i] && (best < 0 || alarms[i].due_ns < alarms[best].due_ns ||
                          (alarms[i].due_ns == alarms[best].due_ns && set_at[i] < set_at[best])))
            best = i;
    return best < 0 ? NULL : &alarms[best];
}

static void take_all_due(belay__alarm_heap *heap, uint64_t now_ns)
{
    uint64_t next_ns = 0;
    for (belay__alarm *alarm; (alarm = belay__alarm_heap_take(heap, now_ns, &next_ns));) {
        assert_ptr_equal(alarm, first());
        assert_true(alarm->due_ns <= now_ns);
        set_at[alarm - alarms] = 0;
    }
    const belay__alarm *next = first();
    assert_true(next ? now_ns < next_ns && next_ns <= next->due_ns : next_ns == BELAY__NEVER);
}

TEST(alarms_come_out_by_time_and_then_in_the_order_that_they_were_set)
{
    static belay__alarm_heap heap;
    uint64_t random = 1, now_ns = 0;
    for (uint64_t step = 1; step <= STEPS; step++) {
        size_t i = belay__random(&random) % ALARMS;
        belay__alarm_heap_remove(&alarms[i]);
        set_at[i] = belay__random(&random) % 4 ? step : 0;
        if (set_at[i]) {
            uint64_t delay_ns = belay__random(&random);
            alarms[i].due_ns =
                belay__later(now_ns + 1, delay_ns >> belay__random(&random) % 64) - 1;
            belay__alarm_heap_add(&heap, &alarms[i]);
        }
        if (step % 8 == 0) {
            uint64_t lapse_ns = belay__random(&random) >> 24;
            now_ns += lapse_ns >> belay__random(&random) % 48;
            take_all_due(&heap, now_ns);
        }
    }
}
