/* The tables of belay-logs, and the migrations that bring an older database up to date. */
#ifndef LOGS_SCHEMA_H
#define LOGS_SCHEMA_H

#include "store/store.h"

/* Creates the tables, or migrates them to this release's version, in one transaction. A database
 * with a newer version fails the turn with "db.unusable" and is left as it was. */
void schema_ensure(belay_ctx *ctx, store *s);

#endif
