"""What an agent, or any, may be told of an owner's statements, with one filter and on one day."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict

from backstory.v1.search_pb2 import Hit, SearchFilter
from backstory_memory.index.arrays import Floats
from backstory_memory.statements.intake import SURELY_NEWS
from backstory_memory.statements.reader import Reader, describe
from backstory_memory.statements.topics import LABELS, TOPICS, topic_of_kind
from backstory_memory.storage.statements import Run, Slot, Statement, histories
from backstory_memory.text.sealing import without_sealed

# From this chance a quotation is taken to have a label.
LIKELY = 0.5
# A model that passes over a likely word on safety doesn't take it away.
_SURELY_SAFETY = 0.85
# From this strength a later quotation is shown with a line, and from this with any passage.
MAY_OVERRULE, LIKELY_OVERRULES = 0.3, 0.5
_MOST_LATER = 3


class View:
    def __init__(
        self,
        statements: Iterable[Statement],
        reader: Reader,
        agent: str,
        wanted: SearchFilter,
        now: datetime,
    ) -> None:
        self.agent, self.now, self.language = agent, now, reader.language
        self._wanted = wanted if wanted.ByteSize() else None
        self._metadata = MessageToDict(wanted.metadata)
        self.statements = sorted((s for s in statements if s.is_active), key=Statement.order)
        # By speaker, what surely tells of a change.
        self._news: dict[str, list[Statement]] = {}
        for one in self.statements:
            if not one.is_hidden and (one.is_of_another or one.chance("change") >= SURELY_NEWS):
                self._news.setdefault(one.name, []).append(one)
        self.statements = [one for one in self.statements if not one.is_of_another]
        self.keyed = [
            one
            for one in self.statements
            if one.key and (one.slot.agent in ("", agent) or not agent)
        ]
        self.histories = histories(self.keyed)
        self.pinned = {one.slot for one in self.keyed if one.pinned and not one.is_hidden}
        listed = {one.slot for one in self.keyed if one.is_fact}
        self.facts: dict[Slot, Run] = {
            slot: run
            for slot, (*_, run) in self.histories.items()
            if slot in listed and not run.ended_by and any(map(self.passes, run.statements))
        }
        # For a value that has ended, the last word on its key.
        self._replaced = {
            one: history[-1].ended_by or history[-1].statements[0]
            for history in self.histories.values()
            for run in history
            if run.ended_by and (history[-1].ended_by or history[-1].value != run.value)
            for one in run.statements
        }
        # By message, all that is said and not hidden.
        self.of_message: defaultdict[int | None, list[Statement]] = defaultdict(list)
        self.ended_by: dict[str, Statement] = {}
        for one in self.statements:
            self.ended_by.update(dict.fromkeys(one.ends, one))
            if not one.is_hidden:
                self.of_message[one.message_seq].append(one)
        self.quotations = [s for s in self.statements if not s.key and self._stands(s)]
        # The quotations, oldest first, and then the latest statement of each fact.
        self.rows = [*self.quotations, *(run.statements[-1] for run in self.facts.values())]
        self.chances = np.array([[s.chance(k) for k in LABELS] for s in self.rows], np.float32)
        self.chances = self.chances.reshape(-1, len(LABELS))
        self.rows_of_term: defaultdict[str, list[int]] = defaultdict(list)
        for row, one in enumerate(self.rows):
            for term in self.terms(one):
                self.rows_of_term[term].append(row)
        self._vectors, self.labels_of = reader.vectors_of, reader.topics.label
        own = [self._vectors(one) for one in self.rows]
        # A statement's own vector comes first, and then those of its requests.
        self.all_vectors: Floats = np.concatenate(
            own or [self._vectors(Statement())], dtype=np.float32
        )
        self.firsts = np.cumsum([0, *map(len, own)])[:-1]
        self.vectors = self.all_vectors[self.firsts]
        self._times = np.array([one.stated_at.timestamp() for one in self.quotations])
        self._seqs = np.array([one.message_seq or 0 for one in self.quotations])
        self._later: dict[int, list[tuple[float, Statement]]] = {}
        # What those who read the view have worked out from it, and keep for as long as it lives.
        self.derived: dict[str, Any] = {}

    def label(self, name: str) -> Floats:
        return self.chances[:, LABELS.index(name)]

    def on_topics(self, labels: Mapping[str, float]) -> Floats:
        """How likely each row is to share a topic with what has these labels."""
        shared: Floats = np.max([self.label(one) * labels.get(one, 0) for one in TOPICS], axis=0)
        return shared

    def terms(self, said: Statement) -> frozenset[str]:
        if said.terms is None:
            text = describe(said) if said.key else f"{said.shown or said.words} {said.value}"
            said.terms = frozenset(self.language.terms(without_sealed(text)))
        return said.terms

    def has_lapsed(self, said: Statement) -> bool:
        return said.until is not None and said.until < self.now

    def holds(self, said: Statement) -> bool:
        """Of a quotation: nothing is known to have ended it."""
        return said.pinned or not (self.has_lapsed(said) or said.place in self.ended_by)

    def is_passed_over(self, said: Statement) -> bool:
        """The model read it and saw nothing lasting. It can still be recalled."""
        is_guess = said.origin == "rule" and said.is_read_by_model and not said.pinned
        return is_guess and said.chance("safety") < _SURELY_SAFETY

    def is_secret(self, said: Statement) -> bool:
        around = [s for s in self.of_message[said.message_seq] if s is said or s.overlaps(said)]
        judged = [one for one in around if one.origin == "model"] or around
        return any(one.chance("secret") >= LIKELY for one in judged)

    def passes(self, said: Statement) -> bool:
        """What was put directly is in no conversation, and at most under an agent."""
        if (wanted := self._wanted) is None:
            return True
        if wanted.agents and said.said_in and said.said_in not in wanted.agents:
            return False
        held = said.metadata or {}
        return not said.message_seq or (
            (not wanted.thread_ids or said.thread_id in wanted.thread_ids)
            and said.thread_id not in wanted.except_thread_ids
            and (not wanted.roles or said.role in wanted.roles)
            and not (wanted.HasField("since") and said.stated_at < wanted.since.ToDatetime(UTC))
            and not (wanted.HasField("until") and said.stated_at >= wanted.until.ToDatetime(UTC))
            and all(
                # As in JSON, where `true` is not 1.
                key in held
                and held[key] == value
                and isinstance(held[key], bool) == isinstance(value, bool)
                for key, value in self._metadata.items()
            )
        )

    def later_words(self, said: Statement, least: float = MAY_OVERRULE) -> list[Statement]:
        """The later quotations that may overrule it, the likeliest first, filtered or not."""
        if said.number not in self._later:
            strengths = self._strengths(said)
            best = np.argsort(-strengths, kind="stable")[:_MOST_LATER].tolist()
            guessed = {self.quotations[at]: strengths.item(at) for at in best}
            ranked = dict.fromkeys(self._enders(said), 1.0)
            self._later[said.number] = [(p, one) for one, p in (ranked | guessed | ranked).items()]
        return [one for strength, one in self._later[said.number] if strength >= least]

    def overruling(self, said: Statement) -> list[Statement]:
        """What must go with it. Words that state a value mislead the most, so they take more."""
        stated = [s for s in self.of_message[said.message_seq] if s.key and s.overlaps(said)]
        stated = [said] if said.key else stated
        later = [one for claim in stated for one in self.later_words(claim)[:2]]
        later += [] if said.key else self.later_words(said, LIKELY_OVERRULES)[:1]
        return [one for one in dict.fromkeys(later) if not self.is_secret(one)]

    def corrections(self, seq: int, hit: Hit) -> list[Statement]:
        """The later words that a recalled passage must not be shown without."""
        ranged = (s for s in self.of_message.get(seq, ()) if s.start < hit.finish)
        stated = [one for one in ranged if hit.start < one.finish]
        later = [one for said in stated for one in self.overruling(said)]
        if hit.role == "user" and not stated and (news := self._news.get(hit.name)):
            # Nothing was read in it, so only news in mostly the same words is tied to it.
            terms, time = set(self.language.terms(hit.text)), hit.created_at.ToDatetime(UTC)
            since = (one for one in news if one.stated_at > time and not self.is_secret(one))
            later += [one for one in since if 2 * len(terms & self.terms(one)) >= len(terms) > 0][
                -1:
            ]
        return [one for one in dict.fromkeys(later) if self.passes(one)]

    def _enders(self, said: Statement) -> Iterator[Statement]:
        """What is known to have ended it, or a value that its words state."""
        stated = (one for one in self.of_message[said.message_seq] if one.overlaps(said))
        for ender in (
            self.ended_by.get(s.place) if not s.key else self._replaced.get(s) for s in stated
        ):
            if ender and not ender.is_hidden:
                around = (s for s in self.of_message[ender.message_seq] if s.overlaps(ender))
                yield next((s for s in around if not s.key and self._stands(s)), ender)

    def _strengths(self, said: Statement) -> Floats:
        """A later quotation is tied to it by topic, name or meaning, and more so if it is news."""
        count = len(self.quotations)
        change, lasting = self.label("change")[:count], self.label("lasting")[:count]
        topics = {k: p for k, p in said.labels.items() if p > max(LIKELY, said.chance("safety"))}
        on_topic = self.on_topics({topic_of_kind(said.kind): 1} if said.key else topics)[:count]
        strengths: Floats = on_topic * (0.2 + 0.65 * change + 0.15 * lasting)
        names = self.language.terms(said.bare_value) if said.key else self.terms(said)
        is_named = np.zeros(len(self.rows), np.float32)
        for rows in (self.rows_of_term.get(term, []) for term in names):
            # A word that many quotations have ties none of them.
            is_named[rows] = np.maximum(
                is_named[rows], 1 if said.key else min(3 / (len(rows) + 1), 1)
            )
        alike = self.vectors[:count] @ self._vectors(said)[0].astype(np.float32)
        if said.key:
            strengths = np.maximum(strengths, is_named[:count] * (0.1 + 0.7 * change))
            strengths += 0.2 * is_named[:count] * change
        else:
            strengths = np.maximum(strengths, (alike + 0.25 * is_named[:count]) * change)
        strengths += 0.1 * alike * change
        strengths *= 1 - 0.4 * self.label("passing")[:count]
        time, seq = said.stated_at.timestamp(), said.message_seq or np.inf
        strengths *= (self._times > time) | ((self._times == time) & (self._seqs > seq))
        for at in np.flatnonzero(strengths >= MAY_OVERRULE).tolist():
            one = self.quotations[at]
            # A model has been asked what it ends, and this is not among those.
            is_unrelated = one.origin == "model" and not (said.key and one.chance("change"))
            is_unrelated |= self.is_passed_over(one)
            if is_unrelated or one.message_seq == said.message_seq or self.has_lapsed(one):
                strengths[at] = 0
        return np.asarray(strengths)

    def _stands(self, said: Statement) -> bool:
        """The model's quotation takes the place of the rules' quotation of the same words."""
        if said.is_hidden or said.origin != "rule" or said.pinned:
            return not said.is_hidden
        return not any(
            s.origin == "model" and s.overlaps(said) for s in self.of_message[said.message_seq]
        )
