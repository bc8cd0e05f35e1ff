#!/usr/bin/env bash
# cluster.sh SCENARIO [ARGUMENT...]: runs a scenario of cluster.py on a PostgreSQL of its own.
# shellcheck source=tests/store/lib.sh
source "$(dirname "$0")/lib.sh"
PATH=$PATH:/usr/sbin
command -v nats-server >/dev/null && command -v python3 >/dev/null || exit 77
use postgres

export -f as_owner exec_as_owner postgres_start postgres_stop
server=$server db=$db python3 -B "$(dirname "$0")/cluster.py" "$@"
