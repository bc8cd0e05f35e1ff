# shellcheck shell=bash
# The start of each package test, whose argument is the build folder. It runs in an empty folder.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# expect WHAT ACTUAL EXPECTED
expect() {
    [[ $2 == "$3" ]] || fail "$1: expected '$3', got '$2'"
}

# Installs the build and then moves it, as nothing may depend on the place. Sets $prefix and $libdir.
install_belay() {
    cmake --install "$build" --prefix "$work/first" >/dev/null
    prefix=$work/prefix
    mv "$work/first" "$prefix"
    libdir=$(dirname "$(find "$prefix" -name libbelay.a)")
    export PKG_CONFIG_PATH=$libdir/pkgconfig
}

# Copies a user's project, with the counter as its source, to ./consumer.
copy_consumer() {
    cp -r "$checkout/tests/package/consumer" "$checkout/examples/counter.c" .
    mv counter.c consumer/
}

# check_counter PROGRAM
check_counter() {
    expect "$1 restart" "$("$1" restart | tail -n 1)" 0
    expect "$1 resume" "$("$1" resume | tail -n 1)" 4
}

# needed FILE: the shared libraries that it asks for, one a line.
needed() {
    objdump -p "$1" | awk '$1 == "NEEDED" { print $2 }'
}
