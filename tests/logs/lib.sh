# shellcheck shell=bash
# For the scripts that test belay-logs: SCRIPT PROGRAM [TEST...]. Each function named test_* runs in
# an empty folder of its own, and fails at the first command that does.
set -uo pipefail
export LC_ALL=C TZ=UTC

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
program=$(realpath "$1")
chosen=("${@:2}")
scratch=$(realpath "$(mktemp -d)")
chmod 755 "$scratch"
trap 'postgres_remove; rm -rf "$scratch"' EXIT

require() {
    for tool; do
        command -v "$tool" >/dev/null || { echo "skipped: $tool is missing" && exit 77; }
    done
}
require sqlite3 gzip

fail() {
    echo "${FUNCNAME[-3]}: $*" >&2
    return 1
}

# same ACTUAL EXPECTED
same() {
    [[ $1 == "$2" ]] || fail "expected '${2:0:400}', got '${1:0:400}'"
}

# Polls a condition that something outside brings about.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-40}))
    until "$@" 2>/dev/null; do
        if ((SECONDS >= deadline)); then
            "$@" || fail "never true: $*"
            return
        fi
        sleep 0.02
    done
}

# == The tool ==

# exits STATUS ARGUMENT...: runs the tool, with what it says in the file `said`.
exits() {
    local status=0
    "$program" "${@:2}" 2>said || status=$?
    same "$status" "$1"
}

ship() { exits 0 "$@"; }
said() { grep -qF -- "$1" said || fail "it did not say '$1'"; }

start() {
    "$program" "$@" <&0 2>said &
    pid=$!
}

follow() { start --follow "$@"; }

# ends STATUS: waits for the tool that was started.
ends() {
    local status=0
    wait "$pid" 2>/dev/null || status=$?
    same "$status" "$1"
}

stop() {
    kill -TERM "$pid"
    ends 0
}

crash() {
    kill -KILL "$pid"
    ends 137
}

# Does something to the files while the tool cannot look.
between_two_looks() {
    kill -STOP "$pid"
    "$@"
    kill -CONT "$pid"
}

# == Rows ==

# Queries $db, which is a SQLite file or a URL.
db=logs.db
sql() {
    if [[ $db == postgresql:* ]]; then
        psql -qAtX -v ON_ERROR_STOP=1 "$db" -c "$1"
    else
        [[ -s $db ]] && sqlite3 -cmd '.timeout 10000' "$db" "$1"
    fi
}

gives() { same "$(sql "$1")" "$2"; }
has_rows() { gives 'SELECT count(*) FROM logs' "$1"; }

# lines FIRST LAST: numbered syslog lines.
lines() { seq -f 'Mar  1 12:00:00 web app[7]: line %.0f' "$1" "$2"; }

# Lines 1 to N are there, each once, and nothing else is.
has_lines() {
    gives 'SELECT count(*), count(DISTINCT raw), max(CAST(substr(message, 6) AS integer)) FROM logs' \
        "$1|$1|$1" && gives 'SELECT count(*) FROM rejects' 0
}

# shellcheck source=tests/logs/server.sh
source "$here/server.sh"

run_tests() {
    local name status failed=0
    ((${#chosen[@]})) || mapfile -t chosen < <(compgen -A function test_)
    for name in "${chosen[@]}"; do
        mkdir "$scratch/$name"
        (
            set -e
            trap 'jobs -p | xargs -r kill -KILL 2>/dev/null || true' EXIT
            cd "$scratch/$name"
            "$name"
        ) </dev/null
        status=$?
        if ((status == 0)); then
            echo "ok      $name"
        else
            echo "FAILED  $name"
            tail -n 20 "$scratch/$name/said" 2>/dev/null
            failed=1
        fi
    done
    return $failed
}
