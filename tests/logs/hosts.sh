#!/usr/bin/env bash
# Finding a PostgreSQL server to write to: several hosts, standbys, refused logins and PgBouncer.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"
PATH=$PATH:/usr/sbin
require psql initdb pgbouncer
postgres_create

# Starts PgBouncer in transaction mode, on a socket in $pooler, in front of the database $db.
# The name `good` leads to that database, and `gone` to one that does not exist.
start_pooler() {
    pooler=$(mktemp -d "$scratch/pooler.XXXX")
    ((EUID != 0)) || chown nobody "$pooler"
    printf '"%s" "right"\n' tester stranger >"$pooler/users"
    cat >"$pooler/ini" <<EOF
[databases]
good = host=$server dbname=$(sql 'SELECT current_database()')
gone = host=$server dbname=gone
[pgbouncer]
unix_socket_dir = $pooler
pidfile = $pooler/pid
auth_type = scram-sha-256
auth_file = $pooler/users
pool_mode = transaction
server_login_retry = 1
EOF
    chmod 644 "$pooler"/{ini,users}
    exec_as_owner pgbouncer --quiet "$pooler/ini" &
    eventually test -S "$pooler/.s.PGSQL.6432"
}

# pooler_url USER:PASSWORD DATABASE
pooler_url() { echo "postgresql://$1@/$2?host=$pooler&port=6432"; }

# Leaves a socket in $pooler that takes connections and never answers.
start_silent_host() {
    start_pooler
    kill -STOP $!
}

# gives_up URL TEXT: even under --follow, which waits out any outage.
gives_up() {
    local status=0
    timeout --foreground 30 "$program" --follow --db "$1" /dev/null 2>said || status=$?
    same "$status" 3
    said "$2"
}

has_said() { (($(grep -cF -- "$1" said) >= $2)); }

test_hosts_that_are_silent_or_absent_are_passed_over() {
    use_postgres
    start_silent_host
    local url=${db%%\?*} hosts=$pooler,$PWD,$server
    lines 1 10 >a.log
    ship --db "$url?host=$hosts&port=6432,,&connect_timeout=1" a.log
    lines 11 20 >>a.log
    PGHOST=$hosts PGPORT=6432,5432,5432 ship --retry-for 2 --db "$url" a.log
    lines 21 30 >>a.log
    printf '[logs]\nhost=%s\nport=6432,5432,5432\nconnect_timeout=1\n' "$hosts" >services
    PGSERVICEFILE=services ship --db "$url?service=logs" a.log
    has_lines 30
}

test_a_standby_is_passed_over_for_the_primary() {
    use_postgres
    local primary=$server
    server=$scratch/standby # until this test ends, as it runs in a shell of its own
    trap postgres_remove EXIT
    mkdir "$server"
    ((EUID != 0)) || chown nobody "$server"
    as_owner pg_basebackup -R --no-sync -c fast -h "$primary" -U tester -D "$server/data"
    echo "unix_socket_directories = '$server'" >>"$server/data/postgresql.conf"
    postgres_start
    lines 1 10 >a.log
    ship --db "${db%%\?*}?host=$server,$primary" a.log
    has_lines 10
}

test_a_first_database_that_is_read_only_is_left_alone_until_it_can_be_written() {
    use_postgres
    local name
    name=$(sql 'SELECT current_database()')
    ship --db "$db" /dev/null
    sql "ALTER DATABASE $name SET default_transaction_read_only = on"
    lines 1 10 >a.log
    follow --db "$db" --db spare.db a.log
    db=spare.db eventually has_lines 10
    eventually has_said read-only 5
    same "$(grep -c 'turning to' said)" 1
    db=$(postgres_url postgres) sql "ALTER DATABASE $name RESET ALL"
    eventually has_lines 10
    stop
}

test_a_first_database_that_answers_but_takes_no_rows_is_tried_less_and_less_often() {
    use_postgres
    ship --db "$db" /dev/null
    sql "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER t BEFORE INSERT ON logs EXECUTE FUNCTION f()"
    lines 1 10 >a.log
    local began=${EPOCHREALTIME/./}
    follow --db "$db" --db spare.db a.log
    eventually has_said 'turning to postgresql' 3
    # The three waits are 0.5, 1 and 2 seconds, and load can only make them longer.
    ((${EPOCHREALTIME/./} - began >= 3500000)) || fail 'it went back too soon'
    stop
    db=spare.db has_lines 10
}

test_a_refused_login_ends_the_run() {
    use_postgres
    sql "CREATE ROLE outsider LOGIN; CREATE ROLE barred;
         REVOKE CONNECT ON DATABASE $(sql 'SELECT current_database()') FROM PUBLIC"
    gives_up "${db/tester/outsider}" 'permission denied'
    gives_up "${db/tester/barred}" 'not permitted to log in'
    gives_up "${db/tester/unheard}" 'does not exist'
    gives_up "${db/tester/guarded}" 'no password'
    gives_up "$(postgres_url gone)" 'does not exist'
    gives_up "$db&options=-cnonsense%3D1" 'nonsense'
    gives_up "$db&sslmode=nonsense" 'nonsense'
    gives_up "$db&service=nonsense" 'nonsense'
    gives_up "${db/tester/outsider},$PWD" 'permission denied'
}

test_the_run_ends_when_every_database_refuses() {
    use_postgres
    local status=0
    timeout --foreground 30 "$program" --follow --db "$(postgres_url gone)" \
        --db "${db/tester/unheard}" /dev/null 2>said || status=$?
    same "$status" 3
}

test_too_many_connections_are_an_outage() {
    use_postgres
    sql 'CREATE ROLE limited LOGIN CONNECTION LIMIT 0; GRANT ALL ON SCHEMA public TO limited'
    lines 1 10 >a.log
    start --db "${db/tester/limited}" a.log
    eventually said db.outage
    sql 'ALTER ROLE limited CONNECTION LIMIT -1'
    ends 0
    has_lines 10
}

test_a_login_that_is_refused_through_a_pooler_ends_the_run() {
    use_postgres
    start_pooler
    gives_up "$(pooler_url tester:wrong good)" 'authentication failed'
    gives_up "$(pooler_url unheard:right good)" 'authentication failed'
    gives_up "$(pooler_url tester:right unlisted)" 'no such database'
    gives_up "$(pooler_url tester:right gone)" 'does not exist'
    gives_up "$(pooler_url stranger:right good)" 'does not exist'
}

test_an_outage_behind_a_pooler_is_waited_out() {
    use_postgres
    start_pooler
    lines 1 10 >a.log
    follow --db "$(pooler_url tester:right good)" a.log
    eventually has_lines 10
    postgres_stop
    lines 11 20 >>a.log
    eventually has_said db.outage 2
    postgres_start
    eventually has_lines 20
    stop
}

run_tests
