"""Protobuf messages from and to JSON: `snake_case` out, either case in, defaults printed."""

import math
import re
from base64 import b64encode
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic_core import to_json

from backstory.errors import InvalidArgument

Parsed = TypeVar("Parsed", bound=Message)
Convert = Callable[[Any], Any]

_PRINTED_AS_TEXT = (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)
_FLOAT_DIGITS = 7
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (with a zone, `isoformat` would add +00:00)
# Protobuf's own complaint about a time without a zone is that '2024-03' is not a date.
_BAD_TIME = re.compile(r"(?:time data|[Tt]imestamp|timezone|unconverted).* at \w+\.(\S+)$")


def parse(fields: dict[str, Any], message_type: type[Parsed]) -> Parsed:
    try:
        return json_format.ParseDict(fields, message_type())
    except (json_format.ParseError, OverflowError) as invalid:
        problem = " ".join(str(invalid).split()).rstrip(".")
        if bad_time := _BAD_TIME.search(problem):
            problem = (
                f"{bad_time[1]} must be a time with its zone, in the years 1 to 9999, "
                "such as 2024-03-15T09:30:00Z"
            )
        raise InvalidArgument("BAD_REQUEST", problem) from None


def dump(message: Message) -> bytes:
    return to_json(as_dict(message))


def as_dict(message: Message) -> dict[str, Any]:
    """Like `json_format.MessageToDict`, which takes as long for a context as assembling it does.

    That function inspects each field of each message anew; this one does so once for each type.
    Empty lists and maps are shared between results, so don't change them.
    """
    fields: dict[str, Any] = _message_converter(message.DESCRIPTOR)(message)
    return fields


@cache
def _message_converter(descriptor: Descriptor) -> Convert:
    if descriptor.full_name == "google.protobuf.Timestamp":
        return _time
    if descriptor.file.package == "google.protobuf":
        return json_format.MessageToDict
    plan = {field: (field.name, _field_converter(field)) for field in descriptor.fields}
    # Most fields are unset, and copying their defaults is cheaper than reading each.
    empty = GetMessageClass(descriptor)()
    defaults = {
        name: converter(getattr(empty, name)) if converter else getattr(empty, name)
        for field, (name, converter) in plan.items()
        if not field.has_presence
    }

    def convert(message: Message) -> dict[str, Any]:
        fields = defaults.copy()
        for field, value in message.ListFields():
            name, converter = plan[field]
            fields[name] = converter(value) if converter else value
        return fields

    return convert


def _time(timestamp: Timestamp) -> str:
    """As `Timestamp.ToJsonString`, in half the time."""
    second = (_EPOCH + timedelta(0, timestamp.seconds)).isoformat()
    nanos = timestamp.nanos
    if nanos % 10**3:
        return f"{second}.{nanos:09}Z"
    if nanos % 10**6:
        return f"{second}.{nanos // 10**3:06}Z"
    return f"{second}.{nanos // 10**6:03}Z" if nanos else f"{second}Z"


def _field_converter(field: Any) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        each_value = _value_converter(field.message_type.fields_by_name["value"])
        return (
            (lambda items: {key: each_value(items[key]) for key in items}) if each_value else dict
        )
    each = _value_converter(field)
    # Protobuf 6 replaced `label` with `is_repeated`.
    if field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED:
        return (lambda items: [each(item) for item in items]) if each else list
    return each


def _value_converter(field: Any) -> Convert | None:
    """None where the value is JSON as it is."""
    if field.message_type:
        return _message_converter(field.message_type)
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.type == field.TYPE_BYTES:
        return lambda data: b64encode(data).decode()
    if field.cpp_type == field.CPPTYPE_FLOAT:
        # A 32-bit 0.1 reaches Python as 0.10000000149; print only the digits that it holds.
        return lambda number: _number(float(f"{number:.{_FLOAT_DIGITS}g}"))
    if field.cpp_type == field.CPPTYPE_DOUBLE:
        return _number
    return str if field.cpp_type in _PRINTED_AS_TEXT else None


def _number(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
