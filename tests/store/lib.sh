# shellcheck shell=bash
# What the store's scripts share. `use DATABASE` sets $db to an empty store of that type.
set -euo pipefail

scratch=$(mktemp -d)
chmod 755 "$scratch"
export TMPDIR=$scratch
# shellcheck source=tests/logs/server.sh
source "$(dirname "${BASH_SOURCE[0]}")/../logs/server.sh"
# A sanitizer would turn a crash into an exit with another status.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:handle_segv=0 TSAN_OPTIONS=${TSAN_OPTIONS:-}:handle_segv=0
ulimit -c 0

clean_up() {
    local job
    for job in $(jobs -p); do kill -KILL "$job" 2>/dev/null || true; done
    postgres_remove || true
    rm -rf "$scratch"
}
trap clean_up EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# same WHAT EXPECTED ACTUAL
same() { [[ $2 == "$3" ]] || fail "$1: expected '$2', got '$3'"; }

use() {
    if [[ $1 != postgres ]]; then
        db=$scratch/store$RANDOM.db
        return
    fi
    command -v initdb >/dev/null || exit 77
    [[ -d $server ]] || postgres_create
    use_postgres
}

ledger() { "$BIN/example-ledger" "$db" "$@"; }
store() { "$BIN/belay-store" "$db" "$@"; }
figure() { store status | awk -v name="$1" '$1 == name { print $2 }'; }

# eventually COMMAND...: waits for up to a minute until it succeeds.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never happened: $*"
        sleep 0.05
    done
}
