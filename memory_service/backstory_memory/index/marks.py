"""Which parts of messages are forgotten, or state a fact that has since been superseded."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from backstory_memory.text.hiding import blanked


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

    def hide(self, seq: int, start: int, text: str) -> str:
        """A passage with spaces over what is forgotten of it."""
        written = text.partition("\0")[0]
        marks = (mark for mark in self.by_seq.get(seq, ()) if mark.kind == "forgotten")
        kept = blanked(written, [(mark.start - start, mark.finish - start) for mark in marks])
        return kept if self._hides_lead(seq, start) else kept + text[len(written) :]

    def cover(self, kind: str, seq: int, start: int, text: str) -> str:
        """The text that marks of one kind cover, in a passage at `start` of its message."""
        written, _, lead = text.partition("\0")
        parts = [
            written[max(mark.start - start, 0) : max(mark.finish - start, 0)]
            for mark in self.by_seq[seq]
            if mark.kind == kind
        ]
        if kind == "forgotten" and self._hides_lead(seq, start):
            parts.append(lead)
        return " ".join(filter(None, parts))

    def _hides_lead(self, seq: int, start: int) -> bool:
        """A heading and a call are copies of earlier text, and go if any of that does."""
        marks = self.by_seq.get(seq, ())
        return any(mark.kind == "forgotten" and mark.start <= start for mark in marks)
