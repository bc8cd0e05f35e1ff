/* Stands between belay-logs and the code that it isolates, and fails as such code might. */
#include "parse/parse.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

__typeof__(logs_parser_parse) __real_logs_parser_parse, __wrap_logs_parser_parse;
__typeof__(logs_parser_continues) __real_logs_parser_continues, __wrap_logs_parser_continues;
__typeof__(inflate) __real_inflate, __wrap_inflate;

static bool mentions(const void *text, size_t size, const char *word)
{
    return size > 0 && memmem(text, size, word, strlen(word));
}

logs_parsed __wrap_logs_parser_parse(logs_parser *parser, const char *record, size_t size,
                                     int64_t modified_s, logs_row *row)
{
    if (mentions(record, size, "SEGFAULT"))
        raise(SIGSEGV);
    while (mentions(record, size, "HANG"))
        pause();
    return __real_logs_parser_parse(parser, record, size, modified_s, row);
}

bool __wrap_logs_parser_continues(logs_parser *parser, logs_join *join, const char *line,
                                  size_t size)
{
    if (mentions(line, size, "ABORT"))
        abort();
    return __real_logs_parser_continues(parser, join, line, size);
}

/* Gzip keeps the name of the file in the clear. */
int __wrap_inflate(z_streamp stream, int flush)
{
    if (mentions(stream->next_in, stream->avail_in, "SEGFAULT"))
        raise(SIGSEGV);
    return __real_inflate(stream, flush);
}
