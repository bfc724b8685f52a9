"""The memory tools that a model can call, defined once for the gateway, MCP and LangGraph."""

import json
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message as Request

from backstory.errors import BackstoryError, InvalidArgument, NotFound
from backstory.projects import project_label, speaker_label
from backstory.v1 import (
    context_pb2,
    facts_pb2,
    lifecycle_pb2,
    message_pb2,
    notes_pb2,
    search_pb2,
    transcript_pb2,
)
from backstory.zones import day_in

Call = Callable[[str, Request], Awaitable[Any]]
"""Calls a `MemoryService` method by name, and raises `BackstoryError`."""

_REMEMBERED_THREAD = "remembered"
_SEARCH_HITS = 5
_LISTED_AS_HIDDEN = 20
_FETCH_CHARACTERS = 2000
_CONTEXT_TOKENS = 1024


@dataclass(frozen=True)
class Scope:
    """Whose memory a tool works on. A model can neither see nor change it."""

    call: Call
    user_id: str
    agent: str = ""
    search_filter: search_pb2.SearchFilter | None = None
    time_zone: str = ""
    # Collections of documents that searches and contexts draw on too.
    collections: Sequence[str] = ()
    # Agents are projects, and what was said in another one is labelled with its name.
    labels_projects: bool = False


@dataclass(frozen=True)
class Result:
    """What the model reads. After a failure, it says what to do differently."""

    text: str
    failed: bool = False


@dataclass(frozen=True)
class Argument:
    name: str
    description: str
    required: bool = True
    integer: bool = False
    # Under a grammar this also makes a small model end its string.
    max_length: int | None = None

    @property
    def schema(self) -> dict[str, Any]:
        bounds = {"maxLength": self.max_length} if self.max_length else {}
        kind = "integer" if self.integer else "string"
        return {"type": kind, "description": self.description, **bounds}

    def checked(self, value: object) -> str | int:
        if self.integer:
            digits = str(value).removesuffix(".0")
            if len(digits) > 9 or not digits.isdecimal():
                raise _bad_arguments(f"`{self.name}` must be a whole number, 0 or more")
            return int(digits)
        if not isinstance(value, str):
            raise _bad_arguments(f"`{self.name}` must be a string")
        if self.max_length and len(value) > self.max_length:
            raise _bad_arguments(f"`{self.name}` may have {self.max_length} characters at most")
        return value.encode(errors="replace").decode()  # JSON can spell half a surrogate pair


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: tuple[Argument, ...]
    action: Callable[..., Awaitable[str]]
    read_only: bool = False

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        return {
            "type": "object",
            "properties": {argument.name: argument.schema for argument in self.arguments},
            "required": [argument.name for argument in self.arguments if argument.required],
            "additionalProperties": False,
        }

    def definition(self) -> message_pb2.Tool:
        function = message_pb2.Tool.Function(name=self.name, description=self.description)
        function.parameters.update(self.schema)
        return message_pb2.Tool(type="function", function=function)

    async def run(self, scope: Scope, arguments: str | Mapping[str, object]) -> Result:
        """Runs the tool on a model's arguments, given as JSON text or already parsed."""
        try:
            return Result(await self.action(scope, **self._checked(arguments)))
        except BackstoryError as error:
            return Result(f"Error: {error}", failed=True)

    def _checked(self, arguments: str | Mapping[str, object]) -> dict[str, str | int]:
        try:
            given = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            given = None
        known = {argument.name: argument for argument in self.arguments}
        if not isinstance(given, Mapping) or not given.keys() <= known.keys():
            raise _bad_arguments(f"{self.name} takes a JSON object with only: {', '.join(known)}")
        given = {name: value for name, value in given.items() if value is not None}
        for argument in self.arguments:
            if argument.required and argument.name not in given:
                raise _bad_arguments(f"`{argument.name}` is missing ({argument.description})")
        return {name: known[name].checked(value) for name, value in given.items()}


def _bad_arguments(problem: str) -> InvalidArgument:
    return InvalidArgument("BAD_TOOL_ARGUMENTS", f"{problem}; call the tool again")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise _bad_arguments("`text` is empty")
    return text.strip()


async def _send_notes_edit(
    scope: Scope, edit: notes_pb2.NotesEdit, content: str, section: str = ""
) -> str:
    request = notes_pb2.EditNotesRequest(
        user_id=scope.user_id,
        agent=scope.agent,
        edit=edit,
        content=content,
        section=section,
        request_id=uuid.uuid4().hex,
    )
    await scope.call("EditNotes", request)
    return "Saved."


async def _add_note(scope: Scope, text: str) -> str:
    return await _send_notes_edit(scope, notes_pb2.NOTES_EDIT_ADD_NOTE, _not_blank(text))


async def _edit_notes(scope: Scope, text: str, section: str = "") -> str:
    if not section:
        edit = notes_pb2.NOTES_EDIT_OVERWRITE
    elif text.strip():
        edit = notes_pb2.NOTES_EDIT_REPLACE_SECTION
    else:
        edit = notes_pb2.NOTES_EDIT_DELETE_SECTION
    return await _send_notes_edit(scope, edit, text, section)


