"""Reads the characters that a page draws, with PDFium.

Places are in points from the top left, on the page as it lies when the character is upright.
"""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from backstory.documents.formats.symbols import UNKNOWN, symbol

_BOLD = re.compile(r"bold|black|heavy|demi|-medi|cmbx|sfbx", re.IGNORECASE)
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# TeX's fonts keep ligatures and dashes at these codes, and often name no character for them.
_TEX_CODES = {11: "ff", 12: "fi", 13: "fl", 14: "ffi", 15: "ffl", 16: "“", 17: "”", 21: "–"}
_TEX_CODES |= {22: "—", 27: "ff", 28: "fi", 29: "fl", 30: "ffi", 31: "ffl"}
_BITMAP_FONT_SIZE = 10
# As a share of the font's size. PDFium adds some spaces between letters that are as close as this.
_TOUCHING = 0.03


class Character(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_bold: bool
    follows_space: bool
    # In quarters.
    turn: int
    is_painted: bool


class _Look(NamedTuple):
    font: int | None
    font_name: str
    size: float
    turn: int
    is_painted: bool


def upright(x: float, y: float, turn: int) -> tuple[float, float]:
    """From the PDF's own coordinates, in which y grows upwards."""
    return [(x, -y), (y, x), (-x, y), (-y, -x)][turn]


def read_characters(page: pypdfium2.PdfPage) -> list[Character]:
    """A font that names no character for a glyph gives the glyph's code, which may be anything."""
    drawn = list(_drawn(page))
    fonts: defaultdict[int | None, list[str]] = defaultdict(list)
    for one, font, is_unmapped in drawn:
        fonts[font] += one.text * is_unmapped
    in_ascii = {font for font, letters in fonts.items() if _spell_words("".join(letters))}
    # A font may name its letters, and not its ligatures.
    named = {font for _, font, is_unmapped in drawn if not is_unmapped}
    return [
        one
        if not is_unmapped or font in in_ascii or (font in named and len(one.text) > 1)
        else one._replace(text=UNKNOWN)
        for one, font, is_unmapped in drawn
    ]


def _spell_words(text: str) -> bool:
    """Whether letters are as common in it as in languages that are written in the Latin script."""
    letters = re.sub(r"[^A-Za-z]", "", text).lower()
    vowels, common = (sum(map(letters.count, kind)) for kind in ("aeiou", "aeinorst"))
    return len(letters) > 4 and vowels > 0.25 * len(letters) and common > 0.45 * len(letters)


def _drawn(page: pypdfium2.PdfPage) -> Iterator[tuple[Character, int | None, bool]]:
    """Each character, its font, and whether that font names none for its glyph."""
    text_page = page.get_textpage()
    text, (left, bottom, right, top) = text_page.raw, page.get_bbox()
    box, x, y = pdfium.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    looks: dict[int | None, _Look] = {}
    follows_space, is_guess, high_surrogate, last_end = False, False, 0, math.inf
    for index in range(text_page.count_chars()):
        code = pdfium.FPDFText_GetUnicode(text, index)
        is_unmapped = pdfium.FPDFText_HasUnicodeMapError(text, index) == 1
        if 0xD800 <= code < 0xDC00:
            high_surrogate = code
            continue
        if 0xDC00 <= code < 0xE000 and high_surrogate:
            code = 0x10000 + (high_surrogate - 0xD800) * 0x400 + code - 0xDC00
        if code == 32 or (code < 0x110000 and chr(code).isspace() and not is_unmapped):
            follows_space, is_guess = True, pdfium.FPDFText_IsGenerated(text, index) == 1
            continue
        pdfium.FPDFText_GetCharOrigin(text, index, x, y)
        if not (left - 1 <= x.value <= right and bottom - 1 <= y.value <= top):
            continue
        run = pdfium.FPDFText_GetTextObject(text, index)
        if (key := _address(run)) not in looks:
            looks[key] = _look(text, index, run)
        font, name, size, turn, is_painted = looks[key]
        pdfium.FPDFText_GetLooseCharBox(text, index, box)
        start, end = sorted(
            (upright(box.left, box.top, turn)[0], upright(box.right, box.bottom, turn)[0])
        )
        baseline, is_bold = upright(x.value, y.value, turn)[1], bool(_BOLD.search(name))
        if is_guess and abs(start - last_end) < _TOUCHING * size:
            follows_space = False
        is_hyphen = pdfium.FPDFText_IsHyphen(text, index) == 1
        letter = "-" if is_hyphen else _letter(code, name, is_unmapped)
        one = Character(
            letter, start, end, baseline, size, is_bold, follows_space, turn, is_painted
        )
        yield one, font, is_unmapped
        follows_space, last_end = False, end


def _address(handle: Any) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value


def _letter(code: int, font_name: str, is_unmapped: bool) -> str:
    if is_unmapped and code in _TEX_CODES:
        return _TEX_CODES[code]
    is_sign = code < 0x100 and "wingdings" in font_name.lower()
    if is_sign or code >= 0x110000 or unicodedata.category(chr(code)) in ("Cc", "Cn", "Co", "Cs"):
        return symbol(font_name, code)
    return _LIGATURES.get(code, "-" if code == 0xAD else chr(code))


def _look(text: Any, index: int, run: Any) -> _Look:
    matrix, name = pdfium.FS_MATRIX(), ctypes.create_string_buffer(200)
    pdfium.FPDFText_GetMatrix(text, index, matrix)
    pdfium.FPDFText_GetFontInfo(text, index, name, len(name), None)
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    signed = pdfium.FPDFText_GetFontSize(text, index)
    # A negative size turns the text upside down, as a second matrix would.
    angle, size = math.atan2(matrix.b, matrix.a) + math.pi * (signed < 0), abs(signed) * scale
    if size < 2 and not name.value:  # a bitmap font has a scale of its own
        size = _BITMAP_FONT_SIZE
    return _Look(
        _address(pdfium.FPDFTextObj_GetFont(run)),
        name.value.decode("latin-1"),
        max(round(size, 1), 0.1),
        round(angle / (math.pi / 2)) % 4,
        pdfium.FPDFTextObj_GetTextRenderMode(run) != pdfium.FPDF_TEXTRENDERMODE_INVISIBLE,
    )
