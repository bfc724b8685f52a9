"""A memory provider for Hermes Agent. Run as a program, it installs itself as a plugin."""

import json
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.message import Message as Request

from backstory.client import Client
from backstory.client.blocking import run_now
from backstory.errors import BackstoryError
from backstory.frameworks.unsent import UnsentTurns
from backstory.messages import to_message
from backstory.storable import storable
from backstory.tools import ALL_TOOLS, Scope
from backstory.v1.transcript_pb2 import AppendMessagesRequest

_log = logging.getLogger(__name__)

_AGENT = "hermes"
# Hermes waits 8 seconds for a recall.
_TIMEOUT = 5
_TOKENS = 4096
_PROFILE_TOKENS = 1000
# A pasted log is asked about in its first and last lines.
_END_CHARACTERS = 2000
# Hermes has notes of its own, and asks for a context by itself.
_TOOLS = {
    f"backstory_{name}": tool
    for name, tool in ALL_TOOLS.items()
    if name not in ("add_note", "edit_notes", "read_notes", "get_context")
}
_OPERATORS_PLATFORMS = ("cli", "tui", "desktop", "acp")
# Hermes takes a skill's text out by itself, but not the rest of what it adds to a message.
_INJECTED = re.compile(
    r"\A\[(?:IMPORTANT:|ASYNC DELEGATION|Continuing toward).*"
    r"|\A.*?\n\n\[New message\]\n"
    r"|^\[(?:System(?: note)?:|Note: model was|The user sent|If you need a closer look"
    r"|Triggering message id:|Replying to|USER INITIATED).*?\](?=\n\n|\n\[If you|\Z)"
    r"|\n\n--- (?:Attached Context|Context Warnings) ---\n.*",
    re.MULTILINE | re.DOTALL,
)
# Hermes finds providers only as folders, by these names in their source.
_PLUGIN = """\
from agent.memory_provider import MemoryProvider

from backstory.frameworks.hermes import Memory


class Provider(Memory, MemoryProvider):
    pass


def register(context):
    context.register_memory_provider(Provider())
"""


class Memory:
    """The methods of Hermes's `MemoryProvider`, for one conversation."""

    name = "backstory"

    def __init__(self) -> None:
        # Hermes goes on using a provider whose `initialize` failed. Without a user it does nothing.
        self._user = ""
        self._standing = ""
        self._told = ""

    def is_available(self) -> bool:
        return True

    def initialize(self, session_id: str, **session: Any) -> None:
        self._thread_id, self._session = session_id, session
        self._warn: Callable[[str], None] = session.get("warning_callback") or _log.warning
        if not (user := _user_of(session)):
            return
        try:
            self._client = Client(timeout=_TIMEOUT)
        except BackstoryError as error:
            self._tell(error)
            return
        folder = Path(session.get("hermes_home") or _home()) / "backstory/unsent"
        self._unsent = UnsentTurns(
            self._client, folder, lambda problem: self._warn(f"Backstory: {problem}")
        )
        self._user = user

    def on_session_switch(self, new_session_id: str, **_: object) -> None:
        self._thread_id, self._standing = new_session_id, ""

    def system_prompt_block(self) -> str:
        if self._user:
            with suppress(BackstoryError):  # The turn's recall follows, and reports it.
                self._standing = self._recall("")[0]
        return self._standing

    def prefetch(self, query: str, *, session_id: str = "") -> str:
        if not self._user:
            return ""
        try:
            standing, recalled = self._recall(_own_words(query))
        except BackstoryError as error:
            # In a messenger only the model's words reach the user.
            notice = f"Your long-term memory (Backstory) is not working: {error.reason}."
            return f"{notice} Tell the user so." if self._tell(error) else ""
        # Hermes builds its system prompt once, so a profile that has changed comes with the turn.
        changed = standing if standing != self._standing else ""
        self._standing, self._told = standing, ""
        return f"{changed}\n\n{recalled}".strip()

    def sync_turn(
        self,
        user_content: str,
        assistant_content: str,
        *,
        session_id: str = "",
        messages: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        if not self._user or _forgets(messages):
            return
        name, words = _speaker(_own_words(user_content), self._session)
        said = (
            {"role": "user", "content": words, "name": name},
            {"role": "assistant", "content": storable(assistant_content)},
        )
        turn = AppendMessagesRequest(
            user_id=self._user,
            agent=_AGENT,
            thread_id=session_id or self._thread_id,
            messages=[to_message(message) for message in said if message["content"]],
            extract_facts=True,
        )
        if turn.messages:
            self._unsent.add(turn)

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "description": tool.description, "parameters": tool.schema}
            for name, tool in _TOOLS.items()
        ]

    def handle_tool_call(self, tool_name: str, args: Mapping[str, object], **_: object) -> str:
        if not self._user:
            return json.dumps({"error": "This conversation has no long-term memory."})

        async def call(method: str, request: Request) -> Any:
            # What is to be found or forgotten may still be waiting.
            self._unsent.send()
            return self._client.call(method, request)

        result = run_now(_TOOLS[tool_name].run(Scope(call, self._user, _AGENT), args))
        return json.dumps({"error" if result.failed else "result": result.text}, ensure_ascii=False)

    def shutdown(self) -> None:
        if not self._user:
            return
        self._user = ""
        self._unsent.close()
        self._client.close()

    def _recall(self, question: str) -> tuple[str, str]:
        """The profile, and what bears on the question. Hermes shows the thread itself."""
        if len(question) > 2 * _END_CHARACTERS:
            question = f"{question[:_END_CHARACTERS]}\n{question[-_END_CHARACTERS:]}"
        messages = self._client.context(
            self._user,
            self._thread_id,
            [{"role": "user", "content": question}] if question else [],
            agent=_AGENT,
            # The question comes on top. No token is shorter than a byte.
            token_budget=_TOKENS + len(question.encode()),
            profile_tokens=_PROFILE_TOKENS,
        ).messages
        standing = "".join(one["content"] for one in messages[:1] if one["role"] == "system")
        return standing, messages[-1]["content"].removesuffix(question) if question else ""

    def _tell(self, error: BackstoryError) -> bool:
        """Warns once for each cause, and says whether this was the time."""
        if is_new := error.reason != self._told:
            self._warn(f"Backstory: going on without memory. {error}")
        self._told = error.reason
        return is_new


