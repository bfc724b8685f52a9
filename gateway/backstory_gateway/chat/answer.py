"""The model's side of a turn: generating, and running its memory tools until it answers."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing

from backstory.errors import BackstoryError, InvalidArgument, Unavailable
from backstory.serving.call import Call
from backstory.serving.peer import Peer
from backstory.v1.chat_pb2 import ChatResponse
from backstory.v1.inference_pb2 import GenerateRequest, GenerateResponse, Sampling
from backstory.v1.message_pb2 import Message, ToolCall, Usage
from backstory_gateway.chat.request import TurnRequest
from backstory_gateway.chat.toolbox import Toolbox

# A piece of the answer, or a call of one of the client's own tools.
Event = ChatResponse | ToolCall
# Gives the context again, smaller by at least so many tokens.
Shrink = Callable[[int], Awaitable[Sequence[Message]]]

_MAX_SHRINKS = 3


class Answer:
    def __init__(
        self, turn: TurnRequest, sampling: Sampling, toolbox: Toolbox, inference: Peer, call: Call
    ) -> None:
        self._turn, self._sampling, self._toolbox = turn, sampling, toolbox
        self._inference, self._call = inference, call
        self._context: Sequence[Message] = ()
        self._tool_steps: list[Message] = []
        self._text: list[str] = []
        self._client_calls: list[ToolCall] = []
        # Empty until the answer is complete.
        self.finish_reason = ""
        self.usage = Usage()

    async def generate(
        self, context: Sequence[Message], shrink: Shrink | None
    ) -> AsyncGenerator[Event, None]:
        self._context = context
        step = 0
        while not self.finish_reason:
            request = self._request(step)
            calls: list[ToolCall] = []
            reason = ""
            async with aclosing(self._generate_once(request, shrink)) as responses:
                async for response in responses:
                    match response.WhichOneof("event"):
                        case "text":
                            self._text.append(response.text)
                            yield ChatResponse(text=response.text)
                        case "reasoning":
                            yield ChatResponse(reasoning=response.reasoning)
                        case "tool_call":
                            calls.append(response.tool_call)
                        case "finish":
                            reason = response.finish.reason
                            self._count(response.finish.usage)
            if not reason:
                raise Unavailable("ANSWER_CUT_OFF", "the model stopped in mid-answer; ask again")

            ours, theirs = self._toolbox.split(calls, step)
            # Each group becomes a message, and the provider wants its fields back with both.
            if ours and theirs and (fields := calls[0].provider_message_fields).fields:
                for first in (ours[0], theirs[0]):
                    first.provider_message_fields.CopyFrom(fields)
            if ours:
                self._tool_steps += await self._toolbox.run(ours)
            if theirs:
                self._client_calls = theirs if self._turn.parallel_tool_calls else theirs[:1]
                self.finish_reason = "tool_calls"
            elif not ours:
                self.finish_reason = "stop" if reason == "tool_calls" else reason
            step += 1
        for client_call in self._client_calls:
            yield client_call

    def transcript(self) -> list[Message]:
        """What to store. All text is in the last message, as a client would resend it."""
        if not (self.finish_reason or self._text):
            return self._tool_steps
        reply = Message(
            role="assistant",
            content=self._turn.unfinished_answer + "".join(self._text),
            tool_calls=self._client_calls,
            interrupted=self.finish_reason in ("", "content_filter"),
        )
        return [*self._tool_steps, reply]

    def _request(self, step: int) -> GenerateRequest:
        turn = self._turn
        tools, tool_choice, required_tool = self._toolbox.offer(step)
        return GenerateRequest(
            model=turn.agent.preset.model,
            sampling=self._sampling,
            from_preset=sorted(Sampling.DESCRIPTOR.fields_by_name.keys() - turn.sampling.keys()),
            tools=tools,
            tool_choice=tool_choice,
            required_tool=required_tool,
            json_schema=turn.json_schema,
            response_format=turn.response_format,
            extra_body=turn.agent.preset.extra_body or None,
            # Callers that name no user must not share cached prompts with each other.
            user_id=turn.user_id or f"backstory:{self._call.run_id}",
            shared_prompt=turn.agent.prompt,
        )

    async def _generate_once(
        self, request: GenerateRequest, shrink: Shrink | None
    ) -> AsyncGenerator[GenerateResponse, None]:
        # Tool results, or another tokenizer's count, can push a prompt past the model's context.
        for shrinks_left in range(_MAX_SHRINKS, -1, -1):
            del request.messages[:]
            request.messages.extend([*self._context, *self._turn.continuation, *self._tool_steps])
            stream = self._inference.stream("Generate", request, GenerateResponse, self._call)
            try:
                async with aclosing(stream):
                    async for response in stream:
                        yield response
                return
            except BackstoryError as error:
                is_refusal = isinstance(error, InvalidArgument) and not self._tool_steps
                if is_refusal and shrinks_left and self._toolbox.do_without(error):
                    del request.tools[:]
                    request.tool_choice = ""
                    continue
                if not (error.reason == "CONTEXT_OVERFLOW" and shrink and shrinks_left):
                    raise
                self._context = await shrink(int(error.details.get("excess_tokens", 0)))

    def _count(self, usage: Usage) -> None:
        self.usage.prompt_tokens += usage.prompt_tokens
        self.usage.completion_tokens += usage.completion_tokens
        self.usage.cached_tokens += usage.cached_tokens
