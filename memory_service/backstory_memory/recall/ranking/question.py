"""A question as the ranker sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from backstory_memory.index.analysis import Analyser
from backstory_memory.index.vectors import Probe
from backstory_memory.models.base import Embedding
from backstory_memory.models.readability import Readability
from backstory_memory.text.clock import Clock
from backstory_memory.text.occasions import Occasion
from backstory_memory.text.passages import sentence_ranges
from backstory_memory.text.remarks import Purpose, purpose_of
from backstory_memory.text.terms import has_unspaced_script

_MOST_CHARACTERS = 2000
_MOST_TERMS = 64
_MOST_WORDS = 32
_SEVERAL_SENTENCES = 3
# How much the turns before a follow-up count, beside its own words.
_EARLIER_SHARE = 0.7


@dataclass(frozen=True, slots=True)
class Question:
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
    asks_assistant: bool
    # It names a time that is over.
    asks_past: bool
    purpose: Purpose
    # It is a turn of several sentences, and not a bare question or request.
    carries_on: bool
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
        weights = {term: 1.0 for term in analysis.terms if term not in frame}
        for term in analyser.terms("" if occasion.is_alone else earlier):
            weights.setdefault(term, _EARLIER_SHARE)
        # Without spaces, each word makes several terms.
        most = _MOST_TERMS * (2 if has_unspaced_script(text) else 1)
        return cls(
            np.array(list(weights)[:most], np.int64),
            np.array(list(weights.values())[:most]),
            np.array(analysis.entities[:_MOST_TERMS], np.int64),
            periods,
            occasion,
            clock,
            frame,
            analyser.language.asks_when(text),
            analyser.language.asks_what_assistant_said(text),
            bool(occasion.places) or (bool(periods) and max(periods) < today.toordinal()),
            purpose_of(text),
            sum(bool(text[a:b].strip()) for a, b in sentence_ranges(text)) >= _SEVERAL_SENTENCES,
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
