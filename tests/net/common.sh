# shellcheck shell=bash
# What the tests of the example daemons share. Each runs in a folder of its own, and ends the
# processes that it has started.
set -euo pipefail

scratch=$(mktemp -d)
cd "$scratch"
started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

fail() {
    echo "FAILED: $*" >&2
    tail -n 20 ./*.log >&2 || true
    exit 1
}

# expect WHAT ACTUAL EXPECTED
expect() {
    [[ $2 == "$3" ]] || fail "$1: expected '$3', got '$2'"
}

# await FILE PATTERN [COUNT]: waits until that many lines of the file match.
await() {
    local deadline=$((SECONDS + 30))
    until (($(grep -a -c -e "$2" "$1" 2>/dev/null || true) + 0 >= ${3:-1})); do
        ((SECONDS < deadline)) || fail "$1 never had '$2'"
        sleep 0.02
    done
}

# start LOG COMMAND...: starts a process, whose number is then in $pid.
start() {
    "${@:2}" >>"$1" 2>&1 &
    pid=$!
    started+=("$pid")
}

# port_of PID: the TCP port that the process listens on.
port_of() {
    ss -Hltnp | awk -v pid="pid=$1," 'index($0, pid) && !seen++ { sub(/.*:/, "", $4); print $4 }'
}
