#!/usr/bin/env bash
# How bytes become rows: line ends, encodings, damage, and records of several lines.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"

trace_start=$'2024-03-01 12:00:00,000 ERROR [main] com.shop.Cart: checkout failed
java.lang.IllegalStateException: empty cart
\tat com.shop.Cart.total(Cart.java:41)'
trace_rest=$'\tat com.shop.Cart.checkout(Cart.java:77)
\tat com.shop.Main.main(Main.java:9)'
next_record='2024-03-01 12:00:01,000 INFO [main] com.shop.Cart: recovered'

has_whole_trace() {
    gives 'SELECT raw FROM logs ORDER BY time' "$trace_start"$'\n'"$trace_rest"$'\n'"$next_record" &&
        has_rows 2
}

test_a_row_has_its_offset_and_its_text_without_the_line_end() {
    printf '2024-03-01T12:00:00Z web sshd[42]: hello\r\n\r\nplain text\n' >a.log
    ship a.log
    gives 'SELECT file, position, time, host, app, pid, message, raw FROM logs' \
        "$PWD/a.log|0|2024-03-01T12:00:00.000000Z|web|sshd|42|hello|$(head -n 1 a.log | tr -d '\r')
$PWD/a.log|44|||||plain text|plain text"
}

test_a_last_line_without_newline_is_stored_when_read_once_and_never_split() {
    printf 'one\ntw' >a.log
    ship a.log
    gives 'SELECT raw FROM logs' $'one\ntw'
    printf 'o\nthree' >>a.log
    ship a.log
    printf '\r\n' >>a.log
    ship a.log
    gives 'SELECT position, raw FROM logs' $'0|one\n4|two\n8|three'
}

test_a_last_line_without_newline_is_held_while_followed() {
    printf 'one\ntw' >a.log
    follow a.log
    eventually has_rows 1
    printf 'o\nthr' >>a.log
    eventually gives 'SELECT raw FROM logs' $'one\ntwo'
    mv a.log a.log.1
    eventually gives 'SELECT raw FROM logs' $'one\ntwo\nthr'
    stop
}

test_an_enormous_line_is_rejected_visibly_and_the_next_is_stored() {
    { echo before && head -c 20M /dev/zero | tr '\0' x && printf '\nafter\n'; } >a.log
    exits 1 a.log
    gives 'SELECT position, raw FROM logs' $'0|before\n20971528|after'
    gives 'SELECT position, length(raw), cause FROM rejects' \
        '7|1048576|line longer than 1 MiB; this is its start'
    ship a.log
    has_rows 2
}

test_a_line_that_is_longer_than_a_chunk_is_one_row() {
    { head -c 900K /dev/zero | tr '\0' x && printf '\nafter\n'; } >a.log
    ship a.log
    gives 'SELECT length(raw) FROM logs' $'921600\n5'
}

test_very_short_lines_are_all_stored() {
    seq 50000 >a.log
    ship a.log
    gives 'SELECT count(*), sum(raw) FROM logs' '50000|1250025000'
}

test_a_run_of_nuls_is_skipped_and_counted() {
    { head -c 1000000 /dev/zero && printf 'one\ncut' && head -c 99 /dev/zero && echo two; } >a.log
    ship a.log
    gives 'SELECT position, raw FROM logs' $'1000000|one\n1000004|cut\n1000106|two'
    said '1000099 NULs skipped'
}

test_a_byte_order_mark_gives_the_rows_of_plain_utf8() {
    local text=$'Mar  1 12:00:00 web app[7]: Zoë Ċ ਊ 😀\r\n'"$trace_start"$'\n' encoding
    local query='SELECT time, level, host, app, pid, message, fields, raw FROM logs'
    printf %s "$text" >plain.log
    ship plain.log
    for encoding in UTF-8 UTF-16LE UTF-16BE UTF-32LE UTF-32BE; do
        printf '\xef\xbb\xbf%s' "$text" | iconv -f UTF-8 -t $encoding >a.log
        ship --db $encoding.db a.log
        db=$encoding.db gives "$query" "$(sql "$query")"
    done
}

test_an_encoding_can_be_named() {
    printf 'caf\xe9 \x80\n' >a.log
    printf 'wide\nlines\n' | iconv -t UTF-16BE >b.log
    ship --encoding windows-1252 a.log
    ship --encoding UTF-16BE b.log
    gives 'SELECT position, raw FROM logs' $'0|café €\n0|wide\n10|lines'
}

test_an_invalid_byte_is_stored_so_that_it_can_be_recovered() {
    printf 'caf\xe9 C:\\x41 \0 end\n' >a.log
    ship a.log
    printf '%b\n' "$(sql 'SELECT raw FROM logs')" | cmp - a.log
    said '2 invalid bytes'
}

test_a_file_name_that_is_not_utf8_is_escaped() {
    echo text >$'caf\xe9.log'
    ship .
    gives 'SELECT file FROM logs' "$PWD/caf\\xe9.log"
}

test_stack_traces_that_straddle_batches_are_one_row_each() {
    yes "$trace_start"$'\n'"$trace_rest" | head -n 100000 >a.log || true
    ship a.log
    gives 'SELECT count(*), count(DISTINCT raw), count(DISTINCT position) FROM logs' '20000|1|20000'
}

test_a_stack_trace_that_straddles_a_restart_is_one_row() {
    echo "$trace_start" >a.log
    follow a.log
    eventually has_rows 1
    crash
    gives 'SELECT last FROM sources' 0
    printf '%s\n' "$trace_rest" "$next_record" >>a.log
    ship a.log
    has_whole_trace
}

test_a_stack_trace_that_straddles_a_rotation_is_one_row() {
    echo "$trace_start" >a.log
    follow a.log
    eventually has_rows 1
    mv a.log a.log.1
    head -n 1 <<<"$trace_rest" >a.log
    eventually gives "SELECT count(*) FROM logs WHERE raw LIKE '%:77)'" 1
    stop
    gzip a.log.1
    printf '%s\n' "$(tail -n 1 <<<"$trace_rest")" "$next_record" >>a.log
    ship a.log
    has_whole_trace
}

test_timestamps_around_new_year_get_the_year_nearest_the_modification_time() {
    printf '%s web app: x\n' 'Dec 31 23:59:59' 'Jan  1 00:00:01' >a.log
    touch -d '2020-01-01 00:05' a.log
    ship a.log
    gives 'SELECT substr(time, 1, 10) FROM logs' $'2019-12-31\n2020-01-01'
}

test_timestamps_half_a_year_old_stay_in_one_year_wherever_a_run_resumed() {
    printf '%s web app: x\n' 'Jun 14 12:00:00' 'Jul  5 12:00:00' >a.log
    touch -d '2019-07-05 12:00' a.log
    ship --db resumed.db a.log
    printf '%s web app: x\n' 'Jul  6 12:00:00' 'Jul 27 12:00:00' >>a.log
    touch -d '2020-01-04 12:00' a.log
    for db in resumed.db logs.db; do
        ship --db $db a.log
        gives 'SELECT substr(time, 1, 4), count(*) FROM logs GROUP BY 1' '2019|4'
    done
}

test_a_line_that_breaks_the_named_format_is_rejected() {
    printf '{"msg":"one"}\nnot json\n{"msg":"tw' >a.log
    exits 1 --format json a.log
    said '2 records rejected'
    echo 'o"}' >>a.log
    ship --format json a.log
    gives 'SELECT message FROM logs' $'one\ntwo'
    gives "SELECT position, raw, cause <> '' FROM rejects" '14|not json|1'
}

run_tests
