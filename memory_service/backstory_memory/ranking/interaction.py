"""The signals for the shortlist: how much of the question a passage and its neighbours cover.

Words are matched by late interaction (Khattab and Zaharia, ColBERT, 2020), on their sign bits.
"""

import numpy as np
import simsimd

from backstory_memory.index.analysis import Trait, sign_bits
from backstory_memory.index.arrays import Floats, Mask, Rows, spans
from backstory_memory.index.index import NO_ROW, Index
from backstory_memory.ranking.candidates import Matches, windows
from backstory_memory.ranking.question import Question
from backstory_memory.ranking.signals import Signals


def measure_closely(index: Index, question: Question, matches: Matches, rows: Rows) -> Signals:
    around = windows(index, rows)
    near = np.sort(around, axis=None)
    near = near[_firsts(near)]
    places = near.searchsorted(around)
    held = _terms_held(index, matches, near)[places]
    coverage = held[2] @ matches.term_shares
    signals: Signals = {
        "coverage": coverage,
        "every_keyword": coverage > 0.999,
        "coverage_window": held.max(axis=0, initial=0) @ matches.term_shares,
    }
    if question.vector is None or not question.word_terms:
        return signals

    shares = _word_shares(question, matches)
    best = _best_matches(index, question, near)[places]
    own = best[2]
    words = own @ shares
    usual = words.sum() / len(words)
    before = np.where(around[1] == NO_ROW, usual, best[1] @ shares)
    signals["words"], signals["words_before"] = words, before
    signals["words_unweighted"] = own.sum(axis=1) / len(shares)
    signals["words_exchange"] = best[1:3].max(axis=0) @ shares
    signals["words_window"] = best.max(axis=0) @ shares
    signals["words_session"] = _best_of_group(own, index["session"][rows]) @ shares
    is_answer = (index["traits"][around[1]] & Trait.QUESTION.value) > 0
    signals["answers_match"] = is_answer * (before - usual)
    # A passage that resembles every candidate, as small talk does, says little about this question.
    vectors, scales = index["vector"][rows].astype(np.float32), index["vector_scale"][rows]
    signals["generic"] = vectors @ (scales @ vectors) * (scales / len(rows))
    return signals


def _terms_held(index: Index, matches: Matches, near: Rows) -> Floats:
    """A line for each of the rows `near`, with a 1 for each term of the question that it has."""
    which, holders = matches.postings
    line_of = np.full(len(index) + 1, len(near), np.int16)
    line_of[near] = np.arange(len(near))
    held = np.zeros((len(near) + 1, len(matches.term_shares)), np.float32)
    held[line_of[holders], which] = 1
    return held


def _word_shares(question: Question, matches: Matches) -> Floats:
    """A word counts as much as the rarest of its terms."""
    known = dict(zip(question.terms.tolist(), matches.term_shares.tolist(), strict=True))
    usual = 1 / max(len(known), 1)
    shares = np.array([max(known.get(t, usual) for t in terms) for terms in question.word_terms])
    weights: Floats = (shares / shares.sum()).astype(np.float32)
    return weights


def _best_matches(index: Index, question: Question, rows: Rows) -> Floats:
    """For each row and each word of the question, the cosine with the row's nearest word."""
    counts = index["words"][rows] * (rows != NO_ROW)
    bits = index["word_bits"].take(spans(index["first_word"][rows], counts), axis=0)
    best = np.zeros((len(rows), len(question.word_terms)), np.float32)
    if len(bits):
        asked = sign_bits(question.word_vectors)
        distances = simsimd.cdist(asked, bits, "hamming", dtype="bin8", out_dtype="float32")
        starts = (np.cumsum(counts) - counts)[counts > 0]
        least = np.minimum.reduceat(np.asarray(distances), starts, axis=1)
        # The share of differing signs estimates the angle (Charikar, 2002).
        best[counts > 0] = np.cos(least.T * (np.pi / question.word_vectors.shape[1]))
    return best


def _best_of_group(values: Floats, groups: Rows) -> Floats:
    """Each line becomes the maximum of the lines of its group."""
    order = groups.argsort()
    ordered = groups[order]
    starts = _firsts(ordered).nonzero()[0]
    best: Floats = np.maximum.reduceat(values[order], starts)[ordered[starts].searchsorted(groups)]
    return best


def _firsts(ordered: Rows) -> Mask:
    """Which values of a sorted array differ from the one before. `np.unique` is far slower."""
    is_first = np.ones(len(ordered), np.bool_)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return is_first
