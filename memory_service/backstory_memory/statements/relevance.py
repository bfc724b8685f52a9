"""Which statements bear on a turn, and which of the user's secrets it is not about."""

from dataclasses import dataclass, field

import numpy as np

from backstory_memory.index.arrays import Floats
from backstory_memory.recall.ranking.question import Question
from backstory_memory.statements.columns import cosines
from backstory_memory.statements.settings import FactSettings
from backstory_memory.statements.view import View
from backstory_memory.storage.statements import Statement
from backstory_memory.text.purpose import Purpose

# How much of the way to a score of 1 the turn's words can take a statement.
_WORDS_SHARE = 0.4
# What a quotation gains for being surely lasting, a taste, news, or on the turn's topic.
_LASTING, _TASTE, _NEWS, _SAME_TOPIC = 0.2, 0.22, 0.1, 0.3
# For each purpose: the least score of a quotation, and their most share of recall's room.
_NEEDS = {
    Purpose.IMPERSONAL: (0.55, 0.15),
    Purpose.PAST: (0.5, 0.2),
    Purpose.PRESENT: (0.3, 0.5),
    Purpose.OTHER: (0.2, 0.8),
    Purpose.ADVICE: (0.15, 0.9),
}
# The things of a list are told in passing, each in its own words, and a quotation is a short line.
_FOR_A_LIST = 0.4, 0.6
_ABOUT_A_SECRET, _CARRYING_ON = 0.3, 0.25
_MOST_QUOTATIONS = 150


@dataclass(frozen=True, slots=True)
class Relevant:
    # The pinned facts, newest first, and then the best.
    facts: list[Statement] = field(default_factory=list)
    # The best first, each with its score.
    quotations: list[tuple[float, Statement]] = field(default_factory=list)
    share: float = 0
    # The messages that hold a secret which the turn is not about.
    confided: set[int] = field(default_factory=set)


def find_relevant(
    view: View, text: str, question: Question | None, settings: FactSettings
) -> Relevant:
    """With no `question` the turn asks nothing, and gets only what is pinned."""
    pinned = [view.facts[slot].statements[-1] for slot in view.pinned if slot in view.facts]
    pinned.sort(key=Statement.order, reverse=True)
    if question is None or not view.rows:
        return Relevant(pinned)
    # "What happened on Friday?" is answered by dates, and what is merely alike would mislead.
    if question.occasion.is_alone and (question.occasion.is_of_talk or question.asks_past):
        return Relevant(pinned)
    purpose, vector = question.purpose, question.vector if question.readability > 0.5 else None
    own, scores = nearness(view, text, question)
    is_withheld = view.secrets & (own < _ABOUT_A_SECRET)
    scores[is_withheld] = -1

    count, (least, share) = len(view.quotations), _NEEDS[purpose]
    if purpose == Purpose.PRESENT and not view.language.is_first_person(text):
        least = _NEEDS[Purpose.IMPERSONAL][0]
    if question.asks_for_list:
        purpose, (least, share) = Purpose.PAST, _FOR_A_LIST
    elif question.carries_on:
        # A turn of several sentences gives its own circumstances.
        share *= _CARRYING_ON
    most = len(pinned) + settings.facts_in_context
    best = _best(view, scores, count, len(scores), settings.fact_threshold, most)
    facts = [one for _, one in best if one.slot not in view.pinned][: settings.facts_in_context]
    lasting, change = np.maximum(view.label("lasting"), view.label("safety")), view.label("change")
    if purpose == Purpose.PAST:
        # What was done once matters as much as what lasts.
        scores += _LASTING
    else:
        scores += _LASTING * lasting + _TASTE * view.label("taste")
        scores += _NEWS * change * (purpose != Purpose.ADVICE)
    if vector is not None and purpose in (Purpose.PRESENT, Purpose.OTHER, Purpose.PAST):
        scores += _SAME_TOPIC * view.on_topics(view.labels_of(vector)) * (0.5 + 0.5 * change)
    quotations = [
        (score, one)
        for score, one in _best(view, scores, 0, count, least, _MOST_QUOTATIONS)
        if view.passes(one) and (purpose == Purpose.PAST or not _is_over(view, one))
    ]
    withheld = set(view.columns.records["seq"][is_withheld].tolist())
    return Relevant([*pinned, *facts], quotations, share, withheld)


def nearness(view: View, text: str, question: Question) -> tuple[Floats, Floats]:
    """By each statement's own words, and by those with the requests that it would bear on."""
    words, columns = np.zeros(len(view.rows), np.float32), view.columns
    for rows in columns.holders(set(view.language.terms(text))):
        words[rows] += min(1, (3 + len(words) / 50) / len(rows))
    words = np.minimum(words / columns.records["terms"].clip(1, 3), 1, dtype=np.float32)
    if (vector := question.vector) is None or question.readability <= 0.5 or not view.rows:
        return words, words.copy()
    every = cosines(columns.all_vectors, vector)
    own = np.maximum(every[columns.firsts], 0)
    near = (own + np.maximum(np.maximum.reduceat(every, columns.firsts), 0)) / 2
    share = np.where(every[columns.firsts] == 0, 1, _WORDS_SHARE) * words
    return own + (1 - own) * share, near + (1 - near) * share


def _is_over(view: View, said: Statement) -> bool:
    ended = view.ended_in(said)
    return said.place in view.ended_by or (bool(ended) and not view.says_more(said, ended))


def _best(
    view: View, scores: Floats, first: int, end: int, least: float, most: int
) -> list[tuple[float, Statement]]:
    """Among equals, the later row."""
    rows = first + np.flatnonzero(scores[first:end] >= least)[::-1]
    order = rows[np.argsort(-scores[rows], kind="stable")[:most]].tolist()
    return [(scores.item(at), view.rows[at]) for at in order]
