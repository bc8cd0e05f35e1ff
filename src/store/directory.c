#include "store/directory.h"

#include <sqlite3.h>
#include <stdlib.h>

enum { BYTES_MAX = 16 << 20, ENTRY_OVERHEAD_BYTES = 32 };

typedef struct belay__directory_entry {
    belay__map_node node; /* by ref */
    struct belay__directory_entry *newer;
    uint64_t until_ms;
    uint16_t size;
    unsigned char address[];
} entry;

/* A private SQLite database that is deleted when it is closed, or the process dies. It stays in one
 * transaction without a journal, so it costs little more than its pages. */
typedef struct belay__directory_file {
    sqlite3 *db;
    sqlite3_stmt *add, *find, *purge;
} file;

static const belay__allocator heap;

/* == The file == */

static void close_file(file *spilled)
{
    if (!spilled)
        return;
    sqlite3_finalize(spilled->add);
    sqlite3_finalize(spilled->find);
    sqlite3_finalize(spilled->purge);
    sqlite3_close(spilled->db);
    free(spilled);
}

static file *open_file(void)
{
    file *spilled = calloc(1, sizeof *spilled);
    if (!spilled ||
        sqlite3_open_v2("", &spilled->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_exec(spilled->db,
                     "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192; BEGIN;"
                     "CREATE TABLE refs (ref INTEGER PRIMARY KEY, until_ms INTEGER, address BLOB);"
                     "CREATE INDEX expiry ON refs (until_ms) WHERE until_ms IS NOT NULL",
                     NULL, NULL, NULL) ||
        sqlite3_prepare_v2(spilled->db,
                           "INSERT INTO refs VALUES (?1, ?2, ?3) ON CONFLICT (ref) "
                           "DO UPDATE SET until_ms = ?2 WHERE ?2 > until_ms",
                           -1, &spilled->add, NULL) ||
        sqlite3_prepare_v2(spilled->db, "SELECT address FROM refs WHERE ref = ?1", -1,
                           &spilled->find, NULL) ||
        sqlite3_prepare_v2(spilled->db,
                           "DELETE FROM refs WHERE ref IN "
                           "(SELECT ref FROM refs WHERE until_ms < ?1 LIMIT 2)",
                           -1, &spilled->purge, NULL)) {
        close_file(spilled);
        return NULL;
    }
    return spilled;
}

/* Each address that will expire makes room for itself, so the file does not fill up with them. */
static bool spill(belay__directory *directory, const entry *old, uint64_t now_ms)
{
    if (!directory->file)
        directory->file = open_file();
    const file *spilled = directory->file;
    if (!spilled)
        return false;
    sqlite3_bind_int64(spilled->add, 1, (int64_t)old->node.key);
    sqlite3_bind_null(spilled->add, 2);
    sqlite3_bind_blob(spilled->add, 3, old->address, old->size, SQLITE_STATIC);
    if (old->until_ms != BELAY__NEVER_MS) {
        sqlite3_bind_int64(spilled->add, 2, (int64_t)old->until_ms);
        sqlite3_bind_int64(spilled->purge, 1, (int64_t)now_ms);
        sqlite3_step(spilled->purge);
        sqlite3_reset(spilled->purge);
    }
    sqlite3_step(spilled->add);
    return sqlite3_reset(spilled->add) == SQLITE_OK;
}

static size_t find_spilled(const file *spilled, belay_ref ref, unsigned char *out)
{
    size_t size = 0;
    sqlite3_bind_int64(spilled->find, 1, (int64_t)ref.id);
    if (sqlite3_step(spilled->find) == SQLITE_ROW) {
        const void *address = sqlite3_column_blob(spilled->find, 0);
        size = (size_t)sqlite3_column_bytes(spilled->find, 0);
        size = address && size <= BELAY__ADDRESS_MAX ? size : 0;
        belay__put_slice(out, belay__slice_of(address, size));
    }
    sqlite3_reset(spilled->find);
    return size;
}

/* == Memory == */

static size_t bytes_of(const entry *known)
{
    return sizeof *known + known->size + ENTRY_OVERHEAD_BYTES;
}

/* False if the oldest entry could not be spilled, and so stays. */
static bool evict(belay__directory *directory, uint64_t now_ms)
{
    entry *old = directory->oldest;
    if (old->until_ms >= now_ms && !spill(directory, old, now_ms))
        return false;
    directory->oldest = old->newer;
    directory->bytes -= bytes_of(old);
    belay__map_remove(&directory->entries, &old->node);
    free(old);
    return true;
}

static entry *insert(belay__directory *directory, belay_ref ref, belay__slice address,
                     uint64_t now_ms)
{
    while (directory->bytes > BYTES_MAX)
        if (!evict(directory, now_ms))
            return NULL;
    entry *added = malloc(sizeof *added + address.size);
    if (!added)
        return NULL;
    *added = (entry){.node.key = ref.id, .size = (uint16_t)address.size};
    belay__put_slice(added->address, address);
    *(directory->oldest ? &directory->newest->newer : &directory->oldest) = added;
    directory->newest = added;
    directory->bytes += bytes_of(added);
    belay__map_add(&directory->entries, &heap, &added->node);
    return added;
}

void belay__directory_init(belay__directory *directory, const uint64_t secret[static 2])
{
    *directory = (belay__directory){.secret = {secret[0], secret[1]}};
    pthread_mutex_init(&directory->mutex, NULL);
}

void belay__directory_close(belay__directory *directory)
{
    belay__map_clear(&directory->entries, &heap);
    for (entry *known = directory->oldest, *newer; known; known = newer) {
        newer = known->newer;
        free(known);
    }
    close_file(directory->file);
    pthread_mutex_destroy(&directory->mutex);
}

belay_ref belay__directory_hash(const belay__directory *directory, belay__slice address)
{
    uint64_t bits = belay__siphash(directory->secret, address);
    bits &= ~(BELAY__INDIRECT_BIT | BELAY__ASK_BIT);
    return (belay_ref){bits | BELAY__ROUTED_BIT |
                       (address.data[0] == BELAY__TO_ENTITY ? 0 : BELAY__INDIRECT_BIT)};
}

belay_ref belay__directory_add(belay__directory *directory, belay__slice address, uint64_t now_ms,
                               uint64_t until_ms)
{
    belay_ref ref = belay__directory_hash(directory, address);
    pthread_mutex_lock(&directory->mutex);
    entry *known = (entry *)belay__map_find(&directory->entries, ref.id);
    if (!known)
        known = insert(directory, ref, address, now_ms);
    else if (!belay__slice_equal(belay__slice_of(known->address, known->size), address))
        known =
            NULL; /* One pair in 2^61 collides. A failed call is better than the wrong entity. */
    if (known && known->until_ms < until_ms)
        known->until_ms = until_ms;
    pthread_mutex_unlock(&directory->mutex);
    return known ? ref : (belay_ref){0};
}

belay__slice belay__directory_find(belay__directory *directory, belay_ref ref,
                                   unsigned char out[static BELAY__ADDRESS_MAX])
{
    size_t size = 0;
    pthread_mutex_lock(&directory->mutex);
    const entry *known = (entry *)belay__map_find(&directory->entries, ref.id);
    if (known)
        memcpy(out, known->address, size = known->size);
    else if (directory->file)
        size = find_spilled(directory->file, ref, out);
    pthread_mutex_unlock(&directory->mutex);
    return (belay__slice){out, size};
}

void belay__directory_retire(belay__directory *directory, belay__slice address)
{
    belay_ref ref = belay__directory_hash(directory, address);
    pthread_mutex_lock(&directory->mutex);
    entry *known = (entry *)belay__map_find(&directory->entries, ref.id);
    if (known)
        known->until_ms = 0;
    pthread_mutex_unlock(&directory->mutex);
}
