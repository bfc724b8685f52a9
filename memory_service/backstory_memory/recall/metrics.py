"""What recall reports to Prometheus."""

from prometheus_client import Counter, Gauge, Histogram

from backstory.serving.tracing import TimedStage
from backstory.v1.search_pb2 import PATH_DEGRADED, PATH_FAST, PATH_SLOW

_PREFIX = "backstory_memory"
_SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5)

SECONDS = Histogram(
    f"{_PREFIX}_retrieval_seconds",
    "Time to recall, by path: fast, slow or degraded. Its count is the number of reads.",
    ["path"],
    buckets=_SECONDS,
)
STAGE_SECONDS = Histogram(
    f"{_PREFIX}_retrieval_stage_seconds",
    "Time in each stage of recall: embed (the wait for it), fetch, rank and rerank.",
    ["stage"],
    buckets=_SECONDS,
)
DEGRADED = Counter(
    f"{_PREFIX}_retrieval_degraded_total", "Reads that were marked as degraded.", ["reason"]
)
CACHE_LOOKUPS = Counter(
    f"{_PREFIX}_index_cache_lookups_total",
    "Looks for a user's index: a hit, a hit that was behind and caught up, or a miss.",
    ["result"],
)
CACHE_BYTES = Gauge(f"{_PREFIX}_index_cache_bytes", "Memory held by cached indexes.")
CACHE_USERS = Gauge(f"{_PREFIX}_index_cache_users", "Users whose index is cached.")
BREAKER_STATE = Gauge(
    f"{_PREFIX}_breaker_state", "0 is closed, 1 is probing and 2 is open.", ["dependency"]
)
DUPLICATES = Counter(
    f"{_PREFIX}_duplicate_passages_total", "Near-duplicate passages left out of rankings."
)

PATHS = {
    PATH_FAST: SECONDS.labels("fast"),
    PATH_SLOW: SECONDS.labels("slow"),
    PATH_DEGRADED: SECONDS.labels("degraded"),
}
STAGES = {
    stage: TimedStage(stage, STAGE_SECONDS.labels(stage))
    for stage in ("embed", "fetch", "rank", "rerank")
}
for result in ("hit", "behind", "miss"):
    CACHE_LOOKUPS.labels(result)
