"""What the gateway counts. Labels hold routes, agents and reasons: never a user or a tenant."""

from pathlib import Path

from cryptography import x509
from prometheus_client import Counter, Gauge, Histogram

from backstory.errors import InvalidArgument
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
KEY_FAULTS = Gauge(
    "backstory_gateway_api_key_faults", "Lines of the file of API keys that are not in force."
)
CERTIFICATE_EXPIRY = Gauge(
    "backstory_gateway_certificate_expiry_timestamp_seconds",
    "When the certificates that the gateway loaded expire: its `own`, and its peers' `authority`.",
    ["certificate"],
)


def note_certificates(own: Path | None, authority: Path | None) -> None:
    # A chain is as good as its first link to expire, and a bundle of authorities as its last.
    for name, file, choose in (("own", own, min), ("authority", authority, max)):
        if file:
            try:
                certificates = x509.load_pem_x509_certificates(file.read_bytes())
            except ValueError:
                raise InvalidArgument("BAD_SETTING", f"{file} is no certificate in PEM") from None
            expiry = choose(certificate.not_valid_after_utc for certificate in certificates)
            CERTIFICATE_EXPIRY.labels(name).set(expiry.timestamp())
