/* Telling a cell's owner that the cell has work, and giving a cell to a worker.
 *
 * A cell that is flagged in its key is always queued, running or notified. A notified cell is on
 * one worker's stack, at most once; if it has moved by the time that worker looks, the notification
 * is passed on. A worker sleeps by swapping its empty stack for BELAY__ASLEEP, so the one notifier
 * that replaces that mark knows to wake it. tests/model checks both protocols.
 *
 * Whatever another thread learns through these calls must come after the mail that this thread has
 * sent, so the runner's outbox must be empty; see belay__outbox_flush. */
#ifndef BELAY_WORKER_NOTIFY_H
#define BELAY_WORKER_NOTIFY_H

#include "worker/worker.h"

/* Sets a flag of BELAY__HAS_WORK on a locked cell, and sees that its owner will look. The result
 * goes to belay__wakeup_send once the cell is unlocked. */
belay__wakeup belay__cell_notify(belay__runner *r, belay__cell *cell, uint64_t flag);

/* The same, and unlocks it. */
BELAY_API void belay__cell_notify_unlock(belay__runner *r, belay__cell *cell, uint64_t flag);

/* Puts a locked cell on the stack of the worker that owns it. */
belay__wakeup belay__notification_push(belay_system *system, belay__cell *cell);

/* Passes a locked cell, which the caller owns and has neither queued nor running, to a worker. */
belay__wakeup belay__cell_move(belay_system *system, belay__cell *cell, unsigned number);

/* The same for one that is not locked. */
void belay__cell_give(belay__runner *r, belay__cell *cell, unsigned number);

/* Has a new cell, or one that a stuck thread has kept, run by whichever worker seems best. */
void belay__cell_hand_back(belay__runner *r, belay__cell *cell);

/* Lets a cell that the running actor has spawned run. */
void belay__cell_launch(belay__runner *r, belay__cell *cell);

/* In place of the launch, for a spawn that is aborted. */
void belay__cell_dismiss(belay_system *system, belay__cell *cell);

#endif
