"""Forgets a fact or a statement: hides the clauses that say it, and takes back its facts."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from backstory.errors import NotFound
from backstory.v1.facts_pb2 import Fact, ForgetResponse, HiddenText
from backstory_memory.statements.mentions import MentionFinder, Mentions, echoes_in
from backstory_memory.statements.topics import Terms, Topic, TopicReader
from backstory_memory.storage import facts, forgotten
from backstory_memory.storage.calls import TOOL_CALLS
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.forgotten import Stated
from backstory_memory.storage.messages import find_message, read_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import Slot, plain
from backstory_memory.storage.summaries import read_forgotten
from backstory_memory.storage.threads import find_links
from backstory_memory.storage.writer import Writer
from backstory_memory.text.hiding import blanked, clauses, has_words

# These bound a reply, and the work that one request can ask for.
_MOST_LISTED, _LONGEST_LISTED = 1000, 500
_MOST_STATEMENTS = 20


@dataclass(slots=True)
class _Plan:
    # Messages after this one were stored while the plan was made.
    through_seq: int
    # The terms of the text that was given to be forgotten.
    asked: Terms = frozenset()
    mentions: Mentions = field(default_factory=Mentions)
    topics: list[Topic] = field(default_factory=list)
    # The facts that go whole, each with its latest value.
    facts: dict[Slot, str] = field(default_factory=dict)
    slots: set[Slot] = field(default_factory=set)


@dataclass(frozen=True)
class Forgetter:
    database: Database
    writer: Writer
    finder: MentionFinder

    async def forget_facts(
        self, owner: Owner, slots: Collection[Slot]
    ) -> tuple[ForgetResponse, int]:
        """Also returns how many values they had had."""
        plan = await self._begin(owner)
        for slot in slots:
            await self._add_fact(owner, plan, slot)
        return await self.writer.write(owner, lambda held: self._carry_out(held, owner, plan))

    async def prepare_hiding(
        self, owner: Owner, slots: Collection[Slot], value: str
    ) -> Callable[[Connection], Awaitable[None]]:
        """Finds what states or echoes one value of these facts, and gives the step that hides it.

        The facts' histories keep the value.
        """
        plan = await self._begin(owner)
        for slot in slots:
            await self._add_fact(owner, plan, slot, only=value)

        async def hide(connection: Connection) -> None:
            await self._catch_up(connection, owner, plan)
            for one in await forgotten.stated_in(connection, owner, list(plan.mentions.messages)):
                is_twin = one.denies and plain(one.value) == plain(value)
                if one.slot not in slots and not is_twin and _is_hidden(one, plan.mentions):
                    _spare(one, plan.mentions, value)
            await _hide(connection, owner, plan)

        return hide

    async def forget_text(
        self, owner: Owner, text: str, message_id: str, *, dry_run: bool
    ) -> ForgetResponse:
        plan, reader = await self._begin(owner), self.finder.reader
        speakers: frozenset[str] = frozenset()
        if message_id:
            text, speaker = await self._add_message(owner, plan, message_id, text)
            speakers = frozenset(filter(None, [speaker]))
        elif reader.of_statement(text) is None:
            text = await self.finder.nearest_statement(owner, text)
        plan.asked = reader.terms(text)
        for start, finish in list(clauses(text))[:_MOST_STATEMENTS]:
            if topic := reader.of_statement(text[start:finish]):
                await self._add_topic(owner, plan, replace(topic, speakers=speakers))
        for slot in await self._covering_facts(owner, plan, text):
            await self._add_fact(owner, plan, slot)
        if dry_run:
            async with self.database.transaction(owner) as connection:
                return await self._report(connection, owner, plan)
        done = await self.writer.write(owner, lambda held: self._carry_out(held, owner, plan))
        return done[0]

    async def _begin(self, owner: Owner) -> _Plan:
        async with self.database.transaction(owner) as connection:
            return _Plan(await forgotten.last_seq(connection, owner))

    async def _add_topic(self, owner: Owner, plan: _Plan, topic: Topic) -> None:
        plan.topics.append(topic)
        await self.finder.find(owner, topic, plan.mentions)

    async def _add_message(
        self, owner: Owner, plan: _Plan, message_id: str, text: str
    ) -> tuple[str, str]:
        """Hides the clauses of a message that `text` names, or all. Returns them, and who spoke."""
        async with self.database.transaction(owner) as connection:
            stored = await find_message(connection, owner, message_id)
        if stored is None or stored.deleted:
            raise NotFound(
                "MESSAGE_NOT_FOUND", "this user has no message with that id; search again"
            )
        content, reader = stored.message.content, self.finder.reader
        if text and (start := content.find(text)) < 0:
            spans = reader.echoes_in(content, {reader.terms(text)} - {frozenset[int]()})
        elif text:
            spans = [(a, b) for a, b in clauses(content) if a < start + len(text) and start < b]
        else:
            spans = [(0, len(content))]
        if not spans:
            raise NotFound(
                "TEXT_NOT_FOUND", "that message doesn't say this text; quote it, or give only one"
            )
        plan.mentions.add(stored, spans)
        # Only what the user said has repeats and echoes.
        is_said = stored.message.role == "user" and stored.reference_summary is None
        return "\n".join(content[a:b] for a, b in spans if is_said), stored.message.name

    async def _add_fact(self, owner: Owner, plan: _Plan, slot: Slot, only: str = "") -> None:
        async with self.database.transaction(owner) as connection:
            stated = await forgotten.stated_of(connection, owner, slot)
            stated = [one for one in stated if not only or plain(one.value) == plain(only)]
            seqs = [one.message_seq for one in stated if one.message_seq]
            messages = {m.seq: m for m in await read_messages(connection, owner, seqs)}
        plan.slots.add(slot)
        by_value: defaultdict[str, list[Stated]] = defaultdict(list)
        for one in stated:
            by_value[plain(one.value)].append(one)
            plan.facts[slot] = one.value
        for same in by_value.values():
            sources = [
                (one, messages[s]) for one in same if (s := one.message_seq) in messages and s
            ]
            sayings = [m.message.content[one.start : one.finish] for one, m in sources]
            if topic := self.finder.reader.of_value(slot.key, same[-1].value, sayings):
                for (one, stored), saying in zip(sources, sayings, strict=True):
                    spans = self.finder.reader.echoes_in(saying, [topic.core])
                    plan.mentions.add(stored, [(one.start + a, one.start + b) for a, b in spans])
                speakers = frozenset(filter(None, (m.message.name for _, m in sources)))
                await self._add_topic(
                    owner, plan, replace(topic, agent=slot.agent, speakers=speakers)
                )

    async def _covering_facts(self, owner: Owner, plan: _Plan, text: str) -> set[Slot]:
        """The facts whose latest value is what is being forgotten."""
        mentions, terms = plan.mentions, self.finder.reader.terms
        async with self.database.transaction(owner) as connection:
            read = await forgotten.stated_in(connection, owner, list(mentions.messages))
            stated = [one for one in read if _is_hidden(one, mentions)]
            # A fact that was put has no message, so the text must name it.
            stated += [
                one
                for one in await forgotten.put_with_value_in(connection, owner, text)
                if self.finder.reader.names_fact(text, one.slot.key, one.value)
            ]
            found = set()
            for slot, value in {(one.slot, one.value) for one in stated if not one.denies}:
                if any(t.core <= terms(value) or slot.key in t.keys for t in plan.topics):
                    latest = (await forgotten.stated_of(connection, owner, slot))[-1:]
                    if latest and plain(latest[0].value) == plain(value):
                        found.add(slot)
        return found

    async def _catch_up(self, connection: Connection, owner: Owner, plan: _Plan) -> None:
        """Since the plan was begun, a message may have been deleted or an answer finished."""
        mentions, echoes = plan.mentions, _echoes(plan.topics)
        held = await find_links(connection, owner, [m.id for m in mentions.messages.values()])
        for seq in mentions.messages.keys() - {x.seq for x in held.values() if not x.deleted}:
            del mentions.messages[seq], mentions.ranges[seq]
        for answer in await forgotten.read_answers_after(connection, owner, plan.through_seq):
            mentions.add(answer, echoes_in(self.finder.reader, answer, echoes))

    async def _carry_out(
        self, connection: Connection, owner: Owner, plan: _Plan
    ) -> tuple[ForgetResponse, int]:
        mentions = plan.mentions
        await self._catch_up(connection, owner, plan)
        response = await self._report(connection, owner, plan)
        await _hide(connection, owner, plan)
        values = sum([await facts.delete_fact(connection, owner, slot) for slot in plan.slots])
        stated = await forgotten.stated_in(connection, owner, list(mentions.messages))
        meant = [s for s in stated if _is_hidden(s, mentions) and self._is_meant(s, plan)]
        await forgotten.withdraw(connection, owner, meant)
        return response, values

    def _is_meant(self, stated: Stated, plan: _Plan) -> bool:
        """A clause can state two facts, and the other may be an allergy."""
        terms = self.finder.reader.terms(stated.value)
        return terms <= plan.asked or any(topic.core <= terms for topic in plan.topics)

    async def _report(self, connection: Connection, owner: Owner, plan: _Plan) -> ForgetResponse:
        """What the plan hides that isn't hidden yet."""
        mentions, hidden = plan.mentions, []
        before = await read_forgotten(connection, owner, list(mentions.messages))
        for seq, stored in sorted(mentions.messages.items()):
            text = blanked(stored.message.content, before.get(seq, ()))
            done = 0
            for start, finish in sorted(mentions.ranges[seq] - {TOOL_CALLS}):
                if has_words(part := text[max(start, done) : finish].strip()):
                    role, created_at = stored.message.role, stored.message.created_at
                    hidden.append(
                        HiddenText(
                            message_id=stored.id,
                            role=role,
                            text=part[:_LONGEST_LISTED],
                            created_at=created_at,
                        )
                    )
                done = max(done, finish)
        notes = await forgotten.latest_notes(connection, owner) if plan.topics else {}
        cores = [topic.core for topic in plan.topics]
        return ForgetResponse(
            hidden=hidden[:_MOST_LISTED],
            hidden_count=len(hidden),
            facts=[
                Fact(type=slot.type, agent=slot.agent, key=slot.key, value=value)
                for slot, value in sorted(plan.facts.items())
            ],
            still_in_notes=[
                a for a, text in notes.items() if self.finder.reader.echoes_in(text, cores)
            ],
        )


