"""One owner's current facts, as arrays that change a row at a time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backstory.v1.facts_pb2 import Fact
from backstory_memory.index.vectors import hamming, sign_bytes
from backstory_memory.storage.fact_lists import CurrentFact
from backstory_memory.storage.statements import Slot
from backstory_memory.text import Language

STORED = np.dtype("<f2")
# How much of the way to a score of 1 the question's words can take a fact.
_WORDS_SHARE = 0.4
# Of more facts than this, only the nearest by sign bits and the best by words are scored in full.
_SHORTLIST, _BY_WORDS = 256, 64
_GONE, _EVERY_AGENT = -1, 0

Rows = NDArray[np.intp]


def describe(fact: Fact) -> str:
    """`likes: tea`, for a prompt."""
    kind, _, rest = fact.key.partition(":")
    label = kind if rest.casefold() in fact.value.casefold() else fact.key
    return f"{label.replace('_', ' ')}: {fact.value}"


class FactTable:
    """A fact that changes leaves a dead row behind, so that no other row has to move."""

    def __init__(self, language: Language, dimensions: int) -> None:
        self._language = language
        self.facts: list[Fact] = []
        self.numbers: list[int] = []
        self.unembedded: set[int] = set()
        self._row_of_number: dict[int, int] = {}
        self._row_of_slot: dict[Slot, int] = {}
        self._agent_codes = {"": _EVERY_AGENT}
        self._rows_of_term: dict[str, Rows] = {}
        self._agents = np.zeros(0, np.int32)
        self._pinned = np.zeros(0, np.bool_)
        self._stated = np.zeros(0, np.int64)
        self._term_share = np.zeros(0, np.float32)
        self._vectors = np.zeros((0, dimensions), np.float32)
        self._signs = np.zeros((0, sign_bytes(dimensions)), np.uint8)

    def __len__(self) -> int:
        return len(self.facts)

    @property
    def is_mostly_dead(self) -> bool:
        return len(self) > 2 * len(self._row_of_number) + _SHORTLIST

    def number_of(self, fact: Fact) -> int | None:
        row = self._row_of_slot.get(_slot(fact))
        return None if row is None else self.numbers[row]

    def remove(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if (row := self._row_of_number.pop(number, None)) is not None:
                self._row_of_slot.pop(_slot(self.facts[row]), None)
                self.facts[row], self._agents[row] = Fact(), _GONE
                self.unembedded.discard(row)

    def add(self, current: list[CurrentFact]) -> None:
        self._reserve(len(self) + len(current))
        new_rows: defaultdict[str, list[int]] = defaultdict(list)
        for row, (number, fact, vector) in enumerate(current, len(self)):
            self.facts.append(fact)
            self.numbers.append(number)
            self._row_of_number[number] = self._row_of_slot[_slot(fact)] = row
            self._agents[row] = self._agent_codes.setdefault(fact.agent, len(self._agent_codes))
            self._pinned[row], self._stated[row] = fact.pinned, fact.valid_from.ToMicroseconds()
            terms = set(self._language.terms(describe(fact)))
            self._term_share[row] = 1 / max(len(terms), 1)
            for term in terms:
                new_rows[term].append(row)
            if vector:
                self.set_vector(row, np.frombuffer(vector, STORED))
            else:
                self.unembedded.add(row)
        for term, rows in new_rows.items():
            held = self._rows_of_term.get(term)
            self._rows_of_term[term] = np.array(rows) if held is None else np.append(held, rows)

    def set_vector(self, row: int, vector: NDArray[Any]) -> None:
        self._vectors[row], self._signs[row] = vector, np.packbits(vector > 0)
        self.unembedded.discard(row)

    def pinned(self, agent: str) -> list[Fact]:
        """Newest first."""
        rows = np.flatnonzero(self._in_scope(agent) & self._pinned[: len(self)])
        return [self.facts[row] for row in rows[np.lexsort((-rows, -self._stated[rows]))]]

    def relevant(
        self,
        agent: str,
        question: str,
        vector: NDArray[np.float32] | None,
        least: float,
        most: int,
        *,
        with_pinned: bool = False,
    ) -> list[Fact]:
        """The best first, and among equals the newest."""
        words = np.zeros(len(self), np.float32)
        for term in set(self._language.terms(question)) & self._rows_of_term.keys():
            words[self._rows_of_term[term]] += 1
        words *= self._term_share[: len(self)]
        rows = np.flatnonzero(self._in_scope(agent) & (with_pinned | ~self._pinned[: len(self)]))
        if len(rows) > _SHORTLIST:
            rows = self._shortlist(rows, words, vector)
        scores = words[rows]
        if vector is not None:
            nearness = np.maximum(self._vectors[rows] @ vector, 0)
            share = (1 - nearness) * _WORDS_SHARE
            share[[row in self.unembedded for row in rows.tolist()]] = 1
            scores = nearness + share * scores
        order = np.lexsort((-rows, -self._stated[rows], -scores))[:most]
        return [self.facts[row] for row in rows[order[scores[order] >= least]]]

    def _shortlist(
        self, rows: Rows, words: NDArray[np.float32], vector: NDArray[np.float32] | None
    ) -> Rows:
        # Later rows win ties, which also keeps the partition from crawling over equal values.
        best = rows[np.argpartition(-words[rows] - rows * 1e-9, _BY_WORDS)[:_BY_WORDS]]
        if vector is None:
            return best
        distances = hamming(np.packbits(vector > 0)[None], self._signs[: len(self)])[0, rows]
        return np.union1d(best, rows[np.argpartition(distances, _SHORTLIST)[:_SHORTLIST]])

    def _in_scope(self, agent: str) -> NDArray[np.bool_]:
        agents, own = self._agents[: len(self)], self._agent_codes.get(agent, _EVERY_AGENT)
        in_scope: NDArray[np.bool_] = (agents == _EVERY_AGENT) | (agents == own)
        return in_scope

    def _reserve(self, size: int) -> None:
        if size <= len(self._agents):
            return
        more = (0, size + size // 4 - len(self._agents))
        self._agents, self._pinned = np.pad(self._agents, more), np.pad(self._pinned, more)
        self._stated, self._term_share = np.pad(self._stated, more), np.pad(self._term_share, more)
        self._vectors = np.pad(self._vectors, (more, (0, 0)))
        self._signs = np.pad(self._signs, (more, (0, 0)))


def _slot(fact: Fact) -> Slot:
    return Slot(fact.type, fact.agent, fact.key)
