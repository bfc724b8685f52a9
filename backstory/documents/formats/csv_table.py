"""Reads CSV as a table."""

import csv
import io
import re
from collections import Counter
from itertools import islice

from backstory.documents.formats.reading import unreadable
from backstory.documents.markup import Cell, literal, table

# Excel reads this first line as the name of the separator.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\r?\n')
_SAMPLE_ROWS = 50


def read_csv(text: str) -> str:
    if named := _SEPARATOR_LINE.match(text):
        separator, text = named[1], text[named.end() :]
    else:
        separator = max("\t;,|", key=lambda one: _evenness(text, one))
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        rows = [(reader.line_num, cells) for row in reader if (cells := _trimmed(row))]
    except csv.Error as problem:
        raise unreadable(
            f"line {reader.line_num} is not CSV ({problem}); mend its quotes"
        ) from None
    blocks = []
    # A title or a remark above the header is a row of one cell.
    while len(rows) > 1 and len(rows[0][1]) == 1 and any(len(row) > 1 for _, row in rows[:9]):
        blocks.append(literal(rows.pop(0)[1][0]))
    for line, row in rows:
        if len(row) > len(rows[0][1]):
            raise unreadable(
                f"line {line} has {len(row)} values, and the header on line {rows[0][0]} has "
                f"{len(rows[0][1])}; name every column, and quote a value that holds {separator!r}"
            )
    return "\n\n".join([*blocks, table([Cell(literal(one)) for one in row] for _, row in rows)])


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1].strip():
        row.pop()
    return row


def _evenness(text: str, separator: str) -> int:
    """How many of the first rows this separator cuts into equally many cells."""
    rows = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=separator)
    widths = Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0)
