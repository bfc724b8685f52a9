"""Arrays that grow at the end, so that an append costs what it adds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Rows = NDArray[np.intp]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


class Column:
    def __init__(self, dtype: DTypeLike, *shape: int) -> None:
        self._room: NDArray[Any] = np.empty((0, *shape), dtype)
        self.values = self._room

    def extend(self, values: NDArray[Any]) -> None:
        size = len(self.values)
        end = size + len(values)
        if end > len(self._room):
            self._room = np.empty((end + end // 8 + 8, *self._room.shape[1:]), self._room.dtype)
            self._room[:size] = self.values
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


def top(scores: ArrayLike, count: int, above: float = -np.inf) -> Rows:
    """The positions of the `count` highest scores above a floor, in no order."""
    values = np.asarray(scores)
    if len(values) <= count:
        return (values > above).nonzero()[0]
    best = values.argpartition(-count)[-count:]
    return best[values[best] > above]
