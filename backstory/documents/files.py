"""Reads a file as the text or Markdown that a document holds."""

import io
import json
import logging
import re
from pathlib import Path

from backstory.errors import InvalidArgument
from backstory.local.extras import require_extras

_TEXT = {".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ""}
# By the names of MarkItDown's converters.
_CONVERTED = {".html": "Html", ".htm": "Html", ".xhtml": "Html", ".pdf": "Pdf", ".docx": "Docx"}
# A prompt would pay for every backslash, and for the end of every line that was wrapped to a width.
_MARKDOWN = {"escape_underscores": False, "wrap": True, "wrap_width": None}
# A link to another page of the same site means nothing to a model. Its words stay.
_INNER_LINK = re.compile(r'\[([^][]*)\]\((?:[\w./-]+\.x?html?|(?=#))(?:#\S*?)?(?: "[^"]*")?\)')


def read_file(path: Path, encoding: str | None = None) -> str:
    """`encoding` is for a text file that isn't Unicode."""
    suffix = path.suffix.lower()
    if suffix not in _TEXT and suffix not in _CONVERTED:
        raise unreadable("it is not Markdown, text, HTML, PDF or .docx; convert or --exclude it")
    if not path.is_file():
        raise unreadable("it is not an ordinary file, or is a broken link")
    data = path.read_bytes()
    text = _decode(data, encoding) if suffix in _TEXT else _convert(data, suffix)
    if not text.strip():
        raise unreadable("it holds no text" + "; a scan needs OCR first" * (suffix == ".pdf"))
    return text


def unreadable(problem: str) -> InvalidArgument:
    return InvalidArgument("FILE_UNREADABLE", problem)


def _decode(data: bytes, encoding: str | None) -> str:
    for name in filter(None, (json.detect_encoding(data), encoding)):
        try:
            return data.decode(name)
        except UnicodeDecodeError:
            continue
    raise unreadable("it is not UTF-8 text; save it so, or name its encoding: --encoding cp1252")


def _convert(data: bytes, suffix: str) -> str:
    require_extras(["documents"])
    from markitdown import StreamInfo, converters

    # It warns of every odd font.
    logging.getLogger("pdfminer").setLevel(logging.ERROR)
    # Picked by name, since MarkItDown's own choice falls back to reading a damaged file as text.
    converter = getattr(converters, f"{_CONVERTED[suffix]}Converter")()
    try:
        info = StreamInfo(extension=suffix)
        text: str = converter.convert(io.BytesIO(data), info, **_MARKDOWN).markdown
    except Exception as failure:  # each parser beneath it has errors of its own
        raise unreadable(
            f"it is damaged, locked or not a {suffix} file ({type(failure).__name__})"
        ) from None
    # A PDF gives NUL for a glyph that has no character.
    return _INNER_LINK.sub(r"\1", text).replace("\0", "\ufffd")
