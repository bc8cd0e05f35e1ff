/* The supervision tree: where each stage runs, and what each failure costs.
 *
 *     /logs
 *         watcher       a bad file: resume, and lose only that file
 *             decompressor      a crash or a hang: restart, and the gzip file counts as bad
 *         processor     a crash or a hang: restart, and the chunk goes to the bisector
 *         bisector      finds the line that did it, which goes to `rejects`
 *         batcher
 *         writer        an outage: back off and retry, or replace it by one on the next database
 *             checkpointer  for a SQLite file
 *             outbox reader one for each fallback, while the first database catches up
 *         probe         waits for the first database to return
 *
 * Whatever else fails escalates and ends the program; positions are safe in the database. */
#include "pipeline.h"
#include "store/failover.h"

#include <signal.h>

enum { HANG_MS = 3000, DRAIN_MS = 5000 };

static const belay_rule watcher_rules[] = {{.kind = "file", .decision = BELAY_RESUME}};

static const belay_rule processor_rules[] = {
    {.kind = "start",
     .decision = BELAY_RESTART,
     .max_restarts = 5,
     .within_ms = 1000,
     .backoff_min_ms = 10,
     .when_spent = BELAY_ESCALATE},
    {.kind = "crash", .decision = BELAY_RESTART},
    {.kind = "timeout", .decision = BELAY_RESTART},
    {.kind = "memory", .decision = BELAY_RESTART},
};

static void start(belay_ctx *ctx, void *state, const void *args)
{
    failover *f = state;
    stage_args w = f->args = *(const stage_args *)args;

    belay_props writer = writer_props;
    writer.placement = BELAY_OWN_THREAD;
    writer.mailbox_mark_bytes = 4 * MIB; /* In an outage, each stage pauses the one before. */
    w.next = f->writer = spawn_stage(ctx, &writer, "writer", w);

    belay_props batcher = batcher_props;
    batcher.mailbox_mark_bytes = 2 * MIB;
    w.next = spawn_stage(ctx, &batcher, "batcher", w);

    belay_props bisector = bisector_props;
    bisector.placement = BELAY_OWN_THREAD;

    belay_props processor = isolated(processor_props, HANG_MS);
    processor.wrapper = &(belay_strategy){BELAY_RULES(processor_rules)};
    processor.quarantine = spawn_stage(ctx, &bisector, "bisector", w);
    w.next = spawn_stage(ctx, &processor, "processor", w);

    belay_props watcher = watcher_props;
    watcher.placement = BELAY_OWN_THREAD;
    watcher.wrapper = &(belay_strategy){BELAY_RULES(watcher_rules)};
    must(ctx, belay_watch(ctx, spawn_stage(ctx, &watcher, "watcher", w), 0));

    must(ctx, belay_signal_watch(ctx, SIGTERM, true));
    must(ctx, belay_signal_watch(ctx, SIGINT, true));
}

/* The watcher stops once all that it read is committed. A signal gives it DRAIN_MS for that. */
static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    failover *f = state;
    belay_ref watcher;
    if (msg->type == WORKING) {
        failover_note_working(ctx, f, msg->sender);
    } else if (msg->type == BELAY_SIGNAL) {
        if (!atomic_exchange(&f->args.counters->interrupted, true))
            must(ctx, belay_timer_start(ctx, 0, DRAIN_MS, 0));
        if (belay_lookup(ctx, "watcher", &watcher) == BELAY_OK)
            must(ctx, belay_send(ctx, watcher, FINISH, NULL, 0));
    } else {
        must(ctx, belay_drain(ctx, belay_parent(ctx), 0));
    }
}

const belay_props pipeline_props = {
    .start = start,
    .receive = receive,
    .state_size = sizeof(failover),
    .strategy = &(const belay_strategy){.decide = failover_decide},
};
