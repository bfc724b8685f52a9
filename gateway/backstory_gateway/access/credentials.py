"""Turns a bearer credential into a tenant and, for a JWT, the one user that it may name."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, FilePath, HttpUrl, SecretStr, field_validator, model_validator

from backstory.errors import PermissionDenied, Unauthenticated
from backstory.serving.call import Call
from backstory.serving.settings import CommaSeparated, Settings
from backstory_gateway.access.api_keys import ApiKeys
from backstory_gateway.access.audit import AuditLog
from backstory_gateway.access.callers import KeyCall, actor_of
from backstory_gateway.access.tokens import KeySet, Tokens

# Supabase and Clerk let users write these themselves.
_USERS_OWN = ("user_metadata", "unsafe_metadata")


class CredentialSettings(Settings):
    api_keys: SecretStr | None = Field(
        None,
        description="API keys, as `tenant:key,tenant:key`. Each may be followed by "
        "`name=`, `scope=` and `expires=`.",
    )
    api_keys_file: FilePath | None = Field(
        None, description="A file with one such key a line. Changes apply within a second."
    )
    jwt_secret: SecretStr | None = Field(
        None, min_length=32, description="The shared secret that signs JWTs."
    )
    jwt_jwks_url: HttpUrl | None = Field(
        None, description="Where the public keys that sign JWTs are published."
    )
    jwt_issuer: str = Field("", description="The `iss` that a JWT must have.")
    jwt_audience: CommaSeparated = Field(
        (), description="The `aud` that a JWT must have, or several to choose from, with commas."
    )
    jwt_authorized_parties: CommaSeparated = Field(
        (), description="The same for `azp`, the app that a JWT was issued to."
    )
    jwt_tenant_claim: str = Field(
        "",
        description="The claim that names a JWT's tenant, with dots if it is nested. "
        "When empty, the tenant is `default`.",
    )
    jwt_collections_claim: str = Field(
        "backstory_collections", description="The claim that lists the collections it may read."
    )
    mcp_scopes: CommaSeparated = Field(
        (), description="The scopes that MCP clients are told to ask the issuer for, with commas."
    )

    @model_validator(mode="after")
    def _jwt_is_whole(self) -> Self:
        keys = bool(self.jwt_secret) + bool(self.jwt_jwks_url)
        purpose = self.jwt_audience or self.jwt_authorized_parties
        wanted = keys or self.jwt_issuer or purpose or self.jwt_tenant_claim
        if wanted and not (keys == 1 and self.jwt_issuer and purpose):
            raise ValueError(
                "JWTs need BACKSTORY_JWT_ISSUER, BACKSTORY_JWT_AUDIENCE or "
                "BACKSTORY_JWT_AUTHORIZED_PARTIES, and exactly one of BACKSTORY_JWT_SECRET and "
                "BACKSTORY_JWT_JWKS_URL"
            )
        return self

    @field_validator("jwt_tenant_claim", "jwt_collections_claim")
    @classmethod
    def _is_beyond_the_user(cls, path: str) -> str:
        if any(f"{name}." in path for name in _USERS_OWN):
            raise ValueError(
                "users can edit that claim, and so choose their own rights; "
                "name one that only you can set, such as one in app_metadata"
            )
        return path


class Credentials:
    def __init__(self, settings: CredentialSettings, audit: AuditLog) -> None:
        self._audit = audit
        listed = settings.api_keys.get_secret_value() if settings.api_keys else ""
        self.api_keys = ApiKeys(listed, settings.api_keys_file)
        self._tokens: Tokens | None = None
        if key := settings.jwt_secret or settings.jwt_jwks_url:
            self._tokens = Tokens(
                key.get_secret_value() if isinstance(key, SecretStr) else KeySet(str(key)),
                settings.jwt_issuer,
                settings.jwt_audience,
                settings.jwt_authorized_parties,
                settings.jwt_tenant_claim,
                settings.jwt_collections_claim,
            )
        self.required = bool(settings.api_keys or settings.api_keys_file or self._tokens)

    async def authenticate(self, headers: Mapping[str, str | bytes]) -> Call:
        if not self.required:
            return Call()
        scheme, _, credential = str(headers.get("authorization", "")).partition(" ")
        credential = credential.strip()
        if scheme.lower() != "bearer" or not credential:
            raise Unauthenticated(
                "CREDENTIAL_MISSING", "send an API key or a JWT as `Authorization: Bearer ...`"
            )
        grant = self.api_keys.find(credential)
        call = KeyCall(grant.tenant, grant=grant) if grant else Call(tenant="")
        try:
            if grant and grant.has_expired:
                raise Unauthenticated(
                    "CREDENTIAL_EXPIRED",
                    f"this API key expired at {grant.expires}; ask the server's operator for one",
                )
            if grant:
                return call
            if self._tokens and credential.count(".") == 2:
                return await self._tokens.verify(credential)
            raise Unauthenticated(
                "CREDENTIAL_INVALID", "this API key is not known; ask the server's operator for one"
            )
        except Unauthenticated as refusal:
            self._audit.note_refusal(call.tenant, actor_of(call), "SignIn", refusal.reason)
            raise


def permitted_user(call: Call, named: str) -> str:
    """The user that a request is for. A JWT supplies its own, and may name no other."""
    if call.bound_user is None:
        return named
    if named and named != call.bound_user:
        raise PermissionDenied(
            "WRONG_USER",
            "this token is bound to another user; name that one, or use an API key",
            user_id=call.bound_user,
        )
    return call.bound_user
