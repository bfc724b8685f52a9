"""Tells the formats apart, record by record, and gives each message a stable `source_id`."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from backstory.errors import InvalidArgument
from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped, fields_of, first_of
from backstory.importers.plain import THREAD_NAMES, read_message, thread_of
from backstory.importers.records import Record
from backstory.importers.trees import read_chatgpt, read_claude

_LIST_NAMES = ("messages", "conversations", "data", "items", "records", "results", "history")
_DEEPEST_WRAPPING = 4


def read_entries(
    records: Iterable[Record], dates: DateReader, thread_id: str = ""
) -> Iterator[Entry | Skipped]:
    """`thread_id` is for messages that name none. By default their first message names one."""
    with closing(_Identities()) as identities:
        for record in records:
            place = f"line {record.line}"
            if record.problem:
                yield Skipped(place, record.problem)
                continue
            try:
                for item in _read(record.value, place, thread_id, dates, _DEEPEST_WRAPPING):
                    is_plain = isinstance(item, Entry) and not item.message.source_id
                    yield identities.assign(item) if is_plain else item
            except InvalidArgument as error:
                raise InvalidArgument(error.reason, f"{place}: {error}") from None


def _read(
    value: object, place: str, thread_id: str, dates: DateReader, depth: int
) -> Iterator[Entry | Skipped]:
    fields = fields_of(value)
    inner = value if isinstance(value, list) else first_of(fields, *_LIST_NAMES)
    if isinstance(fields.get("mapping"), dict):
        yield from read_chatgpt(fields, place, dates)
    elif isinstance(fields.get("chatmessages"), list):
        yield from read_claude(fields, place, dates)
    elif isinstance(inner, list) and depth and "role" not in fields:
        thread_id = thread_of(fields, *THREAD_NAMES, "id") or thread_id
        for number, item in enumerate(inner, 1):
            yield from _read(item, f"{place}, item {number}", thread_id, dates, depth - 1)
    else:
        yield read_message(value, place, thread_id, dates)


class _Identities:
    """Names a message by what it says, so that it is known again in a later or mended file.

    A date tells it from the same words elsewhere. Without one, the way its thread opens in this
    file does. Repeats are numbered. The counts are kept on disk, since they grow with the file.
    """

    def __init__(self) -> None:
        self._store = sqlite3.connect("")
        self._store.execute("CREATE TABLE openings (thread TEXT PRIMARY KEY, digest TEXT)")
        self._store.execute("CREATE TABLE repeats (digest TEXT PRIMARY KEY, count INTEGER)")

    def assign(self, entry: Entry) -> Entry:
        message = entry.message
        calls = [(call.function.name, call.function.arguments) for call in message.tool_calls]
        dated = message.HasField("created_at") and message.created_at.ToSeconds()
        said = _digest(message.role, message.name, message.content, calls, dated)
        [(opening,)] = self._store.execute(
            "INSERT INTO openings VALUES (?, ?) ON CONFLICT (thread) DO UPDATE SET digest = digest "
            "RETURNING digest",
            (entry.thread_id, said),
        )
        thread_id = entry.thread_id or f"import-{opening[:12]}"
        identity = _digest(thread_id, said, dated or opening)
        [(count,)] = self._store.execute(
            "INSERT INTO repeats VALUES (?, 1) ON CONFLICT (digest) "
            "DO UPDATE SET count = count + 1 RETURNING count",
            (identity,),
        )
        message.source_id = f"{identity}-{count}"
        return Entry(entry.place, thread_id, message)

    def close(self) -> None:
        self._store.close()


def _digest(*values: object) -> str:
    # ascii(), since what repr() escapes depends on the version of Unicode.
    return hashlib.blake2b(ascii(values).encode(), digest_size=12).hexdigest()
