#include "store/checkpointer.h"

#include "pipeline.h"

#include <string.h>

/* The log starts over only once all of it is copied, which takes a pause in writing. */
enum { NUDGE_PAGES = 256, LOG_PAGES_MAX = 4096 };

typedef struct checkpointer {
    sqlite3 *db;
} checkpointer;

static void close_database(void *db)
{
    sqlite3_close(db);
}

static void start(belay_ctx *ctx, void *state, const void *path)
{
    checkpointer *c = state;
    int code = sqlite3_open_v2(path, &c->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    need(ctx, belay_defer(ctx, BELAY_INSTANCE, close_database, need(ctx, c->db)));
    if (code != SQLITE_OK)
        THROW(ctx, "db.outage", "%s: %s", (const char *)path, sqlite3_errmsg(c->db));
}

/* What it cannot copy stays safe in the log, and the writer meets the cause by itself. */
static void checkpoint(sqlite3 *db)
{
    sqlite3_exec(db, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL, NULL);
}

static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const checkpointer *c = state;
    checkpoint(c->db);
    if (msg->type == SYNC)
        must(ctx, belay_reply(ctx, SYNCED, NULL, 0));
}

/* Its parent may be waiting for its answer, and so cannot decide. */
static const belay_rule rules[] = {{.decision = BELAY_STOP}};

static const belay_props checkpointer_props = {
    .start = start,
    .receive = receive,
    .state_size = sizeof(checkpointer),
    .placement = BELAY_OWN_THREAD,
    .wrapper = &(const belay_strategy){BELAY_RULES(rules)},
};

static int note_commit(void *arg, sqlite3 *db, const char *name, int log_pages)
{
    (void)db;
    (void)name;
    checkpoints *c = arg;
    c->nudged_at_pages = log_pages < c->log_pages ? 0 : c->nudged_at_pages;
    c->log_pages = log_pages;
    return SQLITE_OK;
}

void checkpoints_attach(checkpoints *c, sqlite3 *db)
{
    sqlite3_wal_hook(db, note_commit, c);
    checkpoint(db); /* A log that has run out of room can only start over. */
}

void checkpoints_keep_up(belay_ctx *ctx, checkpoints *c, sqlite3 *db)
{
    if (c->log_pages - c->nudged_at_pages < NUDGE_PAGES)
        return;
    c->nudged_at_pages = c->log_pages;
    const char *path = sqlite3_db_filename(db, "main");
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
