#include "worker/alarm.h"

/* `next_alarm_ns` is left alone: one idle wake-up is cheaper than finding the next alarm. */
void belay__alarm_cancel(belay_system *system, belay__alarm *alarm)
{
    if (!alarm->worker)
        return;
    belay__worker *worker = belay__worker_at(system, alarm->worker);
    belay__lock_take_as(&worker->alarms_lock, BELAY__RANK_ALARMS);
    belay__alarm_heap_remove(alarm);
    belay__lock_drop(&worker->alarms_lock);
    alarm->worker = 0;
}

void belay__alarm_set_on(belay_system *system, unsigned number, belay__alarm *alarm,
                         uint64_t due_ns)
{
    if (alarm->worker != number || due_ns == BELAY__NEVER)
        belay__alarm_cancel(system, alarm);
    if (due_ns == BELAY__NEVER)
        return;

    belay__worker *worker = belay__worker_at(system, number);
    belay__lock_take_as(&worker->alarms_lock, BELAY__RANK_ALARMS);
    belay__alarm_heap_remove(alarm);
    alarm->due_ns = due_ns;
    alarm->worker = (uint8_t)number;
    belay__alarm_heap_add(&worker->alarms, alarm);
    bool is_first = due_ns < belay__load_relaxed(worker->next_alarm_ns);
    if (is_first) /* Sequentially consistent: see belay__worker_wake. */
        worker->next_alarm_ns = due_ns;
    belay__lock_drop(&worker->alarms_lock);
    if (is_first)
        belay__worker_wake(system, worker);
}

void belay__alarms_fire(belay__runner *r, belay__worker *worker, uint64_t now_ns)
{
    enum { PER_LOCK = 1024 };
    if (belay__load_relaxed(worker->next_alarm_ns) > now_ns)
        return;
    BELAY__ASSERT(!r->outbox.envelopes.last);
    uint64_t next_ns = now_ns;
    belay__lock_take_as(&worker->alarms_lock, BELAY__RANK_ALARMS);
    for (unsigned fired = 0; fired < PER_LOCK; fired++) {
        belay__alarm *alarm = belay__alarm_heap_take(&worker->alarms, now_ns, &next_ns);
        if (!alarm)
            break;
        alarm->fire(r, alarm);
    }
    belay__store_relaxed(worker->next_alarm_ns, next_ns);
    belay__lock_drop(&worker->alarms_lock);
}
