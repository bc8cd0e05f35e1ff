#!/usr/bin/env bash
# service.sh EXAMPLE-SERVICE CERTIFICATES: it calls `openssl s_server`, and socat stands in for systemd.
# shellcheck source=tests/net/common.sh
source "$(dirname "$0")/common.sh"
certificates=$2

# serve CERTIFICATE: replaces the server, on the same port. What it gets goes to CERTIFICATE.log.
port=0
server=
mkfifo keyboard
exec {keyboard}<>keyboard
serve() {
    if [[ $server ]]; then
        kill "$server"
        wait "$server" || true
    fi
    openssl s_server -accept "127.0.0.1:$port" -cert "$certificates/$1.pem" \
        <&"$keyboard" >>"$1.log" 2>&1 &
    server=$!
    started+=("$server")
    await "$1.log" '^ACCEPT'
    port=$(port_of "$server")
}

# configure COMMAND [LINE]
configure() {
    printf 'server localhost:%s\nca %s\ncommand %s\nevery_ms 20\n%s\n' \
        "$port" "$certificates/ca.pem" "$1" "${2:-}" >settings
}

start socat.log socat -d -d -u UNIX-RECV:notify OPEN:notices,creat,append
await socat.log 'starting data transfer'
notices() { grep -o "$1" notices | wc -l; }

serve good
configure 'echo first'
start service.log env NOTIFY_SOCKET="$PWD/notify" WATCHDOG_USEC=100000 "$1" settings
service=$pid
await notices READY=1
await notices WATCHDOG=1
await good.log '^first$' 3
echo hello >&"$keyboard"
await service.log 'the server says: hello'

for bad in 'wrong:hostname mismatch' 'expired:certificate has expired' 'untrusted:unable to get local issuer'; do
    serve "${bad%%:*}"
    await service.log "net.tls.*${bad#*:}"
    ! grep -q first "${bad%%:*}.log" || fail "a report went to the ${bad%%:*} server"
done
serve renewed
await renewed.log '^first$'

for bad in 'nonsense:keeping the old' 'server no-port:net.invalid' 'ca /no/such/file:No such file'; do
    configure 'echo never' "${bad%%:*}"
    kill -HUP "$service"
    await service.log "${bad#*:}"
    await renewed.log '^first$' $(($(grep -c '^first$' renewed.log) + 2))
done
configure 'echo second'
kill -HUP "$service"
await renewed.log '^second$'
! grep -q never renewed.log || fail "bad settings were used"

kill -TERM "$service"
wait "$service" || fail "status $? after SIGTERM"
await notices STOPPING=1
expect "reloads that were reported" "$(notices RELOADING=1)" 4
expect "times that it was ready" "$(notices READY=1)" 5
