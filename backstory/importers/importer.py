"""Sends a file's messages to the server in batches, and keeps count."""

import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest

from backstory.client import Client
from backstory.coding.server import call_with_json
from backstory.coding.transcripts import Json
from backstory.errors import BackstoryError, InvalidArgument, NotFound
from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped
from backstory.importers.files import Source
from backstory.importers.formats import read_entries
from backstory.importers.keyed_ids import KeyedIds
from backstory.importers.people import People
from backstory.importers.records import Record
from backstory.importers.revisions import StoredThread
from backstory.importers.sessions import SessionPlace
from backstory.reading import READ_OF_A_MESSAGE, tokens_to_read
from backstory.v1.transcript_pb2 import (
    AppendMessagesRequest,
    FetchContentRequest,
    ListBranchesRequest,
    ListMessagesRequest,
    SwitchBranchRequest,
)

# A batch is embedded before the reply comes, so small ones keep progress lively.
_BATCH_MESSAGES = 200
_BATCH_CHARACTERS = 100_000
_BATCH_TIMEOUT = 600
_LISTED_SKIPS = 1000


@dataclass
class Report:
    stored: int = 0
    already_present: int = 0
    skipped: int = 0
    lost: int = 0
    """Those of the skipped that held, or may have held, a person's or an assistant's words."""
    undated: int = 0
    """Messages that came without a date, and so are dated when they are first stored."""
    facts: int = 0
    notes: int = 0
    redacted: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    """What was skipped by design, by reason."""
    problems: list[dict[str, str]] = field(default_factory=list)
    """The first of the other skips, each with its file, place and reason."""


