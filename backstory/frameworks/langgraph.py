"""Memory for a LangGraph agent, as middleware for `langchain.agents.create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, NotRequired

from google.protobuf.message import Message as Request
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    SystemMessage,
    convert_to_messages,
    convert_to_openai_messages,
)
from langchain_core.tools import StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config

from backstory.client import Client
from backstory.client.blocking import run_now
from backstory.errors import InvalidArgument
from backstory.tools import AGENT_TOOLS, Scope, Tool
from backstory.v1.transcript_pb2 import ListMessagesRequest

_BATCH_MESSAGES = 200


class _State(AgentState[Any]):
    # When the run began, and its question's id. A checkpointer keeps them if the run fails.
    backstory_unstored: NotRequired[Annotated[list[str], PrivateStateAttr]]


class MemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """Gives each model call a prompt inside `token_budget`, and stores each turn as it goes.

    `user_id` and `thread_id` come from the run's `configurable`. Earlier turns come from Backstory,
    so the agent needs no checkpointer, and its own state never holds recalled text.
    """

    state_schema = _State

    def __init__(
        self,
        client: Client,
        *,
        agent: str = "",
        token_budget: int = 4096,
        tokenizer: str = "",
        tools: Sequence[str] = tuple(AGENT_TOOLS),
    ) -> None:
        if unknown := set(tools) - AGENT_TOOLS.keys():
            problem = f"no memory tool {min(unknown)!r}; choose from {', '.join(AGENT_TOOLS)}"
            raise InvalidArgument("BAD_TOOL", problem)
        self._client = client
        self._agent = agent
        self._token_budget = token_budget
        self._tokenizer = tokenizer
        self.tools = [self._adapt(AGENT_TOOLS[name]) for name in tools]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_memory(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_memory, request))

    def before_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        """Stores a thread that began without Backstory, or what a failed run left of its turn."""
        earlier, turn = _split(state["messages"])
        began_at, question_id = state.get("backstory_unstored") or ("", "")
        _, last_turn = _split(earlier)
        if earlier and self._is_new_thread():
            self._store(earlier)
        elif question_id and last_turn and last_turn[0].id == question_id:
            self._store(last_turn, began_at)
        now = datetime.now(UTC).isoformat()
        return {"backstory_unstored": [now, turn[0].id or ""] if turn else []}

    async def abefore_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    def after_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        _, turn = _split(state["messages"])
        self._store(turn)
        return {"backstory_unstored": []}

    async def aafter_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _is_new_thread(self) -> bool:
        request = ListMessagesRequest(
            user_id=_configured("user_id"),
            agent=self._agent,
            thread_id=_configured("thread_id"),
            page_size=1,
        )
        return not self._client.call("ListMessages", request).messages

    def _store(self, messages: Sequence[AnyMessage], said_at: str = "") -> None:
        user_id, thread_id = _configured("user_id"), _configured("thread_id")
        for start in range(0, len(messages), _BATCH_MESSAGES):
            batch = _shaped(messages[start : start + _BATCH_MESSAGES])
            if said_at:
                batch = [{**message, "created_at": said_at} for message in batch]
            self._client.append(user_id, thread_id, batch, agent=self._agent, extract_facts=True)

    def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        _, turn = _split(request.messages)
        self._store(turn)  # first, so that a reference can stand for an output that can't fit
        instructions = [request.system_message, *request.messages]
        context = self._client.context(
            _configured("user_id"),
            _configured("thread_id"),
            _shaped(turn),
            agent=self._agent,
            system_prompt="\n\n".join(
                dict.fromkeys(item.text for item in instructions if isinstance(item, SystemMessage))
            ),
            tools=map(convert_to_openai_tool, request.tools),
            token_budget=self._token_budget,
            tokenizer=self._tokenizer,
        )
        prompt: list[Any] = convert_to_messages(context.messages)
        # In mid-turn, providers want their own messages back whole, with signed reasoning.
        for position, original in enumerate(turn, len(prompt) - len(turn)):
            if isinstance(original, AIMessage) and isinstance(prompt[position], AIMessage):
                prompt[position] = original
        system = prompt.pop(0) if prompt and isinstance(prompt[0], SystemMessage) else None
        return request.override(system_message=system, messages=prompt)

    def _adapt(self, tool: Tool) -> StructuredTool:
        async def call(method: str, request: Request) -> Any:
            return self._client.call(method, request)

        def run(**arguments: object) -> str:
            result = run_now(tool.run(Scope(call, _configured("user_id"), self._agent), arguments))
            if result.failed:
                raise ToolException(result.text)
            return result.text

        return StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.schema,
            func=run,
            handle_tool_error=True,
        )


def _shaped(messages: Sequence[AnyMessage]) -> list[dict[str, Any]]:
    # With their own ids, messages are stored once however often they are sent.
    return [
        {**shaped, "source_id": message.id and f"{message.id}/{n}"}
        for message in messages
        for n, shaped in enumerate(convert_to_openai_messages([message]))
    ]


def _split(messages: Sequence[AnyMessage]) -> tuple[list[AnyMessage], list[AnyMessage]]:
    """The earlier turns; and the user's last messages in a row, with all that followed them."""
    said: list[AnyMessage] = [
        message for message in messages if not isinstance(message, SystemMessage)
    ]
    starts = [
        position
        for position, message in enumerate(said)
        if isinstance(message, HumanMessage)
        and not (position and isinstance(said[position - 1], HumanMessage))
    ]
    start = max(starts, default=0)
    return said[:start], said[start:]


def _configured(key: str) -> str:
    value = get_config().get("configurable", {}).get(key)
    if value in (None, ""):
        raise InvalidArgument(
            f"{key.upper()}_MISSING",
            f"the run names no {key}; invoke the agent with "
            "{'configurable': {'user_id': ..., 'thread_id': ...}}",
        )
    return str(value)
