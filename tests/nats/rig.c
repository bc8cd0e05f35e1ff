/* See rig.h. NATS_WORKER is the path of the program in worker.c. */
#include "rig.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

int rig_setup(void **state)
{
    rig *t = *state = calloc(1, sizeof *t);
    t->ledger_fd = memfd_create("ledger", 0);
    if (t->ledger_fd < 0 || ftruncate(t->ledger_fd, NUMBERS) < 0)
        return -1;
    ledger_map(t->ledger_fd);
    return 0;
}

int rig_teardown(void **state)
{
    rig *t = *state;
    for (size_t i = 0; i < COUNT(t->nodes); i++)
        node_destroy(&t->nodes[i]);
    for (size_t i = 0; i < COUNT(t->workers); i++)
        if (t->workers[i])
            child_end(t->workers[i], SIGKILL);
    for (size_t i = 0; i < COUNT(t->servers); i++)
        server_kill(&t->servers[i]);
    munmap((void *)ledger, NUMBERS);
    close(t->ledger_fd);
    free(t);
    return 0;
}

void rig_pause(void)
{
    usleep(5000);
}

const char *rig_url(rig *t)
{
    if (!t->servers[0].port)
        server_start(&t->servers[0], "");
    return t->servers[0].url;
}

static pid_t *worker_slot(rig *t, pid_t worker)
{
    size_t i = 0;
    while (i + 1 < COUNT(t->workers) && t->workers[i] != worker)
        i++;
    assert_int_equal(t->workers[i], worker);
    return &t->workers[i];
}

pid_t rig_worker(rig *t, const char *url, unsigned lost_ms)
{
    char lost[16], fd[16], line[16];
    snprintf(lost, sizeof lost, "%u", lost_ms);
    snprintf(fd, sizeof fd, "%d", t->ledger_fd);
    int output;
    pid_t *worker = worker_slot(t, 0);
    *worker = child_start((const char *[]){NATS_WORKER, url, lost, fd, NULL}, &output);
    child_read_line(output, line, sizeof line);
    close(output);
    assert_string_equal(line, "ready");
    return *worker;
}

int rig_end_worker(rig *t, pid_t worker, int signo)
{
    *worker_slot(t, worker) = 0;
    return child_end(worker, signo);
}

static void on_log(void *user, belay_level level, const char *path, const char *text)
{
    (void)level, (void)path;
    node *n = user;
    pthread_mutex_lock(&n->log_lock);
    size_t length = strlen(n->log);
    snprintf(n->log + length, sizeof n->log - length, "%s\n", text);
    pthread_mutex_unlock(&n->log_lock);
}

static void on_event(void *user, const belay_event *event)
{
    if (event->type == BELAY_EVENT_DEAD_LETTER)
        ((node *)user)->dead_letters++;
}

node *rig_system(rig *t)
{
    node *n = &t->nodes[t->nodes[0].system != NULL];
    assert_null(n->system);
    *n = (node){.log_lock = PTHREAD_MUTEX_INITIALIZER};
    belay_config config = {.workers = 2, .user = n, .on_log = on_log, .on_event = on_event};
    assert_ok(belay_system_create(&config, &n->system));
    assert_ok(belay_ctx_open(n->system, &n->ctx));
    n->self = belay_self(n->ctx);
    return n;
}

node *rig_node(rig *t, belay_nats_options options)
{
    options.url = options.url ? options.url : rig_url(t);
    options.lost_ms = options.lost_ms ? options.lost_ms : NEVER_LOST_MS;
    node *n = rig_system(t);
    assert_ok(belay_nats_attach(n->system, &options, &n->nats));
    return n;
}

void node_destroy(node *n)
{
    belay_system_destroy(n->system);
    n->system = NULL;
}

belay_nats_counters node_counters(node *n)
{
    belay_nats_counters counters;
    assert_int_equal(belay_nats_read_counters(n->nats, &counters), BELAY_OK);
    return counters;
}

bool node_logged(node *n, const char *text)
{
    pthread_mutex_lock(&n->log_lock);
    bool found = strstr(n->log, text);
    pthread_mutex_unlock(&n->log_lock);
    return found;
}

belay_ref place(node *n, const char *name, belay_props props)
{
    props.placement = BELAY_OTHER_NODE;
    props.remote_name = name;
    belay_ref ref;
    assert_ok(belay_spawn(n->ctx, &props, NULL, NULL, 0, &ref));
    return ref;
}

belay_err ask(node *n, belay_ref to, uint32_t type, const char *text, const belay_msg **reply)
{
    belay_msg request = {.type = type, .data = text, .size = text ? (uint32_t)strlen(text) + 1 : 0};
    return belay_ask(n->ctx, to, &request, PATIENCE_MS, reply);
}

status ask_status(node *n, belay_ref to)
{
    const belay_msg *reply = NULL;
    assert_ok(ask(n, to, STATUS, NULL, &reply));
    return *(const status *)reply->data;
}

const belay_msg *expect(node *n, uint32_t type)
{
    const belay_msg *msg = NULL;
    assert_ok(belay_receive(n->ctx, PATIENCE_MS, &msg));
    assert_int_equal(msg->type, type);
    return msg;
}

const belay_failure *await_stop(node *n, belay_ref actor)
{
    assert_ok(belay_watch(n->ctx, actor, 0));
    const belay_msg *notice = expect(n, BELAY_TERMINATED);
    assert_int_equal(notice->sender.id, actor.id);
    return notice->size ? notice->data : NULL;
}

void send_numbers(node *n, belay_ref actor, uint32_t from, uint32_t to)
{
    for (uint32_t number = from; number < to; number++)
        assert_ok(belay_send(n->ctx, actor, NUMBER, &number, sizeof number));
}

void expect_receipts(node *n, uint32_t from, uint32_t to)
{
    for (uint32_t number = from; number < to; number++) {
        assert_int_equal(((const receipt *)expect(n, NUMBER)->data)->number, number);
        assert_int_equal(ledger[number], 1);
    }
}

void echo_large(node *n, belay_ref actor, size_t size)
{
    belay_buffer *buffer = belay_buffer_create(n->ctx, BELAY_INSTANCE, size);
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)buffer->data)[i] = (unsigned char)(i % 251);
    belay_msg request = {.type = ECHO, .data = buffer->data, .size = 1 << 20, .buffer = buffer};
    const belay_msg *reply = NULL;
    assert_ok(belay_ask(n->ctx, actor, &request, PATIENCE_MS, &reply));
    assert_int_equal(reply->size, request.size);
    assert_int_equal(reply->buffer->size, size);
    assert_true(memcmp(reply->data, request.data, request.size) == 0);
    assert_true(memcmp(reply->buffer->data, buffer->data, size) == 0);
    belay_free(n->ctx, buffer);
}
