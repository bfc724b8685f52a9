"""Reads a Claude Code or Codex session file into the thread that `backstory hook` would write."""

from collections.abc import Iterator
from contextlib import suppress

from backstory.coding.transcripts import TranscriptReader
from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped
from backstory.messages import to_message
from backstory.projects import project_of


class SessionFile:
    def __init__(self, dates: DateReader, thread_id: str) -> None:
        self._reader = TranscriptReader()
        self._dates = dates
        self._thread_id = thread_id
        self._project: str | None = None

    def read(self, line: object, place: str) -> Iterator[Entry | Skipped]:
        messages = self._reader.read(line)
        if not messages:
            yield Skipped(place, "an agent's bookkeeping, reasoning or subagent", by_design=True)
        for fields in messages:
            stamp = fields.pop("created_at")
            message = to_message(fields)
            with suppress(ValueError):
                if moment := self._dates.read(stamp):
                    message.created_at.FromDatetime(moment)
            # A file that was cut at its start names no session.
            self._thread_id = self._reader.session_id or self._thread_id or message.source_id
            if self._project is None:  # settled once, or the thread would lie in two projects
                self._project = project_of(self._reader.folder)
            yield Entry(place, self._thread_id, message, self._project)
