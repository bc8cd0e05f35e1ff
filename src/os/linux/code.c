#include "os/code.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A table of symbols, in a file that is mapped for good. dladdr() would not do: it knows only
 * exported functions, and handlers are mostly static. */
typedef struct symbols {
    const ElfW(Sym) * entries;
    size_t count;
    const char *names;
    size_t names_size;
} symbols;

/* A function that was looked up lately: crashes repeat, and a table is searched from end to end. */
typedef struct memo {
    uintptr_t address;
    const char *name;
} memo;

enum { MEMOS = 251 };

typedef struct module {
    struct module *next;
    uintptr_t base, begin, end;
    bool is_read; /* these two are under `reading` */
    symbols symbols;
    char path[]; /* empty for the program */
} module;

static module *modules;
static memo memos[MEMOS]; /* under `reading` */
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;

static void measure(const struct dl_phdr_info *info, uintptr_t *begin, uintptr_t *end)
{
    *begin = UINTPTR_MAX;
    *end = 0;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t at = info->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && at < *begin)
            *begin = at;
        if (part->p_type == PT_LOAD && at + part->p_memsz > *end)
            *end = at + part->p_memsz;
    }
}

static int remember(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    const char *path = modules ? info->dlpi_name : ""; /* the program comes first */
    module *m = calloc(1, sizeof *m + strlen(path) + 1);
    if (!m)
        return -1;
    *m = (module){.next = modules, .base = info->dlpi_addr};
    measure(info, &m->begin, &m->end);
    memcpy(m->path, path, strlen(path) + 1);
    modules = m;
    return 0;
}

static void forget(void)
{
    for (module *next; modules; modules = next) {
        next = modules->next;
        free(modules);
    }
}

bool belay__code_remember(void)
{
    forget();
    if (dl_iterate_phdr(remember, NULL) != 0)
        forget();
    return modules;
}

static module *module_at(uintptr_t address)
{
    module *m = modules;
    while (m && (address < m->begin || address >= m->end))
        m = m->next;
    return m;
}

typedef struct search {
    uintptr_t address;
    const char *loaded_later;
} search;

static int compare(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)size;
    search *s = arg;
    uintptr_t begin, end;
    measure(info, &begin, &end);
    if (s->address < begin || s->address >= end)
        return 0;
    const module *m = module_at(s->address);
    if (!m || m->base != info->dlpi_addr || (*m->path && strcmp(m->path, info->dlpi_name) != 0))
        s->loaded_later = info->dlpi_name;
    return 1;
}

const char *belay__code_loaded_later(uintptr_t address)
{
    search s = {.address = address};
    dl_iterate_phdr(compare, &s);
    return s.loaded_later;
}

static bool fits(size_t offset, size_t size, size_t file_size)
{
    return offset <= file_size && size <= file_size - offset;
}

/* The full table, or else that of the exports. */
static symbols find_symbols(const char *file, size_t size)
{
    symbols found = {0};
    const ElfW(Ehdr) *header = (const void *)file;
    if (size < sizeof *header || memcmp(file, ELFMAG, SELFMAG) != 0 ||
        !fits(header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)), size))
        return found;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        bool is_better =
            table->sh_type == SHT_SYMTAB || (table->sh_type == SHT_DYNSYM && !found.entries);
        if (!is_better || table->sh_link >= header->e_shnum)
            continue;
        const ElfW(Shdr) *names = &sections[table->sh_link];
        if (fits(table->sh_offset, table->sh_size, size) &&
            fits(names->sh_offset, names->sh_size, size) && names->sh_size &&
            !file[names->sh_offset + names->sh_size - 1])
            found = (symbols){(const void *)(file + table->sh_offset),
                              table->sh_size / sizeof(ElfW(Sym)), file + names->sh_offset,
                              names->sh_size};
    }
    return found;
}

static symbols read_symbols(const char *path)
{
    int fd = open(*path ? path : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (symbols){0};
    struct stat status = {0};
    fstat(fd, &status);
    const char *file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return file == MAP_FAILED ? (symbols){0} : find_symbols(file, (size_t)status.st_size);
}

static const char *search_function(module *m, uintptr_t offset)
{
    if (!m->is_read)
        m->symbols = read_symbols(m->path);
    m->is_read = true;
    for (size_t i = 0; i < m->symbols.count; i++) {
        const ElfW(Sym) *entry = &m->symbols.entries[i];
        if (offset - entry->st_value < entry->st_size &&
            ELF64_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_name < m->symbols.names_size)
            return m->symbols.names + entry->st_name;
    }
    return "?";
}

static const char *function_at(module *m, uintptr_t offset)
{
    uintptr_t address = m->base + offset;
    memo *known = &memos[address % MEMOS];
    pthread_mutex_lock(&reading);
    if (known->address != address || !known->name)
        *known = (memo){address, search_function(m, offset)};
    const char *name = known->name;
    pthread_mutex_unlock(&reading);
    return name;
}

void belay__code_describe(uintptr_t address, bool is_return, char *out, size_t room)
{
    module *m = module_at(address);
    if (!m) {
        (void)snprintf(out, room, "? (%#zx)", (size_t)address);
        return;
    }
    uintptr_t offset = address - is_return - m->base;
    const char *slash = strrchr(m->path, '/');
    const char *file = slash ? slash + 1 : *m->path ? m->path : program_invocation_short_name;
    (void)snprintf(out, room, "%.80s (%s+%#zx)", function_at(m, offset), file, (size_t)offset);
}
