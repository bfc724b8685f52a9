"""Writes the lines of an export, and reads them back with their numbers."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from backstory.errors import InvalidArgument
from backstory.nesting import MAX_STRUCT_DEPTH, is_deeper
from backstory.v1.archive_pb2 import ExportHeader, ExportRecord

FORMAT = 1
# A content part lies four levels down in its line.
_MAX_LINE_DEPTH = MAX_STRUCT_DEPTH + 4
# JSON allows these in a string, but many readers take them for the end of a line.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def to_line(record: ExportHeader | ExportRecord) -> str:
    fields = MessageToDict(record, preserving_proto_field_name=True)
    # Protobuf maps have no order, and two exports of the same data should compare equal.
    return json.dumps(fields, ensure_ascii=False, sort_keys=True).translate(_LINE_BREAKS)


def damaged(problem: str) -> InvalidArgument:
    return InvalidArgument("BAD_EXPORT", f"{problem}; mend it, or export again")


@contextmanager
def at_line(number: int) -> Iterator[None]:
    try:
        yield
    except InvalidArgument as error:
        raise InvalidArgument(error.reason, f"line {number}: {error}", line=number) from None


class LineReader:
    """Reads one export, in as many pieces as it comes in."""

    def __init__(self) -> None:
        self._number = 0
        self._has_begun = self._has_ended = False

    def read(self, lines: Iterable[str]) -> list[tuple[int, ExportRecord]]:
        records = []
        for line in lines:
            self._number += 1
            if text := line.removeprefix("\ufeff").strip():
                with at_line(self._number):
                    if record := self._read(text):
                        records.append((self._number, record))
        return records

    def check_ended(self) -> None:
        if not self._has_ended:
            raise InvalidArgument(
                "EXPORT_CUT_SHORT",
                f"the export stops after line {self._number}, before its end; "
                "what it holds is restored, and importing the whole of it adds the rest",
            )

    def _read(self, text: str) -> ExportRecord | None:
        fields = _object_of(text)
        if self._has_ended:
            raise InvalidArgument("BAD_EXPORT", "the export has ended; import one at a time")
        if not self._has_begun:
            _check_header(fields)
            self._has_begun = True
            return None
        try:
            record = ParseDict(fields, ExportRecord())
        except (ParseError, ValueError, TypeError, SystemError) as error:
            raise damaged(str(error).partition("\n")[0][:300].rstrip(". ")) from None
        if record.WhichOneof("kind") is None:
            raise damaged("it holds no record")
        self._has_ended = record.HasField("end")
        return record


def _object_of(text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text)
        too_deep = is_deeper(fields, _MAX_LINE_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError:
        raise damaged("it is not valid JSON") from None
    if too_deep:
        raise damaged(f"it is nested deeper than {_MAX_LINE_DEPTH} levels")
    if not isinstance(fields, dict):
        raise damaged("it is not a JSON object")
    return fields


def _check_header(fields: dict[str, Any]) -> None:
    if "backstory_export" not in fields:
        raise InvalidArgument(
            "NOT_AN_EXPORT",
            'an export begins {"backstory_export": 1, …}; '
            "store other history with `backstory import` or AppendMessages",
        )
    if not isinstance(version := fields["backstory_export"], int):
        raise damaged("backstory_export is not a whole number")
    if version != FORMAT:
        raise InvalidArgument(
            "EXPORT_TOO_NEW",
            f"the export has format {str(version)[:20]}, and this server reads only {FORMAT}; "
            "upgrade Backstory",
        )
