#!/usr/bin/env bash
# usage: check.sh MODEL.pml
# The model must pass an exhaustive search as it is, and fail with each bug that it lists.
set -euo pipefail

model=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

search() {
    spin -DBUG="$1" -a "$model"
    cc -w -DSAFETY -DNOREDUCE -o pan pan.c
    ./pan -m100000 -w22 >report
}

search 0
if ! grep -q 'errors: 0' report || grep -qi 'not completed\|depth too small' report; then
    cat report
    exit 1
fi
echo "as it is: no error in $(awk '/states, stored/ {print $1}' report) states"

mapfile -t bugs < <(sed -n 's/^ \* BUG \([0-9]*\):.*/\1/p' "$model")
((${#bugs[@]} > 0))
for bug in "${bugs[@]}"; do
    search "$bug"
    if ! grep -m1 '^pan:1: assertion violated' report | sed "s/^pan:1/bug $bug/"; then
        echo "bug $bug was not found"
        exit 1
    fi
done
