"""The strategies that pick what is worth scoring: keywords, meaning, names, dates and recency."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import simsimd
from numpy.typing import NDArray

from backstory_memory.index.arrays import Floats, Mask, Rows, top
from backstory_memory.index.index import NO_ROW, Index
from backstory_memory.index.postings import rarity
from backstory_memory.ranking.question import Question

CANDIDATES_PER_HIT = 3
_FEWEST_CANDIDATES = 64
# A speaker's name in a question says whose turn is wanted, not what it contains.
_SPEAKER_NAME_WEIGHT = 0.1


class Statistics(NamedTuple):
    """Counts over a whole history, for an index that holds only part of it."""

    passages: int
    holders: dict[int, int]


@dataclass(slots=True)
class Matches:
    """How every row of an index matches a question.

    The arrays have one more place than the index has rows, so that NO_ROW reads as no match.
    """

    keywords: Floats
    meaning: Floats
    entities: Floats
    # The postings of the question's terms: which term, and the row.
    postings: tuple[Rows, Rows]
    # Each term's share of the question; they add up to 1.
    term_shares: Floats
    named_speakers: Mask


def quota_for(wanted: int) -> int:
    """How many passages each strategy brings, and how many of them all make the shortlist."""
    return max(CANDIDATES_PER_HIT * wanted, _FEWEST_CANDIDATES)


def match(index: Index, question: Question, statistics: Statistics | None) -> Matches:
    asked = set(question.terms.tolist())
    named = [not asked.isdisjoint(name) for name in index.speaker_terms]
    names = {
        term for name, hit in zip(index.speaker_terms, named, strict=True) if hit for term in name
    }
    weights = question.term_weights * [
        _SPEAKER_NAME_WEIGHT if term in names else 1 for term in question.terms.tolist()
    ]

    which, rows, posting_weights = index.terms.find(question.terms)
    postings = which, rows
    importance = weights * _rarities(index, question.terms, which, statistics)
    shares = importance / max(importance.sum(), 1e-9)
    keywords = _sum_by_row(index, rows, shares[which] * posting_weights)

    which, rows, _ = index.entities.find(question.entities)
    rare = _rarities(index, question.entities, which, statistics)
    entities = _sum_by_row(index, rows, (rare / max(rare.sum(), 1e-9))[which])

    meaning = np.zeros(len(index) + 1, np.float32)
    if question.vector is not None:
        meaning[:-1] = cosines(index["vector"], index["vector_scale"], question.vector)
    return Matches(keywords, meaning, entities, postings, shares, np.array(named))


def _sum_by_row(index: Index, rows: Rows, values: Floats) -> Floats:
    return np.bincount(rows, values, len(index) + 1).astype(np.float32)


def cosines(vectors: NDArray[np.int8], scales: Floats, unit: Floats) -> Floats:
    scale = np.abs(unit).max() / 127
    query = np.rint(unit / scale).astype(np.int8)[None]
    dots = np.asarray(simsimd.cdist(query, vectors, "dot", out_dtype="float32"))
    result: Floats = dots.reshape(-1) * scales * scale
    return result


def gather(index: Index, question: Question, matches: Matches, eligible: Mask, quota: int) -> Rows:
    """Each strategy's best `quota` rows, and their neighbours."""
    keywords, meaning = matches.keywords[:-1] * eligible, matches.meaning[:-1] * eligible

    def best_of(chosen: Mask) -> Rows:
        rows = (chosen & eligible).nonzero()[0]
        return rows if len(rows) <= quota else rows[top(keywords[rows] + meaning[rows], quota)]

    holders = (keywords > 0).nonzero()[0]
    seeds = [
        holders[top(keywords[holders], quota)],
        best_of(matches.entities[:-1] > 0),
        best_of(index["pinned"] | (index["importance"] > 0)),
    ]
    if question.vector is not None:
        seeds.append(top(meaning, quota, above=0))
    if question.periods:
        said, spoken_of = index.in_periods(question.periods, slice(None))
        seeds.append(best_of(said | spoken_of))
    reached = np.zeros(len(index) + 1, np.bool_)
    reached[windows(index, np.concatenate(seeds))] = True
    reached[eligible.nonzero()[0][-quota:]] = True
    return (reached[:-1] & eligible).nonzero()[0]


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
