"""Ranks an index's passages for a question. It needs neither a database nor a model."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from backstory.v1.search_pb2 import Hit, Omission
from backstory_memory.index.analysis import Trait
from backstory_memory.index.arrays import Floats, Rows, top
from backstory_memory.index.index import Index
from backstory_memory.language.passages import clean_passage, sentence_ranges
from backstory_memory.ranking.candidates import Statistics, gather, match, quota_for
from backstory_memory.ranking.interaction import measure_closely
from backstory_memory.ranking.question import Question
from backstory_memory.ranking.scope import Bar, Scope
from backstory_memory.ranking.scorer import Weights
from backstory_memory.ranking.signals import Signals, family_of, measure

_UNTIDY = Trait.UNTIDY.value
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RUNNERS_UP = 20
_SHORTEST_EXCERPT = 8


class Candidate(NamedTuple):
    row: int
    # The weighted sum of its signals, and that sum scaled to 0 to 1.
    total: float
    score: float
    # Its place in the ranking's signals.
    column: int


class Ranking:
    def __init__(
        self,
        index: Index,
        question: Question,
        weights: Weights,
        scope: Scope,
        wanted: int,
        statistics: Statistics | None = None,
    ) -> None:
        self.index = index
        self.question = question
        # Best first.
        self.candidates: list[Candidate] = []
        self.signals: Signals = {}
        self.rows: Rows = np.empty(0, np.intp)
        self._bars = scope.bars(index)
        if not (eligible := self._bars == Bar.NONE.value).any():
            return
        if 2 * index.unembedded > len(index):
            question = question.without_meaning()
        matches = match(index, question, statistics)
        scorers = weights.with_assistant if index.has_assistant else weights.between_people
        pool = gather(index, question, matches, eligible, quota_for(wanted))
        signals = measure(index, question, matches, pool, scope.thread_no)
        best = np.sort(top(scorers.shortlist.weigh(signals).sum(axis=0), quota_for(wanted)))
        repeats = scope.repeats([index.texts[row] for row in pool[best].tolist()])
        self._bars[pool[best[repeats]]] = Bar.ECHO
        if len(best := best[~repeats]):
            self.rows = pool[best]
            self.signals = {name: values[best] for name, values in signals.items()}
            self.signals |= measure_closely(index, question, matches, self.rows)
            self._scorer = scorers.keywords if question.vector is None else scorers.hybrid
            self._terms = self._scorer.weigh(self.signals)
            self._order()

    def add_term(self, name: str, values: Mapping[Candidate, float]) -> None:
        term: Floats = np.zeros(len(self.rows), np.float32)
        term[[candidate.column for candidate in values]] = list(values.values())
        self.signals[name] = term
        self._terms = np.vstack([self._terms, term])
        self._order()

    def best_of_each(self, limit: int) -> list[Candidate]:
        """The best passage of each of the best messages."""
        best: dict[int, Candidate] = {}
        for candidate in self.candidates:
            if len(best) == limit:
                break
            best.setdefault(self.index.sources[candidate.row].seq, candidate)
        return list(best.values())

    def excerpts(self, text: str) -> Iterator[str]:
        """Ever shorter parts of a text, around the sentence that has most of the question."""
        asked, terms = set(self.question.terms.tolist()), self.index.analyser.terms
        start, end = max(
            sentence_ranges(text), key=lambda s: len(asked & {*terms(text[slice(*s)])})
        )
        opening, sentence = "… " if start else "", text[start:end].strip()
        while len(sentence) >= _SHORTEST_EXCERPT:
            yield f"{opening}{sentence} …"
            sentence = sentence[: len(sentence) * 3 // 4].rsplit(" ", 1)[0]

    def text(self, row: int) -> str:
        untidy = self.index["traits"].item(row) & _UNTIDY
        return clean_passage(self.index.texts[row]) if untidy else self.index.texts[row]

    def hit(self, candidate: Candidate, text: str = "", *, explain: bool) -> Hit:
        """With the whole passage, unless `text` is an excerpt of it."""
        source = self.index.sources[candidate.row]
        hit = Hit(
            message_id=source.id,
            text=text or self.text(candidate.row),
            score=candidate.score,
            agent=source.agent,
            thread_id=source.thread_id,
            role=source.role,
            name=source.name,
            outdated=candidate.row in self.index.marks.outdated,
        )
        # Three times as fast as `FromDatetime`.
        time, since = hit.created_at, source.created_at - _EPOCH
        time.seconds, time.nanos = since.days * 86_400 + since.seconds, since.microseconds * 1000
        if source.metadata:
            hit.metadata.update(self.index.labels[self.index["label"][candidate.row]][2])
        if explain:
            terms = zip(self.signals, self._terms[:, candidate.column].tolist(), strict=True)
            for name, term in terms:
                if term:
                    hit.score_terms[family_of(name)] += term
        return hit

    def omissions(
        self, hits: Iterable[Hit], named: Mapping[str, int | None], floor: float, crowded: str
    ) -> list[Omission]:
        """Account for the best messages that aren't among the hits, and for the named ones.

        A message is `crowded` out if it scores `floor` or more.
        """
        given = {hit.message_id for hit in hits}
        scored: dict[str, Omission] = {}
        for row, _, score, _ in self.candidates:
            message_id = self.index.sources[row].id
            if message_id not in given and message_id not in scored:
                reason = crowded if score >= floor else "low_score"
                scored[message_id] = Omission(message_id=message_id, reason=reason, score=score)
        omissions = {key: scored[key] for key in list(scored)[:_RUNNERS_UP]}
        for row in np.flatnonzero(self._bars == Bar.ECHO)[-_RUNNERS_UP:].tolist():
            if (key := self.index.sources[row].id) not in given:
                omissions.setdefault(key, Omission(message_id=key, reason="echo"))
        for key, seq in named.items():
            if key not in given:
                omissions[key] = scored.get(key) or Omission(message_id=key, reason=self._why(seq))
        return list(omissions.values())

    def _why(self, seq: int | None) -> str:
        if seq is None:
            return "not_found"
        rows = self.index.rows_of([seq])
        bar = Bar(self._bars[rows[rows < len(self._bars)]].max(initial=0))
        return bar.name.lower() if bar else "not_a_candidate"

    def _order(self) -> None:
        totals = self._terms.sum(axis=0)
        scores = self._scorer.calibrate(totals, self.signals)
        # Of equals, the latest.
        order = np.lexsort((self.index["time"][self.rows], totals))[::-1]
        columns = (self.rows[order], totals[order], scores[order], order)
        self.candidates = list(
            map(Candidate._make, zip(*(c.tolist() for c in columns), strict=True))
        )
