"""The characters of fonts that draw signs in the places of letters."""

UNKNOWN = "\ufffd"

_GREEK = zip(b"abcdefghiklmnopqrstuwxyzDSW", "αβχδεφγηικλμνοπθρστυωξψζΔΣΩ", strict=True)
_SYMBOLS = {
    "wingdings": {0xFC: "✓", 0xFB: "✗", 0xFE: "☑", 0xFD: "☒", 0xA8: "☐", 0x6F: "☐", 0xE0: "→"}
    | dict.fromkeys((0x6C, 0x6E, 0x76, 0x9F, 0xA7, 0xD8), "•"),
    "symbol": {0xB1: "±", 0xA3: "≤", 0xB3: "≥", 0xB4: "×", 0xB0: "°", 0x2D: "−", 0xB7: "•"}
    | {code: chr(code) for code in b" %()+,./0123456789:<=>[]"}
    | dict(_GREEK),
}


def symbol(font: str, code: int) -> str:
    """Word writes a code of such a font as it is, or with 0xF000 added."""
    known = next((codes for name, codes in _SYMBOLS.items() if name in font.lower()), {})
    return known.get(code & ~0xF000, UNKNOWN)
