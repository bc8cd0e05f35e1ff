#!/usr/bin/env bash
# kills.sh sqlite|postgres|power-cut [KILLS]
# Kills example-ledger at random moments, and crashes PostgreSQL under it. Every transfer that was
# acknowledged must have happened once, and none twice or by half.
# shellcheck source=tests/store/lib.sh
source "$(dirname "$0")/lib.sh"

mode=$1 kills=${2:-60}
program=$BIN/example-ledger
[[ $mode != power-cut ]] || program=$BIN/test-ledger-power-cut
RANDOM=${SEED:=$SRANDOM}
echo "seed $SEED"

# Half of the kills come at any moment after the start, and half after the first acknowledgement, so
# that a slow machine still makes progress. Each run begins with the lowest transfer that has had no
# answer, and so repeats some that have.
run_and_kill() {
    : >"$scratch/run"
    "$program" "$db" transfer "$next" $((next + 1000000)) >"$scratch/run" 2>>"$scratch/errors" &
    local pid=$!
    ((RANDOM % 2)) || until [[ -s $scratch/run ]]; do
        kill -0 "$pid" || fail "the ledger ended: $(tail -n 3 "$scratch/errors")"
        sleep 0.002
    done
    sleep "$(printf '0.%04d' $((RANDOM % 150)))"
    if [[ $mode == postgres ]] && (($1 % 50 == 25)); then crash_postgres "$pid"; fi
    kill -KILL "$pid"
    wait "$pid" 2>/dev/null || true
    # A power cut may also lose the note of which entity was running.
    if [[ $mode == power-cut ]] && (($1 % 20 == 10)); then rm -f "$db-lock"; fi
    grep ' done$' "$scratch/run" >>"$scratch/acknowledged" || true
    next=$(awk -v n="$next" '$2 == "done" { had[$1] } END { while (n in had) n++; print n }' "$scratch/run")
}

has_more_lines() { (($(wc -l <"$scratch/run") > $1)); }

# The same process has to go on once the server is back.
crash_postgres() {
    eventually has_more_lines 0
    postgres_stop immediate
    local lines
    lines=$(wc -l <"$scratch/run")
    postgres_start
    eventually has_more_lines $((lines + 100))
    crashes=$((crashes + 1))
}

# Prints what is wrong with the books, if anything.
audit() {
    ledger audit >"$scratch/audit"
    awk 'FILENAME ~ /audit$/ && $1 == "total" { if ($2 != $4) print "the total is " $2; next }
         FILENAME ~ /audit$/ { debits[$1] += $3; credits[$1] += $5; next }
         !($1 in debits) { print "transfer " $1 " was acknowledged and is lost" }
         END { for (n in debits) if (debits[n] != 1 || credits[n] != 1)
                   print "transfer " n " has " debits[n] " debits and " credits[n] " credits" }' \
        "$scratch/audit" "$scratch/acknowledged"
}

torment() {
    use "$mode"
    next=1 crashes=0
    : >"$scratch/acknowledged"
    for ((round = 0; round < $1; round++)); do run_and_kill "$round"; done
}

torment "$kills"
((next > 1)) || fail "nothing was acknowledged"
same "faults in the books" "" "$(audit | head)"
same "quarantined" 0 "$(figure quarantined)"
same "waiting" 0 "$(figure waiting)"
echo "$kills kills, $crashes crashes of PostgreSQL, $(sort -u "$scratch/acknowledged" | wc -l)" \
    "transfers acknowledged, $(tail -n 1 "$scratch/audit")"

if [[ $mode == power-cut ]]; then
    # The same test must fail on a disk that only claims to sync.
    ledger() { env -u POWER_CUT_LIES "$BIN/example-ledger" "$db" "$@"; }
    export POWER_CUT_LIES=1
    torment 20
    [[ $(audit) == *"is lost"* ]] || fail "the test does not notice writes that are lost"
fi
