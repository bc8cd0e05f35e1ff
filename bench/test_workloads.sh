#!/usr/bin/env bash
# Each workload runs at a tiny scale, passes its checksum, and prints lines of NAME VALUE UNIT.
set -euo pipefail

bench=$1
shift
for workload in "$@"; do
  for threads in 1 2; do
    output=$("$bench" "$workload" "$threads" --scale 0.01 --once)
    echo "$output"
    if grep -Evq "^$workload(-[^ ]+)? [0-9.]+ [^ ]+$" <<<"$output"; then
      echo "that is not the output of $workload" >&2
      exit 1
    fi
  done
done
