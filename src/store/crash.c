#include "store/crash.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A suspect, or the whole store, is careful for this many turns. For the store the number doubles
 * with each unclean end in a row, so that a message which comes late is still caught. */
enum { CAREFUL_TURNS = 1000, DOUBLINGS_MAX = 4, SUSPECTS = 64, SLOTS = 256 };

/* It has meaning only beside a fence that names the same process, so it needs no version. */
typedef struct belay__trail_file {
    uint64_t process;
    uint64_t since_epoch; /* every process from this one on has left its trail here */
    uint64_t suspect_count;
    struct suspect {
        uint64_t entity, epoch;
        int signo;
        uint32_t turns_left;
    } suspects[SUSPECTS]; /* a ring */
    belay__trail_slot slots[SLOTS];
} file;

/* The folder may be shared with other users, so only a plain file of our own will do. Its blocks
 * are allocated first, since a write to a hole on a full disk would raise SIGBUS. */
static file *map(const char *path)
{
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600) : -1;
    if (fd < 0)
        return NULL;
    struct stat status;
    void *memory = MAP_FAILED;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
        status.st_nlink == 1 && posix_fallocate(fd, 0, sizeof(file)) == 0)
        memory = mmap(NULL, sizeof(file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

bool belay__trail_open(belay__trail *trail, const char *path)
{
    *trail = (belay__trail){.file = map(path)};
    trail->is_mapped = trail->file;
    if (!trail->file && (trail->file = aligned_alloc(_Alignof(file), sizeof(file))))
        memset(trail->file, 0, sizeof(file));
    for (size_t i = 0; trail->file && i < SLOTS; i++)
        trail->file->slots[i].is_taken = false;
    return trail->file;
}

void belay__trail_close(belay__trail *trail)
{
    if (trail->is_mapped)
        munmap(trail->file, sizeof(file));
    else
        free(trail->file);
}

static void look_for_suspects(belay__trail *trail)
{
    trail->has_suspects = false;
    for (size_t i = 0; i < SUSPECTS; i++)
        trail->has_suspects |= trail->file->suspects[i].turns_left > 0;
}

void belay__trail_begin(belay__trail *trail, const belay__fence *before, uint64_t process)
{
    file *own = trail->file;
    bool is_whole = before->process && own->process == before->process;
    if (!is_whole) {
        memset(own->suspects, 0, sizeof own->suspects);
        own->since_epoch = before->epoch + 1;
    }
    for (belay__trail_slot *slot = own->slots; slot < own->slots + SLOTS; slot++) {
        /* Relaxed: only a later process reads what a turn writes here. */
        uint64_t entity = atomic_exchange_explicit(&slot->entity, 0, memory_order_relaxed);
        int signo = atomic_exchange_explicit(&slot->signo, 0, memory_order_relaxed);
        if (entity && is_whole && before->unclean)
            own->suspects[own->suspect_count++ % SUSPECTS] =
                (struct suspect){entity, before->epoch, signo > 0 ? signo : -1, CAREFUL_TURNS};
    }
    own->process = process;
    look_for_suspects(trail);
    uint64_t doublings = before->unclean > DOUBLINGS_MAX ? DOUBLINGS_MAX : before->unclean - 1;
    trail->careful_turns = before->unclean && !is_whole ? (uint64_t)CAREFUL_TURNS << doublings : 0;
}

void belay__trail_inherit(belay__trail *trail)
{
    trail->file->since_epoch = UINT64_MAX;
    trail->careful_turns = CAREFUL_TURNS;
}

void belay__trail_lose(belay__trail *trail)
{
    trail->file->process = 0;
}

belay__trail_slot *belay__trail_take_slot(belay__trail *trail)
{
    /* More threads than slots share the last one, at the price of a blurred trail. */
    belay__trail_slot *slot = trail->file->slots;
    while (slot->is_taken && slot < &trail->file->slots[SLOTS - 1])
        slot++;
    slot->is_taken = true;
    return slot;
}

bool belay__trail_suspects(const belay__trail *trail, uint64_t entity)
{
    for (size_t i = 0; trail->has_suspects && i < SUSPECTS; i++)
        if (trail->file->suspects[i].entity == entity && trail->file->suspects[i].turns_left)
            return true;
    return false;
}

void belay__trail_survived(belay__trail *trail, uint64_t entity)
{
    trail->careful_turns -= trail->careful_turns > 0;
    for (size_t i = 0; i < SUSPECTS; i++) {
        struct suspect *suspect = &trail->file->suspects[i];
        suspect->turns_left -= suspect->entity == entity && suspect->turns_left;
    }
    look_for_suspects(trail);
}

int belay__trail_verdict(const belay__trail *trail, uint64_t entity, uint64_t epoch)
{
    for (size_t i = 0; i < SUSPECTS; i++)
        if (trail->file->suspects[i].entity == entity && trail->file->suspects[i].epoch == epoch)
            return trail->file->suspects[i].signo;
    return epoch >= trail->file->since_epoch ? 0 : -1;
}

int belay__trail_find_poison(const belay__trail *trail, uint64_t hash)
{
    for (size_t i = 0; i < trail->poison_count && i < BELAY__POISONS_KEPT; i++)
        if (trail->poisons[i].hash == hash)
            return trail->poisons[i].signo;
    return 0;
}

void belay__trail_add_poison(belay__trail *trail, uint64_t hash, int signo)
{
    trail->poisons[trail->poison_count++ % BELAY__POISONS_KEPT] =
        (struct belay__poison){hash, signo};
}
