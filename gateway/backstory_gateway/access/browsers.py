"""Keeps web pages of other origins from driving a server that asks for no credential."""

import ipaddress
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from backstory.errors import PermissionDenied
from backstory_gateway.settings import GatewaySettings

# The last two are how a container reaches its host. Nobody can register any of them.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


def refuse_foreign_pages(headers: Mapping[str, str], settings: GatewaySettings) -> None:
    # A page can point a name of its own at this machine (DNS rebinding), and then counts as the
    # same origin. Only the Host header gives that away.
    host = headers.get("host", "localhost").lower()
    if not _is_ours(host, settings.allowed_hosts):
        raise PermissionDenied(
            "HOST_NOT_ALLOWED",
            f"a server without credentials doesn't answer to the name {host!r}; "
            "add it to BACKSTORY_ALLOWED_HOSTS, or set BACKSTORY_API_KEYS",
        )
    origin = headers.get("origin")
    if origin and origin.partition("://")[2] != host and origin not in settings.allowed_origins:
        raise PermissionDenied(
            "ORIGIN_NOT_ALLOWED",
            f"pages from {origin!r} may not call this server; add it to BACKSTORY_ALLOWED_ORIGINS",
        )


@lru_cache(maxsize=64)
def _is_ours(host: str, allowed: tuple[str, ...]) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name not in _LOCAL_NAMES and not {name, host, "*"}.intersection(map(str.lower, allowed)):
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
