"""Which passages state a fact that has since been superseded or deleted."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple


class Mark(NamedTuple):
    """A range of characters in a message."""

    seq: int
    start: int
    finish: int
    kind: Literal["outdated", "forgotten"]


class Outdated(NamedTuple):
    """The part of a passage that no longer holds."""

    terms: list[int]
    # Of the passage's characters.
    share: float


class Marks:
    """It keeps the ranges, since a mark can arrive before its passage does."""

    def __init__(self, marks: Iterable[Mark], terms: Callable[[str], list[int]]) -> None:
        # Both by row.
        self.outdated: dict[int, Outdated] = {}
        self.forgotten: list[int] = []
        self.by_seq: dict[int, list[Mark]] = defaultdict(list)
        self._terms = terms
        for mark in marks:
            self.by_seq[mark.seq].append(mark)

    def apply(self, row: int, seq: int, start: int, text: str) -> None:
        """Looks at one passage, which begins at `start` of its message."""
        parts = []
        for mark in self.by_seq.get(seq, ()):
            if part := text[max(mark.start - start, 0) : max(mark.finish - start, 0)]:
                if mark.kind == "forgotten":
                    self.forgotten.append(row)
                else:
                    parts.append(part)
        if outdated := " ".join(parts):
            self.outdated[row] = Outdated(self._terms(outdated), min(len(outdated) / len(text), 1))
