#!/usr/bin/env bash
# bench/compare takes each runtime's best run, and judges Belay against the best peer.
set -euo pipefail

compare=$(dirname "$0")/compare
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/results" <<'END'
belay 1 pingpong 9000000 messages/s
belay 1 pingpong 50000000 messages/s
erlang 1 pingpong 2900000 messages/s
pekko 1 pingpong 10000000 messages/s
belay 2 idle 300 bytes/actor
belay 2 idle 200 bytes/actor
pekko 2 idle 399 bytes/actor
caf 2 idle 1288 bytes/actor
belay 4 ask 75000 round-trips/s
caf 4 ask 150000 round-trips/s
END

"$compare" --load "$work/results" --svg "$work/chart.svg" | tail -n +3 | diff - <(cat <<'END'
| pingpong | 1 | messages/s | 2.9 M | 10 M | - | 50 M | 5.00× | 5× | yes |
| idle | 2 | bytes/actor | - | 399 | 1288 | 200 | 1.99× | 2× | no |
| ask | 4 | round-trips/s | - | - | 150 k | 75 k | 0.50× | - | - |

Belay is ahead on 2 of 3 rows, and meets 1 of 2 targets.
END
)
grep -qF '>5.0× Pekko<' "$work/chart.svg"

if "$compare" --runs none 2>"$work/stderr"; then exit 1; fi
grep -qF -- '--runs takes a number' "$work/stderr"
