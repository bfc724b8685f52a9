"""Which parts of messages state a fact that has since been superseded or deleted."""

from collections.abc import Iterable
from typing import Literal, NamedTuple


class Mark(NamedTuple):
    """A range of characters in a message."""

    seq: int
    start: int
    finish: int
    kind: Literal["outdated", "forgotten"]


class Marks:
    def __init__(self, marks: Iterable[Mark]) -> None:
        self.by_seq: dict[int, list[Mark]] = {}
        for mark in marks:
            self.by_seq.setdefault(mark.seq, []).append(mark)

    def cover(self, kind: str, seq: int, start: int, text: str) -> str:
        """What marks of one kind cover of a passage, which begins at `start` of its message."""
        parts = (
            text[max(mark.start - start, 0) : max(mark.finish - start, 0)]
            for mark in self.by_seq[seq]
            if mark.kind == kind
        )
        return " ".join(filter(None, parts))
