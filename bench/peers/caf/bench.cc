// The workloads of ../README.md on the C++ Actor Framework 0.17.
// Actors send with self->anon_send: the free function bypasses the worker's own run queue.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <caf/all.hpp>

using namespace caf;

namespace
{

constexpr int hop_bits = 20;

[[noreturn]] void die(const char *why)
{
    std::fprintf(stderr, "failed: %s\n", why);
    std::_Exit(1);
}

double seconds()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

// One warm-up round, then the median of the rounds that start within a second.
template <class Round> double rate(Round round)
{
    round();
    std::vector<double> rates;
    const double deadline = seconds() + 1;
    do {
        rates.push_back(round());
    } while (seconds() < deadline);
    std::sort(rates.begin(), rates.end());
    return rates[rates.size() / 2];
}

// Times work, which must return checksum; gives count per second.
template <class Work> double timed(int64_t count, int64_t checksum, Work work)
{
    const double start = seconds();
    if (work() != checksum)
        die("wrong checksum");
    return count / (seconds() - start);
}

int64_t collect(scoped_actor &driver, int count)
{
    int64_t sum = 0;
    while (count-- > 0)
        driver->receive([&](int64_t n) { sum += n; });
    return sum;
}

void stop(scoped_actor &driver, const std::vector<actor> &actors)
{
    for (auto &a : actors)
        anon_send_exit(a, exit_reason::user_shutdown);
    driver->wait_for(actors);
}

// pingpong, ring, pairs

behavior hop(event_based_actor *self, int64_t id, actor driver)
{
    return {[=](const actor &next) {
        self->become([=](int64_t received) {
            const int64_t token = received + (id << hop_bits) - 1;
            if ((token & ((1 << hop_bits) - 1)) == 0)
                self->anon_send(driver, token >> hop_bits);
            else
                self->anon_send(next, token);
        });
        self->anon_send(driver, int64_t{0});
    }};
}

double rings(scoped_actor &driver, int count, int size, int tokens, int64_t hops)
{
    std::vector<actor> all, starts;
    for (int r = 0; r < count; r++) {
        for (int i = 0; i < size; i++)
            all.push_back(driver->spawn(hop, int64_t{i + 1}, actor{driver}));
        const actor *ring = &all[r * size];
        for (int i = 0; i < size; i++)
            anon_send(ring[i], ring[(i + 1) % size]);
        for (int t = 0; t < tokens; t++)
            starts.push_back(ring[t * (size / tokens)]);
    }
    collect(driver, count * size);
    const int64_t messages = count * tokens * hops;
    const double result = timed(messages, messages * (size + 1) / 2, [&] {
        for (auto &start : starts)
            anon_send(start, hops);
        return collect(driver, count * tokens);
    });
    stop(driver, all);
    return result;
}

// counting, fanin

behavior counter(event_based_actor *self, int64_t left, actor driver)
{
    return {[=, sum = int64_t{0}](int64_t n) mutable {
        sum += n;
        if (--left == 0)
            self->anon_send(driver, sum);
    }};
}

behavior producer(event_based_actor *self, actor target)
{
    return {[=](int64_t count) {
        for (int64_t n = count; n > 0; n--)
            self->anon_send(target, n);
    }};
}

double stream(scoped_actor &driver, int producers, int64_t each)
{
    const int64_t messages = producers * each;
    const actor target = driver->spawn(counter, messages, actor{driver});
    std::vector<actor> actors;
    for (int i = 0; i < producers; i++)
        actors.push_back(driver->spawn(producer, target));
    const double result = timed(messages, messages * (each + 1) / 2, [&] {
        for (auto &a : actors)
            anon_send(a, each);
        return collect(driver, 1);
    });
    actors.push_back(target);
    stop(driver, actors);
    return result;
}

// skynet

void subtree(event_based_actor *self, const actor &parent, int64_t first, int64_t leaves)
{
    if (leaves == 1) {
        self->anon_send(parent, first);
        return;
    }
    const int64_t each = leaves / 10;
    for (int i = 0; i < 10; i++)
        self->spawn(subtree, actor{self}, first + i * each, each);
    self->become([=, left = 10, sum = int64_t{0}](int64_t n) mutable {
        sum += n;
        if (--left > 0)
            return;
        self->anon_send(parent, sum);
        self->quit();
    });
}

double skynet(scoped_actor &driver)
{
    return timed(1111111, 499999500000, [&] {
        driver->spawn(subtree, actor{driver}, int64_t{0}, int64_t{1000000});
        return collect(driver, 1);
    });
}

// idle

std::atomic<int> idle_started;

behavior idler(event_based_actor *)
{
    idle_started++;
    return {[](int64_t) {}};
}

double resident()
{
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);)
        if (line.rfind("VmRSS:", 0) == 0)
            return std::stod(line.substr(6)) * 1024;
    die("no VmRSS in /proc/self/status");
}

double idle(scoped_actor &driver, int count)
{
    const double before = resident();
    static std::vector<actor> children; // Static: dropping the handles would stop the actors.
    children.reserve(count);
    for (int i = 0; i < count; i++)
        children.push_back(driver->spawn<monitored>(idler));
    do {
        std::this_thread::sleep_for(std::chrono::milliseconds(500));
    } while (idle_started < count);
    return (resident() - before) / count;
}

