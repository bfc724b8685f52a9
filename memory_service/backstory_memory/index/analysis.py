"""What the index knows of a text: its terms, dates, traits and vectors."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import IntFlag
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backstory_memory.models.base import Embedding
from backstory_memory.text import Language

# Raise this when a change here, or to how passages are cut, makes stored passages stale. All
# are then embedded again, so a change that few messages feel is better made as `RECUT_JOB` is.
VERSION = 1
MAX_PERIODS = 2
TERM = np.dtype("<i4")


class Trait(IntFlag):
    QUESTION = 1
    FIRST_PERSON = 2
    TIME_WORD = 4
    NUMBER = 8
    NAMES_SOMETHING = 16
    # `clean_passage` changes it.
    UNTIDY = 32
    # Records, rows, lines of a log or code, which are shown whole or not at all.
    EXACT = 64


@dataclass(frozen=True, slots=True)
class Analysis:
    terms: list[int]
    entities: list[int]
    # The first and last day of each period that the text speaks of, as ordinals.
    periods: list[int]
    traits: int


class Passage(NamedTuple):
    """A range of characters in a message, ready to be stored."""

    start: int
    finish: int
    traits: int
    periods: list[int]
    # Arrays of `TERM`.
    terms: bytes
    entities: bytes
    # Big-endian half floats, as pgvector takes them, and the words' signs. Empty until embedded.
    vector: bytes = b""
    word_bits: bytes = b""
    # Shown above it: a record's path or a table's header. An empty range has its text here.
    heading: str = ""
    # A tool's result names its call. The call's text is looked up later, to be shown with it.
    call_id: str = ""
    call: str = ""


class Analyser:
    def __init__(self, language: Language) -> None:
        self.language = language
        self.word_terms = lru_cache(maxsize=20_000)(self.terms)

    def terms(self, text: str) -> list[int]:
        return _hashed(self.language.terms(text))

    def analyse(self, text: str, said_on: date) -> Analysis:
        language = self.language
        entities = _hashed(f"@{name.casefold()}" for name in language.entities(text))
        periods = language.periods(text, said_on)[:MAX_PERIODS]
        traits = (
            Trait.QUESTION * language.is_question(text)
            + Trait.FIRST_PERSON * language.is_first_person(text)
            + Trait.TIME_WORD * language.has_time_word(text)
            + Trait.NUMBER * any(map(str.isdigit, text))
            + Trait.NAMES_SOMETHING * bool(entities)
        )
        days = [day.toordinal() for period in periods for day in (period.first, period.last)]
        return Analysis(self.terms(text), list(dict.fromkeys(entities)), days, traits)

    def content_words(self, embedding: Embedding) -> list[int]:
        """The positions of the words that are neither stop words nor punctuation."""
        return [at for at, word in enumerate(embedding.words) if self.word_terms(word)]


def _hashed(terms: Iterable[str]) -> list[int]:
    """Terms are 32-bit hashes: of one user's 50,000 words, two collide about one time in four."""
    return [zlib.crc32(term.encode()) - 2**31 for term in terms]
