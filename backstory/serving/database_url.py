"""Makes a provider's Postgres URL fit for asyncpg."""

import logging
import re

log = logging.getLogger(__name__)

# Providers put these keys for other drivers in their URLs. asyncpg would send them to Postgres.
_FOREIGN_KEYS = re.compile(
    r"(?<=[?&])(channel_binding|connect_timeout|keepalives\w*|fallback_application_name"
    r"|gssencmode|sslsni|sslcompression|pgbouncer|supa)=[^&]*&?"
)


def without_foreign_keys(url: str) -> str:
    if not (keys := _FOREIGN_KEYS.findall(url)):
        return url
    log.warning("keys of the database URL are ignored", extra={"detail": ", ".join(keys)})
    return _FOREIGN_KEYS.sub("", url).rstrip("?&")
