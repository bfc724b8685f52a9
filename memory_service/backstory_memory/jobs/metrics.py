"""Are the jobs keeping up? The gauges describe the shared queue, so replicas report the same."""

from prometheus_client import Counter, Gauge, Histogram

OUTCOMES = ("done", "retried", "failed", "interrupted", "gone")

RUNS = Counter(
    "backstory_memory_job_runs_total", "Runs of background jobs, by outcome.", ["kind", "outcome"]
)
SECONDS = Histogram(
    "backstory_memory_job_seconds",
    "How long a run of a background job took.",
    ["kind"],
    buckets=(0.01, 0.05, 0.25, 1, 5, 15, 60, 300),
)
CLAIM_FAILURES = Counter("backstory_memory_job_claim_failures_total", "Failed looks for due jobs.")
PENDING = Gauge("backstory_memory_jobs_pending", "Jobs that are waiting or running.", ["kind"])
FAILED = Gauge("backstory_memory_jobs_failed", "Jobs that have used up their attempts.", ["kind"])
LAG = Gauge(
    "backstory_memory_job_lag_seconds", "How long the oldest due job has been waiting.", ["kind"]
)
TOKENS = Counter(
    "backstory_memory_job_tokens_total", "Tokens that jobs have spent on the model.", ["kind"]
)
CAP_REACHED = Counter(
    "backstory_memory_job_cap_reached_total", "Calls that a tenant's cap for the day held back."
)
