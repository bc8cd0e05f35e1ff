# shellcheck shell=bash
# A real PostgreSQL in $scratch, on a socket there and no port. The benchmark uses it too.

server=${scratch:?}/postgres
PATH=$PATH:$(pg_config --bindir 2>/dev/null)

# PostgreSQL refuses to run as root. This replaces the shell, so a job that it starts has its id.
exec_as_owner() {
    ((EUID == 0)) || exec "$@"
    cd / && exec setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
}

as_owner() { (exec_as_owner "$@"); }

# $postgres_setting may hold a further line for postgresql.conf.
postgres_create() {
    mkdir "$server"
    ((EUID != 0)) || chown nobody "$server"
    as_owner initdb --no-sync --auth=trust --username=tester --encoding=UTF8 "$server/data" >/dev/null
    printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$server'" \
        "${postgres_setting:-}" >>"$server/data/postgresql.conf"
    sed -i '1i local all guarded scram-sha-256' "$server/data/pg_hba.conf"
    postgres_start
}

postgres_start() {
    as_owner pg_ctl status -D "$server/data" >/dev/null ||
        as_owner pg_ctl start -s -D "$server/data" -l "$server/log" >/dev/null
}

# postgres_stop [MODE]
postgres_stop() { as_owner pg_ctl stop -s -D "$server/data" -m "${1:-fast}"; }

postgres_pid() { head -n 1 "$server/data/postmaster.pid"; }

postgres_remove() {
    [[ -e $server/data/postmaster.pid ]] || return 0
    kill -CONT "$(postgres_pid)"
    postgres_stop immediate
}

postgres_url() { echo "postgresql://tester@/$1?host=$server"; }

# Makes $db an empty database.
use_postgres() {
    local name=d$RANDOM$RANDOM
    postgres_start
    psql -qX "$(postgres_url postgres)" -c "CREATE DATABASE $name"
    # shellcheck disable=SC2034
    db=$(postgres_url "$name")
}
