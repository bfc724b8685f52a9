from backstory.v1 import context_pb2 as _context_pb2
from backstory.v1 import message_pb2 as _message_pb2
from backstory.v1 import search_pb2 as _search_pb2
from backstory.v1 import transcript_pb2 as _transcript_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BeginTurnRequest(_message.Message):
    __slots__ = ("context", "turn_id", "lease_seconds", "gateway_address", "gateway_run", "resent_history", "read_only", "redaction", "summary", "request_id", "retry", "replaces_message_id", "after_message_id", "replays_answer", "follows_failure")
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
    REPLACES_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    AFTER_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    REPLAYS_ANSWER_FIELD_NUMBER: _ClassVar[int]
    FOLLOWS_FAILURE_FIELD_NUMBER: _ClassVar[int]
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
    replaces_message_id: str
    after_message_id: str
    replays_answer: bool
    follows_failure: bool
    def __init__(self, context: _Optional[_Union[_context_pb2.AssembleContextRequest, _Mapping]] = ..., turn_id: _Optional[str] = ..., lease_seconds: _Optional[int] = ..., gateway_address: _Optional[str] = ..., gateway_run: _Optional[str] = ..., resent_history: bool = ..., read_only: bool = ..., redaction: _Optional[_Union[_transcript_pb2.Redaction, _Mapping]] = ..., summary: _Optional[_Union[_context_pb2.SummaryOptions, _Mapping]] = ..., request_id: _Optional[str] = ..., retry: bool = ..., replaces_message_id: _Optional[str] = ..., after_message_id: _Optional[str] = ..., replays_answer: bool = ..., follows_failure: bool = ...) -> None: ...

class BeginTurnResponse(_message.Message):
    __slots__ = ("context", "thread_id", "message_ids", "redacted", "compressed_this_turn", "record", "answer")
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
    RECORD_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    context: _context_pb2.AssembleContextResponse
    thread_id: str
    message_ids: _containers.RepeatedScalarFieldContainer[str]
    redacted: _containers.ScalarMap[str, int]
    compressed_this_turn: bool
    record: ContextRecord
    answer: _message_pb2.Message
    def __init__(self, context: _Optional[_Union[_context_pb2.AssembleContextResponse, _Mapping]] = ..., thread_id: _Optional[str] = ..., message_ids: _Optional[_Iterable[str]] = ..., redacted: _Optional[_Mapping[str, int]] = ..., compressed_this_turn: bool = ..., record: _Optional[_Union[ContextRecord, _Mapping]] = ..., answer: _Optional[_Union[_message_pb2.Message, _Mapping]] = ...) -> None: ...

