#!/usr/bin/env bash
# With the installed library, ASan and Valgrind report each bug in memory_bugs.c, and nothing else.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

command -v valgrind >/dev/null || { echo "skipped: valgrind is missing" && exit 77; }
install_belay
export LD_LIBRARY_PATH=$libdir
read -ra flags <<<"$(pkg-config --cflags --libs belay)"
"$CC" -gdwarf-4 "$checkout/tests/package/memory_bugs.c" -o plain "${flags[@]}"
"$CC" -g -fsanitize=address "$checkout/tests/package/memory_bugs.c" -o asan "${flags[@]}"

# check REPORT COMMAND...: the command prints REPORT for each bug, and no report without one.
check() {
    local bug
    "${@:2}" 2>said || fail "${*:2}: fails without a bug: $(cat said)"
    if grep -q '^==' said; then
        fail "${*:2}: reports without a bug: $(cat said)"
    fi
    for bug in {0..9}; do
        "${@:2}" "$bug" 2>said || true
        grep -q "$1" said || fail "${*:2}: misses bug $bug"
    done
}

check 'AddressSanitizer: heap-' ./asan shared
check 'AddressSanitizer: heap-' ./asan process
check 'Invalid read' valgrind -q --leak-check=full --exit-on-first-error=yes --error-exitcode=1 ./plain shared
