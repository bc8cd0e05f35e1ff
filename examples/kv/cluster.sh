#!/usr/bin/env bash
# cluster.sh [DIRECTORY]: starts PostgreSQL, NATS and three nodes of example-kv on this machine,
# kills one node under load, and shows that no acknowledged write is missing. DIRECTORY has the
# built programs; the default is build/bin. It needs PostgreSQL's programs, nats-server, redis-cli
# and ss.
set -euo pipefail

bin=${1:-build/bin}
PATH=$PATH:/usr/sbin:$(pg_config --bindir 2>/dev/null || true)
for tool in initdb nats-server redis-cli ss; do
    command -v "$tool" >/dev/null || { echo "$tool is missing" >&2 && exit 77; }
done

scratch=$(mktemp -d)
chmod 755 "$scratch"

# PostgreSQL refuses to run as root.
as_owner() {
    if ((EUID == 0)); then
        (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

clean_up() {
    local job
    for job in $(jobs -p); do kill -KILL "$job" || true; done 2>/dev/null
    wait 2>/dev/null
    as_owner pg_ctl stop -s -D "$scratch/pg/data" -m immediate || true
    rm -rf "$scratch"
}
trap clean_up EXIT

eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never happened: $*" >&2 && exit 1; }
        sleep 0.05
    done
}

port_of() { ss -Hltnp | awk -v pid="pid=$1," 'index($0, pid) { sub(/.*:/, "", $4); print $4 }'; }
listens() { [[ -n $(port_of "$1") ]]; }
nodes() { "$bin/belay-store" "$db" nodes; }
is_even() { (($(nodes | awk -v least=$((256 / $1)) '$2 == "live" && $5 >= least' | wc -l) == $1)); }
count() { grep -c '^OK$' "$scratch/acks$1" || true; }
has_written() { (($(count "$1") >= $2)); }

mkdir "$scratch/pg"
((EUID != 0)) || chown nobody "$scratch/pg"
as_owner initdb --no-sync --auth=trust --username=kv "$scratch/pg/data" >/dev/null
as_owner pg_ctl start -s -D "$scratch/pg/data" -l "$scratch/pg/log" \
    -o "-c listen_addresses= -k $scratch/pg"
db="postgresql://kv@/postgres?host=$scratch/pg"

nats-server -a 127.0.0.1 -p -1 2>"$scratch/nats.log" &
eventually listens $!
nats=nats://127.0.0.1:$(port_of $!)

pids=() ports=() clients=()
for node in 0 1 2; do
    "$bin/example-kv" 0 --db "$db" --nats "$nats" >/dev/null &
    pids[node]=$!
done
for node in 0 1 2; do
    eventually listens "${pids[node]}"
    ports[node]=$(port_of "${pids[node]}")
done
eventually is_even 3
nodes

# Each node has a client that writes new keys, of which two in three belong to other nodes. A client
# stops at its first error, so its nth line acknowledges its nth key.
write_keys() {
    local key=0 reply
    exec 3<>"/dev/tcp/127.0.0.1/${ports[$1]}"
    while printf 'SET %s-%d %d\r\n' "$1" $((++key)) "$key" >&3 && read -r reply <&3; do
        [[ $reply == +OK* ]] || break
        echo OK
    done
}
for node in 0 1 2; do
    : >"$scratch/acks$node"
    write_keys "$node" >>"$scratch/acks$node" 2>/dev/null &
    clients[node]=$!
done
for node in 0 1 2; do eventually has_written "$node" 300; done

echo "killing the node with process id ${pids[0]}"
began=${EPOCHREALTIME/[.,]/}
kill -KILL "${pids[0]}"
wait "${pids[0]}" 2>/dev/null || true
eventually is_even 2
echo "its shards had new owners after $(((${EPOCHREALTIME/[.,]/} - began) / 1000)) ms"
nodes
kill "${clients[@]}" 2>/dev/null || true
wait "${clients[@]}" 2>/dev/null || true

for node in 0 1 2; do
    acknowledged=$(count "$node")
    seq -f "GET $node-%.0f" "$acknowledged" | redis-cli -p "${ports[1]}" >"$scratch/read"
    cmp "$scratch/read" <(seq "$acknowledged")
    echo "client $node: all $acknowledged acknowledged writes are there"
done
kill -TERM "${pids[1]}" "${pids[2]}"
wait "${pids[1]}"
wait "${pids[2]}"
