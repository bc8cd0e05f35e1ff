/* Docker's json-file format, and the CRI format of containerd and CRI-O. */
#include "container.h"

static bool take_stream(logs_text *text, logs_wrapped *wrapped)
{
    wrapped->is_stderr = logs_take(text, LOGS_TEXT("stderr"));
    return wrapped->is_stderr || logs_take(text, LOGS_TEXT("stdout"));
}

/* 2024-03-09T14:05:07.123456789Z stdout F text */
static bool unwrap_cri(logs_text line, logs_wrapped *wrapped)
{
    logs_text timestamp = logs_take_until(&line, ' ');
    if (!take_stream(&line, wrapped) || !logs_take_char(&line, ' ') ||
        !logs_is_timestamp(timestamp, &wrapped->timestamp))
        return false;
    logs_text tags = logs_take_until(&line, ' ');
    logs_text tag = logs_take_until(&tags, ':');
    wrapped->wrapper = LOGS_WRAPPER_CRI;
    wrapped->partial = logs_equal(tag, LOGS_TEXT("P"));
    wrapped->text = line;
    wrapped->attributes.text.data = NULL;
    return wrapped->partial || logs_equal(tag, LOGS_TEXT("F"));
}

typedef struct docker_line {
    logs_json_value log, stream, time, attrs;
} docker_line;

/* Any other key means that the line is a program's own JSON. */
static bool note_member(void *context, const logs_json_value *key, const logs_json_value *value)
{
    docker_line *docker = context;
    if (logs_equal(key->text, LOGS_TEXT("\"log\"")))
        docker->log = *value;
    else if (logs_equal(key->text, LOGS_TEXT("\"stream\"")))
        docker->stream = *value;
    else if (logs_equal(key->text, LOGS_TEXT("\"time\"")))
        docker->time = *value;
    else if (logs_equal(key->text, LOGS_TEXT("\"attrs\"")))
        docker->attrs = *value;
    else
        return false;
    return true;
}

static bool is_string(const logs_json_value *value)
{
    return logs_at(value->text, 0) == '"';
}

static logs_text inside(const logs_json_value *string)
{
    return (logs_text){string->text.data + 1, string->text.size - 2};
}

static void read_docker_text(logs_entry *entry, const logs_json_value *log, logs_wrapped *wrapped)
{
    /* The line end is usually the only escape, and then nothing needs decoding. */
    logs_text rest = inside(log);
    wrapped->text = logs_take_until(&rest, '\\');
    wrapped->partial = false;
    if (logs_equal(rest, LOGS_TEXT("n")))
        return;
    wrapped->text = logs_json_decode(entry, log, LOGS_BUFFER_VALUE);
    wrapped->partial = !logs_ends(wrapped->text, LOGS_TEXT("\n"));
    if (!wrapped->partial)
        wrapped->text.size -= logs_ends(wrapped->text, LOGS_TEXT("\r\n")) ? 2 : 1;
}

/* {"log":"text\n","stream":"stdout","time":"2024-03-09T14:05:07.123456789Z"} */
static bool unwrap_docker(logs_entry *entry, logs_text line, logs_wrapped *wrapped)
{
    docker_line docker = {0};
    if (!logs_json_each(line, note_member, &docker) || !is_string(&docker.log) ||
        !is_string(&docker.stream) || !is_string(&docker.time))
        return false;
    logs_text stream = inside(&docker.stream);
    if (!take_stream(&stream, wrapped) || stream.size > 0 ||
        !logs_is_timestamp(inside(&docker.time), &wrapped->timestamp))
        return false;
    wrapped->wrapper = LOGS_WRAPPER_DOCKER;
    wrapped->attributes = docker.attrs;
    read_docker_text(entry, &docker.log, wrapped);
    return true;
}

bool logs_container_unwrap(logs_entry *entry, unsigned wrappers, logs_text line,
                           logs_wrapped *wrapped)
{
    if (logs_at(line, 0) == '{')
        return (wrappers & LOGS_WRAPPER_DOCKER) && unwrap_docker(entry, line, wrapped);
    return (wrappers & LOGS_WRAPPER_CRI) && logs_at(line, 10) == 'T' && unwrap_cri(line, wrapped);
}
