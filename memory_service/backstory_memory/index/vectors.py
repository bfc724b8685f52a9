"""Vectors in few bits: signs to find the nearest, and three bits a dimension to compare those."""

import numpy as np
import simsimd
from numpy.typing import NDArray

from backstory_memory.index.arrays import Bytes, Floats

# The Hamming distance of a passage that has no vector.
FAR = 2**15 - 1
# A word keeps the signs of its first dimensions only, or words would take most of an index.
_WORD_BYTES = 24
# Clipping the few largest dimensions leaves finer steps for the rest.
_STEPS_TO_LARGEST = 5.5
_MIDDLE = np.float32(3.5)


def sign_bytes(dimensions: int) -> int:
    return (dimensions + 7) // 8


def word_bytes(dimensions: int) -> int:
    return min(sign_bytes(dimensions), _WORD_BYTES)


def sign_bits(vectors: Floats) -> Bytes:
    return np.packbits(vectors > 0, axis=-1)


def word_bits(vectors: Floats) -> Bytes:
    return sign_bits(vectors[:, : 8 * _WORD_BYTES])


def quantise(vectors: Floats) -> tuple[Bytes, Floats]:
    """A line of codes for each vector, and what scales it back to unit length.

    A dimension takes one of eight levels. The top bits, which are the signs, come first.
    """
    vectors = _padded(vectors)
    steps = np.abs(vectors).max(axis=1, keepdims=True) / _STEPS_TO_LARGEST
    levels = np.clip(np.ceil(vectors / np.maximum(steps, 1e-9)) + 3, 0, 7).astype(np.uint8)
    scales = (steps[:, 0] > 0) / np.linalg.norm(levels - _MIDDLE, axis=1)
    return np.hstack([np.packbits(levels & bit, axis=1) for bit in (4, 2, 1)]), scales


def levels(signs: Bytes, lower_bits: Bytes) -> Bytes:
    top, (middle, bottom) = np.unpackbits(signs, axis=1), np.hsplit(lower_bits, 2)
    for bits in (middle, bottom):
        top += top
        top += np.unpackbits(bits, axis=1)
    return top


def restore(levels: Bytes, scales: Floats) -> Floats:
    vectors: Floats = (levels - _MIDDLE) * scales[:, None]
    return vectors


def cosines(levels: Bytes, scales: Floats, unit: Floats) -> Floats:
    if not len(levels):
        return scales
    step = np.abs(unit).max() / 127
    query = np.rint(_padded(unit[None]) / step).astype(np.int8)
    dots = simsimd.cdist(query, levels.view(np.int8), "dot", out_dtype="float32")
    result: Floats = (np.asarray(dots)[0] - _MIDDLE * int(query.sum())) * scales * step
    return result


def hamming(asked: Bytes, bits: Bytes) -> NDArray[np.int16]:
    """A line for each of `asked`, with its distance from each of `bits`."""
    found = simsimd.cdist(asked, bits, "hamming", dtype="bin8", out_dtype="int16")  # type: ignore[arg-type]
    return np.asarray(found)


def _padded(vectors: Floats) -> Floats:
    spare = -vectors.shape[1] % 8
    return np.pad(vectors, ((0, 0), (0, spare))) if spare else vectors
