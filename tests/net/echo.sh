#!/usr/bin/env bash
# echo.sh EXAMPLE-ECHO CERTIFICATES: the first server of docs/daemons.md, plain and over TLS.
# shellcheck source=tests/net/common.sh
source "$(dirname "$0")/common.sh"

start plain.log "$1" unix:socket
await plain.log 'listening on unix:socket'
expect "over a Unix socket" "$(printf 'a\nb\n' | socat -t 30 - UNIX-CONNECT:socket)" $'1 a\n2 b'

start tls.log "$1" 0 "$2/good.pem"
await tls.log 'listening on 127.0.0.1:'
server="OPENSSL:localhost:$(port_of "$pid"),cafile=$2/ca.pem"
expect "over TLS" "$(echo a | socat -t 30 - "$server")" '1 a'
kill -INT "$pid"
wait "$pid" || fail "status $? after SIGINT"
