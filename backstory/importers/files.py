"""Opens a file, or the right members of a zip, as text."""

import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from backstory.coding.transcripts import is_session_line
from backstory.decoding import as_text
from backstory.errors import InvalidArgument
from backstory.importers.entries import fields_of, objects_in
from backstory.importers.records import Record, read_records
from backstory.storable import text_of

_GROK = "prod-grok-backend.json"
# ChatGPT splits a large export into conversations-000.json and onwards.
_CONVERSATIONS = re.compile(rf"conversations([-_]\d+)?\.json|{_GROK}", re.IGNORECASE)
# Claude's export is a manifest and zips such as conversations-000.zip. These are its other texts.
_PART = re.compile(
    r"(conversations|projects|memories|frames|design_chats|light_metadata)-\d{3}.*\.zip"
)
_CLAUDE_EXTRAS = re.compile(r"(^|/)((projects|memories)(/[^/]+)?\.json|artifacts/[^/]+/page\.md)$")
_DESIGN_CHATS = re.compile(r"(^|/)design_chats(-\d{3}[^/]*)?/.+\.json$")
_UNPACKED = ("projects/*.json", "memories/*.json", "artifacts/*/page.md", "*-[0-9][0-9][0-9]/**/*")
_LARGEST_MANIFEST = 2**20
_SESSION_INDEX = "sessions-index.json"
# Codex compresses its older sessions.
_PACKED_SESSION = ".jsonl.zst"
_OPENING_LINES = 5
# zipfile passes on whatever a bad offset, a password or a decompressor raises.
_UNREADABLE_ZIP = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


@dataclass(frozen=True)
class Source:
    name: str
    binary: io.BufferedReader | Any
    size: int
    encoding: str | None

    @property
    def may_be_empty(self) -> bool:
        return bool(_CLAUDE_EXTRAS.search(self.name)) and self.size <= len("[ ]\r\n")

    def records(self) -> Iterator[Record]:
        try:
            text = as_text(self.binary, self.encoding)
            try:
                path = PurePosixPath(self.name)
                if path.name == "page.md":  # a document that Claude wrote
                    thread = f"claude-page-{path.parent.name}"
                    yield Record(1, {"role": "assistant", "content": text.read(), "thread": thread})
                elif _DESIGN_CHATS.search(self.name):
                    yield Record(1, None, "Claude's design chats are not read")
                else:
                    yield from read_records(text)
            finally:
                if not text.closed:
                    text.detach()  # or it would close the file, which `share_read` still asks
        except UnicodeError:
            raise InvalidArgument(
                "BAD_ENCODING",
                f"it is not {text.encoding} text; save it as UTF-8, or name its encoding, "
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
    if parts := _parts_of_manifest(path, encoding):
        for part in parts:
            yield from open_sources(part, encoding)
        return
    with path.open("rb") as file:
        if file.peek(2).startswith(b"PK"):
            yield from _zip_members(path, file, encoding)
        elif path.name.endswith(_PACKED_SESSION):
            yield from _unpacked(path, file, encoding)
        else:
            yield Source(str(path), file, path.stat().st_size, encoding)


def _unpacked(path: Path, file: IO[bytes], encoding: str | None) -> Iterator[Source]:
    if not find_spec("zstandard"):
        raise InvalidArgument("BAD_ZIP", f"to read {path}, run: pip install zstandard")
    import zstandard

    with tempfile.TemporaryFile() as plain:
        try:
            zstandard.ZstdDecompressor().copy_stream(file, plain)
        except zstandard.ZstdError as problem:
            raise InvalidArgument("BAD_ZIP", f"{path} can't be unpacked ({problem})") from None
        size = plain.tell()
        plain.seek(0)
        yield Source(str(path), plain, size, encoding)


def _parts_of_manifest(path: Path, encoding: str | None) -> list[Path]:
    """The zips that lie beside it. Its links are for a browser, and are never followed."""
    if not path.is_file() or path.stat().st_size > _LARGEST_MANIFEST:
        return []
    opening = _opening(path, encoding)
    listed = [part for value in opening for part in objects_in(fields_of(value).get("datafiles"))]
    names = [PurePosixPath(text_of(part.get("filename"))).name for part in listed]
    parts = [path.parent / name for name in names if name.endswith(".zip")]
    for part in parts:
        if not part.is_file() and part.name.startswith("conversations"):
            raise InvalidArgument(
                "FILE_NOT_FOUND",
                f"{path} lists {part.name}, which is not beside it; download it into that folder",
            )
    return [part for part in parts if part.is_file()]


def _names_in(folder: Path) -> list[str]:
    """What lies in the folder itself, and the coding agents' session files at any depth."""
    sessions = {*filter(_is_session, folder.rglob("*.jsonl")), *folder.rglob(f"*{_PACKED_SESSION}")}
    entries = set(folder.iterdir())
    if sessions:  # an agent leaves empty sessions, and an index, among the others
        entries = {
            e for e in entries if e.name != _SESSION_INDEX and e.is_file() and e.stat().st_size
        }
    nested = {path for pattern in (*_UNPACKED, f"**/{_GROK}") for path in folder.glob(pattern)}
    nested = {path for path in nested if _is_export_member(path.as_posix())}
    return [str(entry.relative_to(folder)) for entry in entries | sessions | nested]


def _is_session(path: Path) -> bool:
    return path.is_file() and any(map(is_session_line, _opening(path, None)))


def _opening(path: Path, encoding: str | None) -> list[object]:
    """The first values. Whatever is wrong with the file is reported when it is imported."""
    with path.open("rb") as file, suppress(InvalidArgument):
        records = Source(str(path), file, 0, encoding).records()
        return [record.value for record in islice(records, _OPENING_LINES)]
    return []


def _is_export_member(name: str) -> bool:
    return bool(_CONVERSATIONS.fullmatch(PurePosixPath(name).name) or _CLAUDE_EXTRAS.search(name))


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
    chosen = [file for file in files if _is_export_member(str(file))]
    chosen += [
        file for file in files if file not in chosen and _DESIGN_CHATS.search(f"{container}/{file}")
    ]
    if container.is_dir():
        chosen += [file for file in files if _PART.fullmatch(file.name)]
    if _PART.fullmatch(container.name) and not container.name.startswith("conversations"):
        return [str(file) for file in chosen]  # perhaps nothing, as for the account's details
    if not any(
        _CONVERSATIONS.fullmatch(file.name) or _PART.fullmatch(file.name) for file in chosen
    ):
        endings = ".json", ".jsonl", ".ndjson", *[_PACKED_SESSION] * container.is_dir()
        chosen = [file for file in files if file.name.lower().endswith(endings)]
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
