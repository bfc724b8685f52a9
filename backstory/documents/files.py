"""Reads a file as the text or Markdown that a document holds."""

from pathlib import Path

from backstory.documents.formats.csv_table import read_csv
from backstory.documents.formats.reading import Reading, decode, unreadable
from backstory.documents.formats.word import read_word
from backstory.documents.visible import visible_text
from backstory.errors import BackstoryError
from backstory.local.extras import require_extras

_TEXT = {".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ""}
_TABLES = {".csv", ".tsv"}
_PAGES = {".html", ".htm", ".xhtml"}


def read_file(path: Path, encoding: str | None = None) -> Reading:
    """`encoding` is for text that isn't Unicode."""
    suffix = path.suffix.lower()
    if suffix not in {*_TEXT, *_TABLES, *_PAGES, ".pdf", ".docx"}:
        raise unreadable(
            "it is not Markdown, text, CSV, HTML, PDF or .docx; convert or --exclude it"
        )
    if not path.is_file():
        raise unreadable("it is not an ordinary file, or is a broken link")
    data = path.read_bytes()
    try:
        reading = _read(path, suffix, data, encoding)
    except BackstoryError:
        raise
    except Exception as failure:  # each parser has errors of its own
        raise unreadable(
            f"it is damaged, locked or not a {suffix} file ({type(failure).__name__})"
        ) from None
    if not reading.text.strip():
        raise unreadable("it shows no text")
    return reading


def _read(path: Path, suffix: str, data: bytes, encoding: str | None) -> Reading:
    if suffix in _TEXT:
        return Reading(visible_text(path.name, decode(data, encoding)))
    if suffix in _TABLES:
        return Reading(read_csv(decode(data, encoding)))
    if suffix == ".docx":
        return read_word(data)
    require_extras(["documents"])
    if suffix == ".pdf":
        from backstory.documents.formats.pdf.document import read_pdf

        return read_pdf(data)
    from backstory.documents.formats.web_page import read_html

    return Reading(read_html(data, encoding, path.parent))
