/* An idle system makes no wake-ups and uses no CPU, by the kernel's counts for its threads. */
#include "stress.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { PING };
enum { QUIET_MS = 400, TRIES = 10 };

static uint64_t mix_lines(uint64_t sum, const char *task, const char *name, const char *marker)
{
    char path[320], line[512];
    snprintf(path, sizeof path, "/proc/self/task/%s/%s", task, name);
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        for (const char *at = strstr(line, marker); at && *at; at++)
            sum = sum * 31 + (unsigned char)*at;
    if (file)
        fclose(file);
    return sum;
}

/* Changes whenever one of the system's threads is switched to, or its state or CPU time changes. */
static uint64_t activity(void)
{
    uint64_t sum = 0;
    DIR *tasks = opendir("/proc/self/task");
    REQUIRE(tasks);
    for (const struct dirent *task; (task = readdir(tasks));)
        if (mix_lines(0, task->d_name, "comm", "belay-"))
            sum += mix_lines(mix_lines(0, task->d_name, "status", "ctxt_switches"), task->d_name,
                             "schedstat", "");
    closedir(tasks);
    return sum;
}

static void start(belay_ctx *ctx, void *state, const void *args)
{
    (void)state;
    REQUIRE(!belay_timer_start(ctx, 0, 1, 1));
    if (args)
        REQUIRE(!belay_fd_watch(ctx, *(const int *)args, BELAY_READABLE));
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == PING)
        REQUIRE(!belay_timer_start(ctx, 0, 3600000, 0) && !belay_reply(ctx, PING, NULL, 0));
}

static void ping(const belay_ref *actors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_ok(belay_ask(me, actors[i], &(belay_msg){.type = PING}, PATIENCE_MS, NULL));
}

/* The threads need a moment to doze off, which is longer on a loaded machine. */
static bool falls_quiet(void)
{
    for (int try = 0; try < TRIES; try++) {
        const belay_msg *msg;
        assert_error(belay_receive(me, 50, &msg), BELAY_ETIMEOUT);
        uint64_t before = activity();
        assert_true(before);
        assert_error(belay_receive(me, QUIET_MS, &msg), BELAY_ETIMEOUT);
        if (activity() == before)
            return true;
    }
    return false;
}

TEST(an_idle_system_makes_no_wake_ups_and_still_answers)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    begin((belay_config){.workers = 3});
    belay_props props = {.start = start, .receive = receive};
    belay_ref actors[3] = {spawn(&props, &fd, sizeof fd), spawn(&props, NULL, 0)};
    props.placement = BELAY_OWN_THREAD;
    actors[2] = spawn(&props, NULL, 0);

    ping(actors, COUNT(actors));
    assert_true(falls_quiet());
    ping(actors, COUNT(actors));
    end();
    close(fd);
}
