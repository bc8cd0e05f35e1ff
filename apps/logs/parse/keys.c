/* Which keys of structured logs stand for columns, and which show the scale of a numeric level. */
#include "entry.h"

#include "time_format.h"

typedef enum column { NONE, TIME, LEVEL, HOST, APP, PID, MESSAGE } column;

typedef struct known_key {
    logs_text name;
    column column;
    bool also_field;    /* The column is only an approximation of its meaning. */
    unsigned scale;     /* The logs_scale of the programs that write this key, if any. */
    const char *levels; /* Their own spellings; see logs_level_of_spelling(). */
} known_key;

#define KEY(text, ...)                                                                             \
    {                                                                                              \
        .name = LOGS_TEXT_INIT(text), .column = __VA_ARGS__                                        \
    }

static const known_key known_keys[] = {
    KEY("time", TIME),
    KEY("level", LEVEL),
    KEY("msg", MESSAGE, .scale = LOGS_SCALE_PINO),
    KEY("message", MESSAGE),
    KEY("ts", TIME),
    KEY("timestamp", TIME),
    KEY("host", HOST),
    KEY("hostname", HOST),
    KEY("app", APP),
    KEY("pid", PID),
    KEY("@timestamp", TIME),
    KEY("@t", TIME),
    KEY("t", TIME),
    KEY("datetime", TIME),
    KEY("severity", LEVEL),
    KEY("lvl", LEVEL),
    KEY("loglevel", LEVEL),
    KEY("log.level", LEVEL),
    KEY("@l", LEVEL),
    KEY("@level", LEVEL),
    KEY("@message", MESSAGE),
    KEY("@m", MESSAGE),
    KEY("application", APP, .also_field = true),
    KEY("service", APP, .also_field = true),
    KEY("program", APP, .also_field = true),
    /* journalctl -o json */
    KEY("__REALTIME_TIMESTAMP", TIME),
    KEY("PRIORITY", LEVEL, .scale = LOGS_SCALE_SYSLOG),
    KEY("_HOSTNAME", HOST),
    KEY("SYSLOG_IDENTIFIER", APP),
    KEY("_PID", PID),
    KEY("MESSAGE", MESSAGE),
    /* Python */
    KEY("asctime", TIME, .scale = LOGS_SCALE_PYTHON),
    KEY("levelname", LEVEL, .scale = LOGS_SCALE_PYTHON),
    KEY("levelno", LEVEL, .also_field = true, .scale = LOGS_SCALE_PYTHON),
    KEY("lineno", NONE, .scale = LOGS_SCALE_PYTHON),
    KEY("funcName", NONE, .scale = LOGS_SCALE_PYTHON),
    /* Bunyan */
    KEY("v", NONE, .scale = LOGS_SCALE_PINO),
    /* Monolog */
    KEY("level_name", LEVEL),
    KEY("channel", NONE, .scale = LOGS_SCALE_MONOLOG),
    /* Nextcloud */
    KEY("reqId", NONE, .scale = LOGS_SCALE_NEXTCLOUD),
    /* GELF, and syslog daemons */
    KEY("short_message", MESSAGE, .scale = LOGS_SCALE_SYSLOG),
    KEY("facility", NONE, .scale = LOGS_SCALE_SYSLOG),
    /* PostgreSQL's jsonlog */
    KEY("error_severity", LEVEL, .levels = LOGS_POSTGRESQL_LEVELS),
};

/* The bit for a key's first character, which is the same for both cases of a letter. */
static uint32_t initial_of(logs_text key)
{
    return UINT32_C(1) << (logs_at(key, 0) & 31);
}

void logs_entry_index_keys(logs_entry *entry)
{
    for (size_t i = 0; i < LOGS_COUNT(known_keys); i++)
        entry->initials_by_size[known_keys[i].name.size] |= initial_of(known_keys[i].name);
}

/* The first letter may be a capital, as in .NET's logs. */
static const known_key *find_key(const logs_entry *entry, logs_text key)
{
    if (key.size >= LOGS_COUNT(entry->initials_by_size) ||
        !(entry->initials_by_size[key.size] & initial_of(key)))
        return NULL;
    char first = key.data[0];
    char lower = logs_to_lower(first);
    for (const known_key *known = known_keys; known < known_keys + LOGS_COUNT(known_keys); known++)
        if (known->name.size == key.size &&
            (known->name.data[0] == lower || known->name.data[0] == first) &&
            memcmp(known->name.data + 1, key.data + 1, key.size - 1) == 0)
            return known;
    return NULL;
}

