"""Ranks an index's passages for a question. It needs neither a database nor a model."""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from backstory.v1.search_pb2 import Hit, Omission
from backstory_memory.index.analysis import Trait
from backstory_memory.index.arrays import Bytes, Floats, Mask, Rows, distinct
from backstory_memory.index.duplicates import duplicates
from backstory_memory.index.index import Index, Source
from backstory_memory.recall.ranking.candidates import (
    Candidates,
    Matches,
    Statistics,
    match,
    quota_for,
    said_then,
)
from backstory_memory.recall.ranking.conversations import Named, find_named, turns_to_speak
from backstory_memory.recall.ranking.endings import SETTLING, ending, tells
from backstory_memory.recall.ranking.exact import exact_chances
from backstory_memory.recall.ranking.interaction import measure_closely, terms_held
from backstory_memory.recall.ranking.question import Question
from backstory_memory.recall.ranking.scope import Exclusion, Scope
from backstory_memory.recall.ranking.scorer import Candidate, Scorer, Weights, kind_of
from backstory_memory.recall.ranking.signals import (
    Signals,
    discount_unreadable,
    family_of,
    guess_unembedded,
    measure,
)
from backstory_memory.text.passages import clean_passage, sentence_ranges
from backstory_memory.text.purpose import Purpose

_UNTIDY = Trait.UNTIDY.value
_RUNNERS_UP = 20
_ASKED_FOR = 0.3
_ASKS_OUTRIGHT = Purpose.PAST, Purpose.PRESENT, Purpose.IMPERSONAL
# So many of the best passages are followed to the end of their exchange, if they have this share
# of the best one's score. An echo counts as having the last score.
_FOLLOWED, _OF_THE_BEST, _ECHO = 2, 0.3, 0.9
# The least score for a place in a context, if an answer is expected. It rises as the chance of one
# falls, but never past the score of an exact match.
_LEAST_SCORE, _LEAST_CHANCE, _MOST_TRUSTED = 0.0003, 0.002, 0.02
_FEW = 3
# In bytes. A shorter passage with none of these traits, such as "Perfect.", needs the last score.
_SCRAP, _LEAST_FOR_A_SCRAP = 24, 0.05
_SAYS_SOMETHING = (Trait.FIRST_PERSON | Trait.NUMBER | Trait.NAMES_SOMETHING).value
_SHORTEST_EXCERPT = 8
# Every passage of a recap is what was asked for, so all score alike, and only their order differs.
_RECAP = Scorer(signals={"said_then": 1, "turn_to_speak": -0.01}, calibration={"bias": 2})


def gather(
    index: Index, question: Question, matches: Matches, eligible: Mask, quota: int
) -> tuple[Candidates, Rows]:
    """The pool of an index that holds its own vectors."""
    probe = question.probe
    distances = index.distances(probe) if probe else None
    candidates = Candidates(index, question, matches, distances, eligible, quota)
    if probe:
        matches.meaning[candidates.nearest] = index.cosines(candidates.nearest, probe)
    return candidates, candidates.pool(matches.meaning[candidates.nearest])


def _least_score(question: Question, expected_answers: float, best: Sequence[Candidate]) -> float:
    """The less likely it is that the history holds any answer, the more a passage must score."""
    chance = min(max(expected_answers, _LEAST_CHANCE), 1)
    # The things of a list share the odds, so each scores little, and all are wanted.
    if question.asks_for_list:
        return _LEAST_SCORE
    least = _LEAST_SCORE / chance
    # For a plain question that the embedder can read, that chance is trusted more. It is still a
    # guess, so it doesn't cost the best few their places.
    if question.purpose in _ASKS_OUTRIGHT and question.probe and not question.needs_dates:
        return max(least, min(least / math.pow(chance, 1.5), _MOST_TRUSTED, best[:_FEW][-1].score))
    return least


