"""Keeps a prompt while its model calls tools, so that each step only adds to it.

Providers cache a prompt's unchanged start. Built afresh, it would change at every step: results
shift what is recalled, push the window along, and give jobs time to add facts.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from backstory.blocks import answered_calls, calls_of, is_result, is_users, whole_text
from backstory.v1.context_pb2 import AssembleContextResponse
from backstory.v1.turn_pb2 import ContextRecord
from backstory_memory.context.budget import Layout, join
from backstory_memory.context.request import Assembly
from backstory_memory.context.window import Entry, count_entries
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.recall.ranking.question import shortened
from backstory_memory.storage.documents import CollectionState
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.snapshot import Snapshot
from backstory_memory.text import Language
from backstory_memory.text.references import MAX_EXPANSION_TOKENS, expand, reference

# By then most providers have dropped theirs.
_KEPT_SECONDS = 600
_KEPT_BYTES, _OBJECT_BYTES = 32 * 2**20, 1000


class _Mark(NamedTuple):
    """Tells a message again. One that is stored may have been redacted since it was sent."""

    seq: int | None
    digest: int

    @classmethod
    def of(cls, entry: Entry) -> "_Mark":
        message = entry.message
        said = message.role, message.content, *calls_of(message), *answered_calls(message)
        return cls(entry.seq, hash((*said, *(part.ByteSize() for part in message.parts))))

    def matches(self, other: "_Mark") -> bool:
        return self.digest == other.digest or (self.seq is not None and self.seq == other.seq)


class _Basis(NamedTuple):
    """If any of this has changed, a kept prompt may hold what must no longer be shown."""

    notes: int
    collections: Hashable
    deleted_messages: int
    withdrawals: int
    # Last, because a user's first write gives them one.
    epoch: Hashable


@dataclass(frozen=True, slots=True)
class Step:
    """A request, as one of those that work on the same message of the user's."""

    key: tuple[Owner, int]
    basis: _Basis
    # By depth: that message, the one before it, and all that follow it or are in the request.
    entries: dict[int, Entry]

    @classmethod
    def of(
        cls,
        assembly: Assembly,
        snapshot: Snapshot,
        collections: Sequence[CollectionState],
        history: Sequence[Entry],
        turn: Sequence[Entry],
    ) -> "Step | None":
        said = [*history, *(entry for entry in turn if entry.message.role != "system")]
        asked = next((at for at in reversed(range(len(said))) if is_users(said[at].message)), None)
        # A chat declares its tools, so one without any can't begin a loop.
        if asked is None or (
            assembly.chat and not assembly.request.tools and asked == len(said) - 1
        ):
            return None
        depths = [-1]
        for entry in said:
            depths.append(depths[-1] + 1 if entry.depth is None else entry.depth)
        first = max(min(asked - 1, len(history)), 0)
        options = [
            value.SerializeToString(deterministic=True) if field.message_type else str(value)
            for field, value in assembly.request.ListFields()
            if field.name not in ("messages", "tools", "thread_id")
        ]
        options += [tool.SerializeToString(deterministic=True) for tool in assembly.request.tools]
        options += [entry.message.content for entry in turn if entry.message.role == "system"]
        # Without a thread, only their words tell a user's conversations apart.
        thread = assembly.thread_id or said[asked].message.content
        state = snapshot.state
        basis = _Basis(
            hash(snapshot.notes),
            tuple((one.state.epoch, one.state.last_seq, *one.retired) for one in collections),
            state.last_seq - state.message_count,
            state.withdrawals,
            state.epoch,
        )
        key = assembly.owner, hash((thread, depths[asked + 1], *options))
        return cls(key, basis, dict(zip(depths[first + 1 :], said[first:], strict=True)))


class _Kept(NamedTuple):
    until: float
    basis: _Basis
    marks: dict[int, _Mark]
    context: bytes
    record: bytes

    @property
    def size(self) -> int:
        return _OBJECT_BYTES + len(self.context) + len(self.record)


class ToolLoops:
    """Each replica has its own. One that lacks a prompt builds it afresh, which is right too."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._kept: OrderedDict[tuple[Owner, int], _Kept] = OrderedDict()
        self._bytes = 0

    async def resume(
        self, step: Step, fresh: Layout, tokenizer: Tokenizer
    ) -> tuple[AssembleContextResponse, ContextRecord] | None:
        """The last step's prompt with the new calls and results, if it is kept and they fit."""
        kept, last = self._kept.get(step.key), step.entries[max(step.entries)]
        if not (kept and is_result(last.message) and kept.until > time.monotonic()):
            return None
        if kept.basis not in (step.basis, step.basis._replace(epoch=None)):
            return None
        shared, end = kept.marks.keys() & step.entries.keys(), max(kept.marks)
        if not all(kept.marks[at].matches(_Mark.of(step.entries[at])) for at in shared):
            return None
        added = [entry for depth, entry in step.entries.items() if depth > end]
        if max(step.entries) != end + len(added):
            return None
        context = AssembleContextResponse.FromString(kept.context)
        record, usage = ContextRecord.FromString(kept.record), context.report.usage
        for entry in added:
            if entry.message.id in fresh.turn_references:
                room = (usage.budget - usage.total) // (1 + len(fresh.turn_references))
                entry = await self._shortened(entry, fresh, tokenizer, room)
                context.truncated = record.truncated = True
            context.messages.append(entry.message)
            tokens = count_entries([entry], tokenizer)
            usage.new_turn, usage.total = usage.new_turn + tokens, usage.total + tokens
        if usage.total > usage.budget:
            return None
        context.token_count = usage.total
        record.usage.CopyFrom(usage)
        self.keep(step, context, record)
        return context, record

    async def _shortened(
        self, entry: Entry, fresh: Layout, tokenizer: Tokenizer, room: int
    ) -> Entry:
        """A result that no prompt could hold becomes its reference, with its relevant parts."""
        asked = shortened(fresh.entries[fresh.question or 0].message.content)
        measures = self._language.terms, tokenizer.count, min(room, MAX_EXPANSION_TOKENS)
        key, text = entry.message.id, whole_text(entry.message)
        parts = await asyncio.to_thread(expand, key, text, asked, *measures, False)
        return entry.with_text(join(reference(key, entry.reference_summary or ""), parts))

    def keep(self, step: Step, context: AssembleContextResponse, record: ContextRecord) -> None:
        self._drop(step.key)
        now, marks = time.monotonic(), {at: _Mark.of(one) for at, one in step.entries.items()}
        saved = context.SerializeToString(), record.SerializeToString()
        self._kept[step.key] = kept = _Kept(now + _KEPT_SECONDS, step.basis, marks, *saved)
        self._bytes += kept.size
        while self._kept:
            key, oldest = next(iter(self._kept.items()))
            if self._bytes <= _KEPT_BYTES and oldest.until > now:
                break
            self._drop(key)

    def forget(self, owner: Owner) -> None:
        for key in [key for key in self._kept if key[0] == owner]:
            self._drop(key)

    def _drop(self, key: tuple[Owner, int]) -> None:
        if kept := self._kept.pop(key, None):
            self._bytes -= kept.size
