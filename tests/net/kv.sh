#!/usr/bin/env bash
# kv.sh EXAMPLE-KV: Redis's own clients drive it.
# shellcheck source=tests/net/common.sh
source "$(dirname "$0")/common.sh"

start kv.log "$1" 0
await kv.log '^listening$'
port=$(port_of "$pid")

# check EXPECTED WORD...
check() {
    expect "${*:2}" "$(redis-cli -p "$port" "${@:2}")" "$1"
}

check PONG PING
check "a b" ping "a b"
check "" GET missing
check OK SET greeting $'two\r\nlines'
check $'two\r\nlines' get greeting
check 1 INCR counter
check 2 INCR counter
check "ERR value is not an integer or out of range" INCR greeting
check OK SET largest 9223372036854775807
check "ERR value is not an integer or out of range" INCR largest
check 3 DEL counter missing greeting largest counter
check "ERR wrong number of arguments for 'get' command" GET
check "ERR unknown command" FLUSHALL
check 0 EXPIRE missing 1
check OK SET brief 1
check 1 EXPIRE brief 1000
check 2 INCR brief
check 1 EXPIRE brief 0
check "" GET brief
check OK SET brief 1
check 1 EXPIRE brief 1
deadline=$((SECONDS + 30))
while [[ $(redis-cli -p "$port" GET brief) ]]; do
    ((SECONDS < deadline)) || fail "the key never expired"
    sleep 0.1
done

head -c 5000000 /dev/urandom >value
check OK -x SET large <value
cmp value <(redis-cli -p "$port" GET large | head -c -1) || fail "a large value changed"

# A pipeline over many shards, with replies that no shard gives in between.
exec {client}<>"/dev/tcp/127.0.0.1/$port"
for i in {1..2000}; do printf 'SET k%d %d\r\nPING\r\nINCR k%d\r\n' "$i" "$i" "$i"; done >&"$client"
cmp <(head -n 6000 <&"$client") \
    <(for i in {1..2000}; do printf '+OK\r\n+PONG\r\n:%d\r\n' $((i + 1)); done) ||
    fail "replies are out of order"
printf '*1\r\nx1\r\n' >&"$client"
expect "after a bad request" "$(cat <&"$client")" ""

redis-benchmark -p "$port" -t ping,set,get,incr -n 4800 -c 10 -P 16 -q >benchmark.log 2>&1 ||
    fail "redis-benchmark"
expect "results" "$(grep -c 'requests per second' benchmark.log)" 5
check 4800 GET counter:__rand_int__

status=0
"$1" "$port" 2>second.log || status=$?
expect "a second server's status" "$status" 1
await second.log "cannot listen on 127.0.0.1:$port: Address already in use"

exec {client}<>"/dev/tcp/127.0.0.1/$port"
printf 'GET large\r\nPING\r\n' >&"$client"
read -r -N 1 <&"$client"
kill -TERM "$pid"
expect "the end of what a drain delivers" "$(tail -c 7 <&"$client")" $'+PONG\r'
wait "$pid" || fail "status $? after SIGTERM"
