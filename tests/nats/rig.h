/* What a test of several nodes stands on: servers, worker processes, and nodes in this process.
 * The teardown ends them all, also after a failed assertion. */
#ifndef NATS_RIG_H
#define NATS_RIG_H

#include "servers.h"
#include "subject.h"

#include <belay/nats.h>

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    PATIENCE_MS = 30000,
    NEVER_LOST_MS = 20000, /* for tests in which no node is to be lost, however slow the machine */
    SOON_LOST_MS = 1000,
};

typedef struct node {
    belay_system *system;
    belay_ctx *ctx;
    belay_ref self;
    belay_nats *nats;

    _Atomic unsigned dead_letters;
    pthread_mutex_t log_lock;
    char log[1 << 14];
} node;

typedef struct rig {
    server servers[3];
    pid_t workers[4];
    node nodes[2];
    int ledger_fd;
} rig;

int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_setup, rig_teardown)

/* The URL of the first server, which is started if need be. */
const char *rig_url(rig *t);

pid_t rig_worker(rig *t, const char *url, unsigned lost_ms);

/* Sends the signal and gives the wait status. */
int rig_end_worker(rig *t, pid_t worker, int signo);

/* A system that is not attached yet. */
node *rig_system(rig *t);

/* An attached one. The URL defaults to rig_url(), and `lost_ms` to NEVER_LOST_MS. */
node *rig_node(rig *t, belay_nats_options options);

void node_destroy(node *n);
belay_nats_counters node_counters(node *n);
bool node_logged(node *n, const char *text);

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if (call)                                                                                  \
            fail_msg("%s: %s", #call, belay_last_error());                                         \
    } while (0)

#define assert_refused(call, error, text)                                                          \
    do {                                                                                           \
        assert_int_equal(call, error);                                                             \
        if (!strstr(belay_last_error(), text))                                                     \
            fail_msg("\"%s\" lacks \"%s\"", belay_last_error(), text);                             \
    } while (0)

/* Polls for something that happens outside. */
#define assert_soon(condition)                                                                     \
    for (int tries = 0; !(condition); rig_pause())                                                 \
        if (++tries > PATIENCE_MS / 5)                                                             \
    fail_msg("never came true: %s", #condition)
void rig_pause(void);

/* Spawns `props` on a node that offers `name`. */
belay_ref place(node *n, const char *name, belay_props props);

belay_err ask(node *n, belay_ref to, uint32_t type, const char *text, const belay_msg **reply);
status ask_status(node *n, belay_ref to);
const belay_msg *expect(node *n, uint32_t type);

/* Watches `actor` until it stops; the cause, or NULL. */
const belay_failure *await_stop(node *n, belay_ref actor);

/* Sends the numbers from `from` up to `to`, and checks their receipts in order. */
void send_numbers(node *n, belay_ref actor, uint32_t from, uint32_t to);
void expect_receipts(node *n, uint32_t from, uint32_t to);

/* Checks that 1 MiB of data and a buffer of `size` bytes come back whole. */
void echo_large(node *n, belay_ref actor, size_t size);

#endif
