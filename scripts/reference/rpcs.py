"""The public RPCs and their messages, from the comments in `protos/`."""

from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from scripts.reference.contracts import MEMBER, PACKAGE, PUBLIC, Contracts
from scripts.reference.markdown import page, table


class _Links:
    def __init__(self, contracts: Contracts) -> None:
        self._types = contracts.types
        # Grows as types are mentioned.
        self.mentioned: list[str] = []

    def link(self, name: str, is_stream: bool = False) -> str:
        if name not in self._types:
            return f"`{name.rpartition('.')[2]}`"
        if name not in self.mentioned:
            self.mentioned.append(name)
        short = name.removeprefix(PACKAGE)
        return f"{'stream of ' * is_stream}[{short}](#{short.replace('.', '').lower()})"

    def type_of(self, field: Any) -> str:
        if field.type_name.endswith("Entry"):
            return f"map of {self.type_of(self._types[field.type_name][0].field[1])}"
        scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        kind = self.link(field.type_name) if field.type_name else f"`{scalar}`"
        return f"list of {kind}" if field.label == field.LABEL_REPEATED else kind


def rpcs_page(contracts: Contracts) -> str:
    links, blocks = _Links(contracts), ["[Clients](../clients.md) says how to call them."]
    for name in PUBLIC:
        service, path = contracts.services[name]
        rows = [
            (
                f"`{method.name}`",
                links.link(method.input_type, method.client_streaming),
                links.link(method.output_type, method.server_streaming),
                contracts.comment(*path, MEMBER, number),
            )
            for number, method in enumerate(service.method)
        ]
        header = "RPC", "Request", "Response", "Does"
        blocks += [f"## {name}", contracts.comment(*path), table(header, rows)]
    blocks.append("## Messages")
    for name in links.mentioned:
        declared, path = contracts.types[name]
        is_enum = hasattr(declared, "value")
        members = [
            (
                f"`{member.name}`",
                "" if is_enum else links.type_of(member),
                contracts.comment(*path, MEMBER, number),
            )
            for number, member in enumerate(declared.value if is_enum else declared.field)
        ]
        listing = table(("Name", "Type", "Meaning"), members) if members else "No fields."
        blocks += [f"### {name.removeprefix(PACKAGE)}", contracts.comment(*path), listing]
    return page("RPCs", *blocks)
