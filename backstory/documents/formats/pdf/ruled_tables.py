"""Puts a page's text into the cells that its rules draw, which pdfplumber finds."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice, pairwise

import pdfplumber.page
import pypdfium2
import pypdfium2.raw as pdfium
from pdfplumber.table import merge_edges

from backstory.documents.formats.pdf.blocks import Paragraph, Table, blocks_of
from backstory.documents.formats.pdf.characters import Character, upright
from backstory.documents.formats.pdf.lines import Line, Page, lines_of

_Box = tuple[float, float, float, float]
# A page that draws more is a map or a chart, and the search for cells is quadratic.
_MOST_PATHS = 5000
_MOST_REPEATED_LINES = 30
_VALUE = re.compile(r"\W{0,2}\d[\d\W]*")


def may_have_rules(page: pypdfium2.PdfPage) -> bool:
    """pdfplumber reads the page again, and slowly, so it is asked only where it may find any."""
    paths = list(islice(page.get_objects([pdfium.FPDF_PAGEOBJ_PATH]), _MOST_PATHS))
    sizes = [
        (right - left, top - bottom) for left, bottom, right, top in (p.get_bounds() for p in paths)
    ]
    return len(paths) < _MOST_PATHS and all(any(size[n] > 8 for size in sizes) for n in (0, 1))


def ruled_cells(page: pdfplumber.page.Page, turn: int) -> list[list[_Box]]:
    """The cells of each table, in the places that `Line` uses."""
    x0, y0, x1, y1 = page.page_obj.mediabox

    def place(x: float, top: float) -> tuple[float, float]:
        x, top = x - page.mediabox[0], top - page.mediabox[1]
        unturned = [(x0 + x, y1 - top), (x0 + top, y0 + x), (x1 - x, y0 + top), (x1 - top, y1 - x)]
        x, y = unturned[page.rotation // 90 % 4]
        return upright(x, y, turn)

    def box(cell: _Box) -> _Box:
        xs, ys = zip(place(*cell[:2]), place(*cell[2:]), strict=True)
        return round(min(xs), 1), round(min(ys), 1), round(max(xs), 1), round(max(ys), 1)

    found = []
    if len(page.edges) < 4 * _MOST_PATHS:
        sides = {"explicit_vertical_lines": _open_sides(page)}
        found = [list(map(box, table.cells)) for table in page.find_tables(sides)]
    page.close()
    return found


def _open_sides(page: pdfplumber.page.Page) -> list[dict[str, object]]:
    """Rules to close the tables that have some between their columns, and none at their sides."""
    rules = merge_edges([edge for edge in page.edges if edge["orientation"]], 3, 3, 3, 3)
    across = sorted((one for one in rules if one["orientation"] == "h"), key=_ends_and_top)
    down = [one for one in rules if one["orientation"] == "v"]
    sides: list[dict[str, object]] = []
    for upper, lower in pairwise(across):
        top, bottom = upper["top"], lower["top"]
        if _ends_and_top(upper)[:2] == _ends_and_top(lower)[:2] and any(
            upper["x0"] + 3 < one["x0"] < upper["x1"] - 3
            and one["top"] < top + 3
            and one["bottom"] > bottom - 3
            for one in down
        ):
            side = {"object_type": "line", "top": top, "bottom": bottom, "height": bottom - top}
            sides += [side | {"x0": upper[end], "x1": upper[end]} for end in ("x0", "x1")]
    return sides


def _ends_and_top(rule: dict[str, float]) -> tuple[int, int, float]:
    return round(rule["x0"] / 4), round(rule["x1"] / 4), rule["top"]


def blocks_with_tables(page: Page, ruled: list[list[_Box]]) -> Iterator[Paragraph | Table]:
    """A table stands where its first line was drawn."""
    table_of: dict[Line, Table] = {}
    for cells in ruled:
        free = [line for line in page.lines if line not in table_of]
        if found := _fill(cells, free):
            table_of |= dict.fromkeys(found[1], found[0])
    seen = set()
    for table, lines in groupby(page.lines, table_of.get):
        if table is None:
            yield from blocks_of(list(lines))
        elif table not in seen:
            seen.add(table)
            yield table


def _fill(cells: list[_Box], lines: list[Line]) -> tuple[Table, list[Line]] | None:
    """The table, and the lines that went into it. None if the rules don't tell rows and columns."""
    lefts, tops = sorted({cell[0] for cell in cells}), sorted({cell[1] for cell in cells})
    right, bottom = max(cell[2] for cell in cells), max(cell[3] for cell in cells)
    if sum((c[2] - c[0]) * (c[3] - c[1]) for c in cells) > 1.02 * (right - lefts[0]) * (
        bottom - tops[0]
    ):
        return None  # the boxes of a diagram, which overlap
    held: dict[_Box, list[Line]] = {cell: [] for cell in cells}
    taken = []
    for line in lines:
        if line.turn:
            if own := _cell_of_turned(line, cells):
                held[own].append(line)
                taken.append(line)
            continue
        middle = line.baseline - 0.3 * line.size
        if not (tops[0] < middle < bottom and line.left < right and lefts[0] < line.right):
            continue
        level = [cell for cell in cells if cell[1] <= middle < cell[3]]
        pieces = list(_cut(line, level))
        if any(cell is None for cell, _ in pieces):
            if line.left < lefts[0] - 2 or line.right > right + 2:
                continue
            return None  # a diagram, or a table that is ruled only in part
        taken.append(line)
        for cell, characters in pieces:
            held[cell or cells[0]] += lines_of(characters)
    divided = {cell for cell in cells if len(_levels(held[cell])) < len(held[cell])}

    def lines_at(left: float, next_left: float, top: float) -> list[Line]:
        for cell in cells:
            if cell[0] <= left < cell[2] - 0.2 and cell[1] <= top < cell[3] - 0.2:
                spans = cell[0] < left or cell[2] > next_left + 0.2
                return (
                    _above(held[cell], left, next_left) if spans and cell in divided else held[cell]
                )
        return []

    rows = [[lines_at(*column, top) for column in pairwise([*lefts, right])] for top in tops]
    banded, rows = filter(any, rows), []
    for row in banded:
        starts = _row_starts(row)
        if starts and any(len(_levels(cell)) < 0.8 * len(cell) for cell in row):
            return None  # there are columns, too, that no rule divides
        rows += _unstacked(row, starts) if starts else [row]
    if sum(len({id(cell) for cell in row if cell}) > 1 for row in rows) < 2:
        return None
    # A drawing's frame makes cells too, and those would lose its labels or repeat them all.
    places = Counter(line for row in rows for cell in row for line in cell)
    if any(
        not places[line] or (places[line] > 2 and len(own) > _MOST_REPEATED_LINES)
        for own in held.values()
        for line in own
    ):
        return None
    return Table(rows), taken


