/* The databases that the workloads on entities run on, and the same writes without Belay. */
#include "durable.h"

#include <ftw.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENTS = 64, LONE_MAX = 2000 };

/* == Places == */

static char folder[512];
static bool has_server;

/* Runs the script, and keeps the line that it prints. */
static void run_server_script(const char *action, char *line, size_t room)
{
    int ends[2], status;
    pid_t pid = pipe(ends) == 0 ? fork() : -1;
    if (pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        close(ends[0]);
        close(ends[1]);
        execl(DURABLE_SERVER, DURABLE_SERVER, folder, action, (char *)NULL);
        _exit(127);
    }
    if (pid < 0 || waitpid(pid, &status, 0) != pid || (status && line))
        bench_die("cannot %s PostgreSQL with %s", action, DURABLE_SERVER);
    close(ends[1]);
    if (line && read(ends[0], line, room - 1) > 0)
        line[strcspn(line, "\n")] = '\0';
    close(ends[0]);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void clean_up(void)
{
    if (has_server)
        run_server_script("stop", NULL, 0);
    nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

const char *durable_path(const char *name)
{
    static char path[sizeof folder + 64];
    if (!folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/belay-bench-XXXXXX", parent ? parent : "/var/tmp");
        if (!mkdtemp(folder))
            bench_die("cannot make %s", folder);
        atexit(clean_up);
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

const char *durable_postgres(void)
{
    static char url[1024];
    durable_path("");
    has_server = true;
    run_server_script("start", url, sizeof url);
    return url;
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state ^ *state >> 32;
}

uint64_t durable_random_key(uint64_t *state, uint64_t keys)
{
    return next_random(state) % keys;
}

void durable_fill(unsigned char value[static DURABLE_VALUE_BYTES], uint64_t *state)
{
    for (size_t i = 0; i < DURABLE_VALUE_BYTES; i++)
        value[i] = (unsigned char)next_random(state);
}

/* == One client == */

typedef struct writer {
    void (*write)(struct writer *self);
    void *connection;
    uint64_t keys, random;
    unsigned char value[DURABLE_VALUE_BYTES];
} writer;

static uint64_t next_key(writer *self)
{
    memcpy(self->value, &self->random, sizeof self->random); /* so that the row does change */
    return durable_random_key(&self->random, self->keys);
}

static durable_plain time_writes(writer *self, uint64_t time_ns)
{
    static double times_us[LONE_MAX];
    uint64_t began_ns = bench_now_ns(), now_ns = began_ns, count = 0;
    do {
        self->write(self);
        uint64_t before_ns = now_ns;
        now_ns = bench_now_ns();
        times_us[count++ % LONE_MAX] = (double)(now_ns - before_ns) / 1000;
    } while (now_ns - began_ns < time_ns);
    return (durable_plain){bench_rate(count, began_ns),
                           bench_quantile(times_us, count < LONE_MAX ? count : LONE_MAX, 0.5)};
}

/* == SQLite == */

static void write_sqlite(writer *self)
{
    sqlite3_stmt *update = self->connection;
    sqlite3_bind_int64(update, 1, (int64_t)next_key(self));
    sqlite3_bind_blob(update, 2, self->value, sizeof self->value, SQLITE_STATIC);
    if (sqlite3_step(update) != SQLITE_DONE || sqlite3_reset(update))
        bench_die("SQLite: %s", sqlite3_errmsg(sqlite3_db_handle(update)));
}

durable_plain durable_plain_sqlite(const char *path, uint64_t keys, uint64_t time_ns)
{
    char sql[512];
    snprintf(sql, sizeof sql,
             "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -65536;"
             "CREATE TABLE plain (key INTEGER PRIMARY KEY, value BLOB);"
             "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT %" PRIu64 ")"
             "INSERT INTO plain SELECT i, randomblob(%d) FROM n",
             keys, DURABLE_VALUE_BYTES);
    sqlite3 *db;
    sqlite3_stmt *update;
    if (sqlite3_open(path, &db) || sqlite3_exec(db, sql, NULL, NULL, NULL) ||
        sqlite3_prepare_v2(db, "UPDATE plain SET value = ?2 WHERE key = ?1", -1, &update, NULL))
        bench_die("SQLite: %s", sqlite3_errmsg(db));
    writer one = {.write = write_sqlite, .connection = update, .keys = keys};
    durable_fill(one.value, &one.random);
    durable_plain result = time_writes(&one, time_ns);
    sqlite3_finalize(update);
    sqlite3_close(db);
    return result;
}

/* == PostgreSQL == */

static void expect_success(PGconn *connection, PGresult *result)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        bench_die("PostgreSQL: %s", PQerrorMessage(connection));
    PQclear(result);
}

static void send_update(writer *self, PGconn *connection)
{
    char key[24];
    snprintf(key, sizeof key, "%" PRIu64, next_key(self));
    const char *values[] = {key, (const char *)self->value};
    PQsendQueryPrepared(connection, "", 2, values, (int[]){0, sizeof self->value}, (int[]){0, 1},
                        0);
}

static void await_update(PGconn *connection)
{
    expect_success(connection, PQgetResult(connection));
    PQclear(PQgetResult(connection));
}

static void write_postgres(writer *self)
{
    send_update(self, self->connection);
    await_update(self->connection);
}

static double time_clients(writer *self, PGconn **clients, uint64_t time_ns)
{
    struct pollfd sockets[CLIENTS];
    uint64_t began_ns = bench_now_ns(), count = 0;
    for (size_t i = 0; i < CLIENTS; i++) {
        sockets[i] = (struct pollfd){.fd = PQsocket(clients[i]), .events = POLLIN};
        send_update(self, clients[i]);
    }
    while (bench_now_ns() - began_ns < time_ns && poll(sockets, CLIENTS, -1) > 0) {
        for (size_t i = 0; i < CLIENTS; i++) {
            if (!sockets[i].revents)
                continue;
            await_update(clients[i]);
            send_update(self, clients[i]);
            count++;
        }
    }
    double rate = bench_rate(count, began_ns);
    for (size_t i = 0; i < CLIENTS; i++)
        await_update(clients[i]);
    return rate;
}

durable_plain durable_plain_postgres(const char *url, uint64_t keys, uint64_t time_ns)
{
    char sql[256];
    snprintf(sql, sizeof sql,
             "CREATE TABLE plain (key integer PRIMARY KEY, value bytea) WITH (fillfactor = 70);"
             "INSERT INTO plain SELECT i, repeat('x', %d)::bytea FROM generate_series(0, %" PRIu64
             " - 1) AS i",
             DURABLE_VALUE_BYTES, keys);
    PGconn *clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = PQconnectdb(url);
        if (i == 0)
            expect_success(clients[0], PQexec(clients[0], sql));
        expect_success(
            clients[i],
            PQprepare(clients[i], "", "UPDATE plain SET value = $2 WHERE key = $1", 2, NULL));
    }
    writer one = {.write = write_postgres, .connection = clients[0], .keys = keys};
    durable_fill(one.value, &one.random);
    durable_plain result = {.rate = time_clients(&one, clients, time_ns)};
    result.lone_us = time_writes(&one, time_ns / 4).lone_us;
    for (size_t i = 0; i < CLIENTS; i++)
        PQfinish(clients[i]);
    return result;
}