// restart, allforone

struct sibling_group {
    int size;
    int64_t restarts;
    actor driver;
    std::atomic<int64_t> starts{0}, failures{0};
};

// The last of a group to start is the next to fail.
behavior crasher(event_based_actor *self, sibling_group *group)
{
    const int64_t starts = ++group->starts;
    if (starts == group->size * (group->restarts + 1))
        self->anon_send(group->driver, group->failures.load());
    else if (starts % group->size == 0)
        self->anon_send(self, int64_t{0});
    return {[=](int64_t) {
        group->failures++;
        self->quit(sec::runtime_error);
    }};
}

// CAF has no supervisors: on a failure this stops the siblings, waits for them and respawns all.
class supervisor : public event_based_actor
{
  public:
    supervisor(actor_config &config, sibling_group *group)
        : event_based_actor(config), group_(group)
    {
    }

    behavior make_behavior() override
    {
        set_down_handler([this](const down_msg &down) {
            if (alive_-- == group_->size)
                for (auto &child : children_)
                    if (child != down.source)
                        send_exit(child, exit_reason::user_shutdown);
            if (alive_ == 0)
                respawn();
        });
        respawn();
        return {[](int64_t) {}};
    }

    void on_exit() override
    {
        children_.clear();
    }

  private:
    void respawn()
    {
        children_.clear();
        for (; alive_ < group_->size; alive_++)
            children_.push_back(spawn<monitored>(crasher, group_));
    }

    sibling_group *group_;
    std::vector<actor> children_;
    int alive_ = 0;
};

double restarts(scoped_actor &driver, int size, int64_t count)
{
    // Never freed: children may still read it after the driver has its result.
    auto *group = new sibling_group{size, count, actor{driver}};
    actor parent;
    const double result = timed(count, count, [&] {
        parent = driver->spawn<supervisor>(group);
        return collect(driver, 1);
    });
    stop(driver, {parent});
    return result;
}

// resume

struct failure {
};

[[gnu::noinline]] void work()
{
    throw failure{};
}

behavior survivor(event_based_actor *self, actor driver)
{
    return {[=, failures = int64_t{0}](int64_t n) mutable {
        if (n == 0)
            return self->anon_send(driver, failures);
        try {
            work();
        } catch (failure &) {
            failures++;
        }
    }};
}

double resume(scoped_actor &driver, int64_t count)
{
    const actor child = driver->spawn(survivor, actor{driver});
    return timed(count, count, [&] {
        for (int64_t n = count; n >= 0; n--)
            anon_send(child, n);
        return collect(driver, 1);
    });
}

// ask

double ask(scoped_actor &driver, int64_t count)
{
    const actor echo = driver->spawn([]() -> behavior { return {[](int64_t n) { return n; }}; });
    return timed(count, count * (count + 1) / 2, [&] {
        int64_t sum = 0;
        for (int64_t n = count; n > 0; n--)
            driver->request(echo, infinite, n)
                .receive([&](int64_t reply) { sum += reply; },
                         [](error &) { die("request failed"); });
        return sum;
    });
}

std::pair<double, const char *> workload(scoped_actor &d, const std::string &name)
{
    if (name == "pingpong")
        return {rate([&] { return rings(d, 1, 2, 1, 1000000); }), "messages/s"};
    if (name == "ring")
        return {rate([&] { return rings(d, 1, 1000, 100, 10000); }), "messages/s"};
    if (name == "pairs")
        return {rate([&] { return rings(d, 64, 2, 1, 20000); }), "messages/s"};
    if (name == "counting")
        return {rate([&] { return stream(d, 1, 1000000); }), "messages/s"};
    if (name == "fanin")
        return {rate([&] { return stream(d, 100, 10000); }), "messages/s"};
    if (name == "skynet")
        return {rate([&] { return skynet(d); }), "actors/s"};
    if (name == "idle")
        return {idle(d, 1000000), "bytes/actor"};
    if (name == "restart")
        return {rate([&] { return restarts(d, 1, 100000); }), "restarts/s"};
    if (name == "allforone")
        return {rate([&] { return restarts(d, 100, 1000); }), "group-restarts/s"};
    if (name == "resume")
        return {rate([&] { return resume(d, 100000); }), "resumes/s"};
    if (name == "ask")
        return {rate([&] { return ask(d, 20000); }), "round-trips/s"};
    die("unknown workload");
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 3)
        die("usage: bench WORKLOAD THREADS");
    actor_system_config config;
    config.set("scheduler.max-threads", std::atoi(argv[2]));
    if (const char *polls = std::getenv("CAF_POLLS"))
        config.set("work-stealing.aggressive-poll-attempts", std::atoi(polls));
    actor_system system{config};
    scoped_actor driver{system};
    const auto [value, unit] = workload(driver, argv[1]);
    std::printf("%s %.0f %s\n", argv[1], value, unit);
    std::fflush(stdout);
    std::_Exit(0);
}
