"""An inverted index from terms to the passages that hold them.

A posting is one integer: 32 bits of term, 24 of row and 8 of weight. Sorting them groups each term.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from backstory_memory.index.analysis import TERM
from backstory_memory.index.arrays import Floats, Rows

Keys = NDArray[np.int64]

MAX_ROWS = 2**24
# BM25 (Robertson and Zaragoza, 2009). Passages are cut to a size, so their usual length is a
# constant, and a posting's weight never changes.
_SATURATION = 1.2
_LENGTH_EFFECT = 0.4
_USUAL_LENGTH = 20
_WEIGHT_STEP = (_SATURATION + 1) / 255
# A run joins the one before it once it is an eighth of its size, unless that would stall a read.
_MERGE_RATIO, _LONGEST_RUN = 8, 2**20


def rarity(holders: NDArray[np.integer], passages: int) -> Floats:
    """Inverse document frequency."""
    result: Floats = np.log1p((passages - holders + 0.5) / (holders + 0.5))
    return result


def post(terms: tuple[bytes, ...], entities: tuple[bytes, ...]) -> Keys:
    """The sorted postings of passages, given each one's arrays of `TERM`."""
    lengths = np.fromiter(map(len, terms + entities), np.intp) // TERM.itemsize
    rows = (np.arange(len(lengths)) % len(terms)).repeat(lengths)
    hashes = np.frombuffer(b"".join(terms + entities), TERM).astype(np.int64)
    keys, counts = np.unique(hashes << 32 | rows << 8, return_counts=True)
    norm = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths[_rows(keys)] / _USUAL_LENGTH
    weights = counts * (_SATURATION + 1) / (counts + _SATURATION * norm)
    postings: Keys = keys | np.rint(weights / _WEIGHT_STEP).astype(np.int64)
    return postings


def digests(postings: Keys, passages: int) -> NDArray[np.uint32]:
    """A number for each passage, which is the same for passages with the same terms."""
    sums: Floats = np.bincount(_rows(postings), postings >> 32, passages)  # type: ignore[assignment]
    return sums.astype(np.int64).astype(np.uint32)


class Postings:
    """A few sorted runs, the older ones longer, as in a log-structured merge tree."""

    def __init__(self) -> None:
        self._runs: list[Keys] = []

    def extend(self, first_row: int, postings: Keys) -> None:
        runs = [postings + (first_row << 8)]
        length = len(postings)
        while self._runs and len(self._runs[-1]) <= min(
            _MERGE_RATIO * length, _LONGEST_RUN - length
        ):
            runs.append(self._runs.pop())
            length += len(runs[-1])
        # The stable sort is a merge, which takes one pass over sorted runs.
        self._runs.append(np.sort(np.concatenate(runs), kind="stable"))

    def find(self, terms: NDArray[np.int64]) -> tuple[Rows, Rows, Floats]:
        """For every posting of these terms: the term's position, the row and the weight."""
        if not len(terms):
            return terms, terms, np.empty(0, np.float32)
        edges = (terms[:, None] << 32 | [0, 0xFFFFFFFF]).reshape(-1)
        found = [
            run[start:end]
            for run in self._runs
            for start, end in list(pairwise(run.searchsorted(edges).tolist()))[::2]
        ]
        keys = np.concatenate([terms[:0], *found])
        which = np.tile(np.arange(len(terms)), len(self._runs)).repeat(list(map(len, found)))
        return which, _rows(keys), keys.astype(np.uint8) * np.float32(_WEIGHT_STEP)

    @property
    def nbytes(self) -> int:
        return sum(run.nbytes for run in self._runs)


def _rows(postings: Keys) -> Rows:
    return postings >> 8 & MAX_ROWS - 1
