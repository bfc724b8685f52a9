"""A summary is made of lines: a quoted sentence after its speaker, or a sentence of the model's."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backstory_memory.text.passages import sentence_ranges

# A message's point is nearly always near its start, and this bounds the work.
_READ_CHARACTERS = 2000
_LINE_CHARACTERS = 280


class Source(NamedTuple):
    """What a fold reads of one message."""

    role: str
    name: str
    text: str

    @property
    def speaker(self) -> str:
        return " ".join(self.name.split()) or self.role.capitalize()


class Line(NamedTuple):
    # Both empty for a line of an earlier summary, whose text holds any speaker.
    role: str
    speaker: str
    text: str

    def __str__(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


def sentences(text: str) -> Iterator[str]:
    for start, end in sentence_ranges(text):
        if sentence := " ".join(text[start:end].split()):
            yield sentence


def summary_lines(summary: str) -> list[Line]:
    return [Line("", "", text) for text in summary.splitlines()]


def quoted_lines(sources: Iterable[Source]) -> list[Line]:
    return [
        Line(source.role, source.speaker, _clipped(sentence))
        for source in sources
        for sentence in sentences(_clipped(source.text, _READ_CHARACTERS))
    ]


def _clipped(text: str, length: int = _LINE_CHARACTERS) -> str:
    if len(text) <= length:
        return text
    return text[: text.rfind(" ", length // 2, length) + 1 or length] + "…"
