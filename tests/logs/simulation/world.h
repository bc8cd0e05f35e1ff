/* A simulated folder with one log in it, and the truth about what was written there.
 *
 * Each line ends with a number that stands for its text. The truth is how often each text has been
 * written, so a check needs no knowledge of files or sources. */
#ifndef SIMULATION_WORLD_H
#define SIMULATION_WORLD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FILES_MAX = 64,
    TEXT_MAX = 64 * 1024,
    LINE_NUMBERS = 4096,
    EDITED_LINE =
        0, /* the number of a line that an editor has changed, which may be stored or not */
    NAME_SIZE = 48,
};

typedef struct sim_file {
    bool exists;
    bool named; /* false once it is deleted, while someone still has it open */
    char name[NAME_SIZE];
    uint64_t inode, birth_ns, modified_ns;
    bool compressed; /* the text is kept plain all the same */
    bool read;       /* the tool has stored all that it has now */
    size_t size;
    char text[TEXT_MAX];

    /* What a running tool remembers about it. */
    bool held_open;
    uint64_t source;
} sim_file;

typedef struct world {
    uint64_t random;
    uint64_t now_ns, next_inode;
    bool has_birth_times, reuses_inodes;
    bool tracing; /* each step is printed */
    unsigned written[LINE_NUMBERS];
    sim_file files[FILES_MAX];
} world;

void world_reset(world *w, uint64_t seed);

/* A number below `limit`. */
unsigned world_random(world *w, unsigned limit);
bool world_chance(world *w, unsigned percent);

__attribute__((format(printf, 2, 3))) void world_trace(const world *w, const char *format, ...);

/* NULL if no file has that name. */
sim_file *world_find(world *w, const char *name);

/* These do what the system calls do, and each takes a little time. */
sim_file *world_create(world *w, const char *name);
void world_append(world *w, sim_file *f, const char *text, size_t size);
void world_truncate(world *w, sim_file *f);
void world_touch(world *w, sim_file *f);
void world_rename(world *w, sim_file *f, const char *name);
void world_unlink(world *w, sim_file *f);

/* The number at the end of the line that ends at `end`. */
unsigned line_number(const char *start, const char *end);

#endif
