"""An inverted index from terms to the passages that hold them."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from backstory_memory.index.arrays import Column, Floats, Rows, spans

# BM25 (Robertson and Zaragoza, 2009). Passages are cut to a size, so their usual length is a
# constant, and a posting's weight never changes.
_SATURATION = 1.2
_LENGTH_EFFECT = 0.4
_USUAL_LENGTH = 20
_LONGEST_TAIL = 4096

Amount = TypeVar("Amount", float, Floats)


def term_weight(count: Amount, passage_length: Amount) -> Amount:
    norm = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * passage_length / _USUAL_LENGTH
    return count * (_SATURATION + 1) / (count + _SATURATION * norm)


def rarity(holders: NDArray[np.integer], passages: int) -> Floats:
    """Inverse document frequency."""
    result: Floats = np.log1p((np.maximum(passages - holders, 0) + 0.5) / (holders + 0.5))
    return result


class Postings:
    """A sorted body and a short unsorted tail of `term << 32 | row`, with a weight for each."""

    def __init__(self) -> None:
        self._keys = np.empty(0, np.int64)
        self._weights = np.empty(0, np.float32)
        self._tail_keys = Column(np.int64)
        self._tail_weights = Column(np.float32)

    def extend(self, first_row: int, terms: NDArray[np.int32], lengths: Rows) -> None:
        """Add passages whose terms, repeats included, lie end to end in `terms`."""
        rows = np.repeat(np.arange(first_row, first_row + len(lengths)), lengths)
        keys, counts = np.unique(terms.astype(np.int64) << 32 | rows, return_counts=True)
        length = lengths[(keys & 0xFFFFFFFF) - first_row].astype(np.float32)
        self._tail_keys.extend(keys)
        self._tail_weights.extend(term_weight(counts.astype(np.float32), length))

    def settle(self) -> None:
        if len(self._tail_keys.values) > min(_LONGEST_TAIL, len(self._keys)):
            order = np.argsort(self._tail_keys.values)
            keys = self._tail_keys.values[order]
            places = np.searchsorted(self._keys, keys)
            self._keys = np.insert(self._keys, places, keys)
            self._weights = np.insert(self._weights, places, self._tail_weights.values[order])
            self._tail_keys, self._tail_weights = Column(np.int64), Column(np.float32)

    def find(self, terms: NDArray[np.int64]) -> tuple[Rows, Rows, Floats]:
        """For every posting of these terms: the term's position, the row and the weight."""
        starts = self._keys.searchsorted(terms << 32)
        lengths = self._keys.searchsorted(terms << 32 | 0xFFFFFFFF) - starts
        found = spans(starts, lengths)
        which = np.arange(len(terms)).repeat(lengths)
        keys, weights = self._keys[found], self._weights[found]
        if len(tail := self._tail_keys.values):
            tail_which, found = np.divmod(np.flatnonzero(terms[:, None] == tail >> 32), len(tail))
            which = np.concatenate([which, tail_which])
            keys = np.concatenate([keys, tail[found]])
            weights = np.concatenate([weights, self._tail_weights.values[found]])
        return which, keys & 0xFFFFFFFF, weights

    @property
    def nbytes(self) -> int:
        parts = (self._keys, self._weights, self._tail_keys, self._tail_weights)
        return sum(part.nbytes for part in parts)
