"""What an agent, or any, may be told of an owner's statements, with one filter and on one day."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from itertools import filterfalse, islice
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict

from backstory.v1.search_pb2 import Hit, SearchFilter
from backstory_memory.index.arrays import Mask
from backstory_memory.statements.columns import Columns, terms_of, vector_of
from backstory_memory.statements.intake import SURELY_NEWS
from backstory_memory.statements.reader import Reader
from backstory_memory.statements.sequels import MAY_OVERRULE, Sequels
from backstory_memory.storage.statements import Run, Slot, Statement, histories

# From this chance a quotation is taken to have a label.
LIKELY = 0.5
# A model that passes over a likely word on safety doesn't take it away.
_SURELY_SAFETY = 0.85
# From this strength a later quotation is shown with any passage.
LIKELY_OVERRULES = 0.65
_FEW_TERMS = 2
_NO_ROWS = np.empty(0, np.intp)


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
        self._everyones = sorted([s for s in statements if s.is_active], key=Statement.order)
        self.statements = [one for one in self._everyones if not one.is_of_another]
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
            if one.ends:
                self.ended_by.update(dict.fromkeys(one.ends, one))
            if not one.is_hidden:
                self.of_message[one.message_seq].append(one)
        judged = {one.message_seq for one in self.statements if one.origin == "model"}
        self.quotations = [
            one
            for one in self.statements
            if not (one.key or one.is_hidden)
            and (one.message_seq not in judged or self._stands(one))
        ]
        # The quotations, oldest first, and then the latest statement of each fact.
        self.rows = [*self.quotations, *(run.statements[-1] for run in self.facts.values())]
        self.columns = Columns(self.rows, reader)
        self.label, self.on_topics = self.columns.label, self.columns.on_topics
        self._reader, self.labels_of = reader, reader.topics.label
        self._later: dict[tuple[int, float], list[Statement]] = {}
        # What those who read the view have worked out from it, and keep for as long as it lives.
        self.derived: dict[str, Any] = {}

    def prepare(self) -> None:
        """Works out now what the first context would otherwise wait for."""
        _ = self.secrets, self._sequels, self._news

    def terms(self, said: Statement) -> frozenset[str]:
        return terms_of(said, self.language)

    @cached_property
    def secrets(self) -> Mask:
        """Which rows are secrets."""
        seqs = [s.message_seq or 0 for s in self.statements if s.labels.get("secret", 0) >= LIKELY]
        found = np.isin(self.columns.records["seq"], seqs)
        for at in np.flatnonzero(found).tolist():
            found[at] = self.is_secret(self.rows[at])
        return found

    def has_lapsed(self, said: Statement) -> bool:
        return said.until is not None and said.until < self.now

    def holds(self, said: Statement) -> bool:
        """Of a quotation: nothing is known to have ended it."""
        return said.pinned or not (self.has_lapsed(said) or said.place in self.ended_by)

    def ended_in(self, said: Statement) -> list[Statement]:
        """The values that a quotation states, and that have since been replaced or denied."""
        around = self.of_message[said.message_seq]
        return [one for one in around if one in self._replaced and one.overlaps(said)]

    def says_more(self, said: Statement, values: Iterable[Statement]) -> bool:
        """Whether a quotation tells more than these values that were read in it."""
        return len(self.terms(said).difference(*map(self.terms, values))) > _FEW_TERMS

    def is_passed_over(self, said: Statement) -> bool:
        """The model read it and saw nothing lasting. It can still be recalled."""
        is_guess = said.origin == "rule" and said.is_read_by_model and not said.pinned
        return is_guess and said.chance("safety") < _SURELY_SAFETY

    def is_secret(self, said: Statement) -> bool:
        around = [s for s in self.of_message[said.message_seq] if s is said or s.overlaps(said)]
        judged = [one for one in around if one.origin == "model"] or around
        return any(one.labels.get("secret", 0) >= LIKELY for one in judged)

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
        if (said.number, least) not in self._later:
            names = self.language.terms(said.bare_value) if said.key else self.terms(said)
            best = self._sequels[least].of(said, names, vector_of(said, self._reader))
            later = [*self._enders(said), *(self.quotations[at] for at in best)]
            self._later[said.number, least] = list(dict.fromkeys(later))
        return list(self._later[said.number, least])

    def overruling(self, said: Statement) -> list[Statement]:
        """What must go with it. Words that state a value mislead the most, so they take more."""
        stated = [s for s in self.of_message[said.message_seq] if s.key and s.overlaps(said)]
        stated = [said] if said.key else stated
        later = [one for claim in stated for one in self.later_words(claim)[:2]]
        later += [] if said.key else self.later_words(said, LIKELY_OVERRULES)[:1]
        if any(one.kind == "instruction" for one in stated):
            # Any later instruction may take it back, in quite other words.
            asked = (s for s in self.keyed if s.kind == "instruction" and not s.is_hidden)
            newer = [s for s in asked if s.said_in == said.said_in and s.stated_at > said.stated_at]
            later += map(self._words_of, newer[-2:])
        return [one for one in dict.fromkeys(later) if not self.is_secret(one)]

    def corrections(self, seq: int, hit: Hit) -> list[Statement]:
        """The later words that a recalled passage must not be shown without."""
        ranged = (s for s in self.of_message.get(seq, ()) if s.start < hit.finish)
        stated = [one for one in ranged if hit.start < one.finish]
        later = [one for said in stated for one in self.overruling(said)]
        if hit.role == "user" and (hit.name or not stated) and hit.name in self._news:
            # Where nothing was read in it, only news in mostly the same words is tied to it.
            (news, columns), terms = self._news[hit.name], set(self.language.terms(hit.text))
            held = np.bincount(np.concatenate([_NO_ROWS, *columns.holders(terms)]))
            alike = (news[at] for at in np.flatnonzero(2 * held >= max(len(terms), 1))[::-1])
            tied = (one for one in alike if one.stated_at > hit.created_at.ToDatetime(UTC))
            later += islice(filterfalse(self.is_secret, tied), 1)
        return [one for one in dict.fromkeys(later) if self.passes(one)]

    def _enders(self, said: Statement) -> Iterator[Statement]:
        """What is known to have ended it, or a value that its words state."""
        around = (one for one in self.of_message[said.message_seq] if one.overlaps(said))
        # A sentence's other values may end while this one holds.
        stated = (one for one in around if one is said or not (one.key and said.key))
        for ender in (
            self.ended_by.get(s.place) if not s.key else self._replaced.get(s) for s in stated
        ):
            if ender and not ender.is_hidden:
                yield self._words_of(ender)

    def _words_of(self, said: Statement) -> Statement:
        """The quotation that it was read in, if there is one."""
        around = (s for s in self.of_message[said.message_seq] if s.overlaps(said))
        return next((s for s in around if not s.key and self._stands(s)), said)

    @cached_property
    def _sequels(self) -> dict[float, Sequels]:
        """By least strength. A quotation that the model has passed over overrules nothing."""
        counts = ~self.columns.records["is_guess"] | (self.label("safety") >= _SURELY_SAFETY)
        counts[len(self.quotations) :] = False
        strengths = MAY_OVERRULE, LIKELY_OVERRULES
        return {least: Sequels(self.columns, counts, self.now, least) for least in strengths}

    @cached_property
    def _news(self) -> dict[str, tuple[list[Statement], Columns]]:
        """By speaker, what surely tells of a change."""
        news: dict[str, list[Statement]] = {}
        for one in self._everyones:
            if not one.is_hidden and (one.chance("change") >= SURELY_NEWS or one.is_of_another):
                news.setdefault(one.name, []).append(one)
        return {name: (said, Columns(said, self._reader)) for name, said in news.items()}

    def _stands(self, said: Statement) -> bool:
        """The model's quotation takes the place of the rules' quotation of the same words."""
        if said.is_hidden or said.origin != "rule" or said.pinned:
            return not said.is_hidden
        return not any(
            s.origin == "model" and s.overlaps(said) for s in self.of_message[said.message_seq]
        )
