"""Makes a collection match a folder, sending only what differs."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from backstory.client import Client
from backstory.documents.files import read_file
from backstory.documents.formats.reading import Reading, unreadable
from backstory.errors import FailedPrecondition, InvalidArgument, NotFound
from backstory.v1.documents_pb2 import Document


@dataclass
class Report:
    stored: int = 0
    unchanged: int = 0
    deleted: int = 0
    pending_passages: int = 0
    indexing: int = 0
    # The documents that have no file, and were kept.
    missing: list[str] = field(default_factory=list)
    # Why each file or folder was skipped.
    skipped: dict[str, str] = field(default_factory=dict)
    # What is missing from each file that could be read only in part.
    partial: dict[str, str] = field(default_factory=dict)


def sync_folder(
    client: Client,
    collection: str,
    folder: Path,
    *,
    delete: bool = False,
    exclude: Sequence[str] = (),
    encoding: str | None = None,
    on_progress: Callable[[int, int, str], None] = lambda *_: None,
) -> Report:
    """A document's name is its file's path in the folder. One whose file is skipped stays."""
    if not folder.is_dir():
        raise InvalidArgument("FOLDER_MISSING", f"{folder} is not a folder; name one")
    report = Report()
    names = _walk(folder, exclude, report)
    if not names:
        # With `delete`, a disk that isn't mounted would empty the collection.
        raise InvalidArgument("FOLDER_EMPTY", f"{folder} has no files to send; nothing was changed")
    try:
        held = {document.name: document for document in client.documents(collection)}
    except NotFound:
        held = {}
    for done, name in enumerate(names):
        on_progress(done, len(names), name)
        old = held.pop(name, Document())
        try:
            content, left_out = _read(folder, name, encoding)
            if left_out:
                report.partial[name] = left_out
            if hashlib.sha256(content.encode()).hexdigest() == old.sha256:
                report.unchanged += 1
                continue
            metadata = MessageToDict(old.metadata)
            reply = client.put_document(collection, name, content, metadata=metadata)
        except (InvalidArgument, FailedPrecondition) as refusal:
            report.skipped[name] = str(refusal)
            continue
        report.stored += 1
        report.pending_passages += reply.pending_passages
        report.indexing += reply.document.indexing
    for name in held:
        if any(map(Path(name).is_relative_to, report.skipped)) or _is_left_out(name, exclude):
            continue
        if delete:
            report.deleted += client.delete_document(collection, name)
        else:
            report.missing.append(name)
    return report


def _read(folder: Path, name: str, encoding: str | None) -> Reading:
    if not name.isprintable():
        raise unreadable("its name has control characters or isn't UTF-8; rename it")
    try:
        return read_file(folder / name, encoding)
    except OSError as failure:
        raise unreadable(failure.strerror or str(failure)) from None


def _walk(folder: Path, exclude: Sequence[str], report: Report) -> list[str]:
    def name_of(*parts: str) -> str:
        return Path(*parts).relative_to(folder).as_posix()

    def skip(failure: OSError) -> None:
        report.skipped[name_of(failure.filename)] = failure.strerror or str(failure)

    names = []
    for parent, folders, files in os.walk(folder, onerror=skip):
        folders[:] = [one for one in folders if not _is_left_out(name_of(parent, one), exclude)]
        for one in folders:
            if Path(parent, one).is_symlink():
                report.skipped[name_of(parent, one)] = "it is a link to a folder; --exclude it"
        names += [name_of(parent, file) for file in files]
    return sorted(name for name in names if not _is_left_out(name, exclude))


def _is_left_out(name: str, exclude: Sequence[str]) -> bool:
    """Hidden files are, and the lock files that Word keeps beside an open document."""
    path = Path(name)
    return any(
        part.match(pattern) for part in (path, *path.parents) for pattern in (".*", "~$*", *exclude)
    )
