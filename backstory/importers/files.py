"""Opens a file, or the right members of a zip, as text."""

import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from backstory.coding.transcripts import is_session_line
from backstory.errors import InvalidArgument
from backstory.importers.records import Record, read_records

# ChatGPT splits a large export into conversations-000.json and onwards.
_CONVERSATIONS = re.compile(r"conversations([-_]\d+)?\.json", re.IGNORECASE)
_SESSION_INDEX = "sessions-index.json"
_OPENING_LINES = 5
# zipfile passes on whatever a bad offset, a password or a decompressor raises.
_UNREADABLE_ZIP = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


@dataclass(frozen=True)
class Source:
    name: str
    binary: io.BufferedReader | Any
    size: int
    encoding: str | None

    def records(self) -> Iterator[Record]:
        encoding = self.encoding
        try:
            encoding = encoding or json.detect_encoding(self.binary.peek(4)[:4])
            text = io.TextIOWrapper(self.binary, encoding)
            try:
                yield from read_records(text)
            finally:
                if not text.closed:
                    text.detach()  # or it would close the file, which `share_read` still asks
        except UnicodeError:
            raise InvalidArgument(
                "BAD_ENCODING",
                f"it is not {encoding} text; save it as UTF-8, or name its encoding, "
                "as in --encoding cp1252",
            ) from None
        except _UNREADABLE_ZIP as problem:
            if not isinstance(self.binary, zipfile.ZipExtFile):
                raise
            raise _bad_zip(problem) from None

    def share_read(self) -> float:
        return self.binary.tell() / self.size if self.size and self.binary.seekable() else 0


def open_sources(path: Path, encoding: str | None = None) -> Iterator[Source]:
    """A file; the conversations of an export, zipped or unpacked; or a folder of sessions."""
    if path.is_dir():
        for name in _choose(path, _names_in(path)):
            yield from open_sources(path / name, encoding)
        return
    with path.open("rb") as file:
        if file.peek(2).startswith(b"PK"):
            yield from _zip_members(path, file, encoding)
        else:
            yield Source(str(path), file, path.stat().st_size, encoding)


def _names_in(folder: Path) -> list[str]:
    """What lies in the folder itself, and the coding agents' session files at any depth."""
    sessions = set(filter(_is_session, folder.rglob("*.jsonl")))
    entries = set(folder.iterdir())
    if sessions:  # an agent leaves empty sessions, and an index, among the others
        entries = {
            e for e in entries if e.name != _SESSION_INDEX and e.is_file() and e.stat().st_size
        }
    return [str(entry.relative_to(folder)) for entry in entries | sessions]


def _is_session(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file, suppress(InvalidArgument):
        opening = islice(Source(str(path), file, 0, None).records(), _OPENING_LINES)
        return any(is_session_line(record.value) for record in opening)
    return False


def _zip_members(path: Path, file: IO[bytes], encoding: str | None) -> Iterator[Source]:
    try:
        with zipfile.ZipFile(file) as archive:
            for name in _choose(path, archive.namelist()):
                with archive.open(name) as member:
                    yield Source(
                        f"{path}/{name}", member, archive.getinfo(name).file_size, encoding
                    )
    except (*_UNREADABLE_ZIP, ValueError) as problem:
        raise _bad_zip(problem) from None


def _choose(container: Path, names: list[str]) -> list[str]:
    files = [PurePosixPath(name) for name in sorted(names)]
    files = [file for file in files if not file.name.startswith(".")]  # macOS adds ._NAME
    chosen = [file for file in files if _CONVERSATIONS.fullmatch(file.name)] or [
        file for file in files if file.suffix.lower() in (".json", ".jsonl", ".ndjson")
    ]
    if not chosen:
        raise InvalidArgument(
            "NOTHING_TO_IMPORT",
            f"{container} holds no conversations.json, nor any other JSON file; "
            "if it holds another zip, unpack that first",
        )
    return [str(file) for file in chosen]


def _bad_zip(problem: Exception) -> InvalidArgument:
    return InvalidArgument(
        "BAD_ZIP", f"the zip can't be read ({problem}); download it again, or unpack it first"
    )
