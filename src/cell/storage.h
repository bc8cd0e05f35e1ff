/* The memory behind a cell: making it, and taking it apart. */
#ifndef BELAY_CELL_STORAGE_H
#define BELAY_CELL_STORAGE_H

#include "cell/system.h"

/* A cell that nobody runs yet, with `owner` in its key. It takes a count of `spec`.
 * Errors: BELAY_ENOMEM; BELAY_EFULL. */
belay_err belay__cell_create(belay__runner *r, belay__spec *spec, uint32_t parent, const void *args,
                             size_t args_size, bool with_extra, belay__cell **cell);

/* Lets refs reach a new cell. Until then it needs no lock. */
void belay__cell_open(belay__cell *cell, unsigned owner);

/* Frees a closed cell and all that is still behind it. */
void belay__cell_destroy(belay__runner *r, belay__cell *cell);

/* Gives the running actor, between instances, other props or arguments. False without memory. */
bool belay__cell_replace(belay__runner *r, belay__spec *spec, const void *args, size_t args_size);

/* The size of the block at `cell->state`. */
size_t belay__cell_block_size(const belay__cell *cell);

/* Zeroes the state, and makes a fresh instance of the extra's, if there is one. */
void belay__cell_renew(belay__cell *cell);

#endif
