"""Which passages a read may return, and the reason for each that it may not."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict

from backstory.messages import ROLES
from backstory.v1.search_pb2 import SearchFilter
from backstory_memory.index.arrays import Bytes, Mask
from backstory_memory.index.duplicates import echoes
from backstory_memory.index.index import Index
from backstory_memory.index.outline import Outline
from backstory_memory.index.segment import message_span
from backstory_memory.text import Language
from backstory_memory.text.passages import PASSAGE_BYTES, split_passages

# A shorter passage can be part of another text by chance.
_SHORTEST_QUOTE = 40


class Exclusion(IntEnum):
    """Why a passage is left out. The name is the reason that `explain` gives."""

    NONE = 0
    # It is deleted, or on an abandoned branch.
    NOT_A_CANDIDATE = 1
    FILTERED = 2
    IN_WINDOW = 3
    DUPLICATE = 4
    FORGOTTEN = 5
    ECHO = 6
    # It holds or answers a secret, and the turn is about something else.
    SECRET = 7


@dataclass(frozen=True, slots=True)
class Scope:
    filter: SearchFilter = field(default_factory=SearchFilter)
    # The rest is for a context: its thread, the stored messages and the texts that it shows
    # anyway, and its question. For a search, earlier pages are what is `shown`.
    thread_no: int | None = None
    shown: Collection[int] = ()
    shown_texts: Sequence[str] = ()
    asked: str = ""
    # Set if passages from other agents than this one are to be labelled.
    project: str = ""
    # Set if the turn is stored. What follows it in its thread is an answer about to be replaced.
    turn_seq: int | None = None
    # For a collection: what was stored after the read began, and versions that are no more.
    through_seq: int | None = None
    hidden_threads: Sequence[int] = ()

    def exclusions(self, outline: Outline, passes_filter: Mask | None) -> Bytes:
        """For each row. Reasons that need its text are looked for among the candidates only."""
        reasons = np.zeros(len(outline), np.uint8)
        if passes_filter is not None:
            reasons[~passes_filter] = Exclusion.FILTERED
        if self.shown:
            reasons[outline.rows_of(self.shown)] = Exclusion.IN_WINDOW
        if self.turn_seq:
            later = outline["key"].searchsorted(message_span(self.turn_seq)[1], side="right")
            reasons[later:][outline["thread"][later:] == self.thread_no] = Exclusion.IN_WINDOW
        if self.through_seq is not None:
            later = outline["key"].searchsorted(message_span(self.through_seq)[1], side="right")
            reasons[later:] = Exclusion.NOT_A_CANDIDATE
        if self.hidden_threads:
            reasons[np.isin(outline["thread"], self.hidden_threads)] = Exclusion.NOT_A_CANDIDATE
        if outline.passages < len(outline):
            reasons[~outline["live"]] = Exclusion.NOT_A_CANDIDATE
        return reasons

    def passes_filter(self, index: Index) -> Mask | None:
        """None if there is no filter."""
        wanted = self.filter
        if not wanted.ByteSize():
            return None
        agents, threads = set(wanted.agents), set(wanted.thread_ids)
        excepted, values = set(wanted.except_thread_ids), MessageToDict(wanted.metadata)
        # Metadata is kept as text, and parsed only where it has the wanted strings in it.
        strings = [text for text in (*values, *values.values()) if isinstance(text, str)]
        quoted = [json.dumps(text, ensure_ascii=False) for text in strings]
        labels = [
            (not agents or agent in agents)
            and (not threads or thread_id in threads)
            and thread_id not in excepted
            and (not values or (all(map(metadata.__contains__, quoted)) and _has(metadata, values)))
            for agent, thread_id, metadata in index.labels
        ]
        passes: Mask = np.array(labels, np.bool_)[index["label"]]
        if wanted.roles:
            passes &= np.array([role in wanted.roles for role in ROLES])[index["role"]]
        if wanted.HasField("since"):
            passes &= index["time"] >= wanted.since.ToMicroseconds()
        if wanted.HasField("until"):
            passes &= index["time"] < wanted.until.ToMicroseconds()
        return passes

    def repeats(self, texts: Sequence[str], language: Language) -> Mask:
        """Which of the texts would tell a context nothing new."""
        found = np.zeros(len(texts), np.bool_)
        if self.asked:
            parts = [self.asked[start:end] for start, end in split_passages(self.asked)]
            found[echoes(self.asked, texts, language)] = True
            for part in parts if len(parts) > 1 else ():
                found[echoes(part, texts, language)] = True
        if texts and (whole := set(self.shown_texts)):
            # Searching every short turn of a window for quotations would cost more than it saves.
            long = (text for text in whole if len(text) > PASSAGE_BYTES)
            joined = "\n".join([self.asked, *long])
            found |= [t in whole or (len(t) >= _SHORTEST_QUOTE and t in joined) for t in texts]
        return found


def _has(metadata: str, values: dict[str, Any]) -> bool:
    """Compares as JSON does, where `true` is not 1."""
    held = json.loads(metadata, parse_int=float)
    return all(
        key in held
        and held[key] == value
        and isinstance(held[key], bool) == isinstance(value, bool)
        for key, value in values.items()
    )
