# Prometheus alert rules for a program that runs libbelay-monitor. Tune the numbers to taste.
groups:
  - name: belay
    rules:
      - alert: BelayRestartLoop
        expr: belay_actors{health="looping"} > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Actors in a restart loop on {{ $labels.instance }}: {{ $value }}"

      # Backoff can slow a loop down below the library's own threshold.
      - alert: BelaySlowRestartLoop
        expr: increase(belay_actor_restarts_total[15m]) > 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Failures of {{ $labels.actor }} keep causing restarts on {{ $labels.instance }}"

      - alert: BelayBudgetSpent
        expr: increase(belay_budgets_spent_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "A supervisor gave up restarting an actor on {{ $labels.instance }}"

      - alert: BelayActorStuck
        expr: belay_actors{health="stuck"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Actors stuck in a callback on {{ $labels.instance }}: {{ $value }}"

      - alert: BelayMailboxFull
        expr: increase(belay_refusals_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A full mailbox refuses messages on {{ $labels.instance }}"
