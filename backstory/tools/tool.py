"""What a memory tool is, and how a model's arguments for one are checked."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message as Request

from backstory.errors import BackstoryError, InvalidArgument
from backstory.v1 import (
    message_pb2,
    search_pb2,
)

Call = Callable[[str, Request], Awaitable[Any]]
"""Calls a `MemoryService` method by name, and raises `BackstoryError`."""


@dataclass(frozen=True)
class Scope:
    """Whose memory a tool works on. A model can neither see nor change it."""

    call: Call
    user_id: str
    agent: str = ""
    search_filter: search_pb2.SearchFilter | None = None
    time_zone: str = ""
    # Collections of documents that searches and contexts draw on too.
    collections: Sequence[str] = ()
    # Agents are projects, and what was said in another one is labelled with its name.
    labels_projects: bool = False


@dataclass(frozen=True)
class Result:
    """What the model reads. After a failure, it says what to do differently."""

    text: str
    failed: bool = False


@dataclass(frozen=True)
class Argument:
    name: str
    description: str
    required: bool = True
    integer: bool = False
    # Under a grammar this also makes a small model end its string.
    max_length: int | None = None

    @property
    def schema(self) -> dict[str, Any]:
        bounds = {"maxLength": self.max_length} if self.max_length else {}
        kind = "integer" if self.integer else "string"
        return {"type": kind, "description": self.description, **bounds}

    def checked(self, value: object) -> str | int:
        if self.integer:
            digits = str(value).removesuffix(".0")
            if len(digits) > 9 or not digits.isdecimal():
                raise bad_arguments(f"`{self.name}` must be a whole number, 0 or more")
            return int(digits)
        if not isinstance(value, str):
            raise bad_arguments(f"`{self.name}` must be a string")
        if self.max_length and len(value) > self.max_length:
            raise bad_arguments(f"`{self.name}` may have {self.max_length} characters at most")
        return value.encode(errors="replace").decode()  # JSON can spell half a surrogate pair


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: tuple[Argument, ...]
    action: Callable[..., Awaitable[str]]
    read_only: bool = False

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        return {
            "type": "object",
            "properties": {argument.name: argument.schema for argument in self.arguments},
            "required": [argument.name for argument in self.arguments if argument.required],
            "additionalProperties": False,
        }

    def definition(self) -> message_pb2.Tool:
        function = message_pb2.Tool.Function(name=self.name, description=self.description)
        function.parameters.update(self.schema)
        return message_pb2.Tool(type="function", function=function)

    async def run(self, scope: Scope, arguments: str | Mapping[str, object]) -> Result:
        """Runs the tool on a model's arguments, given as JSON text or already parsed."""
        try:
            return Result(await self.action(scope, **self._checked(arguments)))
        except BackstoryError as error:
            return Result(f"Error: {error}", failed=True)

    def _checked(self, arguments: str | Mapping[str, object]) -> dict[str, str | int]:
        try:
            given = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            given = None
        known = {argument.name: argument for argument in self.arguments}
        if not isinstance(given, Mapping) or not given.keys() <= known.keys():
            raise bad_arguments(f"{self.name} takes a JSON object with only: {', '.join(known)}")
        given = {name: value for name, value in given.items() if value is not None}
        for argument in self.arguments:
            if argument.required and argument.name not in given:
                raise bad_arguments(f"`{argument.name}` is missing ({argument.description})")
        return {name: known[name].checked(value) for name, value in given.items()}


def bad_arguments(problem: str) -> InvalidArgument:
    return InvalidArgument("BAD_TOOL_ARGUMENTS", f"{problem}; call the tool again")
