"""From a request on either route to a chat turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from pydantic import ValidationError
from starlette.requests import Request

from backstory.serving.call import Call
from backstory.v1.message_pb2 import Message
from backstory_gateway.access.credentials import permitted_user
from backstory_gateway.access.scopes import check_readable
from backstory_gateway.agents.catalogue import Agent
from backstory_gateway.agents.preset import Memory, Sampling
from backstory_gateway.chat.request import AUTO_THREAD, TurnRequest
from backstory_gateway.openai.options import Asked, Options, bad_parameter
from backstory_gateway.openai.retries import is_retry, may_have_been_answered
from backstory_gateway.validation import problems
from backstory_gateway.web.headers import header, listed


def to_turn(
    asked: Asked[Any], http: Request, agent: Agent, call: Call, *, is_response: bool
) -> TurnRequest:
    body: Options = asked.options
    sent = asked.conversation.messages
    instructions = [message.content for message in sent if message.role == "system"]
    messages = [message for message in sent if message.role != "system"]
    unfinished = None
    if agent.remembers and messages and _is_answer(messages[-1]):
        unfinished = messages.pop()
    if not messages or (agent.remembers and messages[-1].role == "assistant"):
        problem = "needs a user's message or a tool's result to answer"
        raise bad_parameter("input" if is_response else "messages", problem)
    if asked.after_message_id and not agent.remembers:
        problem = f"{agent.name!r} stores nothing; send the conversation whole, with store: false"
        raise bad_parameter("previous_response_id", problem)

    own_user_id = body.user_id or body.in_metadata("user_id")
    user_id = (
        own_user_id
        or header(http, "x-backstory-user", "x-openwebui-user-id")
        or body.user
        or body.safety_identifier
    )
    thread_id = (
        body.thread_id
        or body.in_metadata("thread_id")
        or header(http, "x-backstory-thread", "x-openwebui-chat-id")
    )
    request_id = header(http, "idempotency-key")
    if not (thread_id or asked.after_message_id):
        thread_id = AUTO_THREAD
        # A client that speaks our `user_id` could name a thread, so it has probably forgotten to.
        if not is_response and (own_user_id or agent.preset.memory.default_thread):
            thread_id = agent.preset.memory.default_thread or ""
    # One message alone may be a whole history, as when its first answer is regenerated.
    always_resends = header(http, "x-backstory-resends", "x-openwebui-chat-id")
    resent_history = bool(
        thread_id == AUTO_THREAD or asked.after_message_id or unfinished or always_resends
    ) or not _is_only_the_new_turn(messages)

    sampling = body.model_dump(include=set(Sampling.model_fields), exclude_unset=True)
    if asked.max_tokens:
        sampling["max_tokens"] = asked.max_tokens

    return TurnRequest(
        agent=_as_asked(agent, body, http, call) if agent.remembers else agent,
        user_id=permitted_user(call, user_id),
        thread_id=thread_id,
        after_message_id=asked.after_message_id,
        answer_id=str(uuid4()) if is_response else "",
        messages=messages,
        unfinished_answer=unfinished.content if unfinished else "",
        resent_history=resent_history,
        retry=may_have_been_answered(http),
        follows_failure=is_retry(http),
        request_id=request_id,
        replays_answer=bool(request_id),
        remember=body.remember and not _is_off_the_record(http),
        explain=body.explain,
        asked_time_zone=body.time_zone
        or body.in_metadata("time_zone")
        or header(http, "x-backstory-time-zone"),
        client_prompt="\n\n".join(filter(None, instructions)),
        sampling=sampling,
        client_tools=asked.conversation.tools,
        tool_choice=asked.tool_choice,
        required_tool=asked.required_tool,
        parallel_tool_calls=body.parallel_tool_calls,
        json_schema=asked.json_schema,
        response_format=asked.response_format,
    )


def _is_off_the_record(http: Request) -> bool:
    """A front end's request for a title or tags, or a temporary chat in Open WebUI."""
    is_temporary = header(http, "x-openwebui-chat-id").partition(":")[0] == "local"
    return is_temporary or bool(header(http, "x-backstory-task", "x-openwebui-task"))


def _is_answer(message: Message) -> bool:
    return message.role == "assistant" and not message.tool_calls


def _is_only_the_new_turn(messages: Sequence[Message]) -> bool:
    return len(messages) == 1 or all(message.role == "tool" for message in messages)


def _as_asked(agent: Agent, body: Options, http: Request, call: Call) -> Agent:
    """The agent, with the request's recall and redaction in place of its preset's, key by key."""
    asked = body.model_dump(include={"recall", "redaction"}, exclude_unset=True, exclude_none=True)
    if body.collections is not None:
        asked = _merged({"recall": {"collections": body.collections}}, asked)
    elif names := listed(http, "x-backstory-collections"):
        asked = _merged({"recall": {"collections": names}}, asked)
    if not asked:
        return agent
    preset = agent.preset
    try:
        memory = Memory.model_validate(_merged(preset.memory.model_dump(), asked))
    except ValidationError as invalid:
        raise bad_parameter(*problems(invalid)[0]) from None
    if call.bound_user is not None:
        check_readable({*memory.recall.collections} - {*preset.memory.recall.collections}, call)
    return replace(agent, preset=preset.model_copy(update={"memory": memory}))


def _merged(usual: dict[str, Any], asked: dict[str, Any]) -> dict[str, Any]:
    return usual | {
        key: _merged(usual.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in asked.items()
    }