def _above(lines: list[Line], left: float, right: float) -> list[Line]:
    """One column's share of a cell that holds the headers of several, and perhaps their title."""
    counts = Counter(round(line.baseline) for line in lines)
    is_title = {line: counts[round(line.baseline)] == 1 for line in lines}
    own = (one for one in lines if is_title[one] or left <= (one.left + one.right) / 2 < right)
    return sorted(own, key=lambda line: line.baseline)


def _cell_of_turned(line: Line, cells: list[_Box]) -> _Box | None:
    """The header of a narrow column may be written upwards."""
    x, y = (line.left + line.right) / 2, line.baseline - 0.3 * line.size
    for _ in range(line.turn):
        x, y = y, -x
    return next((box for box in cells if box[0] <= x < box[2] and box[1] <= y < box[3]), None)


def _cut(line: Line, cells: list[_Box]) -> Iterator[tuple[_Box | None, list[Character]]]:
    """A line is cut where a rule passes between its words. A word that overflows stays whole."""
    placed, cell = [], None
    for number, one in enumerate(line.characters):
        if one.follows_space or not number:
            middle = (one.left + one.right) / 2
            cell = next((box for box in cells if box[0] <= middle < box[2]), cell)
        placed.append((cell, one))
    for box, group in groupby(placed, lambda pair: pair[0]):
        yield box, [one for _, one in group]


def _levels(cell: list[Line]) -> list[int]:
    return sorted({round(line.baseline) for line in cell})


def _row_starts(row: list[list[Line]]) -> list[int]:
    """Where rows begin that have no rule between them. Nothing, if lines are only wrapped."""
    tall = list({id(cell): cell for cell in row if len(_levels(cell)) > 1}.values())
    if len(tall) < 2 or any(line.turn for cell in row for line in cell):
        return []
    levels = sorted(map(_levels, tall), key=len)
    values = [cell for cell in tall if all(_VALUE.fullmatch(line.text) for line in cell)]
    starts = _levels([line for cell in values for line in cell])
    # Beside two numbers in one cell, two lines in another may be one sentence.
    if len(values) > 1 or (len(starts) > 2 and len(starts) == len(levels[0])):
        return [start for start in starts if start - 1 not in starts]
    is_short = any(all(len(line.text.split()) < 3 for line in cell) for cell in tall)
    is_even = len(tall) == sum(map(bool, row)) and len(levels[-1]) < 1.5 * len(levels[0])
    return levels[0] if is_short and is_even and len(levels[0]) > 4 else []


def _unstacked(row: list[list[Line]], starts: list[int]) -> Iterator[list[list[Line]]]:
    """A lone line belongs to all the rows if it stands between them, or in the first column."""

    def spans(cell: list[Line]) -> bool:
        is_between = all(abs(line.baseline - start) > 2 for line in cell for start in starts)
        return len(cell) == 1 and (is_between or cell is row[0])

    for top, bottom in pairwise([-math.inf, *(start - 3 for start in starts[1:]), math.inf]):
        yield [
            cell if spans(cell) else [line for line in cell if top <= line.baseline < bottom]
            for cell in row
        ]
