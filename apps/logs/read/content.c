#include "read/content.h"

#include "pipeline.h"
#include "read/decompressor.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TAKE_SIZE = 64 * KIB, KEEP_BEHIND = RECORD_MAX + 2 * PROOF_SIZE, SIGNATURE_MAX = 16 };
enum { DECOMPRESS_TIMEOUT_MS = 10000 };

static void close_descriptor(void *c)
{
    close(((content *)c)->fd);
}

void content_open(belay_ctx *ctx, content *c, int fd, bool stream, belay_ref *spare_decompressor)
{
    *c = (content){
        .name = c->name, .fd = fd, .stream = stream, .spare_decompressor = spare_decompressor};
    c->closer = need(ctx, belay_defer(ctx, BELAY_INSTANCE, close_descriptor, c));
}

static void rewind_to_start(belay_ctx *ctx, content *c)
{
    if (c->decompressor.id && !c->spare_decompressor->id)
        *c->spare_decompressor = c->decompressor;
    else if (c->decompressor.id)
        must(ctx, belay_stop(ctx, c->decompressor));
    bytes_free(ctx, &c->packed);
    bytes_free(ctx, &c->window);
    c->decompressor.id = c->taken = c->base = 0;
    c->ended = c->cut_short = false;
    *c->damage = '\0';
}

void content_close(belay_ctx *ctx, content *c)
{
    rewind_to_start(ctx, c);
    belay_free(ctx, c->closer);
    c->closer = NULL;
}

