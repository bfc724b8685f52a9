from backstory.v1 import context_pb2 as _context_pb2
from backstory.v1 import message_pb2 as _message_pb2
from backstory.v1 import transcript_pb2 as _transcript_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BeginTurnRequest(_message.Message):
    __slots__ = ("context", "turn_id", "lease_seconds", "gateway_address", "gateway_run", "resent_history", "read_only", "redaction", "summary", "request_id", "retry")
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    TURN_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GATEWAY_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    GATEWAY_RUN_FIELD_NUMBER: _ClassVar[int]
    RESENT_HISTORY_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    REDACTION_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    context: _context_pb2.AssembleContextRequest
    turn_id: str
    lease_seconds: int
    gateway_address: str
    gateway_run: str
    resent_history: bool
    read_only: bool
    redaction: _transcript_pb2.Redaction
    summary: _context_pb2.SummaryOptions
    request_id: str
    retry: bool
    def __init__(self, context: _Optional[_Union[_context_pb2.AssembleContextRequest, _Mapping]] = ..., turn_id: _Optional[str] = ..., lease_seconds: _Optional[int] = ..., gateway_address: _Optional[str] = ..., gateway_run: _Optional[str] = ..., resent_history: bool = ..., read_only: bool = ..., redaction: _Optional[_Union[_transcript_pb2.Redaction, _Mapping]] = ..., summary: _Optional[_Union[_context_pb2.SummaryOptions, _Mapping]] = ..., request_id: _Optional[str] = ..., retry: bool = ...) -> None: ...

class BeginTurnResponse(_message.Message):
    __slots__ = ("context", "thread_id", "message_ids", "redacted", "compressed_this_turn")
    class RedactedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    COMPRESSED_THIS_TURN_FIELD_NUMBER: _ClassVar[int]
    context: _context_pb2.AssembleContextResponse
    thread_id: str
    message_ids: _containers.RepeatedScalarFieldContainer[str]
    redacted: _containers.ScalarMap[str, int]
    compressed_this_turn: bool
    def __init__(self, context: _Optional[_Union[_context_pb2.AssembleContextResponse, _Mapping]] = ..., thread_id: _Optional[str] = ..., message_ids: _Optional[_Iterable[str]] = ..., redacted: _Optional[_Mapping[str, int]] = ..., compressed_this_turn: bool = ...) -> None: ...

class RenewLeaseRequest(_message.Message):
    __slots__ = ("user_id", "turn_id", "lease_seconds")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    TURN_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    turn_id: str
    lease_seconds: int
    def __init__(self, user_id: _Optional[str] = ..., turn_id: _Optional[str] = ..., lease_seconds: _Optional[int] = ...) -> None: ...

class RenewLeaseResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FinishTurnRequest(_message.Message):
    __slots__ = ("user_id", "turn_id", "messages", "extract_facts", "redaction", "turn_message_ids")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    TURN_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    EXTRACT_FACTS_FIELD_NUMBER: _ClassVar[int]
    REDACTION_FIELD_NUMBER: _ClassVar[int]
    TURN_MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    turn_id: str
    messages: _containers.RepeatedCompositeFieldContainer[_message_pb2.Message]
    extract_facts: bool
    redaction: _transcript_pb2.Redaction
    turn_message_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, user_id: _Optional[str] = ..., turn_id: _Optional[str] = ..., messages: _Optional[_Iterable[_Union[_message_pb2.Message, _Mapping]]] = ..., extract_facts: bool = ..., redaction: _Optional[_Union[_transcript_pb2.Redaction, _Mapping]] = ..., turn_message_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class FinishTurnResponse(_message.Message):
    __slots__ = ("message_ids",)
    MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    message_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, message_ids: _Optional[_Iterable[str]] = ...) -> None: ...
