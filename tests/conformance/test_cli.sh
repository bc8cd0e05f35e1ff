#!/usr/bin/env bash
# belay-replay prints a case's trace under each flag, and names the cause of a bad input.
set -euo pipefail

replay=$1
case=$(dirname "$0")/cases/escalate-restart
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# refuses MESSAGE ARGUMENT...
refuses() {
  local message=$1 status=0
  shift
  "$replay" "$@" >/dev/null 2>"$work/stderr" || status=$?
  if ((status != 1 && status != 2)) || ! grep -qF -- "$message" "$work/stderr"; then
    echo "expected \"$message\", got status $status and: $(cat "$work/stderr")"
    exit 1
  fi
}

# refuses_scenario MESSAGE LINE...
refuses_scenario() {
  printf '%s\n' "${@:2}" >"$work/bad.scn"
  refuses "$1" "$work/bad.scn"
}

"$replay" "$case.scn" | diff - "$case.out"
"$replay" "$case.scn" --seed 0 | diff - "$case.out"
"$replay" --threads 2 "$case.scn" | diff - "$case.out"
"$replay" "$case.scn" --isolate | diff - "$case.out"
sed 's/$/ \r/' "$case.scn" >"$work/windows.scn"
"$replay" "$work/windows.scn" | diff - "$case.out"

refuses 'no scenario is named'
refuses '--seed needs a number' "$case.scn" --seed -1
refuses '--threads needs a number' "$case.scn" --threads
refuses 'exclude each other' "$case.scn" --seed 1 --threads 1
refuses 'No such file' "$work/missing.scn"
refuses 'Is a directory' "$work"
refuses 'needs a seed' "$(dirname "$0")/cases/atomic-notice-order.scn" --threads 2

top='node p - default'
refuses_scenario 'no node is declared' '# nothing'
refuses_scenario 'byte order mark' $'\xef\xbb\xbf'"$top"
refuses_scenario 'line 1: longer than' "node $(printf '%0300d' 0) - default"
refuses_scenario 'line 11: more than 10 nodes' 'node n'{0..10}' - default'
refuses_scenario 'line 2: expected a new name' "$top" "$top"
refuses_scenario 'declared node, found "q"' 'node p q default'
refuses_scenario 'all or default is missing' 'node p -'
refuses_scenario 'escalate, found "retry"' 'node p - one a=retry'
refuses_scenario 'a number, found "x"' 'node p - one max=x'
refuses_scenario 'step before the first send' "$top" 'send p inc'
refuses_scenario 'line 3: expected a message, found "dec"' "$top" step 'send p dec'
refuses_scenario 'line 3: a message is missing' "$top" step 'send p'
refuses_scenario 'the end of the line, found "2"' "$top" step 'send p inc 2'
refuses_scenario 'a child of the receiver' "$top" step 'send p spawn p'
refuses_scenario 'line 3: p.2 has not been spawned' "$top" step 'send p.2 inc'
