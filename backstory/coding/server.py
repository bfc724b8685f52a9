"""Calls the memory service with plain JSON."""

import json
import os
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from backstory.coding.transcripts import Json

if TYPE_CHECKING:
    from backstory.client import Client

# Calls a method of the memory service for one user.
Call = Callable[[str, Json], Json]


class HookError(Exception):
    """A failure whose text names the cause and the remedy."""


class Refused(HookError):
    """The request itself is at fault, so sending it again can't help."""


class Server:
    def __init__(self, url: str, ca_file: str | None, user_id: str) -> None:
        self.url = url.strip().rstrip("/").removesuffix("/v1")
        self.user_id = user_id
        self.api_key = os.environ.get("BACKSTORY_API_KEY", "").strip()
        self._ca_file = ca_file

    def call(self, method: str, request: Json, timeout: float) -> Json:
        request = {"user_id": self.user_id, **request}
        if not self.url.startswith(("http://", "https://")):
            return self._call_by_grpc(method, request, timeout)
        try:
            status, body = self._post(method, json.dumps(request).encode(), timeout)
            reply: Json = json.loads(body)
            if status == 200:
                return reply
            problem = reply["error"]["message"]
        except TimeoutError:
            raise HookError(
                f"Backstory at {self.url} timed out; it may be starting, or overloaded"
            ) from None
        except OSError as cause:
            raise HookError(
                f"Backstory at {self.url} can't be reached ({cause}); "
                "check that `backstory up` is running"
            ) from None
        except (ValueError, LookupError, TypeError):
            raise HookError(
                f"{self.url} did not answer as Backstory does; "
                "use the HTTP address that `backstory up` prints"
            ) from None
        raise (Refused if status in (400, 413) else HookError)(problem)

    def _post(self, method: str, body: bytes, timeout: float) -> tuple[int, bytes]:
        """On a bare socket: importing even `http.client` takes longer than the call."""
        url = urlsplit(self.url)
        if not (self.api_key.isascii() and self.api_key.isprintable()):
            raise HookError("BACKSTORY_API_KEY must be one line of ASCII")
        if not url.hostname or "@" in url.netloc:
            raise HookError("--url must look like http(s)://HOST:PORT")
        headers = [
            f"POST {url.path}/backstory.v1.MemoryService/{method} HTTP/1.1",
            f"Host: {url.netloc}",
            "Connection: close",
            "Content-Type: application/json",
            f"Content-Length: {len(body)}",
            *([f"Authorization: Bearer {self.api_key}"] if self.api_key else []),
        ]
        port = url.port or (443 if url.scheme == "https" else 80)
        # A name that is given as text loads the tables for international names.
        host = url.hostname.encode("ascii" if url.hostname.isascii() else "idna")
        connection = socket.create_connection((host, port), timeout)  # type: ignore[arg-type]
        if url.scheme == "https":
            import ssl

            context = ssl.create_default_context(cafile=self._ca_file)
            connection = context.wrap_socket(connection, server_hostname=url.hostname)
        with connection, connection.makefile("rb") as reply:
            connection.sendall("\r\n".join([*headers, "", ""]).encode() + body)
            status = int(reply.readline().split()[1])
            received = list(iter(lambda: reply.readline().strip().lower(), b""))
            if b"transfer-encoding: chunked" not in received:
                return status, reply.read()
            chunks = []
            while size := int(reply.readline().partition(b";")[0], 16):
                chunks.append(reply.read(size + 2)[:size])
            return status, b"".join(chunks)

    def _call_by_grpc(self, method: str, request: Json, timeout: float) -> Json:
        from backstory.client import Client
        from backstory.errors import BackstoryError

        try:
            with Client(self.url, ca_file=self._ca_file) as client:
                return call_with_json(client, method, request, timeout)
        except BackstoryError as error:
            raise HookError(error) from None


def call_with_json(client: "Client", method: str, request: Json, timeout: float) -> Json:
    """As `Server.call`, on the full client, whose errors other than a refusal pass through."""
    from google.protobuf.json_format import MessageToDict, ParseDict
    from google.protobuf.message_factory import GetMessageClass

    from backstory.errors import InvalidArgument
    from backstory.v1.memory_pb2 import DESCRIPTOR

    kind = DESCRIPTOR.services_by_name["MemoryService"].methods_by_name[method].input_type
    try:
        reply = client.call(method, ParseDict(request, GetMessageClass(kind)()), timeout=timeout)
    except InvalidArgument as error:
        raise Refused(error) from None
    return MessageToDict(reply, preserving_proto_field_name=True)
