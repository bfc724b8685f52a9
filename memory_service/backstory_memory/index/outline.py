"""As much of a history as choosing candidates needs: 30 bytes a passage, and postings."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backstory.messages import ROLES
from backstory_memory.index.analysis import MAX_PERIODS, Analyser
from backstory_memory.index.arrays import Column, Mask, Rows, spans
from backstory_memory.index.postings import Postings
from backstory_memory.index.segment import DATES, LAST_PART, PART_BITS, PLACE, Sketch
from backstory_memory.text.clock import HOUR, Clock
from backstory_memory.text.occasions import WHOLE_DAY

NO_ROW = -1
USER, ASSISTANT = ROLES.index("user"), ROLES.index("assistant")
# An assistant's bare tool call has no passage, and shouldn't part the turns around it.
_LONGEST_STEP = 2


def columns_of(record: np.dtype[Any]) -> dict[str, Column]:
    return {name: Column(record[name].base, *record[name].shape) for name in record.names or ()}


class Outline:
    """Rows are passages in the order of their keys. One that is hidden or deleted isn't `live`."""

    def __init__(self, analyser: Analyser, dimensions: int, *, deduplicate: bool = True) -> None:
        self.analyser = analyser
        self.deduplicate = deduplicate
        self.dimensions = dimensions
        self.postings = Postings()
        self.speakers: list[str] = []
        # The speakers who have each term in their name.
        self.speakers_by_term: dict[int, list[int]] = {}
        # Of the live rows.
        self.passages = self.unembedded = 0
        self.has_assistant = False
        self._speaker_numbers: dict[str, int] = {}
        # The live passages before and after each in its thread.
        links = {"before": Column(np.int32), "after": Column(np.int32)}
        self._columns = columns_of(PLACE) | columns_of(DATES) | links
        self._settled = 0
        # Counts the times that it has settled.
        self.revision = 0

    def __len__(self) -> int:
        return len(self["key"])

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column].values

    def reserve(self, passages: int) -> None:
        for column in self._columns.values():
            column.reserve(passages)

    def outline(self, sketch: Sketch) -> None:
        """Appends rows. Call `settle` before the next search."""
        first = len(self)
        self._append(sketch.places)
        self._append(sketch.dates)
        numbers = np.array([self._speaker_number(name) for name in sketch.speakers])
        self["speaker"][first:] = numbers[sketch.places["speaker"]]
        for name in ("before", "after"):
            self._columns[name].extend(np.full(len(sketch.places), NO_ROW, np.int32))
        self.postings.extend(first, sketch.postings)

    def settle(self, changed: Rows | None = None) -> None:
        """Takes account of the appended rows, and of those that were `changed` in place."""
        rows = np.arange(self._settled, len(self))
        self._settled, self.revision = len(self), self.revision + 1
        if len(rows := rows if changed is None else np.concatenate([changed, rows])):
            self._link(rows)
        live = self["live"]
        self.passages = int(np.count_nonzero(live))
        self.unembedded = int(np.count_nonzero(live & ~self["embedded"]))
        self.has_assistant = bool((live & (self["role"] == ASSISTANT)).any())

    def seqs(self, rows: Rows | slice) -> NDArray[np.int64]:
        return np.asarray(self["key"][rows] >> PART_BITS)

    def rows_of(self, seqs: Collection[int]) -> Rows:
        lows = np.fromiter(seqs, np.int64, len(seqs)) << PART_BITS
        return self.rows_between(lows, lows | LAST_PART)

    def rows_between(self, lows: NDArray[np.int64], highs: NDArray[np.int64]) -> Rows:
        starts = self["key"].searchsorted(lows)
        return spans(starts, self["key"].searchsorted(highs, side="right") - starts)

    def said_in(
        self,
        periods: Sequence[int],
        clock: Clock,
        rows: Rows | slice,
        hours: tuple[int, int] = WHOLE_DAY,
    ) -> Mask:
        """Which rows were said in one of the periods, by the clock's days."""
        time = self["time"][rows]
        said = np.zeros(len(time), np.bool_)
        for first, last in zip(periods[::2], periods[1::2], strict=True):
            start, end = clock.start_of(first), clock.end_of(last)
            said |= (start + hours[0] * HOUR <= time) & (time < end + (hours[1] - 24) * HOUR)
        return said

    def speak_of(self, periods: Sequence[int], rows: Rows | slice) -> Mask:
        about = self["periods"][rows]
        found = np.zeros(len(about), np.bool_)
        for first, last in zip(periods[::2], periods[1::2], strict=True):
            for at in range(0, 2 * MAX_PERIODS, 2):
                found |= (about[:, at] <= last) & (first <= about[:, at + 1])
        return found

    def windows(self, rows: Rows) -> Rows:
        """Five lines: the two passages before each row in its thread, the row, and two after."""
        before, after = self["before"], self["after"]
        around = np.empty((5, len(rows)), np.intp)
        around[1], around[2], around[3] = before[rows], rows, after[rows]
        around[0] = np.where(around[1] == NO_ROW, NO_ROW, before[around[1]])
        around[4] = np.where(around[3] == NO_ROW, NO_ROW, after[around[3]])
        return around

    def _append(self, records: NDArray[Any]) -> None:
        for name in records.dtype.names or ():
            self._columns[name].extend(records[name])

    def _speaker_number(self, name: str) -> int:
        number = self._speaker_numbers.setdefault(name, len(self.speakers))
        if number == len(self.speakers):
            self.speakers.append(name)
            for term in set(self.analyser.terms(name)):
                self.speakers_by_term.setdefault(term, []).append(number)
        return number

    def _link(self, changed: Rows) -> None:
        """Chains the live passages anew, in the stretch of their threads that the rows lie in."""
        thread, depth = self["thread"], self["depth"]
        threads, low, high = thread[changed], depth[changed].min(), depth[changed].max()
        rows = np.flatnonzero((thread >= threads.min()) & (thread <= threads.max()) & self["live"])
        rows = rows[(depth[rows] >= low - _LONGEST_STEP) & (depth[rows] <= high + _LONGEST_STEP)]
        # By thread, and then by row: along an active branch, later rows lie deeper.
        rows = np.sort(thread[rows].astype(np.int64) << 32 | rows) & 0xFFFFFFFF
        depths, parts = depth[rows], self["key"][rows] & LAST_PART
        self["before"][rows[depths >= low]] = self["after"][rows[depths <= high]] = NO_ROW
        steps = np.diff(depths)
        follows = (np.diff(thread[rows]) == 0) & (steps <= _LONGEST_STEP)
        follows &= parts[1:] == np.where(steps, 0, parts[:-1] + 1)
        earlier, later = rows[:-1][follows], rows[1:][follows]
        self["before"][later], self["after"][earlier] = earlier, later
