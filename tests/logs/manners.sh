#!/usr/bin/env bash
# The command line, what people see, and the demonstration.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"

apps=$here/../../apps/logs

test_help_the_man_page_and_the_manual_name_every_option() {
    "$program" --version | grep -qE '^belay-logs [0-9]+\.[0-9]+\.[0-9]+$'
    local option options
    options=$("$program" --help | grep -oE -- '--[a-z-]+' | sort -u)
    (($(wc -l <<<"$options") >= 13))
    for option in $options; do
        grep -qF -- "${option//-/\\-}" "$apps/belay-logs.1" || fail "the man page lacks $option"
        grep -qF -- "$option" "$here/../../docs/belay-logs.md" || fail "the manual lacks $option"
    done
}

refuses() {
    exits 2 "${@:2}"
    said "$1"
    [[ ! -e logs.db ]] || fail 'it made a database'
}

test_a_mistake_is_named_before_anything_is_touched() {
    refuses 'unknown option --nonsense' --nonsense a.log
    refuses '--db needs a value' a.log --db
    refuses '--format' --format nonsense a.log
    refuses '--pattern' --pattern '(' a.log
    refuses '--timezone' --timezone Mars/Olympus a.log
    refuses '--encoding' --encoding nonsense a.log
    refuses '--retry-for' --retry-for soon a.log
    refuses '--monitor' --monitor 127.0.0.1:99999 a.log
    refuses '. is a folder' --db . a.log
    refuses 'cannot write in nowhere' --db nowhere/logs.db a.log
}

test_a_pattern_and_a_time_zone_reach_the_parser() {
    echo '2024-07-01 12:00:00|ERROR|ada|denied' >a.log
    ship --timezone +02:00 \
        --pattern '^(?<time>[^|]+)\|(?<level>\w+)\|(?<user>\w+)\|(?<message>.*)' a.log
    gives 'SELECT time, level, message, fields FROM logs' \
        '2024-07-01T10:00:00.000000Z|error|denied|{"user":"ada"}'
}

test_quiet_says_nothing_when_all_is_well() {
    lines 1 10 >a.log
    ship --quiet a.log
    same "$(<said)" ''
}

test_a_progress_bar_is_drawn_on_a_terminal_only() {
    lines 1 10 >a.log
    ship a.log
    ! grep -q $'\r' said || fail 'there is a bar in a file'
    script -qfec "echo \$\$ >pid; exec '$program' --follow a.log" /dev/null >said &
    eventually said '####] 100%'
    kill -TERM "$(<pid)"
    wait $!
}

serves() { curl -sS --noproxy '*' "$1metrics" | grep -x "$2" >/dev/null; }

test_the_monitor_serves_the_counters() {
    printf '%s\n' '{"msg":"one"}' two '{"msg":"three"}' >a.log
    follow --format json --monitor 127.0.0.1:0 a.log
    eventually said monitor
    ! grep -q 'this build lacks it' said || return 0
    local url
    url=$(grep -oE 'http://127.0.0.1:[0-9]+/' said)
    eventually serves "$url" 'belay_logs_lines_stored_total 2'
    eventually serves "$url" 'belay_logs_rejects_total 1'
    eventually serves "$url" 'belay_logs_bytes_behind 0'
    kill -TERM "$pid"
    ends 1
}

monitor_url() { grep -oE 'http://127.0.0.1:[0-9]+/' "$1"; }
status_as() { curl -s --noproxy '*' -o /dev/null -w '%{http_code}' -H "Host: $1" "$(monitor_url said)"; }

test_the_monitor_answers_to_the_names_that_it_is_given() {
    follow --monitor 127.0.0.1:0 --monitor-hosts a.example,b.example a.log
    eventually said monitor
    ! grep -q 'this build lacks it' said || return 0
    same "$(status_as b.example) $(status_as c.example)" '200 403'
    stop
}

test_lines_are_stored_while_the_monitor_waits_for_its_address() {
    "$program" --follow --db other.db --monitor 127.0.0.1:0 other.log 2>other &
    local other=$! url
    eventually grep -q monitor other
    ! grep -q 'this build lacks it' other || return 0
    url=$(monitor_url other)
    lines 1 10 >a.log
    exits 3 --monitor "${url:7:-1}" a.log
    follow --monitor "${url:7:-1}" a.log
    eventually has_lines 10
    said 'trying again'
    pid=$other stop
    eventually serves "$url" 'belay_logs_lines_stored_total 10'
    stop
}

test_it_runs_under_an_emulator() {
    local qemu
    qemu=$(command -v "qemu-$(uname -m)") && [[ ! ${SANITIZED:-} ]] || return 0
    lines 1 10 | gzip >a.gz
    "$qemu" "$program" a.gz 2>said
    has_lines 10
}

test_the_demonstration_shows_decisions_and_rows() {
    "$apps/sample/demo" "$program" >said 2>&1
    said file.corrupt
    said db.outage
    said 'Every line that could be read is stored once.'
}

run_tests
