"""From labelled conversations to a weights file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from backstory_memory.fitting.corpus import Asked, Corpus
from backstory_memory.fitting.solvers import Choice, Matrix, fit_listwise, fit_logistic
from backstory_memory.index.arrays import Floats, Mask, Rows
from backstory_memory.recall.ranking.candidates import match, quota_for
from backstory_memory.recall.ranking.ranking import Ranking, gather
from backstory_memory.recall.ranking.scope import Scope
from backstory_memory.recall.ranking.scorer import (
    Kind,
    Scorer,
    Scorers,
    Weights,
    calibration_inputs,
    kind_of,
)
from backstory_memory.recall.ranking.signals import Signals, measure

# Labelled conversations can't teach these: they have no flags and no reads, their questions favour
# the old and are never bare keywords or identifiers, and few ask what the assistant said. The tests
# of recall show what each is for.
SET_WEIGHTS = {
    "every_keyword": 2.0,
    "entities": 0.3,
    "assistant_asked_for": 1.0,
    # "Yes, last Tuesday!" can be found only through its question.
    "short_answer": 5.0,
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
# The least weights, by how their names begin. Where labels turn one of these against a passage,
# that is a habit of whoever made the data.
_LEAST = dict.fromkeys(("keywords", "meaning", "coverage", "opens", "answers", "says"), 0.0)
# Labels mostly cite the user's turns, but what the assistant said must still be found.
_LEAST["assistant"] = -2.4
_HITS = 10
# As a share of all the examples' weight. Each kind starts from the weights of all three, and strays
# only as far as its own examples bear out.
_RIDGE, _KIND_RIDGE = 0.005, 0.02
# Added to a signal's variance, so that one that few questions have can't run away.
_LEAST_VARIANCE, _KIND_LEAST_VARIANCE = 0.001, 0.01

_ByKind = dict[Kind, Scorer]


class _Example(NamedTuple):
    signals: Signals
    # For each piece of evidence among the candidates, which of them belong to it.
    wanted: Mask
    weight: float
    kind: Kind
    is_english: bool


def fit_weights(corpora: Sequence[Corpus]) -> Weights:
    gathered = [_gathered(corpus, asked) for corpus in corpora for asked in corpus.replay()]
    shortlists = _fit_kinds(_having("meaning", gathered))
    rough = _weights(shortlists, shortlists, shortlists)

    def fit_last(hybrid: bool) -> _ByKind:
        examples = [_shortlisted(*pair, rough, hybrid) for pair in _with_strangers(corpora)]
        examples = _having("words" if hybrid else "keywords", examples)
        return {
            kind: _calibrated(scorer, examples, kind)
            for kind, scorer in _fit_kinds(examples).items()
        }

    return _weights(shortlists, fit_last(hybrid=True), fit_last(hybrid=False))


def _with_strangers(corpora: Sequence[Corpus]) -> Iterator[tuple[Corpus | None, Asked]]:
    """After each question, one from a distant conversation, to which this one has no answer."""
    for number, corpus in enumerate(corpora):
        strangers = cycle(asked.question for asked in corpora[number - len(corpora) // 2].replay())
        for asked in corpus.replay():
            yield corpus, asked
            yield None, replace(asked, question=next(strangers))


def _having(signal: str, examples: Sequence[_Example]) -> list[_Example]:
    """A recap has no signals, and a question that the embedder can't read has only keywords."""
    scored = [example for example in examples if "keywords" in example.signals]
    return [example for example in scored if signal in example.signals] or scored


def _weights(shortlist: _ByKind, hybrid: _ByKind, keywords: _ByKind) -> Weights:
    return Weights.model_validate(
        {k: Scorers(shortlist=shortlist[k], hybrid=hybrid[k], keywords=keywords[k]) for k in Kind}
    )


def _gathered(corpus: Corpus, asked: Asked) -> _Example:
    question, index, thread_no = asked.question, asked.index, asked.thread_no
    matches = match(index, question)
    _, rows = gather(index, question, matches, index["thread"] != thread_no, quota_for(_HITS))
    return _example(corpus, asked, rows, measure(index, question, matches, rows, None))


