#!/usr/bin/env bash
# The message that ends its process is blamed, after a known number of starts, and no other.
# shellcheck source=tests/store/lib.sh
source "$(dirname "$0")/lib.sh"

run() { "$BIN/test-crasher" "$db" "$1" 2>>"$scratch/errors"; }
blamed() { store quarantine | tail -n +2 | cut -f 3,9 | cut -d : -f 1 | sort -u | xargs; }

# starts HOW [COMMAND...]: how many starts it takes to survive; the command runs between them.
starts() {
    local count
    for ((count = 1; count < 10; count++)); do
        if run "$1" >"$scratch/visits"; then break; fi 2>/dev/null
        "${@:2}"
    done
    echo "$count starts, $(<"$scratch/visits") visits"
}

echo "a signal in a turn; once the fault is mended, the message is sent again and counts once"
use sqlite
same "turn" "3 starts, 20 visits" "$(starts turn)"
same "blamed" "victim crash.segv" "$(blamed)"
store resend all >/dev/null
same "after the repair" "21 0" "$(run nothing) $(figure quarantined)"

echo "a signal in start parks the entity with its mail"
use sqlite
same "start" "3 starts, 20 visits" "$(starts start)"
same "blamed" "" "$(blamed)"
[[ $(store parked) == *$'test\tvictim\t'*"crash.abort"* ]] || fail "$(store parked)"
same "release" "1 to be released" "$(store release test)"
same "after the repair" "21 0" "$(run nothing) $(figure parked)"

echo "without a signal it takes three deaths in the same attempt"
use sqlite
same "exit" "5 starts, 20 visits" "$(starts exit)"
same "blamed" "victim crash.unknown" "$(blamed)"

echo "and so it does when each start finds no trail"
use sqlite
same "no trail" "5 starts, 20 visits" "$(starts turn rm "$db-lock")"
same "blamed" "victim crash.unknown" "$(blamed)"

echo "a crash in a plain actor blames nothing"
use sqlite
for _ in 1 2 3 4 5 6; do ! run plain || fail "it has survived"; done 2>/dev/null
same "afterwards" "21 0 0" "$(run nothing) $(figure quarantined) $(figure parked)"
