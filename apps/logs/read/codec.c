#include "read/codec.h"

#include "base/bytes.h"

#include <bzlib.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    GZIP_ONLY = 16 + MAX_WBITS,
    XZ_MEMORY_MAX = 256 * MIB, /* xz -9 needs 65 MiB */
};

struct codec {
    compression format;
    union {
        z_stream gzip;
        lzma_stream xz;
        ZSTD_DCtx *zstd;
        bz_stream bzip2;
    };
};

static void advance(codec_buffers *b, size_t in_left, size_t out_left)
{
    *b = (codec_buffers){b->in + (b->in_size - in_left), in_left, b->out + (b->out_size - out_left),
                         out_left};
}

/* == gzip == */

static bool gzip_open(codec *c)
{
    return inflateInit2(&c->gzip, GZIP_ONLY) == Z_OK;
}

static bool gzip_step(codec *c, codec_buffers *b, const char **damage)
{
    z_stream *z = &c->gzip;
    z->next_in = b->in;
    z->avail_in = (uInt)b->in_size;
    z->next_out = b->out;
    z->avail_out = (uInt)b->out_size;
    int code = inflate(z, Z_NO_FLUSH);
    advance(b, z->avail_in, z->avail_out);
    if (code < 0 && code != Z_BUF_ERROR)
        *damage = z->msg ? z->msg : zError(code);
    return code == Z_STREAM_END;
}

static void gzip_close(codec *c)
{
    inflateEnd(&c->gzip);
}

/* == xz == */

static bool xz_open(codec *c)
{
    return lzma_stream_decoder(&c->xz, XZ_MEMORY_MAX, 0) == LZMA_OK;
}

static bool xz_step(codec *c, codec_buffers *b, const char **damage)
{
    lzma_stream *z = &c->xz;
    z->next_in = b->in;
    z->avail_in = b->in_size;
    z->next_out = b->out;
    z->avail_out = b->out_size;
    lzma_ret code = lzma_code(z, LZMA_RUN);
    advance(b, z->avail_in, z->avail_out);
    if (code == LZMA_MEMLIMIT_ERROR || code == LZMA_MEM_ERROR)
        *damage = "it needs too much memory";
    else if (code != LZMA_OK && code != LZMA_STREAM_END && code != LZMA_BUF_ERROR)
        *damage = "the data is corrupt";
    return code == LZMA_STREAM_END;
}

static void xz_close(codec *c)
{
    lzma_end(&c->xz);
}

/* == zstd == */

static bool zstd_open(codec *c)
{
    c->zstd = ZSTD_createDCtx();
    return c->zstd;
}

static bool zstd_step(codec *c, codec_buffers *b, const char **damage)
{
    ZSTD_inBuffer in = {b->in, b->in_size, 0};
    ZSTD_outBuffer out = {b->out, b->out_size, 0};
    size_t code = ZSTD_decompressStream(c->zstd, &out, &in);
    advance(b, in.size - in.pos, out.size - out.pos);
    if (ZSTD_isError(code))
        *damage = ZSTD_getErrorName(code);
    return code == 0;
}

static void zstd_close(codec *c)
{
    ZSTD_freeDCtx(c->zstd);
}

/* == bzip2 == */

static bool bzip2_open(codec *c)
{
    return BZ2_bzDecompressInit(&c->bzip2, 0, 0) == BZ_OK;
}

static bool bzip2_step(codec *c, codec_buffers *b, const char **damage)
{
    bz_stream *z = &c->bzip2;
    z->next_in = (char *)b->in;
    z->avail_in = (unsigned)b->in_size;
    z->next_out = (char *)b->out;
    z->avail_out = (unsigned)b->out_size;
    int code = BZ2_bzDecompress(z);
    advance(b, z->avail_in, z->avail_out);
    if (code < 0)
        *damage = code == BZ_MEM_ERROR ? "it needs too much memory" : "the data is corrupt";
    return code == BZ_STREAM_END;
}

static void bzip2_close(codec *c)
{
    BZ2_bzDecompressEnd(&c->bzip2);
}

/* == The table == */

static const struct {
    const char *name;
    bool (*open)(codec *c);
    bool (*step)(codec *c, codec_buffers *b, const char **damage);
    void (*close)(codec *c);
} formats[] = {
    [GZIP] = {"gzip", gzip_open, gzip_step, gzip_close},
    [XZ] = {"xz", xz_open, xz_step, xz_close},
    [ZSTD] = {"zstd", zstd_open, zstd_step, zstd_close},
    [BZIP2] = {"bzip2", bzip2_open, bzip2_step, bzip2_close},
};

/* A ? stands for any byte. */
static const struct {
    const char *bytes;
    compression format;
} signatures[] = {
    {"\x1f\x8b", GZIP},
    {"\xfd\x37zXZ", XZ},
    {"\x28\xb5\x2f\xfd", ZSTD},
    {"?\x2a\x4d\x18", ZSTD}, /* a skippable frame, as pzstd begins with */
    {"BZh?1AY&SY", BZIP2},
    {"BZh?\x17\x72\x45\x38\x50\x90", BZIP2}, /* an empty stream */
};

compression compression_of(const void *head, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        const char *wanted = signatures[i].bytes;
        size_t at = 0;
        while (wanted[at] && at < size && (wanted[at] == '?' || wanted[at] == ((char *)head)[at]))
            at++;
        if (!wanted[at])
            return signatures[i].format;
    }
    return PLAIN;
}

const char *compression_name(compression format)
{
    return formats[format].name;
}

codec *codec_open(compression format)
{
    codec *c = calloc(1, sizeof *c);
    if (!c)
        return NULL;
    c->format = format;
    if (formats[format].open(c))
        return c;
    free(c);
    return NULL;
}

bool codec_step(codec *c, codec_buffers *b, const char **damage)
{
    return formats[c->format].step(c, b, damage);
}

void codec_close(codec *c)
{
    formats[c->format].close(c);
    free(c);
}
