"""Reads a file as the importer does, without a server."""

from pathlib import Path

from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped
from backstory.importers.files import open_sources
from backstory.importers.formats import read_entries

SAMPLES = Path(__file__).with_name("samples")


def read(path: Path, encoding: str | None = None) -> list[Entry | Skipped]:
    return [
        item
        for source in open_sources(path, encoding)
        for item in read_entries(source.records(), DateReader())
    ]


def entries(path: Path, encoding: str | None = None) -> list[Entry]:
    return [item for item in read(path, encoding) if isinstance(item, Entry)]


def rows(path: Path, encoding: str | None = None) -> list[tuple[str, str, str, str]]:
    return [
        (e.thread_id, e.message.role, e.message.content, e.message.created_at.ToJsonString())
        for e in entries(path, encoding)
    ]


def problems(path: Path) -> list[str]:
    skipped = [item for item in read(path) if isinstance(item, Skipped)]
    return [f"{item.place}: {item.reason}" for item in skipped if not item.by_design]
