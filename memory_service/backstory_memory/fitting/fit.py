"""From labelled conversations to a weights file."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from backstory_memory.fitting.corpus import Asked, Corpus
from backstory_memory.fitting.solvers import Choice, Matrix, fit_listwise, fit_logistic
from backstory_memory.index.arrays import Mask, Rows
from backstory_memory.ranking.candidates import match, quota_for
from backstory_memory.ranking.ranking import Ranking, gather
from backstory_memory.ranking.scope import Scope
from backstory_memory.ranking.scorer import Scorer, Scorers, Weights, calibration_inputs
from backstory_memory.ranking.signals import Signals, family_of, measure

# Labelled conversations can't teach these: they have no flags, no reads and no current thread,
# and their questions favour the old and are never bare keywords. The tests of recall show what
# each is for.
SET_WEIGHTS = {
    "every_keyword": 2.0,
    # A little above what chance and the few bits of a word put between two equal passages.
    "recency": 0.3,
    # For a question that says on which day, or in which conversation, something was said.
    "said_then": 4.0,
    "importance": 1.5,
    "pinned": 1.5,
    "access_count": 0.1,
    "current_thread": 0.3,
    # It must outweigh `every_keyword`, since a new value is often said in other words.
    "outdated": -6.5,
}
_HITS = 10
# Each kind of history starts from the weights of both, and may stray only a little from them.
_RIDGE, _KIND_RIDGE = 0.005, 0.3


class _Example(NamedTuple):
    signals: Signals
    # For each piece of evidence among the candidates, which of them belong to it.
    wanted: Mask
    weight: float
    has_assistant: bool


def fit_weights(corpora: Sequence[Corpus], without: Collection[str] = ()) -> Weights:
    """The families of signals in `without` are left out, for an ablation."""
    asked = [(corpus, question) for corpus in corpora for question in corpus.questions]
    # Each question is also put to another conversation, which has no answer to it.
    unanswerable = [
        (others[number % len(others)], Asked(question.question, frozenset()))
        for corpus in corpora
        if (others := [other for other in corpora if other is not corpus])
        for number, question in enumerate(corpus.questions)
    ]
    shortlists = _fit_kinds([_gathered(*pair) for pair in asked], without)
    rough = _weights(shortlists, shortlists, shortlists)

    def fit_last(hybrid: bool) -> dict[bool, Scorer]:
        examples = [_shortlisted(*pair, rough, hybrid) for pair in asked + unanswerable]
        scorers = _fit_kinds(examples, without)
        return {kind: _calibrated(scorer, examples) for kind, scorer in scorers.items()}

    return _weights(shortlists, fit_last(hybrid=True), fit_last(hybrid=False))


def _weights(*stages: dict[bool, Scorer]) -> Weights:
    def of_kind(has_assistant: bool) -> Scorers:
        shortlist, hybrid, keywords = (stage[has_assistant] for stage in stages)
        return Scorers(shortlist=shortlist, hybrid=hybrid, keywords=keywords)

    return Weights(with_assistant=of_kind(True), between_people=of_kind(False))


def _gathered(corpus: Corpus, asked: Asked) -> _Example:
    index = corpus.index
    matches, everything = match(index, asked.question), np.ones(len(index), np.bool_)
    _, rows = gather(index, asked.question, matches, everything, quota_for(_HITS))
    return _example(corpus, asked, rows, measure(index, asked.question, matches, rows, None))


def _shortlisted(corpus: Corpus, asked: Asked, weights: Weights, hybrid: bool) -> _Example:
    question = asked.question if hybrid else asked.question.without_meaning()
    ranking = Ranking(corpus.index, question, weights, Scope(), _HITS)
    return _example(corpus, asked, ranking.rows, ranking.signals)


def _example(corpus: Corpus, asked: Asked, rows: Rows, signals: Signals) -> _Example:
    ids = np.array([corpus.ids[seq] for seq in corpus.index.seqs(rows).tolist()])
    wanted = np.array([ids == key for key in sorted(asked.evidence) if key in ids], np.bool_)
    share = len(wanted) / max(len(asked.evidence), 1)
    return _Example(signals, wanted.reshape(-1, len(rows)), share, corpus.index.has_assistant)


def _fit_kinds(examples: Sequence[_Example], without: Collection[str]) -> dict[bool, Scorer]:
    """By whether the history has an assistant."""
    seen = dict.fromkeys(name for example in examples for name in example.signals)
    names = [name for name in seen if name not in SET_WEIGHTS and family_of(name) not in without]

    def fit(chosen: list[_Example], prior: Matrix, ridge: float) -> Matrix:
        choices = [Choice(_table(e.signals, names), e.wanted, e.weight) for e in chosen if e.weight]
        return fit_listwise(choices, prior, ridge) if choices else prior

    shared = fit(list(examples), np.zeros(len(names)), _RIDGE)
    return {
        kind: Scorer(signals=_named(names, weights) | SET_WEIGHTS)
        for kind in (True, False)
        for weights in [fit([e for e in examples if e.has_assistant == kind], shared, _KIND_RIDGE)]
    }


def _calibrated(scorer: Scorer, examples: Sequence[_Example]) -> Scorer:
    inputs = [calibration_inputs(scorer.weigh(e.signals).sum(axis=0), e.signals) for e in examples]
    names = list(dict.fromkeys(name for one in inputs for name in one))
    table = np.hstack([np.broadcast_arrays(*(one.get(n, 0) for n in names)) for one in inputs])
    labels = np.concatenate([example.wanted.any(axis=0) for example in examples])
    return Scorer(signals=scorer.signals, calibration=_named(names, fit_logistic(table.T, labels)))


def _table(signals: Signals, names: Sequence[str]) -> Matrix:
    absent = np.zeros(len(signals["keywords"]))
    return np.array([signals.get(name, absent) for name in names], np.float64).T


def _named(names: Sequence[str], weights: Matrix) -> dict[str, float]:
    return dict(sorted(zip(names, weights.round(2).tolist(), strict=True)))
