"""Stores what was read in messages, with those messages or by the jobs that catch up on it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from backstory.errors import Unavailable
from backstory_memory.jobs.job import Job
from backstory_memory.statements.brief import EVERYWHERE, is_of_a_project
from backstory_memory.statements.claims import lasts_for
from backstory_memory.statements.hiding import hide_replayed
from backstory_memory.statements.reader import Reader
from backstory_memory.statements.rules import FACT_KINDS
from backstory_memory.statements.voice import in_own_voice, is_users_name
from backstory_memory.storage import readings
from backstory_memory.storage import statement_writes as writes
from backstory_memory.storage.database import Connection
from backstory_memory.storage.drafts import Draft
from backstory_memory.storage.forgotten import add_marks, read_marks
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage, read_messages
from backstory_memory.storage.owners import DEFAULT_AGENT, Owner
from backstory_memory.storage.statement_reads import read_of_messages, read_unembedded
from backstory_memory.storage.statements import Statement
from backstory_memory.text import Language

# A migration queues the first for each history that an earlier format stored.
REREAD_JOB, LABEL_JOB = "profile", "labels"
_BATCH, _OUTAGE_SECONDS = 200, 5
SURELY_NEWS = 0.8
# A quotation with no label as likely as this is not kept, unless a brief has use for it.
_WORTH_KEEPING = 0.25


async def store_statements(
    connection: Connection,
    owner: Owner,
    placed: Sequence[tuple[StoredMessage, Draft]],
    language: Language,
) -> list[Statement]:
    """Call it in the transaction that stores the messages, so that the next context has them."""
    read = [(stored, draft.statements) for stored, draft in placed if draft.statements]
    added: list[Statement] = []
    if read:
        asked = [stored for stored, _ in read if stored.message.role == "user"]
        own = await in_own_voice(connection, owner, asked)
        agents = await readings.read_agents(connection, owner, {m.thread_no for m, _ in read})
        for stored, statements in read:
            agent = agents[stored.thread_no]
            # An assistant is quoted only on the work of a project.
            if stored.seq in own or (stored.message.role != "user" and agent != DEFAULT_AGENT):
                added += filter(_is_kept, (_placed(one, stored, agent) for one in statements))
            elif stored.message.role == "user" and not is_users_name(owner, stored.message.name):
                news = (
                    one for one in statements if not one.key and one.chance("change") >= SURELY_NEWS
                )
                labels = {"another": 1.0}
                added += [_placed(replace(one, labels=labels), stored, agent) for one in news]
        await add_with_labels(connection, owner, added)
    await hide_replayed(connection, owner, placed, language)
    return added


async def add_with_labels(
    connection: Connection, owner: Owner, statements: Sequence[Statement]
) -> None:
    if statements:
        await writes.add_statements(connection, owner, statements)
    if not all(one.model for one in statements):
        await enqueue(connection, owner, LABEL_JOB)


async def copy_statements(connection: Connection, owner: Owner, copies: dict[int, int]) -> None:
    """Gives the copies of messages, by seq, what their originals state and what is forgotten."""
    stated = await read_of_messages(connection, owner, copies)
    for one in stated:
        one.message_seq, one.access_count = copies[one.message_seq or 0], 0
    await add_with_labels(connection, owner, stated)
    marks = await read_marks(connection, owner, "message_seq", list(copies))
    await add_marks(connection, owner, [mark._replace(seq=copies[mark.seq]) for mark in marks])


async def list_as_facts(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    stated = await read_of_messages(connection, owner, seqs)
    if unlisted := [one for one in stated if one.kind in FACT_KINDS and not one.is_fact]:
        await writes.change_statements(connection, owner, unlisted, is_fact=True)


def _is_kept(said: Statement) -> bool:
    if said.key or not said.model or said.role != "user":
        return True
    return max(said.labels.values(), default=0) >= _WORTH_KEEPING or is_of_a_project(said)


def _placed(said: Statement, stored: StoredMessage, agent: str) -> Statement:
    said.message_seq, said.stated_at, said.said_in = stored.seq, stored.created_at, agent
    is_for_a_time = (
        said.kind == "instruction" or max(map(said.chance, ("passing", "instruction"))) >= 0.5
    )
    if is_for_a_time and said.chance("safety") < 0.5 and (period := lasts_for(said.words)):
        with suppress(OverflowError):
            said.until = said.stated_at + period
    if said.kind == "instruction" and EVERYWHERE.search(said.words):
        said.type = "preference"
    elif said.kind == "instruction" and agent != DEFAULT_AGENT:
        said.type = "project"
    return said


@dataclass(frozen=True)
class CatchUp:
    reader: Reader

    async def reread(self, job: Job) -> None:
        """Newest first, so that a profile that is still incomplete lacks no later words."""
        owner, through = job.owner, int(job.payload["through_seq"])
        seqs = list(range(max(through - _BATCH, 0) + 1, through + 1))
        async with job.database.transaction(owner) as connection:
            messages = await read_messages(connection, owner, seqs)
        placed = [
            (one, Draft(one.id, one.message, b"", Counter(), one.reference_summary))
            for one in messages
        ]
        await self.reader.read([draft for _, draft in placed])
        async with job.transaction() as connection:
            present = {one.id for one in await read_messages(connection, owner, seqs)}
            placed = [pair for pair in placed if pair[0].id in present]
            added = {
                one.number
                for one in await store_statements(connection, owner, placed, self.reader.language)
            }
            # Today's rules no longer read these, such as a stay that was taken for a home.
            dropped = [
                one
                for one in await read_of_messages(connection, owner, seqs)
                if one.origin == "rule" and one.number not in added and self.reader.is_on
                if not (one.pinned or one.spared or one.hidden_by)
            ]
            await writes.remove_statements(connection, owner, dropped)
            await list_as_facts(
                connection, owner, await readings.asked_about(connection, owner, seqs)
            )
            if before := seqs[0] - 1:
                await enqueue(connection, owner, REREAD_JOB, str(before), {"through_seq": before})
            await enqueue(connection, owner, LABEL_JOB)

    async def label(self, job: Job) -> None:
        """For what a write had no time to embed, and for everything after a change of embedder."""
        owner = job.owner
        async with job.database.transaction(owner) as connection:
            waiting = await read_unembedded(connection, owner, self.reader.embedder.name, _BATCH)
        if waiting:
            for one in waiting:
                one.vector = None
            try:
                await self.reader.embed(waiting, in_background=True)
            except Unavailable:
                await job.put_off(_OUTAGE_SECONDS)
                return
            async with job.transaction() as connection:
                await writes.save_vectors(connection, owner, waiting)
                await enqueue(connection, owner, LABEL_JOB)
