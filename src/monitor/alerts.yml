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

      # Actors that stash or hold mail on purpose may need to be left out by their `actor` label.
      - alert: BelayMailWaits
        expr: belay_actor_mail_wait_seconds > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Mail for {{ $labels.actor }} waits for over 10 seconds on {{ $labels.instance }}"

      - alert: BelayWorkersSaturated
        expr: rate(belay_workers_busy_seconds_total[5m]) / belay_workers > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The workers have almost no time to spare on {{ $labels.instance }}"

      # A breaker whose trials fail goes back and forth between open and half open.
      - alert: BelayBreakerOpen
        expr: sum without (state) (belay_breakers{state!="closed"}) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Open circuit breakers on {{ $labels.instance }}: {{ $value }}"

      - alert: BelayListenerFull
        expr: increase(belay_net_accept_pauses_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A listener cannot accept more clients on {{ $labels.instance }}"

      - alert: BelayStoreUnavailable
        expr: belay_store_available == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The store cannot reach its database on {{ $labels.instance }}"

      - alert: BelayStoreSlow
        expr: rate(belay_store_commit_seconds_total[5m]) / rate(belay_store_commits_total[5m]) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Commits take over half a second on {{ $labels.instance }}"

      - alert: BelayStoreBacklog
        expr: belay_store_backlog_bytes > 8 * 1024 * 1024
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Over 8 MiB wait for the database on {{ $labels.instance }}"

      - alert: BelayEntitiesParked
        expr: belay_store_parked_entities > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Parked entities on {{ $labels.instance }}: {{ $value }}"

      - alert: BelayMessagesQuarantined
        expr: belay_store_quarantined_messages > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Messages in quarantine on {{ $labels.instance }}: {{ $value }}"

      - alert: BelayShardsUnowned
        expr: belay_cluster_unowned_shards > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Shards without an owner, as {{ $labels.instance }} sees it: {{ $value }}"

      - alert: BelayNodeLost
        expr: increase(belay_cluster_takeovers_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has taken over the shards of a node that was lost"
