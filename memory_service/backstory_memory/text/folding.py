"""Removes the differences in spelling that a reader ignores."""

import unicodedata

_LETTERS_WITH_OPTIONAL_ACCENTS = (range(0xC0, 0x250), range(0x370, 0x400), range(0x1E00, 0x2000))
_IGNORED = (
    range(0xAD, 0xAE),  # soft hyphen
    range(0x300, 0x370),  # accents that compose with no letter
    range(0x591, 0x5BE),  # Hebrew points
    range(0x640, 0x641),  # Arabic stretching
    range(0x64B, 0x660),  # Arabic vowel marks
    range(0x200C, 0x2010),  # joiners and direction marks
    range(0xFE00, 0xFE10),  # variation selectors
)


def _plain_forms() -> dict[int, str]:
    forms = {
        code: unicodedata.normalize("NFD", chr(code))[0]
        for block in _LETTERS_WITH_OPTIONAL_ACCENTS
        for code in block
    }
    forms |= {code: "" for block in _IGNORED for code in block}
    forms |= dict(zip(map(ord, "øØłŁđĐıёЁ’‘ʼ‐–"), "oOlLdDiеЕ'''--", strict=True))
    forms |= {ord("æ"): "ae", ord("Æ"): "Ae", ord("œ"): "oe", ord("Œ"): "Oe", ord("ß"): "ss"}
    return forms


_PLAIN_FORMS = _plain_forms()


def unaccent(text: str) -> str:
    """Marks that make another letter, as in Thai, Hindi, Japanese or Russian, are kept."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_FORMS)


def fold(text: str) -> str:
    """The text without case or accents."""
    return unaccent(text).casefold()