class ContextRecord(_message.Message):
    __slots__ = ("usage", "passages", "facts", "profile", "summary_length", "messages_left_out", "omitted", "tokenizer", "time_zone", "path", "degraded", "truncated", "statements")
    class OmittedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class Passage(_message.Message):
        __slots__ = ("message_id", "collection", "start", "length", "score", "score_terms", "outdated", "corrected_by")
        class ScoreTermsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: float
            def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
        MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
        COLLECTION_FIELD_NUMBER: _ClassVar[int]
        START_FIELD_NUMBER: _ClassVar[int]
        LENGTH_FIELD_NUMBER: _ClassVar[int]
        SCORE_FIELD_NUMBER: _ClassVar[int]
        SCORE_TERMS_FIELD_NUMBER: _ClassVar[int]
        OUTDATED_FIELD_NUMBER: _ClassVar[int]
        CORRECTED_BY_FIELD_NUMBER: _ClassVar[int]
        message_id: bytes
        collection: str
        start: int
        length: int
        score: float
        score_terms: _containers.ScalarMap[str, float]
        outdated: bool
        corrected_by: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, message_id: _Optional[bytes] = ..., collection: _Optional[str] = ..., start: _Optional[int] = ..., length: _Optional[int] = ..., score: _Optional[float] = ..., score_terms: _Optional[_Mapping[str, float]] = ..., outdated: bool = ..., corrected_by: _Optional[_Iterable[str]] = ...) -> None: ...
    class Claim(_message.Message):
        __slots__ = ("message_seq", "number", "later")
        MESSAGE_SEQ_FIELD_NUMBER: _ClassVar[int]
        NUMBER_FIELD_NUMBER: _ClassVar[int]
        LATER_FIELD_NUMBER: _ClassVar[int]
        message_seq: int
        number: int
        later: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, message_seq: _Optional[int] = ..., number: _Optional[int] = ..., later: _Optional[_Iterable[int]] = ...) -> None: ...
    USAGE_FIELD_NUMBER: _ClassVar[int]
    PASSAGES_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    OMITTED_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    STATEMENTS_FIELD_NUMBER: _ClassVar[int]
    usage: _context_pb2.BudgetUsage
    passages: _containers.RepeatedCompositeFieldContainer[ContextRecord.Passage]
    facts: _containers.RepeatedScalarFieldContainer[int]
    profile: _containers.RepeatedCompositeFieldContainer[ContextRecord.Claim]
    summary_length: int
    messages_left_out: int
    omitted: _containers.ScalarMap[str, int]
    tokenizer: str
    time_zone: str
    path: _search_pb2.Path
    degraded: bool
    truncated: bool
    statements: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, usage: _Optional[_Union[_context_pb2.BudgetUsage, _Mapping]] = ..., passages: _Optional[_Iterable[_Union[ContextRecord.Passage, _Mapping]]] = ..., facts: _Optional[_Iterable[int]] = ..., profile: _Optional[_Iterable[_Union[ContextRecord.Claim, _Mapping]]] = ..., summary_length: _Optional[int] = ..., messages_left_out: _Optional[int] = ..., omitted: _Optional[_Mapping[str, int]] = ..., tokenizer: _Optional[str] = ..., time_zone: _Optional[str] = ..., path: _Optional[_Union[_search_pb2.Path, str]] = ..., degraded: bool = ..., truncated: bool = ..., statements: _Optional[_Iterable[int]] = ...) -> None: ...

class RenewLeaseRequest(_message.Message):
    __slots__ = ("user_id", "turn_id", "lease_seconds", "so_far")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    TURN_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SO_FAR_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    turn_id: str
    lease_seconds: int
    so_far: FinishTurnRequest
    def __init__(self, user_id: _Optional[str] = ..., turn_id: _Optional[str] = ..., lease_seconds: _Optional[int] = ..., so_far: _Optional[_Union[FinishTurnRequest, _Mapping]] = ...) -> None: ...

class RenewLeaseResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FinishTurnRequest(_message.Message):
    __slots__ = ("user_id", "turn_id", "messages", "extract_facts", "redaction", "turn_message_ids", "record", "answer_id")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    TURN_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    EXTRACT_FACTS_FIELD_NUMBER: _ClassVar[int]
    REDACTION_FIELD_NUMBER: _ClassVar[int]
    TURN_MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    ANSWER_ID_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    turn_id: str
    messages: _containers.RepeatedCompositeFieldContainer[_message_pb2.Message]
    extract_facts: bool
    redaction: _transcript_pb2.Redaction
    turn_message_ids: _containers.RepeatedScalarFieldContainer[str]
    record: ContextRecord
    answer_id: str
    def __init__(self, user_id: _Optional[str] = ..., turn_id: _Optional[str] = ..., messages: _Optional[_Iterable[_Union[_message_pb2.Message, _Mapping]]] = ..., extract_facts: bool = ..., redaction: _Optional[_Union[_transcript_pb2.Redaction, _Mapping]] = ..., turn_message_ids: _Optional[_Iterable[str]] = ..., record: _Optional[_Union[ContextRecord, _Mapping]] = ..., answer_id: _Optional[str] = ...) -> None: ...

class FinishTurnResponse(_message.Message):
    __slots__ = ("message_ids",)
    MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    message_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, message_ids: _Optional[_Iterable[str]] = ...) -> None: ...
