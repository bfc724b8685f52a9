"""Ranks the user's statements for a turn, by their own vectors.

The weights are set and not fitted: they are few, and labelled conversations teach the habits of
their authors. A chance here means what a passage's score does, so the two can be packed together.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from backstory_memory.index.arrays import Floats, Mask, Rows, firsts, highest
from backstory_memory.index.index import Index
from backstory_memory.index.outline import Outline
from backstory_memory.index.statements import NO_SUBJECT
from backstory_memory.recall.ranking.candidates import Candidates, Matches
from backstory_memory.recall.ranking.question import Question
from backstory_memory.text.remarks import Cue, Purpose


class _Need(NamedTuple):
    # The chance that a turn depends on some statement that passages don't bring.
    chance: float
    # The least cosine: of any statement, and of one with a cue that it lasts or matters.
    least: float
    least_if_lasting: float
    # How many are compared, for each passage of the shortlist.
    statements: float


def by_cues(values: Mapping[Cue, float]) -> Floats:
    """A table of the sum for every combination of cues."""
    sums = [sum(v for cue, v in values.items() if cue & cues) for cues in range(2 * max(Cue))]
    return np.array(sums, np.float32)


_NEEDS = {
    Purpose.IMPERSONAL: _Need(0.05, 0.4, 0.35, 0.25),
    Purpose.PAST: _Need(0.01, 0.3, 0.3, 0.25),
    Purpose.PRESENT: _Need(0.05, 0.3, 0.25, 0.5),
    Purpose.OTHER: _Need(0.5, 0.25, 0.1, 1),
    Purpose.ADVICE: _Need(0.7, 0.2, 0.05, 1.5),
}
# A turn of several sentences gives its own circumstances, and mostly needs what led up to it.
_CARRYING_ON = _Need(0.05, 0.25, 0.1, 0.5)
# The things of a list are told in passing, each in its own words, and a statement is a short line.
_FOR_A_LIST = _Need(1.5, 0.15, 0.15, 1.5)
# A confidence is shown only if the turn is about it.
LEAST_FOR_A_CONFIDENCE = 0.2
# In log odds.
_MEANING, _KEYWORDS, _REPEAT = 8.0, 1.0, -2.0
_CUES = by_cues({Cue.LASTING: 1.6, Cue.CONFIDENCE: 1.6, Cue.REASON: 1.6})
# The odds that none of them matters, so that a far one gains nothing by being the nearest.
_NONE = 20.0
# Beyond this cosine a statement is on the turn's own subject, where passages do better.
_NEAR_ENOUGH = 0.35
_ALIKE, _SAME, _MOST_REPEATS = 0.55, 0.93, 3
# Choosing goes by signs alone. It adds these for cues, which keeps every nearness above zero, and
# for a reversal on the subject of a near statement.
_HEAD_START, _FOR_A_SUBJECT = _CUES / _MEANING + 4, np.float32(0.5)
# As cosines: what a later statement's cues add to the chance that it is a correction.
CHANGE_CUES = by_cues({Cue.CHANGE: 0.2, Cue.NEWS: 0.1})
_AS_A_CHANGE = CHANGE_CUES - _CUES / _MEANING
_COMPARED_PER_CANDIDATE = 6
# The chance that what a turn is about has changed, and that the turn needs to know.
CHANGED = {Purpose.PRESENT: 0.5, Purpose.OTHER: 0.1, Purpose.ADVICE: 0.1}
_MAY_CORRECT, _REVERSAL = (Cue.CHANGE | Cue.NEWS).value, Cue.REVERSAL.value


def _need(question: Question) -> _Need:
    if question.asks_for_list:
        return _FOR_A_LIST
    is_open = question.purpose in (Purpose.ADVICE, Purpose.OTHER)
    return _CARRYING_ON if is_open and question.carries_on else _NEEDS[question.purpose]


def choose_statements(
    outline: Outline, question: Question, matches: Matches, candidates: Candidates, eligible: Mask
) -> Rows:
    """The places of the statements nearest to the question, and of likely changes to those."""
    statements, quota = outline.statements, candidates.quota
    every_row, every_cue = statements["row"], statements["cues"]
    if not len(statements):
        return np.empty(0, np.intp)
    if question.probe and matches.statistics.is_embedded:
        # In radians: the share of differing signs estimates the angle.
        nearness = statements.distances(question.probe).astype(np.float32)
        nearness *= -np.pi / outline.dimensions
    else:
        nearness = matches.keywords.take(every_row)
    nearness += _HEAD_START.take(every_cue)
    nearness *= eligible.take(every_row)
    is_compared = every_cue & _REVERSAL > 0
    is_compared[highest(nearness, _COMPARED_PER_CANDIDATE * quota)] = True
    places = (is_compared & (nearness > 0)).nonzero()[0]
    rows, cues, nearness = every_row[places].astype(np.intp), every_cue[places], nearness[places]

    wanted = round(_need(question).statements * quota)
    wanted_changes = quota if question.purpose == Purpose.PRESENT else quota // 3
    near = _best(candidates, rows, nearness, wanted)
    is_spoken_of = np.zeros(2**16, np.bool_)
    is_spoken_of[statements["subjects"][places[near]]] = True
    is_spoken_of[NO_SUBJECT] = False
    shares_one = is_spoken_of.take(statements["subjects"].take(places, axis=0)).any(axis=1)
    nearness += _FOR_A_SUBJECT * (shares_one & (cues & _REVERSAL > 0))
    nearness += _AS_A_CHANGE[cues]
    may_correct = (cues & (_MAY_CORRECT if question.purpose in CHANGED else _REVERSAL)) > 0
    changes = (may_correct & ~near).nonzero()[0]
    near[changes[_best(candidates, rows[changes], nearness[changes], wanted_changes)]] = True
    chosen: Rows = places[near]
    return chosen


def _best(candidates: Candidates, rows: Rows, scores: Floats, count: int) -> Mask:
    """Which statements are the best, with copies of a passage counted once."""
    if len(rows) <= count:
        return np.ones(len(rows), np.bool_)
    chosen = np.sort(candidates.best(rows, scores, count))
    scores = scores * (chosen.take(chosen.searchsorted(rows), mode="clip") == rows)
    is_best = np.zeros(len(rows), np.bool_)
    is_best[highest(scores, count)] = True
    is_best &= scores > 0
    return is_best


class Said:
    """The statements of some passages, compared with a question and with each other."""

    def __init__(self, index: Index, question: Question, places: Rows) -> None:
        statements = index.statements
        # In the order in which they were said, and of equal times stored.
        rows = statements["row"][places]
        self.places = places = places[np.lexsort((places, rows, index["time"][rows]))]
        self.rows: Rows = statements["row"][places].astype(np.intp)
        self.cues, self.subjects = statements["cues"][places], statements["subjects"][places]
        # The range of each in its passage.
        self.starts, self.finishes = (
            statements[edge][places] - index["start"][self.rows] for edge in ("start", "finish")
        )
        vectors = statements.vectors(places)
        self.cosines: Floats = np.zeros(len(places), np.float32)
        if question.vector is not None:
            self.cosines = vectors @ question.vector
        # For each, which others the same speaker made in a later message, and its cosine with them.
        seqs, speakers = index.seqs(self.rows), index["speaker"][self.rows]
        first = np.maximum.accumulate(np.arange(len(seqs)) * firsts(seqs)).astype(np.int16)
        self.is_later: Mask = first[:, None] < first
        times, threads = index["time"][self.rows], index["thread"][self.rows]
        if not firsts(times).all():
            # Of two threads with one time, the order of storing doesn't tell which came later.
            self.is_later &= (times[:, None] != times) | (threads[:, None] == threads)
        if len(index.speakers) > 1:
            self.is_later &= speakers[:, None] == speakers
        self.likeness: Floats = vectors @ vectors.T
        self.likeness *= self.is_later


def marked(index: Index, places: Rows, kind: str) -> list[int]:
    """Which of the statements a mark of this kind touches, by their positions."""
    if not index.marks.by_seq:
        return []
    rows, starts, finishes = (index.statements[name][places] for name in ("row", "start", "finish"))
    ranges = zip(index.seqs(rows).tolist(), starts.tolist(), finishes.tolist(), strict=True)
    return [
        at
        for at, (seq, start, finish) in enumerate(ranges)
        for mark in index.marks.by_seq.get(seq, ())
        if mark.kind == kind and mark.start < finish and start < mark.finish
    ]


def weigh(
    said: Said, question: Question, matches: Matches, yielding: float, *, deduplicate: bool
) -> tuple[Floats, dict[str, Floats]]:
    """Each one's chance of bearing on the turn, and the terms of its log odds."""
    need, cues = _need(question), said.cues
    least = np.where(_CUES[cues] > 0, need.least_if_lasting, need.least)
    least[cues & Cue.CONFIDENCE.value > 0] = max(need.least_if_lasting, LEAST_FOR_A_CONFIDENCE)
    is_about = said.cosines >= least
    if deduplicate:
        is_about &= said.likeness.max(axis=1) < _SAME
    repeats = np.minimum((said.likeness > _ALIKE).sum(axis=1, dtype=np.int16), _MOST_REPEATS)
    terms = {
        "statement": _MEANING * np.minimum(said.cosines, _NEAR_ENOUGH),
        "keywords": _KEYWORDS * matches.keywords[said.rows],
        "cues": _CUES[cues] + _REPEAT * repeats,
    }
    if question.asks_for_list:
        del terms["cues"]
    odds = np.exp(sum(terms.values())) * is_about
    return odds * (need.chance * yielding / (odds.sum() + _NONE)), terms
