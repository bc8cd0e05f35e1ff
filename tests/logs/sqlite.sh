#!/usr/bin/env bash
# What can go wrong with a SQLite file.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"

# Holds the write lock until unlock.
lock() {
    mkfifo orders
    sqlite3 "$db" <orders >locked &
    exec 3>orders
    echo ".timeout 10000
BEGIN IMMEDIATE; SELECT 'yes';" >&3
    eventually test -s locked
}

unlock() { echo 'COMMIT;' >&3; }

test_a_new_file_is_for_its_owner_only() {
    umask 0
    lines 1 1 >a.log
    follow a.log
    eventually has_lines 1
    same "$(stat -c %a logs.db logs.db-wal logs.db-shm)" $'600\n600\n600'
    stop
}

test_a_refused_row_is_set_aside_with_its_cause_and_the_rest_stored_once() {
    ship /dev/null
    sql "CREATE TRIGGER picky BEFORE INSERT ON logs WHEN NEW.message IN ('line 1', 'line 7000',
         'line 7001', 'line 20000') BEGIN SELECT RAISE(ROLLBACK, 'not that one'); END"
    lines 1 20000 >a.log
    exits 1 a.log
    said 'stored 19996 rows'
    ship a.log
    gives 'SELECT count(*), count(DISTINCT raw) FROM logs' '19996|19996'
    gives 'SELECT count(*), min(position), min(cause) FROM rejects' \
        '4|0|the database refused it: not that one'
}

test_a_deleted_database_is_made_again_with_every_line() {
    lines 1 10 >a.log
    follow a.log
    eventually has_lines 10
    rm logs.db logs.db-wal logs.db-shm
    lines 11 20 >>a.log
    eventually has_lines 20
    stop
}

bytes_read() { awk '/^rchar/ { print $2 }' "/proc/$pid/io"; }
has_failed() { (($(grep -c 'database is locked' said) >= $1)); }

test_with_its_database_down_it_stops_reading_and_then_loses_nothing() {
    ship /dev/null
    lines 1 500000 >a.log
    lock
    start a.log
    eventually has_failed 1
    local before
    before=$(bytes_read)
    eventually has_failed 2
    (($(bytes_read) - before < 500000 && before < 10000000)) || fail "it read $(bytes_read) bytes"
    unlock
    ends 0
    has_rows 500000
}

test_a_small_size_limit_is_an_outage_that_ends_when_it_is_lifted() {
    lines 1 20000 | gzip >a.gz
    prlimit --fsize=300000:unlimited "$program" --follow a.gz 2>said &
    pid=$!
    eventually said db.outage
    prlimit --pid "$pid" --fsize=unlimited
    eventually has_lines 20000
    stop
}

test_an_outage_that_lasts_ends_a_single_run_with_a_clear_error() {
    ship /dev/null
    lines 1 10 >a.log
    lock
    exits 3 --retry-for 0.2 a.log
    said 'gave up after 0.2 s without a database: logs.db: database is locked'
    unlock
    ship a.log
    has_lines 10
}

test_a_position_is_never_ahead_of_the_rows_when_stopped_in_the_middle() {
    lines 1 600000 >a.log
    start a.log
    eventually gives 'SELECT count(*) > 0 FROM sources' 1
    kill -TERM "$pid"
    wait "$pid" || said 'stopped by a signal'
    gives 'SELECT position FROM sources' "$(sql 'SELECT sum(length(raw) + 1) FROM logs')"
    ship a.log
    has_rows 600000
}

test_two_copies_on_the_same_files_double_no_row() {
    lines 1 100000 >a.log
    follow a.log
    local other=$pid
    follow a.log
    for i in {0..19}; do lines $((100001 + i * 100)) $((100100 + i * 100)) >>a.log; done
    eventually has_rows 102000
    stop
    pid=$other stop
    has_lines 102000
}

test_two_copies_double_no_row_when_one_goes_through_a_link() {
    mkdir real
    touch real/a.log
    ln -s real/a.log link
    follow link
    local other=$pid
    follow real/a.log
    eventually gives 'SELECT count(*) FROM sources' 2
    lines 1 10 >>real/a.log
    eventually has_rows 10
    stop
    pid=$other stop
    has_lines 10
}

# overtaken CHANGE LAST: one copy learns the positions and is held. A second stores the files of
# `new`, and CHANGE runs. The first then goes on with what it knew, until line LAST is stored.
overtaken() {
    mkdir in
    lines 1 1 >in/first.log
    follow in
    eventually has_rows 1
    kill -STOP "$pid"
    mv new/* in
    "$program" --quiet in
    "$1"
    kill -CONT "$pid"
    eventually gives "SELECT count(*) FROM logs WHERE raw LIKE '% line $2'" 1
    stop
}

rotate_and_do_not_create() { mv in/a.log in/a.1.log && lines 11 20 >>in/a.1.log; }
rename_freely() { mv in/a.log in/other && lines 11 20 >>in/other; }
end_the_line() { echo '2' >>in/a.log && lines 3 20 >>in/a.log; }

test_two_copies_double_no_row_when_they_see_a_new_log_under_two_names() {
    for change in rotate_and_do_not_create rename_freely; do
        mkdir -p $change/new
        cd $change
        lines 2 10 >new/a.log
        overtaken $change 20
        has_lines 20
        cd ..
    done
}

test_two_copies_double_no_row_when_one_saw_half_a_first_line() {
    mkdir new
    printf 'Mar  1 12:00:00 web app[7]: line ' >new/a.log
    overtaken end_the_line 20
    has_lines 20
}

test_a_table_that_is_dropped_blames_no_row() {
    lines 1 10 >a.log
    follow a.log
    eventually has_lines 10
    sql 'DROP TABLE logs'
    lines 11 20 >>a.log
    ends 3
    said 'no such table: logs'
    gives 'SELECT count(*) FROM rejects' 0
}

test_a_file_that_is_not_ours_is_refused_and_left_alone() {
    lines 1 1 >a.log
    lines 1 500 >text.db
    exits 3 --db text.db a.log
    said 'text.db: file is not a database'
    lines 1 500 | cmp - text.db
    ship a.log
    sql 'UPDATE logs_schema SET version = 99'
    exits 3 a.log
    said 'schema version 99'
}

test_the_first_database_catches_up_from_several_fallbacks_when_the_files_are_gone() {
    local all=(--db one/logs.db --db two/logs.db --db three.db a.log)
    mkdir one two
    lines 1 10 >a.log
    ship "${all[@]}"
    mv one one.away
    lines 11 20 >>a.log
    ship "${all[@]}"
    mv two two.away
    lines 21 30 >>a.log
    ship "${all[@]}"
    mv one.away one
    mv two.away two
    : >a.log
    exits 1 "${all[@]}" # It cannot know that a.log had no more lines.
    db=one/logs.db has_lines 30
    db=three.db gives 'SELECT count(*) FROM outbox' 0
}

test_a_stream_that_went_to_fallbacks_out_of_their_order_is_caught_up_in_full() {
    local all=(--db one/logs.db --db two/logs.db --db three/logs.db)
    mkdir three
    mkfifo pipe
    exec 3<>pipe
    follow "${all[@]}" - <pipe
    lines 1 10 >&3
    db=three/logs.db eventually has_rows 10
    mv three away
    mkdir two
    lines 11 20 >&3
    db=two/logs.db eventually has_rows 10
    stop
    mv away three
    mkdir one
    ship "${all[@]}" /dev/null
    db=one/logs.db has_lines 20
}

run_tests
