"""One chat turn, from the user's message to the stored answer."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from backstory.errors import DeadlineExceeded, FailedPrecondition, InvalidArgument
from backstory.serving.call import Call
from backstory.serving.peer import Peer
from backstory.v1.chat_pb2 import ChatResponse
from backstory.v1.inference_pb2 import GetModelRequest, GetModelResponse, Sampling
from backstory.v1.message_pb2 import Message
from backstory.v1.turn_pb2 import BeginTurnRequest, BeginTurnResponse
from backstory_gateway.access.limits import TenantQuota, within
from backstory_gateway.chat.answer import Answer, Event
from backstory_gateway.chat.context import begin_request, keys_set, start_event
from backstory_gateway.chat.record import TurnRecord
from backstory_gateway.chat.request import TurnRequest
from backstory_gateway.chat.threads import HeldThread, Threads
from backstory_gateway.chat.toolbox import Toolbox
from backstory_gateway.memory_api import MemoryApi

_TOKENS_WITHOUT_A_MODEL = 4096


@dataclass(frozen=True)
class Turns:
    threads: Threads
    inference: Peer | None
    memory_api: MemoryApi
    streams: TenantQuota

    async def run(self, turn: TurnRequest, call: Call) -> AsyncGenerator[Event, None]:
        """Yields `Start`, the answer, then `Finish`. Use it under `contextlib.aclosing`."""
        call = within(call, turn.agent.preset.timeout_seconds)
        record = TurnRecord(turn.agent.name, turn.thread_id)
        with self.streams.place(call.tenant), record.kept():
            # Without a model to answer, nothing is stored.
            if self.inference is None:
                raise FailedPrecondition(
                    "NO_MODEL",
                    "this server has no model, so it can't chat; start it with one, "
                    "or use AppendMessages and AssembleContext with your own",
                )
            about = GetModelRequest(model=turn.agent.preset.model)
            model = await self.inference.unary("GetModel", about, GetModelResponse, call)
            toolbox = Toolbox(turn, model, self.memory_api, call)
            sampling = Sampling(**keys_set(turn.agent.preset.sampling) | turn.sampling)
            sampling.max_tokens = min(sampling.max_tokens, model.context_tokens // 2)
            answer = Answer(turn, sampling, toolbox, self.inference, call)
            record.usage = answer.usage

            if turn.agent.remembers:
                request = begin_request(turn, model, sampling.max_tokens, toolbox.definitions)
                thread = await self._begin(request, call)
                thread.answer_so_far = answer.transcript
                thread.extract_facts = turn.agent.preset.memory.extract_facts
                begun = thread.begun
            else:
                thread, begun = None, _without_memory(turn)
            record.thread_id, record.context = begun.thread_id, begun.context

            if begun.HasField("answer"):
                record.outcome = "stop"
                for event in _replayed(call.run_id, begun):
                    yield event
                return
            message_ids: Sequence[str] | None = ()
            try:
                yield ChatResponse(start=start_event(call.run_id, begun))
                events = answer.generate(begun.context.messages, thread.shrink if thread else None)
                async with aclosing(events):
                    async for event in events:
                        record.saw_output()
                        yield event
            finally:
                # However the turn ends, what the client saw is stored and the thread is freed.
                if thread and turn.remember:
                    message_ids = await thread.store(answer.transcript(), turn.answer_id)
            if message_ids is None:
                raise DeadlineExceeded(
                    "ANSWER_PENDING",
                    "the answer is complete, but the memory service or Postgres is not answering; "
                    "it will be stored when they are back, so don't send the turn again",
                )

            record.outcome = answer.finish_reason
            yield ChatResponse(
                finish=ChatResponse.Finish(
                    reason=answer.finish_reason,
                    usage=answer.usage,
                    message_id=message_ids[-1] if message_ids else "",
                )
            )

    async def preview(self, turn: TurnRequest, call: Call) -> ChatResponse.Start:
        """What the agent would be given. Nothing is stored, and no model answers."""
        if not turn.agent.remembers:
            return start_event(call.run_id, _without_memory(turn))
        model = GetModelResponse(context_tokens=_TOKENS_WITHOUT_A_MODEL)
        if self.inference:
            about = GetModelRequest(model=turn.agent.preset.model)
            model = await self.inference.unary("GetModel", about, GetModelResponse, call)
        answer_tokens = min(turn.agent.preset.sampling.max_tokens, model.context_tokens // 2)
        tools = Toolbox(turn, model, self.memory_api, call).definitions
        request = begin_request(
            replace(turn, remember=False, retry=True), model, answer_tokens, tools
        )
        return start_event(call.run_id, (await self._begin(request, call)).begun)

    async def _begin(self, request: BeginTurnRequest, call: Call) -> HeldThread:
        try:
            return await self.threads.begin(request, call)
        except InvalidArgument as error:
            if error.reason != "BUDGET_TOO_SMALL":
                raise
            # A chat's client names no budget.
            origin = (
                "The budget is the model's context, BACKSTORY_MODEL_CONTEXT_TOKENS, "
                "less the answer's max_tokens"
            )
            raise InvalidArgument(
                error.reason, f"{error.message}. {origin}", **error.details
            ) from None


def _replayed(run_id: str, begun: BeginTurnResponse) -> Iterator[Event]:
    """The answer that the turn's retry key was given before."""
    answer, start = begun.answer, start_event(run_id, begun)
    start.replayed_message_id = answer.id
    yield ChatResponse(start=start)
    yield ChatResponse(text=answer.content)
    yield from answer.tool_calls
    reason = "tool_calls" if answer.tool_calls else "stop"
    yield ChatResponse(finish=ChatResponse.Finish(reason=reason, message_id=answer.id))


def _without_memory(turn: TurnRequest) -> BeginTurnResponse:
    begun = BeginTurnResponse()
    if turn.system_prompt:
        begun.context.messages.append(Message(role="system", content=turn.system_prompt))
    begun.context.messages.extend(turn.messages)
    return begun
