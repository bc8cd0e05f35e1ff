/* Refs for addresses. A ref is a keyed hash of an address, so the same entity always has the same
 * ref, and the key is this process's secret, so a ref from another process means nothing here.
 *
 * The directory finds the address of a ref. It keeps the latest addresses in memory and spills the
 * rest to a temporary file, so a ref stays good however many there are. Any thread may use it. */
#ifndef BELAY_STORE_DIRECTORY_H
#define BELAY_STORE_DIRECTORY_H

#include "cell/system.h"
#include "store/format.h"

#include <pthread.h>

/* Beside BELAY__ROUTED_BIT: the target is not BELAY__TO_ENTITY. */
#define BELAY__INDIRECT_BIT (UINT64_C(1) << 62)

/* Where a message goes whose receiver was in an earlier process. It is nobody's ref. */
#define BELAY__LOST_REF ((belay_ref){BELAY__ROUTED_BIT | BELAY__INDIRECT_BIT})

typedef struct belay__directory {
    uint64_t secret[2];
    pthread_mutex_t mutex;
    belay__map entries;
    struct belay__directory_entry *oldest, *newest;
    size_t bytes;
    struct belay__directory_file *file;
} belay__directory;

void belay__directory_init(belay__directory *directory, const uint64_t secret[static 2]);
void belay__directory_close(belay__directory *directory);

/* The ref that the address has, whether or not it was added. */
belay_ref belay__directory_hash(const belay__directory *directory, belay__slice address);

/* Gives the address a ref, which is good until `until_ms` at least. It is nobody when memory has
 * run out. */
belay_ref belay__directory_add(belay__directory *directory, belay__slice address, uint64_t now_ms,
                               uint64_t until_ms);

/* Copies the ref's address to `out`. The slice is empty if it has none. */
belay__slice belay__directory_find(belay__directory *directory, belay_ref ref,
                                   unsigned char out[static BELAY__ADDRESS_MAX]);

/* Nothing will be sent to the address again, so it need not be spilled. */
void belay__directory_retire(belay__directory *directory, belay__slice address);

#endif
