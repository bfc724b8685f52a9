"""The inference service's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

from backstory.serving.server import LATENCY_BUCKETS

_PREFIX = "backstory_inference"

QUEUE_WAIT = Histogram(
    f"{_PREFIX}_queue_wait_seconds",
    "How long requests waited for a slot.",
    ["priority"],
    buckets=LATENCY_BUCKETS,
)
FIRST_TOKEN = Histogram(
    f"{_PREFIX}_first_token_seconds",
    "From a request's arrival to its first token.",
    ["priority"],
    buckets=LATENCY_BUCKETS,
)
BETWEEN_TOKENS = Histogram(
    f"{_PREFIX}_between_tokens_seconds", "From one token to the next.", buckets=LATENCY_BUCKETS
)
BATCH_SIZE = Histogram(
    f"{_PREFIX}_batch_size",
    "How many requests shared a step of the model.",
    buckets=(1, 2, 4, 8, 16, 32, 64, 128, 256),
)
TOKENS = Counter(f"{_PREFIX}_tokens", "Tokens of finished requests.", ["kind"])
REFUSALS = Counter(f"{_PREFIX}_refusals", "Requests that were refused or failed.", ["cause"])
# A series that first appears at 1 shows no increase, so those that alerts watch start at 0.
for _cause in (
    *("upstream_refused_key", "upstream_no_credit", "upstream_untrusted", "model_not_served"),
    *("upstream_misconfigured", "upstream_unreachable", "upstream_failed", "upstream_timeout"),
    "upstream_overloaded",
):
    REFUSALS.labels(_cause)
CANCELLATIONS = Counter(f"{_PREFIX}_cancellations", "Requests whose caller left.", ["cause"])
PREEMPTIONS = Counter(f"{_PREFIX}_preemptions", "Requests put back in the queue to make room.")
CACHE_LOOKUPS = Counter(f"{_PREFIX}_prefix_cache_lookups", "Prefix cache lookups.", ["result"])

RUNNING = Gauge(f"{_PREFIX}_running_requests", "Requests that hold a slot.")
WAITING = Gauge(f"{_PREFIX}_waiting_requests", "Requests in the queue.")
KV_TOKENS = Gauge(f"{_PREFIX}_kv_tokens", "Tokens that running requests hold in the KV cache.")
CACHE_BYTES = Gauge(f"{_PREFIX}_prefix_cache_bytes", "Memory that the prefix cache holds.")
THREADS = Gauge(f"{_PREFIX}_threads", "CPU threads that the model is using.")


def priority(background: bool) -> str:
    return "background" if background else "chat"


class Pace:
    """Counts and times the tokens of one answer."""

    def __init__(self, background: bool, arrived_at: float) -> None:
        self.tokens = 0
        self._first = FIRST_TOKEN.labels(priority(background))
        self._last_at = arrived_at

    def token(self, at: float) -> None:
        (BETWEEN_TOKENS if self.tokens else self._first).observe(at - self._last_at)
        self.tokens += 1
        self._last_at = at
