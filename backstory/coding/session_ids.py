"""Puts the user's key on the ids that are made from a session's text, as Codex's are."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from itertools import islice

from backstory.coding.server import Call, Refused
from backstory.coding.transcripts import Json
from backstory.keyed_ids import KEYED, is_plain_hash, keyed_id


class SessionIds:
    """Of one session. The hook and `import` must agree, or each would store it anew."""

    def __init__(self, call: Call, project: str, thread_id: str, *, from_start: bool) -> None:
        self._call, self._project, self._thread_id = call, project, thread_id
        self._from_start = from_start
        self._settled: dict[str, str] = {}
        # The id of the last message that was matched, if that is of another key.
        self._restored_id = ""
        # The stored messages that have keyed ids, by role and time.
        self._unmatched: defaultdict[tuple[str, datetime], list[Json]] = defaultdict(list)

    def forms(self, read_id: str) -> set[str]:
        """The ids under which any thread may hold the message that the reader named so."""
        if not is_plain_hash(read_id):
            return {read_id}
        return {read_id, keyed_id(self._key, read_id), self._settled.get(read_id, read_id)}

    def id_of(self, message: Json) -> str:
        """The `source_id` to store. Call it once for each of the reader's messages, in order."""
        read_id: str = message["source_id"]
        # A thread that 0.2 began keeps to its ids, or its messages would be stored twice.
        if not is_plain_hash(read_id) or self._has_plain_ids:
            return read_id
        keyed = keyed_id(self._key, read_id)
        self._settled[read_id] = self._stored_as(message, keyed) or keyed
        return self._settled[read_id]

    @cached_property
    def _key(self) -> str:
        return str(self._call("GetImportKey", {})["key"])

    @cached_property
    def _has_plain_ids(self) -> bool:
        # A reader that goes on from a cursor meets no stored message, so the first tells enough.
        most = None if self._from_start else 1
        for held in islice(listed(self._call, self._project, self._thread_id, most or 1000), most):
            if is_plain_hash(source_id := held.get("source_id", "")):
                return True
            if self._from_start and source_id.startswith(KEYED):
                self._unmatched[_moment(held)].append(held)
        return False

    def _stored_as(self, message: Json, keyed: str) -> str:
        """An export that was restored elsewhere has ids of another key, and the same times."""
        held = self._unmatched.get(_moment(message), []) if message["created_at"] else []
        twins = [one for one in held if one["source_id"] == keyed] or [
            one
            for one in held
            if (text := one.get("content", "")) == message["content"] or "[REDACTED_" in text
        ]
        if not twins:
            # Before such an export's end, it was rewound or deleted, and must not come back.
            return self._restored_id if self._is_before_the_end(message) else ""
        held.remove(twins[0])
        source_id: str = twins[0]["source_id"]
        self._restored_id = "" if source_id == keyed else source_id
        return source_id

    def _is_before_the_end(self, message: Json) -> bool:
        if not (self._restored_id and message["created_at"]):
            return False
        _, said_at = _moment(message)
        return any(said_at < time for _, time in self._unmatched)


def listed(call: Call, project: str, thread_id: str, page_size: int = 1000) -> Iterator[Json]:
    """A thread's active branch."""
    request = {"agent": project, "thread_id": thread_id, "page_size": page_size}
    while True:
        try:
            page = call("ListMessages", request)
        except Refused:  # a name that no thread can have
            return
        yield from page.get("messages", [])
        if not page.get("next_page_token"):
            return
        request["page_token"] = page["next_page_token"]


def _moment(message: Json) -> tuple[str, datetime]:
    return message["role"], datetime.fromisoformat(message["created_at"])
