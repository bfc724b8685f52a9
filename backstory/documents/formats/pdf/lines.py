"""Joins the characters of a page into lines, in the order in which the page draws them.

In nearly every PDF that is the order in which its author wrote them, column after column.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from backstory.documents import markup
from backstory.documents.formats.pdf.characters import Character, read_characters

# Gaps, as shares of the font's size: the least between words, and the most inside a line.
_WORD_GAP, _WIDEST_GAP = 0.125, 0.95
# And the most in a line that is spread to both margins.
_WIDEST_SPREAD = 3
_ACCENTS = dict(
    zip("´`¨ˆ˜¸ˇ˚˘˙", "\u0301\u0300\u0308\u0302\u0303\u0327\u030c\u030a\u0306\u0307", strict=True)
)


@dataclass(eq=False)
class Line:
    """It ends at a wide gap, such as that between two cells or columns."""

    characters: list[Character]

    def __post_init__(self) -> None:
        sizes = Counter(one.size for one in self.characters)
        self.size = max(size for size, n in sizes.items() if n * 4 >= max(sizes.values()))
        self.baseline = next(one.baseline for one in self.characters if one.size == self.size)
        self.left = min(one.left for one in self.characters)
        self.right = max(one.right for one in self.characters)
        self.is_bold = all(one.is_bold for one in self.characters if one.text.isalpha())
        self.turn = self.characters[0].turn
        self.text = self._text()

    def _text(self) -> str:
        def shift(one: Character) -> int:
            rise = (self.baseline - one.baseline) / self.size
            return (rise > 0.2) - (rise < -0.08) if one.size < 0.92 * self.size else 0

        text = ""
        for direction, group in groupby(self.characters, shift):
            words = "".join(" " * one.follows_space + one.text for one in group)
            text += (
                (markup.raised if direction > 0 else markup.lowered)(words) if direction else words
            )
        return unicodedata.normalize("NFC", text.strip())


class Page(NamedTuple):
    lines: list[Line]
    # How many quarters the page was turned for its text to be upright.
    turn: int


def read_lines(page: pypdfium2.PdfPage) -> Page:
    drawn = read_characters(page)
    # A scan that was read by OCR has all of its text invisible, behind the picture.
    shown = [one for one in drawn if one.is_painted]
    if len(shown) * 4 < len(drawn) and has_large_picture(page):
        shown = drawn
    turn = Counter(one.turn for one in shown).most_common(1)[0][0] if shown else 0
    if shown and page.get_rotation() != turn * 90:
        # PDFium orders text for the page as it is displayed, which may be on its side.
        page.set_rotation(turn * 90)
        return read_lines(page)
    lines = lines_of(one._replace(turn=(one.turn - turn) % 4) for one in shown)
    return Page(list(_justified(lines)), turn)


def has_large_picture(page: pypdfium2.PdfPage) -> bool:
    bounds = (one.get_bounds() for one in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(area > 0.6 * math.prod(page.get_size()))


def lines_of(characters: Iterable[Character]) -> Iterator[Line]:
    held: list[Character] = []
    for one in characters:
        if held:
            last = held[-1]
            size, gap = max(last.size, one.size), one.left - last.right
            is_level = one.turn == last.turn and abs(one.baseline - last.baseline) < 0.6 * size
            if is_level and (accented := _accented(last, one)):
                held[-1] = accented
                continue
            is_backwards = gap < -1.5 * size and not _reads_leftwards(held, one)
            if not is_level or gap > _WIDEST_GAP * size or is_backwards:
                yield Line(_spaced(held))
                held = []
        held.append(one)
    if held:
        yield Line(_spaced(held))


def _justified(lines: Iterable[Line]) -> Iterator[Line]:
    """Joins a line's pieces again where even gaps only spread it as wide as the line next to it."""
    rows = [list(row) for _, row in groupby(lines, lambda line: (line.turn, round(line.baseline)))]
    for at, row in enumerate(rows):
        gaps = [(other.left - one.right) / one.size for one, other in pairwise(row)]
        is_even = gaps and min(gaps) > 0 and max(gaps) < min(min(gaps) + 0.3, _WIDEST_SPREAD)
        if is_even and any(
            len(near) == 1
            and abs(near[0].baseline - row[0].baseline) < 1.6 * row[0].size
            and abs(near[0].right - row[-1].right) < 2
            and abs(near[0].left - row[0].left) < 2 * row[0].size
            for near in rows[max(at - 1, 0) : at + 2]
        ):
            yield Line(
                [
                    one if number else one._replace(follows_space=True)
                    for piece in row
                    for number, one in enumerate(piece.characters)
                ]
            )
        else:
            yield from row


def _spaced(characters: list[Character]) -> list[Character]:
    """Many PDFs draw no spaces. A gap is one if it is wider than those between the letters."""
    gaps = [(b.left - a.right) / max(a.size, b.size) for a, b in pairwise(characters)]
    least = _WORD_GAP + (max(sorted(gaps)[len(gaps) // 3], 0) if len(gaps) > 5 else 0.06)
    return characters[:1] + [
        one._replace(follows_space=True) if gap > least and not is_wide(one.text[0]) else one
        for one, gap in zip(characters[1:], gaps, strict=True)
    ]


def _reads_leftwards(held: list[Character], one: Character) -> bool:
    return any(unicodedata.bidirectional(c.text[0]) in ("R", "AL") for c in (*held[-12:], one))


def is_wide(letter: str) -> bool:
    """Chinese and Japanese are spread to fill a line, and have no spaces."""
    return unicodedata.east_asian_width(letter) in "WF"


def _accented(one: Character, other: Character) -> Character | None:
    """TeX draws é as an accent, and then an e in the same place."""
    for accent, letter in ((one, other), (other, one)):
        is_above = letter.left < (accent.left + accent.right) / 2 < letter.right
        if (
            accent.text in _ACCENTS
            and letter.text not in _ACCENTS
            and is_above
            and letter.text.isalpha()
        ):
            text = letter.text.replace("ı", "i") + _ACCENTS[accent.text]
            return letter._replace(text=text, follows_space=one.follows_space)
    return None
