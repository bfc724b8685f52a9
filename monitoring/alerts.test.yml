# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="backstory-memory"}
        values: 1 0x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BackstoryDown}
      - eval_time: 15m
        alertname: BackstoryDown
        exp_alerts:
          - exp_labels: {severity: critical, job: backstory-memory}
            exp_annotations:
              summary: No replica of backstory-memory answers.
  - interval: 1m
    input_series:
      - series: backstory_memory_breaker_state{dependency="database"}
        values: 0 2x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BackstoryDatabaseAway}
      - eval_time: 15m
        alertname: BackstoryDatabaseAway
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The memory service cannot reach Postgres.
  - interval: 1m
    input_series:
      - series: backstory_memory_rpcs_total{code="OK"}
        values: 0+90x20
      - series: backstory_memory_rpcs_total{code="INTERNAL"}
        values: 0+10x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BackstoryCallsFailing}
      - eval_time: 15m
        alertname: BackstoryCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: More than 2% of memory calls fail.
  - interval: 1m
    input_series:
      - series: backstory_memory_retrieval_degraded_total
        values: 0+10x20
      - series: backstory_memory_retrieval_seconds_count
        values: 0+100x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BackstoryDegraded}
      - eval_time: 15m
        alertname: BackstoryDegraded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than 5% of reads are degraded.
  - interval: 1m
    input_series:
      - series: backstory_memory_rpc_seconds_bucket{method="AssembleContext",le="0.25"}
        values: 0+5x20
      - series: backstory_memory_rpc_seconds_bucket{method="AssembleContext",le="1"}
        values: 0+10x20
      - series: backstory_memory_rpc_seconds_bucket{method="AssembleContext",le="+Inf"}
        values: 0+10x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BackstorySlow}
      - eval_time: 15m
        alertname: BackstorySlow
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: One context in twenty takes more than 250 ms.
  - interval: 1m
    input_series:
      - series: backstory_inference_queue_wait_seconds_bucket{priority="chat",le="2.5"}
        values: 0+1x20
      - series: backstory_inference_queue_wait_seconds_bucket{priority="chat",le="10"}
        values: 0+10x20
      - series: backstory_inference_queue_wait_seconds_bucket{priority="chat",le="+Inf"}
        values: 0+10x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BackstoryModelQueue}
      - eval_time: 15m
        alertname: BackstoryModelQueue
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Chat turns wait for the model; add replicas or slots.
  - interval: 1m
    input_series:
      - series: backstory_memory_job_lag_seconds{kind="facts"}
        values: 700x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BackstoryJobsBehind}
      - eval_time: 15m
        alertname: BackstoryJobsBehind
        exp_alerts:
          - exp_labels: {severity: warning, kind: facts}
            exp_annotations:
              summary: Jobs of the kind facts wait more than ten minutes.
  - interval: 1m
    input_series:
      - series: backstory_memory_jobs_failed{kind="reindex"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 1m, alertname: BackstoryJobsFailed}
      - eval_time: 15m
        alertname: BackstoryJobsFailed
        exp_alerts:
          - exp_labels: {severity: warning, kind: reindex}
            exp_annotations:
              summary: Jobs of the kind reindex gave up; see ListFailedJobs.