static size_t read_file(belay_ctx *ctx, const content *c, uint64_t position, char *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(c->fd, out + done, size - done, (off_t)(position + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            THROW(ctx, "file.read", "%s: %s", c->name, strerror(errno));
        done += got > 0 ? (size_t)got : 0;
    }
    return done;
}

/* Appends what the descriptor has now to `to`. False once it has reached its end. */
static bool take(belay_ctx *ctx, content *c, bytes *to)
{
    char *room = bytes_reserve(ctx, to, TAKE_SIZE);
    ssize_t got;
    if (!c->stream)
        got = (ssize_t)read_file(ctx, c, c->taken, room, TAKE_SIZE);
    else if (poll(&(struct pollfd){.fd = c->fd, .events = POLLIN}, 1, 0) <= 0)
        return true;
    else if ((got = read(c->fd, room, TAKE_SIZE)) < 0 && (errno == EINTR || errno == EAGAIN))
        return true;
    if (got < 0)
        THROW(ctx, "file.read", "%s: %s", c->name, strerror(errno));
    to->size += (size_t)got;
    c->taken += (uint64_t)got;
    return got > 0;
}

/* The name of the binary format that starts like this, or NULL. */
static const char *binary_format(const char *head, size_t size)
{
    static const char *const signatures[][2] = {
        {"\x1f\x8b", "gzip"},         {"\xfd\x37zXZ", "xz"},         {"BZh91AY&SY", "bzip2"},
        {"\x28\xb5\x2f\xfd", "zstd"}, {"\x04\x22\x4d\x18", "lz4"},   {"PK\x03\x04", "zip"},
        {"LPKSHHRH", "journald"},     {"SQLite format 3", "SQLite"},
    };
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (size >= strlen(signatures[i][0]) &&
            memcmp(head, signatures[i][0], strlen(signatures[i][0])) == 0)
            return signatures[i][1];
    return NULL;
}

void content_sniff(belay_ctx *ctx, content *c)
{
    if (c->sniffed)
        return;
    char start[SIGNATURE_MAX];
    if (c->stream && !c->ended)
        c->ended = !take(ctx, c, &c->window);
    const char *head = c->stream ? c->window.data : start;
    size_t size = c->stream ? c->window.size : read_file(ctx, c, 0, start, sizeof start);
    const char *format = binary_format(head, size);
    c->gzip = format && strcmp(format, "gzip") == 0;
    if (format && !c->gzip)
        THROW(ctx, "file.format", "%s: a %s file; only text and gzip can be read", c->name, format);
    c->sniffed = size >= 2 || c->ended;
    if (c->gzip) {
        c->packed = c->window;
        c->window = (bytes){0};
    }
}

static void spawn_decompressor(belay_ctx *ctx, content *c)
{
    c->decompressor = *c->spare_decompressor;
    c->spare_decompressor->id = 0;
    if (c->decompressor.id)
        return;
    belay_props props = isolated(decompressor_props, DECOMPRESS_TIMEOUT_MS);
    must(ctx, belay_spawn(ctx, &props, NULL, NULL, 0, &c->decompressor));
}

/* Decompresses a little more into the window. False if nothing can be done now. */
static bool unpack(belay_ctx *ctx, content *c)
{
    bool more_input = c->packed.size >= TAKE_SIZE / 2 || take(ctx, c, &c->packed);
    belay_msg request = {.type = c->decompressor.id ? DECOMPRESS : DECOMPRESS_FIRST,
                         .data = c->packed.data,
                         .size = (uint32_t)c->packed.size};
    if (!c->decompressor.id)
        spawn_decompressor(ctx, c);
    const belay_msg *reply;
    if (belay_ask(ctx, c->decompressor, &request, BELAY_FOREVER, &reply) != BELAY_OK) {
        belay_fail(ctx, "file.corrupt", "%s: decompressing failed: %s", c->name,
                   belay_last_error());
        must(ctx, belay_stop(ctx, c->decompressor));
        c->decompressor.id = 0;
        belay_unwind(ctx);
    }

    const decompressed *head = reply->data;
    size_t size = reply->size - sizeof *head;
    bytes_drop_front(&c->packed, LESSER(head->taken, c->packed.size));
    bytes_append(ctx, &c->window, head + 1, size);
    snprintf(c->damage, sizeof c->damage, "%.*s", (int)sizeof head->damage, head->damage);
    bool progress = size > 0 || head->taken > 0;
    c->ended = !progress && !more_input && head->complete;
    c->cut_short = !progress && !more_input && !head->complete;
    return progress;
}

static bool extend_window(belay_ctx *ctx, content *c)
{
    if (c->ended || *c->damage)
        return false;
    if (c->gzip)
        return unpack(ctx, c);
    size_t before = c->window.size;
    c->ended = !take(ctx, c, &c->window);
    return c->window.size > before;
}

size_t content_read(belay_ctx *ctx, content *c, uint64_t position, char *out, size_t size)
{
    if (!c->gzip && !c->stream)
        return read_file(ctx, c, position, out, size);
    if (!c->sniffed)
        return 0;
    if (position < c->base)
        rewind_to_start(ctx, c);
    while (c->base + c->window.size < position + size) {
        size_t behind = (size_t)LESSER(position - c->base, c->window.size);
        if (behind > 2 * (size_t)KEEP_BEHIND) {
            bytes_drop_front(&c->window, behind - KEEP_BEHIND);
            c->base += behind - KEEP_BEHIND;
        }
        if (!extend_window(ctx, c))
            break;
    }
    uint64_t end = c->base + c->window.size;
    size = (size_t)LESSER(size, end - LESSER(end, position));
    if (size > 0)
        memcpy(out, c->window.data + (position - c->base), size);
    return size;
}

bool content_proof(belay_ctx *ctx, content *c, uint64_t position, uint64_t *hash)
{
    char proof[PROOF_SIZE];
    size_t size = (size_t)(position - proof_start(position));
    if (content_read(ctx, c, position - size, proof, size) < size)
        return false;
    *hash = hash_bytes(0, proof, size);
    return true;
}

bool content_holds(belay_ctx *ctx, content *c, const mark *m)
{
    uint64_t hash;
    if (m->position > PROOF_SIZE && !(content_proof(ctx, c, PROOF_SIZE, &hash) && hash == m->head))
        return false;
    return content_proof(ctx, c, m->position, &hash) && hash == m->tail;
}

bool content_claims_length(const content *c, uint64_t length)
{
    struct stat status;
    uint32_t claimed;
    return c->gzip && fstat(c->fd, &status) == 0 &&
           pread(c->fd, &claimed, sizeof claimed, status.st_size - 4) == sizeof claimed &&
           le32toh(claimed) == (uint32_t)length;
}
