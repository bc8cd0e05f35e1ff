#!/usr/bin/env bash
# Where lines come from: files, folders, globs, pipes, and which of them are left out.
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

test_excluded_files_and_folders_are_left_out_with_what_is_rotated_from_them() {
    mkdir -p in/private in/web/old
    lines 1 10 >in/a.log
    lines 11 20 >in/web/b.log
    echo no | tee in/debug.log in/debug.log.1 in/private/c.log in/web/old/d.log in/e.tmp >in/web/f.log
    ship --exclude debug.log --exclude private/ --exclude 'web/o*' --exclude '*.tmp' \
        --exclude ./in/web/f.log in 'in/*.log'
    has_lines 20
}

test_from_the_end_passes_over_only_what_was_there_at_first() {
    mkdir in
    { seq 100000 && printf 'Mar  1 12:00:00 web app[7]: li'; } >in/a.log
    seq 5 | gzip >in/a.log.1.gz
    follow --from-end in
    eventually gives 'SELECT count(*) FROM sources WHERE position > 0' 2
    echo 'ne 1' >>in/a.log
    lines 2 10 >in/b.log
    eventually has_lines 10
    stop
    lines 11 20 >>in/a.log
    lines 21 30 >in/c.log
    ship --from-end in
    ship in
    has_lines 30
}

# Runs the tool as a user for whom permissions count, with any further options of setpriv.
unprivileged() {
    local as=()
    ((EUID != 0)) || as=(setpriv --reuid=65534 --regid=65534 --clear-groups "${capabilities[@]}")
    [[ -e tool ]] || { cp "$program" tool && mkdir -m 777 state && chmod 755 .; }
    db=state/logs.db
    "${as[@]}" ./tool --db $db "$@" 2>said
}
capabilities=()

test_a_folder_that_cannot_be_read_is_reported() {
    umask 022
    mkdir -p in/a in/b/deep
    lines 1 10 >in/a/app.log
    echo hidden | tee in/b/app.log >in/b/deep/app.log
    chmod 000 in/b
    local path status
    for path in 'in/*/*.log' 'in/*/app.log' 'in/*/deep/*' in; do
        status=0
        unprivileged "$path" || status=$?
        same $status 1
        said 'in/b: Permission denied'
    done
    chmod 755 in/b
    has_lines 10
}

test_the_capability_of_the_service_opens_closed_folders() {
    capabilities=(--inh-caps=+dac_read_search --ambient-caps=+dac_read_search)
    ((EUID == 0)) && setpriv --reuid=65534 "${capabilities[@]}" true 2>/dev/null || return 0
    mkdir -m 700 in
    seq 100 >in/a.log
    unprivileged in
    cp in/a.log in/a-2024-01-31.log
    unprivileged in
    : >in/a.log
    unprivileged in
    has_rows 100
}

run_tests
