"""Chooses the facts for a context, from a cache that the owner's state keeps honest."""

import asyncio
import logging
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from backstory.errors import Unavailable
from backstory.v1.facts_pb2 import Fact
from backstory_memory.jobs.runner import JobRunner
from backstory_memory.models.base import AnyEmbedder
from backstory_memory.statements.settings import FactSettings
from backstory_memory.statements.table import STORED, FactTable, describe
from backstory_memory.storage.database import Database
from backstory_memory.storage.fact_changes import changed_facts
from backstory_memory.storage.fact_lists import read_current, record_use
from backstory_memory.storage.owners import Owner, OwnerState, lock_owner
from backstory_memory.storage.snapshot import read_snapshot
from backstory_memory.text import Language

log = logging.getLogger(__name__)

_CACHED_FACTS = 50_000
# A context waits for a few new facts to be embedded. If there are more, they match by their words
# until a sweep has embedded them.
_EMBEDDED_AT_ONCE, _EMBEDDED_IN_A_SWEEP = 16, 500
_SWEEP_SECONDS = 5
_ADDED_AT_ONCE = 50
_NEAREST, _LEAST_NEARNESS = 8, 0.1
# A question is nearer to a sentence than to a key and a value.
_SENTENCES = {
    "name": "My name is {}. Call me that.",
    "home": "My home city, where I live, is {}.",
    "hometown": "I am from {}.",
    "job": "My job: I work as {}.",
    "employer": "I work at {}.",
    "likes": "I like {}.",
    "dislikes": "I dislike {}.",
    "allergy": "Food allergy: I can't eat {} in any meal or recipe.",
    "diet": "My diet: I eat only {} food and meals.",
    "uses": "We use {}.",
}


def _sentence(fact: Fact) -> str:
    sentence = _SENTENCES.get(fact.key.partition(":")[0])
    return sentence.format(fact.value) if sentence else describe(fact)


@dataclass(slots=True)
class _Known:
    table: FactTable
    # What the table is up to date with.
    state: OwnerState = field(default_factory=OwnerState)
    # What it adds to the count of cached facts.
    size: int = 0
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def covers(self, state: OwnerState) -> bool:
        return self.state.epoch == state.epoch and self.state.facts_version >= state.facts_version


@dataclass(slots=True)
class _Unsaved:
    shown: Counter[int] = field(default_factory=Counter)
    vectors: dict[int, bytes] = field(default_factory=dict)


