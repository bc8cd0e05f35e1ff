#include "ledger.h"

enum { RECORDS_MAX = 4093 };

static entry entries[ENTRIES_MAX];
static _Atomic uint32_t entry_count;
static record records[RECORDS_MAX];

static uint32_t entries_used(void)
{
    uint32_t count = entry_count;
    return count < ENTRIES_MAX ? count : ENTRIES_MAX;
}

void ledger_clear(void)
{
    memset(entries, 0, entries_used() * sizeof *entries);
    memset(records, 0, sizeof records);
    entry_count = 0;
}

bool ledger_open(belay_ref from, belay_ref to, uint32_t *id)
{
    *id = entry_count++;
    if (*id >= ENTRIES_MAX)
        return false;
    entries[*id].from = from;
    entries[*id].to = to;
    causes *known = &ledger_record(from)->causes;
    known->bits[*id / 64] |= UINT64_C(1) << *id % 64;
    entries[*id].causes = *known;
    return true;
}

entry *ledger_entry(uint32_t id)
{
    CHECK(id < entries_used());
    return &entries[id];
}

entry *ledger_entry_of(const belay_msg *msg)
{
    if (msg->type != WORK && msg->type != ANSWER)
        return NULL;
    CHECK(msg->size >= sizeof(payload));
    return ledger_entry(((const payload *)msg->data)->id);
}

record *ledger_record(belay_ref actor)
{
    for (uint64_t probe = 0;; probe++) {
        CHECK(probe < RECORDS_MAX);
        record *self = &records[(actor.id + probe) % RECORDS_MAX];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&self->ref, &found, actor.id) || found == actor.id)
            return self;
    }
}

static int endings(const entry *message)
{
    return message->handled + message->failed + message->dead;
}

/* Promises 4 and 5. */
void ledger_sight(entry *message, belay_ref receiver)
{
    CHECK(endings(message) == 0);
    CHECK(message->failed_turns <= world.retries || (world.starved && world.retries));
    if (message->sightings++ == 0) {
        message->receiver = receiver;
        message->first_seen = world.steps++;
    }
    CHECK(message->receiver.id == receiver.id);
    causes *known = &ledger_record(receiver)->causes;
    for (size_t i = 0; i < sizeof known->bits / sizeof *known->bits; i++)
        known->bits[i] |= message->causes.bits[i];
}

/* Promise 7. */
static void check_decision(const belay_event *event)
{
    int index = ledger_record(event->actor)->node - 1;
    bool wrapper = event->supervisor.id == event->actor.id;
    const belay_strategy *strategy = index < 0 ? NULL : strategy_over(index, wrapper);
    CHECK(event->supervisor.id && event->failure->kind[0] && event->decision);
    CHECK(ledger_record(event->actor)->undecided > 0);
    if (!strategy)
        return;
    int first = -1;
    for (int i = (int)strategy->rule_count; i-- > 0;)
        if (!strategy->rules[i].kind || belay_failure_is(event->failure, strategy->rules[i].kind))
            first = i;
    CHECK(event->rule == first);
    if (!strategy->decide)
        CHECK(event->chosen == (first < 0 ? BELAY_ESCALATE : strategy->rules[first].decision));
}

/* Promise 4: only the message that was running is blamed, and with its own cause. */
static void note_failed(entry *message, const belay_event *event)
{
    bool starved = belay_failure_is(event->failure, "memory");
    CHECK(message->failed_turns > 0 && message->receiver.id == event->actor.id);
    CHECK(starved || strcmp(event->failure->kind, message->kind) == 0);
    CHECK(world.starved || event->count == message->failed_turns);
    message->failed++;
}

/* Promise 3: mail is lost to nothing but a stop, or the end of an ask. */
static void note_dead(entry *message, const belay_event *event)
{
    const record *actor = ledger_record(event->actor);
    CHECK(event->reason && *event->reason);
    CHECK(!actor->node || actor->stopped || event->msg->type == ANSWER);
    message->dead++;
}

void ledger_on_event(void *user, const belay_event *event)
{
    (void)user;
    entry *message = event->msg && event->msg->data ? ledger_entry_of(event->msg) : NULL;
    switch (event->type) {
    case BELAY_EVENT_FAILED:
        ledger_record(event->actor)->undecided++;
        break;
    case BELAY_EVENT_DECIDED:
        check_decision(event);
        break;
    case BELAY_EVENT_RESUMED:
        CHECK(ledger_record(event->actor)->undecided-- > 0);
        break;
    case BELAY_EVENT_STOPPED:
        CHECK(!atomic_exchange(&ledger_record(event->actor)->stopped, true));
        CHECK(ledger_record(event->actor)->cleanups == 0);
        break;
    case BELAY_EVENT_QUARANTINED:
        if (message)
            note_failed(message, event);
        break;
    case BELAY_EVENT_DEAD_LETTER:
        if (message)
            note_dead(message, event);
        break;
    default:
        break;
    }
}

bool ledger_is_quiet(void)
{
    for (uint32_t id = 0; id < entries_used(); id++)
        if (entries[id].accepted && !endings(&entries[id]))
            return false;
    for (size_t i = 0; i < RECORDS_MAX; i++)
        if (records[i].requests)
            return false;
    return true;
}

/* Promise 1: no message overtakes one that was sent the same way before it or before its cause. */
static void check_order(const entry *later)
{
    for (uint32_t id = 0; &entries[id] != later; id++) {
        const entry *earlier = &entries[id];
        if (later->causes.bits[id / 64] >> id % 64 & 1 && earlier->sightings &&
            earlier->to.id == later->to.id && earlier->receiver.id == later->receiver.id)
            CHECK(earlier->first_seen < later->first_seen);
    }
}

void ledger_audit(void)
{
    for (uint32_t id = 0; id < entries_used(); id++)
        CHECK(endings(&entries[id]) == entries[id].accepted);
    for (size_t i = 0; i < RECORDS_MAX; i++)
        CHECK(!records[i].node || (records[i].stopped && !records[i].owed_stop));
    for (uint32_t id = 0; id < entries_used(); id++)
        if (entries[id].sightings)
            check_order(&entries[id]);
}
