"""Puts, lists and deletes facts."""

from datetime import UTC, datetime, timedelta

from backstory.errors import FailedPrecondition, InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import facts_pb2 as pb
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import Redaction
from backstory_memory.arguments import agent_of, check_id, check_text, check_time, owner_of
from backstory_memory.rpc.paging import cut_page, page_position, page_size_of
from backstory_memory.statements.extraction import request_backfill
from backstory_memory.statements.forgetter import Forgetter
from backstory_memory.statements.settings import FactSettings
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.fact_lists import list_facts, read_history
from backstory_memory.storage.facts import last_stated, put_statement
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.statements import TYPES, Claim, Slot, Statement, plain
from backstory_memory.storage.writer import Writer
from backstory_memory.text.redaction import Redactor

_MAX_VALUE_CHARACTERS = 1000
# Allows for a wrong clock or time zone.
_FURTHEST_AHEAD = timedelta(days=1)


class FactRpcs:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        redactor: Redactor,
        forgetter: Forgetter,
        settings: FactSettings,
    ) -> None:
        self._database = database
        self._writer = writer
        self._redactor = redactor
        self._forgetter = forgetter
        self._settings = settings

    async def PutFact(self, request: pb.PutFactRequest, call: Call) -> pb.PutFactResponse:
        owner, slot = owner_of(call, request.user_id), slot_of(request)
        typed = Message(role="user", content=check_value(request.value))
        value, redacted = self._redactor.clean(typed, request.redaction, sealing_key(owner))
        check_key(self._redactor, slot.key, request.redaction)
        claim = Claim(slot.type, slot.key, value.content)
        valid_from, hide = _valid_from(request), None
        if request.forget_replaced:
            async with self._database.transaction(owner) as connection:
                history = await read_history(connection, owner, slot)
            old = next((fact.value for fact in history if not fact.HasField("valid_until")), "")
            if old and plain(old) != plain(claim.value):
                hide = await self._forgetter.prepare_hiding(owner, [slot], old)

        async def put(connection: Connection) -> pb.Fact:
            now = datetime.now(UTC)
            # Without a date it must supersede, even if another clock is ahead of this one.
            stated_at = valid_from or max(now, await last_stated(connection, owner, slot) or now)
            statement = Statement(
                agent_of(request.agent), claim, "api", stated_at, pinned=request.pinned
            )
            await put_statement(connection, owner, statement)
            if hide:
                await hide(connection)
            history = await read_history(connection, owner, slot)
            return [fact for fact in history if fact.valid_from.ToDatetime(UTC) <= stated_at][-1]

        fact = await self._writer.write(owner, put, creates_owner=True)
        return pb.PutFactResponse(fact=fact, redacted=redacted)

    async def ListFacts(self, request: pb.ListFactsRequest, call: Call) -> pb.ListFactsResponse:
        owner, size = owner_of(call, request.user_id), page_size_of(request.page_size)
        as_of = check_time("as_of", request.as_of) if request.HasField("as_of") else None
        async with self._database.transaction(owner) as connection:
            facts = await list_facts(
                connection,
                owner,
                agent=check_id("agent", request.agent, required=False),
                fact_type=request.type and _check_type(request.type),
                as_of=as_of,
                after=page_position(request.page_token, ["", "", ""]),
                limit=size + 1,
            )
        page, token = cut_page(facts, size, lambda last: [last.type, last.agent, last.key])
        return pb.ListFactsResponse(facts=page, next_page_token=token)

    async def GetFactHistory(
        self, request: pb.GetFactHistoryRequest, call: Call
    ) -> pb.GetFactHistoryResponse:
        owner, slot = owner_of(call, request.user_id), slot_of(request)
        async with self._database.transaction(owner) as connection:
            return pb.GetFactHistoryResponse(facts=await read_history(connection, owner, slot))

    async def BackfillFacts(
        self, request: pb.BackfillFactsRequest, call: Call
    ) -> pb.BackfillFactsResponse:
        owner = owner_of(call, request.user_id)
        if not self._settings.fact_extraction:
            raise FailedPrecondition(
                "EXTRACTION_OFF",
                "this server extracts no facts; set BACKSTORY_FACT_EXTRACTION=true",
            )
        pending = await self._writer.write(owner, lambda held: request_backfill(held, owner))
        return pb.BackfillFactsResponse(pending_messages=pending)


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
