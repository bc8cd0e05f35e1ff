#include "read/content.h"

#include "pipeline.h"
#include "read/decompressor.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    TAKE_SIZE = 64 * KIB,
    KEEP_BEHIND = RECORD_MAX + 2 * SAMPLE_SIZE,
    VERIFY_SIZE = 4 * MIB, /* in one turn, so that other files and signals are not kept waiting */
    DECOMPRESS_TIMEOUT_MS = 10000,
};

static _Noreturn void fail_to_read(belay_ctx *ctx, const content *c)
{
    THROW(ctx, "file.read", "%s: %s", c->name, strerror(errno));
}

static void close_descriptors(void *arg)
{
    content *c = arg;
    close(c->fd);
    if (c->spool)
        fclose(c->spool);
}

void content_open(belay_ctx *ctx, content *c, int fd, bool stream, belay_ref *spare_decompressor)
{
    *c = (content){
        .name = c->name, .fd = fd, .stream = stream, .spare_decompressor = spare_decompressor};
    c->closer = need(ctx, belay_defer(ctx, BELAY_INSTANCE, close_descriptors, c));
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
    bytes_free(ctx, &c->head);
    belay_free(ctx, c->closer);
    c->closer = NULL;
}

/* == Files and pipes == */

static size_t read_file(belay_ctx *ctx, const content *c, uint64_t position, char *out, size_t size)
{
    int fd = c->spool ? fileno(c->spool) : c->fd;
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, out + done, size - done, (off_t)(position + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            fail_to_read(ctx, c);
        done += got > 0 ? (size_t)got : 0;
    }
    return done;
}

/* Appends what the stream has now to the window. Returns false if that is nothing. */
static bool take_from_stream(belay_ctx *ctx, content *c)
{
    if (c->input_ended || poll(&(struct pollfd){.fd = c->fd, .events = POLLIN}, 1, 0) <= 0)
        return false;
    ssize_t got = read(c->fd, bytes_reserve(ctx, &c->window, TAKE_SIZE), TAKE_SIZE);
    if (got < 0 && errno != EINTR && errno != EAGAIN)
        fail_to_read(ctx, c);
    c->window.size += got > 0 ? (size_t)got : 0;
    c->input_ended = got == 0;
    return got > 0;
}

void content_sniff(belay_ctx *ctx, content *c)
{
    if (c->sniffed)
        return;
    char start[SIGNATURE_MAX];
    if (c->stream)
        take_from_stream(ctx, c);
    const char *head = c->stream ? c->window.data : start;
    size_t size = c->stream ? c->window.size : read_file(ctx, c, 0, start, sizeof start);
    c->format = compression_of(head, size);
    c->sniffed = c->format != PLAIN || size >= SIGNATURE_MAX || c->input_ended ||
                 (size > 0 && memchr(head, '\n', size));
}

/* == Archives == */

static void spawn_decompressor(belay_ctx *ctx, content *c)
{
    c->decompressor = *c->spare_decompressor;
    c->spare_decompressor->id = 0;
    if (c->decompressor.id)
        return;
    belay_props props = isolated(decompressor_props, DECOMPRESS_TIMEOUT_MS);
    must(ctx, belay_spawn(ctx, &props, NULL, NULL, 0, &c->decompressor));
}

/* Returns false once the file has no more. */
static bool take_packed(belay_ctx *ctx, content *c)
{
    size_t got = read_file(ctx, c, c->taken, bytes_reserve(ctx, &c->packed, TAKE_SIZE), TAKE_SIZE);
    c->packed.size += got;
    c->taken += got;
    return got > 0;
}

/* Decompresses a little more into the window. Returns false if there is no more to be had. */
static bool decompress(belay_ctx *ctx, content *c)
{
    if (c->ended || *c->damage)
        return false;
    bool more_input = c->packed.size >= TAKE_SIZE / 2 || take_packed(ctx, c);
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
    c->foreign |= head->foreign;
    c->ended = head->foreign || (!progress && !more_input && head->complete);
    c->cut_short = !progress && !more_input && !head->complete;
    return progress || (more_input && !c->ended);
}

/* Makes the window reach `end` if it can, and lets it drop what is far behind `position`. */
static void fill_window(belay_ctx *ctx, content *c, uint64_t position, uint64_t end)
{
    while (c->base + c->window.size < end) {
        size_t behind = (size_t)LESSER(position - c->base, c->window.size);
        if (behind > 2 * (size_t)KEEP_BEHIND) {
            bytes_drop_front(&c->window, behind - KEEP_BEHIND);
            c->base += behind - KEEP_BEHIND;
        }
        if (!(c->format == PLAIN ? take_from_stream(ctx, c) : decompress(ctx, c)))
            break;
    }
}

