"""Measures what a chat template adds to a prompt, so that others can count without rendering."""

import json
import math
from collections.abc import Sequence
from itertools import pairwise, product

from backstory.errors import InvalidArgument
from backstory.messages import ROLES
from backstory.v1.inference_pb2 import GenerateRequest, TemplateOverhead
from backstory.v1.message_pb2 import Message, Tool, ToolCall
from backstory_inference.prompt.builder import PromptBuilder
from backstory_inference.prompt.tools import openai_tool, stable_json

# A conversation is written as its roles. `call` is an assistant's message with one call.
Shape = tuple[str, ...]

_HISTORIES: list[Shape] = [
    ("system", "user"),
    ("system", "user", "assistant"),
    ("system", "user", "assistant", "user"),
    ("system", "user", "call"),
    ("system", "user", "call", "tool"),
    ("system", "user", "call", "tool", "assistant"),
]
_OPENINGS: list[Shape] = [
    ("user",),
    ("assistant",),
    ("assistant", "user"),
    ("user", "assistant"),
    ("user", "system", "user"),
    ("user", "call", "tool"),
    ("call", "tool", "user"),
]
# Where a template takes a tool's JSON apart, a token may be lost at each seam.
_SEAMS_OF_A_TOOL = 6


def measure_overhead(builder: PromptBuilder) -> TemplateOverhead:
    """Each bound is the most by which the ones before it fall short, over a set of probes."""
    overhead = TemplateOverhead()
    meter = _Meter(builder, overhead)

    for role in ROLES:
        shapes = [s for s in _HISTORIES if role == "tool" or s[-1] not in ("call", "tool")]
        overhead.message[role] = meter.growth(
            *((_request(shape), _request((*shape, role))) for shape in shapes)
        )
    # What it takes to go on after a tool's result is counted with that, and not with every message.
    called = ("system", "user", "call")
    overhead.message["tool"] += meter.growth(
        *((_request(called), _request((*called, "tool", role))) for role in ROLES)
    )
    overhead.tool_call = meter.growth(
        *(
            (_request((*shape, before, *after)), _request((*shape, then, *after)))
            for shape in _HISTORIES
            for before, then in (("assistant", "call"), ("call", "calls"))
            for after in ((), ("tool",))
        )
    )
    loops = [_request(("system", "user", "call", "tool"), keys=keys) for keys in (0, 1, 2)]
    overhead.argument_key = meter.growth(*pairwise(loops))
    schemas = ("", "{}")
    with_system = [("system",), *(("system", *shape) for shape in _OPENINGS)]
    overhead.prompt = meter.shortfall(
        *(_request(shape, json_schema=schema) for shape, schema in product(with_system, schemas))
    )
    overhead.default_system = meter.shortfall(
        *(_request(shape, json_schema=schema) for shape, schema in product(_OPENINGS, schemas))
    )

    with_tool = _request(("system", "user"), tools=1)
    shown, form = builder.render(with_tool).texts, openai_tool(with_tool.tools[0])
    indents = [n for n in range(9) if stable_json(form, n or None) in shown]
    overhead.tool_json_indent = max(indents, default=0)
    overhead.tool = meter.growth((with_tool, _request(("system", "user"), tools=2)))
    overhead.tool += 0 if indents else _SEAMS_OF_A_TOOL
    wider = [_request(("system", "user"), tools=1, keys=keys) for keys in (1, 2)]
    # A property has three keys: its name, `type` and `description`.
    overhead.schema_key = math.ceil(meter.growth((wider[0], wider[1])) / 3)
    overhead.tools = meter.shortfall(
        *(
            _request(shape, tools=1, tool_choice=choice)
            for shape, choice in product([*with_system, *_OPENINGS], ("auto", "required"))
        )
    )
    return overhead


class _Meter:
    """Compares a prompt's true cost with the sum that `overhead` gives for it so far."""

    def __init__(self, builder: PromptBuilder, overhead: TemplateOverhead) -> None:
        self._builder = builder
        self._overhead = overhead

    def shortfall(self, *requests: GenerateRequest) -> int:
        return max([0, *filter(None, map(self._missing, requests))])

    def growth(self, *changes: tuple[GenerateRequest, GenerateRequest]) -> int:
        pairs = [(self._missing(before), self._missing(after)) for before, after in changes]
        return max([0, *(b - a for a, b in pairs if a is not None and b is not None)])

    def _missing(self, request: GenerateRequest) -> int | None:
        try:
            rendered = self._builder.render(request)
        except InvalidArgument:
            return None
        return len(self._builder.encode(rendered, apart=True)) - self._sum(request)

    def _sum(self, request: GenerateRequest) -> int:
        overhead = self._overhead
        total, texts = overhead.prompt, []
        if request.messages[0].role != "system":
            total += overhead.default_system
        for message in request.messages:
            total += overhead.message.get(message.role, 0)
            texts.append(message.content)
            for call in message.tool_calls:
                total += overhead.tool_call
                total += overhead.argument_key * call.function.arguments.count('":')
                texts += [call.function.name, call.function.arguments]
        for tool in request.tools:
            total += overhead.tool
            texts.append(stable_json(openai_tool(tool), overhead.tool_json_indent or None))
        return total + sum(len(self._builder.encode_text(text)) for text in texts)


def _request(
    shape: Sequence[str],
    tools: int = 0,
    tool_choice: str = "",
    json_schema: str = "",
    keys: int = 0,
) -> GenerateRequest:
    # Empty arguments are written as `{}`, which makes them the dearest.
    call = ToolCall(id="1", function=ToolCall.Function(name="probe"))
    tool = Tool(function=Tool.Function(name="probe", description="probe"))
    tool.function.parameters["type"] = "object"
    if names := "ab"[:keys]:
        call.function.arguments = json.dumps(dict.fromkeys(names, "x"))
        described = {"type": "string", "description": "x"}
        tool.function.parameters["properties"] = dict.fromkeys(names, described)
    calls = {"call": [call], "calls": [call, call]}
    messages = [
        Message(
            role="assistant" if role in calls else role,
            content="x",
            tool_call_id="1",
            tool_calls=calls.get(role),
        )
        for role in shape
    ]
    return GenerateRequest(
        messages=messages, tools=[tool] * tools, tool_choice=tool_choice, json_schema=json_schema
    )
