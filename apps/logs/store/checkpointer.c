#include "store/checkpointer.h"

#include "pipeline.h"

#include <string.h>

enum {
    CHECKPOINT_PAGES = 256,
    /* SQLite starts the log over only once all of it is copied, which never happens while the
     * writer keeps ahead. So at this length the writer waits for the checkpoint. */
    LOG_PAGES_MAX = 4096,
    BUSY_MS = 1000,
};

/* == The checkpointer, whose state is its connection == */

static void close_database(void *db)
{
    belay__db_sqlite_close(db);
}

static void start(belay_ctx *ctx, void *state, const void *path)
{
    belay__db_sqlite *db = *(belay__db_sqlite **)state =
        need(ctx, belay_alloc(ctx, BELAY_INSTANCE, sizeof *db));
    need(ctx, belay_defer(ctx, BELAY_INSTANCE, close_database, db));
    if (belay__db_sqlite_open(db, path, &(belay__db_sqlite_options){.busy_ms = BUSY_MS}))
        THROW(ctx, "db.outage", "%s: %s", (const char *)path, db->error.text);
}

/* A failure is ignored: the pages stay in the log, and the writer runs into the same cause. */
static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay__db_sqlite_checkpoint(*(belay__db_sqlite **)state);
    if (msg->type == SYNC)
        must(ctx, belay_reply(ctx, SYNCED, NULL, 0));
}

/* The writer may be blocked waiting for an answer, so it cannot be asked to handle a failure. */
static const belay_rule rules[] = {{.decision = BELAY_STOP}};

static const belay_props checkpointer_props = {
    .start = start,
    .receive = receive,
    .state_size = sizeof(belay__db_sqlite *),
    .placement = BELAY_OWN_THREAD,
    .wrapper = &(const belay_strategy){BELAY_RULES(rules)},
};

/* == The writer's side == */

static int note_commit(void *arg, sqlite3 *db, const char *name, int log_pages)
{
    (void)db;
    (void)name;
    checkpoints *c = arg;
    c->requested_at_pages = log_pages < c->log_pages ? 0 : c->requested_at_pages;
    c->log_pages = log_pages;
    return SQLITE_OK;
}

void checkpoints_attach(checkpoints *c, belay__db_sqlite *db)
{
    sqlite3_wal_hook(db->handle, note_commit, c);
    /* If the last writer failed because the log could not grow, this lets the log start over. */
    belay__db_sqlite_checkpoint(db);
}

void checkpoints_keep_up(belay_ctx *ctx, checkpoints *c, const belay__db_sqlite *db)
{
    if (c->log_pages - c->requested_at_pages < CHECKPOINT_PAGES)
        return;
    c->requested_at_pages = c->log_pages;
    const char *path = sqlite3_db_filename(db->handle, "main");
    if (!c->checkpointer.id)
        must(ctx,
             belay_spawn(ctx, &checkpointer_props, NULL, path, strlen(path) + 1, &c->checkpointer));
    const belay_msg *done;
    if (c->log_pages < LOG_PAGES_MAX)
        must(ctx, belay_send(ctx, c->checkpointer, CHECKPOINT, NULL, 0));
    else if (belay_ask(ctx, c->checkpointer, &(belay_msg){.type = SYNC}, BELAY_FOREVER, &done) !=
             BELAY_OK)
        THROW(ctx, "db.outage", "%s: no checkpoint: %s", path, belay_last_error());
}