async def _read_notes(scope: Scope, section: str = "") -> str:
    request = notes_pb2.GetNotesRequest(user_id=scope.user_id, agent=scope.agent, section=section)
    reply: notes_pb2.GetNotesResponse = await scope.call("GetNotes", request)
    return reply.notes.content or "The notes are empty."


async def _search_memory(scope: Scope, query: str) -> str:
    request = search_pb2.SearchRequest(
        user_id=scope.user_id,
        query=query,
        limit=_SEARCH_HITS,
        filter=scope.search_filter,
        time_zone=scope.time_zone,
        collections=scope.collections,
    )
    reply: search_pb2.SearchResponse = await scope.call("Search", request)
    lines = [_hit_line(scope, hit, reply.time_zone) for hit in reply.hits] or ["Nothing found."]
    if reply.degraded:
        lines.append("Part of the memory was out of reach, so there may be more.")
    return "\n".join(lines)


def _hit_line(scope: Scope, hit: search_pb2.Hit, zone: str) -> str:
    # Quoted, so that stored text can't pass for a further hit.
    text = json.dumps(hit.text, ensure_ascii=False)
    if hit.HasField("document"):
        source = ": ".join(filter(None, (hit.document.name, hit.document.heading)))
        return f"[document {json.dumps(source, ensure_ascii=False)}] {text}"
    speaker = speaker_label(hit.role, hit.name, hit.call)
    if scope.labels_projects:
        speaker += project_label(hit.agent, scope.agent)
    outdated = ", outdated" if hit.outdated else ""
    return f"[id {hit.message_id}, {day_in(zone, hit.created_at)}{outdated}] {speaker}: {text}"


async def _fetch_reference(scope: Scope, key: str, offset: int = 0) -> str:
    request = transcript_pb2.FetchContentRequest(
        user_id=scope.user_id,
        key=key.strip(),
        offset=offset,
        length=_FETCH_CHARACTERS,
        hide_forgotten=True,
    )
    reply: transcript_pb2.FetchContentResponse = await scope.call("FetchContent", request)
    end = offset + len(reply.content)
    if end < reply.total_length:
        return f"{reply.content}\n[{reply.total_length - end} more characters from offset {end}]"
    return reply.content or f"Nothing there: the content has {reply.total_length} characters."


async def _remember(scope: Scope, text: str) -> str:
    request = transcript_pb2.AppendMessagesRequest(
        user_id=scope.user_id,
        agent=scope.agent,
        thread_id=_REMEMBERED_THREAD,
        messages=[message_pb2.Message(role="user", content=_not_blank(text), importance=1)],
        request_id=uuid.uuid4().hex,
        extract_facts=True,
        time_zone=scope.time_zone,
    )
    reply: transcript_pb2.AppendMessagesResponse = await scope.call("AppendMessages", request)
    redacted = f" Redacted first: {', '.join(sorted(reply.redacted))}." if reply.redacted else ""
    return f"Remembered with id {reply.message_ids[0]}.{redacted}"


async def _forget(scope: Scope, text: str = "", id: str = "") -> str:
    if text.strip():
        return await _forget_statement(scope, text, id.strip())
    if not id.strip():
        raise _bad_arguments("give `text` or `id`")
    request = lifecycle_pb2.DeleteMessageRequest(user_id=scope.user_id, message_id=id.strip())
    reply: lifecycle_pb2.DeleteMessageResponse = await scope.call("DeleteMessage", request)
    if not reply.messages:
        raise NotFound("MESSAGE_NOT_FOUND", "no memory has that id; find the id with search_memory")
    return "Forgotten."


async def _forget_statement(scope: Scope, text: str, message_id: str) -> str:
    request = facts_pb2.ForgetRequest(user_id=scope.user_id, text=text, message_id=message_id)
    reply: facts_pb2.ForgetResponse = await scope.call("Forget", request)
    in_notes = (scope.agent or "default") in reply.still_in_notes
    if not (reply.hidden or reply.facts or in_notes):
        raise NotFound(
            "TEXT_NOT_FOUND", "nothing remembered says that; give the user's own words as `text`"
        )
    lines = [
        f"Forgotten. Sentences hidden: {reply.hidden_count}. Facts deleted: {len(reply.facts)}."
    ]
    # A list would show what the filter keeps from this agent.
    if not (scope.search_filter and scope.search_filter.ByteSize()):
        listed = reply.hidden[:_LISTED_AS_HIDDEN]
        lines += [f"{one.role}: {json.dumps(one.text, ensure_ascii=False)}" for one in listed]
    if in_notes:
        lines.append("Your notes still mention it; take it out of them.")
    return "\n".join(lines)


