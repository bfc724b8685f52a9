"""What a door asks of the chat turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from backstory.errors import InvalidArgument
from backstory.v1.message_pb2 import Message, Tool
from backstory.zones import check_zone
from backstory_gateway.agents.catalogue import Agent

AUTO_THREAD = "auto"
# Few servers let a prompt end inside the assistant's message, so the model is asked in words.
_GO_ON = "Continue your last answer from exactly where it stops. Repeat none of it."


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    agent: Agent
    user_id: str
    thread_id: str
    # The new turn or, with `resent_history`, the whole conversation. Never a system message.
    messages: Sequence[Message]
    resent_history: bool = False
    # A stored message that `messages` follow. It names the thread too.
    after_message_id: str = ""
    # For a door that must name the answer before it is stored.
    answer_id: str = ""
    # An answer to `messages` that the model is to go on with. The whole replaces it.
    unfinished_answer: str = ""
    # The new turn may be stored already.
    retry: bool = False
    # The client is trying again after a failure.
    follows_failure: bool = False
    request_id: str = ""
    # If that retry key has been answered, the same answer is given again.
    replays_answer: bool = False
    replaces_message_id: str = ""
    remember: bool = True
    explain: bool = False
    asked_time_zone: str = ""
    client_prompt: str = ""
    # Overrides of the preset's, by the field names of `Sampling`.
    sampling: dict[str, Any] = field(default_factory=dict)
    client_tools: Sequence[Tool] = ()
    tool_choice: str = "auto"
    required_tool: str = ""
    parallel_tool_calls: bool = True
    json_schema: str = ""
    # OpenAI's `response_format` as JSON text, for an upstream to get as the caller gave it.
    response_format: str = ""

    def __post_init__(self) -> None:
        check_zone(self.asked_time_zone)
        if not self.agent.remembers:
            return
        if not self.user_id:
            raise InvalidArgument(
                "USER_ID_MISSING",
                f"the agent {self.agent.name!r} keeps a memory for each user; send a user_id",
            )
        if self.remember and not (self.thread_id or self.after_message_id):
            raise InvalidArgument(
                "THREAD_ID_MISSING",
                f"the agent {self.agent.name!r} keeps each conversation in a thread; "
                f'send a thread_id: any name, or "{AUTO_THREAD}" to have the server pick',
            )

    @property
    def time_zone(self) -> str:
        return self.asked_time_zone or self.agent.preset.time_zone or ""

    @property
    def continuation(self) -> list[Message]:
        """What follows the context in the prompt, and is not stored."""
        said = Message(role="assistant", content=self.unfinished_answer)
        return [said, Message(role="user", content=_GO_ON)] if said.content else []

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(filter(None, (self.agent.prompt, self.client_prompt)))
