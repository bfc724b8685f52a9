"""One request's progress: from logits to tokens, and from tokens to events."""

import asyncio
import codecs
import time

from backstory.errors import InvalidArgument
from backstory.messages import to_dict
from backstory.v1.inference_pb2 import GenerateRequest, GenerateResponse
from backstory.v1.message_pb2 import Usage
from backstory_inference import metrics
from backstory_inference.answer import AnswerParser, Part
from backstory_inference.llama.grammar import Grammar, Grammars
from backstory_inference.llama.model import Model
from backstory_inference.llama.sampler import Sampler
from backstory_inference.prompt.builder import PromptBuilder
from backstory_inference.request import answer_limit, callable_tools, must_call
from backstory_inference.scheduling.scheduler import Sequence

Event = GenerateResponse | Exception

UNREADABLE_CALLS = (
    "this model writes tool calls in a form that Backstory can't read; "
    "leave out tools, or run it in llama-server and start with --upstream"
)


class Generation(Sequence):
    """Made on any thread. From then on the engine's thread owns all of it but `outbox`."""

    def __init__(
        self,
        request: GenerateRequest,
        tenant: str,
        model: Model,
        prompts: PromptBuilder,
        grammars: Grammars,
    ) -> None:
        tools = callable_tools(request)
        if tools and not prompts.template.has_readable_calls:
            raise InvalidArgument("TOOLS_UNSUPPORTED", UNREADABLE_CALLS, param="tools")
        prompt = prompts.build(request)
        super().__init__(
            tokens=prompt.tokens,
            owner=(tenant, request.user_id) if request.user_id else None,
            shared_length=prompt.shared_length,
            background=request.background,
        )
        # Unbounded, so that a slow reader stalls nobody; `max_tokens` limits what it can hold.
        self.outbox: asyncio.Queue[Event] = asyncio.Queue()
        self._unsent: list[Event] = []
        # When each of the last tokens was chosen, for those that the parser hasn't had yet.
        self._unparsed: list[float] = []
        self._pace = metrics.Pace(self.background, self.arrived_at)
        self.is_finished = False

        self._model = model
        self._prompt_tokens = len(prompt.tokens)
        self._limit = answer_limit(request, len(prompt.tokens), model.context_tokens)
        self._sampler = Sampler(request.sampling, model, self._limit)
        self._characters = codecs.getincrementaldecoder("utf-8")("replace")

        call_format, reasoning = prompt.call_format, prompts.template.reasoning
        self._must_call = must_call(request)
        # Whether the text so far can change the next token, or end the answer.
        self._is_watched = bool(tools or request.json_schema or request.sampling.stop)
        self._parser = AnswerParser(
            stops=request.sampling.stop,
            start=prompt.start,
            reasoning=reasoning,
            call_format=call_format,
            schemas={tool.function.name: to_dict(tool.function.parameters) for tool in tools},
        )
        self._opener = prompts.call_opener(call_format) if tools else []
        # The control tokens that the parser has to see. Inside a call, it sees them all.
        self._shown = {*self._opener, *prompts.markers_in(*reasoning)}
        self._forced: list[int] = []

        strict = any(tool.function.strict for tool in tools)
        self._call_grammar = grammars.for_call(tools, call_format, strict) if tools else None
        self._wants_json = strict and not call_format.has_json_arguments
        self._calls_read = 0
        self._grammar: Grammar | None = None
        if self._must_call:
            self._grammar = self._call_grammar
        elif request.json_schema:
            self._grammar = grammars.for_schema(request.json_schema)

    @property
    def written(self) -> int:
        return len(self.tokens) - self._prompt_tokens

    def advance(self, row: int) -> None:
        """Picks the next token from a row of the model's logits."""
        token = self._choose(row)
        self.tokens.append(token)
        self._unparsed.append(time.monotonic())
        if token in self._model.vocabulary.endings:
            self._finish("stop")
            return
        if self._is_watched:
            self._parse()
            if self._parser.stopped or self._follow_grammar():
                self._finish("stop")
                return
        if self.written == self._limit:
            self._finish("length")

    def fail(self, error: Exception) -> None:
        self._parse()
        self._unsent.append(error)
        self.is_finished = True

    def take_events(self) -> list[Event]:
        """Those not yet sent, with neighbouring pieces of text joined."""
        self._parse()
        events: list[Event] = []
        for event in self._unsent:
            match events[-1:], event:
                case [GenerateResponse() as last], GenerateResponse() if last.text and event.text:
                    last.text += event.text
                case _:
                    events.append(event)
        self._unsent = []
        return events

    def _parse(self) -> None:
        """A step empties the CPU's caches, so this costs far less once for several tokens."""
        vocabulary, times, data = self._model.vocabulary, self._unparsed, b""
        self._unparsed = []
        for token, at in zip(self.tokens[len(self.tokens) - len(times) :], times, strict=True):
            self._pace.token(at)
            is_shown = token in self._shown or self._parser.part is Part.CALLS
            if token not in vocabulary.endings and (is_shown or token not in vocabulary.control):
                data += vocabulary.piece(token)
        if data:
            self._unsent += self._parser.feed(self._characters.decode(data))

    def _choose(self, row: int) -> int:
        if self._forced:
            return self._forced.pop(0)
        if not self._grammar:
            return self._sampler.sample(row)
        logits = self._model.logits(row)
        # An answer that must follow a schema may still be a call instead.
        may_call = self._opener and not self._must_call and not self.written
        if may_call and logits.argmax() == self._opener[0]:
            self._grammar, self._forced = None, self._opener[1:]
            return self._opener[0]
        self._grammar.mask(logits)
        token = self._sampler.sample(row)
        self._grammar.accept(token)
        return token

    def _follow_grammar(self) -> bool:
        """Holds each call that the model begins to its tool's schema. True at the answer's end."""
        parser, grammar = self._parser, self._grammar
        if grammar and (self._must_call or grammar is not self._call_grammar):
            return grammar.is_complete
        if parser.calls > self._calls_read or (grammar and grammar.is_complete):
            self._grammar, self._calls_read = None, parser.calls
        if self._grammar or not self._call_grammar:
            return False
        begun = parser.open_call
        if begun is None and self._wants_json and parser.has_just_opened_a_call:
            begun = ""
        if begun is not None:
            fits = self._call_grammar.restart(begun) and not self._call_grammar.is_complete
            self._grammar = self._call_grammar = self._call_grammar if fits else None
        return False

    def _finish(self, reason: str) -> None:
        self._parse()
        # Half a call is of no use to anyone, and isn't the answer's text.
        if not (reason == "length" and self._parser.part is Part.CALLS):
            self._unsent += self._parser.finish()
        usage = Usage(
            prompt_tokens=self._prompt_tokens,
            completion_tokens=self.written,
            cached_tokens=self.cached,
        )
        reason = "tool_calls" if self._parser.calls else reason
        self._unsent += [
            GenerateResponse(finish=GenerateResponse.Finish(reason=reason, usage=usage))
        ]
        self.is_finished = True
