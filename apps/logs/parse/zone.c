/* The rules of the zones are those of the C library and the installed tzdata. */
#include "zone.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* == Zones by name == */

/* tzset() silently takes an unknown name for UTC, so the zone's file is looked for first. */
static bool zone_exists(const char *name)
{
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%s/%s", folder ? folder : "/usr/share/zoneinfo", name);
    if (name[0] == '/' || size < 0 || (size_t)size >= sizeof path)
        return false;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char magic[4];
    bool found = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "TZif", 4) == 0;
    (void)fclose(file);
    return found;
}

static bool set_zone(const char *value)
{
    const char *current = getenv("TZ");
    bool set = (current && strcmp(current, value) == 0) || setenv("TZ", value, 1) == 0;
    tzset();
    return set;
}

/* TZ always gets a value, because adding a variable later would move the environment while other
 * threads may be reading it. Replacing a value does not. */
bool logs_zone_select(const char *name)
{
    if (name)
        return zone_exists(name) && set_zone(name);
    const char *current = getenv("TZ");
    return set_zone(current ? current : ":/etc/localtime");
}

/* Also writes the abbreviation that is in use at that time. */
static int offset_at(int64_t utc_s, char name[LOGS_ZONE_NAME_SIZE])
{
    time_t time = (time_t)utc_s;
    struct tm local;
    if (!localtime_r(&time, &local))
        return 0;
    (void)snprintf(name, LOGS_ZONE_NAME_SIZE, "%s", local.tm_zone);
    return (int)local.tm_gmtoff;
}

logs_zone_offsets logs_zone_local_offsets(int64_t midnight_s)
{
    int64_t early_s = midnight_s - LOGS_DAY_S;
    logs_zone_offsets zone = {.change_s = midnight_s + 2 * LOGS_DAY_S};
    zone.before_s = offset_at(early_s, zone.before_name);
    zone.after_s = offset_at(zone.change_s, zone.after_name);
    while (zone.before_s != zone.after_s && zone.change_s - early_s > 1) {
        int64_t middle_s = early_s + (zone.change_s - early_s) / 2;
        char ignored[LOGS_ZONE_NAME_SIZE];
        if (offset_at(middle_s, ignored) == zone.before_s)
            early_s = middle_s;
        else
            zone.change_s = middle_s;
    }
    return zone;
}

bool logs_zone_named_offsets(const char *name, int64_t midnight_s, logs_zone_offsets *offsets)
{
    char own[PATH_MAX];
    const char *current = getenv("TZ");
    (void)snprintf(own, sizeof own, "%s", current ? current : ":/etc/localtime");
    if (!logs_zone_select(name))
        return false;
    *offsets = logs_zone_local_offsets(midnight_s);
    return set_zone(own);
}

static bool is_named(logs_text word, const char *name)
{
    return logs_equal(word, (logs_text){name, strlen(name)});
}

bool logs_zone_starts_name(logs_text word)
{
    static const char *const areas[] = {
        "Africa", "America", "Antarctica", "Arctic", "Asia",     "Atlantic", "Australia", "Brazil",
        "Canada", "Chile",   "Etc",        "Europe", "Indian",   "Mexico",   "Pacific",   "US",
        "Cuba",   "Egypt",   "Eire",       "GB",     "Hongkong", "Iceland",  "Iran",      "Israel",
        "Japan",  "NZ",      "PRC",        "Poland", "Portugal", "ROK",      "Singapore", "Turkey"};
    for (size_t i = 0; i < LOGS_COUNT(areas); i++)
        if (word.data[0] == areas[i][0] && is_named(word, areas[i]))
            return true;
    return false;
}

/* == Abbreviations == */

#define HOURS(count) ((int)((count)*3600))

typedef struct abbreviation {
    char name[5];
    bool ambiguous; /* It has other meanings too: another zone, or an English word. */
    int offset_s;
} abbreviation;

