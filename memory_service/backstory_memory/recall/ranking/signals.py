"""The signals that are cheap enough for every candidate. docs/recall.md describes them."""

import numpy as np
from numpy.typing import NDArray

from backstory_memory.index.analysis import Trait
from backstory_memory.index.arrays import Floats, Mask, Rows, distinct
from backstory_memory.index.index import Index
from backstory_memory.index.outline import ASSISTANT, NO_ROW
from backstory_memory.recall.ranking.candidates import Matches, said_then
from backstory_memory.recall.ranking.question import Question
from backstory_memory.text.clock import Clock
from backstory_memory.text.passages import PASSAGE_BYTES

Signals = dict[str, Floats | Mask]

# The lines of a window that have signals of their own.
_PLACES = ("_2_before", "_before", "", "_after")
_TRAITS = ((Trait.QUESTION, "question"), (Trait.FIRST_PERSON, "first_person"))
# In bytes. Longer is better only up to a point, or long answers would crowd out the rest.
_SHORT, _LONG_ENOUGH = 20, 220
_MANY_PASSAGES = 8
_HALF_LIFE_MICROSECONDS = 30 * 86_400e6
_FROM_TODAY = 0.25
_NEARBY_DAYS = 7
_MANY_ACCESSES = 20
# Signals overlap, and some correct others, so only the sum of each family explains anything.
_FAMILIES = {
    "keywords": "coverage every_keyword",
    "words": "words_unweighted words_before words_exchange words_window words_session",
    "neighbours": "coverage_window answers_match short_answer "
    + " ".join(name + place for name in ("keywords", "meaning") for place in _PLACES if place),
    "dates": "said_then said_in_period said_near_period speaks_of_period says_when names_period",
    "priors": "length long_message question first_person opens_thread generic assistant "
    "assistant_asked_for turn_to_speak",
}
_FAMILY_OF = {name: family for family, names in _FAMILIES.items() for name in names.split()}


def family_of(signal: str) -> str:
    return _FAMILY_OF.get(signal, signal)


def measure(
    index: Index, question: Question, matches: Matches, rows: Rows, thread_no: int | None
) -> Signals:
    around = index.windows(rows)[: len(_PLACES)]
    missing = around == NO_ROW
    keywords = matches.keywords[around]
    signals = _by_place("keywords", keywords / max(keywords.max(), 1e-3), missing)
    if question.probe:
        compared = distinct(around[~missing & (matches.meaning[around] == 0)])
        matches.meaning[compared] = index.cosines(compared, question.probe)
        signals |= _by_place("meaning", matches.meaning[around], missing)
    signals["entities"] = matches.entities[rows]
    signals["speaker"] = matches.named_speakers[index["speaker"][rows]]
    signals["opens_thread"] = missing[1]
    signals |= _priors(index, question, rows)
    signals |= _dates(index, question, rows)
    if question.occasion.is_of_talk:
        signals["said_then"] = said_then(index, question, matches, rows)
    outdated = {} if question.asks_past else index.marked(rows, "outdated")
    # A passage keeps the terms of what is forgotten of it, and shouldn't be found by them.
    if outdated := outdated | index.marked(rows, "forgotten"):
        signals["outdated"] = _outdated(index, question, matches, rows, outdated)
    return signals | _circumstances(index, question, rows, thread_no)


def discount_unreadable(signals: Signals, index: Index, question: Question, rows: Rows) -> None:
    """Where no keyword backs it, nearness to a text that the embedder can't read is chance."""
    if question.vector is None or question.reads is None:
        return
    doubted = np.flatnonzero(index.in_other_script(rows) & (signals["coverage_window"] == 0))
    if len(doubted):
        shares = np.ones(len(rows), np.float32)
        shares[doubted] = [question.reads.of(index.text(row)) for row in rows[doubted].tolist()]
        for name in signals:
            if name.startswith(("meaning", "words", "answers_match", "short_answer")):
                signals[name] = signals[name] * shares


