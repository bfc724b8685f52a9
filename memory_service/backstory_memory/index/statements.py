"""Statements as an index keeps them: a range, cues, subjects and two bits a dimension."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backstory_memory.index.arrays import Bytes, Column, Floats, Mask, Rows
from backstory_memory.index.vectors import Probe, hamming, sign_bytes
from backstory_memory.text.remarks import Remark

MOST_SUBJECTS = 4
NO_SUBJECT = 0
# The best four levels for a normal distribution are ±1 and ±3.33, parted at about one standard
# deviation (Max, 1960). A third bit found no more statements.
_LARGE = np.float32(2.33)
# A range of characters in the message, the bits of `Cue`, and the low halves of subjects' hashes.
_HEAD = [("start", "<u2"), ("finish", "<u2"), ("cues", "u1"), ("subjects", "<u2", (MOST_SUBJECTS,))]


@cache
def _stored(dimensions: int) -> np.dtype[Any]:
    """What a passage's row holds for each. `large` tells which dimensions are far from zero."""
    bits = "u1", (sign_bytes(dimensions),)
    return np.dtype([*_HEAD, ("signs", *bits), ("large", *bits)])


@cache
def outlined(dimensions: int) -> np.dtype[Any]:
    """What choosing among them needs. Sealed segments hold it as it is."""
    return np.dtype([("row", "<i4"), *_HEAD, ("signs", "u1", (sign_bytes(dimensions),))])


def encode(remark: Remark, subjects: Sequence[int], vector: Floats) -> bytes:
    hashes = [term & 0xFFFF for term in subjects] + [NO_SUBJECT] * MOST_SUBJECTS
    bits = np.packbits(vector > 0), np.packbits(vector * vector > vector @ vector / len(vector))
    record = remark.start, remark.finish, remark.cues, hashes[:MOST_SUBJECTS], *bits
    return np.array(record, _stored(len(vector))).tobytes()


def outline_of(of_passages: Sequence[bytes], dimensions: int) -> NDArray[Any]:
    stored = np.frombuffer(b"".join(of_passages), _stored(dimensions))
    records = np.empty(len(stored), outlined(dimensions))
    counts = np.fromiter(map(len, of_passages), np.intp) // stored.itemsize
    records["row"] = np.arange(len(counts)).repeat(counts)
    for name in ("start", "finish", "cues", "subjects", "signs"):
        records[name] = stored[name]
    return records


def large_bits_of(of_passages: Sequence[bytes], dimensions: int) -> Bytes:
    return np.frombuffer(b"".join(of_passages), _stored(dimensions))["large"].reshape(-1)


class Statements:
    """A column for each field. Those of one passage lie together, but passages in any order."""

    def __init__(self, dimensions: int) -> None:
        self._dimensions, record = dimensions, outlined(dimensions)
        self._columns = {
            name: Column(record[name].base, *record[name].shape) for name in record.names or ()
        }
        # An outline leaves it empty.
        self._large = Column(np.uint8, sign_bytes(dimensions))

    def __len__(self) -> int:
        return len(self["row"])

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column].values

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in (*self._columns.values(), self._large))

    def reserve(self, nbytes: int) -> None:
        """For as many as take this much in their passages' rows."""
        for column in (*self._columns.values(), self._large):
            column.reserve(nbytes // _stored(self._dimensions).itemsize)

    def extend(self, records: NDArray[Any], rows: Rows) -> None:
        for name, column in self._columns.items():
            column.extend(rows if name == "row" else records[name])

    def extend_large_bits(self, bits: Bytes) -> None:
        self._large.extend(bits.reshape(-1, sign_bytes(self._dimensions)))

    def fill_in(self, records: NDArray[Any], rows: Rows, large_bits: Bytes) -> None:
        """Adds those of passages that have none yet, as after an embedding or an upgrade."""
        new = ~np.isin(rows, self["row"], kind="table")
        self.extend(records[new], rows[new])
        self.extend_large_bits(large_bits.reshape(len(rows), -1)[new])

    def of_rows(self, wanted: Mask) -> Rows:
        return wanted.take(self["row"]).nonzero()[0]

    def distances(self, probe: Probe) -> Floats:
        distances: Floats = hamming(probe.signs, self["signs"])[0]
        return distances

    def vectors(self, places: Rows) -> Floats:
        """Of unit length."""
        signs, large = (
            np.unpackbits(bits.take(places, axis=0), axis=1, count=self._dimensions)
            for bits in (self["signs"], self._large.values)
        )
        vectors: Floats = large * _LARGE
        vectors += 1
        vectors *= (signs + signs).view(np.int8) - 1
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        return vectors
