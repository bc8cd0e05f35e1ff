#!/usr/bin/env bash
# Each installed library has a SONAME, defines all that its header declares, and only belay_ names.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_belay

for shared in "$libdir"/libbelay*.so; do
    name=$(basename "$shared" .so)
    expect "SONAME" "$(objdump -p "$shared" | awk '$1 == "SONAME" { print $2 }')" "$name.so.0"

    nm -D --defined-only "$shared" | awk '{ print $3 }' | sort >exported
    nm -g --defined-only "$libdir/$name.a" | awk 'NF == 3 { print $3 }' >global
    expect "foreign names in $name" "$(grep -hv '^belay_' exported global)" ""
    expect "unresolved in $name" "$(ldd -r "$shared" 2>&1 | grep -E 'undefined|not found')" ""

    headers=("$prefix/include/belay/${name#libbelay-}.h")
    [[ $name != libbelay ]] || headers=("$prefix"/include/{belay.h,belay/inspect.h})
    cat "${headers[@]}" | tr '\n' ' ' | grep -oE 'BELAY_API [^#(;]*belay_[a-z0-9_]+\(' |
        grep -oE '[a-z0-9_]+\($' | tr -d '(' | sort >declared
    expect "declared but missing in $name" "$(comm -23 declared exported)" ""
    expect "public but undeclared in $name" "$(comm -13 declared exported | grep -v ^belay__)" ""

    "$CC" -std=c11 -pedantic-errors -fsyntax-only -I "$prefix/include" -x c "${headers[@]}"
    c++ -std=c++17 -pedantic-errors -fsyntax-only -I "$prefix/include" -x c++ "${headers[@]}"
done

expect "what the core needs beyond the C library" \
    "$(needed "$libdir/libbelay.so" | grep -vE '^(libc|libpthread|ld-linux.*)\.so')" ""
