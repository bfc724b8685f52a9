"""Chooses the recalled passages that fit a number of tokens, and writes them as quoted history."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from backstory.v1.search_pb2 import Hit, Omission
from backstory_memory.ranking.ranking import Candidate, Ranking
from backstory_memory.retrieval.retriever import Recall

HEADING = "Quoted from earlier conversations:"

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
# In bytes: a passage's speaker, and its share of a day's heading.
_WRAPPING = 40
# What a passage loses for each better one from the same message.
_REPEAT_PENALTY = 3.0
# 1 would pack by odds for each token. A little more did better on long messages.
_SIZE_PENALTY = 1.5
_SMALLEST_LINE_TOKENS = 8
_MOST_MISFITS = 12
_LEAST_SCORE = 0.0003
_NEARLY_ALL = 0.9

Count = Callable[[str], int]


@dataclass(frozen=True, slots=True)
class PackedRecall:
    text: str
    # Best first.
    hits: list[Hit]
    omissions: list[Omission]
    ranking: Ranking
    chosen: list[Candidate]


def pack_recall(recall: Recall, count: Count, room: int) -> PackedRecall:
    ranking = recall.ranking
    passages = choose_passages(ranking, count, room)
    chosen = sorted(passages, key=lambda candidate: -candidate.total)
    hits = [ranking.hit(one, passages[one], explain=recall.explain) for one in chosen]
    omissions = []
    if recall.explain:
        omissions = ranking.omissions(hits, recall.named, _least_score(ranking), "over_budget")
    text = "\n".join(_lines(ranking, passages)) if passages else ""
    return PackedRecall(text, hits, omissions, ranking, chosen)


def choose_passages(ranking: Ranking, count: Count, room: int) -> dict[Candidate, str]:
    """Fill the room greedily. Each line costs its tokens, and one more for its end."""
    room -= count(HEADING)
    passages: dict[Candidate, str] = {}
    days: set[int] = set()
    misfits = 0
    for candidate in _by_worth(ranking):
        if room < _SMALLEST_LINE_TOKENS or misfits > _MOST_MISFITS:
            break
        day, text = ranking.sources[candidate.row].day, ranking.text(candidate.row)
        wrapping = 1 if day in days else count(_day_heading(day)) + 2
        if not passages:
            text = _fit(ranking, candidate.row, text, count, room - wrapping)
        cost = wrapping + count(_line(ranking, candidate.row, text))
        if text and cost <= room:
            passages[candidate] = text
            days.add(day)
            room -= cost
        else:
            misfits += 1
    return passages


def _least_score(ranking: Ranking) -> float:
    """The less likely it is that the history holds any answer, the more a passage must score."""
    expected_answers = sum(candidate.score for candidate in ranking.candidates)
    return _LEAST_SCORE / min(max(expected_answers, _LEAST_SCORE), 1)


def _by_worth(ranking: Ranking) -> list[Candidate]:
    """The best passage first, then the rest by their odds for each token that they take."""
    sources, least = ranking.sources, _least_score(ranking)
    costs = (_SIZE_PENALTY * np.log(ranking.index["size"][ranking.rows] + _WRAPPING)).tolist()
    ordered: list[tuple[float, Candidate]] = []
    better: dict[int, int] = {}
    for candidate in ranking.candidates:
        row, total, score, column = candidate
        if score < least:
            break
        seq = sources[row].seq
        repeats = better[seq] = better.get(seq, -1) + 1
        loss = costs[column] + _REPEAT_PENALTY * repeats - total
        ordered.append((loss if ordered else -math.inf, candidate))
    return [candidate for _, candidate in sorted(ordered)]


def _fit(ranking: Ranking, row: int, text: str, count: Count, room: int) -> str:
    """The whole passage. Only if even the best can't fit alone, its most telling sentences."""
    if count(_line(ranking, row, text)) <= room:
        return text
    for excerpt in ranking.excerpts(text):
        if count(_line(ranking, row, excerpt)) <= room:
            return excerpt
    return ""


def _lines(ranking: Ranking, passages: dict[Candidate, str]) -> Iterator[str]:
    sources, current = ranking.sources, None
    places = [
        (sources[row].day, sources[row].thread_no, row, text)
        for (row, *_), text in passages.items()
    ]
    yield HEADING
    for day, _, row, text in sorted(places):
        if day != current:
            yield _day_heading(current := day)
        yield _line(ranking, row, text)


def _day_heading(ordinal: int) -> str:
    day = date.fromordinal(ordinal)
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"


def _line(ranking: Ranking, row: int, text: str) -> str:
    """A passage's later lines are indented, so that none can pass for a heading or a speaker."""
    source = ranking.sources[row]
    speaker = " ".join(source.name.split()) or source.role
    mark = ""
    if part := ranking.outdated.get(row):
        mark = " (outdated)" if len(part) > _NEARLY_ALL * len(source.text) else " (partly outdated)"
    return f"{speaker}{mark}: {text}".replace("\n", "\n ")
