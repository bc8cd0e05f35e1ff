#!/usr/bin/env bash
# The .deb holds the whole product, and its belay-logs ingests a log.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

command -v dpkg-deb >/dev/null || exit 77
cpack --config "$build/CPackConfig.cmake" -B "$work/out"
dpkg -x out/belay_*.deb root

for file in belay.h belay.hpp libbelay.a libbelay.so.0 belay.pc BelayConfig.cmake libbelay.3 \
    belay-logs.1 reference.md copyright; do
    [[ $(find root/usr -name "$file") ]] || fail "the package lacks $file"
done
[[ $(dpkg -f out/belay_*.deb Depends) == *libsqlite3* ]] || fail "it does not depend on SQLite"

cat >app.log <<'LOG'
2024-03-01T10:00:00Z INFO started
2024-03-01T10:00:01Z ERROR disk full
LOG
root/usr/bin/belay-logs --db logs.db app.log
expect "rows" "$(sqlite3 logs.db 'SELECT raw FROM logs ORDER BY position')" "$(<app.log)"