def guess_unembedded(signals: Signals, embedded: Mask, matched: Floats | Mask) -> None:
    """A passage that waits for its vector is taken to be as near as its keywords suggest.

    With none, the exact match in a large output would lose to whatever was embedded first.
    """
    for name, values in signals.items() if embedded.any() else ():
        if name.startswith(("meaning", "words")):
            usual, best = values[embedded].mean(), values[embedded].max()
            signals[name] = np.where(embedded, values, usual + (best - usual) * matched)


def _by_place(name: str, values: Floats, missing: Mask) -> Signals:
    """A signal for each line of a window. Where a thread ends, an average turn stands in."""
    filled = np.where(missing, values[2].sum() / values.shape[1], values)
    return {name + place: line for place, line in zip(_PLACES, filled, strict=True)}


def _priors(index: Index, question: Question, rows: Rows) -> Signals:
    traits, is_assistant = index["traits"][rows], index["role"][rows] == ASSISTANT
    signals: Signals = {name: _has(traits, trait) for trait, name in _TRAITS}
    size = np.minimum(np.maximum(index["size"][rows], _SHORT), _LONG_ENOUGH)
    signals["length"] = np.log(size / _LONG_ENOUGH)
    # A long message has many chances to match, and each says less.
    passages = index["message_size"][rows] / PASSAGE_BYTES
    signals["long_message"] = np.log(np.minimum(np.maximum(passages, 1), _MANY_PASSAGES))
    signals["assistant_asked_for" if question.asks_assistant else "assistant"] = is_assistant
    if question.asks_when:
        signals["says_when"] = _has(traits, Trait.TIME_WORD)
        signals["names_period"] = index["periods"][rows, 0] > 0
    return signals


def _dates(index: Index, question: Question, rows: Rows) -> Signals:
    if not question.periods:
        return {}
    day, periods = (
        question.clock.days(index["time"][rows]),
        np.array(question.periods).reshape(-1, 2, 1),
    )
    days_off = np.maximum(np.maximum(periods[:, 0] - day, day - periods[:, 1]), 0).min(axis=0)
    return {
        "said_in_period": days_off == 0,
        "said_near_period": np.exp(-days_off / _NEARBY_DAYS),
        "speaks_of_period": index.speak_of(question.periods, rows),
    }


def _circumstances(index: Index, question: Question, rows: Rows, thread_no: int | None) -> Signals:
    """What the caller, the clock and earlier reads say of a passage, whatever the question."""
    signals: Signals = {
        "recency": _recency(index["time"][rows], question.clock),
        "importance": index["importance"][rows],
        "pinned": index["pinned"][rows],
        "access_count": np.minimum(index["access_count"][rows] / _MANY_ACCESSES, 1),
    }
    if thread_no is not None:
        signals["current_thread"] = index["thread"][rows] == thread_no
    return signals


def _recency(time: NDArray[np.int64], clock: Clock) -> Floats:
    """Counts from today, and from the latest candidate up to today: old ones keep their order."""
    now = clock.end_of(clock.today.toordinal())
    latest = time.max(where=time < now, initial=time.min())
    fades = np.exp2(np.abs(time - np.array([[latest], [now]])) / -_HALF_LIFE_MICROSECONDS)
    recency: Floats = fades[0] + _FROM_TODAY * fades[1]
    return recency


def _outdated(
    index: Index, question: Question, matches: Matches, rows: Rows, outdated: dict[int, str]
) -> Floats:
    """How much of each passage's match comes from a superseded or forgotten statement in it."""
    shares = np.zeros(len(rows), np.float32)
    asked = dict(zip(question.terms.tolist(), matches.statistics.term_shares.tolist(), strict=True))

    def matched(text: str) -> float:
        return sum(asked[term] for term in asked.keys() & index.analyser.terms(text))

    for row, part in outdated.items():
        text = index.text(row)
        share = (
            matched(part) / (matched(text) or 1) if matches.keywords[row] else len(part) / len(text)
        )
        shares[rows.searchsorted(row)] = min(share, 1)
    return shares


def _has(traits: Rows, trait: Trait) -> Mask:
    found: Mask = (traits & trait.value) > 0
    return found
