"""What the splitters give, and the sizes that they share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backstory_memory.text.passages import PASSAGE_BYTES

# A record, a row, a line or a definition up to this size is never cut. It is about 700 tokens.
WHOLE_BYTES = 2400
# Past this many characters for each byte of the limit, a text is too large even if mostly spaces.
_MOST_PADDING = 8
_LONGEST_HEADING = 400


class Piece(NamedTuple):
    """A range of characters."""

    start: int
    finish: int
    # What it can't be read without: a record's path, a table's header, or a method's class.
    heading: str = ""
    # It is data, so it is shown as it was written, and whole or not at all.
    is_exact: bool = False

    def written(self, text: str) -> str:
        return "\n".join(filter(None, (self.heading, text[self.start : self.finish])))

    def moved(self, offset: int, under: str = "") -> "Piece":
        heading = "\n".join(filter(None, (under, self.heading)))
        if len(heading) > _LONGEST_HEADING:
            heading = heading[:_LONGEST_HEADING] + "…"
        return Piece(self.start + offset, self.finish + offset, heading, self.is_exact)


def size_of(text: str, start: int, finish: int) -> int:
    """In bytes without runs of whitespace. It is only exact up to `WHOLE_BYTES`."""
    if finish - start > _MOST_PADDING * WHOLE_BYTES:
        return finish - start
    return len(" ".join(text[start:finish].split()).encode())


def joined(text: str, units: Iterable[tuple[int, int]], least: int) -> Iterator[tuple[int, int]]:
    """Joins neighbouring units until they make `least` bytes. A large one stays by itself."""
    start = finish = held = 0
    for begin, end in units:
        size = size_of(text, begin, end)
        if held and (held >= least or held + size > 2 * PASSAGE_BYTES):
            yield start, finish
            held = 0
        start, finish, held = start if held else begin, end, held + size
    if held:
        yield start, finish
