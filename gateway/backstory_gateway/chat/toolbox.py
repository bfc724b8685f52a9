"""The tools of one turn: the preset's memory tools, which we run, beside the client's own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from backstory import tools
from backstory.errors import BackstoryError, InvalidArgument
from backstory.serving.call import Call
from backstory.v1.inference_pb2 import GetModelResponse
from backstory.v1.message_pb2 import Message, Tool, ToolCall
from backstory.v1.search_pb2 import SearchFilter
from backstory_gateway.chat.request import TurnRequest
from backstory_gateway.memory_api import MemoryApi

# The models that were taken to call tools, and refused them.
_REFUSING: set[str] = set()
# In tokens. In a smaller context their schemas would crowd out the memory, or the turn itself.
_ROOM_FOR_OPTIONAL_TOOLS = 2048


class Toolbox:
    def __init__(
        self, turn: TurnRequest, model: GetModelResponse, memory_api: MemoryApi, call: Call
    ) -> None:
        self._turn, self._model = turn, model.name
        memory = turn.agent.preset.memory
        # A turn that dictates its answer's form has no room for a call that nobody asked for.
        is_free = turn.tool_choice in ("", "auto") and not (
            turn.required_tool or turn.json_schema or turn.response_format or turn.unfinished_answer
        )
        is_able = is_free and model.calls_tools and model.name not in _REFUSING
        is_able &= model.context_tokens >= _ROOM_FOR_OPTIONAL_TOOLS
        names = [*memory.tools, *(memory.optional_tools if is_able else ())]
        self._max_steps = memory.max_tool_steps
        self._client_names = {tool.function.name for tool in turn.client_tools}
        # A client's tool hides ours of the same name.
        self._ours: dict[str, tools.Tool] = {
            name: tool
            for name, tool in tools.ALL_TOOLS.items()
            if name in names
            and name not in self._client_names
            and (turn.remember or tool.read_only)
        }
        collections = memory.recall.collections
        self._scope = tools.Scope(
            # The preset's collections are open to its users, whatever their tokens say.
            partial(memory_api.by_name, call=replace(call, collections=frozenset(collections))),
            turn.user_id,
            turn.agent.memory_agent,
            SearchFilter(**memory.recall.filter.model_dump(exclude_defaults=True)),
            turn.time_zone,
            collections,
        )
        self.definitions = [*(t.definition() for t in self._ours.values()), *turn.client_tools]
        self._check_choice()

    def offer(self, step: int) -> tuple[Sequence[Tool], str, str]:
        """The tools, the `tool_choice` and the required tool for one step of the turn."""
        turn = self._turn
        offered = self.definitions if step < self._max_steps else turn.client_tools
        if not offered:
            return (), "", ""
        # Once a memory tool has satisfied `tool_choice`, stop forcing calls, or no answer comes.
        if step and (turn.required_tool in self._ours or not turn.client_tools):
            return offered, "auto", ""
        return offered, turn.tool_choice, turn.required_tool

    def do_without(self, refusal: BackstoryError) -> bool:
        """Drops the optional tools, if they are all there is and the model has refused tools."""
        is_asked_for = self._turn.client_tools or self._turn.agent.preset.memory.tools
        if is_asked_for or not self._ours or "tool" not in refusal.message.lower():
            return False
        _REFUSING.add(self._model)
        self._ours, self.definitions = {}, []
        return True

    def split(self, calls: list[ToolCall], step: int) -> tuple[list[ToolCall], list[ToolCall]]:
        """The calls for us to run, and those for the client. An unknown name is ours, to refuse."""
        theirs = [call for call in calls if call.function.name in self._client_names]
        ours = [call for call in calls if call.function.name not in self._client_names]
        return ours if step < self._max_steps else [], theirs

    async def run(self, calls: list[ToolCall]) -> list[Message]:
        """Runs the calls in order, and returns them with their results."""
        messages = [Message(role="assistant", tool_calls=calls)]
        for call in calls:
            if tool := self._ours.get(call.function.name):
                text = (await tool.run(self._scope, call.function.arguments)).text
            else:
                text = "Error: there is no such tool."
            messages.append(Message(role="tool", tool_call_id=call.id, content=text))
        return messages

    def _check_choice(self) -> None:
        names = [tool.function.name for tool in self.definitions]
        required = self._turn.required_tool
        if (required and required not in names) or (
            self._turn.tool_choice == "required" and not names
        ):
            raise InvalidArgument(
                "BAD_TOOL_CHOICE",
                f"tool_choice needs one of this turn's tools: {', '.join(names) or 'it has none'}",
                param="tool_choice",
            )
