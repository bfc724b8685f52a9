"""Finds the conversations that a question names by time or by number, and their telling turns.

A conversation is a stretch of one thread without a long silence, so a thread can hold many.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backstory_memory.index.analysis import MAX_PERIODS, Trait
from backstory_memory.index.arrays import Bytes, Floats, Mask, Rows, firsts, spans
from backstory_memory.index.index import Index
from backstory_memory.index.outline import ASSISTANT, USER, Outline
from backstory_memory.index.segment import LAST_PART
from backstory_memory.recall.ranking.question import Question
from backstory_memory.recall.ranking.scope import Exclusion
from backstory_memory.text.clock import HOUR

_SILENCE = 4 * HOUR
# A recap reads this many passages for each that a search would shortlist.
_READ_PER_QUOTA = 2
_FEWEST_OF_EACH = 4
# In bytes. Shorter turns are mostly pleasantries.
_SAYS_ENOUGH = 100


class Named(NamedTuple):
    """Passages that were said on an occasion. It names them by key, so any index can use it."""

    # In order.
    keys: NDArray[np.int64]
    # The number of each one's conversation.
    conversations: Rows

    def places(self, outline: Outline, rows: Rows | slice) -> tuple[Mask, Rows]:
        """Which of the rows it holds, and where."""
        keys = outline["key"][rows]
        at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return self.keys[at] == keys if len(self.keys) else keys < 0, at


def find_named(
    outline: Outline, question: Question, excluded: Bytes, thread_no: int | None, quota: int
) -> Named | None:
    """None unless the question counts conversations, or asks for nothing but an occasion.

    For a recap it gives a fair sample. `excluded` holds an `Exclusion` for each row.
    """
    occasion, clock = question.occasion, question.clock
    if not occasion.places and not occasion.is_alone:
        return None
    # What a filter hides isn't counted, and what the window shows is.
    eligible = excluded == Exclusion.NONE.value
    spoken = eligible | (excluded == Exclusion.IN_WINDOW.value)
    spoken &= (outline["role"] == USER) | (outline["role"] == ASSISTANT)
    if question.periods:
        said = outline.said_in(question.periods, clock, slice(None), occasion.hours)
        # The hours are a guess, since the user's zone may be unknown.
        if not (said & spoken & eligible).any():
            said = outline.said_in(question.periods, clock, slice(None))
        spoken &= said
    if occasion.places:
        rows, numbers = _counted(outline, question, spoken, thread_no)
    else:
        rows, numbers = _conversations(outline, np.flatnonzero(spoken))
    if not occasion.is_of_talk:
        # What happened on a day may have been told on another. Those turns count as one group.
        told = np.flatnonzero(_speak_within(outline, question.periods) & ~said)
        rows = np.concatenate([rows, told])
        numbers = np.concatenate([numbers, np.full(len(told), numbers.max(initial=-1) + 1)])
    rows, numbers = rows[eligible[rows]], numbers[eligible[rows]]
    if not len(rows) and not occasion.is_of_talk:
        return None
    if occasion.is_alone and len(rows) > _READ_PER_QUOTA * quota:
        rows, numbers = _sample(outline, rows, numbers, _READ_PER_QUOTA * quota)
    order = rows.argsort()
    return Named(outline["key"][rows[order]], numbers[order])


def _conversations(outline: Outline, rows: Rows) -> tuple[Rows, Rows]:
    """The rows, and the number of each one's conversation. They are numbered as they began."""
    if not len(rows):
        return rows, rows
    # Runs of rows are found first, so that only they need sorting.
    threads, times = outline["thread"][rows], outline["time"][rows]
    starts = np.flatnonzero(firsts(threads) | (np.abs(np.diff(times, prepend=0)) > _SILENCE))
    begin, end = np.minimum.reduceat(times, starts), np.maximum.reduceat(times, starts)
    order = np.lexsort((begin, threads[starts]))
    opens = firsts(threads[starts][order])
    opens[1:] |= begin[order][1:] - end[order][:-1] > _SILENCE
    numbers = np.empty(len(starts), np.intp)
    numbers[order] = begin[order][opens].argsort(kind="stable").argsort()[opens.cumsum() - 1]
    return rows, numbers.repeat(np.diff(starts, append=len(rows)))


