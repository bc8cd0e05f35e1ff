# For `promtool test rules`: each shipped alert fires when it should, and not before.
rule_files:
  - ../../src/monitor/alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'belay_actors{health="looping", instance="a"}', values: "0 1 0 2x5"}
      - {series: 'belay_actors{health="stuck", instance="a"}', values: "0x3 1x5"}
      - {series: 'belay_budgets_spent_total{instance="a"}', values: "3x3 4x30"}
      - {series: 'belay_refusals_total{instance="a"}', values: "0x3 7x5"}
      - {series: 'belay_actor_restarts_total{actor="/db", instance="a"}', values: "0+2x40"}
      - {series: 'belay_actor_restarts_total{actor="/burst", instance="a"}', values: "0x15 50x25"}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 3m, exp_samples: []}
    alert_rule_test:
      - alertname: BelayRestartLoop
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, health: looping, instance: a}
            exp_annotations: {summary: "Actors in a restart loop on a: 2"}
      - alertname: BelayActorStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, health: stuck, instance: a}
            exp_annotations: {summary: "Actors stuck in a callback on a: 1"}
      - alertname: BelayBudgetSpent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: A supervisor gave up restarting an actor on a}
      - {alertname: BelayBudgetSpent, eval_time: 20m, exp_alerts: []}
      - alertname: BelayMailboxFull
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: A full mailbox refuses messages on a}
      - alertname: BelaySlowRestartLoop
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, actor: /db, instance: a}
            exp_annotations: {summary: Failures of /db keep causing restarts on a}

  - interval: 1m
    input_series:
      - {series: 'belay_actor_mail_wait_seconds{actor="/slow", instance="a"}', values: "0 11x30"}
      - {series: 'belay_actor_mail_wait_seconds{actor="/burst", instance="a"}', values: "0x16 60 60 0x13"}
      - {series: 'belay_workers{instance="a"}', values: "2x30"}
      - {series: 'belay_workers_busy_seconds_total{instance="a"}', values: "0+115x30"}
      - {series: 'belay_workers{instance="b"}', values: "4x30"}
      - {series: 'belay_workers_busy_seconds_total{instance="b"}', values: "0+115x30"}
      - {series: 'belay_breakers{state="closed", instance="a"}', values: "3x30"}
      - {series: 'belay_breakers{state="open", instance="a"}', values: "0x17 1 0 1"}
      - {series: 'belay_breakers{state="half-open", instance="a"}', values: "0x17 0 1 0"}
      - {series: 'belay_net_accept_pauses_total{instance="a"}', values: "0x17 2x10"}
      - {series: 'belay_store_available{instance="a"}', values: "1 0 1x15 0x10"}
      - {series: 'belay_store_commits_total{instance="a"}', values: "0+10x30"}
      - {series: 'belay_store_commit_seconds_total{instance="a"}', values: "0+6x30"}
      - {series: 'belay_store_commits_total{instance="b"}', values: "5x30"}
      - {series: 'belay_store_commit_seconds_total{instance="b"}', values: "9x30"}
      - {series: 'belay_store_backlog_bytes{instance="a"}', values: "9000000x30"}
      - {series: 'belay_store_parked_entities{instance="a"}', values: "0x5 2x25"}
      - {series: 'belay_store_quarantined_messages{instance="a"}', values: "0x5 7x25"}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 3m, exp_samples: []}
    alert_rule_test:
      - alertname: BelayMailWaits
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, actor: /slow, instance: a}
            exp_annotations: {summary: "Mail for /slow waits for over 10 seconds on a"}
      - alertname: BelayWorkersSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The workers have almost no time to spare on a"}
      - alertname: BelayBreakerOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Open circuit breakers on a: 1"}
      - alertname: BelayListenerFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A listener cannot accept more clients on a"}
      - alertname: BelayStoreUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "The store cannot reach its database on a"}
      - alertname: BelayStoreSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Commits take over half a second on a"}
      - alertname: BelayStoreBacklog
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Over 8 MiB wait for the database on a"}
      - alertname: BelayEntitiesParked
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Parked entities on a: 2"}
      - alertname: BelayMessagesQuarantined
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Messages in quarantine on a: 7"}

  # On b, shards pass from one node to another, and a takeover lies far back.
  - interval: 1m
    input_series:
      - {series: 'belay_cluster_unowned_shards{instance="a"}', values: "0x17 85x10"}
      - {series: 'belay_cluster_unowned_shards{instance="b"}', values: "0x19 64 0x5"}
      - {series: 'belay_cluster_takeovers_total{instance="a"}', values: "0x17 43x10"}
      - {series: 'belay_cluster_takeovers_total{instance="b"}', values: "0 43x30"}
    alert_rule_test:
      - alertname: BelayShardsUnowned
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Shards without an owner, as a sees it: 85"}
      - alertname: BelayNodeLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has taken over the shards of a node that was lost"}
