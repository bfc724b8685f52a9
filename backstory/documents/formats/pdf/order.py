"""Mends the order of a page's blocks where it plainly isn't the one in which they are read."""

import unicodedata

from backstory.documents.formats.pdf.blocks import Paragraph, Table
from backstory.documents.formats.pdf.lines import Line

# A page with more is a map or a chart, and the work is quadratic.
_MOST_BLOCKS = 1000


class _Stretch:
    """Blocks that were drawn one below the other, such as a column."""

    def __init__(self, block: Paragraph | Table) -> None:
        lines = _lines(block)
        self.blocks = [block]
        self.left, self.right = min(x.left for x in lines), max(x.right for x in lines)
        self.top, self.bottom = min(x.baseline for x in lines), max(x.baseline for x in lines)
        self.is_turned = any(line.turn for line in lines)
        self.reads_leftwards = any(
            unicodedata.bidirectional(line.text[0]) in ("R", "AL") for line in lines
        )

    def is_above(self, other: "_Stretch") -> bool:
        shared = min(self.right, other.right) - max(self.left, other.left)
        narrower = min(self.right - self.left, other.right - other.left)
        return self.bottom < other.top - 1 and shared > narrower / 2

    def precedes(self, other: "_Stretch") -> bool:
        is_level = self.top <= other.bottom and other.top <= self.bottom
        is_before = self.left > other.right if self.reads_leftwards else self.right < other.left
        return not other.is_turned and (self.is_above(other) or (is_level and is_before))

    def extend(self, below: "_Stretch") -> None:
        self.blocks += below.blocks
        self.left, self.right = min(self.left, below.left), max(self.right, below.right)
        self.bottom = below.bottom


def in_reading_order(blocks: list[Paragraph | Table]) -> list[Paragraph | Table]:
    """A stretch moves only before one that it is wholly above, or wholly to the left of."""
    if len(blocks) > _MOST_BLOCKS:
        return blocks
    drawn: list[_Stretch] = []
    for one in map(_Stretch, blocks):
        last = drawn[-1] if drawn and not (drawn[-1].is_turned or one.is_turned) else None
        # A page's head and its foot are often drawn together, with the rest still to come.
        if last and last.is_above(one) and one.top - last.bottom < 100:
            last.extend(one)
        else:
            drawn.append(one)
    ordered: list[_Stretch] = []
    for one in drawn:
        later = (
            at for at, other in enumerate(ordered) if not one.is_turned and one.precedes(other)
        )
        ordered.insert(next(later, len(ordered)), one)
    return [block for one in ordered for block in one.blocks]


def _lines(block: Paragraph | Table) -> list[Line]:
    if isinstance(block, Paragraph):
        return block.lines
    return [line for row in block.rows for cell in row for line in cell]
