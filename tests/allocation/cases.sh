#!/usr/bin/env bash
# cases.sh ALLOCATION-REPLAY RUNS STEP [OPTION...]: sweeps every STEPth conformance case.
set -euo pipefail

failed=0
cases=("$(dirname "$0")"/../conformance/cases/*.scn)
for ((i = 0; i < ${#cases[@]}; i += $3)); do
  # Atomic cases need a seed.
  if (($# > 3)) && grep -q '^atomic' "${cases[i]}"; then continue; fi
  echo -n "${cases[i]##*/}: "
  "$1" "$2" "${cases[i]}" "${@:4}" || failed=1
done
exit $failed
