/* The requests of Redis's protocol: an array of strings, or words on one line. */
#ifndef KV_PROTOCOL_H
#define KV_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes that belong to somebody else. */
typedef struct text {
    const char *bytes;
    size_t size;
} text;

/* A belay_frame_size_fn: a request is a frame. */
size_t request_size(const char *bytes, size_t size);

/* The words of a whole request, from the first that has not been taken. */
typedef struct request {
    const char *next;
    size_t count; /* of all its words */
    bool is_inline;
} request;

request request_open(const char *bytes, size_t size);

/* Takes the next word, which must exist. */
text request_word(request *self);

typedef enum command { GET, SET, INCR, DEL, EXPIRE, PING, NO_COMMAND } command;

/* A shard gets a command, with its request or for DEL one key, and answers with one of these. */
enum { OK = NO_COMMAND + 1, NIL, VALUE, INTEGER, NOT_AN_INTEGER };

/* Takes the first word, and checks that the rest suit it. For NO_COMMAND, `*fault` is the reply. */
command request_command(request *self, const char **fault);

/* Reads an integer that is written as Redis writes them. */
bool word_to_integer(text word, int64_t *number);

#endif
