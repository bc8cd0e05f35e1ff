/* Follows each message through the public calls. The host stamps a number into the upper bits of
 * the type as it sends, and takes it out again wherever the program gets to see the message. */
#include "sweep.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { TYPE_BITS = 8, MESSAGES_MAX = 4096, HANDLERS_MAX = 8 };

typedef struct entry {
    _Atomic bool accepted;
    _Atomic int handled, failed, dead;
    _Atomic bool ran_elsewhere;
    _Atomic bool blamed, written_off; /* for a failure with the outcome unknown */
} entry;

/* Handlers may run in other processes. */
static struct ledger {
    pid_t host;
    _Atomic uint32_t count;
    entry entries[MESSAGES_MAX];
    belay_receive_fn *_Atomic handlers[HANDLERS_MAX];
} * ledger;

static belay_system *living;
static belay_config given; /* by the program */
static _Thread_local entry *running;

void ledger_open(void)
{
    ledger = sweep_share(sizeof *ledger);
    ledger->host = getpid();
}

/* Only a rule with retries keeps such a message from being written off. */
static bool doubts_were_retried(void)
{
    for (uint32_t i = 1; i <= ledger->count; i++)
        if (ledger->entries[i].blamed && !ledger->entries[i].written_off)
            return true;
    return false;
}

void ledger_audit(bool must_have_mail)
{
    if (must_have_mail && !ledger->count && !stage_visit)
        sweep_fail("no message was seen");
    for (uint32_t i = 1; i <= ledger->count; i++) {
        const entry *e = &ledger->entries[i];
        int handled = e->handled, unhandled = e->failed + e->dead;
        /* A message with an unknown outcome may have run, once. */
        bool is_doubtful = e->ran_elsewhere && (e->written_off || doubts_were_retried());
        if (is_doubtful && handled && handled + unhandled > 1)
            handled--;
        if (handled + unhandled != e->accepted)
            sweep_fail("message %u was %s; handled: %d, failed: %d, dead letter: %d", i,
                       e->accepted ? "accepted" : "refused", e->handled, e->failed, e->dead);
    }
}

/* == Stamps == */

/* Entry 0 stands for the messages without a stamp. */
static entry *entry_of(uint32_t type)
{
    return &ledger->entries[type < BELAY_RESERVED ? type >> TYPE_BITS : 0];
}

/* Gives no second stamp, since the library makes public calls too. */
static entry *stamp(uint32_t *type)
{
    if (*type >> TYPE_BITS || getpid() != ledger->host)
        return &ledger->entries[0];
    uint32_t number = ++ledger->count;
    if (number == MESSAGES_MAX)
        sweep_fail("there are too many messages");
    *type |= number << TYPE_BITS;
    return entry_of(*type);
}

static belay_err enter(entry *e, belay_err err)
{
    e->accepted = !err;
    return err;
}

static belay_msg unstamped(const belay_msg *msg)
{
    belay_msg plain = *msg;
    if (plain.type < BELAY_RESERVED)
        plain.type &= (1U << TYPE_BITS) - 1;
    return plain;
}

static void check_answered(belay_err err)
{
    if (err == BELAY_ETIMEOUT || err == BELAY_EDEADLOCK)
        sweep_fail("an ask got neither a reply nor its cause");
}

static belay_msg take(const belay_msg *msg)
{
    if (msg->type == BELAY_NO_REPLY)
        check_answered(((const belay_no_reply *)msg->data)->error);
    running = entry_of(msg->type);
    running->handled++;
    running->ran_elsewhere = getpid() != ledger->host;
    return unstamped(msg);
}

/* == Sending == */

WRAP(belay_err, belay_send, belay_ctx *ctx, belay_ref to, uint32_t type, const void *data,
     size_t size)
{
    entry *e = stamp(&type);
    return enter(e, REAL(belay_send)(ctx, to, type, data, size));
}

WRAP(belay_err, belay_reply, belay_ctx *ctx, uint32_t type, const void *data, size_t size)
{
    entry *e = stamp(&type);
    return enter(e, REAL(belay_reply)(ctx, type, data, size));
}

WRAP(belay_err, belay_post, belay_ctx *ctx, belay_ref to, const belay_msg *msg, unsigned flags)
{
    belay_msg copy = *msg;
    entry *e = stamp(&copy.type);
    return enter(e, REAL(belay_post)(ctx, to, &copy, flags));
}

WRAP(belay_err, belay_request, belay_ctx *ctx, belay_ref to, const belay_msg *request,
     uint64_t timeout_ms)
{
    (void)timeout_ms;
    belay_msg copy = *request;
    entry *e = stamp(&copy.type);
    return enter(e, REAL(belay_request)(ctx, to, &copy, PATIENCE_MS));
}

WRAP(belay_err, belay_ask, belay_ctx *ctx, belay_ref to, const belay_msg *request,
     uint64_t timeout_ms, const belay_msg **reply)
{
    (void)timeout_ms;
    static belay_msg answer;
    belay_msg copy = *request;
    entry *e = stamp(&copy.type);
    belay_err err = REAL(belay_ask)(ctx, to, &copy, PATIENCE_MS, reply);
    check_answered(err);
    e->accepted = err != BELAY_ENOMEM;
    if (!err) {
        answer = take(*reply);
        *reply = &answer;
    }
    return err;
}

