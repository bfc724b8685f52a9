"""Memory for an AutoGen agent, as its `model_context`."""

import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from autogen_core import FunctionCall, Image
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
    UserMessage,
)
from autogen_core.tools import FunctionTool

from backstory.client import AsyncClient
from backstory.errors import InvalidArgument
from backstory.messages import to_message
from backstory.tools import AGENT_TOOLS, Scope
from backstory.v1.context_pb2 import AssembleContextRequest, AssembleContextResponse
from backstory.v1.message_pb2 import Message
from backstory.v1.search_pb2 import Hit


class MemoryContext(ChatCompletionContext):
    """Stores each message as it is added, and gives the model a prompt inside `token_budget`.

    A `[MemoryRef: ...]` stands for a large output once its turn is over, or at once if it can't
    fit. AutoGen adds an agent's `system_message` and tools outside the budget: to count the first,
    pass it here as `system_prompt`.
    """

    def __init__(
        self,
        client: AsyncClient,
        user_id: str,
        thread_id: str | None = None,
        *,
        agent: str = "",
        system_prompt: str = "",
        token_budget: int = 4096,
        tokenizer: str = "",
    ) -> None:
        super().__init__()
        self._client = client
        self._system_prompt = system_prompt
        self._token_budget = token_budget
        self._tokenizer = tokenizer
        self._agent = agent
        self._open(user_id, thread_id or _new_thread_id())

    def _open(self, user_id: str, thread_id: str) -> None:
        self.user_id = user_id
        self.thread_id = thread_id
        # The turn is kept as it was typed, since the stored copy may be redacted.
        self._turn: list[Message] = []
        self._turn_instructions: list[str] = []

    async def add_message(self, message: LLMMessage) -> None:
        if isinstance(message, SystemMessage):
            # One that comes in mid-turn, as from AutoGen's own `Memory`, is for that turn only.
            if self._turn:
                self._turn_instructions.append(message.content)
            else:
                self._system_prompt = _joined([self._system_prompt, message.content])
            return
        messages = _from_autogen(message)
        ids = await self._client.append(
            self.user_id, self.thread_id, messages, agent=self._agent, extract_facts=True
        )
        for stored, message_id in zip(messages, ids, strict=True):
            stored.id = message_id
        if isinstance(message, UserMessage):
            self._turn, self._turn_instructions = messages, []
        elif self._turn:
            self._turn += messages

    async def get_messages(self) -> list[LLMMessage]:
        request = AssembleContextRequest(
            user_id=self.user_id,
            agent=self._agent,
            thread_id=self.thread_id,
            system_prompt=_joined([self._system_prompt, *self._turn_instructions]),
            messages=self._turn,
            token_budget=self._token_budget,
            tokenizer=self._tokenizer,
        )
        reply: AssembleContextResponse = await self._client.call("AssembleContext", request)
        return _to_autogen(reply.messages)

    async def clear(self) -> None:
        """Starts a new thread. The old one is kept, and can still be recalled."""
        self._open(self.user_id, _new_thread_id())

    async def save_state(self) -> Mapping[str, Any]:
        """Only where the conversation is: Backstory holds the rest."""
        return {"user_id": self.user_id, "agent": self._agent, "thread_id": self.thread_id}

    async def load_state(self, state: Mapping[str, Any]) -> None:
        if "messages" in state:  # saved by one of AutoGen's own contexts
            await super().load_state(state)
            await self.clear()
            while self._messages:
                await self.add_message(self._messages.pop(0))
        elif state.keys() >= {"user_id", "agent", "thread_id"}:
            self._agent = state["agent"]
            self._open(state["user_id"], state["thread_id"])
        else:
            raise InvalidArgument("BAD_STATE", "this is not a state that save_state returned")

    def update_user_id(self, user_id: str) -> None:
        """Turns to another user's memory. Nothing of the present user's comes along."""
        if user_id != self.user_id:
            self._open(user_id, self.thread_id)

    async def store(
        self, content: str, content_type: str = "", metadata: Mapping[str, str] | None = None
    ) -> str:
        """Stores a text apart from the thread, and returns its `[MemoryRef: key - summary]`."""
        stored = await self._client.store_content(
            self.user_id, content, agent=self._agent, content_type=content_type, metadata=metadata
        )
        return stored.reference

    async def retrieve(self, reference: str) -> str:
        """The whole text behind a reference, or behind its key."""
        named = re.search(r"\[MemoryRef: (\S+)", reference)
        return await self._client.fetch_content(self.user_id, named[1] if named else reference)

    async def search(self, query: str, limit: int = 10) -> list[Hit]:
        """Searches the user's threads and stored texts."""
        return await self._client.search(self.user_id, query, limit=limit)

    def reference_tool(self) -> FunctionTool:
        """A tool with which the agent reads what a reference stands for, a page at a time."""
        tool = AGENT_TOOLS["fetch_reference"]

        async def fetch(key: str, offset: int = 0) -> str:
            scope = Scope(self._client.call, self.user_id, self._agent)
            return (await tool.run(scope, {"key": key, "offset": offset})).text

        return FunctionTool(fetch, tool.description, tool.name)


def _from_autogen(
    message: UserMessage | AssistantMessage | FunctionExecutionResultMessage,
) -> list[Message]:
    if isinstance(message, FunctionExecutionResultMessage):
        return [
            Message(
                role="tool", name=result.name, tool_call_id=result.call_id, content=result.content
            )
            for result in message.content
        ]
    shaped: dict[str, Any] = {
        "role": "user" if isinstance(message, UserMessage) else "assistant",
        "content": message.content,
    }
    if message.source != shaped["role"]:
        shaped["name"] = message.source
    if isinstance(message, UserMessage) and isinstance(message.content, list):
        shaped["content"] = [
            part if isinstance(part, str) else part.to_openai_format() for part in message.content
        ]
    elif isinstance(message, AssistantMessage) and isinstance(message.content, list):
        shaped["content"] = message.thought
        shaped["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.content
        ]
    return [to_message(shaped)]


def _to_autogen(messages: Iterable[Message]) -> list[LLMMessage]:
    converted: list[LLMMessage] = []
    for message in messages:
        # AutoGen's OpenAI client refuses any other name.
        source = re.sub(r"[^A-Za-z0-9_-]", "_", message.name or message.role)[:64]
        if message.role == "system":
            converted.append(SystemMessage(content=message.content))
        elif message.role == "user":
            converted.append(UserMessage(content=_user_content(message), source=source))
        elif message.role == "tool":
            result = FunctionExecutionResult(
                content=message.content, name=message.name, call_id=message.tool_call_id
            )
            if converted and isinstance(converted[-1], FunctionExecutionResultMessage):
                converted[-1].content.append(result)
            else:
                converted.append(FunctionExecutionResultMessage(content=[result]))
        elif message.tool_calls:
            calls = [
                FunctionCall(call.id, call.function.arguments, call.function.name)
                for call in message.tool_calls
            ]
            thought = message.content or None
            converted.append(AssistantMessage(content=calls, thought=thought, source=source))
        else:
            converted.append(AssistantMessage(content=message.content, source=source))
    return converted


def _user_content(message: Message) -> str | list[str | Image]:
    parts: Iterable[Any] = message.parts
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    images = [Image.from_uri(url) for url in urls if re.match("data:image/(png|jpeg);base64,", url)]
    return [message.content, *images] if images else message.content


def _joined(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _new_thread_id() -> str:
    return f"autogen-{uuid.uuid4().hex[:12]}"
