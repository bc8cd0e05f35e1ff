#include "read/names.h"

#include "base/bytes.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { DATE_DIGITS_MIN = 6 };

static bool cut_ending(char *name)
{
    static const char *const endings[] = {".gz", ".xz", ".bz2", ".zst", ".lz4", ".zip", ".old"};
    char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && dot > name && i < COUNT_OF(endings); i++)
        if (strcmp(dot, endings[i]) == 0) {
            *dot = '\0';
            return true;
        }
    return false;
}

/* Where the counter or date before `end` starts, with its separator; `end` if there is none.
 * A counter needs a dot, since worker-1 and worker-2 are different logs. */
static char *find_stamp(const char *name, char *end)
{
    if (end == name || !isdigit((unsigned char)end[-1]))
        return end;
    char *stamp = end;
    int digits = 0;
    for (char *at = end - 1; at > name; at--) {
        if (isdigit((unsigned char)*at))
            digits++;
        else if (!strchr(".-_T:", *at))
            break;
        else if (digits >= DATE_DIGITS_MIN && strchr(".-_", *at))
            stamp = at;
        else if (*at == '.' && stamp == end && strspn(at + 1, "0123456789") == (size_t)digits)
            stamp = at;
    }
    return stamp;
}

rotation name_before_rotation(const char *path, char live[PATH_MAX])
{
    snprintf(live, PATH_MAX, "%s", path);
    char *slash = strrchr(live, '/');
    char *name = slash ? slash + 1 : live;
    bool packed = false;
    while (cut_ending(name))
        packed = true;

    char *stamp = find_stamp(name, name + strlen(name));
    if (*stamp) {
        *stamp = '\0';
        return ROTATED;
    }
    char *extension = strrchr(name, '.');
    stamp = extension ? find_stamp(name, extension) : NULL;
    if (stamp != extension)
        memmove(stamp, extension, strlen(extension) + 1);
    return packed ? ROTATED : stamp != extension ? MAYBE_ROTATED : NOT_ROTATED;
}