/* == Handling == */

#define HANDLER(n)                                                                                 \
    static void handler_##n(belay_ctx *ctx, void *state, const belay_msg *msg)                     \
    {                                                                                              \
        belay_msg plain = take(msg);                                                               \
        ledger->handlers[n](ctx, state, &plain);                                                   \
    }
HANDLER(0)
HANDLER(1)
HANDLER(2)
HANDLER(3)
HANDLER(4)
HANDLER(5)
HANDLER(6)
HANDLER(7)

static belay_receive_fn *watched(belay_receive_fn *receive)
{
    static belay_receive_fn *const handlers[HANDLERS_MAX] = {
        handler_0, handler_1, handler_2, handler_3, handler_4, handler_5, handler_6, handler_7};
    for (int i = 0; i < HANDLERS_MAX; i++) {
        belay_receive_fn *found = NULL;
        if (!receive || receive == handlers[i])
            return receive;
        if (atomic_compare_exchange_strong(&ledger->handlers[i], &found, receive) ||
            found == receive)
            return handlers[i];
    }
    sweep_fail("there are too many handlers");
}

belay_props ledger_watch(const belay_props *props)
{
    belay_props copy = *props;
    copy.receive = watched(props->receive);
    return copy;
}

WRAP(belay_err, belay_spawn_sized, uint64_t layout, belay_ctx *ctx, const belay_props *props,
     const char *name, const void *args, size_t args_size, belay_ref *ref)
{
    belay_props copy = ledger_watch(props);
    return REAL(belay_spawn_sized)(layout, ctx, &copy, name, args, args_size, ref);
}

WRAP(belay_err, belay_become, belay_ctx *ctx, belay_receive_fn *receive)
{
    return REAL(belay_become)(ctx, watched(receive));
}

WRAP(belay_err, belay_stash, belay_ctx *ctx)
{
    belay_err err = REAL(belay_stash)(ctx);
    running->handled -= !err;
    return err;
}

static void note_doubt(entry *e, const belay_event *event)
{
    bool is_unknown = strstr(event->failure->text, "outcome unknown");
    /* Without memory for the report, every failure reads like this. */
    bool is_untold = strcmp(event->failure->text, "out of memory") == 0;
    e->blamed |= event->type == BELAY_EVENT_FAILED && is_unknown;
    e->written_off |= event->type == BELAY_EVENT_QUARANTINED && (is_unknown || is_untold);
}

static void on_event(void *user, const belay_event *event)
{
    belay_event copy = *event;
    belay_msg plain;
    if (event->msg) {
        entry *e = entry_of(event->msg->type);
        e->handled -= event->type == BELAY_EVENT_FAILED && e->handled > 0;
        e->failed += event->type == BELAY_EVENT_QUARANTINED;
        e->dead += event->type == BELAY_EVENT_DEAD_LETTER;
        if (event->failure)
            note_doubt(e, event);
        plain = unstamped(event->msg);
        copy.msg = &plain;
    }
    if (given.on_event)
        given.on_event(user, &copy);
}

/* == The outside context == */

/* What the program waits for may have failed, so after a failure it waits only briefly. */
WRAP(belay_err, belay_receive, belay_ctx *ctx, uint64_t timeout_ms, const belay_msg **msg)
{
    enum { GLANCE_MS = 2, GLANCES_MAX = 50 };
    static belay_msg plain;
    bool is_brief = given.seed || !timeout_ms;
    if (!is_brief && timeout_ms == BELAY_FOREVER && stage_visit) {
        belay_system_settle(living, PATIENCE_MS);
        stage_visit();
        is_brief = true;
    }
    belay_err err = REAL(belay_receive)(ctx, is_brief ? timeout_ms : 0, msg);
    for (int glances = is_brief ? 0 : GLANCES_MAX; err == BELAY_ETIMEOUT && glances;) {
        if (heap_has_failed())
            glances = belay_system_settle(living, GLANCE_MS) ? glances - 1 : 0;
        err = REAL(belay_receive)(ctx, GLANCE_MS, msg);
    }
    if (!err) {
        plain = take(*msg);
        *msg = &plain;
    }
    return err;
}

/* == The system == */

WRAP(belay_err, belay_system_create_sized, uint64_t layout, const belay_config *config,
     belay_system **system)
{
    given = config ? *config : (belay_config){0};
    belay_config own = given;
    own.on_event = on_event;
    own.workers = own.workers ? own.workers : 2; /* the same count on any machine */
    belay_err err = REAL(belay_system_create_sized)(layout, &own, system);
    living = err ? NULL : *system;
    return err;
}

WRAP(void, belay_system_destroy, belay_system *system)
{
    living = NULL;
    REAL(belay_system_destroy)(system);
}

void ledger_close(void)
{
    __wrap_belay_system_destroy(living);
}
