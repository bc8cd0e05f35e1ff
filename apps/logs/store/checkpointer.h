/* Copies a SQLite file's write-ahead log into the file, on a connection and a thread of its own.
 * That and its two syncs would otherwise take almost half of the writer's time. */
#ifndef LOGS_CHECKPOINTER_H
#define LOGS_CHECKPOINTER_H

#include "base/bytes.h"
#include "db/sqlite.h"

/* The writer's side. All zero to begin with. */
typedef struct checkpoints {
    belay_ref checkpointer; /* a child actor, spawned when it is first needed */
    int log_pages;          /* the log's length after the latest commit */
    int requested_at_pages; /* the log's length when a checkpoint was last requested */
} checkpoints;

/* Takes the place of the connection's automatic checkpoints. */
void checkpoints_attach(checkpoints *c, belay__db_sqlite *db);

/* Requests a checkpoint if the log has grown enough. Call it between transactions. It waits for
 * the checkpoint only when the log has grown too long. */
void checkpoints_keep_up(belay_ctx *ctx, checkpoints *c, const belay__db_sqlite *db);

#endif
