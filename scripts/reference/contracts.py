"""The declarations in `protos/`, with their comments."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet

PUBLIC = ("MemoryService", "ChatService")
PACKAGE = ".backstory.v1."
# Field numbers of descriptor.proto, by which a comment names its place.
_SERVICE, _MESSAGE, _ENUM, MEMBER, _NESTED = 6, 4, 5, 2, 3


class Contracts:
    def __init__(self, protos: Path) -> None:
        self.services: dict[str, tuple[Any, tuple[Any, ...]]] = {}
        self.types: dict[str, tuple[Any, tuple[Any, ...]]] = {}
        self._comments: dict[tuple[Any, ...], str] = {}
        for file in _compile(protos).file:
            for place in file.source_code_info.location:
                self._comments[file.name, *place.path] = place.leading_comments
            for number, service in enumerate(file.service):
                self.services[service.name] = service, (file.name, _SERVICE, number)
            for number, enum in enumerate(file.enum_type):
                self.types[PACKAGE + enum.name] = enum, (file.name, _ENUM, number)
            for number, message in enumerate(file.message_type):
                self._add(PACKAGE + message.name, message, (file.name, _MESSAGE, number))

    def _add(self, name: str, message: Any, path: tuple[Any, ...]) -> None:
        self.types[name] = message, path
        for number, nested in enumerate(message.nested_type):
            self._add(f"{name}.{nested.name}", nested, (*path, _NESTED, number))

    def comment(self, *path: Any) -> str:
        return "\n".join(line.strip() for line in self._comments.get(path, "").splitlines())


def _compile(protos: Path) -> FileDescriptorSet:
    files = sorted(str(file.relative_to(protos)) for file in protos.rglob("*.proto"))
    with tempfile.NamedTemporaryFile() as output:
        options = ["-I.", "--include_source_info", f"--descriptor_set_out={output.name}"]
        command = [sys.executable, "-W", "ignore", "-m", "grpc_tools.protoc", *options, *files]
        subprocess.run(command, cwd=protos, check=True)
        return FileDescriptorSet.FromString(output.read())
