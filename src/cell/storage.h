/* The memory behind a cell: making it, and taking it apart. */
#ifndef BELAY_CELL_STORAGE_H
#define BELAY_CELL_STORAGE_H

#include "cell/system.h"

/* What a new cell is made with. */
typedef struct belay__cell_plan {
    belay__spec *spec; /* the cell takes this reference, even if it cannot be made */
    uint32_t parent;
    const void *args;
    size_t args_size;
    const char *name; /* or NULL */
    bool needs_extra;
} belay__cell_plan;

/* A closed cell. Errors: BELAY_ENOMEM; BELAY_EFULL; and those of belay__name_reserve. */
belay_err belay__cell_create(belay__runner *r, const belay__cell_plan *plan, belay__cell **cell);

/* Lets refs reach a new cell. Until then it needs no lock. */
void belay__cell_open(belay__cell *cell, unsigned owner);

/* Frees a closed cell and all that is still behind it. */
void belay__cell_destroy(belay__runner *r, belay__cell *cell);

/* Gives the running actor, between instances, other props or arguments. False without memory. */
bool belay__cell_replace(belay__runner *r, belay__spec *spec, const void *args, size_t args_size);

/* The block that holds an actor's arguments and state. */
typedef struct belay__state_block {
    void *memory;
    size_t size;
} belay__state_block;

/* Takes the block away from the cell, which is left with no state and no arguments. */
belay__state_block belay__cell_take_block(belay__cell *cell);
void belay__state_block_free(belay__cache *cache, belay__state_block block);

/* Zeroes the state, and gives the instance, if there is one, its first behaviour. */
void belay__cell_renew(belay__cell *cell);

#endif
