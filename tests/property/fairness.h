/* Promise 8: an actor that can run does so soon, whatever the others on its worker do. */
#ifndef PROPERTY_FAIRNESS_H
#define PROPERTY_FAIRNESS_H

#include <belay.h>

/* Starts a random set of actors that never rest, and has one of them send to their parent. Checks
 * how many turns they take until the parent has that message. The system must be seeded, as a real
 * thread may be off its core for any length of time. */
void check_fairness(belay_ctx *ctx, uint64_t *random);

#endif
