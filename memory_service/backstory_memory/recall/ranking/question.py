"""A question as the ranker sees it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backstory_memory.index.analysis import Analyser, Trait
from backstory_memory.index.vectors import Probe
from backstory_memory.models.base import Embedding
from backstory_memory.models.readability import Readability
from backstory_memory.text.clock import Clock
from backstory_memory.text.identifiers import find_identifiers, pattern_of
from backstory_memory.text.occasions import Occasion
from backstory_memory.text.passages import sentence_ranges
from backstory_memory.text.purpose import Purpose, purpose_of
from backstory_memory.text.terms import has_unspaced_script

_MOST_CHARACTERS = 2000
_MOST_TERMS = 64
_MOST_WORDS = 32
_MOST_IDENTIFIERS, _MOST_KEYWORDS = 8, 6
_SEVERAL_SENTENCES = 3
# How much the turns before a follow-up count, beside its own words.
_EARLIER_SHARE = 0.7
_NOT_LETTERS = re.compile(r"[\W_]+")


class Identifier(NamedTuple):
    # The places of its parts among the question's terms.
    places: list[int]
    pattern: re.Pattern[str]


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    terms: NDArray[np.int64]
    term_weights: NDArray[np.float64]
    entities: NDArray[np.int64]
    # The first and last day of each of the occasion's periods, as ordinals.
    periods: list[int]
    occasion: Occasion
    clock: Clock
    # The terms that only say when something was said.
    frame_terms: frozenset[int]
    asks_when: bool
    asks_for_list: bool
    asks_assistant: bool
    # It names a time that is over.
    asks_past: bool
    purpose: Purpose
    # It is a turn of several sentences, and not a bare question or request.
    carries_on: bool
    identifiers: list[Identifier]
    # It is a few words to look for, and not a sentence.
    is_keywords: bool
    # How much of it the embedder can read, from 0 to 1, and of any other text.
    readability: float = 1
    reads: Readability | None = None
    # None without hybrid retrieval, and if the embedder can read none of it.
    vector: NDArray[np.float32] | None = None
    probe: Probe | None = None
    # For each content word: its terms, and its vector.
    word_terms: list[list[int]] = field(default_factory=list)
    word_vectors: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 0), np.float32))

    @classmethod
    def read(cls, analyser: Analyser, text: str, clock: Clock, earlier: str = "") -> "Question":
        text, today = shortened(text), clock.today
        analysis = analyser.analyse(text, today)
        occasion = analyser.language.occasion(text, today, earlier)
        periods = [day.toordinal() for period in occasion.periods for day in period]
        is_framed = occasion.is_of_talk or occasion.is_alone
        frame = frozenset(analyser.terms(occasion.frame) if is_framed else ())
        parts = _identifiers(analyser, text)
        # An identifier's terms come first, so that a long turn doesn't crowd them out.
        terms = [*(term for own in parts.values() for term in own), *analysis.terms]
        weights = {term: 1.0 for term in terms if term not in frame}
        for term in analyser.terms("" if occasion.is_alone else earlier):
            weights.setdefault(term, _EARLIER_SHARE)
        # Without spaces, each word makes several terms.
        most = _MOST_TERMS * (2 if has_unspaced_script(text) else 1)
        terms, words = list(weights)[:most], text.split()
        purpose = purpose_of(text)
        is_list = analysis.traits & Trait.FIRST_PERSON and purpose != Purpose.ADVICE
        is_list = bool(is_list) and analyser.language.asks_for_list(text)
        return cls(
            text,
            np.array(terms, np.int64),
            np.array(list(weights.values())[:most]),
            np.array(analysis.entities[:_MOST_TERMS], np.int64),
            periods,
            occasion,
            clock,
            frame,
            analyser.language.asks_when(text),
            is_list,
            analyser.language.asks_what_assistant_said(text),
            bool(occasion.places) or (bool(periods) and max(periods) < today.toordinal()),
            Purpose.PAST if is_list and purpose == Purpose.OTHER else purpose,
            sum(bool(text[a:b].strip()) for a, b in sentence_ranges(text)) >= _SEVERAL_SENTENCES,
            [
                Identifier([terms.index(term) for term in own], pattern_of(word))
                for word, own in parts.items()
                if set(own) <= set(terms)
            ],
            (len(text) if has_unspaced_script(text) else len(words)) <= _MOST_KEYWORDS
            and not (earlier or analysis.traits & Trait.QUESTION)
            and all(map(analyser.word_terms, words)),
        )

    @property
    def needs_dates(self) -> bool:
        return bool(self.periods or self.occasion.places)

    @property
    def has_word_vectors(self) -> bool:
        """Whether its embedder gives them, even if it has no content words."""
        return bool(self.word_vectors.shape[1])

    def with_meaning(self, analyser: Analyser, embedding: Embedding) -> "Question":
        if not embedding.readability:
            return replace(self, readability=0)
        content = [
            at
            for at, word in enumerate(embedding.words)
            if not self.frame_terms.issuperset(analyser.word_terms(word))
        ][:_MOST_WORDS]
        vectors = embedding.word_vectors[content]
        return replace(
            self,
            readability=embedding.readability,
            reads=embedding.reads,
            vector=embedding.vector,
            probe=Probe(embedding.vector),
            word_terms=[analyser.word_terms(embedding.words[at]) for at in content],
            word_vectors=vectors / np.linalg.norm(vectors, axis=1, keepdims=True),
        )

    def without_occasion(self) -> "Question":
        return replace(self, periods=[], occasion=Occasion())

    def without_meaning(self) -> "Question":
        return replace(self, vector=None, probe=None, word_terms=[])


def _identifiers(analyser: Analyser, text: str) -> dict[str, list[int]]:
    """The terms of each one's parts, which a passage has even if it is inside a path or a URL."""
    parts = {}
    for word in islice(dict.fromkeys(find_identifiers(text)), _MOST_IDENTIFIERS):
        # "In 3" and "June 3" name nothing.
        first, _, number = word.partition(" ")
        if not number or (
            analyser.word_terms(first) and not analyser.language.has_time_word(first)
        ):
            parts[word] = analyser.terms(_NOT_LETTERS.sub(" ", word))
    return {word: terms for word, terms in parts.items() if terms}


def shortened(text: str) -> str:
    """A long turn is usually pasted material, with the request at one end of it."""
    if len(text) <= _MOST_CHARACTERS:
        return text
    head, tail = (
        [end[start:finish].strip() for start, finish in sentence_ranges(end)]
        for end in (text.lstrip()[: _MOST_CHARACTERS // 2], text.rstrip()[-_MOST_CHARACTERS // 2 :])
    )
    questions = [sentence for sentence in (*tail, *head) if sentence.endswith(("?", "？", "؟"))]
    return " ".join(dict.fromkeys([*questions, *tail[-1:], *head[:1]]))[:_MOST_CHARACTERS]


def lead_in(earlier: Sequence[str]) -> str:
    """What a follow-up is searched with: the opening of the last two turns."""
    return " ".join(turn[:200] for turn in earlier[-2:])
