"""Renders a conversation with a model's own chat template."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from backstory.errors import InvalidArgument
from backstory.v1.message_pb2 import Message, Tool, ToolCall
from backstory_inference.prompt.placeholders import HiddenTexts, Rendered, Turn, to_json
from backstory_inference.prompt.tools import CallFormat
from backstory_inference.prompt.turns import (
    TAGGED_CALLS,
    alternate_roles,
    describe_tools_in_text,
)

# For a model that brings no template.
CHATML = (
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@dataclass(frozen=True)
class TemplateSource:
    jinja: str
    bos: str = ""
    eos: str = ""


class ChatTemplate:
    """Finds out by trial what the template refuses, and rewrites conversations to suit it."""

    def __init__(self, source: TemplateSource) -> None:
        self._source = source
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = to_json
        # These tags only mark text for training.
        jinja = re.sub(r"{%(-?)\s*generation\s*(-?)%}", r"{%\1 if true \2%}", source.jinja)
        try:
            self._template = environment.from_string(jinja.replace("endgeneration", "endif"))
        except TemplateError as error:
            raise _unusable(error) from None
        self._takes_system = self._shows("system", "user", "assistant", "user")
        self._takes_any_order = self._shows(
            "system", "assistant", "assistant", "system", "user", "user", "assistant"
        )
        self._own_call_format = self._find_call_format()
        self.call_format = self._own_call_format or TAGGED_CALLS
        self.render([Message(role="user", content="Hello")])

    def render(
        self, messages: Sequence[Message], tools: Sequence[Tool] = (), *, thinking: bool = True
    ) -> Rendered:
        texts = HiddenTexts()
        turns = [texts.hide_message(message) for message in messages]
        schemas = [texts.hide_tool(tool) for tool in tools]
        # Not every template that knows tools accepts every order of calls and results.
        for in_text in (False, True) if self._own_call_format else (True,):
            adapted = describe_tools_in_text(turns, schemas) if in_text else turns
            if not self._takes_any_order:
                adapted = alternate_roles(adapted, self._takes_system)
            try:
                output = self._run(adapted, [] if in_text else schemas, thinking=thinking)
            except Exception as error:  # a template is a program, and can fail in any way
                refusal = error
            else:
                return texts.reveal(output)
        raise _unusable(refusal)

    def _run(
        self, turns: list[Turn], tools: list[Turn], *, answer: bool = True, thinking: bool = True
    ) -> str:
        return self._template.render(
            messages=turns,
            **({"tools": tools} if tools else {}),
            add_generation_prompt=answer,
            **({} if thinking else {"enable_thinking": False}),
            bos_token=self._source.bos,
            eos_token=self._source.eos,
            raise_exception=_refuse,
            strftime_now=datetime.now(UTC).strftime,
        )

    def _shows(self, *roles: str) -> bool:
        texts = HiddenTexts()
        turns = [texts.hide_message(Message(role=role, content=role)) for role in roles]
        try:
            output = self._run(turns, [])
        except Exception:
            return False
        return all(turn["content"] in output for turn in turns)

    def _find_call_format(self) -> CallFormat | None:
        """How the template writes a call, if it shows tools whole and writes calls as JSON."""
        texts = HiddenTexts()
        function = ToolCall.Function(name="probe", arguments='{"a": 1}')
        call = Message(role="assistant", tool_calls=[ToolCall(id="1", function=function)])
        asked, answered, called, returned = (
            texts.hide_message(message)
            for message in (
                Message(role="user", content="ASKED"),
                Message(role="assistant", content="ANSWERED"),
                call,
                Message(role="tool", content="RETURNED", tool_call_id="1"),
            )
        )
        tool = Tool(function=Tool.Function(name="probe"))
        tool.function.parameters["title"] = "PARAMETERS"
        tools = [texts.hide_tool(tool)]
        try:
            answer, calling = (
                str(texts.reveal(self._run(turns, tools, answer=False)))
                for turns in ([asked, answered], [asked, called, returned])
            )
        except Exception:
            return None
        found = re.search(r'\{"name": ?"probe", ?"(arguments|parameters)": ?\{"a": 1\}', calling)
        if not found or "PARAMETERS" not in calling or "RETURNED" not in calling:
            return None
        heading = answer.partition("ASKED")[2].partition("ANSWERED")[0]
        before = calling[: found.start()].partition("ASKED")[2]
        while not before.startswith(heading):
            heading = heading[:-1]
        return CallFormat(before.removeprefix(heading).lstrip(), found[1])


def read_template_source(folder: Path) -> TemplateSource:
    """The template among a Hugging Face model's files."""
    path = folder / "tokenizer_config.json"
    options = json.loads(path.read_bytes()) if path.exists() else {}
    jinja = options.get("chat_template")
    if (separate := folder / "chat_template.jinja").exists():
        jinja = separate.read_text(encoding="utf-8")
    elif isinstance(jinja, list):
        jinja = {entry["name"]: entry["template"] for entry in jinja}.get("default")
    bos, eos = (options.get(key) or "" for key in ("bos_token", "eos_token"))
    bos, eos = (token if isinstance(token, str) else token["content"] for token in (bos, eos))
    return TemplateSource(jinja or CHATML, bos, eos)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _unusable(error: Exception) -> InvalidArgument:
    return InvalidArgument(
        "TEMPLATE_REFUSED",
        f"the model's chat template failed ({error}); change the messages, or use another model",
    )
