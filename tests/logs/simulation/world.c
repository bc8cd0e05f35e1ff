#include "world.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void world_reset(world *w, uint64_t seed)
{
    w->random = seed;
    w->now_ns = UINT64_C(1700000000) * 1000000000;
    w->next_inode = 100;
    w->has_birth_times = world_chance(w, 80);
    w->reuses_inodes = world_chance(w, 50);
    memset(w->written, 0, sizeof w->written);
    for (size_t i = 0; i < FILES_MAX; i++)
        w->files[i].exists = false;
}

/* SplitMix64. */
unsigned world_random(world *w, unsigned limit)
{
    uint64_t z = w->random += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return (unsigned)((z ^ z >> 31) % limit);
}

bool world_chance(world *w, unsigned percent)
{
    return world_random(w, 100) < percent;
}

void world_trace(const world *w, const char *format, ...)
{
    if (!w->tracing)
        return;
    va_list values;
    va_start(values, format);
    vprintf(format, values);
    va_end(values);
    putchar('\n');
}

static uint64_t tick(world *w)
{
    return w->now_ns += UINT64_C(1000) * (1 + world_random(w, 20000));
}

sim_file *world_find(world *w, const char *name)
{
    for (sim_file *f = w->files; f < w->files + FILES_MAX; f++)
        if (f->exists && f->named && strcmp(f->name, name) == 0)
            return f;
    return NULL;
}

sim_file *world_create(world *w, const char *name)
{
    sim_file *f = w->files;
    while (f->exists)
        if (++f == w->files + FILES_MAX)
            abort();
    f->exists = f->named = true;
    f->compressed = f->read = f->held_open = false;
    f->size = f->source = 0;
    f->inode = w->reuses_inodes ? 1 + (uint64_t)(f - w->files) : w->next_inode++;
    f->modified_ns = tick(w);
    f->birth_ns = w->has_birth_times ? f->modified_ns : 0;
    snprintf(f->name, sizeof f->name, "%s", name);
    world_trace(w, "  create %s (inode %u)", name, (unsigned)f->inode);
    return f;
}

void world_append(world *w, sim_file *f, const char *text, size_t size)
{
    if (size > TEXT_MAX - f->size)
        abort();
    memcpy(f->text + f->size, text, size);
    f->size += size;
    f->read = false;
    f->modified_ns = tick(w);
    world_trace(w, "  append %zu bytes to %s, which has %zu now", size, f->name, f->size);
}

void world_truncate(world *w, sim_file *f)
{
    f->size = 0;
    f->modified_ns = tick(w);
    world_trace(w, "  truncate %s", f->name);
}

void world_touch(world *w, sim_file *f)
{
    f->modified_ns = tick(w);
    world_trace(w, "  touch %s", f->name);
}

void world_rename(world *w, sim_file *f, const char *name)
{
    sim_file *replaced = world_find(w, name);
    if (replaced)
        world_unlink(w, replaced);
    world_trace(w, "  rename %s to %s", f->name, name);
    snprintf(f->name, sizeof f->name, "%s", name);
    tick(w);
}

void world_unlink(world *w, sim_file *f)
{
    world_trace(w, "  unlink %s", f->name);
    f->named = false;
    f->exists = f->held_open;
    tick(w);
}

unsigned line_number(const char *start, const char *end)
{
    const char *digits = end;
    while (digits > start && digits[-1] != ' ')
        digits--;
    return (unsigned)strtoul(digits, NULL, 10);
}
