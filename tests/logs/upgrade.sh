#!/usr/bin/env bash
# Databases that belay-logs 0.1.0 wrote open and go on. schema-1/make says how they were made.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tests/logs/schema-1/history.sh
source "$here/schema-1/history.sh"
require psql initdb flock
postgres_create

# restore NAME: makes $db a database with that dump in it.
restore() {
    if [[ $1 == postgres* ]]; then
        use_postgres
        gzip -dc "$here/schema-1/$1.sql.gz" | psql -qX -v ON_ERROR_STOP=1 "$db" >/dev/null
    else
        db=$PWD/$1.db
        gzip -dc "$here/schema-1/$1.sql.gz" | sqlite3 -bail "$db" >/dev/null
    fi
}

# Runs a function among the files of the second day, and keeps what the tool said.
among_the_files() {
    local home=$PWD
    postgres_start # The server would otherwise inherit the lock on the folder.
    enter_fixed_folder
    ln -s "$home/said" said
    first_day
    second_day
    "$@"
    leave_fixed_folder
}

old_rows() { sql 'SELECT file, position, time, host, app, pid, message, raw FROM logs ORDER BY 1, 2, 8'; }

goes_on() {
    local before
    before=$(old_rows)
    ship --machine test --db "$db" in
    said 'stored 0 rows'
    same "$(old_rows)" "$before"
    gives 'SELECT version FROM logs_schema' 2

    # The open line grows, and the log is rotated once more.
    echo 6 >>in/open.log
    lines 157 160 >>in/app.log
    mv in/app.log.1.gz in/app.log.2.gz
    mv in/app.log in/app.log.1
    lines 161 170 >in/app.log
    ship --machine test --db "$db" in
    has_lines 170
    gives 'SELECT count(*) FROM logs WHERE stored_at IS NULL' 155
}

test_a_sqlite_database_goes_on_where_it_was() {
    restore sqlite
    among_the_files goes_on
}

test_a_postgres_database_goes_on_where_it_was() {
    restore postgres
    among_the_files goes_on
}

# Only the outbox has brief.log and the lines from standard input.
catches_up() {
    third_day
    rm in/brief.log
    echo 6 >>in/open.log
    lines 176 180 >>in/app.log
    db=$1 gives 'SELECT count(*) > 0 FROM outbox' "$2"
    ship --machine test --db "$db" --db "$1" in
    has_lines 180
    db=$1 gives 'SELECT count(*) FROM outbox' 0
    ship --machine test --db "$db" --db "$1" in
    has_lines 180
}

test_an_outbox_in_sqlite_reaches_postgres() {
    restore sqlite-fallback
    local fallback=$db
    restore postgres
    among_the_files catches_up "$fallback" 1
}

test_an_outbox_in_postgres_reaches_sqlite() {
    restore postgres-fallback
    local fallback=$db
    restore sqlite
    among_the_files catches_up "$fallback" t
}

test_a_column_of_the_users_that_is_named_stored_at_stays_theirs() {
    lines 1 10 >a.log
    for kind in sqlite postgres; do
        restore $kind
        sql 'DELETE FROM logs; ALTER TABLE logs ADD COLUMN stored_at integer DEFAULT 7'
        ship --db "$db" a.log
        gives 'SELECT count(*) FROM logs WHERE stored_at = 7' 10
    done
}

test_a_published_database_is_upgraded() {
    restore postgres
    sql 'SET client_min_messages = error; CREATE PUBLICATION everything FOR ALL TABLES'
    among_the_files goes_on
}

test_a_role_that_may_not_alter_the_tables_is_told_so_and_changes_nothing() {
    restore postgres
    sql 'CREATE ROLE shipper LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO shipper'
    lines 1001 1010 >a.log
    exits 3 --db "${db/tester/shipper}" a.log
    said 'cannot upgrade the tables: must be owner'
    gives 'SELECT version FROM logs_schema' 1
    ship --db "$db" /dev/null
    ship --db "${db/tester/shipper}" a.log
    has_rows 166
}

test_copies_that_start_together_upgrade_once() {
    for kind in sqlite postgres; do
        restore $kind
        local copies=()
        for _ in 1 2 3 4; do
            start --db "$db" /dev/null
            copies+=("$pid")
        done
        for pid in "${copies[@]}"; do ends 0; done
        gives 'SELECT version FROM logs_schema' 2
    done
}

run_tests
