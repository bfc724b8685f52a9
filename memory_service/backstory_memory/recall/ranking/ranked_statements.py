"""Statements and their corrections as candidates, on the scale of the passages beside them."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from backstory_memory.index.arrays import Rows
from backstory_memory.index.index import Index
from backstory_memory.recall.ranking.candidates import Matches
from backstory_memory.recall.ranking.corrections import Corrections
from backstory_memory.recall.ranking.question import Question
from backstory_memory.recall.ranking.scorer import Candidate, Scorer
from backstory_memory.recall.ranking.statements import Said, marked, weigh
from backstory_memory.text.remarks import Cue

_LEAST_CHANCE, _MOST_CHANCE = 0.002, 0.999
# A plain reversal comes just after what it reverses.
_OF_THE_REVERSED = 0.9
# Midway through a thread, the best passages are in the window and uncounted, and a turn mostly goes
# on with their subject. So those that are ranked count this many times.
_MIDWAY = 3
# The answers that the passages must be expected to hold, for statements to count half.
_HALFWAY = 0.7
_LONGEST_CHAIN = 4
# In characters. Less of a passage than this is not worth leaving out, and news needs its setting.
_SHORT_REST, _SHORT_PASSAGE, _SHORT_NEWS = 60, 160, 240


class RankedStatements:
    """A candidate's `column` is the complement of its statement's place, and so negative."""

    def __init__(self) -> None:
        # Best first.
        self.candidates: list[Candidate] = []
        # Those, and any that are only shown as corrections.
        self._by_place: dict[int, Candidate] = {}
        self._bound: dict[int, list[int]] = {}
        self._bound_by_row: dict[int, list[int]] = {}

    @property
    def rows(self) -> set[int]:
        return {one.row for one in self._by_place.values()}

    def rank(
        self,
        index: Index,
        question: Question,
        matches: Matches,
        places: Rows,
        passages: Sequence[Candidate],
        scorer: Scorer,
        *,
        is_midway: bool,
    ) -> None:
        """Those at some places of the index, beside some passages that the scorer has ranked."""
        self._said = said = Said(index, question, places)
        rows, scores = said.rows.tolist(), {one.row: one.score for one in passages}
        # Between people nearly every turn has statements, and their passages say the same.
        is_between_people = not matches.statistics.has_assistant and len(index.speakers) > 1
        is_wary = is_midway or is_between_people
        # The more answers the passages are expected to hold, the more the rest gives way to them.
        answers = sum(scores.values()) * (_MIDWAY if is_wary else 1)
        yielding = 1 / (1 + (answers / _HALFWAY) ** 3)
        own, self._terms = weigh(said, question, matches, yielding, deduplicate=index.deduplicate)
        own[marked(index, said.places, "outdated")] = 0
        asked_for = np.maximum(own, [scores.get(row, 0) for row in rows])
        corrections = Corrections(said)
        following = corrections.chances(
            asked_for, question.purpose, yielding, is_between_people=is_between_people
        )
        self._bound = corrections.bound(index["digest"][said.rows])
        cues, share = said.cues.tolist(), _OF_THE_REVERSED * (yielding if is_wary else 1)
        for earlier, later in self._bound.items():
            self._bound_by_row.setdefault(rows[earlier], []).extend(later)
            for place in later:
                if cues[place] & Cue.REVERSAL.value:
                    least = share * asked_for.item(earlier)
                    following[place] = max(following.item(place), least)
        self._follows = (following > own).tolist()
        self._confiding = set(said.rows[said.cues & Cue.CONFIDENCE.value > 0].tolist())

        chances = np.clip(np.maximum(own, following), 1e-9, _MOST_CHANCE)
        is_needed = chances >= _LEAST_CHANCE
        is_needed[[place for later in self._bound.values() for place in later]] = True
        places = is_needed.nonzero()[0]
        places = places[(-chances[places]).argsort(kind="stable")]
        # Each gets the total that a passage with its chance would have.
        self._slope = scorer.slope
        chances, best = chances[places], passages[0]
        totals = best.total + (np.log(chances / (1 - chances)) - _logit(best.score)) / self._slope
        columns = (column.tolist() for column in (said.rows[places], totals, chances, ~places))
        made = list(map(Candidate._make, zip(*columns, strict=True)))
        self._by_place = dict(zip(places.tolist(), made, strict=True))
        self.candidates = made[: np.count_nonzero(chances >= _LEAST_CHANCE)]

    def leave_out(self, rows: Collection[int]) -> None:
        if rows:
            self.candidates = [one for one in self.candidates if one.row not in rows]
            self._by_place = {at: one for at, one in self._by_place.items() if one.row not in rows}

    def is_corrected(self, row: int) -> bool:
        return row in self._bound_by_row

    def corrections(self, shown: Candidate, *, whole: bool) -> list[Candidate]:
        """What must be shown with a statement, or with the `whole` of its passage."""
        places = list(
            self._bound_by_row[shown.row] if whole else self._bound.get(~shown.column, ())
        )
        for place in places:
            if len(places) < _LONGEST_CHAIN:
                places += self._bound.get(place, ())
        return [self._by_place[at] for at in dict.fromkeys(places) if at in self._by_place]

    def part(self, statement: Candidate, size: int, *, as_correction: bool) -> slice | None:
        """What to show of its passage, which has that size. None for all of it."""
        place = ~statement.column
        start, finish = self._said.starts.item(place), self._said.finishes.item(place)
        longest = _SHORT_NEWS if as_correction or self._follows[place] else _SHORT_PASSAGE
        is_whole = size <= max(longest, finish - start + _SHORT_REST)
        return None if is_whole and statement.row not in self._confiding else slice(start, finish)

    def terms(self, statement: Candidate) -> dict[str, float]:
        """They add up to its total."""
        if self._follows[~statement.column] or statement.score < _LEAST_CHANCE:
            return {"correction": statement.total}
        terms = {
            name: term / self._slope
            for name, values in self._terms.items()
            if (term := values.item(~statement.column))
        }
        return terms | {"priors": statement.total - sum(terms.values())}


def _logit(chance: float) -> float:
    chance = min(max(chance, 1e-9), 1 - 1e-6)
    return math.log(chance / (1 - chance))
