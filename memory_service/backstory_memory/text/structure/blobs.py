"""Finds encoded data in a text. It is stored with its message, and never indexed or embedded."""

import re
from collections.abc import Iterator

_CHARACTER = "[A-Za-z0-9+/=_-]"
_BREAK = r"(?:\r?\n|\\n| \n)"
_BLOB = re.compile(
    rf"data:[\w/+.;=-]{{0,100}};base64,{_CHARACTER}{{32,}}+"
    rf"|(?<!{_CHARACTER})(?:(?P<lines>(?:{_CHARACTER}{{60,}}+{_BREAK}){{4,}}+"
    rf"(?:{_CHARACTER}++(?![^\r\n\\\"]))?)|{_CHARACTER}{{256,}}+)"
)
_DIGIT = re.compile("[0-9]")
_TRIED = 4096


def find_blobs(text: str, start: int, finish: int) -> Iterator[tuple[int, int]]:
    for found in _BLOB.finditer(text, start, finish):
        opening = text[found.start() : min(found.end(), found.start() + _TRIED)]
        # Lines of hashes or of paths are worth finding, and so is a long name of many words.
        is_mixed = opening != opening.lower() and _DIGIT.search(opening)
        is_unbroken = not found["lines"] and sum(map(opening.count, "-_/")) < len(opening) // 12
        if is_unbroken or (is_mixed and sum(map(str.isupper, opening)) > len(opening) // 5):
            yield found.span()


def without_blobs(text: str) -> str:
    kept, done = [], 0
    for start, finish in find_blobs(text, 0, len(text)):
        kept.append(text[done:start])
        done = finish
    return " ".join([*kept, text[done:]])
