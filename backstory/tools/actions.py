"""What each memory tool does: a call of the memory service, and its reply in words."""

import json
import uuid
from collections.abc import Sequence

from backstory.errors import NotFound
from backstory.projects import project_label, speaker_label
from backstory.tools.tool import Scope, bad_arguments
from backstory.v1 import (
    context_pb2,
    facts_pb2,
    message_pb2,
    notes_pb2,
    search_pb2,
    transcript_pb2,
)
from backstory.zones import day_in

_REMEMBERED_THREAD = "remembered"
_SEARCH_HITS = 5
_LISTED_AS_HIDDEN = 20
_FETCH_CHARACTERS = 2000
CONTEXT_TOKENS = 1024


def _not_blank(text: str) -> str:
    if not text.strip():
        raise bad_arguments("`text` is empty")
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


async def add_note(scope: Scope, text: str) -> str:
    return await _send_notes_edit(scope, notes_pb2.NOTES_EDIT_ADD_NOTE, _not_blank(text))


async def edit_notes(scope: Scope, text: str, section: str = "") -> str:
    if not section:
        edit = notes_pb2.NOTES_EDIT_OVERWRITE
    elif text.strip():
        edit = notes_pb2.NOTES_EDIT_REPLACE_SECTION
    else:
        edit = notes_pb2.NOTES_EDIT_DELETE_SECTION
    return await _send_notes_edit(scope, edit, text, section)


async def read_notes(scope: Scope, section: str = "") -> str:
    request = notes_pb2.GetNotesRequest(user_id=scope.user_id, agent=scope.agent, section=section)
    reply: notes_pb2.GetNotesResponse = await scope.call("GetNotes", request)
    return reply.notes.content or "The notes are empty."


async def search_memory(scope: Scope, query: str) -> str:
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


async def fetch_reference(scope: Scope, key: str, offset: int = 0) -> str:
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


async def remember(scope: Scope, text: str) -> str:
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


async def forget(scope: Scope, text: str = "", id: str = "") -> str:
    if not (text.strip() or id.strip()):
        raise bad_arguments("give `text` or `id`")
    request = facts_pb2.ForgetRequest(user_id=scope.user_id, text=text, message_id=id.strip())
    reply: facts_pb2.ForgetResponse = await scope.call("Forget", request)
    lines = ["Nothing was forgotten."]
    if reply.forget_id:
        lines = [f"Forgotten, with forget_id {reply.forget_id}. {_counted(reply)}"]
        lines += _listed(scope, reply.hidden, with_ids=False)
    if (scope.agent or "default") in reply.still_in_notes:
        lines.append("Your notes still mention it; take it out of them.")
    if offered := _listed(scope, reply.candidates, with_ids=True):
        lines += [
            "Still remembered. For each that the user means, call forget with its id and text:"
        ]
    elif not (reply.forget_id or reply.still_in_notes):
        raise NotFound(
            "TEXT_NOT_FOUND", "nothing remembered says that; give the user's own words as `text`"
        )
    return "\n".join([*lines, *offered])


async def unforget(scope: Scope, forget_id: str = "") -> str:
    if not forget_id.strip():
        latest = facts_pb2.ListForgettingsRequest(user_id=scope.user_id, page_size=1)
        if not (listed := (await scope.call("ListForgettings", latest)).forgettings):
            raise NotFound("FORGETTING_NOT_FOUND", "nothing is forgotten")
        forget_id = listed[0].forgotten.forget_id
    request = facts_pb2.UnforgetRequest(user_id=scope.user_id, forget_id=forget_id.strip())
    restored = (await scope.call("Unforget", request)).restored
    lines = _listed(scope, restored.hidden, with_ids=False)
    return "\n".join([f"Remembered again. {_counted(restored)}", *lines])


def _counted(reply: facts_pb2.ForgetResponse) -> str:
    return f"Sentences: {reply.hidden_count}. Facts: {len(reply.facts)}."


def _listed(scope: Scope, texts: Sequence[facts_pb2.HiddenText], *, with_ids: bool) -> list[str]:
    # A list would show what the filter keeps from this agent.
    if scope.search_filter and scope.search_filter.ByteSize():
        return []
    return [
        f"[id {one.message_id}] " * bool(with_ids and one.message_id)
        + f"{one.role}: {json.dumps(one.text, ensure_ascii=False)}"
        for one in texts[:_LISTED_AS_HIDDEN]
    ]


async def get_context(scope: Scope, query: str, token_budget: int = CONTEXT_TOKENS) -> str:
    request = context_pb2.AssembleContextRequest(
        user_id=scope.user_id,
        agent=scope.agent,
        messages=[message_pb2.Message(role="user", content=query)],
        token_budget=token_budget or CONTEXT_TOKENS,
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


async def get_profile(scope: Scope) -> str:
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
    return f"[key {key}, {said}{pinned}] {line.text}"


async def edit_profile(scope: Scope, key: str, action: str, value: str = "") -> str:
    request = facts_pb2.EditProfileRequest(user_id=scope.user_id, agent=scope.agent, key=key)
    match action:
        case "set":
            request.value = value
        case "pin" | "unpin":
            request.pinned = action == "pin"
        case "remove":
            request.remove = True
        case _:
            raise bad_arguments("`action` must be set, pin, unpin or remove")
    forget_id = (await scope.call("EditProfile", request)).forgotten.forget_id
    return f"Removed, with forget_id {forget_id}." if forget_id else "Saved."
