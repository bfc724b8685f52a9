"""Verifies JWTs, against a shared secret or an identity provider's published keys."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from typing import Any

import httpx
import jwt

from backstory.errors import Unauthenticated, Unavailable
from backstory.serving.call import DEFAULT_TENANT, Call
from backstory.serving.logs import describe_error

log = logging.getLogger(__name__)

_CLOCK_SKEW_SECONDS = 5
_KEYS_MAX_AGE_SECONDS = 300
# Anyone can send an unknown key id, and must not make us flood the provider.
_KEYS_MIN_AGE_SECONDS = 5
_MAX_ID_BYTES = 256
COLLECTIONS_CLAIM = "backstory_collections"


class KeySet:
    """A JWKS, fetched again when it is old or lacks a key. An outage keeps the keys we have.

    PyJWT's `PyJWKClient` drops its keys when they are old, so an outage of the provider would
    lock everyone out, and every request would then make a blocking fetch of its own.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched_at = -float("inf")
        self._fetching = asyncio.Lock()

    async def find(self, key_id: str | None) -> jwt.PyJWK:
        if key_id not in self._keys or self._age() > _KEYS_MAX_AGE_SECONDS:
            async with self._fetching:
                if self._age() > _KEYS_MIN_AGE_SECONDS:
                    await self._fetch()
        if not self._keys:
            raise Unavailable(
                "JWKS_UNAVAILABLE",
                "the keys that sign tokens can't be fetched; check BACKSTORY_JWT_JWKS_URL",
            )
        if key_id not in self._keys:
            raise jwt.InvalidTokenError("Its key is not among the published ones")
        return self._keys[key_id]

    def _age(self) -> float:
        return time.monotonic() - self._fetched_at

    async def _fetch(self) -> None:
        try:
            async with httpx.AsyncClient(timeout=5) as client:
                published = (await client.get(self._url)).raise_for_status().json()
            keys = jwt.PyJWKSet.from_dict(dict(published)).keys
            # A published symmetric key would let anyone sign.
            self._keys = {key.key_id: key for key in keys if key.key_type != "oct"}
        except (httpx.HTTPError, jwt.PyJWTError, TypeError, ValueError) as failure:
            log.warning("cannot fetch the JWKS", extra={"error": describe_error(failure)})
        self._fetched_at = time.monotonic()


@dataclass(frozen=True)
class Tokens:
    key: str | KeySet = field(repr=False)
    issuer: str
    audience: str
    tenant_claim: str

    async def verify(self, token: str) -> Call:
        key: str | jwt.PyJWK
        try:
            # The key decides the algorithm, never the token.
            if isinstance(self.key, str):
                key, algorithms = self.key, ["HS256", "HS384", "HS512"]
            else:
                key = await self.key.find(jwt.get_unverified_header(token).get("kid"))
                algorithms = [key.algorithm_name]
            claims = jwt.decode(
                token,
                key,
                algorithms,
                options={"require": ["exp", "iss", "aud", "sub"]},
                audience=self.audience,
                issuer=self.issuer,
                leeway=_CLOCK_SKEW_SECONDS,
            )
            tenant = _id(claims, self.tenant_claim) if self.tenant_claim else DEFAULT_TENANT
            return Call(tenant, bound_user=_id(claims, "sub"), collections=_collections(claims))
        except (jwt.PyJWTError, ValueError) as invalid:
            raise Unauthenticated(
                "TOKEN_INVALID", f"the token is refused ({invalid}); get a new one"
            ) from None


def _collections(claims: dict[str, Any]) -> frozenset[str]:
    names = claims.get(COLLECTIONS_CLAIM, [])
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return frozenset(names)
    raise jwt.InvalidTokenError(f'Its "{COLLECTIONS_CLAIM}" claim must be a list of names')


def _id(claims: dict[str, Any], name: str) -> str:
    value = claims.get(name)
    if isinstance(value, str) and value.isprintable() and 0 < len(value.encode()) <= _MAX_ID_BYTES:
        return value
    raise jwt.InvalidTokenError(f'Its "{name}" claim must be text of 1 to {_MAX_ID_BYTES} bytes')