/* Returns `value`, or a copy in the buffer `id` if the next decoded value would overwrite it. */
static logs_text keep(logs_entry *entry, logs_buffer_id id, logs_text value)
{
    if (value.data != entry->buffers[LOGS_BUFFER_VALUE].data)
        return value;
    logs_buffer_add(logs_entry_buffer(entry, id), value);
    return logs_buffer_text(&entry->buffers[id]);
}

static bool fill_text(logs_entry *entry, logs_text *text, logs_buffer_id id, logs_text value)
{
    if (text->data)
        return false;
    *text = keep(entry, id, value);
    return true;
}

static bool read_time(const logs_entry *entry, logs_text value, logs_timestamp *timestamp)
{
    logs_text rest = value;
    logs_timestamp found;
    if (!entry->time_format || !logs_take_formatted_timestamp(&rest, entry->time_format, &found) ||
        rest.size > 0)
        return logs_is_timestamp(value, timestamp);
    *timestamp = found;
    return true;
}

static bool fill_time(logs_entry *entry, logs_text key, logs_text value)
{
    enum { MILLISECOND_DIGITS = 13 };
    if (entry->timestamp.form != LOGS_TIMESTAMP_NONE)
        return false;
    if (!read_time(entry, keep(entry, LOGS_BUFFER_TIME, value), &entry->timestamp)) {
        /* Other values under such a key, as "0.25" or "12ms", are durations. */
        entry->unread_time |= logs_has(value, ':') || logs_has(value, '/') || logs_has(value, '-');
        return false;
    }
    if (entry->timestamp.form == LOGS_TIMESTAMP_EPOCH && value.size == MILLISECOND_DIGITS &&
        !logs_has(value, '.') && logs_equal(key, LOGS_TEXT("time")))
        entry->scales |= LOGS_SCALE_PINO;
    return true;
}

/* A number under a key that belongs to no one scale is a field for now, as the keys that show its
 * scale, or a level by name, may come later. */
static bool fill_level(logs_entry *entry, const known_key *known, logs_text value)
{
    int number;
    if (entry->level != LOGS_LEVEL_NONE)
        return false;
    if (!logs_is_number(value, &number)) {
        entry->level = logs_level_of_spelling(value, known->levels);
    } else if (known->scale != 0) {
        entry->level = logs_level_of_number(number, known->scale);
    } else if (entry->level_number < 0) {
        entry->level_number = number;
        entry->level_field = entry->buffers[LOGS_BUFFER_FIELDS].size;
    }
    return entry->level != LOGS_LEVEL_NONE;
}

static bool fill(logs_entry *entry, const known_key *known, logs_text value)
{
    switch (known->column) {
    case NONE:
        return false;
    case TIME:
        return fill_time(entry, known->name, value);
    case LEVEL:
        return fill_level(entry, known, value);
    case HOST:
        return fill_text(entry, &entry->host, LOGS_BUFFER_HOST, value);
    case APP:
        return fill_text(entry, &entry->app, LOGS_BUFFER_APP, value);
    case PID:
        return entry->pid < 0 && logs_is_number(value, &entry->pid);
    case MESSAGE:
        return fill_text(entry, &entry->message, LOGS_BUFFER_MESSAGE, value);
    }
    return false;
}

bool logs_entry_offer(logs_entry *entry, logs_text key, logs_text value)
{
    const known_key *known = find_key(entry, key);
    if (!known)
        return false;
    entry->scales |= known->scale;
    return fill(entry, known, value) && !known->also_field;
}

bool logs_entry_is_column(const logs_entry *entry, logs_text key)
{
    const known_key *known = find_key(entry, key);
    return known && known->column != NONE;
}

/* Neither the key nor the number has a comma, so the next one starts the next field. */
static void remove_level_field(logs_entry *entry)
{
    bytes *fields = &entry->buffers[LOGS_BUFFER_FIELDS];
    if (fields->size <= entry->level_field)
        return;
    char *start = fields->data + entry->level_field;
    const char *end = fields->data + fields->size;
    const char *next = memchr(start + 1, ',', (size_t)(end - start - 1));
    if (next)
        memmove(start + 1, next + 1, (size_t)(end - next - 1));
    fields->size -= (size_t)((next ? next : end) - start);
}

void logs_entry_end_offers(logs_entry *entry)
{
    if (entry->level_number < 0 || entry->level != LOGS_LEVEL_NONE)
        return;
    if (entry->pid >= 0 && entry->host.data)
        entry->scales |= LOGS_SCALE_PINO;
    entry->level = logs_level_of_number(entry->level_number, entry->scales);
    if (entry->level != LOGS_LEVEL_NONE)
        remove_level_field(entry);
}
