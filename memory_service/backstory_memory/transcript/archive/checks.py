"""An export may have been edited, so its records are checked like any other request."""

from backstory.v1 import archive_pb2 as pb
from backstory.zones import check_zone
from backstory_memory.arguments import agent_of, check_count, check_id, check_text, check_time
from backstory_memory.storage.forgotten import LAST_ID
from backstory_memory.storage.keys import KEYED_BYTES, PLAIN_BYTES
from backstory_memory.storage.messages import parse_id
from backstory_memory.storage.notes import LATEST
from backstory_memory.storage.statements import ORIGINS, TYPES
from backstory_memory.transcript.archive.lines import damaged


def check_record(record: pb.ExportRecord) -> None:
    """Also fills in the default agent. A message's own fields are checked when it is drafted."""
    match record.WhichOneof("kind"):
        case "time_zone":
            check_zone(record.time_zone)
        case "message":
            _check_message(record.message)
        case "thread":
            _check_thread(record.thread)
        case "statement":
            _check_statement(record.statement)
        case "deleted_fact":
            _check_digest("digest", record.deleted_fact.digest)
            check_time("deleted_at", record.deleted_fact.deleted_at)
        case "notes":
            _check_notes(record.notes)


def _check_message(exported: pb.ExportedMessage) -> None:
    message = exported.message
    exported.agent = agent_of(exported.agent)
    check_id("thread_id", exported.thread_id, required=False)
    _check_message_id("id", message.id, required=True)
    _check_message_id("parent_id", message.parent_id)
    check_count("access_count", exported.access_count)
    if exported.deleted_hash:
        _check_digest("deleted_hash", exported.deleted_hash)
        if message.content:
            raise damaged("a deleted message has text")
    for characters in exported.forgotten:
        if not 0 <= characters.start <= characters.finish <= len(message.content):
            raise damaged("a forgotten range lies outside its message")
        if not 0 <= characters.forget_id <= LAST_ID:
            raise damaged("forget_id is not a forgetting's")


def _check_thread(thread: pb.ExportedThread) -> None:
    thread.agent = agent_of(thread.agent)
    check_id("thread_id", thread.thread_id)
    _check_message_id("head_message_id", thread.head_message_id)
    _check_message_id("summary_through_id", thread.summary_through_id)
    check_time("updated_at", thread.updated_at)
    check_text("summary", thread.summary)


def _check_statement(statement: pb.ExportedStatement) -> None:
    if statement.type not in TYPES:
        raise damaged(f"type is none of {', '.join(TYPES)}")
    if statement.origin not in ORIGINS:
        raise damaged(f"origin is none of {', '.join(ORIGINS)}")
    statement.agent = agent_of(statement.agent)
    check_id("key", statement.key, required=not statement.message_id)
    check_time("until", statement.until)
    for text in (*statement.labels, *statement.ends, *statement.requests):
        check_text("labels, ends or requests", text)
    if not all(0 <= chance <= 1 for chance in statement.labels.values()):
        raise damaged("a label is not from 0 to 1")
    check_text("value", statement.value)
    check_time("stated_at", statement.stated_at)
    _check_message_id("message_id", statement.message_id)
    check_count("access_count", statement.access_count)
    if not 0 <= statement.characters.start <= statement.characters.finish:
        raise damaged("characters is not a range")


def _check_notes(notes: pb.ExportedNotes) -> None:
    notes.agent = agent_of(notes.agent)
    numbers = [version.version for version in notes.versions]
    if not numbers or numbers != sorted(set(numbers)) or not 0 < numbers[0] <= numbers[-1] < LATEST:
        raise damaged("the notes' versions don't count upwards from 1 or later")
    for version in notes.versions:
        check_text("content", version.content)
        check_time("updated_at", version.updated_at)


def _check_message_id(field: str, value: str, *, required: bool = False) -> None:
    parsed = parse_id(value)
    if (value or required) and (parsed is None or str(parsed) != value):
        raise damaged(f"{field} is not a message's id")


def _check_digest(field: str, digest: bytes) -> None:
    if len(digest) not in (PLAIN_BYTES, KEYED_BYTES):
        raise damaged(f"{field} is not {PLAIN_BYTES} or {KEYED_BYTES} bytes long")
