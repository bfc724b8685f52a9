"""Rewrites a conversation into the one shape that every upstream accepts.

That is a system message, if any, and then the user and the assistant in turn, with each call
followed by its result. A thread may hold anything: an unanswered turn, or half of a tool loop.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from backstory.v1.message_pb2 import Message

# Stands for a turn that is missing. Some upstreams refuse an empty one.
_NOTHING_SAID = "…"
_LEFT_OUT = "[An attachment is left out here, because the model's server refuses it.]"
_ATTACHED = "[The attachments of the tool's output.]"


def lighter_forms(messages: Sequence[Message]) -> Iterator[list[Message]]:
    """The conversation with less and less of what an upstream may have refused in earlier turns.

    A refused message is stored, and would break every later turn of its thread. It has no answer,
    so unanswered messages go first. The turn that is being answered always stays whole.
    """
    earlier = _earlier(messages)
    unanswered = {
        at
        for at in earlier
        if messages[at].role in ("user", "tool")
        and (messages[at + 1].role == "user" or messages[at + 1].interrupted)
    }
    cut_off = {at for at in earlier if messages[at].interrupted}
    tried = [list(messages)]
    for stripped, dropped in ((unanswered, ()), (earlier, ()), (earlier, unanswered | cut_off)):
        form = [
            _without_parts(message) if at in stripped else message
            for at, message in enumerate(messages)
            if at not in dropped
        ]
        if form not in tried:
            tried.append(form)
            yield form


def without_earlier_parts(messages: Sequence[Message]) -> list[Message]:
    earlier = _earlier(messages)
    return [_without_parts(one) if at in earlier else one for at, one in enumerate(messages)]


def _earlier(messages: Sequence[Message]) -> range:
    """The places before the turn that is being answered."""
    return range(max((at for at, one in enumerate(messages) if one.role == "user"), default=0))


def _without_parts(message: Message) -> Message:
    bare = Message()
    bare.CopyFrom(message)
    if bare.parts:
        del bare.parts[:]
        bare.content = f"{bare.content}\n\n{_LEFT_OUT}".lstrip()
    return bare


def well_formed(messages: Sequence[Message]) -> list[Message]:
    result: list[Message] = []
    for message in _with_whole_calls(messages):
        previous = result[-1].role if result else "system"
        if message.role == "system" and previous != "system":
            message.role = "user"
        if (previous, message.role) == ("system", "assistant"):
            result.append(Message(role="user", content=_NOTHING_SAID))
        elif (previous, message.role) == ("tool", "user"):
            result.append(Message(role="assistant", content=_NOTHING_SAID))
        elif result and previous == message.role != "tool":
            message = _joined(result.pop(), message)
        result.append(message)
    if not result or result[-1].role == "system":
        result.append(Message(role="user", content=_NOTHING_SAID))
    return result


def _with_whole_calls(messages: Sequence[Message]) -> Iterator[Message]:
    """Copies, without empty messages and unanswered calls. A result without a call is text."""
    awaited: set[str] = set()
    strays: list[Message] = []
    for index, original in enumerate(messages):
        message = Message()
        message.CopyFrom(original)
        del message.tool_calls[:]
        if message.role == "tool":
            if message.tool_call_id in awaited:
                awaited.remove(message.tool_call_id)
                if message.parts:
                    # A result can hold only text, so its pictures follow as the user's.
                    strays.append(Message(role="user", content=_ATTACHED, parts=message.parts))
                    del message.parts[:]
                    message.content = message.content or _NOTHING_SAID
                yield message
            else:
                text = f"A tool's output:\n{message.content}"
                strays.append(Message(role="user", content=text, parts=message.parts))
            continue
        yield from strays
        strays, awaited = [], set()
        if message.role == "assistant" and original.tool_calls:
            results = takewhile(lambda later: later.role == "tool", messages[index + 1 :])
            answered = {result.tool_call_id for result in results}
            calls = {call.id: call for call in original.tool_calls if call.id in answered}
            message.tool_calls.extend(calls.values())
            awaited = set(calls)
            for call in message.tool_calls:
                call.function.arguments = _as_object(call.function.arguments or "{}")
        if message.content.strip() or message.parts or message.tool_calls:
            yield message
    yield from strays


def _as_object(arguments: str) -> str:
    """A model may write arguments that aren't JSON, and servers refuse to be sent those."""
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(arguments), dict):
            return arguments
    return json.dumps({"malformed_arguments": arguments}, ensure_ascii=False)


def _joined(first: Message, second: Message) -> Message:
    has_one_speaker = first.name == second.name
    texts = (
        f"{one.name}: {one.content}" if one.name and not has_one_speaker else one.content
        for one in (first, second)
    )
    return Message(
        role=second.role,
        name=first.name if has_one_speaker else "",
        content="\n\n".join(filter(None, texts)),
        parts=[*first.parts, *second.parts],
        tool_calls=second.tool_calls,
    )
