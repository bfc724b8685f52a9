"""The signals for the shortlist: how much of the question a passage and its neighbours cover.

Words are matched by late interaction (Khattab and Zaharia, ColBERT, 2020), on their sign bits.
"""

import numpy as np

from backstory_memory.index.analysis import Trait
from backstory_memory.index.arrays import Floats, Rows, distinct, firsts
from backstory_memory.index.index import Index
from backstory_memory.index.outline import NO_ROW
from backstory_memory.index.vectors import nearest_words
from backstory_memory.recall.ranking.candidates import Matches
from backstory_memory.recall.ranking.question import Question
from backstory_memory.recall.ranking.signals import Signals

# In characters.
_SHORT = 40


def measure_closely(index: Index, question: Question, matches: Matches, rows: Rows) -> Signals:
    around, term_shares = index.windows(rows), matches.statistics.term_shares
    near = distinct(around)
    places = near.searchsorted(around)
    held = terms_held(index, matches, near)[places]
    coverage = held[2] @ term_shares
    signals: Signals = {
        "coverage": coverage,
        "every_keyword": coverage > 0.999,
        "coverage_window": held.max(axis=0, initial=0) @ term_shares,
    }
    if question.vector is None or not question.word_terms:
        return signals

    best = _best_matches(index, question, near)[places]
    own = best[2]
    shares = _word_shares(question, matches, own.max(axis=0))
    words = own @ shares
    usual = words.sum() / len(words)
    before = np.where(around[1] == NO_ROW, usual, best[1] @ shares)
    signals["words"], signals["words_before"] = words, before
    signals["words_unweighted"] = own.sum(axis=1) / len(shares)
    signals["words_exchange"] = best[1:3].max(axis=0) @ shares
    signals["words_window"] = best.max(axis=0) @ shares
    sessions = index["thread"][rows].astype(np.int64) << 32 | question.clock.days(
        index["time"][rows]
    )
    signals["words_session"] = _best_of_group(own, sessions) @ shares
    is_answer = (index["traits"][around[1]] & Trait.QUESTION.value) > 0
    signals["answers_match"] = is_answer * (before - usual)
    signals["short_answer"] = signals["answers_match"] * (index["message_size"][rows] <= _SHORT)
    # A passage that resembles every candidate, as small talk does, says little about this question.
    signals["generic"] = index.likeness(rows).sum(axis=1) / len(rows)
    return signals


def terms_held(index: Index, matches: Matches, near: Rows) -> Floats:
    """A line for each of the rows `near`, with a 1 for each term of the question that it has."""
    which, holders = matches.postings
    line_of = np.full(len(index) + 1, len(near), np.int16)
    line_of[near] = np.arange(len(near))
    held = np.zeros((len(near) + 1, len(matches.statistics.term_shares)), np.float32)
    held[line_of[holders], which] = 1
    return held


def _word_shares(question: Question, matches: Matches, nearest: Floats) -> Floats:
    """A word counts as much as the rarest of its terms, and less if no candidate comes near it."""
    known = dict(zip(question.terms.tolist(), matches.statistics.term_shares.tolist(), strict=True))
    usual = 1 / max(len(known), 1)
    shares = np.array([max(known.get(t, usual) for t in terms) for terms in question.word_terms])
    shares *= np.maximum(nearest, 0.1) ** 2
    weights: Floats = (shares / shares.sum()).astype(np.float32)
    return weights


def _best_matches(index: Index, question: Question, rows: Rows) -> Floats:
    """For each row and each word of the question, the cosine with the row's nearest word."""
    counts = index["words"][rows].astype(np.intp) * (rows != NO_ROW)
    bits = index.word_bits(rows, counts)
    best = np.zeros((len(rows), len(question.word_terms)), np.float32)
    if len(bits):
        starts = (np.cumsum(counts) - counts)[counts > 0]
        best[counts > 0] = nearest_words(question.word_vectors, bits, starts).T
    return best


def _best_of_group(values: Floats, groups: Rows) -> Floats:
    """Each line becomes the maximum of the lines of its group."""
    order = groups.argsort()
    ordered = groups[order]
    starts = firsts(ordered).nonzero()[0]
    best: Floats = np.maximum.reduceat(values[order], starts)[ordered[starts].searchsorted(groups)]
    return best