def _user_of(session: Mapping[str, Any]) -> str:
    """A memory belongs to those who can read the conversation. Empty if that is unknown."""
    profile, platform = session.get("agent_identity", "default"), session.get("platform")
    if session.get("agent_context", "primary") != "primary" or platform == "webhook":
        return ""
    if chat := session.get("chat_id") or session.get("user_id"):
        return f"hermes:{profile}:{platform}:{chat}"
    if platform in _OPERATORS_PLATFORMS:
        return os.environ.get("BACKSTORY_USER") or f"hermes:{profile}:main"
    key = session.get("gateway_session_key")
    return f"hermes:{profile}:{platform}:{key}" if key else ""


def _own_words(text: str) -> str:
    return _INJECTED.sub("", storable(text)).strip()


def _speaker(text: str, session: Mapping[str, Any]) -> tuple[str, str]:
    """The name of who spoke in a group, and their words."""
    if session.get("chat_type", "dm") == "dm":
        return "", text
    # A session that several people share has no person in its key, and a name in each message.
    places = tuple(f":{session.get(place)}" for place in ("chat_id", "thread_id"))
    is_shared = session.get("gateway_session_key", "").endswith(places)
    if is_shared and (named := re.match(r"\[(.+?)\] ", text)):
        return named[1], text[named.end() :]
    return session.get("user_name") or session.get("user_id", ""), text


def _forgets(messages: Sequence[Mapping[str, Any]]) -> bool:
    """Stored after the forgetting, a request to forget would make its subject known again."""
    for message in reversed(messages):
        if message["role"] == "user":
            break
        calls = message.get("tool_calls") or ()
        if any(call["function"]["name"] == "backstory_forget" for call in calls):
            return True
    return False


def _home() -> Path:
    return Path(os.environ.get("HERMES_HOME") or Path.home() / ".hermes")


def install() -> None:
    folder = _home() / "plugins/backstory"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "__init__.py").write_text(_PLUGIN)
    print(f"Wrote {folder}. Turn it on with: hermes config set memory.provider backstory")


if __name__ == "__main__":
    install()
