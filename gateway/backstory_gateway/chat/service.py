"""`ChatService`: the chat turn for a client that sends only its new text."""

import hashlib
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import chat_pb2
from backstory.v1.chat_pb2 import ChatRequest, ChatResponse
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import AppendMessagesRequest
from backstory_gateway.access.credentials import permitted_user
from backstory_gateway.agents.catalogue import Catalogue
from backstory_gateway.chat.context import keys_set
from backstory_gateway.chat.request import AUTO_THREAD, TurnRequest
from backstory_gateway.chat.turn import Turns

CHAT_SERVICE = chat_pb2.DESCRIPTOR.services_by_name["ChatService"]


@dataclass(frozen=True)
class ChatService:
    agents: Catalogue
    turns: Turns

    async def Chat(self, request: ChatRequest, call: Call) -> AsyncGenerator[ChatResponse, None]:
        agent = self.agents.find(request.agent)
        thread_id = request.thread_id or agent.preset.memory.default_thread or ""
        if thread_id == AUTO_THREAD:
            # `auto` starts a new thread here. Naming it after the retry key lets a retry find it.
            digest = hashlib.sha256((request.request_id or call.run_id).encode()).hexdigest()
            thread_id = f"{AUTO_THREAD}-{digest[:32]}"
        turn = TurnRequest(
            agent=agent,
            user_id=permitted_user(call, request.user_id),
            thread_id=thread_id,
            messages=[Message(role="user", content=request.text)],
            request_id=request.request_id,
            replaces_message_id=request.replaces_message_id,
            explain=request.explain,
            asked_time_zone=request.time_zone,
        )
        if not request.text.strip():
            raise InvalidArgument("TEXT_MISSING", "the message is empty; send some text")
        if request.dry_run:
            yield ChatResponse(start=await self.turns.preview(turn, call))
            return
        if request.archive_only:
            yield ChatResponse(start=await self._archive(turn, call))
            return
        async with aclosing(self.turns.run(turn, call)) as events:
            async for event in events:
                assert isinstance(event, ChatResponse)  # only a client with tools gets calls
                yield event

    async def ListAgents(
        self, request: chat_pb2.ListAgentsRequest, call: Call
    ) -> chat_pb2.ListAgentsResponse:
        agents = [
            chat_pb2.Agent(
                name=agent.name,
                description=agent.preset.description,
                memory_policy=agent.preset.memory_policy,
                memory_agent=agent.memory_agent if agent.remembers else "",
            )
            for agent in self.agents
        ]
        has_model = self.turns.inference is not None
        return chat_pb2.ListAgentsResponse(agents=agents, has_model=has_model, tenant=call.tenant)

    async def _archive(self, turn: TurnRequest, call: Call) -> ChatResponse.Start:
        if not turn.agent.remembers:
            return ChatResponse.Start(run_id=call.run_id)
        memory = turn.agent.preset.memory
        request = AppendMessagesRequest(
            user_id=turn.user_id,
            agent=turn.agent.memory_agent,
            thread_id=turn.thread_id,
            messages=turn.messages,
            request_id=turn.request_id,
            replaces_message_id=turn.replaces_message_id,
            time_zone=turn.time_zone,
            extract_facts=memory.extract_facts,
            redaction=keys_set(memory.redaction),
        )
        stored = await self.turns.memory_api.by_name("AppendMessages", request, call)
        return ChatResponse.Start(
            run_id=call.run_id,
            thread_id=turn.thread_id,
            message_id=stored.message_ids[0],
            redacted=stored.redacted,
        )