async def hide_echoes(
    connection: Connection,
    owner: Owner,
    reader: TopicReader,
    echoes: Sequence[Terms],
    ids: Sequence[str],
) -> None:
    """For an answer begun before something was forgotten, like the one that forgets it."""
    links = await find_links(connection, owner, ids)
    answers = await read_messages(connection, owner, [link.seq for link in links.values()])
    spans = [(one.seq, *span) for one in answers for span in echoes_in(reader, one, echoes)]
    await facts.forget_passages(connection, owner, spans)


async def withdraw_clauses(connection: Connection, owner: Owner, hidden: Mentions) -> None:
    """For restored messages. The profile skips a hidden sentence itself, but not a clause.

    Where a clause states several facts, the export's deletions say which of them were meant.
    """
    by_sentence: defaultdict[tuple[int, int, int], list[Stated]] = defaultdict(list)
    for one in await forgotten.stated_in(connection, owner, list(hidden.messages)):
        if _is_hidden(one, hidden):
            by_sentence[one.message_seq or 0, one.start, one.finish].append(one)
    for (seq, start, finish), stated in by_sentence.items():
        is_whole = any(a <= start and finish <= b for a, b in hidden.ranges[seq])
        if not is_whole and len({one.value for one in stated}) == 1:
            await forgotten.withdraw(connection, owner, stated)


