"""Chooses the facts for a context, from a cache that the owner's state keeps honest."""

import logging
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from backstory.v1.facts_pb2 import Fact
from backstory_memory.encoders.embedder import Embedder
from backstory_memory.facts.settings import FactSettings
from backstory_memory.jobs.runner import JobRunner
from backstory_memory.language import Language
from backstory_memory.storage.database import Database
from backstory_memory.storage.fact_lists import CurrentFact, read_current, record_use
from backstory_memory.storage.owners import Owner, OwnerState, lock_owner
from backstory_memory.storage.statements import Slot

log = logging.getLogger(__name__)

_CACHED_FACTS = 20_000
# A context waits for this many new facts to be embedded. The rest match by their words until the
# next sweep.
_EMBEDDED_AT_ONCE, _EMBEDDED_IN_A_SWEEP = 16, 500
_SWEEP_SECONDS = 5
# How much of the way to a score of 1 the question's words can take a fact.
_WORDS_SHARE = 0.4
_STORED = np.dtype("<f2")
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


def describe(fact: Fact) -> str:
    """`likes: tea`, for a prompt."""
    kind, _, rest = fact.key.partition(":")
    label = kind if rest.casefold() in fact.value.casefold() else fact.key
    return f"{label.replace('_', ' ')}: {fact.value}"


def _sentence(fact: Fact) -> str:
    sentence = _SENTENCES.get(fact.key.partition(":")[0])
    return sentence.format(fact.value) if sentence else describe(fact)


class _Known:
    """One owner's current facts, newest first."""

    def __init__(
        self, state: OwnerState, current: Sequence[CurrentFact], language: Language, size: int
    ) -> None:
        self.state = state
        self.facts = [known.fact for known in current]
        self.numbers = [known.number for known in current]
        self.rows = {_slot(fact): row for row, fact in enumerate(self.facts)}
        self.agents = np.array([fact.agent for fact in self.facts], np.str_)
        self.pinned = np.array([fact.pinned for fact in self.facts], np.bool_)
        self.vectors = np.zeros((len(current), size), np.float32)
        self.unembedded = {row for row, known in enumerate(current) if not known.vector}
        self._shares: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
        for row, known in enumerate(current):
            if known.vector:
                self.vectors[row] = np.frombuffer(known.vector, _STORED)
            terms = set(language.terms(describe(known.fact)))
            for term in terms:
                self._shares[term].append((row, 1 / len(terms)))

    def shared_words(self, terms: Iterable[str]) -> NDArray[np.float32]:
        """The part of each fact's terms that is among these."""
        shared = np.zeros(len(self.facts), np.float32)
        for term in set(terms):
            for row, share in self._shares.get(term, ()):
                shared[row] += share
        return shared


@dataclass(slots=True)
class _Unsaved:
    shown: Counter[int] = field(default_factory=Counter)
    vectors: dict[int, bytes] = field(default_factory=dict)


class FactSelector:
    def __init__(
        self, database: Database, embedder: Embedder, language: Language, settings: FactSettings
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
    ) -> list[Fact]:
        """The pinned facts, then the most relevant."""
        if not state.facts_version:
            self.forget(owner)
            return []
        known = await self._known(owner, state)
        scores = known.shared_words(self._language.terms(question))
        if vector is not None:
            await self._embed(owner, known, _EMBEDDED_AT_ONCE)
            nearness = np.maximum(known.vectors @ vector, 0)
            share = (1 - nearness) * _WORDS_SHARE
            share[list(known.unembedded)] = 1
            scores = nearness + share * scores
        in_scope = (known.agents == "") | (known.agents == agent)
        relevant = np.flatnonzero(
            in_scope & ~known.pinned & (scores >= self._settings.fact_threshold)
        )
        best = relevant[np.argsort(-scores[relevant], kind="stable")]
        rows = [*np.flatnonzero(in_scope & known.pinned), *best[: self._settings.facts_in_context]]
        return [known.facts[row] for row in rows]

    def note_shown(self, owner: Owner, facts: Iterable[Fact]) -> None:
        """The counts are saved in the background, so that a read writes nothing."""
        known = self._cache.get(owner)
        for fact in facts:
            if known and (row := known.rows.get(_slot(fact))) is not None:
                self._unsaved[owner].shown[known.numbers[row]] += 1

    def forget(self, owner: Owner) -> None:
        if known := self._cache.pop(owner, None):
            self._cached_facts -= len(known.facts) + 1

    async def _known(self, owner: Owner, state: OwnerState) -> _Known:
        known = self._cache.get(owner)
        if (
            known
            and known.state.epoch == state.epoch
            and known.state.facts_version >= state.facts_version
        ):
            self._cache.move_to_end(owner)
            return known
        async with self._database.transaction(owner) as connection:
            current = await read_current(connection, owner, self._embedder.name)
        unsaved = self._unsaved.get(owner, _Unsaved()).vectors
        current = [c._replace(vector=c.vector or unsaved.get(c.number, b"")) for c in current]
        known = _Known(state, current, self._language, self._embedder.dimensions)
        self.forget(owner)
        while self._cache and self._cached_facts + len(current) > _CACHED_FACTS:
            self.forget(next(iter(self._cache)))
        self._cache[owner] = known
        self._cached_facts += len(current) + 1
        return known

    async def _embed(self, owner: Owner, known: _Known, limit: int) -> None:
        rows = sorted(known.unembedded)[:limit]
        if not rows:
            return
        try:
            vectors = await self._embedder.embed_texts([_sentence(known.facts[r]) for r in rows])
        except Exception:
            log.warning("embedding facts failed", exc_info=True)
            return
        known.unembedded.difference_update(rows)
        for row, vector in zip(rows, vectors.astype(_STORED), strict=True):
            known.vectors[row] = vector
            self._unsaved[owner].vectors[known.numbers[row]] = vector.tobytes()

    async def _save(self) -> None:
        for owner in list(self._unsaved):
            unsaved = self._unsaved.pop(owner)
            async with self._database.transaction(owner) as connection:
                await lock_owner(connection, owner, create=False)
                await record_use(
                    connection, owner, unsaved.shown, self._embedder.name, unsaved.vectors
                )
            if known := self._cache.get(owner):
                await self._embed(owner, known, _EMBEDDED_IN_A_SWEEP)


def _slot(fact: Fact) -> Slot:
    return Slot(fact.type, fact.agent, fact.key)
