/* The actor that the tests place on other nodes, or export. */
#ifndef NATS_SUBJECT_H
#define NATS_SUBJECT_H

#include <belay.h>

enum {
    ECHO,      /* replies with the same data and buffer */
    NUMBER,    /* notes the number in the ledger, if there is one; replies with a receipt */
    STATUS,    /* replies with a status */
    FAIL,      /* counts, and fails with the kind in its data */
    CRASH,     /* aborts */
    HANG,      /* replies, and never returns */
    LATER,     /* replies from a timer */
    LAST_WORD, /* replies, and stops */
    STOPPED,   /* from the stop hook, to the ref in the arguments */
    IGNORE,
};

enum { NUMBERS = 100000 };

typedef struct receipt {
    uint32_t number;
    int pid;
} receipt;

typedef struct status {
    int pid;
    uint32_t count; /* of this instance's NUMBER and FAIL messages */
    belay_ref witness;
} status;

/* Its arguments, if any, are the ref of a witness. */
extern const belay_props subject_props;

/* How often each number has reached a handler, in memory that all processes share. */
extern _Atomic uint8_t *ledger;

/* Maps the ledger from a descriptor. */
void ledger_map(int fd);

#endif
