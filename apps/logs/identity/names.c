#include "identity/names.h"

#include "base/bytes.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { DATE_DIGITS_MIN = 6 };

static const char separators[] = ".-_";

/* The size of the first of `endings` that the text has after at least one other byte, or 0. */
static size_t ending_size(const char *text, size_t size, const char *const *endings)
{
    for (; *endings; endings++) {
        size_t length = strlen(*endings);
        if (size > length && text[size - length - 1] != '/' &&
            strncasecmp(text + size - length, *endings, length) == 0)
            return length;
    }
    return 0;
}

size_t name_stem_size(const char *path)
{
    static const char *const endings[] = {".gz",  ".xz",  ".bz2", ".zst", ".zstd",
                                          ".lz4", ".zip", ".z",   NULL};
    size_t size = strlen(path);
    for (size_t cut; (cut = ending_size(path, size, endings));)
        size -= cut;
    return size;
}

/* Cuts an ending that marks an old or temporary version, and returns the role that it gives. */
static file_role cut_marker(char *name)
{
    static const char *const editors[] = {"~", NULL};
    static const char *const backups[] = {".bak", ".backup", ".orig", ".save",
                                          ".tmp", ".new",    ".copy", NULL};
    static const char *const rotated[] = {".old",  "-old",     "_old", ".prev", ".previous",
                                          ".last", ".rotated", ".mon", ".tue",  ".wed",
                                          ".thu",  ".fri",     ".sat", ".sun",  NULL};
    static const char *const *const endings[] = {
        [ROLE_ROTATED] = rotated, [ROLE_BACKUP] = backups, [ROLE_EDITOR_BACKUP] = editors};
    size_t size = strlen(name);
    for (file_role role = ROLE_ROTATED; role <= ROLE_EDITOR_BACKUP; role++) {
        size_t cut = ending_size(name, size, endings[role]);
        name[size - cut] = '\0';
        if (cut > 0)
            return role;
    }
    return ROLE_LIVE;
}

/* The size of the name of a month or a weekday that ends at `end`, after a separator; or 0. */
static size_t calendar_word_size(const char *name, const char *end)
{
    static const char words[] = "JanFebMarAprMayJunJulAugSepOctNovDecMonTueWedThuFriSatSun";
    for (const char *word = words; *word && end - name > 4; word += 3)
        if (!isalpha((unsigned char)end[-4]) && strncmp(end - 3, word, 3) == 0)
            return 3;
    return 0;
}

/* One way to read a name: as the live name with a counter or a date from `from` up to `to`. */
typedef struct reading {
    const char *from, *to;
    certainty certainty;
    int digits;
} reading;

/* Extends the reading to the next place to the left where a counter or a date can begin. Returns
 * false if there is none. Start with `from` equal to `to`. */
static bool widen(const char *name, reading *r)
{
    const char *at = r->from;
    size_t word = calendar_word_size(name, at);
    if (word == 0 && at < r->to + 1 && at - name > 2 && strchr("TZ:", at[-1]) &&
        isdigit((unsigned char)at[-2]))
        at--;
    const char *field_end = at;
    for (at -= word; word == 0 && at > name && isdigit((unsigned char)at[-1]); at--)
        r->digits++;
    if (at == field_end)
        return false;
    while (at > name && strchr(separators, at[-1]))
        at--;
    r->from = at;
    bool at_end = *r->to == '\0';
    if (r->digits >= DATE_DIGITS_MIN || *at == '.')
        r->certainty = at_end && strchr(separators, *at) ? NAME_ROTATED : NAME_DATED;
    else
        r->certainty = NAME_NUMBERED;
    return at > name;
}

static void apply(const char *path, const reading *r, name_origin *origin)
{
    snprintf(origin->live, sizeof origin->live, "%.*s%s", (int)(r->from - path), path, r->to);
    origin->certainty = r->certainty;
}

/* Tries each reading whose counter or date ends at `end`. Sets `*usual` to the widest that is a
 * date, or else to the narrowest, if that is surer than what it holds. */
static bool try_readings(const char *path, const char *name, const char *end, log_test *is_log,
                         void *user, name_origin *origin, reading *usual)
{
    reading widest = {0};
    for (reading r = {end, end, NAME_PLAIN, 0}; widen(name, &r);) {
        apply(path, &r, origin);
        if (is_log && is_log(user, origin->live))
            return true;
        /* Digits that touch the word before them, as in web1, are part of it unless they are all.
         */
        bool separate = strchr(separators, *r.from) || r.certainty > widest.certainty;
        if (!widest.from || (r.digits >= DATE_DIGITS_MIN && separate))
            widest = r;
    }
    if (widest.certainty > usual->certainty)
        *usual = widest;
    return false;
}

void name_find_origin(const char *path, log_test *is_log, void *user, name_origin *origin)
{
    char stem[PATH_MAX];
    snprintf(stem, sizeof stem, "%.*s", (int)name_stem_size(path), path);
    char *name = strrchr(stem, '/') ? strrchr(stem, '/') + 1 : stem;
    file_role marked = cut_marker(name);
    bool surely = strlen(stem) < strlen(path);
    origin->role = marked == ROLE_LIVE ? ROLE_ROTATED : marked;

    const char *end = name + strlen(name);
    const char *extension = strrchr(name, '.');
    reading usual = {end, end, NAME_PLAIN, 0};
    apply(stem, &usual, origin);
    origin->known =
        (surely && is_log && is_log(user, stem)) ||
        try_readings(stem, name, end, is_log, user, origin, &usual) ||
        (extension && try_readings(stem, name, extension, is_log, user, origin, &usual));
    if (!origin->known) {
        /* With no app.log in sight, app-1.log.gz is taken to come from app-1.log. */
        if (surely && usual.certainty == NAME_NUMBERED)
            usual.from = usual.to;
        apply(stem, &usual, origin);
    }
    if (surely)
        origin->certainty = NAME_ROTATED;
}
