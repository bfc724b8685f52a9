"""Writes what a reader sees as Markdown: tables, raised text, numbering and pages."""

import re
from collections.abc import Iterable, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from backstory.errors import InvalidArgument

# A document says where each of its pages begins with such a line, which no viewer shows.
PAGE_MARK = re.compile(r"<!-- page ([\w.-]{1,12}) -->")

# These stand in the text until `settled` has seen what is beside them.
_RAISED_END, _LOWERED = "\x01", "\x02"
_SPELLED_RAISED = re.compile(r"st|nd|rd|th|[®™©℠*†‡°]+")
_OPENS_BLOCK = re.compile(r"^(?= {0,3}(?:#{1,6}[ \t]|```|~~~|(?:={3,}|-{3,})\s*$))", re.MULTILINE)
_OPENS_MARKUP = re.compile(
    r"(?=<!--|\{\s*/\*|\{%-?\s*comment|<(?:script|style|template|table|su[bp])\b"
    r"|<\w[^<>]{0,500}(?:hidden|none))",
    re.IGNORECASE,
)
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
# Repeating the cells that span could make a small file huge.
_MOST_GROWTH, _WIDEST_SPAN = 50, 100
# A longer text that spans columns is a remark, and no value of each.
_LONGEST_SHARED_VALUE = 80


class Cell(NamedTuple):
    text: str
    rows: int = 1
    columns: int = 1
    is_header: bool = False


def page_mark(page: str) -> str:
    return f"<!-- page {page} -->"


def heading(level: int, title: str) -> str:
    return f"{'#' * min(level, 6)} {' '.join(title.split())}" if title.strip() else ""


def link(text: str, address: str) -> str:
    """A link to another page of the same site means nothing to a model. Its words stay."""
    words = text.strip()
    if not words or "\n" in words or words in address or not re.match(r"https?:|mailto:", address):
        return text
    return text.replace(words, f"[{words}]({address})", 1)


def struck(text: str) -> str:
    return text.replace(text.strip(), f"~~{text.strip()}~~", 1) if text.strip() else text


def literal(text: str) -> str:
    """Escapes only what would be hidden or be read as markup: a prompt pays for each backslash."""
    return _OPENS_BLOCK.sub(r"\\", _OPENS_MARKUP.sub(r"\\", text))


def raised(text: str) -> str:
    """A footnote's mark or an exponent is kept apart, so that $25¹ is `$25^1` and never $251."""
    words = text.strip()
    if not words or _SPELLED_RAISED.fullmatch(words):
        return text
    is_plain = re.fullmatch(r"[-−+]?\w+|\[.*\]|\(.*\)", words)
    return text.replace(words, f"^{words if is_plain else f'({words})'}{_RAISED_END}", 1)


def lowered(text: str) -> str:
    return f"{_LOWERED}{text}{_RAISED_END if text[-1:].isdigit() else ''}"


def settled(text: str) -> str:
    """H₂O is `H2O`, and 101₂ is `101_2`."""
    text = re.sub(rf"(?<=\d){_LOWERED}(?=\d)", "_", text).replace(_LOWERED, "")
    return re.sub(rf"{_RAISED_END}(?=[.,]?\d)", " ", text).replace(_RAISED_END, "")


def numeral(number: int, style: str) -> str:
    """`style` is the first of its kind, as in HTML: 1, a, A, i or I."""
    if style.lower() not in ("a", "i") or not 0 < number < 4000:
        return str(number)
    text = ""
    if style.lower() == "a":
        while number:
            number, letter = divmod(number - 1, 26)
            text = ascii_lowercase[letter] + text
    for letters, value in _ROMAN.items():
        count, number = divmod(number, value)
        text += letters * count
    return text.upper() if style.isupper() else text


def table(rows: Iterable[Sequence[Cell]]) -> str:
    """A cell that spans rows or columns is repeated, so that each value is under its header."""
    rows = list(rows)
    most = _MOST_GROWTH * sum(_size(row) + 1 for row in rows)
    grid = [row for row in _grid(rows, most) if any(cell.text for cell in row)]
    width = max(map(len, grid), default=0)
    if len(grid) * width > most:
        raise _too_large()
    above = []
    while len(grid) > 1 and width > 1 and grid[0][0].columns >= width:  # a title
        above.append(grid.pop(0)[0].text)
    if not grid:
        return ""
    grid = [row + [Cell("")] * (width - len(row)) for row in grid]
    depth = _header_rows(grid)
    header = [
        " ".join(dict.fromkeys(cell.text for cell in column if cell.text))
        for column in zip(*grid[:depth], strict=True)
    ]
    lines = [header, ["---"] * width, *([cell.text for cell in row] for row in grid[depth:])]
    return "\n\n".join([*above, "\n".join(f"| {' | '.join(line)} |" for line in lines)])


def _size(cells: Iterable[Cell]) -> int:
    return sum(len(cell.text) + 3 for cell in cells)


def _grid(rows: Iterable[Sequence[Cell]], most: int) -> list[list[Cell]]:
    grid: list[list[Cell]] = []
    size = 0
    for cells in rows:
        row = {
            column: cell._replace(rows=cell.rows - 1)
            for column, cell in enumerate(grid[-1] if grid else ())
            if cell.rows > 1
        }
        column = 0
        for cell in cells:
            while column in row:
                column += 1
            cell = cell._replace(text=" ".join(cell.text.split()).replace("|", r"\|"))
            for offset in range(min(max(cell.columns, 1), _WIDEST_SPAN)):
                is_remark = offset and len(cell.text) > _LONGEST_SHARED_VALUE
                row[column + offset] = cell._replace(text="") if is_remark else cell
            if len(row) + size > most:
                raise _too_large()
        grid.append([row.get(column, Cell("")) for column in range(max(row, default=-1) + 1)])
        if (size := size + _size(grid[-1])) > most:
            raise _too_large()
    width = max(map(len, grid), default=0)
    for row_ in grid:  # what spans the whole table is said once
        if row_ and row_[0].columns >= width:
            row_[1:] = []
    return grid


def _header_rows(grid: list[list[Cell]]) -> int:
    """The first row, and those below it that are marked as header or that divide its columns."""
    depth = 1
    while depth < min(len(grid) - 1, 4):
        above, row = grid[depth - 1], grid[depth]
        is_marked = all(cell.is_header for cell in row if cell.text) and row[0].columns < len(row)
        divides = any(a.columns > b.columns for a, b in zip(above, row, strict=True))
        if not (is_marked or (divides and (above[0].rows > 1 or not row[0].text))):
            break
        depth += 1
    return depth


def _too_large() -> InvalidArgument:
    return InvalidArgument(
        "DOCUMENT_TOO_LARGE", "a table's merged cells span too many others; unmerge them"
    )