/* Moves what the stream has now to the temporary file. Returns true if it may have more at once. */
static bool spool_stream(belay_ctx *ctx, content *c)
{
    bool more = take_from_stream(ctx, c);
    if ((!c->spool && !(c->spool = tmpfile())) ||
        fwrite(c->window.data, 1, c->window.size, c->spool) < c->window.size ||
        fflush(c->spool) != 0)
        THROW(ctx, "file.read", "%s: cannot keep it in a temporary file to verify it: %s", c->name,
              strerror(errno));
    c->window.size = 0;
    return more || c->input_ended;
}

bool content_verify(belay_ctx *ctx, content *c)
{
    if (c->stream && !(c->spool && c->input_ended))
        return spool_stream(ctx, c);
    if (c->base == 0 && c->head.size < SAMPLE_SIZE) {
        fill_window(ctx, c, 0, SAMPLE_SIZE);
        c->head.size = 0;
        bytes_append(ctx, &c->head, c->window.data, LESSER(c->window.size, SAMPLE_SIZE));
    }
    uint64_t goal = c->base + c->window.size + VERIFY_SIZE;
    fill_window(ctx, c, goal, goal);
    c->length = c->base + c->window.size;
    c->verified = c->ended && !*c->damage;
    return c->length >= goal && !c->verified && !*c->damage;
}

size_t content_read(belay_ctx *ctx, content *c, uint64_t position, char *out, size_t size)
{
    if (c->format == PLAIN && !c->stream)
        return read_file(ctx, c, position, out, size);
    if (!c->sniffed)
        return 0;
    if (c->verified) /* What has been appended since is not. */
        size = (size_t)LESSER(size, c->length - LESSER(c->length, position));
    if (size == 0)
        return 0;
    if (position + size <= c->head.size) {
        memcpy(out, c->head.data + position, size);
        return size;
    }
    if (position < c->base)
        rewind_to_start(ctx, c);
    fill_window(ctx, c, position, position + size);
    if (c->verified && (*c->damage || c->cut_short))
        THROW(ctx, "file.corrupt", "%s: it was changed while it was being read", c->name);
    uint64_t end = c->base + c->window.size;
    size = (size_t)LESSER(size, end - LESSER(end, position));
    if (size > 0)
        memcpy(out, c->window.data + (position - c->base), size);
    return size;
}

/* == Holes == */

static bool is_all_nul(const char *block, size_t size)
{
    return size == 0 || (*block == '\0' && memcmp(block, block + 1, size - 1) == 0);
}

uint64_t content_next_text(belay_ctx *ctx, content *c, uint64_t position)
{
    char block[TAKE_SIZE];
    for (;;) {
        off_t data =
            c->format == PLAIN ? lseek(c->fd, (off_t)position, SEEK_DATA) : (off_t)position;
        if (data < 0 && errno == ENXIO)
            return NO_TEXT;
        position = data < 0 ? position : (uint64_t)data;
        size_t size = content_read(ctx, c, position, block, sizeof block);
        if (size == 0)
            return NO_TEXT;
        for (size_t i = is_all_nul(block, size) ? size : 0; i < size; i++)
            if (block[i])
                return position + i;
        position += size;
    }
}

/* Where the last allocated block ends. */
static uint64_t allocated_end(const content *c, uint64_t size)
{
    off_t end = 0;
    for (off_t data; end >= 0 && (data = lseek(c->fd, end, SEEK_DATA)) >= 0;)
        end = lseek(c->fd, data, SEEK_HOLE);
    return end >= 0 && errno == ENXIO ? LESSER((uint64_t)end, size) : size;
}

uint64_t content_text_end(belay_ctx *ctx, content *c, uint64_t size)
{
    char block[TAKE_SIZE];
    if (size < HOLE_MIN || !is_all_nul(block, read_file(ctx, c, size - HOLE_MIN, block, HOLE_MIN)))
        return size;
    for (uint64_t end = allocated_end(c, size); end > 0;) {
        uint64_t start = end - LESSER(end, sizeof block);
        size_t got = read_file(ctx, c, start, block, (size_t)(end - start));
        for (size_t i = is_all_nul(block, got) ? 0 : got; i > 0; i--)
            if (block[i - 1])
                return start + i;
        end = start;
    }
    return 0;
}
