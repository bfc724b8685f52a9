"""Chooses what is worth scoring: by keywords, meaning, names, flags, dates and recency.

It reads only an outline, so the one policy serves a cached index and what Postgres sends.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backstory_memory.index.arrays import Floats, Mask, Rows, distinct, firsts, highest, last_places
from backstory_memory.index.outline import NO_ROW, Outline
from backstory_memory.index.postings import rarity
from backstory_memory.index.vectors import FAR, likeness
from backstory_memory.recall.ranking.conversations import Named
from backstory_memory.recall.ranking.question import Question

_CANDIDATES_PER_HIT, _FEWEST_CANDIDATES = 3, 64
# Of the 40 nearest by their vectors, the 256 nearest by their signs hold 96% or more.
_COMPARED_PER_CANDIDATE = 6
# A speaker's name in a question says whose turn is wanted, not what it contains.
_SPEAKER_NAME_WEIGHT = 0.1
# So many of the best by keywords, and at least so many of each identifier's holders, are sure to
# be scored in full.
_SURE = 8
_LOW_HALF = 0xFFFFFFFF


class Statistics(NamedTuple):
    """What only the whole history can tell."""

    # How many passages have each term.
    holders: Rows
    # Each term's and each entity's share of the question. Both add up to 1.
    term_shares: Floats
    entity_shares: Floats
    has_assistant: bool
    is_embedded: bool
    named: Named | None = None


@dataclass(slots=True)
class Matches:
    """How the rows of an outline match a question.

    The arrays have one more place than there are rows, so that NO_ROW reads as no match.
    """

    statistics: Statistics
    keywords: Floats
    entities: Floats
    # Cosines, filled in only for the rows that are compared.
    meaning: Floats
    # The postings of the question's terms: which term, and the row.
    postings: tuple[Rows, Rows]
    named_speakers: Mask


def quota_for(wanted: int) -> int:
    """How many passages each strategy brings, and how many of them all make the shortlist."""
    return max(_CANDIDATES_PER_HIT * wanted, _FEWEST_CANDIDATES)


def match(
    outline: Outline,
    question: Question,
    statistics: Statistics | None = None,
    named_conversations: Named | None = None,
) -> Matches:
    """`statistics` is for an outline that holds only part of the history."""
    named, weights = np.zeros(len(outline.speakers), np.bool_), question.term_weights.copy()
    for at, term in enumerate(question.terms.tolist()):
        if speakers := outline.speakers_by_term.get(term):
            named[speakers] = True
            if (np.isin(outline["speaker"], speakers, kind="sort") & outline["live"]).any():
                weights[at] *= _SPEAKER_NAME_WEIGHT

    which, rows, counts = outline.postings.find(question.terms)
    entity, entity_rows, _ = outline.postings.find(question.entities)
    if statistics is None:
        live = outline["live"]
        holders = np.bincount(which[live[rows]], minlength=len(weights))
        naming = np.bincount(entity[live[entity_rows]], minlength=len(question.entities))
        statistics = Statistics(
            holders,
            _shares(weights * rarity(holders, outline.passages)),
            _shares(rarity(naming, outline.passages)),
            outline.has_assistant,
            2 * outline.unembedded <= outline.passages,
            named_conversations,
        )
    keywords, entities, meaning = np.zeros((3, len(outline) + 1), np.float32)
    np.add.at(keywords, rows, statistics.term_shares[which] * counts)
    np.add.at(entities, entity_rows, statistics.entity_shares[entity])
    return Matches(statistics, keywords, entities, meaning, (which, rows), named)


def _shares(importance: Floats) -> Floats:
    shares: Floats = (importance / max(importance.sum(), 1e-9)).astype(np.float32)
    return shares


def said_then(outline: Outline, question: Question, matches: Matches, rows: Rows | slice) -> Mask:
    """Which rows were said on the occasion that the question names."""
    if matches.statistics.named is not None:
        return matches.statistics.named.places(outline, rows)[0]
    return outline.said_in(question.periods, question.clock, rows)


class Candidates:
    """Compare the `nearest` rows with the question's vector, and give the cosines to `pool`."""

    def __init__(
        self,
        outline: Outline,
        question: Question,
        matches: Matches,
        distances: NDArray[np.int16] | None,
        eligible: Mask,
        quota: int,
    ) -> None:
        self._outline = outline
        self._question = question
        self._matches = matches
        self._distances = distances
        self._eligible = eligible
        self.quota = quota
        self.nearest: Rows = np.empty(0, np.intp)
        holders = np.flatnonzero((matches.keywords[:-1] > 0) & eligible)
        best = self.best(holders, matches.keywords[holders])
        self.by_keywords = best[np.lexsort((best, matches.keywords[best]))[::-1]]
        # The rows that have most of the question's words, or one of its identifiers.
        self.exact = self.by_keywords[:_SURE]
        for identifier in question.identifiers:
            which, rows = matches.postings
            rows = reduce(np.intersect1d, (rows[which == at] for at in identifier.places))
            rows, share = rows[eligible[rows]], max(quota // 2 // len(question.identifiers), _SURE)
            leading = matches.keywords[rows].argsort(kind="stable")[-share:]
            self.exact = np.append(self.exact, rows[leading])
        if distances is not None:
            nearness = (FAR - distances) * eligible
            nearest = self.best(None, nearness, _COMPARED_PER_CANDIDATE * quota)
            self.nearest = np.sort(nearest[nearness[nearest] > 0])

    def pool(self, cosines: Floats) -> Rows:
        """Each strategy's best rows with their neighbours, and the latest rows, in order."""
        outline, matches, eligible = self._outline, self._matches, self._eligible
        seeds = [
            self.by_keywords,
            self.exact,
            self.best(self.nearest[cosines > 0], cosines[cosines > 0]),
            self._best_among(outline["flagged"]),
        ]
        if len(self._question.entities):
            seeds.append(self._best_among(matches.entities[:-1] > 0))
        if self._question.needs_dates:
            then = said_then(outline, self._question, matches, slice(None))
            spoken_of = outline.speak_of(self._question.periods, slice(None))
            seeds.append(self._best_among(then | spoken_of))
        reached = outline.windows(np.concatenate(seeds)).reshape(-1)
        rows = distinct(np.concatenate([reached, last_places(eligible, self.quota)]))
        return rows.compress((rows != NO_ROW) & eligible[rows])

    def best(self, rows: Rows | None, scores: NDArray[Any], count: int = 0) -> Rows:
        """The quota's best of some rows or of all; of equals, the latest. No score is negative.

        Copies of a text come after everything else, or one said a thousand times would fill it.
        """
        count = count or self.quota
        if len(scores) <= count:
            return np.arange(len(scores)) if rows is None else rows
        taken = count + self.quota
        while True:
            at = highest(scores, taken)
            # The bits of a positive float sort as it does.
            ranks = scores[at].astype(np.float32).view(np.int32).astype(np.int64)
            leading = np.sort(ranks << 32 | (at if rows is None else rows[at]))[::-1] & _LOW_HALF
            is_copy = self._copies(leading)
            if len(at) - np.count_nonzero(is_copy) >= self.quota or len(at) == len(scores):
                return np.concatenate([leading[~is_copy], leading[is_copy]])[:count]
            taken = 4 * len(at)

    def _copies(self, rows: Rows) -> Mask:
        """Which rows have the terms, and the distance, of one before them."""
        is_copy = np.zeros(len(rows), np.bool_)
        if self._outline.deduplicate:
            texts = self._outline["digest"][rows].astype(np.int64)
            if self._distances is not None:
                texts += self._distances[rows]
            ordered = np.sort(texts << 32 | np.arange(len(rows)))
            is_copy[ordered & _LOW_HALF] = ~firsts(ordered >> 32)
        return is_copy

    def _best_among(self, chosen: Mask) -> Rows:
        rows = np.flatnonzero(chosen & self._eligible)
        if len(rows) <= self.quota:
            return rows
        scores = self._matches.keywords[rows]
        if self._distances is not None and self._question.vector is not None:
            bits = len(self._question.vector)
            scores = scores + 1 + likeness(np.minimum(self._distances[rows], bits // 2), bits)
        return self.best(rows, scores)
