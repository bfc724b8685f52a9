"""Turns a file's bytes into text."""

import io
import json
from typing import Any


def as_text(binary: io.BufferedReader | Any, encoding: str | None = None) -> io.TextIOWrapper:
    """Without an `encoding` it is UTF-8, -16 or -32. Reading other bytes raises `UnicodeError`."""
    return io.TextIOWrapper(binary, encoding or json.detect_encoding(binary.peek(4)[:4]))
