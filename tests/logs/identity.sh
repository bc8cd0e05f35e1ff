#!/usr/bin/env bash
# Logs that say the same thing twice, and logs that are edited. simulation/ has many more histories;
# these show that the real files give the decision the evidence that it needs.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"
require logrotate

report() { printf 'backup begins\nERROR disk is full\n'; }
silent() { same "$(<said)" ''; }

# nights DIRECTIVE...: four nights of one report, with a run before each rotation.
nights() {
    rm -rf in state logs.db*
    mkdir -m 755 in
    printf '%s\n' "$PWD/in/job.log {" 'rotate 9' "$@" '}' >conf
    chmod 644 conf
    for night in 1 2 3 4; do
        report >>in/job.log
        ship --quiet in/job.log
        has_rows $((night * 2))
        [[ $1 == copytruncate ]] || silent
        logrotate -f -s state conf
    done
    ship in
    has_rows 8
}

test_a_report_that_is_the_same_each_night_is_stored_each_night() {
    nights create compress delaycompress
    nights nocreate compress
    nights create
    nights copytruncate compress
}

test_a_report_that_overwrites_itself_is_kept_with_a_warning() {
    report >job.log
    touch -d yesterday job.log
    ship job.log
    report >job.log
    ship job.log
    said 'may be stored twice'
    has_rows 4
}

test_dated_files_that_begin_alike_are_each_stored() {
    local day
    for day in 1 2 3; do
        report | head -n $((day == 2 ? 1 : 2)) >job.log.2024030$day
        touch -d "2024-03-0$day" job.log.2024030$day
        ship --quiet 'job.log*'
    done
    has_rows 5
}

test_an_old_archive_with_the_same_header_is_no_copy() {
    { echo header && lines 11 50; } >a.log
    ship a.log
    { echo header && lines 1 10; } >a.log.9
    touch -d '9 days ago' a.log.9
    ship a.log.9
    has_rows 52
}

test_snapshots_of_a_growing_log_store_nothing_twice() {
    mkdir in
    local day
    for day in 1 2 3; do
        lines $((day * 10 - 9)) $((day * 10)) >>in/dated.log
        seq $((day * 10 - 9)) $((day * 10)) >>in/undated.log
        ship --quiet in
        silent
        cp in/dated.log in/dated.log.2024030$day
        cp in/undated.log in/undated.log.2024030$day
    done
    ship --quiet in
    ship --quiet --db fresh.db in
    silent
    has_rows 60
    db=fresh.db has_rows 60
}

test_a_touch_changes_nothing() {
    lines 1 10 >a.log
    ship a.log
    touch -d tomorrow a.log
    ship --quiet a.log
    silent
    has_lines 10
}

save_with_a_backup() { mv in/a.log in/a.log~ && cat in/a.log~ >in/a.log; }
save_by_renaming() { cat in/a.log >in/a.log.tmp && mv in/a.log.tmp in/a.log; }
save_in_place() { cat in/a.log >kept && cat kept >in/a.log; }

test_a_log_that_an_editor_saves_is_not_read_again() {
    mkdir in
    local count=200 save
    lines 1 $count >in/a.log
    follow --quiet in
    for save in save_with_a_backup save_by_renaming save_in_place; do
        eventually has_lines $count
        between_two_looks $save
        lines $((count + 1)) $((count + 10)) >>in/a.log
        count=$((count + 10))
    done
    eventually has_lines $count
    stop
    silent
    ship --quiet in
    silent
    has_lines $count
}

test_a_program_may_go_on_writing_to_the_file_that_an_editor_replaced() {
    mkdir in
    exec 3>in/a.log
    lines 1 10 >&3
    follow in/a.log
    eventually has_lines 10
    between_two_looks save_by_renaming
    eventually gives 'SELECT inode FROM sources' "$(stat -c %i in/a.log)"
    lines 11 20 >&3
    eventually gives 'SELECT count(*) FROM sources' 2
    lines 21 30 >>in/a.log
    eventually has_lines 30
    stop
}

test_a_log_with_lines_changed_or_trimmed_goes_on_after_its_last_stored_line() {
    local size script
    for size in 20 1000; do
        for script in '10s/line/redacted/' 1d 1,15d '5,8d'; do
            rm -f logs.db*
            lines 1 $size >a.log
            ship a.log
            sed -i "$script" a.log
            lines $((size + 1)) $((size + 10)) >>a.log
            ship --quiet a.log
            silent
            has_lines $((size + 10))
        done
    done
}

test_a_log_that_is_trimmed_in_place_while_followed_goes_on() {
    seq 10000 >a.log
    follow a.log
    eventually has_rows 10000
    tail -n 2000 a.log >kept
    cat kept >a.log
    seq 10001 10010 >>a.log
    eventually gives 'SELECT count(*), count(DISTINCT raw) FROM logs' '10010|10010'
    stop
}

test_an_edit_that_cannot_be_followed_keeps_the_lines_and_warns() {
    lines 1 10 >a.log
    ship a.log
    sed -i '10s/line/redacted/' a.log
    lines 11 20 >>a.log
    exits 1 a.log
    said 'may be stored twice'
    gives 'SELECT count(DISTINCT raw) FROM logs' 21
}

test_two_logs_that_get_the_same_lines_are_both_stored() {
    lines 1 10 | tee syslog >messages
    ship syslog messages
    mv syslog syslog.1
    mv messages messages.1
    gzip syslog.1 messages.1
    lines 11 20 | tee syslog >messages
    ship syslog messages
    gives 'SELECT count(*) FROM logs' 40
}

# == With a fallback ==

all=(--db one/logs.db --db spare.db)
outage_begins() { mv one one.away; }
outage_ends() { mv one.away one && db=one/logs.db; }

test_generations_with_one_header_reach_the_first_database_from_the_outbox() {
    mkdir one
    generation() { { echo 'time,text' && lines "$@"; } >a.log; }
    generation 1 10
    ship "${all[@]}" a.log
    outage_begins
    for n in 1 2 3; do
        mv a.log a.log.1
        generation ${n}1 $((n + 1))0
        "$program" --quiet "${all[@]}" a.log 2>said || said 'a.log.1 may have lines'
    done
    rm a.log.1
    outage_ends
    "$program" --quiet "${all[@]}" a.log 2>said || said 'was emptied or replaced'
    gives 'SELECT count(*), count(DISTINCT raw) FROM logs' '44|41'
}

test_a_batch_that_was_read_under_another_name_is_not_stored_twice() {
    mkdir one in
    lines 1 20000 >in/a.log
    ship "${all[@]}" in
    outage_begins
    lines 20001 20010 >>in/a.log
    gzip <in/a.log >in/other.gz
    rm in/a.log
    ship "${all[@]}" in
    rm in/other.gz
    outage_ends
    ship "${all[@]}" in
    has_lines 20010
    db=spare.db gives 'SELECT count(*) FROM outbox' 0
}

test_a_run_that_begins_on_a_fallback_says_that_rotated_files_must_wait() {
    mkdir one
    lines 1 10 >a.log
    ship "${all[@]}" a.log
    lines 11 20 >>a.log
    mv a.log a.log.1
    lines 21 30 >a.log
    outage_begins
    exits 1 "${all[@]}" a.log
    said 'a.log.1 may have lines that are not stored'
    outage_ends
    ship "${all[@]}" a.log
    has_lines 30
}

test_a_file_that_was_stored_for_another_machine_is_warned_of() {
    lines 1 10 >a.log
    ship --machine web1 a.log
    ship --machine web1.example.org a.log
    said "stored before for the machine 'web1'"
    has_rows 20
}

run_tests
