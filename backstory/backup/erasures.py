"""A restore brings back whoever was erased after the backup. The audit log says who they are."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID, uuid4

from google.protobuf.json_format import MessageToDict, Parse, ParseDict, ParseError

from backstory.backup.transaction import Transaction, transaction
from backstory.errors import InvalidArgument
from backstory.v1.audit_pb2 import AuditEvent

_DELETIONS = ("Delete", "Forget", "EditProfile", "ApplyRetention")


@dataclass(frozen=True)
class Erased:
    users: int
    # Erasures with no end on record, which may not have happened. They are not repeated.
    unsure: list[AuditEvent]
    # Deletions of less than a user, which the restore has undone.
    undone: int


async def erase_again(database: Transaction, events: list[AuditEvent], since: datetime) -> Erased:
    """Passes over what the database's own log shows as done, so it is safe to repeat."""
    later = [event for event in events if event.time.ToDatetime(UTC) >= since]
    if await database.has("audit_events"):
        rows = await database.fetch(
            "SELECT id::text FROM backstory.audit_events WHERE time >= $1 AND outcome = 'OK'", since
        )
        known = {row["id"] for row in rows}
        later = [event for event in later if event.id not in known]
    done = [event for event in later if event.outcome == "OK"]
    users = 0
    for owner in {(event.tenant, event.user_id) for event in done if event.action == "EraseUser"}:
        # Every row of a user's hangs from this one.
        users += len(
            await database.fetch(
                "DELETE FROM backstory.owners WHERE tenant = $1 AND user_id = $2 RETURNING 1",
                *owner,
            )
        )
    ended = {event.id for event in events if event.outcome == "OK"}
    unsure = {
        event.id: event
        for event in later
        if event.action == "EraseUser"
        and event.outcome in ("", "CANCELLED")
        and event.id not in ended
    }
    undone = {event.id for event in done if event.action.startswith(_DELETIONS)}
    return Erased(users, list(unsure.values()), len(undone))


async def erase_from_log(url: str, log: Path, since: datetime | None) -> Erased:
    events = _read_log(log)
    async with transaction(url) as database:
        since = since or await _last_restored(database)
        erased = await erase_again(database, events, since)
        await add_events(database, (e for e in events if e.time.ToDatetime(UTC) >= since))
        await database.commit()
    return erased


def restore_event(taken_at: datetime | None) -> AuditEvent:
    """It names no tenant, so every tenant sees it."""
    event = AuditEvent(id=str(uuid4()), actor="command", action="Restore", outcome="OK", count=1)
    event.time.GetCurrentTime()
    if taken_at:
        event.target["taken_at"] = taken_at.isoformat()
    return event


async def read_events(database: Transaction, since: datetime) -> list[AuditEvent]:
    if not await database.has("audit_events"):
        return []
    rows = await database.fetch(
        "SELECT (to_jsonb(e) - 'subject') || jsonb_build_object('user_id', subject)"
        " FROM backstory.audit_events e WHERE time >= $1",
        since,
    )
    return [ParseDict(json.loads(fields), AuditEvent()) for (fields,) in rows]


async def add_events(database: Transaction, events: Iterable[AuditEvent]) -> None:
    """Of the states of one event, the latest stays."""
    if not await database.has("audit_events"):
        return
    latest = {event.id: event for event in sorted(events, key=lambda e: e.time.ToNanoseconds())}
    rows = [
        MessageToDict(
            event, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )
        | {"subject": event.user_id}
        for event in latest.values()
    ]
    await database.execute(
        "INSERT INTO backstory.audit_events AS e"
        " SELECT * FROM json_populate_recordset(NULL::backstory.audit_events, $1)"
        " ON CONFLICT (id) DO UPDATE SET time = excluded.time, outcome = excluded.outcome,"
        " count = excluded.count WHERE excluded.time > e.time",
        json.dumps(rows),
    )


async def _last_restored(database: Transaction) -> datetime:
    taken_at = await database.has("audit_events") and await database.fetchval(
        "SELECT target ->> 'taken_at' FROM backstory.audit_events"
        " WHERE action = 'Restore' ORDER BY time DESC LIMIT 1"
    )
    if not taken_at:
        raise InvalidArgument(
            "BAD_SETTING",
            "the database doesn't say which backup it came from; give that one's time in --since",
        )
    return datetime.fromisoformat(taken_at)


def _read_log(log: Path) -> list[AuditEvent]:
    events = []
    for number, line in enumerate(log.read_text("utf-8-sig", "replace").split("\n"), 1):
        if line.strip():
            try:
                events.append(Parse(line, AuditEvent(), ignore_unknown_fields=True))
                UUID(events[-1].id)
            except (ParseError, ValueError):
                raise InvalidArgument(
                    "BAD_LOG",
                    f"line {number:,} of {log} is no audit event; "
                    "give the output of `backstory audit --json`",
                ) from None
    return events
