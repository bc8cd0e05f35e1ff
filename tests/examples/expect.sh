#!/usr/bin/env bash
# expect.sh LINE... -- COMMAND...: the command succeeds and prints each line, the last one last.
set -euo pipefail

lines=()
while [[ $1 != -- ]]; do
  lines+=("$1")
  shift
done
shift

output=$("$@")
echo "$output"
for line in "${lines[@]}"; do
  grep -qxF -- "$line" <<<"$output" || { echo "missing: $line"; exit 1; }
done
[[ ${output##*$'\n'} == "${lines[-1]}" ]] || { echo "not last: ${lines[-1]}"; exit 1; }
