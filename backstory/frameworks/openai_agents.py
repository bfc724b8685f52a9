"""Memory for the OpenAI Agents SDK: a session, and an input filter that recalls."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from agents import FunctionTool, TResponseInputItem
from agents.memory import SessionABC
from agents.models.chatcmpl_converter import Converter
from agents.run import CallModelData, ModelInputData

from backstory.client import AsyncClient
from backstory.messages import to_message, to_openai
from backstory.v1.message_pb2 import Message

_BATCH_MESSAGES = 200
# The others, such as reasoning and hosted tools' calls, matter only to the run that made them.
_STORED_TYPES = ("message", "function_call", "function_call_output")


class MemorySession(SessionABC):
    """Keeps a conversation as the thread `session_id` of a user.

    A session is told no question, so it can't recall. For that, give the run
    `RunConfig(call_model_input_filter=session.recall, tracing_disabled=True)` as well. The SDK's
    traces would send the conversation to OpenAI.
    """

    def __init__(
        self,
        client: AsyncClient,
        user_id: str,
        session_id: str,
        *,
        agent: str = "",
        token_budget: int = 4096,
        tokenizer: str = "",
    ) -> None:
        self.session_id = session_id
        self._client = client
        self._user_id = user_id
        self._agent = agent
        self._token_budget = token_budget
        self._tokenizer = tokenizer
        # The SDK stores a turn as it goes. With their ids, a prompt holds its messages only once.
        self._turn_ids: dict[tuple[str, str], str] = {}

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        messages = await self._messages()
        self._turn_ids = {}
        if messages and (messages[-1].role != "assistant" or messages[-1].tool_calls):
            # The turn is unfinished. After an approval, it may go on in another process.
            self._turn_ids = {_key(message): message.id for message in messages}
        # A system message is stored without its text, unless redaction is off.
        shown = (message for message in messages if message.content or message.role != "system")
        items = [item for message in shown for item in _to_items(to_openai(message))]
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        messages = _to_messages(items)
        for start in range(0, len(messages), _BATCH_MESSAGES):
            batch = messages[start : start + _BATCH_MESSAGES]
            ids = await self._client.append(
                self._user_id, self.session_id, batch, agent=self._agent, extract_facts=True
            )
            self._turn_ids.update(zip(map(_key, batch), ids, strict=True))

    async def pop_item(self) -> TResponseInputItem | None:
        if not (messages := await self._messages()):
            return None
        # One message holds an answer's text and all its calls, and each of those is an item.
        *kept, popped = _to_items(to_openai(messages[-1]))
        await self._client.delete_message(self._user_id, messages[-1].id)
        await self.add_items(kept)
        return cast(TResponseInputItem, popped)

    async def clear_session(self) -> None:
        await self._client.delete_thread(self._user_id, self.session_id, agent=self._agent)

    async def recall(self, data: CallModelData[Any]) -> ModelInputData:
        """The prompt inside `token_budget`: the thread's end, what is recalled, and the turn."""
        items: list[Any] = data.model_data.input
        asked = [index for index, item in enumerate(items) if item.get("role") == "user"]
        if not asked:
            return data.model_data
        start = asked[-1]
        while start and items[start - 1].get("role") in ("user", "system", "developer"):
            start -= 1
        turn = _to_messages(items[start:])
        for message in turn:
            message.id = self._turn_ids.get(_key(message), "")
        context = await self._client.context(
            self._user_id,
            self.session_id,
            turn,
            agent=self._agent,
            system_prompt=data.model_data.instructions or "",
            tools=[_to_tool(tool) for tool in data.agent.tools if isinstance(tool, FunctionTool)],
            token_budget=self._token_budget,
            tokenizer=self._tokenizer,
        )
        shown = list(context.messages)
        instructions = shown.pop(0)["content"] if shown[0]["role"] == "system" else None
        end = max(index for index, message in enumerate(shown) if message["role"] == "user") + 1
        prompt = [item for message in shown[:end] for item in _to_items(message)]
        # In mid-turn, providers want their own items back whole, with their reasoning. Only an
        # output that can't fit gives way, to its `MemoryRef`.
        outputs = {m["tool_call_id"]: m["content"] for m in shown[end:] if m["role"] == "tool"}
        for item in items[asked[-1] + 1 :]:
            if item.get("type") == "function_call_output" and isinstance(item["output"], str):
                item = {**item, "output": outputs.get(item["call_id"], item["output"])}
            prompt.append(item)
        return ModelInputData(prompt, instructions)

    async def _messages(self) -> list[Message]:
        thread = self._client.messages(self._user_id, self.session_id, agent=self._agent)
        return [message async for message in thread]


def _key(message: Message) -> tuple[str, str]:
    calls = " ".join(call.id for call in message.tool_calls)
    return message.role, calls or message.tool_call_id or message.content


def _to_tool(tool: FunctionTool) -> dict[str, Any]:
    described = {"name": tool.name, "description": tool.description}
    return {"type": "function", "function": described | {"parameters": tool.params_json_schema}}


def _to_messages(items: Sequence[TResponseInputItem]) -> list[Message]:
    stored = [item for item in items if item.get("type", "message") in _STORED_TYPES]
    return [to_message(message) for message in Converter.items_to_messages(stored)]


def _to_items(message: Mapping[str, Any]) -> Iterator[Any]:
    role, content, calls = message["role"], message["content"], message.get("tool_calls", ())
    if isinstance(content, list):
        content = [_to_input_part(part) for part in content]
    if role == "tool":
        call_id = message["tool_call_id"]
        yield {"type": "function_call_output", "call_id": call_id, "output": content}
    elif content or not calls:
        yield {"role": role, "content": content}
    for call in calls:
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _to_input_part(part: Mapping[str, Any]) -> Mapping[str, Any]:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": file}:
            return {"type": "input_file", **file}
    return part
