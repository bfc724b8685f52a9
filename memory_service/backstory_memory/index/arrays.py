"""Arrays that grow at the end, so that an append costs what it adds."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Rows = NDArray[np.intp]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

_SAMPLE_STEP = 13


class Column:
    def __init__(self, dtype: DTypeLike, *shape: int) -> None:
        self._room: NDArray[Any] = np.empty((0, *shape), dtype)
        self.values = self._room

    def reserve(self, length: int) -> None:
        if length > len(self._room):
            size = len(self.values)
            self._room = np.empty((length, *self._room.shape[1:]), self._room.dtype)
            self._room[:size] = self.values
            self.values = self._room[:size]

    def extend(self, values: NDArray[Any]) -> None:
        size = len(self.values)
        end = size + len(values)
        if end > len(self._room):
            self.reserve(end + size // 8)
        self._room[size:end] = values
        self.values = self._room[:end]

    @property
    def nbytes(self) -> int:
        return self._room.nbytes


def spans(starts: NDArray[Any], lengths: NDArray[Any]) -> Rows:
    """The concatenation of `range(start, start + length)` for each pair."""
    ends = lengths.cumsum(dtype=np.intp)
    positions: Rows = (starts - (ends - lengths)).repeat(lengths)
    return positions + np.arange(len(positions))


def firsts(ordered: NDArray[Any]) -> Mask:
    """Which values of a sorted array differ from the one before."""
    is_first = np.ones(len(ordered), np.bool_)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return is_first


def distinct(rows: Rows) -> Rows:
    """Sorted, and each once. `np.unique` is far slower."""
    ordered = np.sort(rows, axis=None)
    return ordered[firsts(ordered)]


def highest(scores: NDArray[Any], count: int) -> Rows:
    """The places of the `count` highest scores, and of any that tie with those, in order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    if len(scores) > 4 * _SAMPLE_STEP * count:
        # A sample gives a bar that few pass, which spares sorting a copy of them all.
        sample = scores[::_SAMPLE_STEP]
        places = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
        scores = scores[places]
        return places.compress(scores >= np.partition(scores, -count)[-count])
    return np.flatnonzero(scores >= np.partition(scores, -count)[-count])


def last_places(chosen: Mask, count: int) -> Rows:
    """Where the last `count` are true. They are usually near the end."""
    start = max(len(chosen) - _SAMPLE_STEP * count, 0)
    places = start + np.flatnonzero(chosen[start:])
    return (places if len(places) >= count or not start else np.flatnonzero(chosen))[-count:]
