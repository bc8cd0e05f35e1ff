/* An exception in any callback is a supervised failure, and objects are destroyed once. */
#include <belay/belay.hpp>

#include <memory>
#include <string>
#include <vector>

#include <csetjmp>
#include <cstdarg>
extern "C" {
#include <cmocka.h>
}

namespace
{

enum { ADD, THROW_STANDARD, THROW_NUMBER, THROW_KIND, GET };

BELAY_MESSAGE(total, GET, int);

/* A seeded system whose root meets every failure with one decision, and notes it. */
class world
{
  public:
    explicit world(belay_decision decision)
    {
        belay_rule rule{};
        rule.decision = decision;
        belay_strategy strategy{};
        strategy.rules = &rule;
        strategy.rule_count = 1;
        belay_config config{};
        config.seed = 1;
        config.strategy = &strategy;
        config.log_level = BELAY_SILENT;
        config.user = this;
        config.on_event = note;
        assert_int_equal(belay_system_create(&config, &system), BELAY_OK);
        assert_int_equal(belay_ctx_open(system, &ctx), BELAY_OK);
    }

    world(const world &) = delete;

    ~world()
    {
        belay_system_destroy(system);
    }

    void spawn(const belay_props &props, const void *args = nullptr, size_t size = 0)
    {
        assert_int_equal(belay_spawn(ctx, &props, nullptr, args, size, &actor), BELAY_OK);
        assert_int_equal(belay_system_settle(system, 1000), BELAY_OK);
    }

    void send(std::initializer_list<uint32_t> types)
    {
        for (uint32_t type : types)
            assert_int_equal(belay_send(ctx, actor, type, nullptr, 0), BELAY_OK);
        assert_int_equal(belay_system_settle(system, 1000), BELAY_OK);
    }

    int get()
    {
        const belay_msg *reply = nullptr;
        send({GET});
        assert_int_equal(belay_receive(ctx, 0, &reply), BELAY_OK);
        const int *value = total_of(reply);
        return value ? *value : -1;
    }

    /* Each failure so far, as "kind: text;". */
    std::string failures;
    belay_failure latest{};

  private:
    static void note(void *user, const belay_event *event)
    {
        auto *self = static_cast<world *>(user);
        if (event->type != BELAY_EVENT_FAILED)
            return;
        self->latest = *event->failure;
        self->failures += std::string(self->latest.kind) + ": " + self->latest.text + ";";
    }

    belay_system *system = nullptr;
    belay_ctx *ctx = nullptr;
    belay_ref actor{};
};

/* Counts every message but GET, and then throws if it was asked to. */
void count(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    int *sum = static_cast<int *>(state);
    if (msg->type == GET) {
        total_send(ctx, msg->sender, sum);
        return;
    }
    ++*sum;
    auto leaks_unless_unwound = std::make_unique<int>();
    if (msg->type == THROW_STANDARD)
        throw std::out_of_range("100% wrong %s");
    if (msg->type == THROW_NUMBER)
        throw 7;
    if (msg->type == THROW_KIND)
        throw belay::failure("db.connection", "refused");
}

belay_props count_props()
{
    belay_props props{};
    props.receive = belay::guarded<count>;
    props.state_size = sizeof(int);
    return props;
}

struct plain {
    int sum = 10;

    void receive(belay_ctx *ctx, const belay_msg &msg)
    {
        count(ctx, &sum, &msg);
    }
};

enum class birth { well, throws, fails };

struct story {
    std::string *trace;
    birth start;
};

/* Writes its life into a trace, and owns heap memory that the sanitizers watch. */
class traced
{
  public:
    traced(belay_ctx *ctx, const story &args) : trace(*args.trace)
    {
        if (args.start == birth::throws)
            throw std::runtime_error("no file");
        if (args.start == birth::fails)
            belay_fail(ctx, "config", "no setting");
        trace += "made ";
    }

    traced(const traced &) = delete;

    ~traced()
    {
        trace += "destroyed ";
    }

    void receive(belay_ctx *ctx, const belay_msg &msg)
    {
        sums.push_back(sums.back());
        count(ctx, &sums.back(), &msg);
    }

    void stop(belay_ctx *, belay_stop_reason why, const belay_failure *)
    {
        trace += why == BELAY_RESTARTING ? "restarting " : "stopping ";
        throw std::logic_error("only logged");
    }

