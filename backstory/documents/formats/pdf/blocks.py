"""Joins a page's lines into paragraphs, and the paragraphs that stand side by side into tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest

from backstory.documents.formats.pdf.lines import Line

_BULLETS = "✓•◦▪●○■‣⁃∙·–*\ufffd-"
_MARKER = re.compile(
    rf"[{_BULLETS}]|[\[(]?(?:\d{{1,3}}|[a-z]|[ivx]+)[.)\]]|[A-Z\d]\d?(?:\.\d+)+\.?"
)


@dataclass(eq=False)
class Paragraph:
    lines: list[Line]

    @property
    def left(self) -> float:
        return min(line.left for line in self.lines)

    @property
    def right(self) -> float:
        return max(line.right for line in self.lines)

    @property
    def size(self) -> float:
        return self.lines[-1].size

    @property
    def top(self) -> float:
        return self.lines[0].baseline - 0.7 * self.lines[0].size

    @property
    def bottom(self) -> float:
        return self.lines[-1].baseline


@dataclass(eq=False)
class Table:
    # A cell is its lines. One that spans is the same list in each of its places.
    rows: list[list[list[Line]]]


def blocks_of(lines: list[Line]) -> Iterator[Paragraph | Table]:
    rows = _rows(_paragraphs(lines))
    for is_table, group in groupby(rows, _has_cells):
        for part in _close_together(list(group)):
            if is_table and len(part) > 1 and not _is_prose(part):
                yield _table(part)
            elif is_table and len(part) > 1:
                for column in zip(*_table(part).rows, strict=True):
                    yield from _paragraphs(list(dict.fromkeys(x for cell in column for x in cell)))
            else:
                yield from (block for row in part for block in _lone_row(row))


def _is_beside(one: Line, other: Line | None) -> bool:
    if other is None or other.turn != one.turn:
        return False
    return abs(other.baseline - one.baseline) < 0.5 * one.size and other.left > one.right


def _paragraphs(lines: list[Line]) -> list[Paragraph]:
    found: list[Paragraph] = []
    for line, following in zip_longest(lines, lines[1:]):
        if found and _goes_on(found[-1].lines, line) and not _is_beside(line, following):
            found[-1].lines.append(line)
        else:
            found.append(Paragraph([line]))
    return found


def _goes_on(lines: list[Line], line: Line) -> bool:
    last = lines[-1]
    step = line.baseline - last.baseline
    has_ended = last.text.endswith((".", ":", ";", "?", "!")) or last.text[0] in _BULLETS
    # Lines may be double-spaced, if the first is a full one that breaks off.
    is_full = last.right - last.left > 30 * last.size and last.right > line.right - 5 * last.size
    most = (2.5 if is_full and not has_ended else 1.55) * last.size
    if len(lines) > 1:
        most = 1.2 * (last.baseline - lines[-2].baseline)
    return (
        line.turn == last.turn
        and 0.5 * last.size < step < most
        and line.left < last.right
        and last.left < line.right
        and abs(line.size - last.size) < 0.12 * last.size
        and not (last.is_bold and not line.is_bold and not line.text[0].islower())
        and not (has_ended and _MARKER.fullmatch(line.text.split()[0]))
        and not (has_ended and len(lines) > 1 and line.left > last.left + 0.8 * last.size)
    )


def _rows(paragraphs: list[Paragraph]) -> list[list[Paragraph]]:
    rows: list[list[Paragraph]] = []
    for one in paragraphs:
        last = rows[-1][-1] if rows else None
        if last and one.left > last.right and one.top < last.bottom and last.top < one.bottom:
            rows[-1].append(one)
        else:
            rows.append([one])
    return rows


def _has_cells(row: list[Paragraph]) -> bool:
    """A bullet and its text are no row of a table."""
    first = row[0].lines[0].text
    is_item = (
        len(row) == 2
        and _MARKER.fullmatch(first)
        and re.search(r"[^\W\d]{3}", row[1].lines[0].text)
    )
    return len(row) > 1 and not is_item


def _close_together(rows: list[list[Paragraph]]) -> list[list[list[Paragraph]]]:
    parts = [[rows[0]]]
    for above, row in pairwise(rows):
        gap = min(one.top for one in row) - max(one.bottom for one in above)
        if not -row[0].size < gap < 3.5 * row[0].size:
            parts.append([])
        parts[-1].append(row)
    return parts


def _is_prose(rows: list[list[Paragraph]]) -> bool:
    """Columns of text that are drawn a line of each at a time, or lines that were spread wide."""
    texts = [one.lines[0].text for row in rows for one in row]
    is_running = sum(len(text.split()) > 3 for text in texts) > 0.7 * len(texts)
    return is_running and sum(text[0].islower() for text in texts) > 0.4 * len(texts)


def _lone_row(row: list[Paragraph]) -> Iterator[Paragraph | Table]:
    if len(row) > 1 and all(len(one.lines) == len(row[0].lines) > 2 for one in row):
        across = [list(lines) for lines in zip(*(one.lines for one in row), strict=True)]
        is_level = all(_is_beside(*pair) for lines in across for pair in pairwise(lines))
        if is_level and any(all(len(x.text.split()) < 4 for x in one.lines) for one in row):
            yield Table([[[line] for line in lines] for lines in across])  # drawn column by column
            return
    lines = row[0].lines
    for one in row[1:]:
        if _is_beside(lines[-1], one.lines[0]):
            lines = lines + one.lines
        else:
            yield Paragraph(lines)
            lines = one.lines
    yield Paragraph(lines)


def _table(rows: list[list[Paragraph]]) -> Table:
    """The fullest rows set the columns. In the others a cell goes under those that it overlaps."""
    width = max(map(len, rows))
    full = [row for row in rows if len(row) == width]
    columns = [
        (min(c.left for c in one), max(c.right for c in one)) for one in zip(*full, strict=True)
    ]
    is_even = all(one[1] < other[0] for one, other in pairwise(columns))
    if not is_even:
        columns = [(one.left, one.right) for one in full[0]]

    def places(cell: Paragraph) -> list[int]:
        return [
            n for n, (left, right) in enumerate(columns) if cell.left < right and left < cell.right
        ]

    for cell in (cell for row in rows for cell in row):
        if not places(cell):
            columns = sorted([*columns, (cell.left, cell.right)])
    grid: list[list[list[Line]]] = []
    for row in rows:
        cells: list[list[Line]] = [[] for _ in columns]
        for cell in row:
            spanned = places(cell) or [0]
            # Only a header is taken to span columns: a number must not be doubled on a guess.
            if grid or any(cells[place] for place in spanned):
                widths = [min(cell.right, right) - max(cell.left, left) for left, right in columns]
                spanned = [widths.index(max(widths))]
            lines = cells[spanned[0]] + cell.lines
            for place in spanned:
                cells[place] = lines
        grid.append(cells)
    return Table(grid)
