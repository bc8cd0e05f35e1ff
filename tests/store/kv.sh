#!/usr/bin/env bash
# kv.sh sqlite|postgres [KILLS]
# example-kv with --db: its commands, and that no value which a client has seen is lost in a kill.
# shellcheck source=tests/store/lib.sh
source "$(dirname "$0")/lib.sh"
command -v redis-cli >/dev/null || exit 77
use "$1"

start() {
    : >"$scratch/log"
    "$BIN/example-kv" 0 --db "$db" >>"$scratch/log" 2>&1 &
    server_pid=$!
    eventually grep -q '^listening$' "$scratch/log"
    port=$(ss -Hltnp | awk -v pid="pid=$server_pid," 'index($0, pid) { sub(/.*:/, "", $4); print $4 }')
}

crash() {
    kill -KILL "$server_pid"
    wait "$server_pid" 2>/dev/null || true
}

kv() { redis-cli -p "$port" "$@"; }
entities() { store entities key "$1" | tail -n +2 | wc -l; }
is_gone() { (($(entities "$1") == 0)); }

start
same "set" OK "$(kv set a one)"
same "incr" "1 2" "$(kv incr n) $(kv incr n)"
same "incr of text" "ERR value is not an integer or out of range" "$(kv incr a)"
same "a long key" "ERR key is longer than 255 bytes" "$(kv del a "$(printf '%0256d' 0)")"
same "a missing key" "" "$(kv get missing)"
same "del" "OK 1" "$(kv set b two) $(kv del b missing)"
same "expire" "OK 1 0" "$(kv set brief x) $(kv expire brief 1) $(kv expire missing 1)"
same "a set ends an expiry" "OK 1 OK" "$(kv set kept x) $(kv expire kept 1) $(kv set kept y)"
crash
start
eventually is_gone brief
same "after a kill" "one 2   y" "$(kv get a) $(kv get n) $(kv get b) $(kv get brief) $(kv get kept)"
same "stored for keys that are not there" "0 0" "$(entities missing) $(entities b)"

# One client counts up and another reads. Whatever either has seen must still be there.
highest() { grep -hx '[0-9][0-9]*' "$@" | sort -n | tail -n 1; }
has_counted() { [[ -n $(highest "$scratch/writer") ]]; }
for ((round = 0; round < ${2:-8}; round++)); do
    : >"$scratch/writer"
    kv -r -1 incr count >"$scratch/writer" 2>/dev/null &
    writer=$!
    kv -r -1 get count >"$scratch/reader" 2>/dev/null &
    reader=$!
    eventually has_counted
    crash
    wait "$writer" "$reader" || true
    seen=$(highest "$scratch/writer" "$scratch/reader")
    start
    now=$(kv get count)
    ((now == seen || now == seen + 1)) || fail "clients had seen $seen, and it is now $now"
done

kill -TERM "$server_pid"
wait "$server_pid"
same "after a drain" closed "$(figure state)"
