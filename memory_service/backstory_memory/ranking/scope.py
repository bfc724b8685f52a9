"""Which passages a read may return, and the reason for each that it may not."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict
from numpy.typing import NDArray

from backstory.messages import ROLES
from backstory.v1.search_pb2 import SearchFilter
from backstory_memory.index.arrays import Mask, Rows
from backstory_memory.index.duplicates import echoes
from backstory_memory.index.index import Index
from backstory_memory.language.passages import split_passages

# A shorter passage can be part of another text by chance.
_SHORTEST_QUOTE = 40


class Bar(IntEnum):
    """Its name is the reason that `explain` gives."""

    NONE = 0
    FILTERED = 1
    IN_WINDOW = 2
    DUPLICATE = 3
    FORGOTTEN = 4
    ECHO = 5


@dataclass(frozen=True, slots=True)
class Scope:
    filter: SearchFilter = field(default_factory=SearchFilter)
    # The rest is for a context: its thread, the stored messages and the texts that it shows
    # anyway, and its question.
    thread_no: int | None = None
    shown: Collection[int] = ()
    shown_texts: Sequence[str] = ()
    asked: str = ""
    # Set if the turn is stored. What follows it in its thread is an answer about to be replaced.
    turn_seq: int | None = None

    def bars(self, index: Index) -> NDArray[np.uint8]:
        """What keeps each row out, except for echoes, which only candidates are checked for."""
        bars = np.zeros(len(index), np.uint8)
        if self.filter.ByteSize():
            bars[~_passes(index, self.filter)] = Bar.FILTERED
        if self.shown:
            bars[index.rows_of(self.shown)] = Bar.IN_WINDOW
        if self.turn_seq:
            later = np.searchsorted(index["seq"], self.turn_seq, side="right")
            bars[later:][index["thread"][later:] == self.thread_no] = Bar.IN_WINDOW
        bars[index.marks.forgotten] = Bar.FORGOTTEN
        if len(index.grouped):
            bars[_outshone(index, bars)] = Bar.DUPLICATE
        return bars

    def repeats(self, texts: Sequence[str]) -> Mask:
        """Which of the texts would tell a context nothing new."""
        found = np.zeros(len(texts), np.bool_)
        if self.asked:
            parts = [self.asked[start:end] for start, end in split_passages(self.asked)]
            found[echoes(self.asked, texts)] = True
            for part in parts if len(parts) > 1 else ():
                found[echoes(part, texts)] = True
        if whole := set(self.shown_texts):
            joined = "\n".join(whole)
            found |= [t in whole or (len(t) >= _SHORTEST_QUOTE and t in joined) for t in texts]
        return found


def _outshone(index: Index, bars: NDArray[np.uint8]) -> Rows:
    """Of near-duplicates, one in the window stands for the rest, or else the latest."""
    rows = index.grouped[np.isin(bars[index.grouped], (Bar.NONE, Bar.IN_WINDOW))]
    groups = index["group"][rows]
    order = np.lexsort((index["time"][rows], bars[rows], groups))
    followed = rows[order[:-1][np.diff(groups[order]) == 0]]
    outshone: Rows = followed[bars[followed] == Bar.NONE]
    return outshone


def _passes(index: Index, wanted: SearchFilter) -> Mask:
    agents, threads = set(wanted.agents), set(wanted.thread_ids)
    values = MessageToDict(wanted.metadata)
    labels = [
        (not agents or agent in agents)
        and (not threads or thread_id in threads)
        and all(key in metadata and _equal(metadata[key], values[key]) for key in values)
        for agent, thread_id, metadata in index.labels
    ]
    passes: Mask = np.array(labels, np.bool_)[index["label"]]
    if wanted.roles:
        passes &= np.array([role in wanted.roles for role in ROLES])[index["role"]]
    if wanted.HasField("since"):
        passes &= index["time"] >= wanted.since.ToMicroseconds() / 1e6
    if wanted.HasField("until"):
        passes &= index["time"] < wanted.until.ToMicroseconds() / 1e6
    return passes


def _equal(value: Any, other: Any) -> bool:
    """As in JSON, where `true` is not 1."""
    return value == other and isinstance(value, bool) == isinstance(other, bool)
