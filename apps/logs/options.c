#include "options.h"

#include "db/address.h"

#include <belay.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RETRY_FOR_MS = 30000 };

static const char help[] =
    "Usage: belay-logs [--db DB]... [--follow] [--format NAME | --pattern REGEX] PATH...\n"
    "Stores every line of log files in SQLite or PostgreSQL, exactly once.\n"
    "\n"
    "A PATH is a file, a directory, a quoted glob, or - for standard input. Files in\n"
    "gzip, xz, zstd and bzip2 are read too. A second run adds only what is new, also after\n"
    "the files were rotated.\n"
    "\n"
    "  -d, --db DB           a SQLite file (default logs.db) or a postgresql:// URL;\n"
    "                        each further one takes over while those before it are down\n"
    "  -f, --follow          keep reading as files grow, appear and rotate\n"
    "      --from-end        pass over what the logs hold when they are first named\n"
    "      --exclude GLOB    leave out the files and folders that match; may be repeated\n"
    "      --format NAME     reject lines that are not in this format (default auto)\n"
    "      --pattern REGEX   parse lines with PCRE2 named groups, and reject the others\n"
    "      --timezone ZONE   for times without one: UTC, +05:30, Europe/Berlin (default local)\n"
    "      --time-format FMT\n"
    "                        how times are written, as for strptime: '%d.%m.%Y %H:%M:%S'\n"
    "      --record-start REGEX\n"
    "                        lines that do not match belong to the record before them\n"
    "      --encoding NAME   an iconv encoding, for files without a byte-order mark\n"
    "      --retry-for SECS  give up after an outage this long (default 30; with --follow, never)\n"
    "      --machine NAME    whose files these are, in a shared database (default: host name)\n"
    "      --monitor ADDR    serve the supervision tree and metrics, as at 127.0.0.1:9090\n"
    "      --monitor-hosts NAMES\n"
    "                        further host names that the monitor answers to, comma-separated\n"
    "  -q, --quiet           print only warnings and errors\n"
    "  -h, --help            print this text\n"
    "  -V, --version         print the version\n"
    "\n"
    "Formats: " LOGS_FORMAT_NAMES "\n"
    "\n"
    "Rows go to logs(file, position, time, level, host, app, pid, message, fields, raw),\n"
    "and what cannot be a row to rejects(file, position, raw, cause).\n"
    "\n"
    "Exit status: 0 all stored; 1 some lines rejected or files unread; 2 wrong usage;\n"
    "3 gave up, as on a database that stayed down.\n";

enum {
    FORMAT = 256,
    PATTERN,
    TIMEZONE,
    TIME_FORMAT,
    RECORD_START,
    ENCODING,
    RETRY_FOR,
    MACHINE,
    MONITOR,
    MONITOR_HOSTS,
    FROM_END,
    EXCLUDE
};

static const struct option flags[] = {
    {"db", required_argument, NULL, 'd'},
    {"follow", no_argument, NULL, 'f'},
    {"from-end", no_argument, NULL, FROM_END},
    {"exclude", required_argument, NULL, EXCLUDE},
    {"format", required_argument, NULL, FORMAT},
    {"pattern", required_argument, NULL, PATTERN},
    {"timezone", required_argument, NULL, TIMEZONE},
    {"time-format", required_argument, NULL, TIME_FORMAT},
    {"record-start", required_argument, NULL, RECORD_START},
    {"encoding", required_argument, NULL, ENCODING},
    {"retry-for", required_argument, NULL, RETRY_FOR},
    {"machine", required_argument, NULL, MACHINE},
    {"monitor", required_argument, NULL, MONITOR},
    {"monitor-hosts", required_argument, NULL, MONITOR_HOSTS},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

BELAY_PRINTF(1) static _Noreturn void refuse(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fputs("belay-logs: ", stderr);
    vfprintf(stderr, format, values);
    fputs("\nTry 'belay-logs --help'.\n", stderr);
    va_end(values);
    exit(EXIT_USAGE);
}

static void add_database(options *o, char *address)
{
    if (o->database_count == DATABASES_MAX)
        refuse("--db can be given %d times at most", DATABASES_MAX);
    database *db = &o->databases[o->database_count++];
    const char *problem = belay__db_address_parse(address, db->name, sizeof db->name);
    if (problem)
        refuse("--db: %s", problem);
    db->postgres = belay__db_address_is_postgres(address);
    db->address = address;
    if (!db->postgres) {
        struct stat status;
        if (stat(address, &status) == 0 && S_ISDIR(status.st_mode))
            refuse("--db: %s is a folder; name a file in it", address);
        return;
    }
    db->address = strdup(address);
    if (!db->address)
        refuse("out of memory");
    memset(address, '*', strlen(address));
}

static uint64_t parse_seconds(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds >= 0.001 && seconds <= 1e9))
        refuse("--retry-for takes a number of seconds above zero, not '%s'", text);
    return (uint64_t)(seconds * 1000);
}

