/* The spellings of each level. */
#include "level.h"

enum { SHORTEST_SPELLING = 3, LONGEST_SPELLING = 15 };

/* The common ones come first. */
static const struct {
    char word[LONGEST_SPELLING + 1];
    logs_level level;
} spellings[] = {
    {"info", LOGS_LEVEL_INFO},        {"debug", LOGS_LEVEL_DEBUG},
    {"warn", LOGS_LEVEL_WARN},        {"error", LOGS_LEVEL_ERROR},
    {"warning", LOGS_LEVEL_WARN},     {"notice", LOGS_LEVEL_NOTICE},
    {"trace", LOGS_LEVEL_TRACE},      {"fatal", LOGS_LEVEL_FATAL},
    {"critical", LOGS_LEVEL_FATAL},   {"crit", LOGS_LEVEL_FATAL},
    {"alert", LOGS_LEVEL_FATAL},      {"emerg", LOGS_LEVEL_FATAL},
    {"emergency", LOGS_LEVEL_FATAL},  {"panic", LOGS_LEVEL_FATAL},
    {"dpanic", LOGS_LEVEL_FATAL},     {"ftl", LOGS_LEVEL_FATAL},
    {"severe", LOGS_LEVEL_ERROR},     {"err", LOGS_LEVEL_ERROR},
    {"eror", LOGS_LEVEL_ERROR},       {"wrn", LOGS_LEVEL_WARN},
    {"information", LOGS_LEVEL_INFO}, {"informational", LOGS_LEVEL_INFO},
    {"inf", LOGS_LEVEL_INFO},         {"dbg", LOGS_LEVEL_DEBUG},
    {"dbug", LOGS_LEVEL_DEBUG},       {"fine", LOGS_LEVEL_DEBUG},
    {"finer", LOGS_LEVEL_TRACE},      {"finest", LOGS_LEVEL_TRACE},
    {"verbose", LOGS_LEVEL_TRACE},    {"trc", LOGS_LEVEL_TRACE},
    {"vrb", LOGS_LEVEL_TRACE},
};

logs_text logs_level_name(logs_level level)
{
    static const logs_text names[] = {
        [LOGS_LEVEL_TRACE] = LOGS_TEXT_INIT("trace"),
        [LOGS_LEVEL_DEBUG] = LOGS_TEXT_INIT("debug"),
        [LOGS_LEVEL_INFO] = LOGS_TEXT_INIT("info"),
        [LOGS_LEVEL_NOTICE] = LOGS_TEXT_INIT("notice"),
        [LOGS_LEVEL_WARN] = LOGS_TEXT_INIT("warn"),
        [LOGS_LEVEL_ERROR] = LOGS_TEXT_INIT("error"),
        [LOGS_LEVEL_FATAL] = LOGS_TEXT_INIT("fatal"),
    };
    return names[level];
}

/* A compiler reduces the loop to a constant. */
static bool is_initial(char c)
{
    uint32_t initials = 0;
#pragma GCC unroll 64
    for (size_t i = 0; i < LOGS_COUNT(spellings); i++)
        initials |= UINT32_C(1) << (spellings[i].word[0] & 31);
    return initials >> (c & 31) & 1;
}

logs_level logs_level_of_word(logs_text word)
{
    char lower[LONGEST_SPELLING + 1] = {0};
    /* Most words that are asked about are no level, and many show it by their first letter. */
    if (word.size > LONGEST_SPELLING || word.size < SHORTEST_SPELLING || !is_initial(word.data[0]))
        return LOGS_LEVEL_NONE;
    for (size_t i = 0; i < word.size; i++) {
        if (!logs_is_letter(word.data[i]))
            return LOGS_LEVEL_NONE;
        lower[i] = logs_to_lower(word.data[i]);
    }
    for (size_t i = 0; i < LOGS_COUNT(spellings); i++)
        if (memcmp(lower, spellings[i].word, sizeof lower) == 0)
            return spellings[i].level;
    return LOGS_LEVEL_NONE;
}

logs_level logs_level_of_letter(char letter)
{
    static const char letters[] = "TDIWEF";
    static const logs_level levels[] = {LOGS_LEVEL_TRACE, LOGS_LEVEL_DEBUG, LOGS_LEVEL_INFO,
                                        LOGS_LEVEL_WARN,  LOGS_LEVEL_ERROR, LOGS_LEVEL_FATAL};
    const char *found = memchr(letters, letter, LOGS_COUNT(levels));
    return found ? levels[found - letters] : LOGS_LEVEL_NONE;
}

logs_level logs_level_of_spelling(logs_text spelling, const char *own)
{
    for (logs_text rest = {own, own ? strlen(own) : 0}; rest.size > 0;) {
        logs_text theirs = logs_take_until(&rest, '=');
        logs_text ours = logs_take_until(&rest, ' ');
        if (logs_equal(spelling, theirs))
            return logs_level_of_word(ours);
    }
    return spelling.size == 1 ? logs_level_of_letter(spelling.data[0])
                              : logs_level_of_word(logs_trim(spelling));
}

logs_level logs_level_of_number(int number, unsigned scales)
{
    /* Each scale's levels for 0, `step`, twice `step` and so on. N is notice, and - is none. */
    static const struct {
        logs_scale scale;
        int step;
        logs_text letters;
    } all[] = {
        {LOGS_SCALE_PYTHON, 10, LOGS_TEXT_INIT("-DIWEF")},
        {LOGS_SCALE_PINO, 10, LOGS_TEXT_INIT("-TDIWEF")},
        {LOGS_SCALE_MONOLOG, 50, LOGS_TEXT_INIT("--D-INW-E-FFF")},
        {LOGS_SCALE_NEXTCLOUD, 1, LOGS_TEXT_INIT("DIWEF")},
        {LOGS_SCALE_SYSLOG, 1, LOGS_TEXT_INIT("FFFEWNID")},
    };
    for (size_t i = 0; i < LOGS_COUNT(all); i++) {
        if (!(scales & all[i].scale) || number % all[i].step != 0)
            continue;
        char letter = logs_at(all[i].letters, (size_t)(number / all[i].step));
        logs_level level = letter == 'N' ? LOGS_LEVEL_NOTICE : logs_level_of_letter(letter);
        if (level != LOGS_LEVEL_NONE)
            return level;
    }
    return LOGS_LEVEL_NONE;
}
