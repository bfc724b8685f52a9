"""Tells which passages say the same thing: vectors propose pairs, and a fuzzy check decides."""

import re
from collections.abc import Sequence

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Levenshtein, Postfix, Prefix

from backstory.messages import ROLES
from backstory_memory.index.arrays import Rows
from backstory_memory.index.index import Index
from backstory_memory.text import Language

_LEAST_COSINE = 0.85
_ALIKE = 90
_SHORTEST_TYPO = 7
_WORD = re.compile(r"\w+(?:['’.,:/-]\w+)*|[-+<>=#%$€£]")


def duplicates(index: Index, rows: Rows) -> list[int]:
    """Returns the rows whose passage says the same as that of an earlier one in `rows`."""
    digests, sizes = index["digest"][rows], index["size"][rows]
    # Equal terms propose a pair where there are no vectors, and an equal size breaks their ties.
    likeness = index.likeness(rows) + (digests == digests[:, None])
    likeness += (sizes == sizes[:, None]) * np.float32(0.01)
    # Only one speaker's words are duplicates: "I'm vegan" from two people is two facts.
    voices = index["speaker"][rows] * len(ROLES) + index["role"][rows]
    likeness *= (voices == voices[:, None]) & np.tri(len(rows), k=-1, dtype=np.bool_)
    alike = np.flatnonzero(likeness.max(axis=1) > _LEAST_COSINE)
    pairs = zip(rows[alike].tolist(), rows[likeness[alike].argmax(axis=1)].tolist(), strict=True)
    language = index.analyser.language
    return [
        row for row, other in pairs if say_the_same(index.text(row), index.text(other), language)
    ]


def echoes(text: str, others: Sequence[str], language: Language) -> list[int]:
    """The positions of the others that only repeat the text. No answer repeats a question."""
    least, most = len(text) * 0.8, len(text) / 0.8
    return [
        position
        for position, other in enumerate(others)
        if least <= len(other) <= most
        and say_the_same(text, other, language)
        and language.is_question(text) == language.is_question(other)
    ]


def say_the_same(text: str, other: str, language: Language) -> bool:
    """Whether two texts differ only by case, punctuation, a slip of the finger or a filler word.

    One changed number, name or "not" makes another statement, however long the rest is.
    """
    if text == other:
        return True
    shared = Prefix.similarity(text, other)
    if text[shared : shared + 1].isdigit() and other[shared : shared + 1].isdigit():
        return False
    if fuzz.ratio(text.lower(), other.lower()) <= _ALIKE:
        return False
    # Only the words between what both begin with and what both end with need a look.
    start = text.rfind(" ", 0, shared) + 1
    text, other = text[start:], other[start:]
    ending = text[len(text) - Postfix.similarity(text, other) :].partition(" ")[2]
    words, others = (_WORD.findall(one.removesuffix(ending)) for one in (text, other))
    for edit in Levenshtein.editops(_folded(words), _folded(others)):
        if edit.tag == "replace":
            if not _is_typo(words[edit.src_pos], others[edit.dest_pos]):
                return False
        else:
            word = words[edit.src_pos] if edit.tag == "delete" else others[edit.dest_pos]
            if not word.isalpha() or language.terms(word) or language.is_negation(word.lower()):
                return False
    return bool(start or words)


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
