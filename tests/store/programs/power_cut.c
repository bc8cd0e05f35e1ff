/* A file system for SQLite in which a write reaches the real file only when it is synced. Killing
 * the process then loses what a power cut would. It is SQLite's default in any program that is
 * linked with this file. With POWER_CUT_LIES set, most syncs are ignored too.
 *
 * Each file has one image in memory, which all of its handles share. One thread uses SQLite at a
 * time in these tests. */
#include <sqlite3.h>

#include <stdlib.h>
#include <string.h>

typedef struct image {
    struct image *next;
    char *bytes;
    sqlite3_int64 size, dirty_from, dirty_to;
    int handles;
    char path[];
} image;

/* It follows the real handle, whose methods are replaced. */
typedef struct handle {
    const sqlite3_io_methods *real;
    sqlite3_io_methods methods;
    image *image;
} handle;

static sqlite3_vfs *real_vfs;
static image *images;

static handle *handle_of(sqlite3_file *file)
{
    return (handle *)(void *)((char *)file + real_vfs->szOsFile);
}

static void resize(image *file, sqlite3_int64 size)
{
    file->bytes = realloc(file->bytes, (size_t)size + 1);
    if (!file->bytes)
        abort();
    if (size > file->size)
        memset(file->bytes + file->size, 0, (size_t)(size - file->size));
    file->size = size;
}

static int read_image(sqlite3_file *file, void *to, int size, sqlite3_int64 at)
{
    const image *from = handle_of(file)->image;
    sqlite3_int64 there = at > from->size ? 0 : from->size - at;
    memset(to, 0, (size_t)size);
    if (there)
        memcpy(to, from->bytes + at, (size_t)(there < size ? there : size));
    return there < size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int write_image(sqlite3_file *file, const void *from, int size, sqlite3_int64 at)
{
    image *to = handle_of(file)->image;
    if (at + size > to->size)
        resize(to, at + size);
    memcpy(to->bytes + at, from, (size_t)size);
    to->dirty_from = to->dirty_to && to->dirty_from < at ? to->dirty_from : at;
    to->dirty_to = to->dirty_to > at + size ? to->dirty_to : at + size;
    return SQLITE_OK;
}

static int truncate_image(sqlite3_file *file, sqlite3_int64 size)
{
    resize(handle_of(file)->image, size);
    return SQLITE_OK;
}

static int measure_image(sqlite3_file *file, sqlite3_int64 *size)
{
    *size = handle_of(file)->image->size;
    return SQLITE_OK;
}

enum { PIECE_BYTES = 4096 };

static int piece_size(sqlite3_int64 at, sqlite3_int64 end)
{
    return (int)(end - at < PIECE_BYTES ? end - at : PIECE_BYTES);
}

/* The process may be killed half way through this, which tears the write. */
static int sync_image(sqlite3_file *file, int flags)
{
    static unsigned syncs;
    (void)flags;
    const handle *own = handle_of(file);
    image *from = own->image;
    if (getenv("POWER_CUT_LIES") && strstr(from->path, "-wal") && ++syncs % 32)
        return SQLITE_OK;
    sqlite3_int64 end = from->dirty_to < from->size ? from->dirty_to : from->size;
    int code = SQLITE_OK;
    for (sqlite3_int64 at = from->dirty_from; at < end && !code; at += PIECE_BYTES)
        code = own->real->xWrite(file, from->bytes + at, piece_size(at, end), at);
    from->dirty_from = from->dirty_to = 0;
    return code ? code : own->real->xTruncate(file, from->size);
}

static int close_image(sqlite3_file *file)
{
    const handle *own = handle_of(file);
    if (--own->image->handles == 0) {
        image **link = &images;
        while (*link != own->image)
            link = &(*link)->next;
        *link = own->image->next;
        free(own->image->bytes);
        free(own->image);
    }
    return own->real->xClose(file);
}

static image *image_for(sqlite3_file *file, const char *path)
{
    for (image *known = images; known; known = known->next)
        if (strcmp(known->path, path) == 0)
            return known;
    image *fresh = calloc(1, sizeof *fresh + strlen(path) + 1);
    sqlite3_int64 size;
    if (!fresh || file->pMethods->xFileSize(file, &size))
        abort();
    memcpy(fresh->path, path, strlen(path) + 1);
    resize(fresh, size);
    for (sqlite3_int64 at = 0; at < size; at += PIECE_BYTES)
        file->pMethods->xRead(file, fresh->bytes + at, piece_size(at, size), at);
    fresh->next = images;
    return images = fresh;
}

static int open_image(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *out)
{
    (void)vfs;
    int code = real_vfs->xOpen(real_vfs, path, file, flags, out);
    if (code || !path)
        return code;
    handle *own = handle_of(file);
    *own = (handle){file->pMethods, *file->pMethods, image_for(file, path)};
    own->image->handles++;
    own->methods.xRead = read_image;
    own->methods.xWrite = write_image;
    own->methods.xTruncate = truncate_image;
    own->methods.xFileSize = measure_image;
    own->methods.xSync = sync_image;
    own->methods.xClose = close_image;
    file->pMethods = &own->methods;
    return SQLITE_OK;
}

__attribute__((constructor)) static void install(void)
{
    static sqlite3_vfs vfs;
    real_vfs = sqlite3_vfs_find(NULL);
    vfs = *real_vfs;
    vfs.zName = "power-cut";
    vfs.szOsFile += (int)sizeof(handle);
    vfs.xOpen = open_image;
    sqlite3_vfs_register(&vfs, 1);
}
