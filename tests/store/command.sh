#!/usr/bin/env bash
# command.sh sqlite|postgres
# The durable counter, a transfer that crashes its process, and belay-store beside a live program.
# shellcheck source=tests/store/lib.sh
source "$(dirname "$0")/lib.sh"
mode=$1

sql() {
    if [[ $mode == postgres ]]; then psql -qXAt "$db" -c "$1"; else sqlite3 "$db" "$1"; fi
}
[[ $mode == postgres ]] || command -v sqlite3 >/dev/null || exit 77

# refused TEXT COMMAND...: it fails, and says so.
refused() {
    local output
    if output=$("${@:2}" 2>&1); then fail "succeeded: ${*:2}"; fi
    [[ $output == *"$1"* ]] || fail "expected '$1' in: $output"
}

count() { ("$BIN/example-counter" durable "$db" || true) 2>/dev/null; }
is() { [[ $(figure "$1") == "$2" ]]; }

echo "the counter survives SIGKILL, and its fourth increment goes to quarantine"
use "$mode"
same "three runs" "1 2 3" "$(count) $(count) $(count)"
same "the fourth" 3 "$(count)"
same "entities" $'counter\tvisits\t0\t4\tready\t-' "$(store entities counter visits | tail -n +2)"
same "kinds" $'counter\t1\t0\t0\t0\t0\t1' "$(store kinds | tail -n +2 | cut -f 1-7)"
[[ $(store quarantine) == *"state.illegal: threshold reached at 4"* ]] || fail "$(store quarantine)"
refused "no message 999" store resend 999
refused "no such entity is parked" store release counter visits
same "discard" "1 to be discarded" "$(store discard all)"
same "commands" 1 "$(figure commands)"
ledger audit >/dev/null
same "after it" "0 0" "$(figure commands) $(figure quarantined)"

echo "a newer schema is refused untouched"
sql "UPDATE belay_fence SET version = 2"
before=$(sql "SELECT * FROM belay_fence")
refused "schema 2" ledger audit
refused "schema 2" store status
same "the fence" "$before" "$(sql "SELECT * FROM belay_fence")"

echo "a transfer that crashes the process is in quarantine at the third start"
use "$mode"
for start in 1 2; do
    status=0
    ledger transfer 1 200 77 >/dev/null 2>&1 || status=$?
    same "start $start" 139 "$status"
done
ledger transfer 1 200 77 >"$scratch/run" 2>/dev/null
same "done" 199 "$(grep -c ' done$' "$scratch/run")"
same "failed" "77 failed: an actor failed crash.segv" "$(grep failed "$scratch/run")"
store quarantine account | tail -n +2 >"$scratch/quarantine"
same "quarantined" 1 "$(wc -l <"$scratch/quarantine")"
amount=$((16#$(cut -f 8 "$scratch/quarantine" | cut -c 17-18)))
read -r _ total _ expected < <(ledger audit | tail -n 1)
same "the total with the quarantined money" "$expected" $((total + amount))
same "a repeat" "77 failed: an actor failed crash.segv" "$(ledger transfer 77 77 77)"

echo "beside a running program"
use "$mode"
"$BIN/example-ledger" "$db" transfer 1 1000000000 >"$scratch/live" 2>>"$scratch/errors" &
live=$!
lines() { wc -l <"$scratch/live"; }
is_past() { (($(lines) > $1)); }
eventually is_past 500
refused "another process is using this store" ledger audit
(($(store entities account | wc -l) > 100)) || fail "too few entities are listed"
store waiting >/dev/null
eventually is_past $(($(lines) + 100))

if [[ $mode == sqlite ]]; then
    acknowledged=$(lines)
    store backup "$scratch/copy.db"
    refused "exists already" store backup "$scratch/copy.db"
    db=$scratch/copy.db ledger audit >"$scratch/audit"
    same "the copy's total" "total 500000000 of 500000000" "$(tail -n 1 "$scratch/audit")"
    (($(grep -c 'debits 1' "$scratch/audit") >= acknowledged)) || fail "the copy lacks transfers"
else
    echo "a database that has gone back in time acknowledges nothing until it is mended or accepted"
    sql "UPDATE belay_fence SET sequence = sequence - 5"
    eventually grep -q store.rewound "$scratch/errors"
    stalled=$(lines)
    has_tried_again() { (($(grep -c store.rewound "$scratch/errors") > 2)); }
    eventually has_tried_again
    same "acknowledged meanwhile" "$stalled" "$(lines)"
    sql "UPDATE belay_fence SET sequence = sequence + 5"
    eventually is_past $((stalled + 200))
    : >"$scratch/errors"
    sql "UPDATE belay_fence SET sequence = sequence - 5"
    eventually grep -aq store.rewound "$scratch/errors"
    stalled=$(lines)
    store accept >/dev/null
    eventually is_past $((stalled + 200))
    eventually is commands 0

    echo "a process that was frozen and replaced changes nothing"
    kill -STOP "$live"
    ledger audit >"$scratch/audit"
    before=$(sql "SELECT sequence FROM belay_fence")
    kill -CONT "$live"
    eventually grep -q store.deposed "$scratch/errors"
    same "commits" "$before" "$(sql "SELECT sequence FROM belay_fence")"
    same "the total" "total 500000000 of 500000000" "$(tail -n 1 "$scratch/audit")"
fi
kill -KILL "$live"
wait "$live" 2>/dev/null || true
