"""What the gateway counts. Labels hold routes, agents and reasons: never a user or a tenant."""

from prometheus_client import Counter, Gauge, Histogram

from backstory.serving.server import LATENCY_BUCKETS

_MODEL_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

HTTP_REQUESTS = Counter(
    "backstory_gateway_http_requests",
    "Finished HTTP requests; status 499 means that the client left.",
    ["route", "status"],
)
HTTP_SECONDS = Histogram(
    "backstory_gateway_http_request_seconds",
    "How long HTTP requests took.",
    ["route"],
    buckets=LATENCY_BUCKETS,
)
REFUSALS = Counter(
    "backstory_gateway_refusals", "HTTP requests that failed, by the error's reason.", ["reason"]
)
TURNS = Counter(
    "backstory_gateway_turns",
    "Chat turns, by outcome: stop, length, tool_calls, cancelled, timeout or error.",
    ["agent", "outcome"],
)
TURNS_ACTIVE = Gauge(
    "backstory_gateway_turns_active", "Chat turns that are running, or storing their answer."
)
TURN_SECONDS = Histogram(
    "backstory_gateway_turn_seconds", "How long chat turns took.", ["agent"], buckets=_MODEL_BUCKETS
)
FIRST_TOKEN_SECONDS = Histogram(
    "backstory_gateway_first_token_seconds",
    "From a chat request to the model's first output.",
    ["agent"],
    buckets=_MODEL_BUCKETS,
)
TOKENS = Counter(
    "backstory_gateway_tokens",
    "Tokens of chat turns, `in` to the model and `out` of it.",
    ["agent", "direction"],
)
