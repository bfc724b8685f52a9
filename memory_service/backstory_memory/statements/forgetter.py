"""Forgets exactly what is named, and undoes that. Only deleting destroys."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from backstory.errors import NotFound
from backstory.v1.facts_pb2 import Fact, ForgetResponse, HiddenText
from backstory_memory.statements.claims import read_claims
from backstory_memory.statements.facts import with_corrected
from backstory_memory.statements.hiding import (
    Hiding,
    beside_body,
    echoes_of,
    value_digest,
    value_ranges,
)
from backstory_memory.statements.intake import add_with_labels
from backstory_memory.statements.mentions import MentionFinder, listed
from backstory_memory.statements.reader import describe
from backstory_memory.statements.sameness import digest_of, form_of, telling_terms
from backstory_memory.storage import forgotten, mentions
from backstory_memory.storage.calls import TOOL_CALLS
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.forgotten import read_forgotten
from backstory_memory.storage.messages import find_message, read_messages
from backstory_memory.storage.owners import Owner, count_withdrawal
from backstory_memory.storage.statement_reads import read_keyed, read_of_messages
from backstory_memory.storage.statement_writes import change_statements
from backstory_memory.storage.statements import Slot, Statement, histories, plain
from backstory_memory.storage.threads import find_links
from backstory_memory.storage.writer import Writer
from backstory_memory.text.hiding import blanked, clauses, has_words

# These bound a reply, and the work that one request can ask for.
_MOST_LISTED, _MOST_CLAUSES = 1000, 20


@dataclass(frozen=True)
class Forgetter:
    database: Database
    writer: Writer
    finder: MentionFinder

    async def plan(self, owner: Owner, named: Sequence[HiddenText]) -> Hiding:
        """Each is a text, a message, or some words of a message."""
        hiding, keyed = await self._begin(owner)
        for one in named:
            text, speakers = one.text, list[str]()
            if one.message_id:
                text, speakers = await self._add_message(owner, hiding, one.message_id, text)
            for start, finish in list(clauses(text))[:_MOST_CLAUSES]:
                await self.finder.add_repeats(owner, text[start:finish], speakers, hiding)
                await self._add_values(
                    owner, hiding, self._stated_by(text[start:finish], keyed), keyed
                )
            puts = [s for s in keyed if not s.message_seq and form_of(describe(s)) == form_of(text)]
            await self._add_values(owner, hiding, puts, keyed)
        await self.finder.add_echoes(owner, hiding)
        return hiding

    async def plan_facts(self, owner: Owner, slots: Collection[Slot]) -> tuple[Hiding, int]:
        """To forget them with their histories. Also returns how many values they have had."""
        hiding, keyed = await self._begin(owner)
        slots = with_corrected(slots, keyed)
        stated = [one for one in keyed if one.slot in slots and not one.is_hidden]
        history = [run for own in histories(stated).values() for run in own]
        # "I like tea" denies that tea is disliked, and isn't forgotten with that dislike.
        stated = [s for s in stated if not s.denies or any(run.ended_by is s for run in history)]
        await self._add_values(owner, hiding, stated, keyed)
        hiding.digests.update(slot.digest for slot in slots)
        await self.finder.add_echoes(owner, hiding)
        return hiding, len(history)

    async def plan_correction(self, owner: Owner, slots: Collection[Slot], value: str) -> Hiding:
        """To hide the user's own statements of one value. The facts' histories keep it."""
        hiding, keyed = await self._begin(owner)
        stated = [s for s in keyed if s.slot in slots and plain(s.value) == plain(value)]
        await self._add_values(owner, hiding, [s for s in stated if s.message_seq], keyed)
        return hiding

    async def carry_out(self, owner: Owner, hiding: Hiding, *, dry_run: bool) -> ForgetResponse:
        if dry_run:
            async with self.database.transaction(owner) as connection:
                await _add_covered(connection, owner, hiding)
                return await self.report(connection, owner, hiding)
        return await self.writer.write(owner, lambda held: self.hide(held, owner, hiding))

    async def hide(
        self, connection: Connection, owner: Owner, hiding: Hiding, *, corrects: bool = False
    ) -> ForgetResponse:
        # Since it was worked out, a message may have been deleted or an answer finished.
        held = await find_links(connection, owner, [m.id for m in hiding.messages.values()])
        for seq in hiding.messages.keys() - {x.seq for x in held.values() if not x.deleted}:
            del hiding.messages[seq], hiding.ranges[seq]
        for answer in await mentions.read_answers_after(connection, owner, hiding.through_seq):
            hiding.add(answer, echoes_of(answer, hiding.terms, self.finder.reader.language))
        if corrects:
            await change_statements(connection, owner, hiding.statements.values(), spared=True)
            hiding.statements = {}
        else:
            await _add_covered(connection, owner, hiding)
        response, now = await self.report(connection, owner, hiding), datetime.now(UTC)
        forget_id = forgotten.id_at(now)
        if hiding.ranges or hiding.statements or (hiding.digests and hiding.through_seq):
            await _add_quotations(connection, owner, hiding)
            await forgotten.add_marks(connection, owner, hiding.marks(forget_id))
            statements = hiding.statements.values()
            await change_statements(connection, owner, statements, hidden_by=forget_id)
            await forgotten.add_digests(connection, owner, [(d, now) for d in _digests(hiding)])
            await forgotten.tell_running_turns(connection, owner, forget_id, hiding.terms)
            await count_withdrawal(connection, owner)
            response.forget_id = str(forget_id) if response.hidden_count or statements else ""
        return response

    async def unforget(
        self, connection: Connection, owner: Owner, forget_id: int
    ) -> ForgetResponse:
        (response,) = await read_forgettings(connection, owner, [forget_id])
        hidden = [one for one in await read_keyed(connection, owner) if one.hidden_by == forget_id]
        if not (response.hidden_count or hidden):
            raise NotFound(
                "FORGETTING_NOT_FOUND",
                "nothing of this user's is hidden under that forget_id; see ListForgettings",
            )
        await change_statements(connection, owner, hidden, hidden_by=None)
        await forgotten.undo_marks(connection, owner, forget_id)
        return response

    async def report(self, connection: Connection, owner: Owner, hiding: Hiding) -> ForgetResponse:
        """What it hides that isn't hidden yet."""
        before = await read_forgotten(connection, owner, list(hiding.messages))
        response = _listing(hiding, before)
        keyed = await read_keyed(connection, owner) if hiding.statements else []
        for slot, history in sorted(histories(keyed).items()):
            if all(one.number in hiding.statements for one in history[-1].statements):
                response.facts.append(_named(slot, history[-1].statements[-1]))
        language = self.finder.reader.language
        terms = hiding.terms.union(
            *(language.terms(s.bare_value) for s in hiding.statements.values())
        )
        notes = await mentions.latest_notes(connection, owner) if terms else {}
        response.still_in_notes.extend(
            a for a, t in notes.items() if terms & set(language.terms(t))
        )
        return response

    async def _begin(self, owner: Owner) -> tuple[Hiding, list[Statement]]:
        async with self.database.transaction(owner) as connection:
            return Hiding(await mentions.last_seq(connection, owner)), await read_keyed(
                connection, owner
            )

    def _stated_by(self, clause: str, keyed: Sequence[Statement]) -> list[Statement]:
        """The statements of the one value that a clause gives, if it says nothing else."""
        claims = [one for one in read_claims(clause) if not one.denies]
        if len(claims) != 1 or (at := clause.lower().rfind(claims[0].bare_value.lower())) < 0:
            return []
        (claim,), language = claims, self.finder.reader.language
        if telling_terms(clause[at + len(claim.bare_value) :], language):
            return []
        said = claim.key, plain(claim.value), False
        return [one for one in keyed if (one.key, plain(one.value), one.denies) == said]

    async def _add_values(
        self, owner: Owner, hiding: Hiding, stated: Sequence[Statement], keyed: Sequence[Statement]
    ) -> None:
        slots = [one.slot for one in stated if not one.message_seq]
        corrected = set(with_corrected(slots, keyed)) - set(slots)
        stated = [*stated, *(one for one in keyed if one.slot in corrected)]
        stated = [one for one in stated if not one.is_hidden]
        async with self.database.transaction(owner) as connection:
            seqs = [one.message_seq for one in stated if one.message_seq]
            messages = {one.seq: one for one in await read_messages(connection, owner, seqs)}
        language = self.finder.reader.language
        for one in stated:
            hiding.statements[one.number] = one
            if stored := messages.get(one.message_seq or 0):
                beside = [other for other in keyed if other.message_seq == stored.seq]
                hiding.add(stored, value_ranges(stored.message.content, one, beside, language))

    async def _add_message(
        self, owner: Owner, hiding: Hiding, message_id: str, text: str
    ) -> tuple[str, list[str]]:
        """Hides the clauses of a message that `text` names, or all. Returns them, and who spoke."""
        async with self.database.transaction(owner) as connection:
            stored = await find_message(connection, owner, message_id)
        if stored is None or stored.deleted:
            raise NotFound(
                "MESSAGE_NOT_FOUND", "this user has no message with that id; search again"
            )
        content, terms = stored.message.content, self.finder.reader.language.terms
        if not text:
            spans = [(0, len(content))]
        elif (start := content.find(text)) >= 0:
            spans = [(a, b) for a, b in clauses(content) if a < start + len(text) and start < b]
        else:
            wanted = set(terms(text))
            spans = [
                r for r in clauses(content) if wanted and wanted <= set(terms(content[slice(*r)]))
            ]
        if not spans:
            raise NotFound(
                "TEXT_NOT_FOUND", "that message doesn't say this text; quote it, or give only one"
            )
        hiding.add(stored, spans + [TOOL_CALLS] * bool(not text and beside_body(stored)))
        # Only what the user said has repeats and echoes.
        is_said = stored.message.role == "user" and stored.reference_summary is None
        said = "\n".join(content[a:b] for a, b in spans if is_said)
        return said, [stored.message.name] if stored.message.name else []


