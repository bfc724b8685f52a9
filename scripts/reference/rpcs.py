"""The public RPCs and their messages, from the comments in `protos/`."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

from scripts.reference.markdown import page, table

_PUBLIC = ("MemoryService", "ChatService")
_PACKAGE = ".backstory.v1."
# Field numbers of descriptor.proto, by which a comment names its place.
_SERVICE, _MESSAGE, _ENUM, _MEMBER, _NESTED = 6, 4, 5, 2, 3


class _Contracts:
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
                self.types[_PACKAGE + enum.name] = enum, (file.name, _ENUM, number)
            for number, message in enumerate(file.message_type):
                self._add(_PACKAGE + message.name, message, (file.name, _MESSAGE, number))
        # Grows as types are mentioned.
        self.mentioned: list[str] = []

    def _add(self, name: str, message: Any, path: tuple[Any, ...]) -> None:
        self.types[name] = message, path
        for number, nested in enumerate(message.nested_type):
            self._add(f"{name}.{nested.name}", nested, (*path, _NESTED, number))

    def comment(self, *path: Any) -> str:
        return "\n".join(line.strip() for line in self._comments.get(path, "").splitlines())

    def link(self, name: str, is_stream: bool = False) -> str:
        if name not in self.types:
            return f"`{name.rpartition('.')[2]}`"
        if name not in self.mentioned:
            self.mentioned.append(name)
        short = name.removeprefix(_PACKAGE)
        return f"{'stream of ' * is_stream}[{short}](#{short.replace('.', '').lower()})"

    def type_of(self, field: Any) -> str:
        if field.type_name.endswith("Entry"):
            return f"map of {self.type_of(self.types[field.type_name][0].field[1])}"
        scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        kind = self.link(field.type_name) if field.type_name else f"`{scalar}`"
        return f"list of {kind}" if field.label == field.LABEL_REPEATED else kind


def rpcs_page(protos: Path) -> str:
    contracts, blocks = _Contracts(protos), ["[Clients](../clients.md) says how to call them."]
    for name in _PUBLIC:
        service, path = contracts.services[name]
        rows = [
            (
                f"`{method.name}`",
                contracts.link(method.input_type, method.client_streaming),
                contracts.link(method.output_type, method.server_streaming),
                contracts.comment(*path, _MEMBER, number),
            )
            for number, method in enumerate(service.method)
        ]
        header = "RPC", "Request", "Response", "Does"
        blocks += [f"## {name}", contracts.comment(*path), table(header, rows)]
    blocks.append("## Messages")
    for name in contracts.mentioned:
        declared, path = contracts.types[name]
        is_enum = hasattr(declared, "value")
        members = [
            (
                f"`{member.name}`",
                "" if is_enum else contracts.type_of(member),
                contracts.comment(*path, _MEMBER, number),
            )
            for number, member in enumerate(declared.value if is_enum else declared.field)
        ]
        listing = table(("Name", "Type", "Meaning"), members) if members else "No fields."
        blocks += [f"### {name.removeprefix(_PACKAGE)}", contracts.comment(*path), listing]
    return page("RPCs", *blocks)


def _compile(protos: Path) -> FileDescriptorSet:
    files = sorted(str(file.relative_to(protos)) for file in protos.rglob("*.proto"))
    with tempfile.NamedTemporaryFile() as output:
        options = ["-I.", "--include_source_info", f"--descriptor_set_out={output.name}"]
        command = [sys.executable, "-W", "ignore", "-m", "grpc_tools.protoc", *options, *files]
        subprocess.run(command, cwd=protos, check=True)
        return FileDescriptorSet.FromString(output.read())