async def _get_context(scope: Scope, query: str, token_budget: int = _CONTEXT_TOKENS) -> str:
    request = context_pb2.AssembleContextRequest(
        user_id=scope.user_id,
        agent=scope.agent,
        messages=[message_pb2.Message(role="user", content=query)],
        token_budget=token_budget or _CONTEXT_TOKENS,
        recall=context_pb2.RecallOptions(
            filter=scope.search_filter,
            collections=scope.collections,
            label_projects=scope.labels_projects,
        ),
        time_zone=scope.time_zone,
    )
    reply: context_pb2.AssembleContextResponse = await scope.call("AssembleContext", request)
    prompt = "\n\n".join(message.content for message in reply.messages)
    return prompt.removesuffix(query).strip() or "Nothing is known about that yet."


async def _get_profile(scope: Scope) -> str:
    request = facts_pb2.GetProfileRequest(
        user_id=scope.user_id, agent=scope.agent, filter=scope.search_filter
    )
    reply: facts_pb2.GetProfileResponse = await scope.call("GetProfile", request)
    return "\n".join(map(_profile_line, reply.lines)) or "The profile is empty."


def _profile_line(line: facts_pb2.ProfileLine) -> str:
    source = line.sources[-1]
    said = f"id {source.message_id}" if source.message_id else "set directly"
    pinned = ", pinned" if line.pinned else ""
    key = json.dumps(line.key, ensure_ascii=False)
    return f"[key {key}, {said}, {source.stated_at.ToDatetime().date()}{pinned}] {line.text}"


async def _edit_profile(scope: Scope, key: str, action: str, value: str = "") -> str:
    request = facts_pb2.EditProfileRequest(user_id=scope.user_id, agent=scope.agent, key=key)
    match action:
        case "set":
            request.value = value
        case "pin" | "unpin":
            request.pinned = action == "pin"
        case "remove":
            request.remove = True
        case _:
            raise _bad_arguments("`action` must be set, pin, unpin or remove")
    await scope.call("EditProfile", request)
    return "Saved."


def _by_name(*tools: Tool) -> dict[str, Tool]:
    return {tool.name: tool for tool in tools}


_QUERY = Argument("query", "What to look for, in plain words")

AGENT_TOOLS = _by_name(
    Tool(
        "add_note",
        "Add a line to your notes on the user, which you see in every conversation. "
        "Use it when they tell you a name, a preference or a standing instruction.",
        (Argument("text", "The note, as one short sentence", max_length=300),),
        _add_note,
    ),
    Tool(
        "edit_notes",
        "Correct or condense your Markdown notes on the user: rewrite one section, or all of them.",
        (
            Argument("text", "The new text. Empty deletes the old"),
            Argument("section", "A heading. Without it, all notes are replaced", required=False),
        ),
        _edit_notes,
    ),
    Tool(
        "read_notes",
        "Read your notes on the user.",
        (Argument("section", "A heading, to read only that section", required=False),),
        _read_notes,
        read_only=True,
    ),
    Tool(
        "search_memory",
        "Search the user's earlier conversations, and any shared documents.",
        (_QUERY,),
        _search_memory,
        read_only=True,
    ),
    Tool(
        "fetch_reference",
        "Read the text behind a [MemoryRef: key - summary], or the whole message of a search hit.",
        (
            Argument("key", "The reference's key, or the hit's id"),
            Argument("offset", "The character to start at", required=False, integer=True),
        ),
        _fetch_reference,
        read_only=True,
    ),
)
"""For an agent whose conversation is stored, and whose context is built, on every turn."""

ALL_TOOLS = AGENT_TOOLS | _by_name(
    Tool(
        "get_context",
        "Get the profile, notes, facts and earlier conversations for a request, within a budget.",
        (
            _QUERY,
            Argument(
                "token_budget",
                f"The most tokens to return; {_CONTEXT_TOKENS} by default",
                required=False,
                integer=True,
            ),
        ),
        _get_context,
        read_only=True,
    ),
    Tool(
        "get_profile",
        "Read who the user is, their close people and their standing instructions, with sources.",
        (),
        _get_profile,
        read_only=True,
    ),
    Tool(
        "edit_profile",
        "Correct, pin or remove a line of the user's profile, when they ask for it.",
        (
            Argument("key", "The key that get_profile gave"),
            Argument("action", "set, pin, unpin or remove"),
            Argument("value", "For set: the right value", required=False),
        ),
        _edit_profile,
    ),
    Tool(
        "remember",
        "Store something for later conversations: a fact, a decision, an event.",
        (
            Argument(
                "text", 'A statement that stands alone, as the user would say it: "I live in…"'
            ),
        ),
        _remember,
    ),
    Tool(
        "forget",
        "Forget something that the user said, wherever it was repeated, when they ask you to.",
        (
            Argument(
                "text",
                'The statement, in their words: "I live in…"',
                required=False,
                max_length=300,
            ),
            Argument(
                "id",
                "An id from search_memory or remember. Without `text`, deletes that whole message",
                required=False,
            ),
        ),
        _forget,
    ),
)
"""For an agent whose only way to memory is its tools, as over MCP."""
