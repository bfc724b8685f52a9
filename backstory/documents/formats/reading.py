"""What every reader needs: text from bytes, and a way to say that a file can't be read."""

import io
from contextlib import suppress
from typing import NamedTuple

from backstory.decoding import as_text
from backstory.errors import InvalidArgument


class Reading(NamedTuple):
    text: str
    # What a reader of the file sees, and the text lacks.
    left_out: str = ""


def unreadable(problem: str) -> InvalidArgument:
    return InvalidArgument("FILE_UNREADABLE", problem)


def decode(data: bytes, encoding: str | None) -> str:
    """`encoding` is for a file that isn't Unicode, since one folder may hold both kinds."""
    for name in (None, encoding):
        with suppress(UnicodeError):
            return as_text(io.BufferedReader(io.BytesIO(data)), name).read()
    raise unreadable("it is not UTF-8 text; save it so, or name its encoding: --encoding cp1252")
