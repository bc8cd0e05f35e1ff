/* The spellings of each level. */
#include "level.h"

enum { LONGEST_SPELLING = 15 };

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

logs_level logs_level_of_word(logs_text word)
{
    char lower[LONGEST_SPELLING + 1] = {0};
    if (word.size > LONGEST_SPELLING)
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

logs_level logs_level_of_number(int number)
{
    static const char severities[] = "FFFEW-ID";
    static const char tens[] = "-TDIWEF";
    if (number == 5)
        return LOGS_LEVEL_NOTICE;
    if (number >= 0 && number <= 7)
        return logs_level_of_letter(severities[number]);
    if (number >= 10 && number <= 60 && number % 10 == 0)
        return logs_level_of_letter(tens[number / 10]);
    return LOGS_LEVEL_NONE;
}
