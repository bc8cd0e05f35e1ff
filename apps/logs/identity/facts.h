/* Small questions about files and marks, for the files of this folder. */
#ifndef LOGS_FACTS_H
#define LOGS_FACTS_H

#include "identity/fingerprint.h"

enum {
    REPEATED_TEXT_MAX = 64 * KIB, /* no program is expected to write more than this twice */
    SECOND_NS = 1000000000,
};

static inline bool is_same_inode(uint64_t inode, uint64_t birth_ns, const mark *m)
{
    return inode == m->inode && (birth_ns == m->birth_ns || !birth_ns || !m->birth_ns);
}

/* Some compressors keep only the seconds of a modification time. */
static inline bool has_time(const file_view *f, uint64_t modified_ns)
{
    return f->modified_ns == modified_ns ||
           (f->compressed && f->modified_ns == modified_ns - modified_ns % SECOND_NS);
}

/* The earliest time at which the file's text is known to have been in a file of its own. */
static inline uint64_t made_ns(const file_view *f)
{
    return f->birth_ns ? LESSER(f->birth_ns, f->modified_ns) : f->modified_ns;
}

static inline bool is_live(const file_view *f)
{
    return f->role == ROLE_LIVE && !f->compressed;
}

static inline bool is_backup(const file_view *f)
{
    return f->role == ROLE_BACKUP || f->role == ROLE_EDITOR_BACKUP;
}

/* Whether it was last seen under the name that its program writes to. */
static inline bool was_live(const mark *m)
{
    return m->state == SOURCE_LIVE || m->state == SOURCE_UNKNOWN;
}

/* Whether a look at its family has found no file with it. */
static inline bool was_absent(const mark *m)
{
    return m->state == SOURCE_MISSING || m->state == SOURCE_EXPIRED;
}

static inline bool is_usable(const mark *m)
{
    return m->position > 0 && m->state != SOURCE_COPY;
}

#endif
