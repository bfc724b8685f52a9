"""What the model was given for a stored answer, in today's text."""

from collections.abc import Sequence

from backstory.errors import NotFound
from backstory.v1.context_pb2 import ContextReport, ExplainAnswerResponse
from backstory.v1.facts_pb2 import Fact, ProfileLine, Quote
from backstory.v1.search_pb2 import Hit, Omission
from backstory.v1.turn_pb2 import ContextRecord
from backstory_memory.documents.passages import as_document_hit
from backstory_memory.statements.facts import fact_of, listed_facts, quote_of
from backstory_memory.statements.profile import ORDER, Line
from backstory_memory.statements.topics import topic_of_kind
from backstory_memory.storage.answer_contexts import Quoted, read_quoted, read_record
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.forgotten import read_forgotten
from backstory_memory.storage.owners import Owner, collection_owner
from backstory_memory.storage.statement_reads import read_keyed, read_numbered
from backstory_memory.storage.statements import Run
from backstory_memory.storage.summaries import Summary, read_summary
from backstory_memory.storage.threads import find_link, shown_thread_id
from backstory_memory.text.hiding import Range, blanked, has_words, with_placeholders
from backstory_memory.text.passages import clean_passage


async def explain_answer(
    database: Database, owner: Owner, message_id: str
) -> ExplainAnswerResponse:
    async with database.transaction(owner) as connection:
        answer = await find_link(connection, owner, message_id)
        if answer is None or answer.deleted:
            raise NotFound(
                "MESSAGE_NOT_FOUND", f"this user has no message {message_id[:80]!r}; check the id"
            )
        record = await read_record(connection, owner, answer.seq)
        if record is None:
            return ExplainAnswerResponse()
        facts, profile, quotations, inactive = await _stated(connection, owner, record)
        summary = await read_summary(connection, owner, answer.thread_no)
    # A thread keeps only its latest summary.
    if not (answer.active and summary.through_depth + 1 == record.summary_length):
        summary = Summary()
    recalled = await _recalled(database, owner, record.passages)
    held = len(record.passages) + len(record.facts) + len(record.profile) + len(record.statements)
    return ExplainAnswerResponse(
        report=ContextReport(
            usage=record.usage,
            recalled=recalled,
            facts=facts,
            summary=summary.content,
            messages_left_out=record.messages_left_out,
            omissions=[
                Omission(reason=reason)
                for reason, count in sorted(record.omitted.items())
                for _ in range(count)
            ],
            tokenizer=record.tokenizer,
            profile=profile,
            statements=quotations,
            time_zone=record.time_zone,
        ),
        path=record.path,
        degraded=record.degraded,
        truncated=record.truncated,
        gone=held - len(recalled) - len(facts) - len(profile) - len(quotations),
        on_other_branches=inactive,
    )


async def _stated(
    connection: Connection, owner: Owner, record: ContextRecord
) -> tuple[list[Fact], list[ProfileLine], list[Quote], int]:
    """What is left of them, replaced or not, and how much of that is on another branch."""
    numbers = [n for claim in record.profile for n in (claim.number, *claim.later)]
    read = await read_numbered(connection, owner, {*numbers, *record.statements, *record.facts})
    held = {one.number: one for one in read if not one.is_hidden}
    keyed = await read_keyed(connection, owner)
    runs = {
        one.number: fact_of(run, pinned=pinned)
        for history in listed_facts(keyed).values()
        for run, pinned in history
        for one in run.statements
    }
    inactive = {number: one for number, one in held.items() if not one.is_active}
    runs |= {n: fact_of(Run(one.value, [one]), pinned=False) for n, one in inactive.items()}
    # Format 2 knew a line by its place in its message.
    placed = {(one.message_seq, one.claim_no): one for one in keyed if not one.is_hidden}
    lines = []
    for claim in record.profile:
        said = (
            placed.get((claim.message_seq, claim.number))
            if claim.message_seq
            else held.get(claim.number)
        )
        if said:
            topic = topic_of_kind(said.kind) or max(ORDER, key=said.chance)
            later = [held[number] for number in claim.later if number in held]
            lines.append(Line(topic, [said], said.pinned, later).shown)
    facts = [runs[number] for number in record.facts if number in runs]
    return facts, lines, [quote_of(held[n]) for n in record.statements if n in held], len(inactive)


async def _recalled(
    database: Database, user: Owner, passages: Sequence[ContextRecord.Passage]
) -> list[Hit]:
    hits = []
    for collection in dict.fromkeys(passage.collection for passage in passages):
        owner = collection_owner(user.tenant, collection) if collection else user
        its = [passage for passage in passages if passage.collection == collection]
        async with database.transaction(owner) as connection:
            found = await read_quoted(connection, owner, [passage.message_id for passage in its])
            hidden = await read_forgotten(connection, owner, [q.stored.seq for q in found.values()])
        for passage in its:
            if quoted := found.get(passage.message_id):
                hits.append(_hit(passage, quoted, hidden.get(quoted.stored.seq, ())))
    return sorted(filter(None, hits), key=lambda hit: -hit.score)


def _hit(passage: ContextRecord.Passage, quoted: Quoted, forgotten: Sequence[Range]) -> Hit | None:
    message, start, end = quoted.stored.message, passage.start, passage.start + passage.length
    text = message.content[start:end]
    hidden = [(max(a, start) - start, min(b, end) - start) for a, b in forgotten]
    if hidden and not has_words(blanked(text, hidden)):
        return None
    hit = Hit(
        message_id=message.id,
        text=clean_passage(with_placeholders(text, hidden)),
        start=start,
        finish=min(end, len(message.content)),
        score=passage.score,
        score_terms=passage.score_terms,
        outdated=passage.outdated,
        corrected_by=passage.corrected_by,
        agent=quoted.agent,
        thread_id=shown_thread_id(quoted.thread_id),
        role=message.role,
        name=message.name,
        created_at=message.created_at,
        metadata=message.metadata if message.HasField("metadata") else None,
    )
    return as_document_hit(hit, passage.collection, message.content) if passage.collection else hit
