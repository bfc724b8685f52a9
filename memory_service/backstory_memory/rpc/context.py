"""AssembleContext."""

from backstory.serving.call import Call
from backstory.v1.context_pb2 import AssembleContextRequest, AssembleContextResponse
from backstory_memory.arguments import (
    check_context_request,
    owner_of,
)
from backstory_memory.context.builder import ContextBuilder
from backstory_memory.ingest.validation import MessageSettings, check_messages
from backstory_memory.tokens.tokenizers import Tokenizers


class ContextRpcs:
    def __init__(
        self, builder: ContextBuilder, tokenizers: Tokenizers, settings: MessageSettings
    ) -> None:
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
        return await self._builder.assemble(owner, request, tokenizer)
