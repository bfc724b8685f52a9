"""The memory tools that a model can call, defined once for the gateway, MCP and LangGraph."""

from backstory.tools import actions
from backstory.tools.tool import Argument, Result, Scope, Tool

__all__ = ["AGENT_TOOLS", "ALL_TOOLS", "Result", "Scope", "Tool"]


def _by_name(*tools: Tool) -> dict[str, Tool]:
    return {tool.name: tool for tool in tools}


_QUERY = Argument("query", "What to look for, in plain words")

AGENT_TOOLS = _by_name(
    Tool(
        "add_note",
        "Add a line to your notes on the user, which you see in every conversation. "
        "Use it when they tell you a name, a preference or a standing instruction.",
        (Argument("text", "The note, as one short sentence", max_length=300),),
        actions.add_note,
    ),
    Tool(
        "edit_notes",
        "Correct or condense your Markdown notes on the user: rewrite one section, or all of them.",
        (
            Argument("text", "The new text. Empty deletes the old"),
            Argument("section", "A heading. Without it, all notes are replaced", required=False),
        ),
        actions.edit_notes,
    ),
    Tool(
        "read_notes",
        "Read your notes on the user.",
        (Argument("section", "A heading, to read only that section", required=False),),
        actions.read_notes,
        read_only=True,
    ),
    Tool(
        "search_memory",
        "Search the user's earlier conversations, and any shared documents.",
        (_QUERY,),
        actions.search_memory,
        read_only=True,
    ),
    Tool(
        "fetch_reference",
        "Read the text behind a [MemoryRef: key - summary], or the whole message of a search hit.",
        (
            Argument("key", "The reference's key, or the hit's id"),
            Argument("offset", "The character to start at", required=False, integer=True),
        ),
        actions.fetch_reference,
        read_only=True,
    ),
)
"""For an agent whose conversation is stored, and whose context is built, on every turn."""

ALL_TOOLS = AGENT_TOOLS | _by_name(
    Tool(
        "get_context",
        "Get the profile, notes, facts and earlier conversations for a request, within a budget.",
        (
            _QUERY,
            Argument(
                "token_budget",
                f"The most tokens to return; {actions.CONTEXT_TOKENS} by default",
                required=False,
                integer=True,
            ),
        ),
        actions.get_context,
        read_only=True,
    ),
    Tool(
        "get_profile",
        "Read who the user is, their close people and their instructions, with any later words.",
        (),
        actions.get_profile,
        read_only=True,
    ),
    Tool(
        "edit_profile",
        "Correct, pin or remove a line of the user's profile, when they ask for it.",
        (
            Argument("key", "The key that get_profile gave"),
            Argument("action", "set, pin, unpin or remove"),
            Argument("value", "For set: the right value", required=False),
        ),
        actions.edit_profile,
    ),
    Tool(
        "remember",
        "Store something for later conversations: a fact, a decision, an event.",
        (
            Argument(
                "text", 'A statement that stands alone, as the user would say it: "I live in…"'
            ),
        ),
        actions.remember,
    ),
    Tool(
        "forget",
        "Forget something that the user said, when they ask you to. Then tell them what went.",
        (
            Argument(
                "text",
                'The statement in their words, "I live in…"; or a description, to get candidates',
                required=False,
                max_length=500,
            ),
            Argument(
                "id", "A candidate's or a hit's id. Alone, all of that message", required=False
            ),
        ),
        actions.forget,
    ),
    Tool(
        "unforget",
        "Undo a forgetting, when the user asks you to.",
        (Argument("forget_id", "The id that forget gave. Without it, the latest", required=False),),
        actions.unforget,
    ),
)
"""For an agent whose only way to memory is its tools, as over MCP."""
