#!/usr/bin/env bash
# Where lines come from: files, folders, globs, pipes and gzip.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"

test_a_second_run_adds_only_what_is_new() {
    lines 1 30000 >a.log
    ship a.log
    ship ./a.log "$PWD/a.log" .
    has_lines 30000
    lines 30001 30010 >>a.log
    ship a.log
    said 'stored 10 rows from 1 file'
    has_lines 30010
}

test_a_folder_is_read_to_any_depth_without_the_database_in_it() {
    mkdir -p deep/er
    lines 1 5 >a.log
    lines 6 10 >deep/er/b.log
    ln -s .. deep/loop
    ln -s a.log same.log
    ship .
    ship . logs.db
    has_lines 10
}

test_a_quoted_glob_finds_files_that_appear_later() {
    lines 1 5 >a.log
    echo other >a.txt
    follow '*.log' 'later/*.log'
    eventually has_lines 5
    mkdir later
    lines 6 10 >b.log
    lines 11 15 >later/c.log
    eventually has_lines 15
    stop
}

test_more_files_than_descriptors_can_be_followed() {
    mkdir in
    lines 1 400 | split -l 1 -a 3 - in/
    ulimit -n 200
    follow in
    eventually has_lines 400
    lines 401 402 >>in/aaa
    lines 403 404 >>in/apj
    eventually has_lines 404
    stop
}

test_a_followed_line_is_stored_within_a_second() {
    lines 1 1 >a.log
    follow a.log
    eventually has_lines 1
    local began=${EPOCHREALTIME/./}
    lines 2 2 >>a.log
    eventually has_lines 2
    ((${EPOCHREALTIME/./} - began < 1000000)) || [[ ${SANITIZED:-} ]] || fail 'it took longer'
    stop
}

test_standard_input_and_pipes_are_read_to_their_end() {
    lines 1 30000 | ship -
    lines 30001 60000 | gzip | ship
    ship <(lines 60001 60005) <(printf %s "$(lines 60006 60010)")
    lines 60011 60020 >a.log
    ship - <a.log
    has_lines 60020
}

test_the_same_text_on_standard_input_is_new_each_time() {
    echo ping | ship -
    echo ping | ship -
    gives 'SELECT file, raw FROM logs' $'-|ping\n-|ping'
}

test_what_was_taken_from_a_pipe_is_stored_before_stopping() {
    mkfifo pipe
    exec 3<>pipe
    printf 'one\nunfinished' >&3
    follow - <pipe
    eventually has_rows 1
    stop
    gives 'SELECT raw FROM logs' $'one\nunfinished'
}

test_gzip_is_read_whatever_its_name_and_members() {
    { lines 1 60000 | gzip && lines 60001 60010 | gzip && head -c 100 /dev/zero; } >a.data
    lines 60011 60020 | gzip >b.gz
    gzip </dev/null >empty.gz
    ship a.data b.gz empty.gz
    ship a.data b.gz empty.gz
    has_lines 60020
}

test_a_bad_file_costs_only_that_file() {
    lines 1 10 >a.log
    printf '\x1f\x8b\x08\x00 not deflate at all' >b.gz
    printf '\xfd7zXZ\0' >c.xz
    lines 11 20 | gzip >d.gz
    exits 1 a.log b.gz c.xz missing.log d.gz
    has_lines 20
    said 'b.gz: damaged gzip'
    said 'c.xz: damaged xz'
    said 'missing.log: No such file'
    said '3 files not read'
}

test_gzip_that_is_cut_short_gives_no_row_until_it_is_whole() {
    lines 1 20000 | gzip >whole
    head -c 20000 whole >a.gz
    exits 1 a.gz
    said 'it ends too early'
    has_rows 0
    cp whole a.gz
    ship a.gz
    has_lines 20000
}

run_tests