  private:
    std::string &trace;
    std::vector<int> sums{0};
};

void an_exception_fails_the_turn_with_its_text(void **)
{
    world w(BELAY_RESTART);
    w.spawn(count_props());
    w.send({ADD, THROW_STANDARD, ADD});
    assert_string_equal(w.failures.c_str(), "exception: 100% wrong %s;");
    assert_int_equal(w.get(), 1);
}

void anything_thrown_is_an_exception(void **)
{
    world w(BELAY_RESUME);
    w.spawn(count_props());
    w.send({ADD, THROW_NUMBER});
    assert_string_equal(w.latest.kind, "exception");
    assert_int_equal(w.get(), 2);
}

void a_thrown_failure_keeps_its_kind_and_place(void **)
{
    world w(BELAY_RESUME);
    w.spawn(count_props());
    w.send({THROW_KIND});
    assert_string_equal(w.failures.c_str(), "db.connection: refused;");
    assert_true(std::string(w.latest.file).find("exceptions.cpp") != std::string::npos);
    assert_true(w.latest.line > 0);
}

void throwing_decider(belay_ctx *, void *, const belay_case *, belay_rule *)
{
    throw std::runtime_error("undecided");
}

void an_exception_in_a_decider_escalates(void **)
{
    belay_strategy wrapper{};
    wrapper.decide = belay::guarded<throwing_decider>;
    belay_props props = count_props();
    props.wrapper = &wrapper;
    world w(BELAY_RESTART);
    w.spawn(props);
    w.send({ADD, THROW_STANDARD});
    assert_int_equal(w.get(), 0);
}

void a_trivially_copyable_object_is_rolled_back(void **)
{
    belay_props props = belay::props<plain>();
    props.transactional = true;
    world w(BELAY_RESUME);
    w.spawn(props);
    w.send({ADD, THROW_STANDARD});
    assert_int_equal(w.get(), 11);
}

std::string life(birth start, belay_decision decision, std::initializer_list<uint32_t> mail)
{
    std::string trace;
    const story args{&trace, start};
    belay_props props = belay::props<traced, story>();
    props.transactional = true;
    {
        world w(decision);
        w.spawn(props, &args, sizeof args);
        w.send(mail);
    }
    return trace;
}

void a_restart_makes_a_fresh_object(void **)
{
    assert_string_equal(life(birth::well, BELAY_RESTART, {ADD, THROW_STANDARD}).c_str(),
                        "made restarting destroyed made stopping destroyed ");
}

void rollback_does_not_corrupt_an_object_that_owns_memory(void **)
{
    assert_string_equal(life(birth::well, BELAY_RESUME, {THROW_STANDARD, ADD, ADD}).c_str(),
                        "made stopping destroyed ");
}

void an_object_whose_constructor_threw_is_not_destroyed(void **)
{
    assert_string_equal(life(birth::throws, BELAY_STOP, {}).c_str(), "");
}

void an_object_whose_constructor_failed_the_turn_is_destroyed(void **)
{
    assert_string_equal(life(birth::fails, BELAY_STOP, {}).c_str(), "made destroyed ");
}

void missing_arguments_fail_the_start(void **)
{
    world w(BELAY_STOP);
    w.spawn(belay::props<traced, story>());
    assert_string_equal(w.failures.c_str(),
                        "exception: the actor was spawned without its arguments;");
    assert_true(w.latest.at_start);
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(an_exception_fails_the_turn_with_its_text),
        cmocka_unit_test(anything_thrown_is_an_exception),
        cmocka_unit_test(a_thrown_failure_keeps_its_kind_and_place),
        cmocka_unit_test(an_exception_in_a_decider_escalates),
        cmocka_unit_test(a_trivially_copyable_object_is_rolled_back),
        cmocka_unit_test(a_restart_makes_a_fresh_object),
        cmocka_unit_test(rollback_does_not_corrupt_an_object_that_owns_memory),
        cmocka_unit_test(an_object_whose_constructor_threw_is_not_destroyed),
        cmocka_unit_test(an_object_whose_constructor_failed_the_turn_is_destroyed),
        cmocka_unit_test(missing_arguments_fail_the_start),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
