"""What one upstream demands and another refuses, learnt from the refusal itself.

A quirk may put what the caller asked for in another form, but never drops it.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from backstory.v1.inference_pb2 import GenerateRequest
from backstory_inference.request import must_call
from backstory_inference.upstream.client import Json

_STANDARD_FIELDS = {"role", "content", "name", "tool_calls", "id", "type", "function"}
# The name under which we send a schema that came without a `response_format`, as a job's does.
OWN_SCHEMA = "backstory_answer"
_ABOUT_FORMAT = "response.?format|schema|json.(object|mode)|grammar|structured.output"
_NO_REASONING = "reasoning_effort to 'none'"
# Anthropic's strict schemas can't have these.
_BOUNDS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
}
# Front ends send these values with every request, and they ask for nothing.
_NEUTRAL = {
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "top_k", "min_p"), 0),
    **dict.fromkeys(("top_p", "repeat_penalty"), 1),
}


@dataclass(frozen=True)
class Quirk:
    # What the upstream is sent, for the log. A quirk is remembered by it too.
    name: str
    # Found in the upstream's error.
    sign: str
    adapt: Callable[[Json], object]
    # False if the cause may lie in one thread, and says nothing about the next request.
    lasts: bool = True


def quirks_of(request: GenerateRequest) -> list[Quirk]:
    """Those that may change this request, in the order in which they are tried and applied."""
    given = {field.name: value for field, value in request.sampling.ListFields()}
    asked = {
        name
        for name, value in given.items()
        if not (request.background or name in request.from_preset or _NEUTRAL.get(name) == value)
    }
    quirks = list(_ALWAYS)
    for name in sorted(given.keys() - asked - {"max_tokens"}):
        # With its value, since a server may refuse one temperature and take another.
        label = f"no {name} of {' '.join(str(given[name]).split())}"
        quirks.append(Quirk(label, rf"^(?!.*{_NO_REASONING}).*\b{name}\b", partial(_drop, name)))
    if "reasoning_effort" not in asked:
        quirks.append(Quirk("no reasoning with tools", _NO_REASONING, _stop_reasoning))
    quirks.append(_FOREIGN_FIELDS)
    if must_call(request) or (request.json_schema and not request.response_format):
        # A schema made from a caller's tools says nothing about the schemas of jobs.
        whose = "jobs" if request.background else "chat"
        quirks += [
            Quirk(f"strict schemas for {whose}", r"\bstrict\b", _make_strict),
            Quirk(f"no schemas for {whose}", _ABOUT_FORMAT, _describe_schema),
            # The last resort, however the refusal is worded.
            Quirk(f"no response_format for {whose}", "", _drop_format),
        ]
    return quirks


def adapted(body: Json, quirks: Sequence[Quirk], taken: Collection[str]) -> Json:
    for quirk in quirks:
        if quirk.name in taken:
            quirk.adapt(body)
    return body


def find_quirk(
    refusal: str, body: Json, quirks: Sequence[Quirk], taken: Collection[str]
) -> Quirk | None:
    """One more that the refusal shows, and that would change `body`."""
    for quirk in quirks:
        if quirk.name not in taken and re.search(quirk.sign, refusal, re.IGNORECASE | re.DOTALL):
            quirk.adapt(trial := deepcopy(body))
            if trial != body:
                return quirk
    return None


def _drop(name: str, body: Json) -> None:
    body.pop(name, None)


def _rename(old: str, new: str, body: Json) -> None:
    if old in body:
        body[new] = body.pop(old)


def _stop_reasoning(body: Json) -> None:
    """GPT-5.6 reasons by default, and takes tools on this route only when told not to."""
    if "tools" in body:
        body["reasoning_effort"] = "none"


def _write_names_as_text(body: Json) -> None:
    for message in body["messages"]:
        if name := message.pop("name", None):
            content = message["content"]
            if isinstance(content, list):
                message["content"] = [{"type": "text", "text": f"{name}:"}, *content]
            elif content and message["role"] != "tool":
                message["content"] = f"{name}: {content}"


def _add_reasoning(body: Json) -> None:
    """DeepSeek and Kimi want it even with calls that were imported, or made by another model."""
    for message in body["messages"]:
        if message["role"] == "assistant":
            message.setdefault("reasoning_content", "")


def _add_signatures(body: Json) -> None:
    """Gemini takes this value for the first call of a message that it didn't sign."""
    for message in _calling(body):
        unsigned = {"google": {"thought_signature": "skip_thought_signature_validator"}}
        message["tool_calls"][0].setdefault("extra_content", unsigned)


