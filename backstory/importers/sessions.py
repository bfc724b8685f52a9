"""Reads a Claude Code or Codex session file into the thread that `backstory hook` would write."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from backstory.coding.forks import Lineage
from backstory.coding.repositories import Repository
from backstory.coding.server import Call
from backstory.coding.transcripts import TranscriptReader
from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Origin, Skipped
from backstory.messages import to_message


class SessionFile:
    def __init__(self, dates: DateReader, thread_id: str) -> None:
        self._reader = TranscriptReader()
        self._dates = dates
        self._thread_id = thread_id
        self._first_id = ""
        self._repository: Repository | None = None

    def read(self, line: object, place: str) -> Iterator[Entry | Skipped]:
        messages = self._reader.read(line)
        if not messages:
            yield Skipped(place, "an agent's bookkeeping, reasoning or subagent", by_design=True)
        for fields in messages:
            stamp = fields.pop("created_at")
            # It is settled once, or the thread would lie in two projects.
            self._repository = self._repository or Repository.around(self._reader.folder)
            links = fields.pop("copied_from", ""), fields.pop("replaces", "")
            origin = Origin(self._repository, self._reader.ancestors, *links)
            message = to_message(fields)
            with suppress(ValueError):
                if moment := self._dates.read(stamp):
                    message.created_at.FromDatetime(moment)
            # A file that was cut at its start names no session.
            named = self._reader.session_id or self._thread_id
            self._first_id = self._first_id or message.source_id
            thread_id, project = named or self._first_id, self._repository.name
            yield Entry(place, thread_id, message, project, origin=origin, thread_is_hash=not named)


class SessionPlace:
    """Asks the server which project a file's session is in, and what of it is a fork's copy."""

    def __init__(self, call: Call, agent: str, repository: Repository, thread_id: str) -> None:
        self._project = agent or repository.project(call)
        self._metadata = None if agent else repository.metadata
        self.lineage = Lineage(call, self._project, thread_id, from_start=True)

    def settle(self, entry: Entry, origin: Origin) -> Entry | Skipped:
        message = entry.message
        fields = {
            "source_id": message.source_id,
            "role": message.role,
            "content": message.content,
            "created_at": message.HasField("created_at") and message.created_at.ToJsonString(),
            "copied_from": origin.copied_from,
        }
        if self.lineage.is_copy(fields, origin.ancestors):
            return Skipped(entry.place, "a fork's copy of a stored session", by_design=True)
        message.source_id = self.lineage.ids.id_of(fields)
        if self._metadata:
            message.metadata.update(self._metadata)
            self._metadata = None
        return replace(entry, project=self._project)
