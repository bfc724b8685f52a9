groups:
  - name: backstory
    rules:
      - alert: BackstoryDown
        expr: >-
          sum by (job) (up{job=~"backstory.*"}) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} answers.
      - alert: BackstoryDatabaseAway
        expr: >-
          max(max_over_time(backstory_memory_breaker_state{dependency="database"}[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The memory service cannot reach Postgres.
      - alert: BackstoryCallsFailing
        expr: >-
          sum(rate(backstory_memory_rpcs_total{code=~"INTERNAL|UNAVAILABLE"}[5m])
          or 0 * rate(backstory_memory_rpcs_total[5m]))
          / sum(rate(backstory_memory_rpcs_total[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 2% of memory calls fail.
      - alert: BackstoryDegraded
        expr: >-
          sum(rate(backstory_memory_retrieval_degraded_total[5m]))
          / sum(rate(backstory_memory_retrieval_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of reads are degraded.
      - alert: BackstorySlow
        expr: >-
          histogram_quantile(0.95,
          sum by (le) (rate(backstory_memory_rpc_seconds_bucket{method="AssembleContext"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One context in twenty takes more than 250 ms.
      - alert: BackstoryModelQueue
        expr: >-
          histogram_quantile(0.95,
          sum by (le) (rate(backstory_inference_queue_wait_seconds_bucket{priority="chat"}[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Chat turns wait for the model; add replicas or slots.
      - alert: BackstoryJobsBehind
        expr: >-
          max by (kind) (backstory_memory_job_lag_seconds) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs of the kind {{ $labels.kind }} wait more than ten minutes.
      - alert: BackstoryJobsFailed
        expr: >-
          max by (kind) (backstory_memory_jobs_failed) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs of the kind {{ $labels.kind }} gave up; see ListFailedJobs.