def _shorten_ids(body: Json) -> None:
    """Mistral's are nine letters or digits."""
    holders = [(call, "id") for message in _calling(body) for call in message["tool_calls"]]
    holders += [(m, "tool_call_id") for m in body["messages"] if m["role"] == "tool"]
    for holder, key in holders:
        if not re.fullmatch(r"[A-Za-z0-9]{9}", holder[key]):
            holder[key] = hashlib.sha256(holder[key].encode()).hexdigest()[:9]


def _own_format(body: Json) -> Json:
    wanted: Json = body.get("response_format", {}).get("json_schema", {})
    return wanted if wanted.get("name") == OWN_SCHEMA else {}


def _make_strict(body: Json) -> None:
    """Anthropic takes a schema in no other way."""
    if wanted := _own_format(body):
        wanted |= {"strict": True, "schema": _closed(wanted["schema"])}


def _closed(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_closed(one) for one in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {key: value for key, value in schema.items() if key not in _BOUNDS}
    for key in closed.keys() & {"items", "prefixItems", "anyOf", "allOf", "oneOf"}:
        closed[key] = _closed(closed[key])
    for key in closed.keys() & {"properties", "$defs", "definitions"}:
        if isinstance(closed[key], dict):
            closed[key] = {name: _closed(one) for name, one in closed[key].items()}
    return closed | {"additionalProperties": False} if "properties" in closed else closed


def _describe_schema(body: Json) -> None:
    """DeepSeek knows only `json_object`, so the schema goes into the prompt."""
    if wanted := _own_format(body):
        body["response_format"] = {"type": "json_object"}
        schema = json.dumps(wanted["schema"], ensure_ascii=False)
        add_instruction(body, f"Answer in JSON alone, by this schema: {schema}")


def _drop_format(body: Json) -> None:
    _describe_schema(body)
    body.pop("response_format", None)


def add_instruction(body: Json, text: str) -> None:
    first, *rest = messages = body["messages"]
    if first["role"] == "system" and isinstance(first["content"], str):
        body["messages"] = [first | {"content": f"{first['content']}\n\n{text}"}, *rest]
    else:
        body["messages"] = [{"role": "system", "content": text}, *messages]


def _drop_provider_fields(body: Json) -> None:
    """A thread may hold another provider's fields, and some refuse even their own."""
    for holder in _field_holders(body):
        for name in holder.keys() - _STANDARD_FIELDS:
            del holder[name]


def _calling(body: Json) -> list[Json]:
    return [message for message in body["messages"] if "tool_calls" in message]


def _field_holders(body: Json) -> list[Json]:
    return [holder for message in _calling(body) for holder in (message, *message["tool_calls"])]


_ALWAYS = (
    # OpenAI's newer models insist on a name that older servers ignore.
    Quirk(
        "max_completion_tokens",
        "max_completion_tokens",
        partial(_rename, "max_tokens", "max_completion_tokens"),
    ),
    Quirk("no stream_options", "stream_options", partial(_drop, "stream_options")),
    Quirk("no cache_salt", "cache_salt", partial(_drop, "cache_salt")),
    Quirk("no repetition_penalty", "repetition_penalty", partial(_drop, "repetition_penalty")),
    Quirk("random_seed", r"\bbody\.seed: Extra", partial(_rename, "seed", "random_seed")),
    Quirk("speakers' names as text", r"messages\W+\d+\W+(\w+\.)?name\b", _write_names_as_text),
    Quirk("reasoning_content", r"^(?=.*reasoning_content).*(missing|passed back)", _add_reasoning),
    Quirk("thought signatures", "missing a .?thought_signature", _add_signatures),
    Quirk("short ids of calls", "tool call id.*length", _shorten_ids),
)
_FOREIGN_FIELDS = Quirk(
    "no other provider's fields",
    "unsupported|unknown|unrecognized|not permitted",
    _drop_provider_fields,
    lasts=False,
)
