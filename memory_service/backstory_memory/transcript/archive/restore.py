"""Restores the records of an export, a batch in each transaction, skipping what is there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC

from backstory.v1 import archive_pb2 as pb
from backstory_memory.statements.intake import add_with_labels
from backstory_memory.statements.reading.queue import READING_JOB
from backstory_memory.storage import notes, threads
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.drafts import Draft, place_after
from backstory_memory.storage.forgotten import Mark, add_digests, add_marks
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.messages import (
    StoredMessage,
    find_by_source,
    read_messages,
    reserve_seqs,
)
from backstory_memory.storage.owners import Owner, keep_time_zone, read_time_zone
from backstory_memory.storage.passages import add_access_counts
from backstory_memory.storage.readings import set_readings
from backstory_memory.storage.removal import emptied_threads, remove_placeholders, remove_thread
from backstory_memory.storage.statement_reads import read_of_messages, without_held_puts
from backstory_memory.storage.statement_writes import change_statements, count_facts
from backstory_memory.storage.statements import AS_EXPORTED, Statement
from backstory_memory.storage.summaries import Summary, read_summary, write_summary
from backstory_memory.storage.threads import Link, find_links, read_link
from backstory_memory.storage.writer import Writer
from backstory_memory.text.sealing import seal_imported
from backstory_memory.transcript.appender import Appender
from backstory_memory.transcript.archive.checks import check_record
from backstory_memory.transcript.archive.lines import at_line, damaged
from backstory_memory.transcript.replays import were_deleted

Numbered = tuple[int, pb.ExportRecord]


@dataclass(frozen=True)
class Restorer:
    database: Database
    writer: Writer
    appender: Appender
    owner: Owner
    restore_deleted: bool
    # The counts of the batches so far.
    restored: Counter[str] = field(default_factory=Counter)

    async def restore(self, records: Sequence[Numbered]) -> None:
        for number, record in records:
            with at_line(number):
                seal_imported(sealing_key(self.owner), record)
                check_record(record)
        drafts = await self._draft([(n, r) for n, r in records if r.HasField("message")])

        async def write(connection: Connection) -> Counter[str]:
            facts_before = await count_facts(connection, self.owner)
            zones = [record.time_zone for _, record in records if record.time_zone]
            if zones and not await read_time_zone(connection, self.owner):
                await keep_time_zone(connection, self.owner, zones[-1])
            added = await self._add_messages(connection, records, drafts)
            present = sum(_is_undeleted_message(record) for _, record in records) - added
            counts = Counter(messages=added, already_present=present)
            is_fresh = not (present or self.restored["already_present"])
            for _, record in records:
                if record.HasField("thread"):
                    await self._finish_thread(connection, record.thread, is_fresh)
                elif record.HasField("notes"):
                    counts["notes"] += await self._add_notes(connection, record.notes)
            await self._add_facts(connection, records)
            counts["facts"] = max(await count_facts(connection, self.owner) - facts_before, 0)
            return counts

        self.restored.update(await self.writer.write(self.owner, write, creates_owner=True))

    async def _draft(self, records: Sequence[Numbered]) -> dict[str, Draft]:
        """Embeds the messages that the user lacks, before any lock is taken."""
        async with self.database.transaction(self.owner) as connection:
            held = await find_links(
                connection, self.owner, [record.message.message.id for _, record in records]
            )
        drafts = {}
        for number, record in records:
            message = record.message.message
            link, deleted_hash = held.get(message.id), record.message.deleted_hash
            if link is None or (link.deleted and self.restore_deleted and not deleted_hash):
                with at_line(number):
                    (draft,) = await self.appender.draft(self.owner, [message], None)
                draft.id, draft.is_restored = message.id, self.restore_deleted
                if deleted_hash:
                    draft = replace(draft, text_hash=deleted_hash).as_deleted(self.owner)
                drafts[message.id] = draft
        await self.appender.index(list(drafts.values()))
        return drafts

    async def _add_messages(
        self, connection: Connection, records: Sequence[Numbered], drafts: dict[str, Draft]
    ) -> int:
        owner = self.owner
        wanted = [(n, r.message) for n, r in records if r.message.message.id in drafts]
        ids = {key for _, e in wanted for key in (e.message.id, e.message.parent_id)}
        held: dict[str, Link | StoredMessage] = {**await find_links(connection, owner, ids)}
        if not self.restore_deleted:
            for key in await were_deleted(connection, owner, list(drafts.values())):
                drafts[key] = drafts[key].as_deleted(owner)
        opened: dict[tuple[str, str], tuple[int, int | None]] = {}
        added: list[tuple[StoredMessage, pb.ExportedMessage]] = []
        sources: set[tuple[int, str]] = set()
        seqs = iter(await reserve_seqs(connection, owner, len(wanted)) if wanted else ())
        for number, exported in wanted:
            message, draft = exported.message, drafts[exported.message.id]
            if link := held.get(message.id):
                if link.deleted and self.restore_deleted:
                    await remove_placeholders(connection, owner, [link.seq])
                    before = await read_link(connection, owner, link.parent_seq)
                    stored = place_after(before, link.seq, link.thread_no, draft)
                    added.append((replace(stored, active=link.active), exported))
                continue
            name = exported.agent, exported.thread_id or threads.CONTENT_THREAD_PREFIX + message.id
            if name not in opened:
                thread = await threads.find_thread(connection, owner, *name)
                thread = thread or await threads.create_thread(connection, owner, *name)
                opened[name] = thread.thread_no, thread.head.seq if thread.head else None
            (thread_no, head_seq), parent = opened[name], held.get(message.parent_id)
            if message.parent_id and (parent is None or parent.thread_no != thread_no):
                with at_line(number):
                    raise damaged("its parent is not an earlier message of its thread")
            # A thread holds a source id once.
            if message.source_id and (
                (thread_no, message.source_id) in sources
                or await find_by_source(connection, owner, thread_no, [message.source_id])
            ):
                draft.message.ClearField("source_id")
            sources.add((thread_no, message.source_id))
            # A thread that has gone another way meanwhile keeps it; the export's becomes a branch.
            active = not exported.abandoned and head_seq == (parent.seq if parent else None)
            stored = place_after(parent, next(seqs), thread_no, draft)
            stored = replace(stored, active=active, kept=exported.kept and not active)
            held[message.id] = stored
            added.append((stored, exported))
            if active:
                opened[name] = thread_no, stored.seq
        if added:
            await self._store(connection, added, drafts)
            for thread_no, head_seq in opened.values():
                await threads.set_head(connection, owner, thread_no, head_seq)
        return sum(not stored.deleted for stored, _ in added)

    async def _store(
        self,
        connection: Connection,
        added: Sequence[tuple[StoredMessage, pb.ExportedMessage]],
        drafts: dict[str, Draft],
    ) -> None:
        owner = self.owner
        await self.appender.store(connection, owner, [(s, drafts[s.id]) for s, _ in added])
        added = [one for one in added if not one[0].deleted]
        if times := {s.id: e.access_count for s, e in added if e.access_count}:
            await add_access_counts(connection, owner, times)
        marks = [Mark(s.seq, r.start, r.finish, r.forget_id) for s, e in added for r in e.forgotten]
        await add_marks(connection, owner, marks)
        for reading in {exported.reading for _, exported in added} - {pb.FACT_READING_UNSPECIFIED}:
            seqs = [stored.seq for stored, exported in added if exported.reading == reading]
            waits = reading == pb.FACT_READING_WAITING
            by_model = reading == pb.FACT_READING_BY_MODEL
            await set_readings(connection, owner, seqs, waits=waits, by_model=by_model)
            if waits:
                await enqueue(connection, owner, READING_JOB)

    async def _finish_thread(
        self, connection: Connection, exported: pb.ExportedThread, is_fresh: bool
    ) -> None:
        owner, ids = self.owner, (exported.head_message_id, exported.summary_through_id)
        held = await find_links(connection, owner, ids)
        if head := held.get(exported.head_message_id):
            if await emptied_threads(connection, owner, [head.thread_no]) and not is_fresh:
                await remove_thread(connection, owner, head.thread_no)
                return
            updated_at = exported.updated_at.ToDatetime(UTC)
            await threads.backdate_thread(connection, owner, head, updated_at)
        through = held.get(exported.summary_through_id)
        # An old summary may quote what has been forgotten since it was exported.
        if through and through.active and is_fresh:
            current = await read_summary(connection, owner, through.thread_no)
            if current.through_depth < through.depth:
                summary = Summary(through.depth, exported.summary)
                await write_summary(connection, owner, through.thread_no, summary)

    async def _add_notes(self, connection: Connection, exported: pb.ExportedNotes) -> bool:
        """Notes that the user has already are left as they are."""
        if (await notes.read_latest(connection, self.owner, exported.agent)).version:
            return False
        for version in exported.versions:
            await notes.add_version(connection, self.owner, exported.agent, version)
        return True

    async def _add_facts(self, connection: Connection, records: Sequence[Numbered]) -> None:
        owner = self.owner
        exported = [(n, r.statement) for n, r in records if r.HasField("statement")]
        held = await find_links(connection, owner, {said.message_id for _, said in exported})
        seqs = [link.seq for link in held.values()]
        messages = {one.id: one for one in await read_messages(connection, owner, seqs)}
        statements = []
        for number, said in exported:
            if said.message_id and said.message_id not in held:
                with at_line(number):
                    raise damaged("its message is not in the export")
            if not (said.message_id and held[said.message_id].deleted):
                statements.append(_statement(said, messages.get(said.message_id)))
        statements = await without_held_puts(connection, owner, statements)
        await add_with_labels(connection, owner, statements)
        if not self.restored["already_present"]:
            # An export holds nothing hidden, so these are values whose words a correction hid.
            numbers = {one.number for one in statements if one.key}
            stated = await read_of_messages(connection, owner, seqs)
            spared = [s for s in stated if s.is_hidden and not s.hidden_by and s.number in numbers]
            await change_statements(connection, owner, spared, spared=True)
        deletions = [r.deleted_fact for _, r in records if r.HasField("deleted_fact")]
        await add_digests(
            connection, owner, [(d.digest, d.deleted_at.ToDatetime(UTC)) for d in deletions]
        )


def _is_undeleted_message(record: pb.ExportRecord) -> bool:
    return record.HasField("message") and not record.message.deleted_hash


def _statement(said: pb.ExportedStatement, source: StoredMessage | None) -> Statement:
    start, finish = said.characters.start, said.characters.finish
    return Statement(
        start=start,
        finish=finish,
        stated_at=said.stated_at.ToDatetime(UTC),
        said_in=said.agent,
        message_seq=source.seq if source else None,
        words=source.message.content[start:finish] if source else "",
        labels=dict(said.labels),
        until=said.until.ToDatetime(UTC) if said.HasField("until") else None,
        ends=list(said.ends),
        requests=list(said.requests),
        is_fact=bool(said.key),
        **{name: getattr(said, name) for name in AS_EXPORTED},
    )