static void set_machine(options *o, const char *name)
{
    size_t size = strlen(name);
    if (size == 0 || size >= sizeof o->machine || logs_text_count_invalid(name, size) > 0)
        refuse("--machine takes a name of 1 to %zu bytes of UTF-8", sizeof o->machine - 1);
    memcpy(o->machine, name, size + 1);
}

/* Files are matched by their real paths, so the folders that a pattern begins with are resolved. */
static char *resolve_folders(const char *pattern)
{
    char folder[PATH_MAX], real[PATH_MAX], *resolved;
    const char *rest = memrchr(pattern, '/', strcspn(pattern, "*?["));
    snprintf(folder, sizeof folder, "%.*s", rest ? (int)(rest - pattern) : 0, pattern);
    if (!rest || !realpath(folder, real) || strcmp(real, "/") == 0 || strpbrk(real, "*?[\\"))
        return NULL;
    return asprintf(&resolved, "%s%s", real, rest) < 0 ? NULL : resolved;
}

static void add_exclusion(options *o, char *pattern)
{
    for (size_t size = strlen(pattern); size > 1 && pattern[size - 1] == '/';)
        pattern[--size] = '\0';
    if (!*pattern)
        refuse("--exclude takes a name or a glob");
    if (o->exclude_count + 2 > EXCLUDES_MAX)
        refuse("--exclude can be given %d times at most", EXCLUDES_MAX / 2);
    o->excludes[o->exclude_count++] = pattern;
    const char *resolved = resolve_folders(pattern);
    if (resolved)
        o->excludes[o->exclude_count++] = resolved;
}

static void take_flag(options *o, int flag, const char *as_typed)
{
    switch (flag) {
    case 'd':
        add_database(o, optarg);
        break;
    case 'f':
        o->follow = true;
        break;
    case FROM_END:
        o->from_end = true;
        break;
    case EXCLUDE:
        add_exclusion(o, optarg);
        break;
    case 'q':
        o->quiet = true;
        break;
    case FORMAT:
        o->parse.format = optarg;
        break;
    case PATTERN:
        o->parse.pattern = optarg;
        break;
    case TIMEZONE:
        o->parse.timezone = optarg;
        break;
    case TIME_FORMAT:
        o->parse.time_format = optarg;
        break;
    case RECORD_START:
        o->parse.record_start = optarg;
        break;
    case ENCODING:
        if (!encoding_named(optarg, &o->encoding))
            refuse("--encoding: '%s' is unknown; 'iconv --list' shows the names", optarg);
        break;
    case RETRY_FOR:
        o->retry_for_ms = parse_seconds(optarg);
        break;
    case MACHINE:
        set_machine(o, optarg);
        break;
    case MONITOR:
        o->monitor = optarg;
        break;
    case MONITOR_HOSTS:
        o->monitor_hosts = optarg;
        break;
    case 'h':
        fputs(help, stdout);
        exit(EXIT_SUCCESS);
    case 'V':
        puts("belay-logs " BELAY_VERSION);
        exit(EXIT_SUCCESS);
    case ':':
        refuse("%s needs a value", as_typed);
    default:
        if (optopt > 0 && optopt < FORMAT)
            refuse("unknown option -%c", optopt);
        refuse("unknown option %.*s", (int)strcspn(as_typed, "= "), as_typed);
    }
}

static void take_paths(options *o, int count, char **paths)
{
    static char *const standard_input[] = {"-"};
    if (count == 0 && isatty(STDIN_FILENO))
        refuse("name a log file or directory");
    for (int i = 0; i < count; i++)
        if (belay__db_address_may_be_secret(paths[i]) && access(paths[i], F_OK) != 0)
            refuse("a PATH looks like a database's address: put --db before it");
    o->paths = count > 0 ? paths : standard_input;
    o->path_count = count > 0 ? (size_t)count : 1;
}

/* A mistyped folder would otherwise be taken for an outage, and waited for. */
static void check_folder(const database *db)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", db->address);
    const char *folder = dirname(path);
    if (faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) != 0)
        refuse("--db: cannot write in %s: %s", folder, strerror(errno));
}

void options_parse(options *o, int argc, char **argv)
{
    encoding_named(NULL, &o->encoding);
    for (int flag; (flag = getopt_long(argc, argv, ":d:fqhV", flags, NULL)) != -1;)
        take_flag(o, flag, argv[optind - 1]);
    take_paths(o, argc - optind, argv + optind);

    char error[LOGS_PARSE_ERROR_SIZE];
    logs_parser *parser = logs_parser_new(&o->parse, error);
    if (!parser)
        refuse("%s", error);
    logs_parser_free(parser);

    if (o->monitor_hosts && !o->monitor)
        refuse("--monitor-hosts needs --monitor");
    if (o->database_count == 0)
        add_database(o, "logs.db");
    if (!o->follow && o->database_count == 1 && !o->databases[0].postgres)
        check_folder(&o->databases[0]);
    if (!o->follow && o->retry_for_ms == 0)
        o->retry_for_ms = RETRY_FOR_MS;
    /* A SQLite file serves one machine, whatever that is called today. */
    if (!*o->machine && (!o->databases[0].postgres || gethostname(o->machine, HOST_NAME_MAX + 1)))
        set_machine(o, "localhost");
}
