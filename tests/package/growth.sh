#!/usr/bin/env bash
# Programs and libraries work together whichever of them has the longer option structs.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_belay

# A later release: this one with one more field in each struct.
mkdir later
sed -E 's/^\} belay_(rule|strategy|config);/    uint64_t added;\n&/
        /^struct belay_props \{/,/^\};/ s/^\};/    uint64_t added;\n&/' \
    "$prefix/include/belay.h" >later/belay.h
expect "structs grown" "$(grep -c 'uint64_t added;' later/belay.h)" 4
mkdir source
cp -r "$checkout"/{CMakeLists.txt,cmake,include,db,src} source/
cp later/belay.h source/include/
cmake -S source -B out -DCMAKE_BUILD_TYPE=None -DBELAY_LIBRARIES= -DBELAY_INSTALL=OFF \
    -DBELAY_LOGS=OFF -DBELAY_TESTS=OFF
cmake --build out --target belay-so >/dev/null

"$CC" "$checkout/tests/package/growth.c" -o old -I "$prefix/include" -L "$libdir" -lbelay
"$CC" "$checkout/tests/package/growth.c" -o new -DLATER -I later -L out/lib -lbelay

expect "old program, old library" "$(LD_LIBRARY_PATH=$libdir ./old)" replaced
expect "old program, new library" "$(LD_LIBRARY_PATH=out/lib ./old)" replaced
expect "new program, old library" "$(LD_LIBRARY_PATH=$libdir ./new)" replaced
for struct in config props strategy rule; do
    expect "new $struct field, new library" "$(LD_LIBRARY_PATH=out/lib ./new $struct)" replaced
    expect "new $struct field, old library" "$(LD_LIBRARY_PATH=$libdir ./new $struct)" \
        "invalid argument"
done
# A decider's rule can only be refused once it is given. The failure then escalates.
expect "new decider field, new library" "$(LD_LIBRARY_PATH=out/lib ./new decider)" replaced
expect "new decider field, old library" "$(LD_LIBRARY_PATH=$libdir ./new decider)" \
    "the actor or system has stopped"
