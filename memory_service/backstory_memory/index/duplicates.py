"""Tells which passages say the same thing: MinHash LSH proposes pairs, a fuzzy check decides."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Levenshtein

from backstory_memory.index.arrays import Rows
from backstory_memory.language import Language

# Leskovec, Rajaraman and Ullman, "Mining of Massive Datasets", chapter 3. Passages that share
# nine terms in ten meet in one of the bands 97 times in 100.
BANDS = 4
_HASHES_PER_BAND = 5
_MULTIPLIERS = np.random.default_rng(0).integers(2**32, size=BANDS * _HASHES_PER_BAND) | 1

_ALIKE = 90
_SHORTEST_TYPO = 7
_WORD = re.compile(r"\w+(?:['’.,:/-]\w+)*|[-+<>=#%$€£]")


def band_keys(terms: NDArray[np.int32], lengths: Rows) -> NDArray[np.uint32]:
    """One key for each band of each passage, whose terms lie end to end in `terms`."""
    keys = np.zeros((len(lengths), BANDS), np.uint32)
    if len(terms):
        hashes = _MULTIPLIERS.astype(np.uint32)[:, None] * terms.view(np.uint32)
        starts = (np.cumsum(lengths) - lengths)[lengths > 0]
        least = np.minimum.reduceat(hashes, starts, axis=1)
        keys[lengths > 0] = least.reshape(BANDS, _HASHES_PER_BAND, -1).sum(axis=1).T
    return keys


def candidate_pairs(keys: NDArray[np.uint32], first_new: int) -> list[tuple[int, int]]:
    """Pair each row from `first_new` on with the row before it in each of its buckets."""
    pairs: set[tuple[int, int]] = set()
    if len(keys) - first_new <= 16:
        for row in range(first_new, len(keys)):
            earlier, bands = np.divmod(np.flatnonzero(keys[:row] == keys[row]), BANDS)
            latest = dict(zip(bands.tolist(), earlier.tolist(), strict=True))
            pairs.update((row, other) for other in latest.values())
    else:
        for band in keys.T:
            order = np.argsort(band, kind="stable")
            later, earlier = order[1:], order[:-1]
            meet = (band[later] == band[earlier]) & (later >= first_new)
            pairs.update(zip(later[meet].tolist(), earlier[meet].tolist(), strict=True))
    return sorted(pairs)


def echoes(text: str, others: Sequence[str]) -> list[int]:
    """The positions of the others whose characters are more than 90% like the text's."""
    text, least, most = text.lower(), len(text) * 0.8, len(text) / 0.8
    return [
        position
        for position, other in enumerate(others)
        if least <= len(other) <= most and fuzz.ratio(text, other.lower()) > _ALIKE
    ]


def say_the_same(text: str, other: str, language: Language) -> bool:
    """Whether two texts differ only by case, punctuation, a slip of the finger or a filler word.

    One changed number, name or "not" makes another statement, however long the rest is.
    """
    if text == other:
        return True
    if not echoes(text, [other]):
        return False
    words, others = _WORD.findall(text), _WORD.findall(other)
    for edit in Levenshtein.editops(_folded(words), _folded(others)):
        if edit.tag == "replace":
            if not _is_typo(words[edit.src_pos], others[edit.dest_pos]):
                return False
        else:
            word = words[edit.src_pos] if edit.tag == "delete" else others[edit.dest_pos]
            if not word.isalpha() or language.terms(word) or language.is_negation(word.lower()):
                return False
    return bool(words)


def _folded(words: list[str]) -> list[str]:
    return [word.casefold().replace("’", "'") for word in words]


def _is_typo(word: str, other: str) -> bool:
    both = word + other
    return (
        both.isalpha()
        and both.islower()
        and word[0] == other[0]
        and min(len(word), len(other)) >= _SHORTEST_TYPO
        and OSA.distance(word, other) == 1
    )
