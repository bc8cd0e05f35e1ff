#!/usr/bin/env bash
# usage: examples/cluster.sh [PATH-OF-example-cluster]
# Runs a NATS server on loopback, three workers and a host, and kills a worker while it has jobs.
set -euo pipefail

program=${1:-$(dirname "$0")/../build/bin/example-cluster}
server=${NATS_SERVER:-$(PATH=$PATH:/usr/sbin command -v nats-server || true)}
die() {
    echo "cluster.sh: $*" >&2
    exit 1
}
[[ -x $program ]] || die "there is no $program: build it, or give its path"
[[ -x $server ]] || die "nats-server is not installed"

pids=()
trap 'kill -KILL "${pids[@]}" 2>/dev/null || true' EXIT

# start COMMAND...: runs it in the background; $output is a descriptor for what it prints.
start() {
    exec {output}< <(exec "$@" 2>&1)
    pids=($! "${pids[@]}")
}

start "$server" --addr 127.0.0.1 --port -1
url=
while [[ -z $url ]]; do
    read -r -u "$output" line || die "nats-server did not start"
    if [[ $line == *"client connections on "* ]]; then url=nats://${line##* }; fi
done
echo "server on $url"

for _ in 1 2 3; do
    start "$program" worker "$url"
    read -r -u "$output" line
    echo "$line"
done

start "$program" host "$url"
victim=
while read -r -u "$output" line; do
    echo "$line"
    if [[ $line =~ ^worker\ ([0-9]+)\ answers$ && " ${pids[*]} " == *" ${BASH_REMATCH[1]} "* ]]; then
        victim=${victim:-${BASH_REMATCH[1]}}
    elif [[ $line == "200 of "* ]]; then
        kill -KILL "$victim"
        echo "killed worker $victim"
    fi
done
wait "${pids[0]}"
