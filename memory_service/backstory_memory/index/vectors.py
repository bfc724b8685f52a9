"""Vectors in few bits: signs to find the nearest, and three bits a dimension to compare those."""

from functools import cache
from typing import Any

import numpy as np
import simsimd
from numpy.typing import NDArray

from backstory_memory.index.arrays import Bytes, Floats, Rows

# The Hamming distance of a passage that has no vector.
FAR = 2**15 - 1
# A word keeps the signs of its first dimensions only, or words would take most of an index.
_WORD_BYTES = 24
CODE_BITS, _PROBE_BITS = 3, 5


def sign_bytes(dimensions: int) -> int:
    return (dimensions + 7) // 8


def word_bytes(dimensions: int) -> int:
    return min(sign_bytes(dimensions), _WORD_BYTES)


def word_bits(vectors: Floats) -> Bytes:
    return np.packbits(vectors[:, : 8 * _WORD_BYTES] > 0, axis=1)


def nearest_words(asked: Floats, bits: Bytes, starts: Rows) -> Floats:
    """For each asked word, and each run of words' signs from `starts`, about the best cosine.

    The asked words keep their magnitudes, which makes up for the dimensions that signs leave out.
    """
    asked = _padded(asked[:, : 8 * _WORD_BYTES])
    levels = np.rint(asked * (127 / np.abs(asked).max(axis=1, keepdims=True))).astype(np.int8)
    ones = np.unpackbits(bits).reshape(len(bits), -1).view(np.int8)
    best = np.maximum.reduceat(np.asarray(simsimd.cdist(levels, ones, "dot")), starts, axis=1)
    # From a product with zeros and ones to one with signs, as a share of the most that it can be.
    cosines: Floats = (2 * best - levels.sum(axis=1)[:, None]) / np.abs(levels).sum(axis=1)[:, None]
    return cosines


def quantise(vectors: Floats, bits: int = CODE_BITS) -> tuple[Bytes, Floats]:
    """For each vector, a plane of each bit of its dimensions' levels, and the size of a level.

    The first plane holds the top bits, which are the signs.
    """
    vectors, half = _padded(vectors), 2 ** (bits - 1)
    # With few levels, clipping the largest dimensions leaves finer steps for the rest.
    steps = np.abs(vectors).max(axis=1, keepdims=True) / (half + 1.5)
    levels = np.clip(np.ceil(vectors / np.maximum(steps, 1e-9)), 1 - half, half) - 0.5
    scales = (steps[:, 0] > 0) / np.linalg.norm(levels, axis=1)
    codes = (levels + half).astype(np.uint8)
    return np.packbits(codes[:, None] & _place_values(bits)[:, None], axis=2), scales


class Probe:
    """A question's vector, ready to be compared with passages' planes."""

    def __init__(self, vector: Floats) -> None:
        (self._planes,), (scale,) = quantise(vector[None], _PROBE_BITS)
        self.signs = self._planes[:1]
        self._weights = _place_values(_PROBE_BITS) * (scale * np.linalg.norm(vector) / 4)

    def cosines(self, planes: Bytes, scales: Floats) -> Floats:
        """Each pair of planes adds its agreements less its disagreements, by their place values."""
        if not len(planes):
            return scales
        width = planes.shape[2]
        differing = self._weights @ hamming(self._planes, planes.reshape(-1, width))
        dots = (8 * width * self._weights.sum() - 2 * differing).reshape(-1, CODE_BITS)
        result: Floats = (dots @ _place_values(CODE_BITS) * scales).astype(np.float32)
        return result


def hamming(asked: Bytes, bits: Bytes) -> Floats:
    """A line for each of `asked`, with its distance from each of `bits`."""
    return np.asarray(simsimd.cdist(asked, bits, "hamming", dtype="bin8"))


def likeness(distances: NDArray[Any], bits: int) -> Floats:
    """The share of differing signs estimates the angle between two vectors (Charikar, 2002)."""
    cosines: Floats = np.cos(distances.astype(np.float32) * (np.pi / bits))
    return cosines


@cache
def _place_values(bits: int) -> Bytes:
    return (1 << np.arange(bits)[::-1]).astype(np.uint8)


def _padded(vectors: Floats) -> Floats:
    spare = -vectors.shape[1] % 8
    return np.pad(vectors, ((0, 0), (0, spare))) if spare else vectors
