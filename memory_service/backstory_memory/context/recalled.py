"""Chooses the recalled passages that fit a number of tokens, and writes them as quoted history."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from backstory.projects import project_label, speaker_label
from backstory.v1.search_pb2 import Hit, Omission
from backstory_memory.index.analysis import Trait
from backstory_memory.recall.ranking.ranking import Ranking
from backstory_memory.recall.ranking.scorer import Candidate
from backstory_memory.recall.retriever import Recall
from backstory_memory.text.clock import Clock, written_day
from backstory_memory.text.recalled_text import RECALL_HEADING

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
# In bytes: a passage's speaker, and its share of a day's heading.
_WRAPPING = 40
# What a passage loses for each better one from the same message.
_REPEAT_PENALTY = 3.0
# 1 would pack by odds for each token. A little more did better on long messages.
_SIZE_PENALTY = 1.3
_SMALLEST_LINE_TOKENS = 8
# In tokens: a day's heading and a short sentence.
_SMALLEST_SHARE = 36
_MOST_MISFITS = 12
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
    passages = (_share_out if ranking.conversations else choose_passages)(ranking, count, room)
    chosen = sorted(passages, key=lambda candidate: -candidate.total)
    hits = [ranking.hit(one, passages[one], explain=recall.explain) for one in chosen]
    omissions = []
    if recall.explain:
        omissions = ranking.omissions(hits, recall.named, ranking.least_score, "over_budget")
    text = "\n".join(_lines(ranking, passages)) if passages else ""
    return PackedRecall(text, hits, omissions, ranking, chosen)


def choose_passages(ranking: Ranking, count: Count, room: int) -> dict[Candidate, str]:
    """Fill the room greedily. Each line costs its tokens, and one more for its end."""
    room -= count(RECALL_HEADING)
    chosen: dict[int, tuple[Candidate, str]] = {}
    days: set[int] = set()
    misfits, day_of = 0, _days(ranking)
    for candidate in _by_worth(ranking):
        if room < _SMALLEST_LINE_TOKENS or misfits > _MOST_MISFITS:
            break
        if (row := candidate.row) in chosen:
            continue
        day, text = day_of[row], ranking.text(row)
        wrapping = 1 if day in days else count(_day_heading(ranking, day)) + 2
        if not chosen:
            text = _fit(ranking, row, text, count, room - wrapping)
        if text and (cost := wrapping + count(_line(ranking, row, text))) <= room:
            chosen[row], room = (candidate, text), room - cost
            days.add(day)
        else:
            misfits += 1
    return dict(chosen.values())


def _share_out(ranking: Ranking, count: Count, room: int) -> dict[Candidate, str]:
    """Fills the room for a recap. The conversation that has had the fewest tokens goes next."""
    room -= count(RECALL_HEADING)
    waiting: dict[int, deque[Candidate]] = {}
    for candidate in ranking.candidates:
        waiting.setdefault(ranking.conversations[candidate.row], deque()).append(candidate)
    # If the room can't hold a line of each, those that it can are spread over the whole time.
    numbers, places = sorted(waiting), min(len(waiting), max(room // _SMALLEST_SHARE, 1))
    turns = [(0, numbers[-1 - at * len(numbers) // places]) for at in reversed(range(places))]
    passages: dict[Candidate, str] = {}
    days: set[int] = set()
    misfits, day_of = 0, _days(ranking)
    while turns and room >= _SMALLEST_LINE_TOKENS and misfits <= _MOST_MISFITS:
        spent, number = heapq.heappop(turns)
        candidate = waiting[number].popleft()
        day, text = day_of[candidate.row], ranking.text(candidate.row)
        wrapping = 1 if day in days else count(_day_heading(ranking, day)) + 2
        if not spent:
            share = room // (1 + sum(not tokens for tokens, _ in turns))
            text = _fit(ranking, candidate.row, text, count, share - wrapping)
        cost = wrapping + count(_line(ranking, candidate.row, text))
        if text and cost <= room:
            passages[candidate] = text
            days.add(day)
            room, spent = room - cost, spent + cost
        elif spent:
            misfits += 1
        if waiting[number]:
            heapq.heappush(turns, (spent, number))
    return passages


def _by_worth(ranking: Ranking) -> list[Candidate]:
    """The best passage first, then the rest by their odds for each token that they take."""
    costs = (_SIZE_PENALTY * np.log(ranking.index["size"][ranking.rows] + _WRAPPING)).tolist()
    ordered: list[tuple[float, Candidate]] = []
    better: dict[int, int] = {}
    for candidate in ranking.worth_showing():
        row, total, _, column = candidate
        seq = ranking.sources[row].seq
        repeats = better[seq] = better.get(seq, -1) + 1
        loss = costs[column] + _REPEAT_PENALTY * repeats - total
        ordered.append((loss if ordered else -math.inf, candidate))
    for ending in ranking.companions():
        cost = _SIZE_PENALTY * math.log(len(ranking.text(ending.row)) + _WRAPPING)
        ordered.append((cost - ending.total, ending))
    return [candidate for _, candidate in sorted(ordered)]


def _fit(ranking: Ranking, row: int, text: str, count: Count, room: int) -> str:
    """The whole passage. Only if even the best can't fit alone, its most telling sentences."""
    if count(_line(ranking, row, text)) <= room:
        return text
    # Part of a record would pass for the whole of it.
    if ranking.index["traits"].item(row) & Trait.EXACT:
        return ""
    for excerpt in ranking.excerpts(text):
        if count(_line(ranking, row, excerpt)) <= room:
            return excerpt
    return ""


def _lines(ranking: Ranking, passages: dict[Candidate, str]) -> Iterator[str]:
    sources, day_of, current = ranking.sources, _days(ranking), None
    places = [
        (day_of[row], ranking.conversations.get(row, sources[row].thread_no), row, text)
        for (row, *_), text in passages.items()
    ]
    yield RECALL_HEADING
    for day, _, row, text in sorted(places):
        if day != current:
            yield _day_heading(ranking, current := day)
        yield _line(ranking, row, text)


def today_line(clock: Clock) -> str:
    return f"Today is {_WEEKDAYS[clock.today.weekday()]} {written_day(clock.today)}."


def _days(ranking: Ranking) -> dict[int, int]:
    """The user's day on which each of the ranked rows was said."""
    days = ranking.question.clock.days(ranking.index["time"][list(ranking.sources)])
    return dict(zip(ranking.sources, days.tolist(), strict=True))


def _day_heading(ranking: Ranking, ordinal: int) -> str:
    """With the weekday if the question names a time: models are poor at working one out."""
    day = date.fromordinal(ordinal)
    weekday = f" ({_WEEKDAYS[day.weekday()]})" if ranking.question.needs_dates else ""
    return written_day(day) + weekday


def _line(ranking: Ranking, row: int, text: str) -> str:
    """A passage's later lines are indented, so that none can pass for a heading or a speaker."""
    source = ranking.sources[row]
    speaker = speaker_label(source.role, source.name, source.call)
    if ranking.project:
        speaker += project_label(source.agent, ranking.project)
    if part := ranking.outdated.get(row):
        speaker += (
            " (outdated)" if len(part) > _NEARLY_ALL * len(source.text) else " (partly outdated)"
        )
    return f"{speaker}: {text}".replace("\n", "\n ")
