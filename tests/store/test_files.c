/* A store in a SQLite file, on real threads: reopening, outages, size, and entities that are stuck.
 */
#include "rig.h"

#include <semaphore.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void expect_reply(const rig *r, const char *text)
{
    const belay_msg *reply;
    assert_ok(belay_receive(r->ctx, 60000, &reply));
    assert_int_equal(reply->type, REPLY);
    assert_int_equal(reply->size, strlen(text));
    assert_memory_equal(reply->data, text, reply->size);
}

/* Waits until the writer has failed, during which nothing may be acknowledged. */
static void await_outage(const rig *r)
{
    const belay_msg *msg;
    for (uint64_t before = stats_of(r).outages; stats_of(r).outages == before;)
        assert_error(belay_receive(r->ctx, 5, &msg), BELAY_ETIMEOUT);
}

TEST(a_later_process_has_the_state_the_mail_and_the_timers_but_not_the_refs)
{
    belay_store_options options = {.database = fresh_database()};
    rig r = rig_on_threads(&options, NULL);
    belay_ref old = rig_entity(&r, "a");
    belay_ref plain;
    assert_ok(belay_spawn(r.ctx, &(belay_props){.receive = puppet_receive, .state_size = 16},
                          "plain", NULL, 0, &plain));
    tell(&r, "b", "stop");
    assert_string_equal(ask(&r, "a", "+3 ? send:b>+4"), "3");
    assert_string_equal(ask(&r, "c", "? hold ask:@,3600000>+0"), "0");
    rig_close(&r);

    r = rig_on_threads(&options, NULL);
    assert_string_equal(ask(&r, "a", "?"), "3");
    assert_string_equal(ask_ref(&r, old, "?"), "error: the actor or system has stopped ");
    assert_int_equal(stats_of(&r).parked, 1);
    assert_ok(belay_entity_release(r.ctx, rig_entity(&r, "b")));
    assert_string_equal(ask(&r, "b", "?"), "4");
    assert_string_equal(ask(&r, "c", "log?"), "7(the actor or system has stopped)");
    rig_close(&r);
}

TEST(a_second_owner_is_refused)
{
    belay_store_options options = {.database = fresh_database()};
    rig r = rig_on_threads(&options, NULL);
    belay_system *second;
    assert_ok(belay_system_create(NULL, &second));
    assert_error(belay_store_open(second, &options, NULL), BELAY_EEXIST);
    assert_non_null(strstr(belay_last_error(), "another process is using this store"));
    assert_error(belay_store_open(second, NULL, NULL), BELAY_EINVAL);
    belay_system_destroy(second);
    assert_string_equal(ask(&r, "a", "+1 ?"), "1");
    rig_close(&r);
}

TEST(a_file_with_two_names_is_refused)
{
    belay_store_options options = {.database = fresh_database()};
    rig r = rig_on_threads(&options, NULL);
    char other[512];
    snprintf(other, sizeof other, "%s-link", options.database);
    assert_int_equal(link(options.database, other), 0);
    belay_system *second;
    assert_ok(belay_system_create(NULL, &second));
    assert_true(belay_store_open(second, &(belay_store_options){.database = other}, NULL));
    assert_non_null(strstr(belay_last_error(), "hard link"));
    belay_system_destroy(second);
    assert_int_equal(unlink(other), 0);
    assert_string_equal(ask(&r, "a", "+1 ?"), "1");
    rig_close(&r);
}

TEST(a_drain_of_the_system_stores_what_was_sent)
{
    belay_store_options options = {.database = fresh_database()};
    rig r = rig_on_threads(&options, NULL);
    for (int i = 0; i < 1000; i++)
        tell(&r, "a", "send:b>+1");
    assert_ok(belay_drain(r.ctx, belay_system_root(r.system), 60000));
    assert_ok(belay_system_wait(r.system, 30000));
    assert_int_equal(stats_of(&r).waiting, 0);
    rig_close(&r);
    r = rig_on_threads(&options, NULL);
    assert_string_equal(ask(&r, "b", "?"), "1000");
    rig_close(&r);
}

