"""Checks on what requests carry. Each refusal names the field."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

from google.protobuf.struct_pb2 import ListValue, Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import Field

from backstory.errors import InvalidArgument
from backstory.messages import ROLES
from backstory.nesting import MAX_STRUCT_DEPTH
from backstory.serving.call import Call
from backstory.serving.settings import Settings
from backstory.v1.context_pb2 import AssembleContextRequest
from backstory.v1.search_pb2 import RetrievalOptions, SearchFilter
from backstory.zones import check_zone
from backstory_memory.storage.owners import DEFAULT_AGENT, Owner, collection_owner

RESERVED_PREFIX = "backstory:"
MAX_HITS = 200
_MAX_COLLECTIONS = 16
# Wide enough for any history, and far enough from `datetime`'s ends for date arithmetic.
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1000, 9000))


class IdSettings(Settings):
    # A tenant and three ids must fit one B-tree entry of 2,704 bytes.
    max_id_bytes: int = Field(
        256, ge=64, le=768, description="The longest id, fact key or speaker's name."
    )


@cache
def max_id_bytes() -> int:
    return IdSettings.load().max_id_bytes


def check_length(field: str, value: str) -> None:
    if len(value.encode()) > max_id_bytes():
        raise InvalidArgument(
            "ID_TOO_LONG",
            f"{field} is longer than {max_id_bytes()} bytes; "
            "use a shorter one, or raise BACKSTORY_MAX_ID_BYTES",
        )


def check_text(field: str, text: str) -> str:
    if "\0" in text:
        raise InvalidArgument(
            "NUL_IN_TEXT", f"{field} holds U+0000, which Postgres can't store; remove or escape it"
        )
    return text


def check_id(field: str, value: str, *, required: bool = True) -> str:
    if required and not value:
        raise InvalidArgument(f"{field.upper()}_MISSING", f"{field} is empty; give one")
    check_length(field, value)
    if value.startswith(RESERVED_PREFIX):
        raise InvalidArgument(
            "ID_RESERVED", f"{field} begins with `{RESERVED_PREFIX}`, which is reserved; rename it"
        )
    return check_text(field, value)


def owner_of(call: Call, user_id: str) -> Owner:
    return Owner(call.tenant, check_id("user_id", user_id))


def collection_of(call: Call, name: str) -> Owner:
    return collection_owner(call.tenant, check_id("collection", name))


def check_collections(names: Sequence[str]) -> None:
    if len(names) > _MAX_COLLECTIONS:
        raise InvalidArgument(
            "TOO_MANY_COLLECTIONS", f"collections has {len(names)}; give {_MAX_COLLECTIONS} at most"
        )
    for name in names:
        check_id("collection", name)


def agent_of(agent: str) -> str:
    return check_id("agent", agent or DEFAULT_AGENT)


def check_count(field: str, count: int) -> int:
    if count < 0:
        raise InvalidArgument("NEGATIVE_COUNT", f"{field} is {count}; give 0 or more")
    return count


def check_time(field: str, time: Timestamp) -> datetime:
    if not (_EARLIEST <= time.seconds < _LATEST and 0 <= time.nanos < 10**9):
        raise InvalidArgument(
            "TIME_OUT_OF_RANGE", f"{field} is not in the years 1000 to 8999; correct or omit it"
        )
    return time.ToDatetime(UTC)


def check_struct(field: str, struct: Struct, depth: int = 1) -> None:
    for key, value in struct.fields.items():
        check_text(field, key)
        _check_value(field, value, depth)


def _check_value(field: str, value: Value, depth: int) -> None:
    kind = value.WhichOneof("kind")
    if kind == "string_value":
        check_text(field, value.string_value)
    elif kind == "number_value" and not math.isfinite(value.number_value):
        raise InvalidArgument("NOT_A_NUMBER", f"{field} holds NaN or infinity; send it as text")
    elif kind in ("struct_value", "list_value") and depth >= MAX_STRUCT_DEPTH:
        raise InvalidArgument(
            "JSON_TOO_DEEP", f"{field} is nested deeper than {MAX_STRUCT_DEPTH} levels; flatten it"
        )
    elif kind == "struct_value":
        check_struct(field, value.struct_value, depth + 1)
    elif kind == "list_value":
        for item in value.list_value.values:
            _check_value(field, item, depth + 1)


def check_exact_numbers(field: str, value: object) -> None:
    """A `Struct` holds doubles, so a long id has been rounded by the time that it arrives."""
    if isinstance(value, Struct):
        for key, inner in value.items():
            check_exact_numbers(f"{field}.{key[:80]}", inner)
    elif isinstance(value, ListValue):
        for inner in value.items():
            check_exact_numbers(field, inner)
    elif isinstance(value, int | float) and abs(value) >= 2**53:
        # A quantity such as 6.02e23 has lost nothing.
        is_quantity = abs(value) > 2**64 and float(f"{value:.12e}") == value
        if not is_quantity:
            raise InvalidArgument(
                "NUMBER_TOO_LONG",
                f"{field} is a number of more digits than can be kept exactly; send it as text",
            )


def check_recall(
    wanted: SearchFilter, options: RetrievalOptions, explain_ids: Sequence[str]
) -> None:
    """Checks what searches and contexts have in common."""
    for text in (*wanted.agents, *wanted.thread_ids, *wanted.except_thread_ids):
        check_text("filter", text)
    for role in wanted.roles:
        if role not in ROLES:
            raise InvalidArgument(
                "BAD_ROLE", f"filter.roles holds {role[:40]!r}; use {', '.join(ROLES)}"
            )
    check_time("filter.since", wanted.since)
    check_time("filter.until", wanted.until)
    check_struct("filter.metadata", wanted.metadata)
    check_exact_numbers("filter.metadata", wanted.metadata)
    check_count("retrieval.fast_deadline_ms", options.fast_deadline_ms)
    check_count("retrieval.slow_deadline_ms", options.slow_deadline_ms)
    if len(explain_ids) > MAX_HITS:
        raise InvalidArgument(
            "TOO_MANY_IDS", f"explain_message_ids has {len(explain_ids)}; give {MAX_HITS} at most"
        )


def check_context_request(request: AssembleContextRequest) -> None:
    check_id("thread_id", request.thread_id, required=False)
    check_zone(request.time_zone)
    check_count("token_budget", request.token_budget)
    check_count("max_window_tokens", request.max_window_tokens)
    check_count("reference_tokens", request.reference_tokens)
    check_count("profile.max_tokens", request.profile.max_tokens)
    check_count("recall.max_tokens", request.recall.max_tokens)
    check_recall(request.recall.filter, request.recall.retrieval, request.explain_message_ids)
    check_collections(request.recall.collections)
    for tool in request.tools:
        check_struct("tools", tool.function.parameters)
