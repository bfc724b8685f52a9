"""Where a server is, and what the ways of reaching it have in common."""

import os
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from backstory.errors import InvalidArgument, Unavailable

Request = Message | Iterable[Message]


class Transport(Protocol):
    """A blocking transport has the same coroutines, but finishes them without suspending."""

    def replies(
        self, method: MethodDescriptor, request: Request, timeout: float | None
    ) -> AsyncGenerator[Any, None]:
        """Makes one attempt at a call. Closing the generator cancels it."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Endpoint:
    scheme: str
    host_and_port: str
    path: str
    headers: dict[str, str]
    ca_file: str | os.PathLike[str] | None

    @classmethod
    def parse(cls, url: str, api_key: str, ca_file: str | os.PathLike[str] | None) -> "Endpoint":
        implied_scheme = "" if "://" in url else "grpcs://" if ca_file else "grpc://"
        try:
            parts = urlsplit(implied_scheme + url.strip())
            valid = parts.hostname and parts.port != 0 and "@" not in parts.netloc
        except ValueError:
            valid = False
        if not valid or parts.scheme not in ("grpc", "grpcs", "http", "https"):
            raise InvalidArgument(
                "BAD_URL",
                "the server's address must look like http(s)://HOST:PORT for its HTTP port, "
                "or HOST:PORT or grpcs://HOST:PORT for its gRPC port",
            )
        if ca_file and not Path(ca_file).is_file():
            raise InvalidArgument("BAD_CA_FILE", f"there is no file {ca_file}; give a PEM file")
        api_key = api_key.strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise InvalidArgument("BAD_API_KEY", "the API key must be one line of ASCII")
        headers = {"authorization": f"Bearer {api_key}"} if api_key else {}
        # People paste the base URL that they gave an OpenAI client.
        path = parts.path.rstrip("/").removesuffix("/v1")
        return cls(parts.scheme, parts.netloc, path, headers, ca_file)

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host_and_port}{self.path}"

    @property
    def is_grpc(self) -> bool:
        return self.scheme.startswith("grpc")

    def unreachable(self, cause: str) -> Unavailable:
        port = "gRPC port (its HTTP port needs http://)" if self.is_grpc else "HTTP port"
        return Unavailable(
            "UNREACHABLE",
            f"Backstory at {self.url} can't be reached; check that `backstory up` is running, "
            f"and that this is its {port}. The cause: {cause}",
        )


def route(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"
