#include "rig.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct order {
    act_fn *act;
    int64_t arg;
} order;

static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;
static char log_text[1 << 16];

static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)user, (void)level;
    pthread_mutex_lock(&log_mutex);
    size_t size = strlen(log_text);
    snprintf(log_text + size, sizeof log_text - size, "%s: %s\n", path, text);
    pthread_mutex_unlock(&log_mutex);
}

const char *rig_log(void)
{
    static char copy[sizeof log_text];
    pthread_mutex_lock(&log_mutex);
    memcpy(copy, log_text, sizeof copy);
    pthread_mutex_unlock(&log_mutex);
    return copy;
}

const char *rig_settled_log(rig *t)
{
    assert_ok(belay_system_settle(t->system, BELAY_FOREVER));
    return rig_log();
}

static void on_event(void *user, const belay_event *event)
{
    rig *t = user;
    t->failures += event->type == BELAY_EVENT_FAILED;
    t->dead_letters += event->type == BELAY_EVENT_DEAD_LETTER;
}

static void *allocate(void *user, void *block, size_t size)
{
    const rig *t = user;
    if (size == 0)
        free(block);
    bool is_refused = size - UNAFFORDABLE_BYTES < 100 && t->is_open;
    return size == 0 || is_refused ? NULL : realloc(block, size);
}

static int open_with(void **state, uint64_t seed)
{
    static rig t;
    t = (rig){0};
    *log_text = '\0';
    belay_config config = {.workers = 2,
                           .seed = seed,
                           .user = &t,
                           .on_event = on_event,
                           .on_log = on_log,
                           .allocate = allocate};
    assert_ok(belay_system_create(&config, &t.system));
    assert_ok(belay_ctx_open(t.system, &t.ctx));
    t.probe = belay_self(t.ctx);
    t.is_open = true;
    *state = &t;
    return 0;
}

int rig_open(void **state)
{
    return open_with(state, 0);
}

int rig_open_seeded(void **state)
{
    return open_with(state, 1);
}

int rig_close(void **state)
{
    belay_system_destroy(((rig *)*state)->system);
    return 0;
}

/* == The actor == */

static void puppet_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)ctx;
    ((puppet *)state)->probe = *(const belay_ref *)args;
}

void puppet_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const order *o = msg->data;
    if (msg->type == DO)
        o->act(ctx, state, o->arg);
    else
        say(ctx, state, msg->tag ? (int64_t)msg->tag : msg->type);
}

void say(belay_ctx *ctx, const puppet *self, int64_t number)
{
    belay_send(ctx, self->probe, NUMBER, &number, sizeof number);
}

void act_say(belay_ctx *ctx, puppet *self, int64_t arg)
{
    say(ctx, self, arg);
}

void act_count(belay_ctx *ctx, puppet *self, int64_t arg)
{
    say(ctx, self, self->count += arg);
}

void act_say_pid(belay_ctx *ctx, puppet *self, int64_t arg)
{
    (void)arg;
    say(ctx, self, getpid());
}

__attribute__((no_sanitize("undefined", "thread"))) void act_segfault(belay_ctx *ctx, puppet *self,
                                                                      int64_t arg)
{
    (void)ctx, (void)self;
    *(volatile int *)(uintptr_t)arg = 1;
}

void act_hang(belay_ctx *ctx, puppet *self, int64_t arg)
{
    act_say_pid(ctx, self, arg);
    for (;;)
        pause();
}

void act_fail(belay_ctx *ctx, puppet *self, int64_t arg)
{
    self->count += arg;
    belay_throw(ctx, "test.thrown", "at %d", (int)self->count);
}

belay_props rig_props(rig *t, belay_props props)
{
    props.start = props.start ? props.start : puppet_start;
    props.receive = props.receive ? props.receive : puppet_receive;
    props.placement = props.placement ? props.placement : BELAY_OWN_PROCESS;
    props.state_size = sizeof(puppet);
    props.quarantine = t->probe;
    return props;
}

belay_ref rig_spawn(rig *t, belay_props props)
{
    props = rig_props(t, props);
    belay_ref actor = {0};
    assert_ok(belay_spawn(t->ctx, &props, NULL, &t->probe, sizeof t->probe, &actor));
    return actor;
}

static const belay_rule resume[] = {{.decision = BELAY_RESUME}};
static const belay_rule restart[] = {{.decision = BELAY_RESTART}};
const belay_strategy rig_resume = {BELAY_RULES(resume)}, rig_restart = {BELAY_RULES(restart)};

/* == The probe == */

void rig_do(rig *t, belay_ref actor, act_fn *act, int64_t arg)
{
    assert_ok(belay_send(t->ctx, actor, DO, &(order){act, arg}, sizeof(order)));
}

const belay_msg *rig_expect(rig *t, uint32_t type)
{
    const belay_msg *msg = NULL;
    assert_ok(belay_receive(t->ctx, PATIENCE_MS, &msg));
    if (msg->type != type)
        print_error("%s", rig_log());
    assert_int_equal(msg->type, type);
    return msg;
}

int64_t rig_number(rig *t)
{
    return *(const int64_t *)rig_expect(t, NUMBER)->data;
}

int64_t rig_call(rig *t, belay_ref actor, act_fn *act, int64_t arg)
{
    rig_do(t, actor, act, arg);
    return rig_number(t);
}

belay_failure rig_failure(rig *t, const char *kind)
{
    const belay_quarantined *record = rig_expect(t, BELAY_QUARANTINED)->data;
    assert_string_equal(belay_failure_is(&record->cause, kind) ? kind : record->cause.kind, kind);
    return record->cause;
}

void rig_expect_silence(rig *t)
{
    const belay_msg *msg;
    assert_ok(belay_system_settle(t->system, PATIENCE_MS));
    assert_int_equal(belay_receive(t->ctx, 0, &msg), BELAY_ETIMEOUT);
}

void rig_stop(rig *t, belay_ref actor)
{
    assert_ok(belay_watch(t->ctx, actor, 0));
    assert_ok(belay_stop(t->ctx, actor));
    rig_expect(t, BELAY_TERMINATED);
}

/* == Processes == */

bool process_exists(int64_t pid)
{
    return kill((pid_t)pid, 0) == 0;
}

int descriptor_count(int64_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *folder = opendir(path);
    if (!folder)
        return -1;
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int host_descriptor_count(void)
{
    enum { LOOKED_AT = 256, PER_POLLER = 2 };
    int count = descriptor_count(getpid());
    for (int fd = 0; fd < LOOKED_AT; fd++) {
        char path[32], target[64] = "";
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "eventpoll"))
            count -= PER_POLLER;
    }
    return count;
}

long process_status(int64_t pid, const char *field)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", (int)pid);
    FILE *file = fopen(line, "re");
    long value = -1;
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0)
            value = strtol(line + strlen(field), NULL, 10);
    if (file)
        fclose(file);
    return value;
}

static bool is_asleep(int64_t pid)
{
    char path[32], state = 0;
    (void)snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_int_equal(fscanf(file, "%*s %*s %c", &state), 1);
    fclose(file);
    return state == 'S';
}

int server_descriptor_count(int64_t pid)
{
    assert_eventually(is_asleep(pid));
    return descriptor_count(pid);
}
