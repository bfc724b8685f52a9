"""Stores one job of the outbox. A transcript is read from where the last job stopped."""

import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from backstory.coding.forks import Lineage
from backstory.coding.repositories import Repository
from backstory.coding.server import Refused, Server
from backstory.coding.session_ids import SessionIds
from backstory.coding.state import load, save, state_folder
from backstory.coding.transcripts import Json, TranscriptReader, digest

_BATCH_MESSAGES = 100
_BATCH_BYTES = 500_000
_TIMEOUT = 120
_FINGERPRINT_BYTES = 1024


class Upload:
    def __init__(self, server: Server, job: Json, problems: list[str]) -> None:
        self._server = server
        self._job = job
        self._problems = problems
        self._call = partial(server.call, timeout=_TIMEOUT)
        self._repository = Repository(**job.get("repository", {"name": job["agent"]}))
        self._project = job["agent"] or self._repository.project(self._call)

    def run(self) -> None:
        if "messages" in self._job:
            ids = SessionIds(self._call, self._project, self._job["thread_id"], from_start=False)
            self._append([one | {"source_id": ids.id_of(one)} for one in self._job["messages"]])
            return
        path = Path(self._job["transcript"])
        if not path.is_file():
            self._problems.append(f"there is no transcript at {path}, so nothing was stored of it")
            return
        server = self._server
        thread_id = self._job["thread_id"]
        source = {"agent": self._project, "thread_id": thread_id, "transcript": str(path)}
        cursor_file = state_folder("cursors") / digest(
            server.url, server.api_key, server.user_id, source
        )
        cursor = load(cursor_file)
        with path.open("rb") as file:
            file.seek(cursor.get("offset", 0))
            if _fingerprint(file) != cursor.get("fingerprint"):
                # It was rewritten. The server knows each `source_id`, and stores none twice.
                cursor = {}
                file.seek(0)
            reader = TranscriptReader(**cursor.get("reader", {}))
            lineage = Lineage(self._call, self._project, thread_id, from_start=not reader.items)
            for batch in self._batches(file, reader):
                dated = [one | {"created_at": _time(one["created_at"])} for one in batch]
                own = [one for one in dated if not lineage.is_copy(one, reader.ancestors)]
                self._extend([one | {"source_id": lineage.ids.id_of(one)} for one in own], lineage)
                # Copies are recognised only from the file's start, so no cursor stops among them.
                if not lineage.is_among_copies:
                    place = {"offset": file.tell(), "fingerprint": _fingerprint(file)}
                    save(cursor_file, {**place, "reader": vars(reader)})

    def _extend(self, messages: list[Json], lineage: Lineage) -> None:
        start = 0
        for at, message in enumerate(messages):
            if rewound := message.pop("replaces", ""):
                self._append(messages[start:at])
                self._append([message], lineage.id_to_replace(rewound, message["source_id"]))
                start = at + 1
        self._append(messages[start:])

    def _batches(self, file: BinaryIO, reader: TranscriptReader) -> Iterator[list[Json]]:
        batch: list[Json] = []
        size = 0
        while line := file.readline():
            try:
                messages = reader.read(json.loads(line.decode("utf-8-sig", errors="replace")))
            except (ValueError, RecursionError):
                if not line.endswith(b"\n"):  # the agent is still writing it
                    file.seek(-len(line), os.SEEK_CUR)
                    break
                if line.strip():
                    self._problems.append("a line of the transcript is not JSON, and was left out")
                continue
            batch += messages
            size += len(line) if messages else 0
            if len(batch) >= _BATCH_MESSAGES or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _append(self, messages: list[Json], replaced_id: str = "") -> None:
        if not messages:
            return
        request = {
            "agent": self._project,
            "thread_id": self._job["thread_id"],
            "messages": [messages[0] | {"metadata": self._repository.metadata}, *messages[1:]],
            "extract_facts": True,
        }
        try:
            self._call("AppendMessages", request | {"replaces_message_id": replaced_id})
        except Refused as refusal:
            if len(messages) > 1:  # halve it, until what the server refuses stands alone
                self._append(messages[: len(messages) // 2])
                self._append(messages[len(messages) // 2 :])
                return
            # If it is refused without the message too, the fault is a flag's, and the job waits.
            self._call("AppendMessages", request | {"messages": []})
            self._problems.append(f"a message was left out: {refusal}")


def _fingerprint(file: BinaryIO) -> str:
    """Of the bytes before the file's position."""
    start = max(file.tell() - _FINGERPRINT_BYTES, 0)
    return digest(os.pread(file.fileno(), file.tell() - start, start))


def _time(stamp: object) -> str | None:
    try:
        return datetime.fromisoformat(str(stamp)).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        return None
