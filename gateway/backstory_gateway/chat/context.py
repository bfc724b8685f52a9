"""From a preset to a request for context, and from the context to what the client is told."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from backstory.v1 import context_pb2, turn_pb2
from backstory.v1.chat_pb2 import ChatResponse
from backstory.v1.inference_pb2 import GetModelResponse
from backstory.v1.message_pb2 import Tool
from backstory_gateway.chat.request import TurnRequest

# Recalled text is new on every turn, so the model can't take it from its prefix cache.
_RECALL_TOKENS_ON_CPU = 256
_RECALL_TOKENS = 1024
_SUMMARY_EXCERPT_CHARACTERS = 200
# For what the memory service doesn't count. If it is too few, the model's refusal shrinks the rest.
_BYTES_PER_TOKEN = 3


def keys_set(section: BaseModel) -> dict[str, Any]:
    """A section of a preset, whose keys are the field names of its protobuf message."""
    return section.model_dump(exclude_none=True)


def begin_request(
    turn: TurnRequest, model: GetModelResponse, answer_tokens: int, tools: Sequence[Tool]
) -> turn_pb2.BeginTurnRequest:
    preset = turn.agent.preset
    memory = preset.memory
    recall = context_pb2.RecallOptions(
        max_tokens=_RECALL_TOKENS_ON_CPU if model.device == "cpu" else _RECALL_TOKENS
    )
    recall.MergeFrom(context_pb2.RecallOptions(**memory.recall.model_dump(exclude_defaults=True)))
    continuation = sum(message.ByteSize() for message in turn.continuation) // _BYTES_PER_TOKEN
    own_upstream = memory.tokenizer == "model" and preset.model
    return turn_pb2.BeginTurnRequest(
        context=context_pb2.AssembleContextRequest(
            user_id=turn.user_id,
            agent=turn.agent.memory_agent,
            thread_id=turn.thread_id,
            system_prompt=turn.system_prompt,
            messages=turn.messages,
            tools=tools,
            tokenizer=f"model:{preset.model}" if own_upstream else memory.tokenizer,
            token_budget=max(model.context_tokens - answer_tokens - continuation, 1),
            max_window_tokens=memory.thread_window.max_context_tokens,
            reference_tokens=memory.thread_window.reference_tokens,
            recall=recall,
            profile=keys_set(memory.profile),
            explain=turn.explain,
            time_zone=turn.time_zone,
        ),
        resent_history=turn.resent_history,
        after_message_id=turn.after_message_id,
        retry=turn.retry,
        follows_failure=turn.follows_failure,
        replaces_message_id=turn.replaces_message_id,
        request_id=turn.request_id,
        replays_answer=turn.replays_answer,
        read_only=not turn.remember,
        redaction=keys_set(memory.redaction),
        summary=keys_set(memory.summary),
    )


def start_event(run_id: str, begun: turn_pb2.BeginTurnResponse) -> ChatResponse.Start:
    context, report = begun.context, begun.context.report
    facts = [f"{fact.key}: {fact.value}" for fact in report.facts]
    facts += [quote.text for quote in report.statements]
    return ChatResponse.Start(
        run_id=run_id,
        thread_id=begun.thread_id,
        message_id=begun.message_ids[-1] if begun.message_ids else "",
        used_memories=[*facts, *(hit.text for hit in report.recalled)],
        summary_excerpt=report.summary[:_SUMMARY_EXCERPT_CHARACTERS],
        context_usage=context.token_count / report.usage.budget if report.usage.budget else 0,
        compressed_this_turn=begun.compressed_this_turn,
        report=report,
        path=context.path,
        degraded=context.degraded,
        degraded_reason=context.degraded_reason,
        redacted=begun.redacted,
    )
