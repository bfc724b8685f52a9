"""Rewrites a conversation for a template that can't take it as it is."""

from backstory_inference.calls import TAGGED_CALLS
from backstory_inference.prompt.placeholders import Turn

_TOOL_INSTRUCTIONS = (
    "You may call these functions:\n{tools}\n"
    "To call one, answer with:\n"
    '<tool_call>\n{{"name": <its name>, "arguments": <a JSON object>}}\n</tool_call>'
)


def describe_tools_in_text(turns: list[Turn], tools: list[Turn]) -> list[Turn]:
    """Writes tools, calls and results as plain messages."""
    written = [_without_tool_fields(turn) for turn in turns]
    if not tools:
        return written
    instructions = {
        "role": "system",
        "content": _TOOL_INSTRUCTIONS.format(tools="\n".join(map(str, tools))),
    }
    if written[0]["role"] == "system":
        return [_joined(written[0], instructions), *written[1:]]
    return [instructions, *written]


def alternate_roles(turns: list[Turn], keep_system: bool) -> list[Turn]:
    """At most one system message, which comes first; then the user and the assistant in turn."""
    result: list[Turn] = []
    for turn in turns:
        previous = result[-1]["role"] if result else "system"
        if turn["role"] == "system" and not (keep_system and previous == "system"):
            turn = {**turn, "role": "user"}
        if turn["role"] == "assistant" and previous == "system":
            result.append({"role": "user", "content": ""})
        if turn["role"] == "user" and previous == "tool":
            # Mistral's templates want an answer in between, and some refuse an empty one.
            result.append({"role": "assistant", "content": "..."})
        if result and turn["role"] == previous != "tool" and "tool_calls" not in result[-1]:
            result[-1] = _joined(result[-1], turn)
        else:
            result.append(turn)
    return result


def _without_tool_fields(turn: Turn) -> Turn:
    if turn["role"] == "tool":
        return {"role": "user", "content": f"<tool_response>\n{turn['content']}\n</tool_response>"}
    if "tool_calls" not in turn:
        return turn
    calls = [
        f'{TAGGED_CALLS.opener}{{"name": "{function["name"]}", '
        f'"arguments": {function["arguments"]}}}\n</tool_call>'
        for function in (call["function"] for call in turn["tool_calls"])
    ]
    return {"role": turn["role"], "content": "\n".join(filter(None, [turn["content"], *calls]))}


def _joined(first: Turn, second: Turn) -> Turn:
    return {**first, **second, "content": f"{first['content']}\n\n{second['content']}"}
