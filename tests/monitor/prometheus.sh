#!/usr/bin/env bash
# usage: prometheus.sh EXAMPLE-MONITOR RULES
# A real Prometheus scrapes the example, and its rules notice the restart loop and the spent budget.
set -euo pipefail
example=$1 rules=$2

work=$(mktemp -d)
finish() {
    local pid
    for pid in $(jobs -p); do kill "$pid" || true; done
    wait
    rm -rf "$work"
}
trap finish EXIT
cd "$work"

# eventually COMMAND...: retries until it succeeds, for up to a minute.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "never true: $*"
            tail -n 20 ./*.log
            exit 1
        fi
        sleep 0.1
    done
}

holds() {
    curl -sf --noproxy '*' "http://$server/api/v1/query" --data-urlencode "query=$1" |
        grep -q '"value"'
}

"$example" 0 >example.out 2>example.log &
shop=$!
eventually grep -qs '^http://' example.out
target=$(sed 's|http://||; s|/$||' example.out)

cat >prometheus.yml <<END
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: ["$rules"]
scrape_configs:
  - {job_name: shop, static_configs: [{targets: ["$target"]}]}
END
promtool check rules "$rules"
prometheus --config.file=prometheus.yml --storage.tsdb.path=data \
    --web.listen-address=127.0.0.1:0 2>prometheus.log &
eventually grep -qs 'Listening on' prometheus.log
server=$(grep 'Listening on' prometheus.log | grep -oE '127\.0\.0\.1:[0-9]+')

eventually holds 'up == 1'
eventually holds 'rate(belay_restarts_total[1m]) > 0'
eventually holds 'belay_failures_total{kind="gateway.auth"} > 10'
eventually holds 'pages_served_total > 0'
eventually holds 'ALERTS{alertname="BelayRestartLoop"}'
eventually holds 'ALERTS{alertname="BelayBudgetSpent", alertstate="firing"}'
curl -sf --noproxy '*' "http://$target/metrics" | promtool check metrics

kill -TERM "$shop"
wait "$shop"
grep -E '^[0-9]+ x gateway.auth in /shop/checkout/payments/gateway' example.out
