"""The limits on what one request may carry. The gateway and the memory service both apply them.

Every check is a size or a count, so that refusing a request costs far less than serving it.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from google.protobuf.struct_pb2 import Struct
from pydantic import Field

from backstory.errors import InvalidArgument
from backstory.serving.outline import outline_type
from backstory.serving.settings import PREFIX, Settings
from backstory.tools import ALL_TOOLS
from backstory.v1.message_pb2 import Message, Tool

# A smaller request is parsed in a few milliseconds, whatever it holds.
_PARSED_AT_ONCE_BYTES = 64 * 2**10
# A search holds a query and a filter, and JSON may spell a byte with six characters.
_SEARCH_BYTES_PER_QUERY_BYTE = 8
_SEARCH_OTHER_BYTES = 32 * 2**10
# A document's metadata is stored with each of its passages.
_DOCUMENT_METADATA_BYTES = 2048


class RequestLimits(Settings):
    max_batch_messages: int = Field(1000, gt=0, description="The most new messages in one append.")
    max_history_messages: int = Field(
        20_000, gt=0, description="The most messages in a chat request or a request for context."
    )
    max_metadata_bytes: int = Field(
        64 * 2**10, gt=0, description="The largest metadata of one message, content or filter."
    )
    max_total_metadata_bytes: int = Field(
        2**20, gt=0, description="The most metadata in all the messages of one request."
    )
    max_part_values: int = Field(
        50_000,
        gt=0,
        description="The most tool calls, content parts and JSON values inside those parts in one "
        "request. An image counts 4, whatever its size.",
    )
    max_query_bytes: int = Field(
        128 * 2**10, gt=0, description="The largest query, and the largest filter."
    )
    max_document_bytes: int = Field(10 * 2**20, gt=0, description="The largest document.")
    max_tools: int = Field(128, ge=0, description="The most tools in one request.")
    max_schema_bytes: int = Field(
        128 * 2**10, ge=1, description="The largest tool definition or response schema."
    )
    max_total_schema_bytes: int = Field(
        768 * 2**10, gt=0, description="The most bytes in all the tool definitions of one request."
    )

    def parse(self, data: bytes, request_type: Any) -> Any:
        """The request, if it is within the limits. A large one is sized before it is parsed."""
        if len(data) > _PARSED_AT_ONCE_BYTES:
            if request_type.DESCRIPTOR.name == "SearchRequest":
                self.check_search_size(len(data))
            self.check(outline_type(request_type.DESCRIPTOR).FromString(data))
        request = request_type.FromString(data)
        self.check(request)
        return request

    def check(self, request: Any) -> None:
        """Refuses a request of any RPC that is past a limit."""
        match request.DESCRIPTOR.name:
            case "AppendMessagesRequest":
                self.check_append(request.messages, lambda message: message.source_id)
                self._check_messages(request.messages)
            case "AssembleContextRequest":
                self._check_context(request, request.tools)
            case "BeginTurnRequest":
                # The gateway adds memory tools, which don't count against the client's.
                tools = request.context.tools
                self._check_context(
                    request.context, [t for t in tools if t.function.name not in ALL_TOOLS]
                )
            case "SearchRequest":
                self.check_query(len(request.query.encode()))
                self._check_filter(request.filter)
            case "PutDocumentRequest":
                self._check_document(request)
            case "StoreContentRequest":
                pairs = request.metadata
                # Each pair takes a byte at the least, so a huge map needn't be read.
                self.check_metadata(len(pairs))
                self.check_metadata(sum(len(f"{key}{pairs[key]}".encode()) for key in pairs))

    def check_batch(self, messages: int) -> None:
        if messages > self.max_batch_messages:
            raise InvalidArgument(
                "BATCH_TOO_LARGE", self.refusal("max_batch_messages", "messages in one call")
            )

    def check_append(self, messages: Sequence[Any], source_id: Callable[[Any], object]) -> None:
        """A message with a source id may be stored already, and then counts only as history."""
        if len(messages) > self.max_history_messages:
            self.check_batch(len(messages))
        elif len(messages) > self.max_batch_messages:
            self.check_batch(sum(not source_id(message) for message in messages))

    def check_history(self, messages: int) -> None:
        if messages > self.max_history_messages:
            raise InvalidArgument(
                "HISTORY_TOO_LONG", self.refusal("max_history_messages", "messages in the request")
            )

    def check_query(self, size: int) -> None:
        if size > self.max_query_bytes:
            raise InvalidArgument(
                "QUERY_TOO_LARGE",
                self.refusal("max_query_bytes", "bytes in the query or its filter"),
            )

    def check_search_size(self, size: int) -> None:
        """Refuses a search by its encoded size, when its query or filter must be over the limit."""
        self.check_query((size - _SEARCH_OTHER_BYTES) // _SEARCH_BYTES_PER_QUERY_BYTE)

    def check_metadata(self, size: int, total: int = 0) -> None:
        if size > self.max_metadata_bytes:
            raise InvalidArgument(
                "METADATA_TOO_LARGE", self.refusal("max_metadata_bytes", "bytes of metadata")
            )
        if total > self.max_total_metadata_bytes:
            raise InvalidArgument(
                "METADATA_TOO_LARGE",
                self.refusal("max_total_metadata_bytes", "bytes of metadata in the request"),
            )

    def check_tools(self, count: int, sizes: Iterable[int]) -> None:
        if count > self.max_tools:
            raise InvalidArgument("TOO_MANY_TOOLS", self.refusal("max_tools", "tools"))
        total = 0
        for size in sizes:
            self.check_schema(size)
            total += size
            if total > self.max_total_schema_bytes:
                raise InvalidArgument(
                    "SCHEMA_TOO_LARGE",
                    self.refusal("max_total_schema_bytes", "bytes of tool definitions"),
                )

    def check_schema(self, size: int) -> None:
        if size > self.max_schema_bytes:
            raise InvalidArgument(
                "SCHEMA_TOO_LARGE", self.refusal("max_schema_bytes", "bytes in one schema")
            )

    def refusal(self, limit: str, what: str) -> str:
        return (
            f"there are more than {getattr(self, limit):,} {what}; "
            f"send fewer, or raise {PREFIX}{limit.upper()}"
        )

    def _check_context(self, request: Any, tools: Sequence[Tool]) -> None:
        self.check_history(len(request.messages))
        self.check_tools(len(tools), (tool.ByteSize() for tool in tools))
        if request.HasField("recall"):
            self._check_filter(request.recall.filter)
        self._check_messages(request.messages)

    def _check_document(self, request: Any) -> None:
        if len(request.content.encode()) > self.max_document_bytes:
            raise InvalidArgument(
                "DOCUMENT_TOO_LARGE", self.refusal("max_document_bytes", "bytes in the document")
            )
        if request.metadata.ByteSize() > _DOCUMENT_METADATA_BYTES:
            raise InvalidArgument(
                "METADATA_TOO_LARGE",
                f"a document's metadata may have {_DOCUMENT_METADATA_BYTES:,} bytes; send less",
            )

    def _check_filter(self, wanted: Any) -> None:
        self.check_metadata(wanted.metadata.ByteSize())
        self.check_query(wanted.ByteSize())

    def _check_messages(self, messages: Sequence[Message]) -> None:
        metadata_bytes, room = 0, self.max_part_values
        for message in messages:
            if message.HasField("metadata"):
                metadata_bytes += (size := message.metadata.ByteSize())
                self.check_metadata(size, metadata_bytes)
            room -= len(message.tool_calls)
            if message.parts:
                room -= _count_values(message.parts, room)
            if room < 0:
                raise InvalidArgument(
                    "TOO_MANY_PARTS",
                    self.refusal("max_part_values", "tool calls and values in content parts"),
                )


def _count_values(parts: Sequence[Struct], most: int) -> int:
    """Counts the parts and the values in them, and stops once past `most`.

    Bytes say little here: an image is megabytes in one value, and costs next to nothing to convert.
    """
    count = len(parts)
    waiting: list[Any] = [part.fields.values() for part in parts] if count <= most else []
    while waiting:
        values = waiting.pop()
        if (count := count + len(values)) > most:
            break
        for value in values:
            if value.HasField("struct_value"):
                waiting.append(value.struct_value.fields.values())
            elif value.HasField("list_value"):
                waiting.append(value.list_value.values)
    return count
