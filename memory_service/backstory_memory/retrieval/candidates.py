"""The strategies that pick what is worth scoring: keywords, meaning, names, dates and recency."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import simsimd
from numpy.typing import NDArray

from backstory_memory.retrieval.arrays import Floats, Mask, Rows, top
from backstory_memory.retrieval.index import NO_ROW, Index
from backstory_memory.retrieval.postings import rarity
from backstory_memory.retrieval.question import Question

CANDIDATES_PER_HIT = 3
_FEWEST_CANDIDATES = 100
# A speaker's name in a question says whose turn is wanted, not what it contains.
_SPEAKER_NAME_WEIGHT = 0.1
# How much a turn inherits from the two before it, itself, and the two after it.
_NEIGHBOUR_SHARES = np.array([0.2, 0.4, 1, 0.25, 0.15])


class Statistics(NamedTuple):
    """Counts over a whole history, for an index that holds only part of it."""

    passages: int
    holders: dict[int, int]


class Quota(NamedTuple):
    """How many passages each strategy brings."""

    main: int
    minor: int

    @classmethod
    def for_hits(cls, wanted: int) -> "Quota":
        minor = CANDIDATES_PER_HIT * wanted
        return cls(max(minor, _FEWEST_CANDIDATES), minor)


@dataclass(slots=True)
class Matches:
    """How every row of an index matches a question.

    The arrays have one more place than the index has rows, so that NO_ROW reads as no match.
    """

    keywords: Floats
    meaning: Floats
    entities: Floats
    # The postings of the question's terms: which term, the row, and the weight.
    postings: tuple[Rows, Rows, Floats]
    # Each term's share of the question; they add up to 1.
    term_shares: Floats
    term_importance: Floats
    named_speakers: Mask


def match(index: Index, question: Question, statistics: Statistics | None) -> Matches:
    asked = set(question.terms.tolist())
    named = [not asked.isdisjoint(name) for name in index.speaker_terms]
    names = {
        term for name, hit in zip(index.speaker_terms, named, strict=True) if hit for term in name
    }
    weights = question.term_weights * [
        _SPEAKER_NAME_WEIGHT if term in names else 1 for term in question.terms.tolist()
    ]

    postings = which, rows, posting_weights = index.terms.find(question.terms)
    importance = weights * _rarities(index, question.terms, which, statistics)
    shares = importance / max(importance.sum(), 1e-9)
    keywords = np.bincount(rows, shares[which] * posting_weights, len(index) + 1)

    wanted = np.array([entity for entity in question.entities.tolist()], np.int64)
    which, rows, _ = index.entities.find(wanted)
    rare = _rarities(index, wanted, which, statistics)
    entities = np.bincount(rows, (rare / max(rare.sum(), 1e-9))[which], len(index) + 1)

    meaning = np.zeros(len(index) + 1, np.float32)
    if question.vector is not None:
        meaning[:-1] = cosines(index["vector"], index["vector_scale"], question.vector)
    return Matches(keywords, meaning, entities, postings, shares, importance, np.array(named))


def cosines(vectors: NDArray[np.int8], scales: Floats, unit: Floats) -> Floats:
    scale = np.abs(unit).max() / 127
    query = np.rint(unit / scale).astype(np.int8)[None]
    dots = np.asarray(simsimd.cdist(query, vectors, "dot", out_dtype="float32"))
    result: Floats = dots.reshape(-1) * scales * scale
    return result


def pick(index: Index, question: Question, matches: Matches, eligible: Mask, quota: Quota) -> Rows:
    """Gather each strategy's best rows and their neighbours, and keep the most promising."""
    keywords, meaning = matches.keywords[:-1] * eligible, matches.meaning[:-1] * eligible
    holders = np.flatnonzero(keywords)
    rough = meaning / max(meaning.max(), 1e-3) + keywords / max(keywords.max(), 1e-3)
    named = np.flatnonzero(matches.entities[:-1] * eligible)
    seeds = [
        holders[top(keywords[holders], quota.main)],
        named[top(rough[named], quota.minor)],
        np.flatnonzero(eligible)[-quota.minor :],
    ]
    if question.vector is not None:
        seeds.append(top(meaning, quota.main, above=0))
    if question.periods:
        dated = np.flatnonzero(
            np.logical_or(*index.in_periods(question.periods, slice(None))) & eligible
        )
        rough[dated] += 0.7
        seeds.append(dated[top(rough[dated], quota.minor)])

    reached = np.zeros(len(index) + 1, np.bool_)
    reached[windows(index, np.concatenate(seeds))] = True
    pool = np.flatnonzero(reached[:-1] & eligible)
    around = windows(index, pool)
    promise = _NEIGHBOUR_SHARES @ np.where(around == NO_ROW, rough[pool] / 2, rough[around])
    promise += 0.4 * matches.named_speakers[index["speaker"][pool]]
    promise += 0.5 * (index["part"][pool] == 0) + 0.5 * (index["role"][pool] == 0)
    promise += index["importance"][pool] + index["pinned"][pool]
    # Of equals, the latest.
    promise += 1e-6 * np.arange(len(pool))
    return np.sort(pool[top(promise, quota.main)])


def windows(index: Index, rows: Rows) -> Rows:
    """Five lines: the two passages before each row in its thread, the row, and the two after."""
    before, after = index["before"], index["after"]
    around = np.empty((5, len(rows)), np.intp)
    around[1], around[2], around[3] = before[rows], rows, after[rows]
    around[0] = np.where(around[1] == NO_ROW, NO_ROW, before[around[1]])
    around[4] = np.where(around[3] == NO_ROW, NO_ROW, after[around[3]])
    return around


def _rarities(
    index: Index, terms: NDArray[np.int64], postings: Rows, statistics: Statistics | None
) -> Floats:
    if statistics is None:
        return rarity(np.bincount(postings, minlength=len(terms)), len(index))
    holders = np.array([statistics.holders.get(term, 0) for term in terms.tolist()], np.int64)
    return rarity(holders, statistics.passages)