class FactSelector:
    def __init__(
        self, database: Database, embedder: AnyEmbedder, language: Language, settings: FactSettings
    ) -> None:
        self._database = database
        self._embedder = embedder
        self._language = language
        self._settings = settings
        self._cache: OrderedDict[Owner, _Known] = OrderedDict()
        self._cached_facts = 0
        self._unsaved: defaultdict[Owner, _Unsaved] = defaultdict(_Unsaved)

    def register(self, runner: JobRunner) -> None:
        runner.every(_SWEEP_SECONDS, self._save)

    async def select(
        self,
        owner: Owner,
        state: OwnerState,
        agent: str,
        question: str,
        vector: NDArray[np.float32] | None,
        said_in: Collection[str],
    ) -> list[Fact]:
        """The pinned facts, then the most relevant. With `said_in`, none from other agents."""
        if not state.facts_version:
            self.forget(owner)
            return []
        table = await self._table(owner, state)
        if len(table.unembedded) > _EMBEDDED_AT_ONCE:
            self._unsaved.setdefault(owner, _Unsaved())  # so that the next sweep visits it
        elif vector is not None:
            await self._embed(owner, table)
        least, most = self._settings.fact_threshold, self._settings.facts_in_context
        if not said_in:
            return [*table.pinned(agent), *table.relevant(agent, question, vector, least, most)]

        def passes(fact: Fact) -> bool:
            return any(not source.agent or source.agent in said_in for source in fact.sources)

        relevant = filter(passes, table.relevant(agent, question, vector, least, len(table)))
        return [*filter(passes, table.pinned(agent)), *islice(relevant, most)]

    async def nearest(self, owner: Owner, agent: str, text: str) -> list[Fact]:
        """The current facts that a statement might change."""
        state = (await read_snapshot(self._database, owner, agent, "", 0, 0)).state
        if not state.facts_version:
            return []
        table = await self._table(owner, state)
        await self._embed(owner, table)
        vector = None
        # While an embeddings server is away, facts match by their words.
        with suppress(Unavailable):
            (vector,) = await self._embedder.embed_texts([text])
        return table.relevant(agent, text, vector, _LEAST_NEARNESS, _NEAREST, with_pinned=True)

    def note_shown(self, owner: Owner, facts: Iterable[Fact]) -> list[int]:
        """Returns their numbers. The counts are saved later, so that a read writes nothing."""
        known = self._cache.get(owner)
        numbers = [number for fact in facts if known and (number := known.table.number_of(fact))]
        for number in numbers:
            self._unsaved[owner].shown[number] += 1
        return numbers

    def forget(self, owner: Owner) -> None:
        if known := self._cache.pop(owner, None):
            self._cached_facts -= known.size

    async def _table(self, owner: Owner, state: OwnerState) -> FactTable:
        known = self._cache.get(owner) or self._cache.setdefault(owner, _Known(self._new_table()))
        self._cache.move_to_end(owner)
        if not known.covers(state):
            async with known.reading:
                if not known.covers(state):
                    await self._catch_up(owner, known, state)
                    self._make_room(owner, known)
        return known.table

    async def _catch_up(self, owner: Owner, known: _Known, state: OwnerState) -> None:
        """Reads the facts that have changed, or all of them if that can't be told."""
        changed = None
        async with self._database.transaction(owner) as connection:
            if known.state.epoch == state.epoch and not known.table.is_mostly_dead:
                versions = known.state.facts_version, state.facts_version
                changed = await changed_facts(connection, owner, *versions)
            current = await read_current(connection, owner, self._embedder.name, changed)
        if changed is None:
            table = self._new_table()
            # A thread would fight other users' reads for the GIL, where this lets them go first.
            while some := list(islice(current, _ADDED_AT_ONCE)):
                table.add(some)
                await asyncio.sleep(0)
            known.table = table
        else:
            known.table.remove(changed)
            known.table.add(list(current))
        known.state = state

    def _new_table(self) -> FactTable:
        return FactTable(self._language, self._embedder.dimensions)

    def _make_room(self, owner: Owner, known: _Known) -> None:
        if self._cache.get(owner) is known:
            self._cached_facts += len(known.table) + 1 - known.size
            known.size = len(known.table) + 1
            self._cache.move_to_end(owner)
        while len(self._cache) > 1 and self._cached_facts > _CACHED_FACTS:
            self.forget(next(iter(self._cache)))

    async def _embed(self, owner: Owner, table: FactTable) -> None:
        rows = list(islice(table.unembedded, _EMBEDDED_IN_A_SWEEP))
        if not rows:
            return
        try:
            sentences = [_sentence(table.facts[row]) for row in rows]
            is_many = len(rows) > _EMBEDDED_AT_ONCE
            vectors = await self._embedder.embed_texts(sentences, in_background=is_many)
        except Exception:
            log.warning("embedding facts failed", exc_info=True)
            return
        for row, vector in zip(rows, vectors.astype(STORED), strict=True):
            table.set_vector(row, vector)
            self._unsaved[owner].vectors[table.numbers[row]] = vector.tobytes()

    async def _save(self) -> None:
        for owner in list(self._unsaved):
            unsaved = self._unsaved.pop(owner)
            async with self._database.transaction(owner) as connection:
                await lock_owner(connection, owner, create=False)
                await record_use(
                    connection, owner, unsaved.shown, self._embedder.name, unsaved.vectors
                )
            if known := self._cache.get(owner):
                await self._embed(owner, known.table)
