/* belay-store, as its own files see it. It only reads the store's tables. Whatever changes the
 * store is a command that it leaves for the owner, so it is safe beside a running program. */
#ifndef BELAY_STORE_TOOL_H
#define BELAY_STORE_TOOL_H

#include "store/backend.h"
#include "store/format.h"

typedef struct tool {
    belay__backend *backend;
    bool is_postgres;
    char name[256]; /* of the database, safe to show */
    char **arguments;
    int argument_count;
} tool;

/* Prints a message and ends the program with status 1. */
_Noreturn void tool_die(const char *format, ...) BELAY_PRINTF(1);

/* Ends the program unless `status` is success. */
void tool_check(const tool *self, belay__db_status status);

/* The entities that the arguments KIND and KEY select; either may be left out. */
typedef struct selection {
    belay__slice kind, name; /* empty for all */
    unsigned char bytes[BELAY__NAME_MAX];
} selection;

void tool_select(const tool *self, selection *selected);

/* Visits the tuples of the selected entities in one table. `selected` may be NULL. */
void tool_each(const tool *self, belay__relation relation, const selection *selected,
               belay__tuple_fn *visit, void *user);

/* The subcommands. */
void show_status(tool *self);
void show_nodes(tool *self);
void show_kinds(tool *self);
void show_entities(tool *self);
void show_parked(tool *self);
void show_waiting(tool *self);
void show_quarantine(tool *self);
void order_resend(tool *self);
void order_discard(tool *self);
void order_release(tool *self);
void order_accept(tool *self);

#endif
