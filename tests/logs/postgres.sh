#!/usr/bin/env bash
# A real PostgreSQL that refuses, stops and hangs, alone and with a fallback.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"
require psql initdb
postgres_create

# on_insert PLPGSQL [KIND]: makes the tables, and has each new row of `logs` pass through the code.
on_insert() {
    ship --db "$db" /dev/null
    sql "CREATE SEQUENCE visits;
         CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN $1; RETURN NEW; END \$\$;
         CREATE CONSTRAINT TRIGGER t AFTER INSERT ON logs ${2:-} FOR EACH ROW EXECUTE FUNCTION f()"
}

is_asleep() { gives "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'" 1; }

test_columns_have_their_proper_types() {
    use_postgres
    printf '%s\n' '{"time":"2024-03-01T13:00:00.25+01:00","level":"WARNING","msg":"a\tb\\","n":7}' \
        >a.log
    printf 'odd \xff\0 by' >>a.log
    ship --db "$db" a.log
    echo tes >>a.log
    ship --db "$db" a.log
    gives "SELECT time = '2024-03-01 12:00:00.25Z', level, message, fields->'n' FROM logs
           WHERE position = 0" $'t|warn|a\tb\\|7'
    gives 'SELECT raw FROM logs WHERE position > 0' 'odd \xff\x00 bytes'
}

test_a_database_that_cannot_hold_every_text_is_refused() {
    use_postgres
    sql "CREATE DATABASE narrow ENCODING 'LATIN1' TEMPLATE template0"
    exits 3 --db "$(postgres_url narrow)" /dev/null
    said 'its encoding is LATIN1'
}

test_a_database_without_an_encoding_takes_escapes_in_json() {
    use_postgres
    sql "CREATE DATABASE raw ENCODING 'SQL_ASCII' TEMPLATE template0"
    db=$(postgres_url raw)
    printf '%s\n' '{"msg":"paid","who":"Zo\u00eb","all":{"\u00e9":["\ud83d\ude00"]}}' >a.log
    ship --db "$db" a.log
    gives "SELECT fields ->> 'who', fields ->> 'all' FROM logs" 'Zoë|{"é": ["😀"]}'
}

test_a_stop_in_mid_insert_keeps_the_batch_and_blames_no_row() {
    use_postgres
    on_insert "IF nextval('visits') = 500 THEN PERFORM pg_sleep(60); END IF"
    lines 1 1000 >a.log
    start --db "$db" a.log
    eventually is_asleep
    postgres_stop
    eventually said db.outage
    postgres_start
    ends 0
    has_lines 1000
}

test_a_refused_row_is_set_aside_with_its_cause_and_the_rest_stored_once() {
    use_postgres
    ship --db "$db" /dev/null
    sql "ALTER TABLE logs ADD CONSTRAINT picky CHECK (message NOT IN ('line 3', 'line 4321'))"
    lines 1 5000 >a.log
    exits 1 --db "$db" a.log
    gives 'SELECT count(*), count(DISTINCT raw) FROM logs' '4998|4998'
    gives "SELECT substr(raw, 29) FROM rejects WHERE cause LIKE '%picky%23514%'" $'line 3\nline 4321'
}

test_failover_does_not_wait_on_a_database_that_hangs() {
    use_postgres
    lines 1 10 >a.log
    kill -STOP "$(postgres_pid)"
    follow --retry-for 1 --db "$db" --db spare.db a.log
    db=spare.db eventually has_lines 10
    kill -CONT "$(postgres_pid)"
    eventually has_lines 10
    stop
}

test_the_first_database_gets_what_was_stored_elsewhere_when_it_returns() {
    use_postgres
    mkfifo pipe
    exec 3<>pipe
    follow --db "$db" --db spare.db - <pipe
    lines 1 10 >&3
    eventually has_lines 10
    postgres_stop
    lines 11 20 >&3
    db=spare.db eventually has_rows 10
    postgres_start
    eventually has_lines 20
    lines 21 30 >&3
    eventually has_lines 30
    stop
    db=spare.db has_rows 10
}

test_a_commit_of_unknown_outcome_doubles_nothing() {
    use_postgres
    on_insert "IF nextval('visits') = 1 THEN PERFORM pg_sleep(1.5); END IF" 'INITIALLY DEFERRED'
    lines 1 10 >a.log
    follow --retry-for 1 --db "$db" --db spare.db a.log
    db=spare.db eventually has_lines 10
    eventually has_lines 10
    lines 11 20 >>a.log
    eventually has_lines 20
    stop
    gives 'SELECT last_value FROM visits' 20
}

test_machines_with_the_same_files_each_store_theirs_once() {
    use_postgres
    lines 1 20000 >a.log
    local machine copies=()
    for machine in east east west west; do
        start --db "$db" --machine $machine a.log
        copies+=("$pid")
    done
    for pid in "${copies[@]}"; do ends 0; done
    gives 'SELECT machine, count(*), count(DISTINCT raw) FROM logs JOIN sources ON source = id
           GROUP BY 1 ORDER BY 1' $'east|20000|20000\nwest|20000|20000'
}

test_a_password_is_never_shown() {
    use_postgres
    sql "CREATE ROLE guarded LOGIN PASSWORD 'right'"
    local url=${db/tester/guarded:s3cret} wrong
    exits 3 --db "$url" /dev/null
    said 'password authentication failed'
    for wrong in "--db=$url" "--db=${url/s3/x@s3}" "--db=${url/s3/x/s3}" "--db=${url/s3/%s3}" \
        "--db=$db&password=s3cret&nonsense" "--db=${url/postgresql/mysql}" "--bd=$url" "$url"; do
        "$program" "$wrong" /dev/null 2>>said && fail "it took $wrong"
    done
    ! grep s3cret said || fail 'it was shown'
    follow --db "$db&password=s3cret" a.log
    eventually said 'waiting for'
    ! grep -q s3cret "/proc/$pid/cmdline" || fail 'ps shows it'
    stop
}

run_tests
