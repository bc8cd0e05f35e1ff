/* Copies a SQLite file's write-ahead log into the file, on a connection and a thread of its own.
 * That and its two syncs would otherwise take almost half of the writer's time. */
#ifndef LOGS_CHECKPOINTER_H
#define LOGS_CHECKPOINTER_H

#include "base/bytes.h"

#include <sqlite3.h>

/* The writer's side. All zero to begin with. */
typedef struct checkpoints {
    belay_ref checkpointer; /* a child, from when it is first needed */
    int log_pages;          /* after the latest commit */
    int nudged_at_pages;
} checkpoints;

/* Takes the place of the connection's automatic checkpoints. */
void checkpoints_attach(checkpoints *c, sqlite3 *db);

/* Call it between transactions. It waits only when the log has grown too long. */
void checkpoints_keep_up(belay_ctx *ctx, checkpoints *c, sqlite3 *db);

#endif
