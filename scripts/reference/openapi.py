"""The gateway's `openapi.json`: the RPCs from `protos/`, and the other routes from `routes.py`."""

import json
import tomllib
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from scripts.reference.contracts import MEMBER, PACKAGE, PUBLIC, Contracts
from scripts.reference.routes import TEXT, Json, body, operation, other_routes, record, ref

_WELL_KNOWN = {
    ".google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    ".google.protobuf.Struct": {"type": "object", "additionalProperties": True},
}
_SCALARS = {
    "string": TEXT,
    "bytes": {"type": "string", "contentEncoding": "base64"},
    "bool": {"type": "boolean"},
    "float": {"type": "number"},
    "double": {"type": "number"},
    "int32": {"type": "integer"},
    "uint32": {"type": "integer"},
    "int64": {"type": "string", "format": "int64"},
    "uint64": {"type": "string", "format": "uint64"},
}
_ERROR = record(
    error=record(
        code=TEXT | {"description": "The name of a gRPC status."},
        reason=TEXT | {"description": "Stable, for programs."},
        message=TEXT | {"description": "The cause and the remedy, for people."},
        details={"type": "object", "additionalProperties": TEXT},
    )
)


class _Schemas:
    """A reply prints its defaults and a request may leave anything out, so the two differ.

    A message that goes both ways therefore has two schemas, such as `Message` and `MessageInput`.
    """

    def __init__(self, contracts: Contracts) -> None:
        self._contracts = contracts
        self.by_name: dict[str, Json] = {}

    def of(self, type_name: str, is_input: bool = False) -> Json:
        if type_name in _WELL_KNOWN:
            return _WELL_KNOWN[type_name]
        declared, path = self._contracts.types[type_name]
        name, is_enum = type_name.removeprefix(PACKAGE), hasattr(declared, "value")
        # The replies are described first, so a name that is taken is a reply's.
        if is_input and not is_enum and "required" in self.by_name.get(name, {}):
            name += "Input"
        if name not in self.by_name:
            self.by_name[name] = schema = self._described(*path)
            schema |= self._enum(declared, path) if is_enum else {"type": "object"}
            if not is_enum:
                if not is_input:
                    schema["required"] = [f.name for f in declared.field if _is_always_printed(f)]
                schema["properties"] = {
                    field.name: self._field(field, is_input) | self._described(*path, MEMBER, index)
                    for index, field in enumerate(declared.field)
                }
        return ref(name)

    def _enum(self, declared: Any, path: tuple[Any, ...]) -> Json:
        lines = [self._contracts.comment(*path), ""]
        for index, value in enumerate(declared.value):
            if meaning := self._described(*path, MEMBER, index):
                lines.append(f"- `{value.name}`: {meaning['description']}")
        names = [value.name for value in declared.value]
        return {"description": "\n".join(lines).strip(), "type": "string", "enum": names}

    def _field(self, field: Any, is_input: bool) -> Json:
        declared = self._contracts.types.get(field.type_name, (None,))[0]
        if hasattr(declared, "field") and declared.options.map_entry:
            values = self._field(declared.field[1], is_input)
            return {"type": "object", "additionalProperties": values}
        if field.type_name:
            schema = self.of(field.type_name, is_input)
        else:
            schema = _SCALARS[FieldDescriptorProto.Type.Name(field.type)[5:].lower()]
            if is_input and "format" in schema:
                schema = schema | {"type": ["integer", "string"]}
        is_list = field.label == field.LABEL_REPEATED
        return {"type": "array", "items": schema} if is_list else schema

    def _described(self, *path: Any) -> Json:
        comment = " ".join(self._contracts.comment(*path).split())
        return {"description": comment} if comment else {}


def _is_always_printed(field: Any) -> bool:
    has_presence = field.type == field.TYPE_MESSAGE or field.HasField("oneof_index")
    return field.label == field.LABEL_REPEATED or not has_presence


def openapi_document(contracts: Contracts, project: Path) -> str:
    schemas, paths, tags = _Schemas(contracts), {}, []
    for name in PUBLIC:
        for method in contracts.services[name][0].method:
            schemas.of(method.output_type)
    for name in PUBLIC:
        service, path = contracts.services[name]
        tags.append({"name": name, "description": contracts.comment(*path)})
        for index, method in enumerate(service.method):
            reply = schemas.of(method.output_type)
            if method.server_streaming:
                # A stream that fails midway ends with the error.
                reply = {"anyOf": [reply, ref("Error")]}
            request = schemas.of(method.input_type, is_input=True)
            paths[f"/{PACKAGE[1:]}{name}/{method.name}"] = {
                "post": operation(
                    method.name,
                    name,
                    " ".join(contracts.comment(*path, MEMBER, index).split()),
                    body(reply, method.server_streaming),
                    request=body(request, method.client_streaming),
                )
            }
    more_paths, more_schemas = other_routes()
    assert not more_schemas.keys() & schemas.by_name.keys()
    about = tomllib.loads(project.read_text())["project"]
    document = {
        "openapi": "3.1.0",
        "info": {
            "title": "Backstory",
            "version": about["version"],
            "description": f"{about['description']}. An RPC's fields may also be sent in "
            "`camelCase`, and unknown ones are refused. The schema of a body in JSON Lines is that "
            "of each line.",
        },
        # A server that has no credentials set asks for none.
        "security": [{"bearer": []}, {}],
        "tags": tags,
        "paths": paths | more_paths,
        "components": {
            "securitySchemes": {
                "bearer": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "An API key or a JWT.",
                }
            },
            "schemas": dict(sorted((schemas.by_name | more_schemas | {"Error": _ERROR}).items())),
        },
    }
    return json.dumps(document, indent=1) + "\n"
