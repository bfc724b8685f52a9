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
    # A token must match each of these two that isn't empty.
    audiences: tuple[str, ...]
    parties: tuple[str, ...]
    tenant_claim: str
    collections_claim: str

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
                options={"require": ["exp", "iss", "sub"], "verify_aud": False},
                leeway=_CLOCK_SKEW_SECONDS,
            )
            self._check_purpose(claims)
            user = _id(claims["sub"], "sub")
            return Call(
                self._tenant(claims), bound_user=user, collections=self._collections(claims)
            )
        except (jwt.PyJWTError, ValueError) as invalid:
            raise Unauthenticated(
                "TOKEN_INVALID", f"the token is refused ({invalid}); get a new one"
            ) from None

    def _check_purpose(self, claims: dict[str, Any]) -> None:
        """A mismatch is mostly a mistake in the settings, so the error names the one to look at."""
        for name, setting, accepted in (
            ("iss", "ISSUER", (self.issuer,)),
            ("aud", "AUDIENCE", self.audiences),
            ("azp", "AUTHORIZED_PARTIES", self.parties),
        ):
            value = claims.get(name)
            values = value if name == "aud" and isinstance(value, list) else [value]
            if accepted and not any(one in accepted for one in values):
                found = "missing" if value is None else repr(value)[:_MAX_ID_BYTES]
                raise jwt.InvalidTokenError(
                    f'Its "{name}" is {found}, and must match BACKSTORY_JWT_{setting}'
                )
        # Clerk issues a token while the user still has a step to take, such as a second factor.
        if claims.get("sts") == "pending":
            raise jwt.InvalidTokenError("Its user has not finished signing in")

    def _tenant(self, claims: dict[str, Any]) -> str:
        if not (name := self.tenant_claim):
            return DEFAULT_TENANT
        # Keycloak lists a user's organisations, or maps each one's alias to its attributes. With
        # several there is no telling which is meant.
        match value := _claim(claims, name):
            case [only]:
                value = only
            case dict() if name == "organization" and list(map(type, value.values())) == [dict]:
                (value,) = value
        return _id(str(value) if type(value) is int else value, name)

    def _collections(self, claims: dict[str, Any]) -> frozenset[str]:
        names = _claim(claims, self.collections_claim)
        if names is None:
            return frozenset()
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return frozenset(names)
        raise jwt.InvalidTokenError(f'Its "{self.collections_claim}" claim must be a list of names')


def _claim(claims: Any, path: str) -> Any:
    """Dots lead into nested claims. They may also be part of a name: Auth0's are URLs."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    outer = max((name for name in claims if path.startswith(f"{name}.")), key=len, default=None)
    return None if outer is None else _claim(claims[outer], path.removeprefix(f"{outer}."))


def _id(value: Any, name: str) -> str:
    if isinstance(value, str) and value.isprintable() and 0 < len(value.encode()) <= _MAX_ID_BYTES:
        return value
    raise jwt.InvalidTokenError(f'Its "{name}" claim must be one id, of 1 to {_MAX_ID_BYTES} bytes')
