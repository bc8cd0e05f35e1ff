#!/usr/bin/env bash
# Values that depend on more than one record, across chunks and runs: years, the repeated hour, and
# a container's cut lines. Also the warnings about values that are stored as NULL.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"

cri='2024-03-09T14:05:07.1Z'

# dated FIRST STEP COUNT FORMAT: lines whose message is their own time in seconds since 1970.
dated() {
    seq -f @%.0f "$1" "$2" $(($1 + $2 * ($3 - 1))) | date -f - "+$4 web app[7]: %s"
}

all_times_are_right() {
    gives "SELECT count(*), sum(strftime('%s', time) = message) FROM logs" "$1|$1"
}

test_a_file_of_several_years_and_many_chunks_gets_each_year() {
    dated 1600000000 2000 50000 '%b %e %T' >a.log
    { head -n 30000 a.log | gzip && tail -n +30001 a.log | gzip; } >b.gz
    touch -d @1700000000 a.log b.gz
    for file in a.log b.gz; do
        ship --quiet --db $file.db $file
        db=$file.db all_times_are_right 50000
        same "$(cat said)" ''
    done
}

test_a_stream_of_several_years_gets_a_warning() {
    dated $((EPOCHSECONDS - 100000000)) 2000 50000 '%b %e %T' | ship -
    said 'have no year'
}

test_a_busy_log_gets_both_passes_of_the_repeated_hour() {
    TZ=Europe/Berlin dated 1729985400 1 10800 "%F %T $(printf %0200d 0)" |
        sed 's/ web / /' >a.log
    ship --timezone Europe/Berlin a.log
    all_times_are_right 10800
}

test_a_value_that_cannot_be_known_is_null_with_one_warning() {
    printf '%s\n' '2024-10-27 02:30:00 x' '2024-03-09 14:05:07 CST x' '2024-03-09 14:05:08 CST x' \
        '{"time":"9.3.2024 14:05"}' '{"level":1}' >a.log
    ship --quiet --timezone Europe/Berlin a.log
    gives 'SELECT count(*), count(time), count(level) FROM logs' '5|0|0'
    same "$(grep -c "warning.*$PWD/a.log at byte" said)" 4
}

test_a_time_format_and_a_record_start_can_be_given() {
    printf '%s\n' '09.03.2024 14:05:07 ERROR query' 'SELECT 1' '09.03.2024 14:05:08 INFO done' >a.log
    ship --time-format '%d.%m.%Y %T' --record-start '^\d\d\.' a.log
    gives 'SELECT substr(time, 1, 19), level, message FROM logs' \
        $'2024-03-09T14:05:07|error|query\nSELECT 1\n2024-03-09T14:05:08|info|done'
    exits 2 --time-format %T a.log
}

test_a_cut_line_is_whole_wherever_a_run_stopped() {
    local line
    for line in 'stdout P a' 'stderr F one' 'stdout P b' 'stderr F two' 'stdout F c' 'stderr F end'; do
        echo "$cri $line" >>a.log
        ship a.log
    done
    ship --db at-once.db a.log
    for db in logs.db at-once.db; do
        db=$db gives 'SELECT message FROM logs ORDER BY position' $'abc\none\ntwo\nend'
        db=$db gives "SELECT count(*) FROM logs WHERE raw LIKE '%one%'" 1
    done
}

test_both_streams_may_be_cut_at_the_end_of_a_chunk() {
    awk -v at="$cri" 'BEGIN {
        piece = sprintf("%3000s", "")
        print at, "stdout P 0"
        for (i = 1; i <= 1000; i++)
            printf "%s stderr P %d%s\n%s stdout F %s;\n%s stdout P %d\n%s stderr F ;\n",
                at, i, piece, at, piece, at, i, at
        print at, "stdout F", piece ";"
    }' >a.log
    ship a.log
    gives "SELECT count(*), sum(message GLOB '[0-9]*;'), sum(message) FROM logs" '2001|2001|1001000.0'
}

test_a_cut_line_that_never_ends_holds_up_nothing() {
    echo "$cri stdout P a" >a.log
    follow a.log
    seq -f "$cri stderr F %.0f" 50000 >>a.log
    eventually has_rows 50001
    stop
}

test_records_that_end_with_a_nul_are_rows() {
    printf '{"short_message":"%s","level":3}\0' $(seq 20000) >gelf.log
    printf '<11>Mar  1 12:00:00 web app: %s\0' 20001 20002 >syslog.log
    ship gelf.log syslog.log
    gives "SELECT count(*), sum(message), sum(fields LIKE '%escaped%') FROM logs WHERE level = 'error'" \
        '20002|200050003|0'
}

run_tests