def _counted(
    outline: Outline, question: Question, spoken: Mask, thread_no: int | None
) -> tuple[Rows, Rows]:
    """The rows of the conversations at the question's places, as `_conversations` gives them."""
    now = question.clock.moment
    rows, numbers = _conversations(outline, np.flatnonzero(spoken & (outline["time"] <= now)))
    # What the `remember` tool stores is flagged, and is no conversation.
    counted = np.flatnonzero(np.bincount(numbers, ~outline["flagged"][rows]))
    is_recent = (outline["thread"][rows] == thread_no) & (outline["time"][rows] > now - _SILENCE)
    earlier = np.setdiff1d(counted, numbers[is_recent])
    chosen = [
        counted[first - 1 : last] if first > 0 else earlier[::-1][-last - 1 : -first]
        for first, last in question.occasion.places
    ]
    is_chosen = np.isin(numbers, np.concatenate(chosen))
    return rows[is_chosen], numbers[is_chosen]


def _speak_within(outline: Outline, periods: list[int]) -> Mask:
    about, found = outline["periods"], np.zeros(len(outline), np.bool_)
    for first, last in zip(periods[::2], periods[1::2], strict=True):
        for at in range(0, 2 * MAX_PERIODS, 2):
            found |= (first <= about[:, at]) & (about[:, at + 1] <= last)
    return found


def _sample(outline: Outline, rows: Rows, numbers: Rows, most: int) -> tuple[Rows, Rows]:
    """An equal share of each conversation, the user's turns and the openings of messages first.

    Of too many conversations it takes some, evenly spaced.
    """
    present = np.flatnonzero(np.bincount(numbers))
    kept = present[_evenly(len(present), most // _FEWEST_OF_EACH)]
    is_kept = np.isin(numbers, kept)
    rows, numbers = rows[is_kept], numbers[is_kept]
    tiers = (outline["role"][rows] != USER) + 2 * (outline["key"][rows] & LAST_PART > 0)
    groups = kept.searchsorted(numbers) * 4 + tiers
    order, sizes = groups.astype(np.int16).argsort(kind="stable"), np.bincount(groups)
    sizes = np.pad(sizes, (0, -len(sizes) % 4)).reshape(-1, 4)
    # What a short conversation leaves of its share goes to the others.
    shares = np.minimum(sizes.sum(axis=1), np.arange(most + 1)[:, None])
    share = shares[shares.sum(axis=1) <= most][-1]
    taken = np.diff(np.minimum(sizes.cumsum(axis=1), share[:, None]), prepend=0).reshape(-1)
    sizes = sizes.reshape(-1)
    steps = spans(np.zeros_like(taken), taken) * sizes.repeat(taken) // taken.repeat(taken)
    at = order[(sizes.cumsum() - sizes).repeat(taken) + steps]
    return rows[at], numbers[at]


def _evenly(count: int, most: int) -> Rows:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def turns_to_speak(index: Index, rows: Rows, numbers: Rows) -> Floats:
    """How many passages of its own conversation tell more than each of the rows."""
    traits = index["traits"][rows]
    _, groups = np.unique(numbers, return_inverse=True)
    # A telling turn is near its conversation's subject, says enough, and is the user's own.
    telling = 2 * index.likeness(rows).mean(axis=1, where=groups == groups[:, None])
    telling += np.log(np.minimum(index["size"][rows] / _SAYS_ENOUGH, 1)) / 2
    telling += 0.2 * (traits & Trait.FIRST_PERSON.value > 0)
    telling += 0.2 * (traits & Trait.NAMES_SOMETHING.value > 0)
    telling += 1.5 * (index["role"][rows] == USER) - (index["key"][rows] & LAST_PART > 0)
    order = np.lexsort((-telling, groups))
    turns: Floats = np.empty(len(rows), np.float32)
    turns[order] = np.arange(len(rows)) - groups[order].searchsorted(groups[order])
    return turns
