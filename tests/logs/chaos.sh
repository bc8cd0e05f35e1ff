#!/usr/bin/env bash
# Numbered lines are written and rotated while the tool is killed and its database fails.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"
require psql initdb logrotate
postgres_create

seed=${SEED:-$RANDOM}
echo "SEED=$seed"

# Writes until the file `enough` exists, and leaves the number of lines in `written`.
write_and_rotate() {
    local count=0 more mode
    RANDOM=$seed
    for mode in create copytruncate; do
        printf '%s {\n%s\nrotate 200\ncompress\n}\n' "$PWD/in/a.log" $mode >$mode.conf
        chmod 644 $mode.conf
    done
    until [[ -e enough ]]; do
        more=$((RANDOM % 300 + 1))
        lines $((count + 1)) $((count + more)) >>in/a.log
        count=$((count + more))
        case $((RANDOM % 24)) in
        0) logrotate -f -s state create.conf ;;
        1) logrotate -f -s state copytruncate.conf ;;
        esac
        sleep 0.01
    done
    echo $count >written
}

# chaos EVENT ARGUMENT...: kills the tool 50 times, calling EVENT with the number of each round.
chaos() {
    mkdir -m 755 in
    touch in/a.log
    ship "${@:2}" in/a.log
    write_and_rotate &
    local writer=$! round
    RANDOM=$seed
    for round in {1..50}; do
        "$1" "$round"
        sleep "0.$(printf %03d $((RANDOM % 160)))"
        crash
    done
    touch enough
    wait $writer
    compgen -G 'in/a.log.3.gz' >/dev/null || fail 'too little was rotated'
}

with_outages() {
    follow "${databases[@]}" in/a.log
    case $1 in
    10) postgres_stop immediate ;;
    30) postgres_stop fast ;;
    18 | 38) postgres_start ;;
    esac
    # Long enough to fail over, where there is somewhere to go.
    [[ $1 != 1[25] && $1 != 3[25] ]] || sleep 0.4
}

test_every_line_is_stored_once_in_a_postgresql_that_stops_and_starts() {
    use_postgres
    databases=(--db "$db" --db spare.db)
    chaos with_outages "${databases[@]}"
    db=spare.db gives 'SELECT count(*) > 0 FROM logs' 1
    ship "${databases[@]}" in/a.log
    has_lines "$(<written)"
}

with_a_size_limit() {
    prlimit --fsize=$(($1 < 35 ? 2000000 : 200000000)) "$program" --follow in/a.log 2>>said &
    pid=$!
    [[ $1 != 34 ]] || eventually said db.outage
}

test_every_line_is_stored_once_in_a_sqlite_file_that_fills_up() {
    chaos with_a_size_limit
    ship in/a.log
    has_lines "$(<written)"
}

run_tests
