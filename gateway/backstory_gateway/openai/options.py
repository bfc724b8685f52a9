"""What the bodies of the two routes have in common, and how a body is checked."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from backstory.errors import InvalidArgument
from backstory.schemas import with_order
from backstory.v1.context_pb2 import AssembleContextRequest
from backstory_gateway.agents.preset import Name, Recall, Redaction, Sampling
from backstory_gateway.validation import StrictModel, problems

# These change neither the answer nor what we store.
_IGNORED = {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "service_tier"}
ANY_JSON_OBJECT = '{"type": "object"}'


class Echoed(StrictModel):
    """Clients send replies back as they got them, with keys that mean nothing on input."""

    model_config = ConfigDict(extra="ignore")


class Function(Echoed):
    name: Annotated[str, Field(min_length=1)]
    description: str | None = None
    parameters: Annotated[dict[str, Any], AfterValidator(with_order)] | None = None
    strict: bool | None = None


class Options(Sampling):
    model: str = ""
    stream: bool = False
    parallel_tool_calls: bool = True
    user: str = ""
    safety_identifier: str = ""
    metadata: dict[str, Any] = Field({})
    # Our own.
    user_id: str = ""
    thread_id: str = ""
    remember: bool = True
    time_zone: str = ""
    explain: bool = False
    recall: Recall = Recall()
    collections: Annotated[list[Name], Field(max_length=16)] | None = None
    redaction: Redaction = Redaction()

    def in_metadata(self, key: str) -> str:
        value = self.metadata.get(key, "")
        if not isinstance(value, str):
            raise bad_parameter(f"metadata.{key}", "must be a string")
        return value


Body = TypeVar("Body", bound=Options)


@dataclass(frozen=True, kw_only=True)
class Asked(Generic[Body]):
    """A checked request, in a shape that is cheap to send from a worker process."""

    # Without its messages.
    options: Body
    # Only `messages` and `tools` are set.
    conversation: AssembleContextRequest
    json_schema: str
    # As JSON text, in the form of chat completions.
    response_format: str
    max_tokens: int | None
    tool_choice: str
    required_tool: str
    # The stored answer that the messages follow, if the request names one.
    after_message_id: str = ""


def validate(
    body: type[Body],
    fields: dict[str, Any],
    ignored: Collection[str],
    harmless: Mapping[str, list[object]],
) -> Body:
    """`harmless` has, for parameters that we can't honour, the values that ask for nothing."""
    kept = {}
    for name, value in fields.items():
        if value is None or name in _IGNORED or name in ignored or value in harmless.get(name, []):
            continue
        if name not in body.model_fields:
            raise unsupported(name, f"the parameter {name[:100]!r}")
        kept[name] = value
    try:
        return body.model_validate(kept)
    except ValidationError as invalid:
        raise bad_parameter(*problems(invalid)[0]) from None


def format_text(kind: str, json_schema: Echoed | None) -> str:
    """The `response_format` for an upstream, with the caller's own name and `strict`."""
    wanted: dict[str, Any] = {"type": kind}
    if kind == "json_schema" and json_schema:
        given = json_schema.model_dump(by_alias=True, exclude={"type"}).items()
        wanted[kind] = {"name": "answer"} | {key: item for key, item in given if item is not None}
    return "" if kind == "text" else json.dumps(wanted, ensure_ascii=False)


def unsupported(name: str, what: str) -> InvalidArgument:
    return InvalidArgument(
        "UNSUPPORTED_PARAMETER", f"{what} is not supported; leave it out", param=name[:100]
    )


def bad_parameter(name: str, problem: str) -> InvalidArgument:
    return InvalidArgument("BAD_PARAMETER", f"{name}: {problem}", param=name[:100])