/* Those that tzdata, Java and PostgreSQL write for zones in which many machines run. */
static const abbreviation abbreviations[] = {
    {"CET", false, HOURS(1)},    {"CEST", false, HOURS(2)},    {"EET", false, HOURS(2)},
    {"EEST", false, HOURS(3)},   {"WET", false, HOURS(0)},     {"WEST", false, HOURS(1)},
    {"MET", true, HOURS(1)},     {"MEST", false, HOURS(2)},    {"MEZ", false, HOURS(1)},
    {"MESZ", false, HOURS(2)},   {"BST", false, HOURS(1)},     {"MSK", false, HOURS(3)},
    {"TRT", false, HOURS(3)},    {"EST", false, HOURS(-5)},    {"EDT", false, HOURS(-4)},
    {"CST", true, HOURS(-6)},    {"CST", true, HOURS(-5)},     {"CST", true, HOURS(8)},
    {"CDT", true, HOURS(-5)},    {"CDT", true, HOURS(-4)},     {"MST", false, HOURS(-7)},
    {"MDT", false, HOURS(-6)},   {"PST", true, HOURS(-8)},     {"PST", true, HOURS(8)},
    {"PDT", false, HOURS(-7)},   {"AKST", false, HOURS(-9)},   {"AKDT", false, HOURS(-8)},
    {"HST", false, HOURS(-10)},  {"HDT", false, HOURS(-9)},    {"AST", true, HOURS(-4)},
    {"AST", true, HOURS(3)},     {"ADT", false, HOURS(-3)},    {"NST", false, HOURS(-3.5)},
    {"NDT", false, HOURS(-2.5)}, {"BRT", false, HOURS(-3)},    {"BRST", false, HOURS(-2)},
    {"ART", true, HOURS(-3)},    {"CLT", false, HOURS(-4)},    {"CLST", false, HOURS(-3)},
    {"COT", true, HOURS(-5)},    {"PET", true, HOURS(-5)},     {"UYT", false, HOURS(-3)},
    {"VET", true, HOURS(-4)},    {"WAT", false, HOURS(1)},     {"CAT", true, HOURS(2)},
    {"EAT", true, HOURS(3)},     {"SAST", false, HOURS(2)},    {"IST", true, HOURS(2)},
    {"IST", true, HOURS(5.5)},   {"IDT", false, HOURS(3)},     {"IRST", false, HOURS(3.5)},
    {"GST", true, HOURS(4)},     {"PKT", false, HOURS(5)},     {"NPT", false, HOURS(5.75)},
    {"BDT", false, HOURS(6)},    {"ICT", false, HOURS(7)},     {"WIB", false, HOURS(7)},
    {"WITA", false, HOURS(8)},   {"WIT", true, HOURS(9)},      {"HKT", false, HOURS(8)},
    {"SGT", false, HOURS(8)},    {"MYT", false, HOURS(8)},     {"PHT", false, HOURS(8)},
    {"JST", false, HOURS(9)},    {"KST", false, HOURS(9)},     {"AWST", false, HOURS(8)},
    {"ACST", false, HOURS(9.5)}, {"ACDT", false, HOURS(10.5)}, {"AEST", false, HOURS(10)},
    {"AEDT", false, HOURS(11)},  {"ChST", false, HOURS(10)},   {"NZST", false, HOURS(12)},
    {"NZDT", false, HOURS(13)},  {"SST", true, HOURS(-11)},
};

/* The next row for `word` after `previous`, the first for NULL, or NULL after the last. */
static const abbreviation *next_meaning(logs_text word, const abbreviation *previous)
{
    char name[4] = {0};
    /* Most words that are asked about are levels, which their last letter rules out. */
    if (word.size < 3 || word.size > 4 || !logs_has(LOGS_TEXT("TZKBA"), word.data[word.size - 1]))
        return NULL;
    memcpy(name, word.data, word.size);
    const abbreviation *end = abbreviations + LOGS_COUNT(abbreviations);
    for (const abbreviation *row = previous ? previous + 1 : abbreviations; row < end; row++)
        if (memcmp(row->name, name, sizeof name) == 0)
            return row;
    return NULL;
}

bool logs_zone_is_abbreviation(logs_text word)
{
    return next_meaning(word, NULL) != NULL;
}

bool logs_zone_abbreviation_offset(logs_text word, const logs_zone_offsets *local, int *offset_s)
{
    bool before = is_named(word, local->before_name);
    if (before || is_named(word, local->after_name)) {
        *offset_s = before ? local->before_s : local->after_s;
        return true;
    }
    for (const abbreviation *row = NULL; (row = next_meaning(word, row));) {
        if (!row->ambiguous || (!*local->before_name && row->offset_s == local->before_s)) {
            *offset_s = row->offset_s;
            return true;
        }
    }
    return false;
}
