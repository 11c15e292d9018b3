# Every scheduler reports the whole cluster's gauges, so those alerts take the maximum over them.
groups:
  - name: irisgrid
    rules:
      - alert: IrisgridDown
        expr: absent(irisgrid_up{job="irisgrid"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler answers and reaches both the store and the queue.

      - alert: IrisgridSchedulerDown
        expr: up{job="irisgrid"} == 0 or irisgrid_up{job="irisgrid"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A scheduler does not answer, or cannot reach the store or the queue.

      - alert: IrisgridShardSilent
        expr: max(irisgrid_shards_silent{job="irisgrid"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A shard does not report, and searches wait for it. See `irisgrid status`.

      - alert: IrisgridCopiesMissing
        expr: max(irisgrid_copies_wanted{job="irisgrid"} - irisgrid_copies_held{job="irisgrid"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A shard has fewer copies than were asked for. Each copy needs a node of its own.

      - alert: IrisgridShardBehind
        expr: max(irisgrid_shard_lag{job="irisgrid"}) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A shard is far behind the store, and searches wait for it to catch up.

      - alert: IrisgridStrangersScoreHigh
        expr: max(irisgrid_strangers_too_high{job="irisgrid"}) > 0
        labels: {severity: critical}
        annotations:
          summary: False matches are likelier than is claimed. `irisgrid status` says in whose searches.

      # One caller is refused at 1,000 waiting requests, with the default --queue-limit.
      - alert: IrisgridQueueLong
        expr: max(irisgrid_queue_depth{job="irisgrid"}) > 500
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests arrive faster than they are answered.

      # The count of dead letters stops at about 10,000, and falls when they are cleared.
      - alert: IrisgridDeadLetters
        expr: >-
          max(irisgrid_dead_letters{job="irisgrid"}
            - min_over_time(irisgrid_dead_letters{job="irisgrid"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A request was given up. Its reason is in the Redis stream irisgrid:dead.

      - alert: IrisgridRequestsFailing
        expr: >-
          sum(rate(irisgrid_requests_total{job="irisgrid", outcome!="answered"}[5m]))
            / sum(rate(irisgrid_requests_total{job="irisgrid"}[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the attempts at requests are refused or fail. See the logs.

      - alert: IrisgridSearchesSlow
        expr: >-
          sum(rate(irisgrid_request_seconds_sum{job="irisgrid", kind="identify"}[5m]))
            / sum(rate(irisgrid_request_seconds_count{job="irisgrid", kind="identify"}[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A search takes over 5 s on average, not counting its wait in the queue.
