"""Makes text from outside fit to be stored."""

import re

# Postgres can't hold U+0000, and UTF-8 can't hold half a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def text_of(value: object) -> str:
    """A field that should be text: a number is spelled out, and anything else is empty."""
    return storable(str(value)) if isinstance(value, str | int | float) else ""
