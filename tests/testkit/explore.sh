#!/usr/bin/env bash
# explore.sh EXAMPLE-EXPLORE: it finds the planted bug with one fault, the seed replays the same
# report, and the fix holds.
set -euxo pipefail

found=$("$1")
seed=$(sed -n 's/^seed //p' <<<"$found")
[[ $found == *"cents were taken for orders of 1700"*"bug found" ]]
[[ $(grep -c '^fault: ' <<<"$found") == 1 ]]
for _ in 1 2 3; do
  [[ $("$1" --seed "$seed") == "$found" ]]
done
[[ $("$1" --fixed) == "no bug found" ]]
