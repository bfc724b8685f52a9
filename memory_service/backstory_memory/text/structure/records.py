"""Finds JSON in a text, and cuts it between its records.

A parser would not do: tools' output is often cut short, numbered by line, or printed by Python.
So this only follows quotes, brackets and commas.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from backstory_memory.text.passages import PASSAGE_BYTES
from backstory_memory.text.structure.pieces import WHOLE_BYTES, Piece, joined, size_of

# With the number that a tool puts before each line of a file.
_SPACE = r"\s*+(?:\d++[\t→]\s*+)?"
_OPENING = re.compile(
    rf"""(?:\[{_SPACE}){{0,4}}\{{{_SPACE}(?:["']|\w{{1,40}}:\s)"""
    rf"""|\[{_SPACE}(?:[\[(]{_SPACE}(?:["']|-?\d[\d.]*+,)|")"""
)
_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|(?<![^\s\[{(,:])'(?:[^'\\\n]++|\\.)*+'?"""
# A line that begins otherwise than JSON's do ends whatever was left open.
_OTHER_LINE = r"""\n(?![\s"'\[\]{}(),]|\d++[\t→]|(?:-?\d[\d.eE+-]*+|true|false|null)\s*+[,\]}])"""
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}(),]|{_OTHER_LINE}")
_BETWEEN = re.compile(r"[\s,]*+(?:\d++[\t→]\s*+)?")
_KEY = re.compile(rf"""{_SPACE}("(?:[^"\\\n]|\\.){{0,200}}"|'[^'\n]{{0,200}}'|\w++)\s*+:\s*+""")
_NAMING_KEY = re.compile(r"(?i:(?:.*[_ -])?(?:id|key|name|number|path|sku|title))|.*[a-z]I[dD]")
_LONGEST_NAMING, _FIELDS_TRIED = 100, 12
# Deeper brackets are only counted, which bounds the recursion below.
_DEEPEST = 32
# A short text's records are each a passage. A long one's are joined, to make about this many.
_PASSAGES, _SMALLEST_BYTES = 1000, 32
_NEARLY_ALL = 0.8


@dataclass(slots=True)
class _Member:
    """An array's element, or an object's key with its value."""

    start: int
    finish: int
    # The value's own members, if it is an array or an object.
    members: list["_Member"] = field(default_factory=list)
    is_object: bool = False


def find_json(text: str, start: int, finish: int) -> Iterator[tuple[int, int, list[Piece]]]:
    """Each run of values, with its pieces. One that is not exact is a long text, yet to be cut."""
    while opening := _OPENING.search(text, start, finish):
        values = []
        while opening:
            values.append(_scan(text, opening.start(), finish))
            start = values[-1].finish
            between = _BETWEEN.match(text, start, finish)
            opening = between and _OPENING.match(text, between.end(), finish)
        least = min(max((start - values[0].start) // _PASSAGES, _SMALLEST_BYTES), PASSAGE_BYTES)
        cutter = _Cutter(text, least)
        yield values[0].start, start, list(cutter.cut_values(values))


def _scan(text: str, start: int, finish: int) -> _Member:
    """The value that opens at `start`, up to where it closes or breaks off."""
    # Each open value, and last the member that is being read.
    path, too_deep = [_Member(start, start)], 0

    def end_member(at: int) -> None:
        member = path.pop()
        written = text[member.start : at]
        member.finish = member.start + len(written.rstrip())
        member.start = at - len(written.lstrip())
        if member.start < member.finish:
            path[-1].members.append(member)

    for token in _TOKEN.finditer(text, start, finish):
        mark = text[at := token.start()]
        if mark == "\n":
            finish = at
            break
        if mark in "[{(" and len(path) > _DEEPEST:
            too_deep += 1
        elif too_deep:
            too_deep -= mark in "]})"
        elif mark in "[{(":
            # A second value with no comma before it: a record was cut short, and the next begins.
            if path[-1].members:
                end_member(at)
                path.append(_Member(at, at))
            path[-1].is_object = mark == "{"
            path.append(_Member(at + 1, at + 1))
        elif mark == ",":
            end_member(at)
            path.append(_Member(at + 1, at + 1))
        elif mark in "]})":
            end_member(at)
            if len(path) == 1:
                finish = at + 1
                break
    while len(path) > 1:
        end_member(finish)
    path[0].finish = start + len(text[start:finish].rstrip())
    return path[0]


@dataclass(frozen=True, slots=True)
class _Cutter:
    text: str
    least: int

    def cut_values(self, values: list[_Member]) -> Iterator[Piece]:
        """Several in a row, as in JSON Lines, are records that have no path."""
        are_records = len(values) > 1
        for is_whole, run in groupby(values, lambda value: self._is_whole(value, are_records)):
            if is_whole:
                units = ((value.start, value.finish) for value in run)
                yield from (Piece(*span, "", True) for span in joined(self.text, units, self.least))
            else:
                yield from (piece for value in run for piece in self._cut(value, "$", ""))

    def _cut(self, value: _Member, path: str, naming: str) -> Iterator[Piece]:
        """Only whole members of one value are joined, so no piece has parts of two records."""
        naming = self._naming(value) or naming
        if not value.members:
            yield Piece(value.start, value.finish, _heading(path, naming))
            return
        are_records = not value.is_object or all(member.members for member in value.members)
        least = self.least if are_records and value.members[0].members else PASSAGE_BYTES
        firsts = {member.start: at for at, member in enumerate(value.members)}
        lasts = {member.finish: at for at, member in enumerate(value.members)}
        for is_whole, run in groupby(value.members, lambda one: self._is_whole(one, are_records)):
            if not is_whole:
                for member in run:
                    step = self._step(member) if value.is_object else f"[{firsts[member.start]}]"
                    yield from self._cut(member, path + step, naming)
                continue
            for start, finish in joined(self.text, ((m.start, m.finish) for m in run), least):
                first, last = firsts[start], lasts[finish]
                step = f"[{first}]" if first == last else f"[{first}:{last + 1}]"
                place = path if value.is_object else path + step
                yield Piece(start, finish, _heading(place, naming), True)

    def _is_whole(self, member: _Member, is_record: bool) -> bool:
        size = size_of(self.text, member.start, member.finish)
        if size <= PASSAGE_BYTES or size > WHOLE_BYTES:
            return size <= PASSAGE_BYTES
        return is_record or not self._only_holds_records(member)

    def _only_holds_records(self, value: _Member) -> bool:
        """As a list of orders does, or a reply that wraps one. An order with its items doesn't."""
        if len(value.members) > 1 and all(member.members for member in value.members):
            return True
        most = _NEARLY_ALL * (value.finish - value.start)
        inner = (one for one in value.members if one.finish - one.start > most)
        return not self._naming(value) and any(map(self._only_holds_records, inner))

    def _naming(self, value: _Member) -> str:
        """The field that says which record this is, such as `"id": 7`."""
        for member in value.members[:_FIELDS_TRIED] if value.is_object else ():
            is_short = not member.members and member.finish - member.start <= _LONGEST_NAMING
            key = _KEY.match(self.text, member.start, member.finish)
            if is_short and key and _NAMING_KEY.fullmatch(key[1].strip("\"' ")):
                return self.text[key.start(1) : member.finish]
        return ""

    def _step(self, member: _Member) -> str:
        if not (key := _KEY.match(self.text, member.start, member.finish)):
            return ".*"
        name = key[1].strip("\"' ")
        return f".{name}" if name.isidentifier() else f"[{key[1]}]"


def _heading(path: str, naming: str) -> str:
    return f"{path} ({naming})" if naming else "" if path == "$" else path
