"""Cuts a text into the parts that can be forgotten, and shows a text without some of them."""

import re
from collections.abc import Iterable, Iterator

from backstory_memory.text.own_words import sentences

Range = tuple[int, int]

# Stands for hidden text in a transcript, where a message can't be empty.
PLACEHOLDER = "[forgotten]"
# How a clause begins that shares the "I" of the one before: "I'm vegan and allergic to eggs."
_GOES_ON = r"(?:am|have|live|work|love|like|hate|prefer|drive|own|can't|don't|allergic)\b"
# Where such a clause begins, or one with a subject of its own: "…and my son is Kit."
_NEW_CLAUSE = re.compile(
    r";\s+|(?:,\s+(?:(?:and|but)\s+)?|\s(?:and|but)\s+)(?=(?:I|my|we|our|you|your)\b)"
    rf"|,?\s(?:and|but)\s+(?={_GOES_ON})",
    re.IGNORECASE,
)
_WORD = re.compile(r"\w")


def clauses(text: str) -> Iterator[Range]:
    """Sentences, or their clauses where each says a thing. A clause keeps the "and" after it."""
    for start, end in sentences(text):
        for cut in _NEW_CLAUSE.finditer(text, start, end):
            yield start, cut.end()
            start = cut.end()
        yield start, end


def goes_on(clause: str) -> bool:
    return re.match(_GOES_ON, clause) is not None


def blanked(text: str, hidden: Iterable[Range]) -> str:
    """With spaces over the ranges, so that the rest keeps its place."""
    parts: list[str] = []
    done = 0
    for start, finish in sorted(hidden):
        start, finish = max(start, done), min(finish, len(text))
        if start < finish:
            parts += text[done:start], " " * (finish - start)
            done = finish
    return "".join([*parts, text[done:]])


def has_words(text: str) -> bool:
    return _WORD.search(text) is not None


def with_placeholders(text: str, hidden: Iterable[Range]) -> str:
    """One placeholder stands for each run of hidden ranges."""
    parts: list[str] = []
    done = 0
    for start, finish in sorted(hidden):
        if max(start, done) < finish:
            if not parts or text[done:start].strip():
                parts += text[done:start], PLACEHOLDER
            done = max(start, len(text[:finish].rstrip()))
    return "".join([*parts, text[done:]])
