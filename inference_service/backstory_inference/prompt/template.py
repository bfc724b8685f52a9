"""Renders a conversation with a model's own chat template."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from backstory.errors import InvalidArgument
from backstory.v1.message_pb2 import Message, Tool, ToolCall
from backstory_inference.answer import REASONINGS, THINK
from backstory_inference.calls import OWN_FORMATS, TAGGED_CALLS, CallFormat
from backstory_inference.prompt.placeholders import HiddenTexts, Rendered, Turn, to_json
from backstory_inference.prompt.turns import (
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
_PROBED_ARGUMENTS = {"a": "b c", "n": [1]}
_JSON_CALL = re.compile(r'\{"name": ?"probe", ?"(arguments|parameters)": ?\{')
# A marker, and perhaps the start of a list of calls.
_LAST_MARKER = re.compile(r"(<[^<>\s]+>|\[[A-Z_]+\])\s*\[?\s*\Z")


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
        # Qwen2.5's GGUF files show the model a call with doubled braces, which it then copies.
        jinja = re.sub(r"{({[^{}]*<args-json-object>})}", r"\1", jinja)
        try:
            self._template = environment.from_string(jinja.replace("endgeneration", "endif"))
        except TemplateError as error:
            raise _unusable(error) from None
        self._takes_system = self._shows("system", "user", "assistant", "user")
        self._takes_any_order = self._shows(
            "system", "assistant", "assistant", "system", "user", "user", "assistant"
        )
        self.reasoning = next((known for known in REASONINGS if known.opener in jinja), THINK)
        found, shows_tools = self._find_call_format()
        self._own_call_format = found if shows_tools else None
        # A model that was trained on a form of its own keeps to it, whatever the prompt says.
        # A template that shows tools belongs to a model that was trained to call them.
        self.knows_tools = self._own_call_format is not None
        self.has_readable_calls = found is not None or "tool_calls" not in jinja
        self.render([Message(role="user", content="Hello")])

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        variables: Mapping[str, Any] = {},
    ) -> Rendered:
        texts = HiddenTexts()
        turns = [texts.hide_message(message) for message in messages]
        schemas = [texts.hide_tool(tool) for tool in tools]
        variables = texts.hide_variables(dict(variables))
        # Not every template that knows tools accepts every order of calls and results.
        for in_text in (False, True) if self._own_call_format else (True,):
            adapted = describe_tools_in_text(turns, schemas) if in_text else turns
            if not self._takes_any_order:
                adapted = alternate_roles(adapted, self._takes_system)
            try:
                output = self._run(adapted, [] if in_text else schemas, variables)
            except Exception as error:  # a template is a program, and can fail in any way
                refusal = error
            else:
                return replace(texts.reveal(output), has_tools_in_text=in_text)
        raise _unusable(refusal)

    def call_format(self, rendered: Rendered) -> CallFormat:
        """The form in which that prompt asks for calls."""
        own = None if rendered.has_tools_in_text else self._own_call_format
        return own or TAGGED_CALLS

    def _run(
        self,
        turns: list[Turn],
        tools: list[Turn],
        variables: Mapping[str, Any] = {},
        *,
        answer: bool = True,
    ) -> str:
        return self._template.render(
            variables,
            messages=turns,
            **({"tools": tools} if tools else {}),
            add_generation_prompt=answer,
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

    def _find_call_format(self) -> tuple[CallFormat | None, bool]:
        """The form that reads the template's own call back, and whether it shows tools whole."""
        texts = HiddenTexts()
        function = ToolCall.Function(name="probe", arguments=json.dumps(_PROBED_ARGUMENTS))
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
        described = {"a": {"type": "string", "description": "PARAMETERS"}}
        tool.function.parameters.update({"type": "object", "properties": described})
        tools = [texts.hide_tool(tool)]
        try:
            answer, calling = (
                str(texts.reveal(self._run(turns, tools, answer=False)))
                for turns in ([asked, answered], [asked, called, returned])
            )
        except Exception:
            return None, False
        heading = answer.rpartition("ASKED")[2].partition("ANSWERED")[0]
        written = calling.rpartition("ASKED")[2]
        for form in (*_json_formats(heading, written), *OWN_FORMATS):
            read = form.read(written[written.find(form.opener) :], {})
            if read and (read.name, read.arguments) == ("probe", _PROBED_ARGUMENTS):
                return form, "PARAMETERS" in calling and "RETURNED" in calling
        return None, False


def _json_formats(heading: str, written: str) -> list[CallFormat]:
    """`heading` is what comes before any answer. A call's opener is a marker that it lacks."""
    if not (call := _JSON_CALL.search(written)):
        return []
    before = written[: call.start()]
    if (opener := _LAST_MARKER.search(before)) and opener[1] not in heading:
        return [CallFormat(opener[0], call[1])]
    return [CallFormat("", call[1])] if before.strip() == heading.strip() else []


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
