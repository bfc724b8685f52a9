"""Rewrites a conversation into the one shape that every upstream accepts.

That is a system message, if any, and then the user and the assistant in turn, with each call
followed by its result. A thread may hold anything: an unanswered turn, or half of a tool loop.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from backstory.v1.message_pb2 import Message

# Stands for a turn that is missing. Some upstreams refuse an empty one.
_NOTHING_SAID = "…"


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
                yield message
            else:
                strays.append(Message(role="user", content=f"A tool's output:\n{message.content}"))
            continue
        yield from strays
        strays, awaited = [], set()
        if message.role == "assistant" and original.tool_calls:
            results = takewhile(lambda later: later.role == "tool", messages[index + 1 :])
            answered = {result.tool_call_id for result in results}
            calls = {call.id: call for call in original.tool_calls if call.id in answered}
            message.tool_calls.extend(calls.values())
            awaited = set(calls)
        if message.content.strip() or message.parts or message.tool_calls:
            yield message
    yield from strays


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