async def read_forgettings(
    connection: Connection, owner: Owner, ids: Sequence[int]
) -> list[ForgetResponse]:
    marks = await forgotten.read_marks(connection, owner, "forget_id", ids)
    read = await read_messages(connection, owner, list({mark.seq for mark in marks}))
    messages, hidings = {one.seq: one for one in read}, {one: Hiding() for one in ids}
    for mark in marks:
        if mark.seq in messages:
            hidings[mark.forget_id].add(messages[mark.seq], [(mark.start, mark.finish)])
    responses = {forget_id: _listing(hiding, {}) for forget_id, hiding in hidings.items()}
    keyed = await read_keyed(connection, owner)
    for forget_id, response in responses.items():
        last = {one.slot: one for one in keyed if one.hidden_by == forget_id and not one.denies}
        response.facts.extend(_named(*pair) for pair in sorted(last.items()))
        response.forget_id = str(forget_id)
    return list(responses.values())


def _listing(hiding: Hiding, before: dict[int, list[tuple[int, int]]]) -> ForgetResponse:
    hidden = []
    for seq, stored in sorted(hiding.messages.items()):
        text, done = blanked(stored.message.content, before.get(seq, ())), 0
        for start, finish in sorted(hiding.ranges[seq] - {TOOL_CALLS}, key=lambda r: (r[0], -r[1])):
            if has_words(part := text[max(start, done) : finish]):
                hidden.append(listed(stored, part))
            done = max(done, finish)
    return ForgetResponse(hidden=hidden[:_MOST_LISTED], hidden_count=len(hidden))


