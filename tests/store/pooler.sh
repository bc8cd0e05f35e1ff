#!/usr/bin/env bash
# Through PgBouncer in transaction mode, where all processes share one session of the server, a second
# process is still refused, and one that was killed is still replaced.
# shellcheck source=tests/store/lib.sh
source "$(dirname "$0")/lib.sh"
PATH=$PATH:/usr/sbin
command -v pgbouncer >/dev/null || exit 77
use postgres

pooler=$scratch/pooler
mkdir "$pooler"
((EUID != 0)) || chown nobody "$pooler"
printf '%s\n' '"tester" ""' >"$pooler/users"
printf '%s\n' '[databases]' "pooled = host=$server dbname=postgres" '[pgbouncer]' \
    "unix_socket_dir = $pooler" 'auth_type = trust' "auth_file = $pooler/users" \
    'pool_mode = transaction' 'default_pool_size = 1' >"$pooler/ini"
chmod 644 "$pooler"/{ini,users}
exec_as_owner pgbouncer --quiet "$pooler/ini" &
eventually test -S "$pooler/.s.PGSQL.6432"
db="postgresql://tester@/pooled?host=$pooler&port=6432"

"$BIN/example-ledger" "$db" transfer 1 1000000000 >"$scratch/live" &
live=$!
eventually test -s "$scratch/live"
if ledger audit >/dev/null 2>"$scratch/errors"; then fail "a second process has got in"; fi
grep -q "another process is using this store" "$scratch/errors" || fail "$(<"$scratch/errors")"
kill -KILL "$live"
wait "$live" 2>/dev/null || true
same "the total" "total 500000000 of 500000000" "$(ledger audit | tail -n 1)"
