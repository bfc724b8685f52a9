"""Summarises without a model, by quoting the sentences that cover the most.

This is greedy budgeted coverage, with the scaled cost of Lin and Bilmes, "Multi-document
Summarization via Budgeted Maximization of Submodular Functions" (2010).
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from backstory_memory.summaries.sources import Source, sentences
from backstory_memory.text import Language

# What users say of themselves can't be had again; an answer or a tool's output often can.
_ROLE_WEIGHTS = {"assistant": 0.5, "tool": 0.3}
_FIRST_PERSON, _QUESTION, _NAME = 1.6, 0.6, 1.5
_COST_EXPONENT = 0.7
# A message's point is nearly always near its start, and this bounds the work.
_READ_CHARACTERS = 2000
_LINE_CHARACTERS = 280


class _Line(NamedTuple):
    # As the summary has it, after its speaker.
    written: str
    text: str
    role: str


def extract(
    earlier: str,
    sources: Sequence[Source],
    max_tokens: int,
    count: Callable[[str], int],
    language: Language,
) -> str:
    """Extends the `earlier` summary. It and the sources can each claim half of the room."""
    old = [_Line(text, text, text.partition(":")[0].lower()) for text in earlier.splitlines()]
    lines = old + [
        _Line(f"{source.speaker}: {text}", text, source.role)
        for source in sources
        for text in map(_clipped, sentences(_clipped(source.text, _READ_CHARACTERS)))
    ]
    selection = _Selection(lines, count, language)
    selection.fill(range(len(old), len(lines)), max_tokens // 2)
    selection.fill(range(len(old)), max_tokens)
    selection.fill(range(len(old), len(lines)), max_tokens)
    while True:
        summary = "\n".join(lines[at].written for at in sorted(selection.chosen))
        # Lines can take more tokens joined than apart.
        if not summary or count(summary) <= max_tokens:
            return summary
        selection.chosen.pop()


class _Selection:
    def __init__(
        self, lines: Sequence[_Line], count: Callable[[str], int], language: Language
    ) -> None:
        self.chosen: list[int] = []
        self._used = 0
        self._costs = [count(line.written) + 1 for line in lines]
        self._terms = [_terms(line.text, language) for line in lines]
        self._weights = [
            _weight(line, terms, language) / cost**_COST_EXPONENT
            for line, terms, cost in zip(lines, self._terms, self._costs, strict=True)
        ]
        # A term that recurs is a topic. Once a chosen line has it, it is worth nothing.
        frequencies = Counter(term for terms in self._terms for term in terms)
        self._worth = {term: 1 + math.log(times) / 2 for term, times in frequencies.items()}

    def fill(self, candidates: range, budget: int) -> None:
        # Gains only fall, so a line whose fresh gain still leads the heap is the best.
        # Among equals the later line wins.
        heap = [(-self._gain(at), -at) for at in candidates]
        heapq.heapify(heap)
        while heap:
            at = -heapq.heappop(heap)[1]
            if self._used + self._costs[at] > budget or not (gain := self._gain(at)):
                continue
            if heap and (-gain, -at) > heap[0]:
                heapq.heappush(heap, (-gain, -at))
                continue
            self.chosen.append(at)
            self._used += self._costs[at]
            self._worth.update(dict.fromkeys(self._terms[at], 0))

    def _gain(self, at: int) -> float:
        weight: float = self._weights[at]
        return weight * math.fsum(self._worth[term] for term in self._terms[at])


def _terms(text: str, language: Language) -> set[str]:
    """A denial has terms of its own, since "I am vegan" doesn't cover "I am not vegan"."""
    mark = "not " if language.is_negated(text) else ""
    return {mark + term for term in language.terms(text)}


def _weight(line: _Line, terms: set[str], language: Language) -> float:
    weight = _ROLE_WEIGHTS.get(line.role, 1.0)
    if language.is_question(line.text):
        weight *= _QUESTION
    elif line.role not in _ROLE_WEIGHTS and language.is_first_person(line.text):
        weight *= _FIRST_PERSON
    elif len(terms) < 2:
        return 0
    return weight * _NAME if language.entities(line.text) else weight


def _clipped(text: str, length: int = _LINE_CHARACTERS) -> str:
    if len(text) <= length:
        return text
    return text[: text.rfind(" ", length // 2, length) + 1 or length] + "…"
