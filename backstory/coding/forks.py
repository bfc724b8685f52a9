"""Finds what a forked session has copied, and what a rewind takes back, among stored messages."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from backstory.coding.server import Call, Refused
from backstory.coding.session_ids import SessionIds, listed
from backstory.coding.transcripts import Json

_QUERY_CHARACTERS = 500


class Lineage:
    """Of one session. A copy is left out only if the session that it came from is stored."""

    def __init__(self, call: Call, project: str, thread_id: str, *, from_start: bool) -> None:
        self._call, self._project, self._thread_id = call, project, thread_id
        # For each thread that was read, whether it holds any message.
        self._is_stored = {(project, thread_id): False}
        self._elsewhere: set[str] = set()
        self.is_among_copies = from_start
        self.ids = SessionIds(call, project, thread_id, from_start=from_start)

    def is_copy(self, message: Json, ancestors: Sequence[str]) -> bool:
        """Call it for each of the reader's messages in order. It takes `copied_from` off."""
        forms = self.ids.forms(message["source_id"])
        # The original may have been deleted since, and its copy must not bring it back.
        if (parent := message.pop("copied_from", "")) and self._read((self._project, parent)):
            return True
        if self.is_among_copies and not forms & self._elsewhere:
            named = {(self._project, ancestor) for ancestor in ancestors}
            for thread in named | self._threads_of_that_moment(message):
                self._read(thread)
            self.is_among_copies = bool(forms & self._elsewhere)
        return bool(forms & self._elsewhere)

    def id_to_replace(self, rewound: str, successor: str) -> str:
        """Takes two `source_id`s: the first as it was read, and the second as it is stored.

        Empty if the thread already goes on with the successor.
        """
        ids = self._ids(self._project, self._thread_id)
        held = (ids[form] for form in self.ids.forms(rewound) if form in ids)
        return "" if successor in ids else next(held, "")

    def _read(self, thread: tuple[str, str]) -> bool:
        if thread not in self._is_stored:
            self._elsewhere.update(ids := self._ids(*thread))
            self._is_stored[thread] = bool(ids)
        return self._is_stored[thread]

    def _threads_of_that_moment(self, message: Json) -> set[tuple[str, str]]:
        """Claude Code doesn't always name the session that it copies, but keeps ids and times."""
        # Codex's ids have no hyphen. They are digests, which unrelated sessions can share.
        if not (message.get("created_at") and message["content"] and "-" in message["source_id"]):
            return set()
        try:
            moment = datetime.fromisoformat(message["created_at"])
            narrowed = {
                "since": moment.isoformat(),
                "until": (moment + timedelta(seconds=1)).isoformat(),
                "except_thread_ids": [self._thread_id],
            }
            query = message["content"][:_QUERY_CHARACTERS]
            found = self._call("Search", {"query": query, "filter": narrowed, "limit": 3})
        except (Refused, OverflowError):  # a date that no stored message can have
            return set()
        return {(h["agent"], h["thread_id"]) for h in found.get("hits", []) if h.get("thread_id")}

    def _ids(self, project: str, thread_id: str) -> dict[str, str]:
        """The active branch's ids, by `source_id`."""
        held = listed(self._call, project, thread_id)
        return {one.get("source_id", ""): one["id"] for one in held}