def _named(slot: Slot, said: Statement) -> Fact:
    return Fact(type=slot.type, agent=slot.agent, key=slot.key, value=said.value)


def _digests(hiding: Hiding) -> set[bytes]:
    digests = hiding.digests | {value_digest(one) for one in hiding.statements.values()}
    for seq, stored in hiding.messages.items():
        text = stored.message.content
        for start, finish in clauses(text) if stored.message.role == "user" else ():
            if any(a < finish and start < b for a, b in hiding.ranges[seq]):
                digests.add(digest_of(form_of(text[start:finish])))
    return digests - {digest_of(())}


async def _add_covered(connection: Connection, owner: Owner, hiding: Hiding) -> None:
    """The facts whose value the hidden words take with them. A sentence's other facts stay."""
    for one in await read_of_messages(connection, owner, list(hiding.messages)):
        if one.key and not one.is_hidden:
            ranges = hiding.ranges[seq := one.message_seq or 0]
            rest = blanked(hiding.messages[seq].message.content, ranges)[one.start : one.finish]
            if rest != one.words and plain(one.bare_value) not in plain(rest):
                hiding.statements[one.number] = one


async def _add_quotations(connection: Connection, owner: Owner, hiding: Hiding) -> None:
    """The record then knows what was withdrawn, and a context can say so where notes repeat it."""
    quotations = [
        Statement(start=a, finish=b, stated_at=m.created_at, message_seq=seq, words=words)
        for seq, m in hiding.messages.items()
        for a, b in hiding.ranges[seq]
        if m.message.role == "user" and 0 < len(words := m.message.content[a:b]) < 500
    ]
    held = await read_of_messages(connection, owner, list(hiding.messages))
    new = [
        q
        for q in quotations
        if not any(s.message_seq == q.message_seq and s.overlaps(q) for s in held)
    ]
    await add_with_labels(connection, owner, new[:_MOST_CLAUSES])
