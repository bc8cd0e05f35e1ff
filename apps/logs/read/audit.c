#include "read/audit.h"

#include <inttypes.h>
#include <string.h>

/* Gathers the views of the files that hold the source, and returns their number. */
static size_t find_holders(const catalog *c, const source *s, file_view holders[HOLDERS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < HOLDERS_MAX; i++) {
        const file *f = catalog_holder(c, s, i);
        if (f)
            holders[count++] = file_describe(f);
    }
    return count;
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
static bool was_copied_early(const family *f, const source *s)
{
    for (const source *copy = f->sources; copy; copy = copy->next_in_family)
        if (identity_is_early_copy(&copy->mark, &s->mark))
            return true;
    return false;
}

static audit_outcome give_up(belay_ctx *ctx, reader *r, family *f, file *live, source *s)
{
    bool explained = !live || s->explained || was_copied_early(f, s);
    if (!explained && r->args.options->follow && live->version.size == 0 &&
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
    if (!s->caught_up) {
        r->args.counters->failed_files++;
        THROW(ctx, "file.lost",
              "%s was emptied or replaced, and any lines past its byte %" PRIu64
              " are missing; if it was rotated to another folder, name that too",
              s->real_path, s->mark.position);
    }
    belay_log(ctx, BELAY_WARN,
              "%s was emptied or replaced, and no copy can be found; lines written just before "
              "that may be missing",
              s->real_path);
    return AUDIT_AGAIN;
}

audit_outcome audit_family(belay_ctx *ctx, reader *r, family *f)
{
    file *live = family_live_file(f);
    for (source *s = f->sources; s; s = s->next_in_family) {
        file_view holders[HOLDERS_MAX];
        mark m = s->mark;
        if (m.position == 0 || (m.state != SOURCE_LIVE && m.state != SOURCE_ROTATED))
            continue;
        identity_review(&m, holders, find_holders(&r->catalog, s, holders), live != NULL);
        if (memcmp(&m, &s->mark, sizeof m) == 0 || may_be_in_unread_file(f, s))
            continue;
        if (m.state == SOURCE_MISSING)
            return give_up(ctx, r, f, live, s);
        catalog_set_mark(ctx, &r->catalog, s, &m);
        reader_save_mark(ctx, r, s);
        if (m.family != f->key)
            return AUDIT_AGAIN;
    }
    f->sought = NULL;
    return AUDIT_DONE;
}
