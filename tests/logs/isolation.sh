#!/usr/bin/env bash
# A crash or a hang in the parser or the decompressor. The program has faults.c in it.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"

test_a_crash_on_one_record_costs_that_record() {
    { lines 1 300 && echo 'a SEGFAULT' && lines 301 600 && echo 'an ABORT' && lines 601 9000; } >a.log
    printf 'a last SEGFAULT' >>a.log
    exits 1 a.log
    ship a.log
    gives 'SELECT count(*), count(DISTINCT raw) FROM logs' '9000|9000'
    gives "SELECT raw FROM rejects WHERE cause LIKE '%crash.segv%'" $'a SEGFAULT\na last SEGFAULT'
    gives "SELECT raw FROM rejects WHERE cause LIKE '%crash.abort%'" 'an ABORT'
}

test_a_hang_on_one_record_costs_that_record() {
    printf '%s\n' before HANG after >a.log
    exits 1 a.log
    gives 'SELECT raw FROM logs' $'before\nafter'
    gives "SELECT position, raw FROM rejects WHERE cause LIKE '%timeout%'" '7|HANG'
}

test_a_crash_in_decompressing_costs_that_file() {
    lines 11 20 >SEGFAULT
    gzip SEGFAULT
    lines 1 10 | gzip >good.gz
    exits 1 SEGFAULT.gz good.gz
    said 'SEGFAULT.gz: decompressing failed'
    has_lines 10
}

test_killing_the_parsers_process_costs_nothing() {
    lines 1 10 >a.log
    follow a.log
    eventually has_lines 10
    # shellcheck disable=SC2046
    kill -KILL $(pgrep -P "$(pgrep -d, -P "$pid")")
    lines 11 20 >>a.log
    eventually has_lines 20
    stop
}

run_tests
