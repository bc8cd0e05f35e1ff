/* Handing out cells. Each runner keeps some free ones, and trades many at a time with the table. */
#ifndef BELAY_CELL_TABLE_H
#define BELAY_CELL_TABLE_H

#include "cell/system.h"

void belay__table_init(belay__table *table);
void belay__table_close(belay_system *system);

/* A closed cell, and the ref that it will have. The caller fills it in and then sets its key.
 * Errors: BELAY_ENOMEM; BELAY_EFULL. */
belay_err belay__cell_acquire(belay__runner *r, belay__cell **cell, belay_ref *ref);

/* Takes back a closed cell. */
void belay__cell_release(belay__runner *r, belay__cell *cell);

/* Gives the runner's free cells back to the table. */
void belay__cells_flush(belay__runner *r);

/* As belay__heap_trim, for the chunks whose cells have all been free since the previous call. */
bool belay__table_trim(belay_system *system);

#endif