TEST(a_locked_database_delays_turns_and_bounds_their_memory)
{
    belay_store_options options = {.database = fresh_database(), .timeout_ms = 20};
    belay_kind kind = puppet_kind;
    kind.mailbox_max_bytes = 1 << 20;
    rig r = rig_on_threads(&options, &kind);
    assert_string_equal(ask(&r, "a", "+1 ?"), "1");
    sqlite3 *other;
    assert_int_equal(sqlite3_open(options.database, &other), SQLITE_OK);
    sqlite3_busy_timeout(other, 60000);
    assert_int_equal(sqlite3_exec(other, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    tell(&r, "a", "+1 ?");
    await_outage(&r);

    static char order[100000];
    int accepted = 0;
    for (const belay_msg *msg; accepted < 1000; accepted++) {
        sprintf(order, "+1 put:k=%090000d", accepted);
        belay_msg put = order_of(order);
        if (belay_post(r.ctx, rig_entity(&r, "a"), &put, BELAY_NO_WAIT) == BELAY_EFULL)
            break;
        assert_error(belay_receive(r.ctx, 1, &msg), BELAY_ETIMEOUT);
    }
    assert_in_range(stats_of(&r).backlog_bytes, 1 << 19, 20 << 20);
    assert_int_equal(stats_of(&r).available, 0);
    sqlite3_close(other);
    expect_reply(&r, "2");
    const char *count;
    while (strncmp(count = ask(&r, "a", "?"), "error: a limit", 14) == 0) {
    }
    sprintf(order, "%d", 2 + accepted);
    assert_string_equal(count, order);
    rig_close(&r);
}

TEST(a_full_disk_costs_no_turn)
{
    belay_store_options options = {.database = fresh_database()};
    rig r = rig_on_threads(&options, NULL);
    assert_string_equal(ask(&r, "a", "+1 ?"), "1");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, usual.rlim_max});
    static char order[2 << 20];
    sprintf(order, "+1 ? put:k=%02000000d", 0);
    tell(&r, "a", order);
    await_outage(&r);
    await_outage(&r);
    setrlimit(RLIMIT_FSIZE, &usual);
    expect_reply(&r, "2");
    rig_close(&r);
    r = rig_on_threads(&options, NULL);
    assert_string_equal(ask(&r, "a", "?"), "2");
    rig_close(&r);
}

TEST(a_flood_of_keys_stays_within_the_memory_budget_and_every_ref_stays_good)
{
    enum { KEYS = 60000 / SLOWDOWN, BUDGET = 1 << 20 };
    belay_store_options options = {
        .database = fresh_database(), .memory_bytes = BUDGET, .unsynced = 1};
    rig r = rig_on_threads(&options, NULL);
    char key[BELAY_KEY_MAX + 1];
    belay_ref stored = rig_entity(&r, "stored"), missing = rig_entity(&r, "missing");
    assert_string_equal(ask_ref(&r, stored, "+5 ?"), "5");
    for (int i = 0; i < KEYS; i++) {
        sprintf(key, "%0255d", i);
        tell(&r, key, "+1");
        if (i % 1000 == 0)
            assert_string_equal(ask(&r, key, "?"), "1");
        assert_in_range(stats_of(&r).awake_bytes, 0, 4 * BUDGET);
    }
    assert_string_equal(ask_ref(&r, stored, "?"), "5");
    assert_string_equal(ask_ref(&r, missing, "+2 ?"), "2");
    rig_close(&r);
}

TEST(rewriting_the_same_entities_does_not_grow_the_file)
{
    belay_store_options options = {.database = fresh_database(), .unsynced = 1};
    off_t sizes[4];
    for (size_t round = 0; round < COUNT(sizes); round++) {
        rig r = rig_on_threads(&options, NULL);
        for (int i = 0; i < 300; i++) {
            char key[16];
            sprintf(key, "%d", i % 20);
            assert_string_not_equal(ask(&r, key, "+1 timer:1,100000,0 forward:z>+1 ?"), "");
        }
        rig_close(&r);
        struct stat status;
        assert_int_equal(stat(options.database, &status), 0);
        sizes[round] = status.st_size;
    }
    assert_in_range(sizes[3], 0, sizes[0] + sizes[0] / 4);
}

static sem_t entered, freed;

static void get_stuck(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->size == 0) {
        sem_post(&entered);
        sem_wait(&freed);
    }
    puppet_receive(ctx, state, msg);
}

TEST(an_entity_that_is_stuck_holds_up_no_other)
{
    sem_init(&entered, 0, 0);
    sem_init(&freed, 0, 0);
    belay_kind kind = {.receive = get_stuck, .state_size = sizeof(puppet)};
    rig r = rig_on_threads(&(belay_store_options){.database = fresh_database()}, &kind);
    assert_string_equal(ask(&r, "stuck", "?"), "0");
    assert_string_equal(ask(&r, "a", "?"), "0");
    tell(&r, "a", "+1 ?");
    tell(&r, "stuck", "");
    sem_wait(&entered);
    expect_reply(&r, "1");
    assert_string_equal(ask(&r, "b", "+2 ?"), "2");
    sem_post(&freed);
    assert_string_equal(ask(&r, "stuck", "?"), "0");
    rig_close(&r);
}
