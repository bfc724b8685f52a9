from backstory.v1 import context_pb2 as _context_pb2
from backstory.v1 import message_pb2 as _message_pb2
from backstory.v1 import search_pb2 as _search_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ChatRequest(_message.Message):
    __slots__ = ("agent", "user_id", "thread_id", "text", "explain", "request_id", "archive_only", "dry_run", "time_zone", "replaces_message_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ARCHIVE_ONLY_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    REPLACES_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    user_id: str
    thread_id: str
    text: str
    explain: bool
    request_id: str
    archive_only: bool
    dry_run: bool
    time_zone: str
    replaces_message_id: str
    def __init__(self, agent: _Optional[str] = ..., user_id: _Optional[str] = ..., thread_id: _Optional[str] = ..., text: _Optional[str] = ..., explain: bool = ..., request_id: _Optional[str] = ..., archive_only: bool = ..., dry_run: bool = ..., time_zone: _Optional[str] = ..., replaces_message_id: _Optional[str] = ...) -> None: ...

class ChatResponse(_message.Message):
    __slots__ = ("start", "text", "reasoning", "finish")
    class Start(_message.Message):
        __slots__ = ("run_id", "thread_id", "message_id", "used_memories", "summary_excerpt", "context_usage", "compressed_this_turn", "report", "path", "degraded", "redacted", "degraded_reason", "replayed_message_id")
        class RedactedEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: int
            def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
        RUN_ID_FIELD_NUMBER: _ClassVar[int]
        THREAD_ID_FIELD_NUMBER: _ClassVar[int]
        MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
        USED_MEMORIES_FIELD_NUMBER: _ClassVar[int]
        SUMMARY_EXCERPT_FIELD_NUMBER: _ClassVar[int]
        CONTEXT_USAGE_FIELD_NUMBER: _ClassVar[int]
        COMPRESSED_THIS_TURN_FIELD_NUMBER: _ClassVar[int]
        REPORT_FIELD_NUMBER: _ClassVar[int]
        PATH_FIELD_NUMBER: _ClassVar[int]
        DEGRADED_FIELD_NUMBER: _ClassVar[int]
        REDACTED_FIELD_NUMBER: _ClassVar[int]
        DEGRADED_REASON_FIELD_NUMBER: _ClassVar[int]
        REPLAYED_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
        run_id: str
        thread_id: str
        message_id: str
        used_memories: _containers.RepeatedScalarFieldContainer[str]
        summary_excerpt: str
        context_usage: float
        compressed_this_turn: bool
        report: _context_pb2.ContextReport
        path: _search_pb2.Path
        degraded: bool
        redacted: _containers.ScalarMap[str, int]
        degraded_reason: str
        replayed_message_id: str
        def __init__(self, run_id: _Optional[str] = ..., thread_id: _Optional[str] = ..., message_id: _Optional[str] = ..., used_memories: _Optional[_Iterable[str]] = ..., summary_excerpt: _Optional[str] = ..., context_usage: _Optional[float] = ..., compressed_this_turn: bool = ..., report: _Optional[_Union[_context_pb2.ContextReport, _Mapping]] = ..., path: _Optional[_Union[_search_pb2.Path, str]] = ..., degraded: bool = ..., redacted: _Optional[_Mapping[str, int]] = ..., degraded_reason: _Optional[str] = ..., replayed_message_id: _Optional[str] = ...) -> None: ...
    class Finish(_message.Message):
        __slots__ = ("reason", "usage", "message_id")
        REASON_FIELD_NUMBER: _ClassVar[int]
        USAGE_FIELD_NUMBER: _ClassVar[int]
        MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
        reason: str
        usage: _message_pb2.Usage
        message_id: str
        def __init__(self, reason: _Optional[str] = ..., usage: _Optional[_Union[_message_pb2.Usage, _Mapping]] = ..., message_id: _Optional[str] = ...) -> None: ...
    START_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    REASONING_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    start: ChatResponse.Start
    text: str
    reasoning: str
    finish: ChatResponse.Finish
    def __init__(self, start: _Optional[_Union[ChatResponse.Start, _Mapping]] = ..., text: _Optional[str] = ..., reasoning: _Optional[str] = ..., finish: _Optional[_Union[ChatResponse.Finish, _Mapping]] = ...) -> None: ...

class Agent(_message.Message):
    __slots__ = ("name", "description", "memory_policy", "memory_agent")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    MEMORY_POLICY_FIELD_NUMBER: _ClassVar[int]
    MEMORY_AGENT_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    memory_policy: str
    memory_agent: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., memory_policy: _Optional[str] = ..., memory_agent: _Optional[str] = ...) -> None: ...

class ListAgentsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListAgentsResponse(_message.Message):
    __slots__ = ("agents", "has_model", "tenant")
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    HAS_MODEL_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    agents: _containers.RepeatedCompositeFieldContainer[Agent]
    has_model: bool
    tenant: str
    def __init__(self, agents: _Optional[_Iterable[_Union[Agent, _Mapping]]] = ..., has_model: bool = ..., tenant: _Optional[str] = ...) -> None: ...
