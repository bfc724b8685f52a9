"""Reads the JSON values of a file one at a time, each with its line.

The file may be JSON Lines, one array, or indented objects one after another. Memory is bounded by
the largest value, not by the file.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from backstory.errors import InvalidArgument

_CHUNK = 1 << 18
# A value cut off by the end of the buffer fails this close to it, as in `\ud83d\ude0` or `fals`.
_LONGEST_TOKEN = 16
# Byte-order marks turn up between values when files were joined.
_FILLER = re.compile(r"[\s,\ufeff\x1a\x1e]*")
_REMARK = re.compile(r"```|//|#")
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class Record:
    line: int
    value: Any
    problem: str = ""
    """Why the line couldn't be read, if so."""
    is_remark: bool = False
    """The line that couldn't be read is a comment, or the fence of a code block."""


def read_records(text: TextIO) -> Iterator[Record]:
    """Skips to the next line after a broken value, except in an array, where it raises."""
    cursor = _Cursor(text)
    may_be_array = True  # still, after a comment or the opening of a code fence
    while first := cursor.peek():
        if may_be_array and first == "[":
            yield from _elements(cursor)
        else:
            record = cursor.read_value()
            if record.problem:
                cursor.skip_line()
            else:
                may_be_array = False
            yield record


def _elements(cursor: "_Cursor") -> Iterator[Record]:
    cursor.advance(1)
    while (first := cursor.peek()) != "]":
        record = cursor.read_value()
        if record.problem:
            problem = record.problem if first else "the file ends inside its array"
            raise InvalidArgument(
                "BAD_JSON", f"line {record.line}: {problem}; mend it, or download it again"
            )
        yield record
    cursor.advance(1)


class _Cursor:
    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self._position = 0
        self._line = 1

    def peek(self) -> str:
        """The first character of the next value, or nothing at the end of the file."""
        while True:
            filler = _FILLER.match(self._buffer, self._position)
            assert filler
            self.advance(filler.end() - self._position)
            if self._position < len(self._buffer):
                return self._buffer[self._position]
            if not self._read_more():
                return ""

    def read_value(self) -> Record:
        """Reads the next value, or stays where it starts and says what is wrong with it."""
        line = self._line
        while True:
            try:
                value, end = _decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                if (self._near_end(error.pos) or "Unterminated" in error.msg) and self._read_more():
                    continue
                is_remark = bool(_REMARK.match(self._buffer, self._position))
                return Record(line, None, self._describe(error), is_remark)
            except (RecursionError, ValueError):
                return Record(line, None, "not JSON that can be read (too deep, or a huge number)")
            if not (self._near_end(end) and self._read_more()):
                self.advance(end - self._position)
                return Record(line, value)

    def skip_line(self) -> None:
        while (end := self._buffer.find("\n", self._position)) < 0:
            self._position = len(self._buffer)
            if not self._read_more():
                return
        self.advance(end + 1 - self._position)

    def advance(self, characters: int) -> None:
        self._line += self._buffer.count("\n", self._position, self._position + characters)
        self._position += characters

    def _describe(self, error: json.JSONDecodeError) -> str:
        lines_on = self._buffer.count("\n", self._position, error.pos)
        place = f", on line {self._line + lines_on}" if lines_on else ""
        return f"not valid JSON ({error.msg.removesuffix(' at').removesuffix(' starting')}{place})"

    def _near_end(self, position: int) -> bool:
        return position > len(self._buffer) - _LONGEST_TOKEN

    def _read_more(self) -> bool:
        # Doubling keeps the time linear when one value spans many chunks.
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._position))
        if more:
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)
