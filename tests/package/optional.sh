#!/usr/bin/env bash
# Each installed optional library links and runs, shared and static, by pkg-config and by CMake.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_belay
cp -r "$checkout/tests/package/optional" .
names=$(find "$libdir" -name 'libbelay-*.a' -printf '%f\n' | sed 's/^libbelay-//; s/\.a$//')
[[ $names ]] || exit 77

# check PROGRAM LIBRARY: it asks for this optional library, or for none of Belay's, and succeeds.
check() {
    expect "$1 is linked to" "$(needed "$1" | grep -m 1 "^libbelay${2:+-}")" "$2"
    LD_LIBRARY_PATH=$libdir "$1" || fail "$1 failed"
}

cmake -S optional -B out -DCMAKE_PREFIX_PATH="$prefix" -DNAMES="${names//$'\n'/;}"
cmake --build out
for name in $names; do
    check "out/$name" "libbelay-$name.so.0"
    check "out/$name-static" ""
    # shellcheck disable=SC2046 # The flags are separate words.
    "$CC" "optional/$name.c" -o "$name" $(pkg-config --cflags --libs "belay-$name")
    check "./$name" "libbelay-$name.so.0"
done

# Debian has no archives of nats.c and p11-kit, so only Belay's own libraries can be static.
for name in $names; do
    flags=$(pkg-config --cflags --libs --static "belay-$name" | sed -E 's/-l(belay[a-z-]*)/-l:lib\1.a/g')
    # shellcheck disable=SC2086
    "$CC" "optional/$name.c" -o "$name-static" $flags
    check "./$name-static" ""
done
