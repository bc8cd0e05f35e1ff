/* belay-store: the command line, and selecting entities. */
#include "tool.h"

#include "db/address.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void tool_die(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fputs("belay-store: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    exit(1);
}

void tool_check(const tool *self, belay__db_status status)
{
    if (status)
        tool_die("%s: %s", self->name, self->backend->error.text);
}

/* == Selecting == */

/* A key is written as this program prints it. */
static size_t parse_key(const char *text, unsigned char key[static BELAY_KEY_MAX])
{
    size_t size = 0;
    for (; *text; text++) {
        if (size == BELAY_KEY_MAX)
            tool_die("KEY is longer than %d bytes", BELAY_KEY_MAX);
        if (*text != '%') {
            key[size++] = (unsigned char)*text;
            continue;
        }
        if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
            tool_die("in KEY, %% must be followed by two hexadecimal digits; write %%25 for %%");
        key[size++] = (unsigned char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
        text += 2;
    }
    return size;
}

void tool_select(const tool *self, selection *selected)
{
    *selected = (selection){0};
    if (self->argument_count > 0)
        selected->kind = belay__slice_of(self->arguments[0], strlen(self->arguments[0]));
    if (selected->kind.size > BELAY_KIND_MAX)
        tool_die("KIND is longer than %d bytes", BELAY_KIND_MAX);
    if (self->argument_count > 1) {
        unsigned char key[BELAY_KEY_MAX];
        size_t size = parse_key(self->arguments[1], key);
        selected->name =
            belay__name_join(selected->bytes, selected->kind, belay__slice_of(key, size));
    }
}

typedef struct filter {
    const selection *selected;
    belay__tuple_fn *visit;
    void *user;
} filter;

static bool pass(void *user, const belay__tuple *tuple)
{
    const filter *by = user;
    const selection *selected = by->selected;
    int order = 0;
    if (selected && selected->name.size)
        order = belay__slice_compare(tuple->name, selected->name);
    else if (selected && selected->kind.size)
        order = belay__slice_compare(belay__name_kind(tuple->name), selected->kind);
    return order == 0 ? by->visit(by->user, tuple) : order < 0;
}

void tool_each(const tool *self, belay__relation relation, const selection *selected,
               belay__tuple_fn *visit, void *user)
{
    const belay__backend_ops *ops = self->backend->ops;
    bool is_one = selected && selected->name.size && relation <= BELAY__WAITS;
    tool_check(self, ops->connect(self->backend));
    if (is_one)
        tool_check(self,
                   ops->read(self->backend, &(belay__read){relation, selected->name, .user = user},
                             1, visit));
    else
        tool_check(self,
                   ops->each(self->backend, relation, pass, &(filter){selected, visit, user}));
}

/* == The command line == */

static void back_up(tool *self)
{
    const char *path = self->arguments[0];
    struct stat existing;
    if (self->is_postgres)
        tool_die("back up PostgreSQL with pg_dump");
    if (lstat(path, &existing) == 0)
        tool_die("%s exists already", path);
    /* The copy gets its name only when it is whole. */
    char *partial;
    if (asprintf(&partial, "%s.%d.partial", path, (int)getpid()) < 0)
        tool_die("out of memory");
    bool is_copied = belay__backend_sqlite_back_up(self->backend, partial) == BELAY__DB_OK;
    if (!is_copied || rename(partial, path) != 0) {
        const char *why = is_copied ? strerror(errno) : self->backend->error.text;
        unlink(partial);
        free(partial);
        tool_die("%s: %s", path, why);
    }
    sync();
    free(partial);
}

static const struct subcommand {
    const char *name, *arguments, *about;
    int fewest, most;
    void (*run)(tool *self);
} subcommands[] = {
    {"status", "", "the owner, and what waits for an operator", 0, 0, show_status},
    {"nodes", "", "the nodes of a cluster, and their shards", 0, 0, show_nodes},
    {"kinds", "", "the kinds, and how much each has", 0, 0, show_kinds},
    {"entities", "[KIND [KEY]]", "the stored entities", 0, 2, show_entities},
    {"parked", "[KIND [KEY]]", "those that are parked, and why", 0, 2, show_parked},
    {"waiting", "[KIND [KEY]]", "stored messages, timers and requests", 0, 2, show_waiting},
    {"quarantine", "[KIND [KEY]]", "the messages that failed for good", 0, 2, show_quarantine},
    {"resend", "NUMBER... | all", "send quarantined messages again", 1, INT32_MAX, order_resend},
    {"discard", "NUMBER... | all", "delete quarantined messages", 1, INT32_MAX, order_discard},
    {"release", "KIND [KEY]", "let parked entities go on", 1, 2, order_release},
    {"accept", "", "go on with a database that has lost commits", 0, 0, order_accept},
    {"backup", "FILE", "copy a SQLite store, also while it is in use", 1, 1, back_up},
};
enum { SUBCOMMANDS = sizeof subcommands / sizeof *subcommands };

static void print_usage(FILE *out)
{
    fputs("usage: belay-store DATABASE COMMAND [ARGUMENT...]\n"
          "DATABASE is a SQLite file or a postgresql:// URL. Commands:\n",
          out);
    for (size_t i = 0; i < SUBCOMMANDS; i++)
        fprintf(out, "  %-10s %-16s %s\n", subcommands[i].name, subcommands[i].arguments,
                subcommands[i].about);
    fputs("The program that owns the store carries changes out within a second, or when it next "
          "starts.\n",
          out);
}

static void open_store(tool *self, const char *address)
{
    enum { TIMEOUT_MS = 30000 };
    const char *fault = belay__db_address_parse(address, self->name, sizeof self->name);
    if (fault)
        tool_die("DATABASE: %s", fault);
    belay__backend_options options = {
        .address = address, .is_synced = true, .timeout_ms = TIMEOUT_MS};
    self->is_postgres = belay__db_address_is_postgres(address);
    self->backend =
        self->is_postgres ? belay__backend_postgres(&options) : belay__backend_sqlite(&options);
    if (!self->backend)
        tool_die("out of memory");
    tool_check(self, self->backend->ops->connect(self->backend));
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("belay-store " BELAY_VERSION) < 0;
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        print_usage(stdout);
        return 0;
    }
    static tool self;
    self = (tool){.arguments = argv + 3, .argument_count = argc - 3};
    const struct subcommand *chosen = NULL;
    for (size_t i = 0; i < SUBCOMMANDS && argc >= 3; i++)
        if (strcmp(argv[2], subcommands[i].name) == 0)
            chosen = &subcommands[i];
    if (!chosen || self.argument_count < chosen->fewest || self.argument_count > chosen->most) {
        print_usage(stderr);
        return 2;
    }
    open_store(&self, argv[1]);
    chosen->run(&self);
    self.backend->ops->free(self.backend);
    if (fflush(stdout) != 0 || ferror(stdout))
        tool_die("cannot write the output: %s", strerror(errno));
    return 0;
}
