/* What must work alike on a shared worker, on an own thread and in an own process. */
#include "rig.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

static belay_ref spawn_in(rig *t, belay_placement placement, belay_props props, const char *args)
{
    belay_ref actor;
    props.placement = placement;
    assert_ok(belay_spawn(t->ctx, &props, NULL, args, args ? strlen(args) : 0, &actor));
    return actor;
}

static const belay_msg *ask(rig *t, belay_ref actor, uint32_t type)
{
    const belay_msg *reply;
    assert_ok(belay_ask(t->ctx, actor, &(belay_msg){.type = type}, PATIENCE_MS, &reply));
    return reply;
}

/* Replies with the signal that ended a subprocess. */
static void signal_a_subprocess(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    pid_t child;
    int status = 0;
    if (!posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "20", NULL}, environ)) {
        kill(child, (int)msg->type);
        waitpid(child, &status, 0);
    }
    belay_reply(ctx, WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status) : 0, NULL, 0);
}

TEST(a_signal_ends_a_subprocess_that_a_handler_started)
{
    for (belay_placement where = BELAY_SHARED; where <= BELAY_OWN_PROCESS; where++) {
        belay_ref actor = spawn_in(t, where, (belay_props){.receive = signal_a_subprocess}, NULL);
        assert_int_equal(ask(t, actor, SIGTERM)->type, SIGTERM);
        assert_int_equal(ask(t, actor, SIGUSR1)->type, SIGUSR1);
    }
}

static void tell_if_blocked(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    belay_reply(ctx, (uint32_t)sigismember(&mask, (int)msg->type), NULL, 0);
}

static void what_the_host_blocked_stays_blocked_and_so_does_a_fatal_sigpipe(void **state)
{
    sigset_t mask, before;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &mask, &before);
    (void)signal(SIGPIPE, SIG_DFL);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(rig_open(state), 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (belay_placement where = BELAY_SHARED; where <= BELAY_OWN_THREAD; where++) {
        belay_ref actor = spawn_in(*state, where, (belay_props){.receive = tell_if_blocked}, NULL);
        assert_true(ask(*state, actor, SIGUSR2)->type);
        assert_true(ask(*state, actor, SIGPIPE)->type);
        assert_false(ask(*state, actor, SIGXFSZ)->type);
    }
    assert_int_equal(rig_close(state), 0);
}

typedef struct echo {
    char word[4];
    char *text;
    size_t size;
} echo;

static void append_word(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    echo *self = state;
    self->text = belay_realloc(ctx, BELAY_INSTANCE, self->text, self->size + sizeof self->word);
    memcpy(self->text + self->size, self->word, sizeof self->word);
    self->size += sizeof self->word;
    belay_reply(ctx, 0, self->text, self->size);
    if (msg->type)
        belay_fail(ctx, "planned", "after growing");
}

TEST(state_begins_as_the_arguments_and_a_rollback_undoes_growth)
{
    belay_props props = {.start = belay_copy_args,
                         .receive = append_word,
                         .state_size = sizeof(echo),
                         .transactional = true,
                         .wrapper = &rig_resume};
    for (belay_placement where = BELAY_SHARED; where <= BELAY_OWN_PROCESS; where++) {
        belay_ref actor = spawn_in(t, where, props, "word");
        for (size_t size = 4; size < 200; size += 4) {
            assert_ok(belay_send(t->ctx, actor, 1, NULL, 0));
            const belay_msg *reply = ask(t, actor, 0);
            assert_int_equal(reply->size, size);
            assert_memory_equal(reply->data, "word", 4);
        }
    }
}

static void watch_and_tell(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == BELAY_TERMINATED) {
        belay_send(ctx, *(belay_ref *)state, (uint32_t)msg->tag, NULL, 0);
        return;
    }
    *(belay_ref *)state = msg->sender;
    if (!belay_children(ctx)->id)
        belay_watch_tagged(ctx, *(const belay_ref *)msg->data, 0, 77);
}

TEST(a_leaf_lists_no_children_and_its_watch_has_a_tag)
{
    belay_props props = {.receive = watch_and_tell, .state_size = sizeof(belay_ref)};
    for (belay_placement where = BELAY_SHARED; where <= BELAY_OWN_PROCESS; where++) {
        belay_ref other = spawn_in(t, BELAY_SHARED, (belay_props){0}, NULL);
        assert_ok(belay_send(t->ctx, spawn_in(t, where, props, NULL), 0, &other, sizeof other));
        assert_ok(belay_stop(t->ctx, other));
        rig_expect(t, 77);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        THREADED(a_signal_ends_a_subprocess_that_a_handler_started),
        cmocka_unit_test(what_the_host_blocked_stays_blocked_and_so_does_a_fatal_sigpipe),
        THREADED(state_begins_as_the_arguments_and_a_rollback_undoes_growth),
        THREADED(a_leaf_lists_no_children_and_its_watch_has_a_tag),
    };
    return belay_isolation_start() ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
