"""Cuts source code between definitions. It goes by indentation, so it suits most languages."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from backstory_memory.text.passages import PASSAGE_BYTES
from backstory_memory.text.structure.pieces import WHOLE_BYTES, Piece, joined, size_of

# Tools that read a file often put its number before each line.
_LINE = re.compile(r"^(?: *+\d++[\t→])?+([ \t]*+)(\S(?:.*\S)?)", re.MULTILINE)
_DEFINITION = re.compile(
    r"(?:(?:export|default|pub\S*|private|protected|static|async|final|abstract) )*"
    r"(?:(?:def|class|function|func|fn|fun|impl|struct|interface|enum|trait|module) [\w(<]"
    r"|(?!(?:if|else|for|while|switch|catch)\b)\w[\w<>\[\],*&:= ]{0,80}\(.*\{$)"
)
# These go on with the statement above them.
_GOES_ON = re.compile(r"[)\]}]|(?:end|else|elif|except|finally|catch|where)\b")
_LEADS_IN = re.compile(r"@|#|//|/\*|\*|--")
_FENCE = re.compile(r"^(?:```|~~~)", re.MULTILINE)
_CHARACTERS_TRIED = 20_000
_DEEPEST = 8


class _Line(NamedTuple):
    start: int
    finish: int
    indent: int
    code: str


def is_code(text: str) -> bool:
    """Whether a text is a source file. One with fenced code in it is Markdown."""
    lines = _lines(text[:_CHARACTERS_TRIED])
    shaped = sum(bool(line.indent) or line.code[-1] in "{};:)" for line in lines)
    return (
        2 * shaped >= len(lines) > 3
        and any(_DEFINITION.match(line.code) and len(line.code) < 200 for line in lines)
        and not _FENCE.search(text)
    )


def split_code(text: str) -> list[Piece]:
    """A piece that is not exact is one very long line, yet to be cut."""
    return list(_cut(text, _lines(text), "", 0))


def _lines(text: str) -> list[_Line]:
    lines, in_string = [], False
    for line in _LINE.finditer(text):
        # A long string's lines may begin anywhere, and still belong to their statement.
        indent = len(text) if in_string else len(line[1].expandtabs(4))
        lines.append(_Line(*line.span(), indent, line[2]))
        in_string ^= line[2].count('"""') % 2 == 1
    return lines


def _cut(text: str, lines: Sequence[_Line], heading: str, depth: int) -> Iterator[Piece]:
    def fits(unit: Sequence[_Line]) -> bool:
        return size_of(text, unit[0].start, unit[-1].finish) <= WHOLE_BYTES

    units = _statements(lines, is_inside=depth > 0) if lines else []
    if depth == _DEEPEST or (depth and len(units) == 1):
        units = [[line] for line in lines]
    for is_whole, run in groupby(units, fits):
        if is_whole:
            spans = joined(text, ((one[0].start, one[-1].finish) for one in run), PASSAGE_BYTES)
            # The first piece of a definition has its opening line already.
            yield from (Piece(*s, heading if s[0] > lines[0].start else "", True) for s in spans)
            continue
        for unit in run:
            if len(unit) == 1:
                yield Piece(unit[0].start, unit[0].finish, heading)
            else:
                opening = next((one for one in unit if not _LEADS_IN.match(one.code)), unit[0])
                yield from _cut(text, unit, opening.code, depth + 1)


def _statements(lines: Sequence[_Line], *, is_inside: bool) -> list[Sequence[_Line]]:
    """The outermost statements, each with its comments, or else those of one statement's body."""
    level = min(line.indent for line in lines)
    if is_inside:
        level = min((line.indent for line in lines if line.indent > level), default=level)
    starts = [
        at
        for at, (above, line) in enumerate(pairwise(lines), 1)
        if line.indent == level
        and not _GOES_ON.match(line.code)
        and not (level <= above.indent <= level + 1 and _LEADS_IN.match(above.code))
        and not (line.code == "{" and above.indent == level and above.code[-1] not in "},")
    ]
    return [lines[start:end] for start, end in pairwise([0, *starts, len(lines)])]
