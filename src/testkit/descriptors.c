/* Finding leaked descriptors. The kit lists the process's open descriptors before and after each
 * callback, so it knows which of them an actor opened. Those that are still open when all actors
 * have stopped are findings; the test's own are not. */
#include "testkit/kit.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

/* Each list costs a system call, so a very long run has only this many callbacks watched. */
enum { CALLBACKS_MAX = 50000, BLOCK = 64 };

typedef struct opening {
    int fd;
    /* These two tell the file from a later one with the same number. */
    dev_t device;
    ino_t inode;
    belay__opener by;
} opening;

/* == Sets of descriptors == */

/* A bit for each open descriptor of the block. poll() tests them all in one call. */
static uint64_t open_in_block(size_t block)
{
    struct pollfd fds[BLOCK];
    for (size_t i = 0; i < BLOCK; i++)
        fds[i] = (struct pollfd){.fd = (int)(block * BLOCK + i)};
    while (poll(fds, BLOCK, 0) < 0)
        if (errno != EINTR)
            return 0;
    uint64_t open = 0;
    for (size_t i = 0; i < BLOCK; i++)
        open |= (uint64_t) !(fds[i].revents & POLLNVAL) << i;
    return open;
}

/* A new descriptor gets the lowest free number, so the list ends with the first block that is half
 * empty. */
static void list_open(belay__fd_set *set)
{
    set->blocks = 0;
    do
        set->open[set->blocks] = open_in_block(set->blocks);
    while (__builtin_popcountll(set->open[set->blocks++]) > BLOCK / 2 &&
           set->blocks < BELAY__FD_BLOCKS);
}

/* The descriptors of the block that are in `now`, and are known not to be in `before`. */
static uint64_t added(const belay__fd_set *before, const belay__fd_set *now, size_t block)
{
    return block < before->blocks ? now->open[block] & ~before->open[block] : 0;
}

bool belay__fd_set_update(belay__fd_set *set)
{
    belay__fd_set before = *set;
    list_open(set);
    for (size_t block = 0; block < set->blocks; block++)
        if (added(&before, set, block))
            return true;
    return false;
}

/* == Who opened them == */

static opening *openings_of(const belay_kit *kit, size_t *count)
{
    *count = kit->descriptors.openings.buffer.size / sizeof(opening);
    return (opening *)(void *)kit->descriptors.openings.buffer.block;
}

/* Forgets an earlier use of the number, and notes this one if an audited actor has made it. */
static void note_opening(belay_kit *kit, int fd, const belay__opener *opener)
{
    size_t count;
    opening *all = openings_of(kit, &count), *slot = NULL;
    for (size_t i = 0; i < count; i++)
        if (all[i].fd == fd)
            slot = &all[i];
    struct stat file = {0};
    bool is_watched = opener->actor && opener->actor->is_audited && fstat(fd, &file) == 0;
    opening made = {fd, file.st_dev, file.st_ino, is_watched ? *opener : (belay__opener){0}};
    if (slot)
        *slot = made;
    else if (is_watched)
        belay__text_add(&kit->descriptors.openings, &made, sizeof made);
}

BELAY__NOINLINE static void note_openings(belay_kit *kit)
{
    belay__descriptors *self = &kit->descriptors;
    int saved_errno = errno;
    belay__fd_set before = self->open;
    list_open(&self->open);
    for (size_t block = 0; block < self->open.blocks; block++)
        for (uint64_t bits = added(&before, &self->open, block); bits; bits &= bits - 1)
            note_opening(kit, (int)block * BLOCK + __builtin_ctzll(bits), &self->opener);
    self->is_watching = ++self->lists < 2 * CALLBACKS_MAX;
    errno = saved_errno;
}

belay__opener belay__descriptors_switch(belay_kit *kit, belay__opener next)
{
    if (kit->descriptors.is_watching)
        note_openings(kit);
    belay__opener previous = kit->descriptors.opener;
    kit->descriptors.opener = next;
    return previous;
}

void belay__descriptors_forget(belay_kit *kit, const belay__actor_info *actor)
{
    belay__descriptors_update(kit);
    size_t count;
    opening *all = openings_of(kit, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].by.actor == actor)
            all[i].by.actor = NULL;
}

static bool is_leaked(const opening *made)
{
    struct stat file;
    return made->by.actor && fstat(made->fd, &file) == 0 && file.st_dev == made->device &&
           file.st_ino == made->inode;
}

void belay__descriptors_check(belay_kit *kit)
{
    belay__descriptors_switch(kit, (belay__opener){0});
    size_t count;
    const opening *all = openings_of(kit, &count);
    for (size_t i = 0; i < count && !kit->has_finding; i++) {
        if (!is_leaked(&all[i]))
            continue;
        char spare[BELAY__TYPE_NAME_BYTES];
        belay__text finding = {0};
        belay__text_print(&finding, "%s leaked a descriptor that it opened ",
                          all[i].by.actor->path);
        if (all[i].by.turn)
            belay__text_print(&finding, "on its message %" PRIu32 ", %s", all[i].by.turn,
                              belay__type_name(kit, all[i].by.type, spare));
        else
            belay__text_print(&finding, "in a hook");
        belay__text_print(&finding, "; close it on every path, or with belay_defer()");
        belay__finding_take(kit, &finding);
    }
    belay__text_free(&kit->descriptors.openings);
}
