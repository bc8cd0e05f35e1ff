#!/usr/bin/env bash
# The counter builds against an installed prefix with pkg-config, shared and static.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_belay
cp "$checkout/examples/counter.c" .

# shellcheck disable=SC2046 # The flags are separate words.
{
    "$CC" counter.c -o shared $(pkg-config --cflags --libs belay)
    "$CC" counter.c -o static -static $(pkg-config --cflags --libs --static belay)
}
expect "linked to" "$(needed shared | grep belay)" libbelay.so.0
LD_LIBRARY_PATH=$libdir check_counter ./shared
check_counter ./static
