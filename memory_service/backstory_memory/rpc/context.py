"""Contexts: a new one, and the one that an answer was given."""

from backstory.messages import to_openai
from backstory.serving.call import Call
from backstory.v1.context_pb2 import (
    AssembleContextRequest,
    AssembleContextResponse,
    ExplainAnswerRequest,
    ExplainAnswerResponse,
)
from backstory_memory.arguments import check_context_request, check_id, owner_of
from backstory_memory.context.builder import ContextBuilder
from backstory_memory.context.request import Assembly
from backstory_memory.models.tokens.tokenizers import Tokenizers
from backstory_memory.storage.database import Database
from backstory_memory.transcript.turns.explanation import explain_answer
from backstory_memory.transcript.validation import MessageSettings, check_messages


class ContextRpcs:
    def __init__(
        self,
        database: Database,
        builder: ContextBuilder,
        tokenizers: Tokenizers,
        settings: MessageSettings,
    ) -> None:
        self._database = database
        self._builder = builder
        self._tokenizers = tokenizers
        self._settings = settings

    async def AssembleContext(
        self, request: AssembleContextRequest, call: Call
    ) -> AssembleContextResponse:
        owner = owner_of(call, request.user_id)
        check_context_request(request)
        check_messages(request.messages, self._settings)
        tokenizer = await self._tokenizers.get(request.tokenizer)
        context = (await self._builder.assemble(Assembly(owner, request, tokenizer))).response
        if request.openai_shape:
            for message in context.messages:
                # That route refuses a result that names no call.
                if message.role == "tool" and not message.tool_call_id:
                    message.role = "user"
                context.openai_messages.add().update(to_openai(message))
            del context.messages[:]
        return context

    async def ExplainAnswer(
        self, request: ExplainAnswerRequest, call: Call
    ) -> ExplainAnswerResponse:
        owner = owner_of(call, request.user_id)
        message_id = check_id("message_id", request.message_id)
        return await explain_answer(self._database, owner, message_id)
