"""One chat turn, from the user's message to the stored answer."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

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
            toolbox = Toolbox(turn, self.memory_api, call)

            # Without a model to answer, nothing is stored.
            if self.inference is None:
                raise FailedPrecondition(
                    "NO_MODEL",
                    "this server has no model, so it can't chat; start it with one, "
                    "or use AppendMessages and AssembleContext with your own",
                )
            about = GetModelRequest(model=turn.agent.preset.model)
            model = await self.inference.unary("GetModel", about, GetModelResponse, call)
            sampling = Sampling(**keys_set(turn.agent.preset.sampling) | turn.sampling)
            sampling.max_tokens = min(sampling.max_tokens, model.context_tokens // 2)
            answer = Answer(turn, sampling, toolbox, self.inference, call)
            record.usage = answer.usage

            if turn.agent.remembers:
                request = begin_request(turn, model, sampling.max_tokens, toolbox.definitions)
                thread = await self._begin(request, call)
                begun = thread.begun
            else:
                thread, begun = None, _without_memory(turn)
            record.thread_id, record.context = begun.thread_id, begun.context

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
                    extract_facts = turn.agent.preset.memory.extract_facts
                    message_ids = await thread.store(
                        answer.transcript(), extract_facts, turn.answer_id
                    )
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


def _without_memory(turn: TurnRequest) -> BeginTurnResponse:
    begun = BeginTurnResponse()
    if turn.system_prompt:
        begun.context.messages.append(Message(role="system", content=turn.system_prompt))
    begun.context.messages.extend(turn.messages)
    return begun
