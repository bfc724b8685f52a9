groups:
  - name: backstory
    rules:
      - alert: BackstoryDown
        expr: >-
          (sum by (job) (up{job=~"backstory.*"})
          or 0 * sum by (job) (max_over_time(up{job=~"backstory.*"}[1h]))) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} answers.
      - alert: BackstoryChatsFailing
        # These statuses and codes are no fault of the caller's.
        expr: >-
          (sum(rate(backstory_gateway_http_requests_total{route=~".*/(completions|responses|Chat)",status=~"5.."}[5m])
          or rate(backstory_gateway_rpcs_total{method="Chat",code=~"INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
          or vector(0))
          / sum(rate(backstory_gateway_turns_total[5m])) > 0.2
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 20% of chat turns fail.
      - alert: BackstoryUpstreamFailing
        expr: >-
          sum by (cause) (rate(backstory_inference_refusals_total{cause=~"model_not_served|upstream_(refused_key|no_credit|untrusted|misconfigured|unreachable|failed|timeout|overloaded)"}[5m]))
          / scalar(sum(rate(backstory_inference_rpcs_total[5m]))) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Calls to the model's server fail with {{ $labels.cause }}.
      - alert: BackstoryDatabaseAway
        expr: >-
          max(max_over_time(backstory_memory_breaker_state{dependency="database"}[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The memory service cannot reach Postgres.
      - alert: BackstoryBreakerOpen
        expr: >-
          max by (dependency) (backstory_memory_breaker_state{dependency!="database"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.dependency }} keeps failing, so recall goes without it.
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
      - alert: BackstoryBacklogStuck
        # While an embeddings server is away, its jobs queue themselves again and so never look late.
        expr: >-
          max(backstory_memory_jobs_pending{kind="embed"})
          * (sum(rate(backstory_memory_passages_embedded_total{outcome="done"}[5m])) == bool 0) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Messages wait for their vectors, and none is being embedded.
      - alert: BackstoryJobsUnclaimed
        expr: >-
          sum(rate(backstory_memory_job_claim_failures_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The memory service cannot claim jobs, so none runs.
      - alert: BackstoryJobCapSpent
        # A job that is held back asks again every 15 minutes.
        expr: >-
          sum(increase(backstory_memory_job_cap_reached_total[20m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A tenant's jobs have spent their tokens for the day, so the model reads no more.
      - alert: BackstoryCertificateExpiring
        expr: >-
          (min by (certificate) (backstory_gateway_certificate_expiry_timestamp_seconds) - time())
          / 86400 < 21
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The gateway's {{ $labels.certificate }} certificate expires within three weeks.
      - alert: BackstoryKeysNotInForce
        expr: >-
          max(backstory_gateway_api_key_faults) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The file of API keys has a mistake; /health names the line.
