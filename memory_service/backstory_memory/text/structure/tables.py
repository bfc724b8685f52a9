"""Cuts CSV, and tables as Markdown or a database prints them, between rows."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from backstory_memory.text.markdown import TABLE_RULE
from backstory_memory.text.passages import PASSAGE_BYTES
from backstory_memory.text.structure.pieces import WHOLE_BYTES, Piece, joined, size_of

_LINE = re.compile(r"(?<![^\n])(?=[^\S\n]*+\S)[^\r\n]*+")
# A quoted cell of CSV may hold line breaks.
_QUOTED = r'(?<![^,;\t\n])"(?:[^"]|""){0,4000}+"(?![^,;\t\r\n])'
_ROW = re.compile(rf"(?<![^\n])(?=[^\S\n]*+\S)(?:{_QUOTED}|[^\r\n])++")
_COLUMN_NAME = re.compile(r"[^\d\s:{}\[\]][^:{}]{0,59}|\d{4}")
# A title, or the command that printed the table, may come before the header.
_LINES_BEFORE = 3
_FEWEST_ROWS, _ROWS_TRIED = 3, 10


def split_table(text: str, start: int, finish: int) -> tuple[int, int, list[Piece]] | None:
    """If the range opens with a table: its range, up to a blank line, and its rows."""
    lines = list(islice(_LINE.finditer(text, start, finish), _LINES_BEFORE + 2))
    for header, below in pairwise(lines):
        if "|" in header[0] and TABLE_RULE.fullmatch(below[0]):
            rows = _rows(_LINE, text, below.end(), finish)
        elif _heads_csv(header[0], text, header.end(), finish):
            rows = _rows(_ROW, text, header.end(), finish)
        else:
            continue
        pieces = [
            Piece(*span, "", size_of(text, *span) <= WHOLE_BYTES).moved(0, _tidy(header[0]))
            for span in joined(text, rows, PASSAGE_BYTES // 2)
        ]
        return (header.start(), pieces[-1].finish, pieces) if pieces else None
    return None


def _rows(
    pattern: re.Pattern[str], text: str, start: int, finish: int
) -> Iterator[tuple[int, int]]:
    for row in pattern.finditer(text, start, finish):
        if text.count("\n", start, row.start()) > 1:
            return
        yield row.span()
        start = row.end()


def _heads_csv(line: str, text: str, start: int, finish: int) -> bool:
    separator = max(",\t;|", key=line.count)
    names = line.strip().split(separator)
    # Prose has a space after each comma, and CSV seldom does.
    if len(names) < 2 or (len(names) == 2 and names[1].startswith(" ")):
        return False
    if not all(_COLUMN_NAME.fullmatch(name.strip()) for name in names):
        return False
    rows = [text[slice(*row)] for row in islice(_rows(_ROW, text, start, finish), _ROWS_TRIED)]
    alike = sum(re.sub(_QUOTED, "", row).count(separator) == len(names) - 1 for row in rows)
    return alike >= max(_FEWEST_ROWS, len(rows) - 1)


def _tidy(header: str) -> str:
    return re.sub(" +", " ", header.strip())
