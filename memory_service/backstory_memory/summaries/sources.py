"""What a summary is made from."""

from collections.abc import Iterator
from typing import NamedTuple

from backstory_memory.text.passages import sentence_ranges


class Source(NamedTuple):
    """What a fold reads of one message."""

    role: str
    name: str
    text: str

    @property
    def speaker(self) -> str:
        return " ".join(self.name.split()) or self.role.capitalize()


def sentences(text: str) -> Iterator[str]:
    for start, end in sentence_ranges(text):
        if sentence := " ".join(text[start:end].split()):
            yield sentence
