"""Tells the formats apart, record by record, and gives each message a stable `source_id`."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from backstory.coding.transcripts import is_session_line
from backstory.errors import InvalidArgument
from backstory.importers import claude, front_ends, mem0
from backstory.importers.chatgpt import read_chatgpt
from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped, fields_of, first_of
from backstory.importers.plain import THREAD_NAMES, read_message, thread_of
from backstory.importers.records import Record
from backstory.importers.sessions import SessionFile
from backstory.importers.sharegpt import with_tool_turns

_LIST_NAMES = (
    "messages",
    "conversations",
    "data",
    "items",
    "records",
    "results",
    "history",
    "memories",
)
_DEEPEST_WRAPPING = 4

_Reader = Callable[[dict[str, Any], str, DateReader], Iterator[Entry | Skipped]]


def read_entries(
    records: Iterable[Record], dates: DateReader, thread_id: str = ""
) -> Iterator[Entry | Skipped]:
    """`thread_id` is for messages that name none. By default their first message names one."""
    with closing(_Identities()) as identities:

        def read(value: object, place: str, thread: str, depth: int) -> Iterator[Entry | Skipped]:
            fields = fields_of(value)
            inner = value if isinstance(value, list) else first_of(fields, *_LIST_NAMES)
            if reader := _reader_for(fields):
                yield from reader(fields, place, dates)
            elif isinstance(inner, list) and depth and "role" not in fields:
                identities.open_conversation()
                thread = thread_of(fields, *THREAD_NAMES, "id") or thread
                for number, item in enumerate(with_tool_turns(inner), 1):
                    yield from read(item, f"{place}, item {number}", thread, depth - 1)
            else:
                item = read_message(value, place, thread, dates)
                yield identities.assign(item) if isinstance(item, Entry) else item

        session = None
        for record in records:
            place = f"line {record.line}"
            if record.problem:
                yield Skipped(place, record.problem, is_wordless=record.is_remark)
                continue
            if session is None and is_session_line(record.value):
                session = SessionFile(dates, thread_id)
            try:
                if session:
                    yield from session.read(record.value, place)
                else:
                    yield from read(record.value, place, thread_id, _DEEPEST_WRAPPING)
            except InvalidArgument as error:
                raise InvalidArgument(error.reason, f"{place}: {error}") from None


def _reader_for(fields: dict[str, Any]) -> _Reader | None:
    """The reader for a record of another product's export."""
    if isinstance(fields.get("mapping"), dict):
        return read_chatgpt
    if isinstance(fields.get("chatmessages"), list):
        return claude.read_conversation
    if first_of(fields, "role", "sender", "from") and "memory" not in fields:
        return None
    if claude.is_project_or_memory(fields):
        return claude.read_project_or_memory
    if front_ends.is_open_webui(fields):
        return front_ends.read_open_webui
    if front_ends.is_librechat(fields):
        return front_ends.read_librechat
    if isinstance(fields.get("responses"), list) and "conversation" in fields:
        return front_ends.read_grok
    if isinstance(fields.get("memory"), str) and not first_of(fields, "content", "text"):
        return mem0.read_memory
    return None


class _Identities:
    """Names a message by what it says, so that it is known again in a later or mended file.

    A date tells it from the same words elsewhere. Without one, the way its thread opens in this
    file does. Repeats are numbered. The counts are kept on disk, since they grow with the file.
    """

    def __init__(self) -> None:
        self._store = sqlite3.connect("")
        self._store.execute("CREATE TABLE openings (thread TEXT PRIMARY KEY, digest TEXT)")
        self._store.execute("CREATE TABLE repeats (digest TEXT PRIMARY KEY, count INTEGER)")
        self._unnamed_thread = ""

    def open_conversation(self) -> None:
        """The next messages that name no thread get one of their own."""
        self._unnamed_thread = ""

    def assign(self, entry: Entry) -> Entry:
        message = entry.message
        calls = [(call.function.name, call.function.arguments) for call in message.tool_calls]
        dated = message.HasField("created_at") and message.created_at.ToSeconds()
        said = _digest(message.role, message.name, message.content, calls, dated)
        if not (entry.thread_id or self._unnamed_thread):
            self._unnamed_thread = f"import-{self._numbered(said[:12])}"
        thread_id = entry.thread_id or self._unnamed_thread
        [(opening,)] = self._store.execute(
            "INSERT INTO openings VALUES (?, ?) ON CONFLICT (thread) DO UPDATE SET digest = digest "
            "RETURNING digest",
            (thread_id, said),
        )
        message.source_id = self._numbered(_digest(thread_id, said, dated or opening))
        is_unnamed = not entry.thread_id
        return Entry(
            entry.place, thread_id, message, thread_is_hash=is_unnamed, source_is_hash=True
        )

    def close(self) -> None:
        self._store.close()

    def _numbered(self, digest: str) -> str:
        [(count,)] = self._store.execute(
            "INSERT INTO repeats VALUES (?, 1) ON CONFLICT (digest) "
            "DO UPDATE SET count = count + 1 RETURNING count",
            (digest,),
        )
        return f"{digest}-{count}"


def _digest(*values: object) -> str:
    # ascii(), since what repr() escapes depends on the version of Unicode.
    return hashlib.blake2b(ascii(values).encode(), digest_size=12).hexdigest()
