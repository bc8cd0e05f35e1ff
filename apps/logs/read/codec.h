/* The compression formats that can be read, each through its own library. */
#ifndef LOGS_CODEC_H
#define LOGS_CODEC_H

#include <stdbool.h>
#include <stddef.h>

enum { SIGNATURE_MAX = 16 };

typedef enum compression { PLAIN, GZIP, XZ, ZSTD, BZIP2 } compression;

/* The format of the data that starts with these bytes. */
compression compression_of(const void *head, size_t size);

const char *compression_name(compression format);

/* The input and the room for output. A step moves both forward. */
typedef struct codec_buffers {
    const unsigned char *in;
    size_t in_size;
    unsigned char *out;
    size_t out_size;
} codec_buffers;

/* Decodes one member of a file: a gzip member, an xz or bzip2 stream, or a zstd frame. */
typedef struct codec codec;

/* Returns NULL if there is no memory. */
codec *codec_open(compression format);

/* Returns true at the end of the member, once its checksum has held. Sets `*damage` to a static
 * text if the member cannot be decoded. */
bool codec_step(codec *c, codec_buffers *b, const char **damage);

void codec_close(codec *c);

#endif
