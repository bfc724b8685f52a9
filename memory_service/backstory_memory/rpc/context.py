"""AssembleContext."""

from backstory.serving.call import Call
from backstory.v1.context_pb2 import AssembleContextRequest, AssembleContextResponse
from backstory_memory.arguments import check_count, check_id, check_struct, owner_of
from backstory_memory.context.builder import ContextBuilder
from backstory_memory.context.tokenizers import Tokenizers
from backstory_memory.ingest.validation import MessageSettings, check_messages
from backstory_memory.rpc.search import check_recall


def check_context_request(request: AssembleContextRequest) -> None:
    check_id("thread_id", request.thread_id, required=False)
    check_count("token_budget", request.token_budget)
    check_count("max_window_tokens", request.max_window_tokens)
    check_count("recall.max_tokens", request.recall.max_tokens)
    check_recall(request.recall.filter, request.recall.retrieval, request.explain_message_ids)
    for tool in request.tools:
        check_struct("tools", tool.function.parameters)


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
