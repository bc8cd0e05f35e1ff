#!/usr/bin/env bash
# The counter builds with FetchContent from a git URL, which adds the core and nothing else.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

# A repository of the files as they are now, committed or not.
mkdir origin
tar -C "$checkout" -c CMakeLists.txt cmake include db src apps examples tests | tar -C origin -x --no-same-owner
export GIT_CONFIG_GLOBAL=/dev/null
git -C origin init -q -b main
git -C origin add -A
git -C origin -c user.name=test -c user.email=test@localhost commit -q -m snapshot
copy_consumer

env -u CFLAGS cmake -S consumer -B out -DBELAY_URL="file://$work/origin" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
cmake --build out >/dev/null
check_counter out/counter

expect "built" "$(find out/_deps/belay-build -name 'libbelay*' -printf %f -o -name '*belay-logs*' -print)" \
    libbelay.a
expect "tests" "$(cd out && ctest -N | tail -n 1)" "Total Tests: 0"
expect "build type" "$(grep ^CMAKE_BUILD_TYPE: out/CMakeCache.txt)" CMAKE_BUILD_TYPE:STRING=
expect "flags forced on the parent" \
    "$(grep '"command".*counter\.c' out/compile_commands.json | grep -oE ' -(W|O|D|f|std)[^ ]*')" ""
cmake --install out --prefix installed
[[ ! -e installed ]] || fail "the parent project installs Belay's files"
