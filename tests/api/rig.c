#include "rig.h"

#include <inttypes.h>
#include <time.h>

enum { SEEDS = 24 };

belay_system *the_system;
belay_ctx *me;

static puppet myself;
static belay_config schedule;
static bool playing;

static void note_mail(const char *channel, const belay_event *event)
{
    char text[256];
    describe(event->msg, text, sizeof text);
    note(channel, "%s {%s}", name_of(event->actor), text);
}

static void on_event(void *user, const belay_event *event)
{
    (void)user;
    const char *name = name_of(event->actor);
    if (event->type == BELAY_EVENT_DEAD_LETTER)
        note_mail("dead", event);
    else if (event->type == BELAY_EVENT_QUARANTINED)
        note_mail("failed", event);
    else if (event->type == BELAY_EVENT_REFUSED)
        note_mail("refused", event);
    else if (event->type == BELAY_EVENT_DECIDED)
        note("decided", "%s: %s %s", name_of(event->supervisor),
             belay_decision_name(event->decision), name);
    else if (event->type == BELAY_EVENT_STUCK)
        note("stuck", "%s %s", name, event->msg && event->msg->type == SCRIPT ? "turn" : "hook");
    else if (event->type == BELAY_EVENT_BREAKER_OPEN)
        note("breaker", "open for %" PRIu64 " after %" PRIu64, event->delay_ms, event->count);
    else if (event->type == BELAY_EVENT_BREAKER_HALF_OPEN)
        note("breaker", "half-open");
    else if (event->type == BELAY_EVENT_BREAKER_CLOSED)
        note("breaker", "closed");
    else if (event->type == BELAY_EVENT_RESTART_LOOP)
        note("loop", "%s %" PRIu64 " %s", name, event->count, event->failure->kind);
}

static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)user;
    note("log", "%c %s: %s", "?DIWE"[level], path, text);
}

void destroy(void)
{
    belay_system_destroy(the_system);
    the_system = NULL;
}

void configure(belay_config config)
{
    destroy();
    trace_clear();
    roles_clear();
    config.seed = schedule.seed;
    config.workers = schedule.workers;
    config.allocate = gauge_allocate;
    config.on_log = on_log;
    config.on_event = config.on_event ? config.on_event : on_event;
    config.stuck_ms = config.stuck_ms ? config.stuck_ms : PATIENCE_MS;
    assert_ok(belay_system_create(&config, &the_system));
    assert_ok(belay_ctx_open(the_system, &me));
    myself = (puppet){.role = DEFINE("me", .ref = belay_self(me).id)};
    DEFINE("root", .ref = belay_system_root(the_system).id);
}

/* A failed story leaves its system behind, and the next one reports it. */
void play(test_body *body, uint64_t seed, uint32_t workers)
{
    if (playing)
        print_error("the story before failed with seed %" PRIu64 " on %" PRIu32 " workers\n",
                    schedule.seed, schedule.workers);
    destroy();
    playing = true;
    schedule = (belay_config){.seed = seed, .workers = workers};
    size_t bytes = gauge_bytes();
    configure((belay_config){0});
    body();
    destroy();
    /* An abandoned thread frees the system once its callback has returned. */
    for (int waited_ms = 0; gauge_bytes() != bytes && !seed && waited_ms < 10000; waited_ms++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    assert_int_equal(gauge_bytes(), bytes);
    playing = false;
}

void on_seeds(test_body *body)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        play(body, seed, 0);
}

void on_threads(test_body *body)
{
    size_t descriptors = gauge_descriptors();
    play(body, 0, 1);
    play(body, 0, 3);
    assert_int_equal(gauge_descriptors(), descriptors);
}

void on_all(test_body *body)
{
    on_seeds(body);
    on_threads(body);
}

role *spawn(role *part)
{
    act("spawn %s", part->name);
    settle();
    return part;
}

void act(const char *format, ...)
{
    char script[512];
    va_list values;
    va_start(values, format);
    vsnprintf(script, sizeof script, format, values);
    va_end(values);
    script_run(me, &myself, NULL, script);
}

void tell_each(const char *name, const char *const *scripts)
{
    for (; *scripts; scripts++)
        act("push %s {%s}", name, *scripts);
    settle();
}

static belay_err read_mail(uint64_t timeout_ms)
{
    const belay_msg *msg;
    belay_err err = belay_receive(me, timeout_ms, &msg);
    char text[256];
    if (!err) {
        describe(msg, text, sizeof text);
        note("me", "%s", text);
    }
    return err;
}

void settle(void)
{
    if (!the_system)
        return;
    assert_ok(belay_system_settle(the_system, PATIENCE_MS));
    while (read_mail(0) == BELAY_OK) {
    }
}

void advance(uint64_t ms)
{
    uint64_t until_ns = belay_now_ns(me) + ms * 1000000;
    for (uint64_t now_ns; (now_ns = belay_now_ns(me)) < until_ns;)
        if (read_mail((until_ns - now_ns + 999999) / 1000000) == BELAY_ESTOPPED)
            break;
    settle();
}

void await(const char *channel, const char *line)
{
    uint64_t until_ns = belay_now_ns(me) + PATIENCE_MS * UINT64_C(1000000);
    while (!trace_has(channel, line)) {
        if (belay_now_ns(me) > until_ns)
            fail_msg("no \"%s\" came from %s, only: %s", line, channel, trace_take(channel));
        read_mail(1);
    }
}

const char *heard(const char *channels)
{
    settle();
    return trace_take(channels);
}

static bool is_like(const char *text, const char *pattern)
{
    for (; *pattern && *pattern != '*'; pattern++, text++)
        if (*text != *pattern)
            return false;
    if (!*pattern)
        return !*text;
    while (!is_like(text, pattern + 1))
        if (!*text++)
            return false;
    return true;
}

void check_like(const char *text, const char *pattern, const char *file, int line)
{
    if (!is_like(text, pattern))
        _assert_string_equal(text, pattern, file, line);
}
