"""Tells the formats apart, record by record, and gives each message a stable `source_id`."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from backstory.coding.transcripts import is_session_line
from backstory.errors import InvalidArgument
from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped, fields_of, first_of
from backstory.importers.plain import THREAD_NAMES, read_message, thread_of
from backstory.importers.records import Record
from backstory.importers.sessions import SessionFile
from backstory.importers.trees import read_chatgpt, read_claude

_LIST_NAMES = ("messages", "conversations", "data", "items", "records", "results", "history")
_DEEPEST_WRAPPING = 4


def read_entries(
    records: Iterable[Record], dates: DateReader, thread_id: str = ""
) -> Iterator[Entry | Skipped]:
    """`thread_id` is for messages that name none. By default their first message names one."""
    with closing(_Identities()) as identities:

        def read(value: object, place: str, thread: str, depth: int) -> Iterator[Entry | Skipped]:
            fields = fields_of(value)
            inner = value if isinstance(value, list) else first_of(fields, *_LIST_NAMES)
            if isinstance(fields.get("mapping"), dict):
                yield from read_chatgpt(fields, place, dates)
            elif isinstance(fields.get("chatmessages"), list):
                yield from read_claude(fields, place, dates)
            elif isinstance(inner, list) and depth and "role" not in fields:
                identities.open_conversation()
                thread = thread_of(fields, *THREAD_NAMES, "id") or thread
                for number, item in enumerate(inner, 1):
                    yield from read(item, f"{place}, item {number}", thread, depth - 1)
            else:
                item = read_message(value, place, thread, dates)
                yield identities.assign(item) if isinstance(item, Entry) else item

        session = None
        for record in records:
            place = f"line {record.line}"
            if record.problem:
                yield Skipped(place, record.problem)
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
        return Entry(entry.place, thread_id, message)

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
