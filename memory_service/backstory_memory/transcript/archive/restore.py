"""Restores the records of an export, a batch in each transaction, skipping what is there."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from typing import cast

from backstory.v1 import archive_pb2 as pb
from backstory.v1.lifecycle_pb2 import ImportUserResponse
from backstory_memory.statements.extraction import RULES_JOB
from backstory_memory.statements.forgetter import withdraw_clauses
from backstory_memory.statements.mentions import Mentions
from backstory_memory.storage import facts, notes, restoring, threads
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.drafts import Draft, place_after
from backstory_memory.storage.expiry import emptied_threads
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.messages import StoredMessage, find_by_source, reserve_seqs
from backstory_memory.storage.owners import Owner, keep_time_zone, read_time_zone
from backstory_memory.storage.passages import add_access_counts
from backstory_memory.storage.removal import remove_placeholders, remove_thread
from backstory_memory.storage.statements import Claim, Origin, Statement
from backstory_memory.storage.summaries import Summary, read_summary, write_summary
from backstory_memory.storage.threads import Link, find_links, read_link
from backstory_memory.storage.writer import Writer
from backstory_memory.text.sealing import seal_imported
from backstory_memory.transcript.appender import Appender
from backstory_memory.transcript.archive.checks import check_record
from backstory_memory.transcript.archive.lines import at_line, damaged
from backstory_memory.transcript.replays import were_deleted

Numbered = tuple[int, pb.ExportRecord]


class Restorer:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        appender: Appender,
        owner: Owner,
        restore_deleted: bool,
    ) -> None:
        self.restored = ImportUserResponse()
        self._database = database
        self._writer = writer
        self._appender = appender
        self._owner = owner
        self._restore_deleted = restore_deleted

    async def restore(self, records: Sequence[Numbered]) -> None:
        for number, record in records:
            with at_line(number):
                seal_imported(sealing_key(self._owner), record)
                check_record(record)
        drafts = await self._draft([(n, r) for n, r in records if r.HasField("message")])

        async def write(connection: Connection) -> ImportUserResponse:
            facts_before = await facts.count_facts(connection, self._owner)
            zones = [record.time_zone for _, record in records if record.time_zone]
            if zones and not await read_time_zone(connection, self._owner):
                await keep_time_zone(connection, self._owner, zones[-1])
            added = await self._add_messages(connection, records, drafts)
            present = sum(_counts(record) for _, record in records) - added
            counts = ImportUserResponse(messages=added, already_present=present)
            is_fresh = not (present or self.restored.already_present)
            for _, record in records:
                if record.HasField("thread"):
                    await self._finish_thread(connection, record.thread, is_fresh)
                elif record.HasField("notes"):
                    counts.notes += await self._add_notes(connection, record.notes)
            await self._add_facts(connection, records)
            counts.facts = max(await facts.count_facts(connection, self._owner) - facts_before, 0)
            return counts

        counts = await self._writer.write(self._owner, write, creates_owner=True)
        for field, count in counts.ListFields():
            setattr(self.restored, field.name, getattr(self.restored, field.name) + count)

    async def _draft(self, records: Sequence[Numbered]) -> dict[str, Draft]:
        """Embeds the messages that the user lacks, before any lock is taken."""
        async with self._database.transaction(self._owner) as connection:
            held = await find_links(
                connection, self._owner, [record.message.message.id for _, record in records]
            )
        drafts = {}
        for number, record in records:
            message = record.message.message
            link, deleted_hash = held.get(message.id), record.message.deleted_hash
            if link is None or (link.deleted and self._restore_deleted and not deleted_hash):
                with at_line(number):
                    draft = replace(
                        await self._appender.redraft(self._owner, message), id=message.id
                    )
                if deleted_hash:
                    draft = replace(draft, text_hash=deleted_hash).as_deleted(self._owner)
                drafts[message.id] = draft
        await self._appender.index(list(drafts.values()))
        return drafts

    async def _add_messages(
        self, connection: Connection, records: Sequence[Numbered], drafts: dict[str, Draft]
    ) -> int:
        owner = self._owner
        wanted = [(n, r.message) for n, r in records if r.message.message.id in drafts]
        ids = {key for _, e in wanted for key in (e.message.id, e.message.parent_id)}
        held: dict[str, Link | StoredMessage] = {**await find_links(connection, owner, ids)}
        if not self._restore_deleted:
            for key in await were_deleted(connection, owner, list(drafts.values())):
                drafts[key] = drafts[key].as_deleted(owner)
        opened: dict[tuple[str, str], tuple[int, int | None]] = {}
        added: list[tuple[StoredMessage, pb.ExportedMessage]] = []
        sources: set[tuple[int, str]] = set()
        seqs = iter(await reserve_seqs(connection, owner, len(wanted)) if wanted else ())
        for number, exported in wanted:
            message, draft = exported.message, drafts[exported.message.id]
            if link := held.get(message.id):
                if link.deleted and self._restore_deleted:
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
        owner = self._owner
        await self._appender.store(connection, owner, [(s, drafts[s.id]) for s, _ in added])
        added = [one for one in added if not one[0].deleted]
        if times := {s.id: e.access_count for s, e in added if e.access_count}:
            await add_access_counts(connection, owner, times)
        forgotten = [(s.seq, span.start, span.finish) for s, e in added for span in e.forgotten]
        await facts.forget_passages(connection, owner, forgotten)
        hidden = Mentions()
        for stored, exported in added:
            hidden.add(stored, [(span.start, span.finish) for span in exported.forgotten])
        await withdraw_clauses(connection, owner, hidden)
        await restoring.add_readings(connection, owner, {s.seq: e.reading for s, e in added})
        if any(exported.reading == pb.FACT_READING_WAITING for _, exported in added):
            await enqueue(connection, owner, RULES_JOB)

    async def _finish_thread(
        self, connection: Connection, exported: pb.ExportedThread, is_fresh: bool
    ) -> None:
        owner, ids = self._owner, (exported.head_message_id, exported.summary_through_id)
        held = await find_links(connection, owner, ids)
        if head := held.get(exported.head_message_id):
            if await emptied_threads(connection, owner, [head.thread_no]) and not is_fresh:
                await remove_thread(connection, owner, head.thread_no)
                return
            updated_at = exported.updated_at.ToDatetime(UTC)
            await restoring.backdate_thread(connection, owner, head, updated_at)
        through = held.get(exported.summary_through_id)
        # An old summary may quote what has been forgotten since it was exported.
        if through and through.active and is_fresh:
            current = await read_summary(connection, owner, through.thread_no)
            if current.through_depth < through.depth:
                summary = Summary(through.depth, exported.summary)
                await write_summary(connection, owner, through.thread_no, summary)

    async def _add_notes(self, connection: Connection, exported: pb.ExportedNotes) -> bool:
        """Notes that the user has already are left as they are."""
        if (await notes.read_latest(connection, self._owner, exported.agent)).version:
            return False
        for version in exported.versions:
            await notes.add_version(
                connection,
                self._owner,
                exported.agent,
                version.version,
                version.content,
                version.updated_at.ToDatetime(UTC),
            )
        return True

    async def _add_facts(self, connection: Connection, records: Sequence[Numbered]) -> None:
        owner = self._owner
        exported = [(n, r.statement) for n, r in records if r.HasField("statement")]
        held = await find_links(connection, owner, {said.message_id for _, said in exported})
        statements = []
        for number, said in exported:
            source = held.get(said.message_id)
            if said.message_id and source is None:
                with at_line(number):
                    raise damaged("its message is not in the export")
            if not (source and source.deleted):
                statements.append(_statement(said, source))
        statements = await restoring.without_held_puts(connection, owner, statements)
        await facts.add_extracted(connection, owner, statements, restored=True)
        deletions = [r.deleted_fact for _, r in records if r.HasField("deleted_fact")]
        await restoring.add_deletions(connection, owner, deletions)


def _counts(record: pb.ExportRecord) -> bool:
    return record.HasField("message") and not record.message.deleted_hash


def _statement(said: pb.ExportedStatement, source: Link | None) -> Statement:
    span = said.characters.start, said.characters.finish
    return Statement(
        said.agent,
        Claim(said.type, said.key, said.value, said.denies, *span, said.unsure),
        cast(Origin, said.origin),
        said.stated_at.ToDatetime(UTC),
        source.seq if source else None,
        said.pinned,
        said.access_count,
    )
