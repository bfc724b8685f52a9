"""Puts, lists and deletes facts."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from backstory.errors import FailedPrecondition, InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import facts_pb2 as pb
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import Redaction
from backstory_memory.arguments import agent_of, check_id, check_text, check_time, owner_of
from backstory_memory.rpc.paging import cut_page, page_position, page_size_of
from backstory_memory.statements.edits import put_fact
from backstory_memory.statements.facts import fact_of, listed_facts, with_corrected
from backstory_memory.statements.forgetter import Forgetter
from backstory_memory.statements.reader import Reader
from backstory_memory.statements.reading.queue import ReadingQueue
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.statement_reads import read_keyed, read_of_slots
from backstory_memory.storage.statements import TYPES, Run, Slot, Statement, plain, runs
from backstory_memory.storage.writer import Writer
from backstory_memory.text.redaction import Redactor

_MAX_VALUE_CHARACTERS = 1000
# Allows for a wrong clock or time zone.
_FURTHEST_AHEAD = timedelta(days=1)


@dataclass(frozen=True)
class FactRpcs:
    database: Database
    writer: Writer
    redactor: Redactor
    reader: Reader
    forgetter: Forgetter
    readings: ReadingQueue

    async def PutFact(self, request: pb.PutFactRequest, call: Call) -> pb.PutFactResponse:
        owner, slot = owner_of(call, request.user_id), slot_of(request)
        typed = Message(role="user", content=check_value(request.value))
        value, redacted = self.redactor.clean(typed, request.redaction, sealing_key(owner))
        check_key(self.redactor, slot.key, request.redaction)
        valid_from, hiding = _valid_from(request), None
        put = Statement(slot.type, slot.key, value.content, pinned=request.pinned)
        put.said_in = agent_of(request.agent)
        await self.reader.try_to_embed([put])
        if request.forget_replaced:
            async with self.database.transaction(owner) as connection:
                history = runs(
                    s for s in await read_of_slots(connection, owner, [slot]) if s.is_active
                )
            if history and not history[-1].ended_by and history[-1].value != plain(put.value):
                hiding = await self.forgetter.plan_correction(owner, [slot], history[-1].value)

        async def write(connection: Connection) -> pb.PutFactResponse:
            await put_fact(connection, owner, put, valid_from)
            hidden = None
            if hiding:
                hidden = await self.forgetter.hide(connection, owner, hiding, corrects=True)
            history = listed_facts(await read_of_slots(connection, owner, [slot]))[slot]
            *_, (run, pinned) = (
                x for x in history if x[0].statements[0].stated_at <= put.stated_at
            )
            fact = fact_of(run, pinned=pinned)
            return pb.PutFactResponse(fact=fact, redacted=redacted, forgotten=hidden)

        return await self.writer.write(owner, write, creates_owner=True)

    async def ListFacts(self, request: pb.ListFactsRequest, call: Call) -> pb.ListFactsResponse:
        owner, size = owner_of(call, request.user_id), page_size_of(request.page_size)
        as_of = check_time("as_of", request.as_of) if request.HasField("as_of") else None
        agent = check_id("agent", request.agent, required=False)
        fact_type = request.type and _check_type(request.type)
        after = tuple(page_position(request.page_token, ["", "", ""]))

        def holds(run: Run) -> bool:
            if as_of and run.statements[0].stated_at > as_of:
                return False
            return (
                request.include_ended
                or not run.ended_by
                or bool(as_of and as_of < run.ended_by.stated_at)
            )

        async with self.database.transaction(owner) as connection:
            keyed = await read_keyed(connection, owner)
        found = [
            (slot, *held[-1])
            for slot, history in (await asyncio.to_thread(listed_facts, keyed)).items()
            if slot > after
            and fact_type in ("", slot.type)
            and (not agent or slot.agent in ("", agent))
            if (held := [one for one in history if holds(one[0])])
        ]
        page, token = cut_page(found, size, lambda last: list(last[0]))
        facts = [fact_of(run, pinned=pinned) for _, run, pinned in page]
        return pb.ListFactsResponse(facts=facts, next_page_token=token)

    async def GetFactHistory(
        self, request: pb.GetFactHistoryRequest, call: Call
    ) -> pb.GetFactHistoryResponse:
        owner, slot = owner_of(call, request.user_id), slot_of(request)
        async with self.database.transaction(owner) as connection:
            keyed = await read_keyed(connection, owner)
        slots = with_corrected([slot], keyed)
        listed = listed_facts([one for one in keyed if one.slot in slots])
        history = [one for key in reversed(slots) for one in listed.get(key, ())]
        history.sort(key=lambda one: one[0].statements[0].stated_at)
        return pb.GetFactHistoryResponse(facts=[fact_of(run, pinned=pin) for run, pin in history])

    async def BackfillFacts(
        self, request: pb.BackfillFactsRequest, call: Call
    ) -> pb.BackfillFactsResponse:
        owner = owner_of(call, request.user_id)
        if not self.reader.is_on:
            raise FailedPrecondition(
                "EXTRACTION_OFF",
                "this server extracts no facts; set BACKSTORY_FACT_EXTRACTION=true",
            )
        backfill = partial(self.readings.backfill, owner=owner, dry_run=request.dry_run)
        return await self.writer.write(owner, backfill)


def check_key(redactor: Redactor, key: str, redaction: Redaction) -> None:
    """A key that was redacted could not be found again."""
    if redactor.without_counting(Message(role="user", content=key), redaction)[1]:
        raise InvalidArgument(
            "KEY_SENSITIVE",
            "key holds a number or a secret that is redacted before storage; "
            "rename it, or turn that off in `redaction`",
        )


def slot_of(request: pb.PutFactRequest | pb.GetFactHistoryRequest | pb.DeleteFactRequest) -> Slot:
    key = check_id("key", request.key.strip())
    return Slot.of(_check_type(request.type), agent_of(request.agent), key)


def _check_type(fact_type: str) -> str:
    if fact_type not in TYPES:
        raise InvalidArgument(
            "BAD_FACT_TYPE", f"type is {fact_type[:40]!r}; give one of: {', '.join(TYPES)}"
        )
    return fact_type


def check_value(value: str) -> str:
    if not value.strip():
        raise InvalidArgument("VALUE_MISSING", "value is empty; give one, or use DeleteFact")
    if len(value) > _MAX_VALUE_CHARACTERS:
        raise InvalidArgument(
            "VALUE_TOO_LONG",
            f"value is longer than {_MAX_VALUE_CHARACTERS} characters; "
            "shorten it, or keep it in the notes",
        )
    return check_text("value", value)


def _valid_from(request: pb.PutFactRequest) -> datetime | None:
    if not request.HasField("valid_from"):
        return None
    if request.forget_replaced:
        raise InvalidArgument(
            "CONFLICTING_FIELDS", "forget_replaced corrects the current value; leave out valid_from"
        )
    valid_from = check_time("valid_from", request.valid_from)
    if valid_from > datetime.now(UTC) + _FURTHEST_AHEAD:
        raise InvalidArgument(
            "TIME_OUT_OF_RANGE", "valid_from is in the future; put the fact once it holds"
        )
    return valid_from
