from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class GetUsageRequest(_message.Message):
    __slots__ = ("days",)
    DAYS_FIELD_NUMBER: _ClassVar[int]
    days: int
    def __init__(self, days: _Optional[int] = ...) -> None: ...

class GetUsageResponse(_message.Message):
    __slots__ = ("users", "messages", "bytes", "chat_tokens_in", "chat_tokens_out", "job_tokens")
    USERS_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    CHAT_TOKENS_IN_FIELD_NUMBER: _ClassVar[int]
    CHAT_TOKENS_OUT_FIELD_NUMBER: _ClassVar[int]
    JOB_TOKENS_FIELD_NUMBER: _ClassVar[int]
    users: int
    messages: int
    bytes: int
    chat_tokens_in: int
    chat_tokens_out: int
    job_tokens: int
    def __init__(self, users: _Optional[int] = ..., messages: _Optional[int] = ..., bytes: _Optional[int] = ..., chat_tokens_in: _Optional[int] = ..., chat_tokens_out: _Optional[int] = ..., job_tokens: _Optional[int] = ...) -> None: ...

class RecordChatTokensRequest(_message.Message):
    __slots__ = ("gateway_run", "day", "tokens_in", "tokens_out")
    GATEWAY_RUN_FIELD_NUMBER: _ClassVar[int]
    DAY_FIELD_NUMBER: _ClassVar[int]
    TOKENS_IN_FIELD_NUMBER: _ClassVar[int]
    TOKENS_OUT_FIELD_NUMBER: _ClassVar[int]
    gateway_run: str
    day: str
    tokens_in: int
    tokens_out: int
    def __init__(self, gateway_run: _Optional[str] = ..., day: _Optional[str] = ..., tokens_in: _Optional[int] = ..., tokens_out: _Optional[int] = ...) -> None: ...

class RecordChatTokensResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
