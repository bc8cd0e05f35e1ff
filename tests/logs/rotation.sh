#!/usr/bin/env bash
# A log stays the same log, whatever rotation does to its names and inodes.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"

is_open() { readlink "/proc/$pid"/fd/* | grep -x "$PWD/$1" >/dev/null; }

header() { seq -f '# field %.0f of a header that every one of these files has' 300; }

test_files_rotated_twice_while_down_are_finished() {
    lines 1 10 >a.log
    ship a.log
    lines 11 20 >>a.log
    mv a.log a.log.2
    lines 21 30 >a.log.1
    lines 31 40 >a.log
    ship a.log
    ship a.log
    has_lines 40
}

test_every_usual_name_of_a_rotated_file_is_found() {
    local count=1 name
    lines 1 1 >a.log
    for name in a.log-20240301 a.log.2024-03-02_10 a-2024-03-03.log a.4.log a.log.old a-5.log \
        a_6.log a20240307.log a-03-08-2024-1.log a-2024-03-09T10-00-00.000.log a.log.Mon a.log.bak; do
        ship a.log
        lines $((count + 1)) $((count + 1)) >>a.log
        gzip <a.log >$name.gz
        count=$((count + 2))
        lines $count $count >a.log
    done
    ship a.log
    lines 26 26 >>a.log
    mv a.log any-name-at-all
    lines 27 28 >a.log
    ship a.log
    lines 29 29 >>a.log
    gzip <a.log >a-of-another-form.gz
    lines 30 30 >a.log
    ship a.log
    has_lines 30
}

test_numbered_names_are_rotated_files_once_the_log_is_seen_to_get_one() {
    lines 1 10 >a.log
    ship a.log
    echo 'a worker' >a-1.log
    ship a.log
    has_lines 10
    mv a.log a-2.log
    lines 11 20 >a-1.log
    lines 21 30 >a.log
    ship a.log
    has_lines 30
}

test_a_log_that_was_rotated_out_of_sight_is_reported_once() {
    mkdir in old
    lines 1 10 >in/a.log
    ship in/a.log
    lines 11 20 >>in/a.log
    gzip <in/a.log >old/a.log.1.gz
    lines 21 30 >in/a.log
    exits 1 in/a.log
    said 'a.log was emptied or replaced'
    ship in/a.log
    ship in/a.log old
    has_lines 30
}

test_a_log_that_was_rotated_to_a_folder_beside_it_is_found() {
    mkdir old
    lines 1 10 >a.log
    ship a.log
    lines 11 20 >>a.log
    mv a.log old/a.log.1
    lines 21 30 >a.log
    ship a.log
    has_lines 30
}

test_a_program_may_go_on_writing_wherever_its_file_was_moved() {
    mkdir in elsewhere
    exec 3>in/a.log
    lines 1 10 >&3
    follow in/a.log
    eventually has_lines 10
    mv in/a.log elsewhere/moved
    lines 11 20 >in/a.log
    eventually has_lines 20
    lines 21 30 >&3
    eventually has_lines 30
    stop
    lines 31 40 >&3
    ship in/a.log
    has_lines 40
}

test_files_rotated_before_the_first_run_are_read_only_if_named() {
    lines 1 10 >a.log
    lines 11 20 >a.log.1
    echo 'another log' >a-1.log
    ship a.log
    ship a.log
    has_lines 10
    ship 'a.log*'
    has_lines 20
}

test_a_file_that_was_empty_at_first_is_followed_through_rotation() {
    touch a.log
    ship a.log
    lines 1 10 >a.log
    mv a.log a.log.1
    ship a.log
    has_lines 10
}

test_a_file_that_appears_and_rotates_while_down_is_read_from_its_first_line() {
    exits 1 a.log 'b-*.log'
    lines 1 10 >a.log.1
    lines 11 20 >a.log
    lines 21 30 | gzip >b-new.log.1.gz
    lines 31 40 >b-new.log
    ship a.log 'b-*.log'
    has_lines 40
}

test_a_file_that_rotates_before_the_database_first_answers_is_read() {
    lines 1 10 >a.log
    follow --db later/logs.db a.log
    eventually is_open a.log
    mv a.log a.log.1
    gzip a.log.1
    lines 11 20 >a.log
    mkdir later
    db=later/logs.db eventually has_lines 20
    stop
}

test_a_glob_finds_what_was_rotated_from_a_log_that_is_not_made_again() {
    lines 1 10 >a.log
    touch b.log
    ship '*.log'
    lines 11 20 >>a.log
    gzip <a.log >a.log.1.gz
    rm a.log
    ship '*.log'
    has_lines 20
}

test_a_copy_in_another_folder_is_the_same_log() {
    mkdir in old
    lines 1 10 | tee in/a.log >old/a.1.log
    ship old in
    lines 11 20 >in/a.log
    ship old in
    has_lines 20
}

test_a_renamed_or_deleted_file_is_read_while_it_is_still_written() {
    exec 3>a.log
    lines 1 10 >&3
    follow a.log
    eventually has_lines 10
    mv a.log a.log.1
    lines 11 20 >a.log
    eventually has_lines 20
    lines 21 30 >&3
    eventually has_lines 30
    rm a.log.1
    lines 31 40 >&3
    eventually has_lines 40
    stop
}

test_a_log_with_a_header_that_rotates_quickly_is_kept_up_with() {
    touch a.log
    follow a.log
    eventually gives 'SELECT count(*) FROM sources' 1
    local n
    for n in {1..30}; do
        { echo header && lines $((n * 10 - 9)) $((n * 10)); } >>a.log
        mv a.log "a.log.$n"
        touch a.log
        ((n == 1)) || gzip a.log.$((n - 1))
    done
    eventually gives 'SELECT count(*), count(DISTINCT raw) FROM logs' '330|301'
    stop
}

copy_and_truncate() {
    lines 11 20 >>a.log
    cp a.log a.log.1
    lines 21 25 >a.log
}

test_copy_and_truncate_takes_the_unread_tail_from_the_copy() {
    lines 1 10 >a.log
    follow a.log
    eventually has_lines 10
    between_two_looks copy_and_truncate
    eventually has_lines 25
    stop
    ship a.log
    has_lines 25
}

test_a_copy_that_lacks_the_last_lines_read_stores_nothing_twice() {
    lines 1 200 >a.log
    ship a.log
    lines 201 210 >>a.log
    cp a.log a.log.1
    lines 211 220 >>a.log
    ship a.log
    lines 221 230 >a.log
    ship a.log
    gzip a.log.1
    ship a.log
    has_lines 230
}

regrow() { lines 11 500 >a.log; }

test_a_file_truncated_and_regrown_between_two_looks_is_noticed() {
    lines 1 10 >a.log
    follow a.log
    eventually has_lines 10
    between_two_looks regrow
    eventually has_lines 500
    stop
}

test_a_new_log_in_the_same_inode_with_the_same_size_and_time_is_read_from_its_start() {
    lines 1 4 >a.log
    touch -r a.log time
    ship a.log
    lines 5 8 >a.log
    touch -r time a.log
    exits 1 a.log
    has_lines 8
}

test_a_tiny_file_keeps_its_identity_as_it_grows() {
    printf a >a.log
    ship a.log
    printf '\nb\n' >>a.log
    ship a.log
    seq 5000 >>a.log
    ship a.log
    ship a.log
    has_rows 5002
    gives 'SELECT count(DISTINCT source) FROM logs' 1
}

test_files_with_the_same_long_header_are_each_read_in_full() {
    header >a.log
    header >b.log
    ship a.log
    ship a.log b.log
    lines 1 10 >>a.log
    lines 11 20 >>b.log
    ship a.log b.log
    gives 'SELECT count(*) FROM logs GROUP BY file' $'310\n310'
}

test_each_generation_with_the_same_long_header_is_read_in_full() {
    { header && lines 1 100; } >a.log
    ship a.log
    mv a.log a.log.2
    { header && lines 101 110; } >a.log.1
    { header && lines 111 120; } >a.log
    ship a.log
    ship a.log
    has_rows 1020
}

test_an_older_shorter_generation_with_the_same_header_is_no_copy() {
    { header && lines 1 10; } >a.log.2
    touch -d '1 day ago' a.log.2
    { header && lines 11 100; } >a.log
    ship a.log
    mv a.log a.log.1
    ship .
    has_rows 700
}

test_generations_that_say_the_same_are_each_stored() {
    echo 'backup done' | tee a.log.1 >a.log.2
    echo 'nothing to do' | gzip | tee a.log.3.gz >a.log.4.gz
    ship .
    gzip a.log.2
    ship .
    gives 'SELECT count(*) FROM logs GROUP BY raw' $'2\n2'
}

test_copies_of_a_log_that_is_not_truncated_store_nothing_twice() {
    lines 1 10 >a.log
    ship a.log
    cp a.log a.log.2
    cp a.log a.log.1
    ship a.log
    has_lines 10
}

test_a_rotated_file_that_is_gzipped_is_the_same_content() {
    lines 1 50000 >a.log
    ship a.log
    lines 50001 50010 >>a.log
    mv a.log a.log.1
    gzip -k a.log.1
    head -c 3000 a.log.1.gz >part && mv part a.log.1.gz
    ship .
    gzip -f a.log.1
    ship .
    mkdir archive
    mv a.log.1.gz archive/march.gz
    touch archive/march.gz
    ship .
    has_lines 50010
}

test_a_file_and_its_gzip_are_one_log_when_the_log_is_not_made_again() {
    lines 1 10 >a.1.log
    gzip -k a.1.log
    ship .
    has_lines 10
}

test_a_file_that_is_gzipped_while_it_is_open_as_a_log_of_its_own_is_stored_once() {
    mkdir in
    lines 1 10 >in/a.1.log
    follow --db later/logs.db in
    eventually is_open in/a.1.log
    gzip in/a.1.log
    eventually is_open in/a.1.log.gz
    mkdir later
    db=later/logs.db
    eventually has_lines 10
    lines 11 20 >in/a.log
    eventually has_lines 20
    stop
    has_lines 20
}

repoint() {
    lines "$1" $(($1 + 4)) >>current
    lines $(($1 + 5)) $(($1 + 9)) >"targets/$2"
    ln -sfn "targets/$2" current
}

test_a_repointed_link_has_its_old_target_finished_and_the_new_one_read() {
    mkdir targets
    lines 1 10 >targets/first
    ln -s targets/first current
    follow current
    eventually has_lines 10
    between_two_looks repoint 11 second
    eventually has_lines 20
    stop
    repoint 21 third
    ship current
    ship current targets
    has_lines 30
}

run_tests
