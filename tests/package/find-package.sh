#!/usr/bin/env bash
# The counter builds against an installed prefix with find_package(), shared and static.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_belay
copy_consumer

cmake -S consumer -B out -DCMAKE_PREFIX_PATH="$prefix"
cmake --build out
expect "linked to" "$(needed out/counter | grep belay)" libbelay.so.0
check_counter out/counter
expect "linked to" "$(needed out/counter-static | grep belay)" ""
check_counter out/counter-static