def _odds(chance: float) -> float:
    return chance / max(1 - chance, 1e-3)


class WordMatch(NamedTuple):
    """The part of a ranking that needs no vector, and so is done while the question is embedded."""

    # Of the index, which may change during that wait.
    revision: int
    excluded: Bytes
    matches: Matches


def match_words(
    index: Index, question: Question, scope: Scope, wanted: int, statistics: Statistics | None
) -> WordMatch:
    excluded, named = scope.exclusions(index, scope.passes_filter(index)), None
    if not statistics and index.passages:
        named = find_named(index, question, excluded, scope.thread_no, quota_for(wanted))
    return WordMatch(index.revision, excluded, match(index, question, statistics, named))


class Ranking:
    """Gathers a pool, shortlists it by cheap signals, and orders the shortlist by all of them."""

    def __init__(
        self,
        index: Index,
        question: Question,
        weights: Weights,
        scope: Scope,
        wanted: int,
        statistics: Statistics | None = None,
        words: WordMatch | None = None,
    ) -> None:
        self.index = index
        self.question = question
        # Best first.
        self.candidates: list[Candidate] = []
        self.signals: Signals = {}
        self.rows: Rows = np.empty(0, np.intp)
        # Both by row: each shortlisted passage, and the part of it that no longer holds.
        self.sources: dict[int, Source] = {}
        self.outdated: dict[int, str] = {}
        self.project = scope.project
        # For each of the rows, once they are scored.
        self._terms: Floats = np.zeros((0, 0))
        self._exact: Floats = np.zeros(1)
        self._has_keyword: Mask = np.zeros(1, np.bool_)
        self.duplicates = 0
        # What a passage must score to be worth a place in a context.
        self.least_score = _LEAST_SCORE
        # Whether there were more passages than it had room for.
        self.has_more = False
        # For a recap, the number of each row's conversation.
        self.conversations: dict[int, int] = {}
        # For a context, by row: the turns that followed the best passages.
        self.endings: dict[int, Candidate] = {}
        if words is None or words.revision != index.revision:
            words = match_words(index, question, scope, wanted, statistics)
        _, self._excluded, matches = words
        if not (wanted and (self._excluded == Exclusion.NONE.value).any()):
            return
        if (named := matches.statistics.named) is not None and question.occasion.is_alone:
            self._recap(named, scope)
        elif matches.statistics.is_embedded:
            self._rank(question, weights, scope, matches, quota_for(wanted))
        else:
            self._rank(question.without_meaning(), weights, scope, matches, quota_for(wanted))

    def worth_showing(self) -> list[Candidate]:
        """The passages that a context may take, best first."""
        index, rows = self.index, self.rows
        is_scrap = (index["message_size"][rows] < _SCRAP) & (index["size"][rows] < _SCRAP)
        is_scrap &= (index["traits"][rows] & _SAYS_SOMETHING == 0) & ~self._has_keyword
        least = np.maximum(is_scrap * _LEAST_FOR_A_SCRAP, self.least_score).tolist()
        return [one for one in self.candidates if one.score >= least[one.column]]

    def companions(self) -> list[Candidate]:
        """The endings that a context may take beside the passages."""
        return [one for one in self.endings.values() if one.score >= self.least_score * SETTLING]

    def add_term(self, name: str, values: Mapping[Candidate, float]) -> None:
        term: Floats = np.zeros(len(self.rows), np.float32)
        term[[candidate.column for candidate in values]] = list(values.values())
        self.signals[name] = term
        self._terms = np.vstack([self._terms, term])
        self._order()

    def withhold(self, seqs: Collection[int]) -> None:
        """Leaves out these messages and their answers, unless one is likely to be what is asked."""
        rows = {
            row
            for row, source in (self.sources.items() if seqs and not self.conversations else ())
            if source.seq in seqs or (source.role != "user" and source.seq - 1 in seqs)
        } - {one.row for one in self.candidates if one.score >= _ASKED_FOR}
        self._excluded[list(rows)] = Exclusion.SECRET
        self.leave_out(rows)

    def leave_out_quoted(self, lines: Mapping[int | None, str]) -> None:
        """Leaves out the passages that the prompt has in these lines, which are by seq."""
        sources = self.sources.items() if lines and not self.conversations else ()
        rows = {row for row, one in sources if one.text.strip() in lines.get(one.seq, "")}
        self._excluded[list(rows)] = Exclusion.DUPLICATE
        self.leave_out(rows)

    def leave_out(self, rows: Collection[int]) -> None:
        self.candidates = [one for one in self.candidates if one.row not in rows]
        self.endings = {row: one for row, one in self.endings.items() if row not in rows}

    def best_of_each(self, limit: int) -> list[Candidate]:
        """The best passage of each of the best messages."""
        best: dict[int, Candidate] = {}
        for candidate in self.candidates:
            if len(best) == limit:
                break
            best.setdefault(self.sources[candidate.row].seq, candidate)
        return list(best.values())

    def excerpts(self, text: str) -> Iterator[str]:
        """Ever shorter parts of a text, around the sentence that has most of the question."""
        asked, terms = set(self.question.terms.tolist()), self.index.analyser.terms
        every = set() if asked else set(terms(text))
        start, end = max(
            sentence_ranges(text), key=lambda s: len({*terms(text[slice(*s)])} & (asked or every))
        )
        opening, sentence = "… " if start else "", text[start:end].strip()
        while len(sentence) >= _SHORTEST_EXCERPT:
            yield f"{opening}{sentence} …"
            sentence = sentence[: len(sentence) * 3 // 4].rsplit(" ", 1)[0]

    def text(self, row: int) -> str:
        source = self.sources[row]
        text = source.text
        if source.seq in self.index.marks.by_seq:
            text = clean_passage(text).strip()
        elif self.index["traits"].item(row) & _UNTIDY:
            text = clean_passage(text)
        return f"{source.heading}\n{text}" if source.heading else text

    def hit(self, candidate: Candidate, text: str = "", *, explain: bool) -> Hit:
        """With the whole passage, unless `text` is an excerpt of it."""
        source, text = self.sources[candidate.row], text or self.text(candidate.row)
        start, finish = self._range(candidate.row, text)
        hit = Hit(
            message_id=source.id,
            text=text,
            start=start,
            finish=finish,
            score=candidate.score,
            agent=source.agent,
            thread_id=source.thread_id,
            role=source.role,
            name=source.name,
            call=source.call,
            created_at={"seconds": source.time // 10**6, "nanos": source.time % 10**6 * 1000},
            outdated=candidate.row in self.outdated,
        )
        if source.metadata:
            hit.metadata.update(json.loads(source.metadata))
        if explain and candidate is self.endings.get(candidate.row):
            hit.score_terms["ending"] = candidate.total
        elif explain:
            terms = zip(self.signals, self._terms[:, candidate.column].tolist(), strict=True)
            for name, term in terms:
                if term:
                    hit.score_terms[family_of(name)] += term
            if (raised := self._raised.item(candidate.column)) > 1e-3:
                hit.score_terms["exact"] = raised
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
            message_id = self.sources[row].id
            if message_id not in given and message_id not in scored:
                reason = crowded if score >= floor else "low_score"
                scored[message_id] = Omission(message_id=message_id, reason=reason, score=score)
        omissions = {key: scored[key] for key in list(scored)[:_RUNNERS_UP]}
        for row in np.flatnonzero(self._excluded == Exclusion.ECHO)[-_RUNNERS_UP:].tolist():
            if (key := self.sources[row].id) not in given:
                omissions.setdefault(key, Omission(message_id=key, reason="echo"))
        for key, seq in named.items():
            if key not in given:
                omissions[key] = scored.get(key) or Omission(message_id=key, reason=self._why(seq))
        return list(omissions.values())

    def _rank(
        self, question: Question, weights: Weights, scope: Scope, matches: Matches, quota: int
    ) -> None:
        index, eligible = self.index, self._excluded == Exclusion.NONE.value
        candidates, pool = gather(index, question, matches, eligible, quota)
        self._excluded[index.forgotten(pool)] = Exclusion.FORGOTTEN
        if not len(pool := pool[self._excluded[pool] == Exclusion.NONE.value]):
            return
        scorers = weights.of(kind_of(question, has_assistant=matches.statistics.has_assistant))
        signals = measure(index, question, matches, pool, scope.thread_no)
        if index.unembedded:
            guess_unembedded(signals, index["embedded"][pool], signals["keywords"])
        sums = scorers.shortlist.weigh(signals).sum(axis=0)
        shortlist = distinct(np.append(candidates.best(pool, sums - sums.min()), candidates.exact))
        self.has_more = len(pool) > len(shortlist) or len(pool) >= quota
        shortlist = self._showable(shortlist, scope)
        is_then = said_then(index, question, matches, shortlist)
        self.rows = self._without_repeats(shortlist, scope, is_then)
        if not len(self.rows):
            return
        places = pool.searchsorted(self.rows)
        self.signals = {name: values[places] for name, values in signals.items()}
        self._scorer = scorers.last(question)
        self._score(question, matches)
        expected_answers = self._order()
        self.least_score = _least_score(question, expected_answers, self.candidates)
        if matches.statistics.has_assistant and scope.asked:
            self._follow_exchanges(scope)

    def _score(self, question: Question, matches: Matches) -> None:
        index, rows = self.index, self.rows
        self.outdated = index.marked(rows, "outdated")
        self.signals |= measure_closely(index, question, matches, rows)
        self._has_keyword = self.signals["coverage"] > 0
        if index.unembedded:
            guess_unembedded(self.signals, index["embedded"][rows], self.signals["coverage"])
        discount_unreadable(self.signals, index, question, rows)
        self._terms = self._scorer.weigh(self.signals)
        held, has_name = terms_held(index, matches, rows)[:-1], self.signals["entities"] > 0
        texts = [self.sources[row].text for row in rows.tolist()]
        self._exact = exact_chances(question, matches.statistics, held, has_name, texts)
        self._exact *= (1 - self.signals.get("outdated", 0)) ** 2

    def _range(self, row: int, text: str) -> tuple[int, int]:
        """Where the text lies in its message. Tidied text gets its whole passage's range."""
        passage, shown = self.sources[row].text, text.removeprefix("… ").removesuffix(" …")
        start, offset = self.index["start"].item(row), passage.rfind(shown)
        start, length = (start, len(passage)) if offset < 0 else (start + offset, len(shown))
        # The passage of a tool call or a content part begins where the content ends.
        size = self.index["message_size"].item(row)
        return min(start, size), min(start + length, size)

    def _why(self, seq: int | None) -> str:
        if seq is None:
            return "not_found"
        rows = self.index.rows_of([seq])
        if self.index.marked(rows, "forgotten"):
            return "forgotten"
        reasons = self._excluded[rows[rows < len(self._excluded)]]
        return Exclusion(reasons.max(initial=Exclusion.NOT_A_CANDIDATE)).name.lower()

    def _recap(self, named: Named, scope: Scope) -> None:
        """Lets the conversations take turns, each with its most telling passage first."""
        index = self.index
        self.rows = rows = self._showable(index.rows_between(named.keys, named.keys), scope)
        if len(rows):
            numbers = named.conversations[named.places(index, rows)[1]]
            self.conversations = dict(zip(rows.tolist(), numbers.tolist(), strict=True))
            self.outdated = index.marked(rows, "outdated")
            turns = turns_to_speak(index, rows, numbers)
            self.signals = {"said_then": turns >= 0, "turn_to_speak": turns}
            self._scorer, self._terms = _RECAP, _RECAP.weigh(self.signals)
            self._order()

    def _without_repeats(self, rows: Rows, scope: Scope, is_then: Mask) -> Rows:
        """Of near-duplicates, one in the window stands for the rest, or else the latest.

        One that was said on the question's occasion goes before later ones.
        """
        index = self.index
        if index.deduplicate and len(rows):
            ordered = rows[np.lexsort((index["time"][rows], is_then))[::-1]]
            if scope.shown:
                shown = index.rows_of(scope.shown)
                if hidden := index.marked(shown, "forgotten"):
                    shown = shown[~np.isin(shown, list(hidden))]
                shown = shown[(index["digest"][shown, None] == index["digest"][rows]).any(axis=1)]
                ordered = np.concatenate([shown[-len(rows) :], ordered])
            found = [row for row in duplicates(index, ordered) if row in self.sources]
            self._excluded[found], self.duplicates = Exclusion.DUPLICATE, len(found)
        return rows.compress(self._excluded[rows] == Exclusion.NONE.value)

    def _follow_exchanges(self, scope: Scope) -> None:
        """An echo is left out, but what followed it is most likely what the turn is after."""
        index, best = self.index, self.candidates[0]
        echoes = (self._excluded == Exclusion.ECHO.value).nonzero()[0][-_FOLLOWED:].tolist()
        openings = [(row, _ECHO) for row in echoes]
        openings += [(one.row, one.score) for one in self.candidates[:_FOLLOWED]]
        chances: dict[int, float] = {}
        for opening, score in openings:
            if score >= max(_OF_THE_BEST * best.score, self.least_score):
                # The user's own word answers how things stand, and a reply to it adds nothing.
                is_answer = self.question.purpose == Purpose.PRESENT and tells(index, opening)
                for row, share in ending(index, opening).items():
                    if share >= SETTLING or not is_answer:
                        chances[row] = max(score * share, chances.get(row, 0))
        rows = self._showable(np.array(sorted(chances), np.intp), scope)
        self.outdated |= index.marked(rows, "outdated")
        slope = self._scorer.slope
        for row in rows.tolist():
            total = best.total + math.log(_odds(chances[row]) / _odds(best.score)) / slope
            self.endings[row] = Candidate(row, total, chances[row], len(self.rows))

    def _showable(self, rows: Rows, scope: Scope) -> Rows:
        """Those that are neither excluded, forgotten nor an echo. It reads their sources."""
        self._excluded[self.index.forgotten(rows)] = Exclusion.FORGOTTEN
        rows = rows[self._excluded[rows] == Exclusion.NONE.value]
        self.sources.update(zip(rows.tolist(), self.index.sources(rows), strict=True))
        texts = [self.sources[row].text for row in rows.tolist()]
        repeats = scope.repeats(texts, self.index.analyser.language)
        self._excluded[rows[repeats]] = Exclusion.ECHO
        return np.asarray(rows[self._excluded[rows] == Exclusion.NONE.value])

    def _order(self) -> float:
        """Sorts the candidates. Returns how many the scorer alone expects to be answers."""
        totals = self._terms.sum(axis=0)
        odds = self._scorer.log_odds(totals, self.signals)
        # A passage is wanted if either the scorer or an exact match says so.
        either = np.log((np.exp(odds) + self._exact) / (1 - self._exact))
        self._raised = (either - odds) / self._scorer.slope
        totals, scores = totals + self._raised, 1 / (1 + np.exp(-either))
        # Of equals, the latest.
        order = np.lexsort((self.index["time"][self.rows], totals))[::-1]
        columns = (self.rows[order], totals[order], scores[order], order)
        self.candidates = list(
            map(Candidate._make, zip(*(c.tolist() for c in columns), strict=True))
        )
        return float((1 / (1 + np.exp(-odds))).sum())
