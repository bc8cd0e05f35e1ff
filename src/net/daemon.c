/* A daemon's main thread: signals, readiness, the watchdog and the drain. */
#include "base/error.h"
#include "base/layout.h"
#include "net/systemd.h"
#include "os/thread.h"

#include <belay/inspect.h>
#include <belay/net.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum { DRAIN_MS = 10000, FEEDS_PER_PERIOD = 4 };

typedef struct run {
    belay_daemon daemon;
    belay_system *system;
    belay_ctx *ctx;
    belay_ref top;
    bool is_ready;
    bool must_reload;    /* a SIGHUP that comes before it is ready waits until then */
    belay_failure cause; /* of the top actor's end; its kind is empty if there is none */
} run;

static void notify(const run *self, const char *notice)
{
    if (!belay__systemd_notify(notice))
        belay_log(self->ctx, BELAY_WARN, "cannot send %s to NOTIFY_SOCKET", notice);
}

static void feed_watchdog(const run *self)
{
    const belay_tree *tree;
    if (belay_inspect_tree(self->system, &(belay_tree_options){.max_actors = 1}, &tree))
        return;
    if (!tree->health_counts[BELAY_HEALTH_STUCK])
        notify(self, "WATCHDOG=1");
    belay_inspect_free(tree);
}

static void reload(run *self)
{
    char notice[64];
    snprintf(notice, sizeof notice, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
             belay__clock_ns() / 1000);
    notify(self, notice);
    self->must_reload = false;
    self->daemon.on_reload(self->ctx, self->top, self->daemon.user);
    notify(self, "READY=1");
}

static belay_err start(run *self, uint64_t layout)
{
    const belay_daemon *daemon = &self->daemon;
    belay_ctx *ctx = self->ctx;
    uint64_t watchdog_ns = belay__systemd_watchdog_ns();
    uint64_t feed_ms = watchdog_ns / BELAY__NS_PER_MS / FEEDS_PER_PERIOD + 1;
    belay_err err;
    if ((err = belay_signal_watch(ctx, SIGTERM, true)) ||
        (err = belay_signal_watch(ctx, SIGINT, true)) ||
        (daemon->on_reload && (err = belay_signal_watch(ctx, SIGHUP, true))) ||
        (watchdog_ns && (err = belay_timer_start(ctx, UINT64_MAX, feed_ms, feed_ms))) ||
        (err = belay_spawn_sized(layout, ctx, daemon->props, daemon->name, daemon->args,
                                 daemon->args_size, &self->top)))
        return err;
    return belay_watch(ctx, self->top, BELAY_WATCH_START);
}

/* Returns when it is time to stop. */
static void supervise(run *self)
{
    const belay_msg *msg;
    while (belay_receive(self->ctx, BELAY_FOREVER, &msg) == BELAY_OK) {
        bool is_from_top = msg->sender.id == self->top.id;
        if (msg->type == BELAY_TERMINATED && is_from_top) {
            if (msg->size)
                self->cause = *(const belay_failure *)msg->data;
            return;
        }
        if (msg->type == BELAY_SIGNAL && (msg->tag == SIGTERM || msg->tag == SIGINT))
            return;
        if (msg->type == BELAY_SIGNAL && msg->tag == SIGHUP) {
            self->must_reload = self->daemon.on_reload;
        } else if (msg->type == BELAY_TICK && msg->tag == UINT64_MAX) {
            feed_watchdog(self);
        } else if (msg->type == BELAY_STARTED && is_from_top) {
            self->is_ready = true;
            if (self->daemon.on_ready)
                self->daemon.on_ready(self->ctx, self->top, self->daemon.user);
            notify(self, "READY=1");
        }
        if (self->must_reload && self->is_ready)
            reload(self);
    }
}

static belay_err stop(run *self)
{
    notify(self, "STOPPING=1");
    belay_ref root = belay_system_root(self->system);
    uint64_t drain_ms = self->daemon.drain_ms ? self->daemon.drain_ms : DRAIN_MS;
    belay_err err = belay_drain(self->ctx, root, drain_ms);
    if (err || (err = belay_system_wait(self->system, BELAY_FOREVER)) || !self->cause.kind[0])
        return err;
    belay__explain("%s: %s", self->cause.kind, self->cause.text);
    belay__explain_cause(&self->cause);
    return BELAY_EFAILED;
}

belay_err belay_daemon_run_sized(uint64_t layout, size_t daemon_size, belay_system *system,
                                 const belay_daemon *daemon)
{
    if (!daemon)
        return belay__error(BELAY_EINVAL, "daemon: is NULL");
    run self = {.system = system};
    belay_err err;
    if ((err =
             belay__layout_read(&self.daemon, sizeof self.daemon, daemon, daemon_size, "daemon")) ||
        (err = belay_ctx_open(system, &self.ctx)))
        return err;
    if (!(err = start(&self, layout))) {
        supervise(&self);
        err = stop(&self);
    }
    belay_ctx_close(self.ctx);
    return err;
}
