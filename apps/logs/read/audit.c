#include "read/audit.h"

#include <inttypes.h>

/* The file that holds the source: its home, or else a copy, or else NULL. */
static const file *find_holder(const catalog *c, const source *s)
{
    const file *found = NULL;
    for (size_t i = 0; i < HOLDERS_MAX; i++) {
        const file *f = catalog_holder(c, s, i);
        if (f && f->inode == s->mark.inode)
            return f;
        found = found || !f || f->gone ? found : f;
    }
    return found;
}

/* A file that could not be read may be the missing one, and has been reported itself. */
static bool may_be_in_unread_file(const family *f, const source *s)
{
    for (const file *member = f->files; member; member = member->next_in_family)
        if (!member->gone && member->version.modified_ns >= s->mark.modified_ns &&
            (member->state == FILE_FAILED ||
             (member->content.format != PLAIN && member->recheck && !member->source)))
            return true;
    return false;
}

/* Whether it was copied and then truncated, and more was read from it in between. */
static bool was_copied_early(const family *f, const file *live, const source *s)
{
    for (const source *copy = f->sources; copy; copy = copy->next_in_family)
        if (copy->mark.state == SOURCE_COPY && copy->mark.first == s->mark.first &&
            copy->mark.modified_ns >= s->mark.live_from_ns)
            return live->inode == s->mark.inode;
    return false;
}

static audit_outcome give_up(belay_ctx *ctx, reader *r, file *live, source *s)
{
    family *f = live->family;
    bool explained = s->explained || was_copied_early(f, live, s);
    if (!explained && r->wiring.options->follow && live->version.size == 0 &&
        (wall_clock_ns() - live->version.changed_ns) / 1000000 < SETTLE_MS) {
        live->recheck = true; /* An editor may be about to write it again. */
        return AUDIT_DONE;
    }
    if (!explained && f->sought != s) {
        f->sought = s;
        return AUDIT_SEARCH;
    }
    s->mark.state = SOURCE_MISSING;
    reader_save_mark(ctx, r, s);
    if (explained)
        return AUDIT_AGAIN;
    if (!s->caught_up)
        THROW(ctx, "file.lost",
              "%s was emptied or replaced, and any lines past its byte %" PRIu64
              " are missing; if it was rotated to another folder, name that too",
              s->real_path, s->mark.position);
    belay_log(ctx, BELAY_WARN,
              "%s was emptied or replaced, and no copy can be found; lines written just before "
              "that may be missing",
              s->real_path);
    return AUDIT_AGAIN;
}

audit_outcome audit_family(belay_ctx *ctx, reader *r, family *f)
{
    /* A log that was deleted and not made again was not rotated. */
    file *live = family_live_file(f);
    for (source *s = live ? f->sources : NULL; s; s = s->next_in_family) {
        if (s->mark.state != SOURCE_LIVE || s->mark.position == 0)
            continue;
        const file *holder = find_holder(&r->catalog, s);
        if (holder && holder->inode != s->mark.inode) {
            file_view copy = file_describe(holder);
            identify_set_home(ctx, &r->catalog, s, &copy);
            reader_save_mark(ctx, r, s);
            return AUDIT_AGAIN;
        }
        if (!holder && !may_be_in_unread_file(f, s))
            return give_up(ctx, r, live, s);
    }
    f->sought = NULL;
    return AUDIT_DONE;
}
