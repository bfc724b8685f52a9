"""What one upstream demands and another refuses, learnt from the refusal itself.

Each quirk changes only what we added to a request or failed to, never what its caller asked for.
"""

import hashlib
import json
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

from backstory_inference.upstream.client import Json

_STANDARD_FIELDS = {"role", "content", "name", "tool_calls", "id", "type", "function"}
# The name under which we send a schema that came without a `response_format`, as a job's does.
OWN_SCHEMA = "backstory_answer"


@dataclass(frozen=True)
class Quirk:
    # Found in the upstream's error.
    sign: str
    adapt: Callable[[Json], None]
    # False if the cause may lie in one thread, and says nothing about the next request.
    lasts: bool = True


def find_quirk(refusal: str, body: Json) -> Quirk | None:
    """One that the refusal shows, and that would change `body`."""
    for quirk in _QUIRKS:
        if re.search(quirk.sign, refusal, re.IGNORECASE | re.DOTALL):
            quirk.adapt(trial := deepcopy(body))
            if trial != body:
                return quirk
    return None


def _rename_max_tokens(body: Json) -> None:
    """OpenAI's newer models insist on a name that older servers ignore."""
    if "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")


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


def _describe_schema(body: Json) -> None:
    """DeepSeek knows only `json_object`, so the schema goes into the prompt."""
    wanted = body.get("response_format", {}).get("json_schema", {})
    if wanted.get("name") == OWN_SCHEMA:
        body["response_format"] = {"type": "json_object"}
        add_instruction(body, f"Answer in JSON, by this schema: {json.dumps(wanted['schema'])}")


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


_QUIRKS = (
    Quirk("max_completion_tokens", _rename_max_tokens),
    Quirk("stream_options", lambda body: body.pop("stream_options", None)),
    Quirk(r"^(?=.*reasoning_content).*(missing|passed back)", _add_reasoning),
    Quirk("missing a .?thought_signature", _add_signatures),
    Quirk("tool call id.*length", _shorten_ids),
    Quirk("response_format", _describe_schema),
    Quirk("unsupported|unknown|unrecognized|not permitted", _drop_provider_fields, lasts=False),
)
