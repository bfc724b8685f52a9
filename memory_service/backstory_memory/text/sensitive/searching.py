"""Searches text as a person would read it, so that no pattern has to know how it was encoded."""

import re
from bisect import bisect_right
from collections.abc import Iterator

Span = tuple[int, int]

# A terminal's colour, raw or written out; a character's code; an escape, even one escaped again.
_ENCODED = re.compile(
    r"""\x1b\[[\d;]{0,24}[mK] | \\(?<!\\\\)\\*+(?:
        (?:u001[bB]|x1[bB]|033|e)\[[\d;]{0,24}[mK] | u([0-9a-fA-F]{4}) | (["'/bfnrt])
    )""",
    re.ASCII | re.VERBOSE,
)
_ESCAPES = {"b": " ", "f": " ", "n": "\n", "r": "\r", "t": "\t"}
_LOOKALIKES = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u00a0\u2009\u202f\u3000‐‑‒–“”„«»「」‘’", '    ----"""""""\'\''
)
_PLACEHOLDER = re.compile(r"\[REDACTED_[A-Z]{3,6}\]")
# Stretches overlap by half, which is several times the length of the longest private key.
_STRETCH = 128_000


class Decoded:
    """Has no colours, escapes or full-width forms, and knows where in the original it is."""

    def __init__(self, original: str) -> None:
        # From each of these positions on, the original is that many characters further along.
        self._positions, self._shifts = [0], [0]
        # Where a colour was, which takes no room here.
        self._colours: dict[int, int] = {}
        text = _ENCODED.sub(self._decode, original)
        text = text if text.isascii() else text.translate(_LOOKALIKES)
        # What was redacted before reads as a stand-in, and not as the word "secret" or "phone".
        self.text = _PLACEHOLDER.sub(lambda match: "x" * len(match[0]), text)

    def _decode(self, match: re.Match[str]) -> str:
        code, escaped = match.groups("")
        plain = chr(int(code, 16)) if code else _ESCAPES.get(escaped, escaped)
        position = match.start() - self._shifts[-1] + len(plain)
        self._positions.append(position)
        self._shifts.append(match.end() - position)
        if not plain:
            self._colours.setdefault(position, match.start())
        return plain

    def offset(self, position: int, is_end: bool = False) -> int:
        """The place in the original. Colours around a range stay outside it."""
        if is_end and position in self._colours:
            return self._colours[position]
        return position + self._shifts[bisect_right(self._positions, position) - 1]


def pattern(source: str) -> re.Pattern[str]:
    """In ASCII mode a word ends where Chinese or Thai begins, with no space between."""
    return re.compile(source, re.ASCII | re.VERBOSE)


def matches(wanted: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """`finditer`, a stretch at a time: a search holds the GIL, and so every other request."""
    position = 0
    while True:
        while len(text) - position > _STRETCH:
            if wanted.search(text, position, position + _STRETCH):
                break
            position += _STRETCH // 2
        if not (match := wanted.search(text, position)):
            return
        yield match
        position = match.end()


def follows(words: re.Pattern[str], text: str, position: int, within: int = 48) -> bool:
    """Whether `words` are found in the characters before `position`."""
    return words.search(text, max(position - within, 0), position) is not None
