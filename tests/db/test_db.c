#include "db/address.h"
#include "db/sqlite.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct fixture {
    char folder[32], path[48];
    belay__db_sqlite db;
} fixture;

static int set_up(void **state)
{
    fixture *f = *state = calloc(1, sizeof *f);
    assert_non_null(f);
    snprintf(f->folder, sizeof f->folder, "/tmp/belay-db-XXXXXX");
    assert_non_null(mkdtemp(f->folder));
    snprintf(f->path, sizeof f->path, "%s/test.db", f->folder);
    return belay__db_sqlite_open(&f->db, f->path, &(belay__db_sqlite_options){.create = true}) ||
           belay__db_sqlite_execute(&f->db, "CREATE TABLE t (n integer UNIQUE, filler blob)");
}

static int tear_down(void **state)
{
    fixture *f = *state;
    belay__db_sqlite_close(&f->db);
    unlink(f->path);
    int left_over = rmdir(f->folder);
    free(f);
    return left_over;
}

static void execute(belay__db_sqlite *db, const char *sql)
{
    if (belay__db_sqlite_execute(db, sql) != BELAY__DB_OK)
        fail_msg("%s: %s", sql, db->error.text);
}

static void expect(belay__db_sqlite *db, const char *sql, const char *text)
{
    sqlite3_stmt *query;
    assert_int_equal(belay__db_sqlite_cached(db, sql, &query), BELAY__DB_OK);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    assert_string_equal(sqlite3_column_text(query, 0), text);
    sqlite3_reset(query);
}

/* Each row fills about one page. */
static void insert_rows(belay__db_sqlite *db, int count)
{
    char sql[200];
    snprintf(sql, sizeof sql,
             "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < %d)"
             " INSERT INTO t (filler) SELECT randomblob(4000) FROM c",
             count);
    execute(db, sql);
}

/* A checkpoint calls xUnfetch just after it has read a header that changed. A write from there is
 * what a writer on another thread would do if the checkpoint lost its core at that moment. */
static struct {
    sqlite3_io_methods methods;
    int (*unfetch)(sqlite3_file *, sqlite3_int64, void *);
    belay__db_sqlite *writer; /* NULL once it has written */
} race;

static int write_then_unfetch(sqlite3_file *file, sqlite3_int64 offset, void *page)
{
    belay__db_sqlite *writer = race.writer;
    race.writer = NULL;
    if (writer)
        insert_rows(writer, 5);
    return race.unfetch(file, offset, page);
}

static void a_checkpoint_loses_nothing_when_a_writer_restarts_the_log_under_it(void **state)
{
    fixture *f = *state;
    belay__db_sqlite other;
    assert_int_equal(belay__db_sqlite_open(&other, f->path, &(belay__db_sqlite_options){0}), 0);
    execute(&other, "PRAGMA mmap_size = 1000000");
    expect(&other, "SELECT count(*) FROM t", "0");

    insert_rows(&f->db, 50);
    assert_int_equal(belay__db_sqlite_checkpoint(&f->db), BELAY__DB_OK);

    sqlite3_file *file;
    sqlite3_file_control(other.handle, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    race.methods = *file->pMethods;
    race.unfetch = race.methods.xUnfetch;
    race.methods.xUnfetch = write_then_unfetch;
    race.writer = &f->db;
    file->pMethods = &race.methods;
    assert_int_equal(belay__db_sqlite_checkpoint(&other), BELAY__DB_OK);
    assert_null(race.writer);
    belay__db_sqlite_close(&other);

    insert_rows(&f->db, 100);
    belay__db_sqlite_close(&f->db);
    assert_int_equal(belay__db_sqlite_open(&f->db, f->path, &(belay__db_sqlite_options){0}), 0);
    expect(&f->db, "PRAGMA integrity_check(1)", "ok");
    expect(&f->db, "SELECT count(*) FROM t", "155");
}

static void the_log_does_not_grow_without_bound(void **state)
{
    fixture *f = *state;
    for (int i = 0; i < 40; i++)
        insert_rows(&f->db, 100);
    sqlite3_file *log;
    sqlite3_int64 size_bytes;
    sqlite3_file_control(f->db.handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    assert_int_equal(log->pMethods->xFileSize(log, &size_bytes), SQLITE_OK);
    assert_in_range(size_bytes, 1, 1200 * 4096);
}

static void failures_are_sorted_by_what_the_caller_should_do(void **state)
{
    fixture *f = *state;
    assert_int_equal(belay__db_sqlite_execute(&f->db, "INSERT INTO t (n) VALUES (1), (1)"),
                     BELAY__DB_BAD_DATA);
    sqlite3_stmt *statement;
    assert_int_equal(belay__db_sqlite_cached(&f->db, "SELECT * FROM missing", &statement),
                     BELAY__DB_REFUSED);
    assert_string_equal(f->db.error.text, "no such table: missing");

    belay__db_sqlite other;
    assert_int_equal(belay__db_sqlite_open(&other, f->path, &(belay__db_sqlite_options){0}), 0);
    assert_int_equal(belay__db_sqlite_begin(&other), BELAY__DB_OK);
    assert_int_equal(belay__db_sqlite_begin(&f->db), BELAY__DB_OUTAGE);
    belay__db_sqlite_close(&other);
    assert_int_equal(belay__db_sqlite_begin(&f->db), BELAY__DB_OK);
}

static void one_text_gives_one_statement_from_its_start(void **state)
{
    fixture *f = *state;
    sqlite3_stmt *first, *second;
    assert_int_equal(belay__db_sqlite_cached(&f->db, "VALUES (1), (2);\n", &first), BELAY__DB_OK);
    assert_int_equal(sqlite3_step(first), SQLITE_ROW);
    assert_int_equal(belay__db_sqlite_cached(&f->db, "VALUES (1), (2);\n", &second), BELAY__DB_OK);
    assert_ptr_equal(first, second);
    assert_int_equal(sqlite3_step(second), SQLITE_ROW);
    assert_int_equal(sqlite3_column_int(second, 0), 1);
}

static void the_name_of_an_address_has_no_password(void **state)
{
    (void)state;
    char name[80] = "";
    assert_null(belay__db_address_parse("postgres://u:s3cret@a:1,b:2/d?password=s3cret", name,
                                        sizeof name));
    assert_string_equal(name, "postgresql://a,b:1,2/d");
    assert_non_null(belay__db_address_parse("postgres://u:x@s3cret@a/d", name, sizeof name));
    assert_non_null(belay__db_address_parse("host=a password=s3cret", name, sizeof name));
    assert_null(strstr(name, "s3cret"));
}

#define WITH_FILE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FILE(a_checkpoint_loses_nothing_when_a_writer_restarts_the_log_under_it),
        WITH_FILE(the_log_does_not_grow_without_bound),
        WITH_FILE(failures_are_sorted_by_what_the_caller_should_do),
        WITH_FILE(one_text_gives_one_statement_from_its_start),
        cmocka_unit_test(the_name_of_an_address_has_no_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
