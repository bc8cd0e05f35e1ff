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
