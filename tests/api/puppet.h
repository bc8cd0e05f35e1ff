/* Puppets: actors whose messages are scripts, such as "add; send b {reply hi}; fail db".
 *
 * script.c lists the commands. Any other text is noted on the channel that has the puppet's name,
 * as are its hooks, the runtime's messages to it, and the errors of its calls. */
#ifndef API_PUPPET_H
#define API_PUPPET_H

#include <belay.h>

#include <stdatomic.h>

enum { SCRIPT = 1 };

typedef struct role {
    const char *name;
    belay_props props;    /* the callbacks and the state are filled in */
    bool hooks;           /* note each start and stop */
    const char *on_start; /* scripts */
    const char *on_stop;
    const char *on_runtime; /* after noting one of the runtime's messages */
    _Atomic int faults;     /* how many more times "flaky" fails */
    _Atomic bool open;      /* "later" no longer stashes */
    _Atomic uint64_t ref;   /* of the latest actor that was spawned for it */
} role;

typedef struct puppet {
    role *role;
    int count;
    int *on_heap;
    belay_ref kept;
} puppet;

void roles_clear(void);
role *role_define(const role *given);
role *role_named(const char *name);

/* The arguments of a puppet are a pointer to its role. */
#define ARGS_OF(name) .args = &(role *){role_named(name)}, .args_size = sizeof(role *)

belay_ref ref_of(const char *name);

/* "?" for a ref that is no role's. */
const char *name_of(belay_ref ref);

/* A message that carries `script`, which it borrows. */
belay_msg message(const char *script);

/* A script's text, or else words for one of the runtime's messages. */
void describe(const belay_msg *msg, char *text, size_t room);

belay_receive_fn puppet_receive;

/* `msg` is NULL outside a turn. */
void script_run(belay_ctx *ctx, puppet *self, const belay_msg *msg, const char *script);

/* Lets one "block" command return. */
void unblock(void);

#endif