@dataclass
class Importer:
    client: Client
    user_id: str
    agent: str = ""
    thread_id: str = ""
    extract_facts: bool = False
    dates: DateReader = field(default_factory=DateReader)
    on_progress: Callable[[Source, Report], None] = lambda _source, _report: None
    report: Report = field(default_factory=Report)
    time_zone: str = ""
    people: People = field(default_factory=People)
    restore_deleted: bool = False

    def run(self, source: Source) -> None:
        # A bad id or credential should stop the import, not be blamed on each message in turn.
        probe = ListMessagesRequest(
            user_id=self.user_id, agent=self.agent, thread_id=self.thread_id or "any", page_size=1
        )
        self.client.call("ListMessages", probe)
        try:
            records = source.records()
            first = next(records, None)
            if first is None and source.may_be_empty:
                return
            if first is None:
                raise InvalidArgument("NOTHING_TO_IMPORT", "it holds no messages")
            if isinstance(first.value, dict) and "backstory_export" in first.value:
                self._restore(source, chain([first], records))
            else:
                self._append_all(source, chain([first], records))
        except InvalidArgument as error:
            raise InvalidArgument(error.reason, f"{source.name}: {error}") from None

    def tokens_to_read(self, sources: Iterable[Source]) -> int:
        """About what the model's reading of them takes, if none of their messages is stored yet."""
        sizes = []
        # The import itself reports what is wrong with a file.
        with suppress(InvalidArgument):
            for source in sources:
                for item in read_entries(source.records(), self.dates, self.thread_id):
                    if isinstance(item, Entry) and self.people.admits(item):
                        is_read = item.message.role == "user" or (
                            item.origin and item.message.role == "assistant"
                        )
                        sizes += [len(item.message.content.encode())] if is_read else []
        return tokens_to_read(len(sizes), sum(min(size, READ_OF_A_MESSAGE) for size in sizes))

    @cached_property
    def _ids(self) -> KeyedIds:
        return KeyedIds(self.client, self.user_id, self.agent)

    def _append_all(self, source: Source, records: Iterable[Record]) -> None:
        waiting: defaultdict[str, list[Entry]] = defaultdict(list)
        threads: dict[str, StoredThread | SessionPlace] = {}
        messages = characters = 0
        try:
            for item in read_entries(records, self.dates, self.thread_id):
                if not self.people.admits(item):
                    item = Skipped(item.place, "another person's", by_design=True)
                if isinstance(item, Entry):
                    item = self._ids.apply(item)
                if isinstance(item, Entry) and item.origin:
                    if not isinstance(place := threads.get(item.thread_id), SessionPlace):
                        place = threads[item.thread_id] = SessionPlace(
                            self._call, self.agent, item.origin.repository, item.thread_id
                        )
                    item = place.settle(item, item.origin)
                if isinstance(item, Skipped):
                    self._skip(source, item)
                    continue
                waiting[item.thread_id].append(item)
                messages, characters = messages + 1, characters + item.message.ByteSize()
                if messages >= _BATCH_MESSAGES or characters >= _BATCH_CHARACTERS:
                    self._send(source, waiting, threads)
                    messages = characters = 0
        except InvalidArgument:
            self._send(source, waiting, threads)  # what came before a break in the file is sound
            raise
        self._send(source, waiting, threads)

    def _send(
        self,
        source: Source,
        waiting: dict[str, list[Entry]],
        threads: dict[str, StoredThread | SessionPlace],
    ) -> None:
        for thread_id in list(waiting):
            entries = waiting.pop(thread_id)
            if thread_id not in threads:
                threads[thread_id] = self._stored_thread(entries[0])
            if isinstance(thread := threads[thread_id], SessionPlace):
                self._extend_session(source, thread, entries)
            else:
                self._extend(source, thread, entries)
            self.on_progress(source, self.report)

    def _call(self, method: str, request: Json) -> Json:
        request = {"user_id": self.user_id, **request}
        return call_with_json(self.client, method, request, _BATCH_TIMEOUT)

    def _extend_session(self, source: Source, place: SessionPlace, entries: list[Entry]) -> None:
        """A session's file says where it was rewound, so no edit is looked for."""
        start = 0
        for at, entry in enumerate(entries):
            if entry.origin and (rewound := entry.origin.replaces):
                self._append(source, entries[start:at])
                replaced = place.lineage.id_to_replace(rewound, entry.message.source_id)
                self._append_edit(source, entry, replaced)
                start = at + 1
        self._append(source, entries[start:])

    def _stored_thread(self, entry: Entry) -> StoredThread:
        try:
            stored = self.client.messages(self.user_id, entry.thread_id, agent=self.agent)
            return StoredThread(stored, self._ids.keyed)
        except InvalidArgument:  # a bad id, which the append reports for each message
            return StoredThread((), self._ids.keyed)

    def _extend(self, source: Source, thread: StoredThread, entries: list[Entry]) -> None:
        unsent: list[Entry] = []
        for entry, following in zip_longest(entries, entries[1:]):
            if replaced := thread.place(entry, following):
                self._append(source, unsent)
                unsent, before = [], self.report.stored
                message_id = self._append_edit(source, entry, replaced)
                if message_id and self.report.stored > before:
                    thread.branch_at(message_id)
                elif message_id:  # the server holds it already, on another branch
                    self._return_to(thread, entry, message_id)
            else:
                unsent.append(entry)
        self._append(source, unsent)

    def _append_edit(self, source: Source, entry: Entry, replaced: str) -> str:
        """Returns its id, unless it was refused, or is one that was deleted."""
        before = self.report.stored
        ids = self._append(source, [entry], replaced)
        if not ids or self.report.stored > before or self._is_held(ids[0]):
            return "".join(ids)
        if self.restore_deleted:
            # It goes at the end, since a branch would take the later messages out of recall.
            self.report.already_present -= 1
            self._append(source, [entry])
        return ""

    def _is_held(self, message_id: str) -> bool:
        request = FetchContentRequest(user_id=self.user_id, key=message_id, length=1)
        try:
            return bool(message_id and self.client.call("FetchContent", request))
        except NotFound:
            return False

    def _return_to(self, thread: StoredThread, entry: Entry, held_id: str) -> None:
        """The file has gone back to a branch of an earlier import, so that becomes active again."""
        call, user_id = self.client.call, self.user_id
        agent, thread_id = self.agent, entry.thread_id
        place = {"user_id": user_id, "agent": agent, "thread_id": thread_id}
        branches = call("ListBranches", ListBranchesRequest(**place)).branches
        # Only the active branch can be listed. The one that was active comes last.
        for branch in sorted(branches, key=lambda one: one.active):
            call(
                "SwitchBranch", SwitchBranchRequest(head_message_id=branch.head_message_id, **place)
            )
            if thread.follow(self.client.messages(user_id, thread_id, agent=agent), held_id):
                return

    def _append(self, source: Source, entries: list[Entry], replaced: str = "") -> list[str]:
        """Returns the messages' ids, unless the server refused any."""
        if not entries:
            return []
        request = AppendMessagesRequest(
            user_id=self.user_id,
            agent=self.agent or entries[0].project,
            thread_id=entries[0].thread_id,
            messages=[entry.message for entry in entries],
            replaces_message_id=replaced,
            extract_facts=self.extract_facts,
            time_zone=self.time_zone,
            restore_deleted=self.restore_deleted and not replaced,
            request_id=uuid.uuid4().hex,
        )
        try:
            reply = self.client.call("AppendMessages", request, timeout=_BATCH_TIMEOUT)
        except InvalidArgument as refusal:
            if len(entries) == 1:
                self._skip(source, Skipped(entries[0].place, str(refusal)))
            else:  # halve it, until what the server refuses stands alone
                self._append(source, entries[: len(entries) // 2])
                self._append(source, entries[len(entries) // 2 :])
            return []
        self.report.stored += reply.stored
        self.report.already_present += len(entries) - reply.stored
        self.report.undated += sum(not m.HasField("created_at") for m in request.messages)
        self.report.redacted.update(dict(reply.redacted))
        return list(reply.message_ids)

    def _skip(self, source: Source, skipped: Skipped) -> None:
        self.report.skipped += 1
        self.report.lost += not (skipped.by_design or skipped.is_wordless)
        if skipped.by_design:
            self.report.left_out[skipped.reason] += 1
        elif len(self.report.problems) < _LISTED_SKIPS:
            problem = {"file": source.name, "place": skipped.place, "reason": skipped.reason}
            self.report.problems.append(problem)

    def _restore(self, source: Source, records: Iterable[Record]) -> None:
        """Backstory's own export, which the server reads."""
        unreadable: InvalidArgument | None = None

        def lines() -> Iterator[str]:
            nonlocal unreadable
            try:
                for record in records:
                    if record.problem:
                        raise InvalidArgument(
                            "BAD_JSON", f"line {record.line}: {record.problem}; export it again"
                        )
                    yield json.dumps(record.value)
                    self.on_progress(source, self.report)
            except InvalidArgument as error:
                unreadable = error  # gRPC would report it only as a cancelled call

        try:
            reply = self.client.import_user(
                self.user_id, lines(), restore_deleted=self.restore_deleted
            )
        except BackstoryError as error:
            raise unreadable or error from None
        self.report.stored += reply.messages
        self.report.facts += reply.facts
        self.report.notes += reply.notes
        self.report.already_present += reply.already_present
        if unreadable:
            raise unreadable
