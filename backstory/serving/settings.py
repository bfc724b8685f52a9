"""Typed settings, read from `BACKSTORY_*` variables."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from backstory.errors import InvalidArgument

PREFIX = "BACKSTORY_"


def _split(value: object) -> object:
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(",") if item.strip())
    return value


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    """A group of settings. Each part of a service declares its own."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as invalid:
            # The value is left out: it may be a secret.
            problems = [
                f"{PREFIX}{str(error['loc'][0]).upper()}: {error['msg']}"
                if error["loc"]
                else error["msg"].removeprefix("Value error, ")
                for error in invalid.errors()
            ]
            raise InvalidArgument("BAD_SETTING", "; ".join(problems)) from None
        except SettingsError as invalid:
            raise InvalidArgument("BAD_SETTING", f"{invalid}; give it as JSON") from None


class ServerSettings(Settings):
    """What every service needs in order to listen, and to reach its peers."""

    host: str = Field("127.0.0.1", description="The address to listen on.")
    grpc_port: int = Field(50051, ge=1, le=65535, description="The gRPC port.")
    http_port: int = Field(8080, ge=1, le=65535, description="The HTTP port.")
    peer_token: SecretStr | None = Field(
        None, description="The secret that the services share. Inner services refuse other callers."
    )
    tls_cert: FilePath | None = Field(None, description="This service's certificate, as PEM.")
    tls_key: FilePath | None = Field(None, description="The certificate's key, as PEM.")
    tls_ca: FilePath | None = Field(
        None, description="The authority that signed the peers' certificates. Turns on TLS to them."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The least severe level that is logged."
    )
    drain_seconds: float = Field(
        30, ge=0, description="How long running calls may take to finish at shutdown."
    )

    @model_validator(mode="after")
    def _certificate_has_its_key(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("set both BACKSTORY_TLS_CERT and BACKSTORY_TLS_KEY, or neither")
        return self

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def grpc_address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.grpc_port}"
