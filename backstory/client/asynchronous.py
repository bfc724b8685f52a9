"""The client's methods. Results are the contract's own messages, which `protos/` documents."""

import os
import uuid
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from google.protobuf.message import Message as Request

from backstory.client.connection import Connection
from backstory.client.documents import DocumentMethods
from backstory.messages import MessageLike, to_message, to_openai, to_timestamp, to_tool
from backstory.v1 import (
    chat_pb2,
    context_pb2,
    facts_pb2,
    lifecycle_pb2,
    message_pb2,
    notes_pb2,
    search_pb2,
    transcript_pb2,
)

DEFAULT_TIMEOUT = 30.0
_IMPORT_CHUNK_CHARACTERS = 200_000


@dataclass(frozen=True, kw_only=True)
class Context:
    """A prompt that fits its budget."""

    messages: list[Any]
    """Dicts in OpenAI's shape, ready for a model."""
    token_count: int
    truncated: bool
    """Some of the thread, the notes or the summary didn't fit."""
    degraded: bool
    """A part of memory was late or failed, so the context is smaller than it could be."""
    degraded_reason: str
    report: context_pb2.ContextReport


class AsyncClient(DocumentMethods):
    """Backstory for asyncio. Share one within an event loop.

    `url` is the gRPC address (`HOST:PORT`, `grpcs://HOST:PORT`) or the HTTP one. It defaults to
    `BACKSTORY_URL`, then to this machine; `api_key` defaults to `BACKSTORY_API_KEY`.
    `timeout` bounds each call with its retries. Failures are `backstory.errors.BackstoryError`.
    """

    _blocking = False

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self._connection = Connection(url, api_key, ca_file, timeout, blocking=self._blocking)

    async def call(self, method: str, request: Request, *, timeout: float | None = None) -> Any:
        """Calls any unary RPC by name, with a request from `backstory.v1`."""
        return await self._connection.call(method, request, timeout)

    async def append(
        self,
        user_id: str,
        thread_id: str,
        messages: Iterable[MessageLike],
        *,
        agent: str = "",
        extract_facts: bool = False,
        request_id: str = "",
        time_zone: str = "",
    ) -> list[str]:
        """Stores messages at the end of a thread, all or none, and returns their ids."""
        request = transcript_pb2.AppendMessagesRequest(
            user_id=user_id,
            agent=agent,
            thread_id=thread_id,
            messages=map(to_message, messages),
            extract_facts=extract_facts,
            request_id=request_id or uuid.uuid4().hex,
            time_zone=time_zone,
        )
        return list((await self.call("AppendMessages", request)).message_ids)

    async def context(
        self,
        user_id: str,
        thread_id: str,
        messages: Iterable[MessageLike],
        *,
        agent: str = "",
        system_prompt: str = "",
        tools: Iterable[Mapping[str, Any]] = (),
        token_budget: int = 4096,
        tokenizer: str = "",
        recall_tokens: int | None = None,
        profile_tokens: int | None = None,
        collections: Sequence[str] = (),
        time_zone: str = "",
    ) -> Context:
        """Builds the prompt for a new turn, `messages`. Stores nothing."""
        request = context_pb2.AssembleContextRequest(
            user_id=user_id,
            agent=agent,
            thread_id=thread_id,
            system_prompt=system_prompt,
            messages=map(to_message, messages),
            tools=map(to_tool, tools),
            tokenizer=tokenizer,
            token_budget=token_budget,
            time_zone=time_zone,
            recall=context_pb2.RecallOptions(
                max_tokens=recall_tokens, collections=_listed(collections)
            ),
            profile=context_pb2.ProfileOptions(max_tokens=profile_tokens),
        )
        reply: context_pb2.AssembleContextResponse = await self.call("AssembleContext", request)
        return Context(
            messages=[to_openai(message) for message in reply.messages],
            token_count=reply.token_count,
            truncated=reply.truncated,
            degraded=reply.degraded,
            degraded_reason=reply.degraded_reason,
            report=reply.report,
        )

    async def explain_answer(
        self, user_id: str, message_id: str
    ) -> context_pb2.ExplainAnswerResponse:
        """What the model was given for an answer of a chat turn, less what has gone since."""
        request = context_pb2.ExplainAnswerRequest(user_id=user_id, message_id=message_id)
        reply: context_pb2.ExplainAnswerResponse = await self.call("ExplainAnswer", request)
        return reply

    async def search(
        self,
        user_id: str,
        query: str,
        *,
        limit: int = 10,
        min_score: float = 0,
        agents: Sequence[str] = (),
        thread_ids: Sequence[str] = (),
        roles: Sequence[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        metadata: Mapping[str, Any] | None = None,
        time_zone: str = "",
        now: datetime | None = None,
        collections: Sequence[str] = (),
    ) -> list[search_pb2.Hit]:
        """Finds messages across the user's threads, and passages of `collections`, best first."""
        narrowed = search_pb2.SearchFilter(
            agents=_listed(agents),
            thread_ids=_listed(thread_ids),
            roles=_listed(roles),
            since=to_timestamp(since),
            until=to_timestamp(until),
        )
        narrowed.metadata.update(metadata or {})
        request = search_pb2.SearchRequest(
            user_id=user_id,
            query=query,
            limit=limit,
            min_score=min_score,
            filter=narrowed,
            collections=_listed(collections),
            time_zone=time_zone,
            now=to_timestamp(now),
        )
        return list((await self.call("Search", request)).hits)

    def messages(
        self, user_id: str, thread_id: str, *, agent: str = ""
    ) -> AsyncGenerator[message_pb2.Message, None]:
        """A thread, oldest message first."""
        request = transcript_pb2.ListMessagesRequest(
            user_id=user_id, agent=agent, thread_id=thread_id, page_size=500
        )
        return self._connection.pages("ListMessages", request, "messages")

    def threads(
        self, user_id: str, *, agent: str = ""
    ) -> AsyncGenerator[transcript_pb2.Thread, None]:
        """A user's threads, newest first."""
        request = transcript_pb2.ListThreadsRequest(user_id=user_id, agent=agent)
        return self._connection.pages("ListThreads", request, "threads")

    def users(self) -> AsyncGenerator[str, None]:
        """The ids of the tenant's users."""
        return self._connection.pages("ListUsers", transcript_pb2.ListUsersRequest(), "user_ids")

    def facts(
        self, user_id: str, *, agent: str = "", type: str = "", as_of: datetime | None = None
    ) -> AsyncGenerator[facts_pb2.Fact, None]:
        """The facts that hold now, or held at `as_of`."""
        request = facts_pb2.ListFactsRequest(
            user_id=user_id, agent=agent, type=type, as_of=to_timestamp(as_of)
        )
        return self._connection.pages("ListFacts", request, "facts")

    async def put_fact(
        self,
        user_id: str,
        type: str,
        key: str,
        value: str,
        *,
        agent: str = "",
        pinned: bool = False,
    ) -> facts_pb2.Fact:
        """States a fact. Its earlier value stays as history."""
        request = facts_pb2.PutFactRequest(
            user_id=user_id, agent=agent, type=type, key=key, value=value, pinned=pinned
        )
        reply: facts_pb2.PutFactResponse = await self.call("PutFact", request)
        return reply.fact

    async def delete_fact(self, user_id: str, type: str, key: str, *, agent: str = "") -> bool:
        """Forgets a fact with its history, and says whether there was one."""
        request = facts_pb2.DeleteFactRequest(user_id=user_id, agent=agent, type=type, key=key)
        return bool((await self.call("DeleteFact", request)).deleted)

    async def profile(self, user_id: str, *, agent: str = "") -> list[facts_pb2.ProfileLine]:
        """The standing profile, each line with its sources and any later words."""
        request = facts_pb2.GetProfileRequest(user_id=user_id, agent=agent)
        return list((await self.call("GetProfile", request)).lines)

    async def edit_profile(
        self,
        user_id: str,
        key: str,
        value: str | None = None,
        *,
        agent: str = "",
        pinned: bool | None = None,
        remove: bool = False,
        forget_replaced: bool = False,
    ) -> list[facts_pb2.ProfileLine]:
        """Corrects, adds, pins or removes a line, and returns the profile."""
        request = facts_pb2.EditProfileRequest(
            user_id=user_id, agent=agent, key=key, value=value, remove=remove
        )
        request.forget_replaced = forget_replaced
        if pinned is not None:
            request.pinned = pinned
        return list((await self.call("EditProfile", request)).lines)

    async def forget(
        self,
        user_id: str,
        text: str = "",
        *,
        message_id: str = "",
        chosen: Iterable[facts_pb2.HiddenText] = (),
        dry_run: bool = False,
    ) -> facts_pb2.ForgetResponse:
        """Hides a statement with its repeats and echoes. Its `candidates` can then be `chosen`."""
        request = facts_pb2.ForgetRequest(
            user_id=user_id, text=text, message_id=message_id, chosen=chosen, dry_run=dry_run
        )
        reply: facts_pb2.ForgetResponse = await self.call("Forget", request)
        return reply

    async def unforget(self, user_id: str, forget_id: str) -> facts_pb2.ForgetResponse:
        """Undoes one forgetting, and lists what is known again."""
        request = facts_pb2.UnforgetRequest(user_id=user_id, forget_id=forget_id)
        reply: facts_pb2.UnforgetResponse = await self.call("Unforget", request)
        return reply.restored

    def forgettings(self, user_id: str) -> AsyncGenerator[facts_pb2.Forgetting, None]:
        """What is forgotten, the latest first."""
        request = facts_pb2.ListForgettingsRequest(user_id=user_id)
        return self._connection.pages("ListForgettings", request, "forgettings")

    async def notes(self, user_id: str, *, agent: str = "") -> str:
        """The Markdown that an agent keeps about a user."""
        request = notes_pb2.GetNotesRequest(user_id=user_id, agent=agent)
        return str((await self.call("GetNotes", request)).notes.content)

    async def store_content(
        self,
        user_id: str,
        content: str,
        *,
        agent: str = "",
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
    ) -> transcript_pb2.StoreContentResponse:
        """Stores a large text outside any thread. The reply's `reference` can stand for it."""
        request = transcript_pb2.StoreContentRequest(
            user_id=user_id,
            agent=agent,
            content=content,
            content_type=content_type,
            metadata=metadata,
            request_id=uuid.uuid4().hex,
        )
        reply: transcript_pb2.StoreContentResponse = await self.call("StoreContent", request)
        return reply

    async def fetch_content(
        self, user_id: str, key: str, *, offset: int = 0, length: int = 0
    ) -> str:
        """The text behind a `MemoryRef`'s key or a message's id, or a range of its characters."""
        request = transcript_pb2.FetchContentRequest(
            user_id=user_id, key=key, offset=offset, length=length
        )
        return str((await self.call("FetchContent", request)).content)

    async def delete_message(self, user_id: str, message_id: str) -> bool:
        """Deletes a message and all that derives from it, and says whether there was one."""
        request = lifecycle_pb2.DeleteMessageRequest(user_id=user_id, message_id=message_id)
        return bool((await self.call("DeleteMessage", request)).messages)

    async def delete_thread(self, user_id: str, thread_id: str, *, agent: str = "") -> int:
        """Deletes a thread and all that derives from it, and counts its messages."""
        request = lifecycle_pb2.DeleteThreadRequest(
            user_id=user_id, agent=agent, thread_id=thread_id
        )
        return int((await self.call("DeleteThread", request)).messages)

    async def erase_user(self, user_id: str) -> lifecycle_pb2.EraseUserResponse:
        """Removes every record of a user, and counts them."""
        request = lifecycle_pb2.EraseUserRequest(user_id=user_id)
        reply: lifecycle_pb2.EraseUserResponse = await self.call("EraseUser", request)
        return reply

    async def export_user(
        self, user_id: str, *, timeout: float | None = None
    ) -> AsyncGenerator[str, None]:
        """Everything about a user, as lines of JSON without their line endings."""
        request = lifecycle_pb2.ExportUserRequest(user_id=user_id)
        async with aclosing(self._connection.stream("ExportUser", request, timeout)) as replies:
            async for reply in replies:
                for line in reply.lines:
                    yield line

    async def import_user(
        self,
        user_id: str,
        lines: Iterable[str],
        *,
        restore_deleted: bool = False,
        timeout: float | None = None,
    ) -> lifecycle_pb2.ImportUserResponse:
        """Restores an export. Doing it again changes nothing."""
        requests = _import_requests(user_id, lines, restore_deleted)
        async with aclosing(self._connection.stream("ImportUser", requests, timeout)) as replies:
            reply: lifecycle_pb2.ImportUserResponse = await anext(replies)
        return reply

    def chat(
        self,
        user_id: str,
        thread_id: str,
        text: str,
        *,
        agent: str = "",
        timeout: float | None = None,
        time_zone: str = "",
    ) -> AsyncGenerator[chat_pb2.ChatResponse, None]:
        """Streams a turn with the server's own model. Closing the stream stops the answer."""
        request = chat_pb2.ChatRequest(
            agent=agent, user_id=user_id, thread_id=thread_id, text=text, time_zone=time_zone
        )
        return self._connection.stream("Chat", request, timeout)

    async def close(self) -> None:
        await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_failure: object) -> None:
        await self.close()


def _listed(names: Sequence[str]) -> Sequence[str]:
    # Protobuf would take a string for a list of its letters.
    return [names] if isinstance(names, str) else names


def _import_requests(
    user_id: str, lines: Iterable[str], restore_deleted: bool
) -> Iterator[lifecycle_pb2.ImportUserRequest]:
    request = lifecycle_pb2.ImportUserRequest(user_id=user_id, restore_deleted=restore_deleted)
    size = 0
    for line in lines:
        if size and size + len(line) > _IMPORT_CHUNK_CHARACTERS:
            yield request
            request, size = lifecycle_pb2.ImportUserRequest(user_id=user_id), 0
        request.lines.append(line.rstrip("\r\n"))
        size += len(line)
    yield request