def _shortlisted(corpus: Corpus | None, asked: Asked, weights: Weights, hybrid: bool) -> _Example:
    question, index, thread_no = asked.question, asked.index, asked.thread_no
    # Labels cite other threads, and would teach that the question's own is of no use.
    scope = Scope(hidden_threads=() if thread_no is None else (thread_no,))
    question = question if hybrid else question.without_meaning()
    ranking = Ranking(index, question, weights, scope, _HITS)
    return _example(corpus, asked, ranking.rows, ranking.signals)


def _example(corpus: Corpus | None, asked: Asked, rows: Rows, signals: Signals) -> _Example:
    kind = kind_of(asked.question, has_assistant=asked.index.has_assistant)
    is_english = asked.question.readability == 1
    if corpus is None:
        return _Example(signals, np.zeros((0, len(rows)), np.bool_), 0, kind, is_english)
    conversation, evidence = corpus.conversation, asked.labelled.evidence
    ids = [conversation.messages[seq].id for seq in asked.index.seqs(rows).tolist()]
    wanted = np.array([[key in piece for key in ids] for piece in evidence], np.bool_)
    wanted = wanted[wanted.any(axis=1)]
    # One person's many questions teach less than as many people's.
    weight = len(wanted) / len(evidence) / len(conversation.questions) ** 0.5
    return _Example(signals, wanted, weight, kind, is_english)


def _fit_kinds(examples: Sequence[_Example]) -> _ByKind:
    examples = [example for example in examples if example.weight]
    seen = dict.fromkeys(name for example in examples for name in example.signals)
    names = [name for name in seen if name not in SET_WEIGHTS]
    choices = [Choice(_table(one.signals, names), one.wanted, one.weight) for one in examples]
    total = sum(choice.weight for choice in choices)
    variance = np.mean([choice.signals.var(axis=0) for choice in choices], axis=0)
    least = np.array([_least(name) for name in names])
    ridge = _RIDGE * total * (variance + _LEAST_VARIANCE)
    shared = fit_listwise(choices, np.zeros(len(names)), ridge, least)
    scorers, ridge = {}, _KIND_RIDGE * total * (variance + _KIND_LEAST_VARIANCE)
    for kind in Kind:
        own = [choice for choice, one in zip(choices, examples, strict=True) if one.kind == kind]
        weights = fit_listwise(own, shared, ridge, least) if own else shared
        scorers[kind] = Scorer(signals=_named(names, weights) | SET_WEIGHTS)
    return scorers


def _calibrated(scorer: Scorer, examples: Sequence[_Example], kind: Kind) -> Scorer:
    # A stranger's question tells little unless it is in the history's language.
    own = [example for example in examples if example.kind == kind and example.is_english]
    examples = own if any(example.weight for example in own) else examples
    sums = [scorer.weigh(example.signals).sum(axis=0) for example in examples]
    inputs = [calibration_inputs(s, one.signals) for s, one in zip(sums, examples, strict=True)]
    names = list(dict.fromkeys(name for one in inputs for name in one))
    table = np.hstack([np.broadcast_arrays(*(one.get(n, 0) for n in names)) for one in inputs])
    labels = np.concatenate(list(map(_best_of_each_piece, sums, examples)))
    return Scorer(signals=scorer.signals, calibration=_named(names, fit_logistic(table.T, labels)))


def _best_of_each_piece(sums: Floats, example: _Example) -> Mask:
    """A long message that answers a question doesn't do so in each of its passages."""
    is_best = np.zeros(len(sums), np.bool_)
    is_best[np.where(example.wanted, sums, -np.inf).argmax(axis=1)] = True
    return is_best


def _least(signal: str) -> float:
    return next((least for start, least in _LEAST.items() if signal.startswith(start)), -np.inf)


def _table(signals: Signals, names: Sequence[str]) -> Matrix:
    absent = np.zeros(len(signals["keywords"]))
    return np.array([signals.get(name, absent) for name in names], np.float64).T


def _named(names: Sequence[str], weights: Matrix) -> dict[str, float]:
    return dict(sorted(zip(names, weights.round(2).tolist(), strict=True)))