async def _hide(connection: Connection, owner: Owner, plan: _Plan) -> None:
    spans = [(seq, *span) for seq, ranges in plan.mentions.ranges.items() for span in ranges]
    await facts.forget_passages(connection, owner, spans)
    if echoes := _echoes(plan.topics):
        await forgotten.tell_running_turns(connection, owner, echoes)


def _spare(stated: Stated, mentions: Mentions, value: str) -> None:
    """Where a clause states a second fact, such as another allergy, only `value` is hidden."""
    stored = mentions.messages[stated.message_seq or 0]
    ranges = mentions.ranges[stored.seq]
    # A partner's value adds the relation: "Ana (wife)".
    words = re.compile(re.escape(value.partition(" (")[0]), re.IGNORECASE)
    for start, finish in [(a, b) for a, b in ranges if a < stated.finish and stated.start < b]:
        ranges.remove((start, finish))
        ranges.update(one.span() for one in words.finditer(stored.message.content, start, finish))


def _echoes(topics: Sequence[Topic]) -> set[Terms]:
    return {echo for topic in topics for echo in (topic.core, *topic.echoes)}


def _is_hidden(stated: Stated, mentions: Mentions) -> bool:
    stored = mentions.messages[stated.message_seq or 0]
    hidden = mentions.ranges[stored.seq]
    return facts.is_forgotten(
        stated.value, (stated.start, stated.finish), stored.message.content, hidden
    )
