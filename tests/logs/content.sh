#!/usr/bin/env bash
# What is in a file besides plain text: compressed data, binary data, holes and reserved space.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"
require xz zstd bzip2

compressors=(gzip xz zstd bzip2)

test_archives_are_read_whatever_their_names_and_members() {
    local count=0 tool
    mkdir in
    for tool in "${compressors[@]}"; do
        {
            lines $((count + 1)) $((count + 20000)) | $tool -1
            lines $((count + 20001)) $((count + 20010)) | $tool
            head -c 100 /dev/zero
        } >"in/$tool.data"
        $tool </dev/null >"in/$tool.empty"
        count=$((count + 20010))
    done
    ship in
    ship in
    has_lines $count
}

test_a_log_that_is_rotated_into_any_archive_is_finished_from_there() {
    local count=1 tool
    lines 1 1 >a.log
    for tool in "${compressors[@]}"; do
        ship a.log
        lines $((count + 1)) $((count + 10)) >>a.log
        mv a.log a.log.$count
        $tool -q --keep a.log.$count
        rm a.log.$count
        count=$((count + 11))
        lines $count $count >a.log
    done
    ship a.log
    has_lines $count
}

test_a_damaged_archive_gives_no_row_until_it_is_restored() {
    local tool size
    for tool in "${compressors[@]}"; do
        db=$tool.db
        lines 1 20000 | $tool -1 >whole
        size=$(stat -c %s whole)
        cp whole a.log.1
        printf '\x55\xaa' | dd of=a.log.1 bs=1 seek=$((size * 3 / 4)) conv=notrunc status=none
        exits 1 --db "$db" a.log.1
        said "damaged $tool"
        exits 1 --db "$db" - <a.log.1
        head -c $((size - 1)) whole >a.log.1
        exits 1 --db "$db" a.log.1
        said 'it ends too early'
        has_rows 0
        cp whole a.log.1
        ship --db "$db" a.log.1
        has_lines 20000
    done
}

damage_was_reported() { (($(grep -c 'damaged gzip' said) >= $1)); }

test_a_damaged_archive_counts_once_however_often_it_is_tried() {
    mkdir in
    lines 1 2000 | gzip >whole
    head -c -20 whole >in/a.gz
    touch -d '2 hours ago' in/a.gz
    follow in
    eventually damage_was_reported 1
    touch -d '1 hour ago' in/a.gz
    eventually damage_was_reported 2
    mv in/a.gz in/b.gz
    eventually said b.gz
    kill -TERM "$pid"
    ends 1
    said '1 file not read'
}

test_other_bytes_after_an_archive_are_reported_once_and_cost_no_line() {
    { printf 'one\ntwo' | gzip && echo garbage; } >a.gz
    exits 1 a.gz
    said 'other bytes follow the gzip data'
    ship a.gz
    gives 'SELECT raw FROM logs' $'one\ntwo'
}

# field TEXT WIDTH: the text, padded with NULs.
field() { printf %s "$1" && head -c $(($2 - ${#1})) /dev/zero; }

test_binary_files_in_a_folder_make_no_rows() {
    mkdir in
    lines 1 10 >in/syslog
    { printf '\7\0\0\0\n\n\0\0' && field pts/0 32 && field user 32 && field host 312; } >in/wtmp
    gzip <in/wtmp >in/wtmp.1.gz
    lines 1 3000 | gzip | tail -c +20 >in/noise
    cp "$program" in/program
    { printf 'x\nxi' && field pts/0 32 && field host 256; } |
        dd of=in/lastlog bs=1 seek=$((100000000 * 292)) status=none
    ship --quiet in
    same "$(<said)" ''
    has_lines 10
    exits 1 in/wtmp
    said 'a binary file'
}

test_text_with_control_characters_or_damage_is_still_text() {
    printf '8=FIX.4.2\1%s=A\1\n' 35 36 >fix.log
    { lines 1 3000 | gzip | tail -c 3000 | tr -d '\n' && echo && lines 1 100; } >damaged.log
    ship fix.log damaged.log
    has_rows 103
}

test_files_that_may_hold_logs_and_cannot_be_read_are_reported() {
    mkdir in
    lines 1 10 | iconv -t UTF-16LE >in/wide.log
    lines 1 10 >a.log
    tar -czf in/logs.tar.gz a.log
    exits 1 in
    said 'name it with --encoding'
    said 'a tar file cannot be read'
    has_rows 0
}

test_a_file_whose_lines_end_with_cr_is_warned_of() {
    lines 1 10 | tr '\n' '\r' >a.log
    ship a.log
    said 'has CRs and no LF'
}

test_holes_between_lines_cost_no_time() {
    lines 1 10 | dd of=a.log bs=1 seek=50G status=none
    lines 11 20 | dd of=a.log bs=1 seek=100G status=none
    truncate -s 150G a.log
    ship a.log
    ship a.log
    has_lines 20
    gives 'SELECT position FROM logs WHERE message = "line 11"' $((100 << 30))
}

fill() { lines 1 "$1" | head -c "-${2:-0}" | dd of=a.log conv=notrunc status=none; }

test_a_file_that_is_filled_in_place_is_followed() {
    head -c 1M /dev/zero >a.log
    follow --quiet a.log
    fill 100
    eventually has_lines 100
    fill 200 5
    eventually has_lines 199
    fill 300
    eventually has_lines 300
    stop
    fill 400 5
    ship a.log
    fill 400
    truncate -s "$(lines 1 400 | wc -c)" a.log
    mv a.log a.log.1
    ship a.log
    has_lines 400
}

run_tests
