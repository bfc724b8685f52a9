from backstory.v1 import facts_pb2 as _facts_pb2
from backstory.v1 import message_pb2 as _message_pb2
from backstory.v1 import search_pb2 as _search_pb2
from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RecallOptions(_message.Message):
    __slots__ = ("max_tokens", "filter", "retrieval", "collections", "label_projects")
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    RETRIEVAL_FIELD_NUMBER: _ClassVar[int]
    COLLECTIONS_FIELD_NUMBER: _ClassVar[int]
    LABEL_PROJECTS_FIELD_NUMBER: _ClassVar[int]
    max_tokens: int
    filter: _search_pb2.SearchFilter
    retrieval: _search_pb2.RetrievalOptions
    collections: _containers.RepeatedScalarFieldContainer[str]
    label_projects: bool
    def __init__(self, max_tokens: _Optional[int] = ..., filter: _Optional[_Union[_search_pb2.SearchFilter, _Mapping]] = ..., retrieval: _Optional[_Union[_search_pb2.RetrievalOptions, _Mapping]] = ..., collections: _Optional[_Iterable[str]] = ..., label_projects: bool = ...) -> None: ...

class ProfileOptions(_message.Message):
    __slots__ = ("max_tokens", "safety")
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    SAFETY_FIELD_NUMBER: _ClassVar[int]
    max_tokens: int
    safety: bool
    def __init__(self, max_tokens: _Optional[int] = ..., safety: bool = ...) -> None: ...

class SummaryOptions(_message.Message):
    __slots__ = ("enabled", "trigger", "keep_messages", "max_tokens")
    ENABLED_FIELD_NUMBER: _ClassVar[int]
    TRIGGER_FIELD_NUMBER: _ClassVar[int]
    KEEP_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    enabled: bool
    trigger: float
    keep_messages: int
    max_tokens: int
    def __init__(self, enabled: bool = ..., trigger: _Optional[float] = ..., keep_messages: _Optional[int] = ..., max_tokens: _Optional[int] = ...) -> None: ...

class AssembleContextRequest(_message.Message):
    __slots__ = ("user_id", "agent", "thread_id", "system_prompt", "messages", "tools", "tokenizer", "token_budget", "max_window_tokens", "recall", "explain", "explain_message_ids", "profile", "time_zone", "reference_tokens", "openai_shape")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_PROMPT_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    TOKEN_BUDGET_FIELD_NUMBER: _ClassVar[int]
    MAX_WINDOW_TOKENS_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OPENAI_SHAPE_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    thread_id: str
    system_prompt: str
    messages: _containers.RepeatedCompositeFieldContainer[_message_pb2.Message]
    tools: _containers.RepeatedCompositeFieldContainer[_message_pb2.Tool]
    tokenizer: str
    token_budget: int
    max_window_tokens: int
    recall: RecallOptions
    explain: bool
    explain_message_ids: _containers.RepeatedScalarFieldContainer[str]
    profile: ProfileOptions
    time_zone: str
    reference_tokens: int
    openai_shape: bool
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., system_prompt: _Optional[str] = ..., messages: _Optional[_Iterable[_Union[_message_pb2.Message, _Mapping]]] = ..., tools: _Optional[_Iterable[_Union[_message_pb2.Tool, _Mapping]]] = ..., tokenizer: _Optional[str] = ..., token_budget: _Optional[int] = ..., max_window_tokens: _Optional[int] = ..., recall: _Optional[_Union[RecallOptions, _Mapping]] = ..., explain: bool = ..., explain_message_ids: _Optional[_Iterable[str]] = ..., profile: _Optional[_Union[ProfileOptions, _Mapping]] = ..., time_zone: _Optional[str] = ..., reference_tokens: _Optional[int] = ..., openai_shape: bool = ...) -> None: ...

class BudgetUsage(_message.Message):
    __slots__ = ("budget", "total", "system", "tools", "new_turn", "notes", "summary", "window", "facts", "recall", "profile")
    BUDGET_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    NEW_TURN_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    budget: int
    total: int
    system: int
    tools: int
    new_turn: int
    notes: int
    summary: int
    window: int
    facts: int
    recall: int
    profile: int
    def __init__(self, budget: _Optional[int] = ..., total: _Optional[int] = ..., system: _Optional[int] = ..., tools: _Optional[int] = ..., new_turn: _Optional[int] = ..., notes: _Optional[int] = ..., summary: _Optional[int] = ..., window: _Optional[int] = ..., facts: _Optional[int] = ..., recall: _Optional[int] = ..., profile: _Optional[int] = ...) -> None: ...

class ContextReport(_message.Message):
    __slots__ = ("usage", "recalled", "facts", "summary", "messages_left_out", "omissions", "tokenizer", "profile", "profile_left_out", "time_zone", "statements")
    USAGE_FIELD_NUMBER: _ClassVar[int]
    RECALLED_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    OMISSIONS_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    PROFILE_LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    STATEMENTS_FIELD_NUMBER: _ClassVar[int]
    usage: BudgetUsage
    recalled: _containers.RepeatedCompositeFieldContainer[_search_pb2.Hit]
    facts: _containers.RepeatedCompositeFieldContainer[_facts_pb2.Fact]
    summary: str
    messages_left_out: int
    omissions: _containers.RepeatedCompositeFieldContainer[_search_pb2.Omission]
    tokenizer: str
    profile: _containers.RepeatedCompositeFieldContainer[_facts_pb2.ProfileLine]
    profile_left_out: _containers.RepeatedCompositeFieldContainer[_facts_pb2.ProfileLine]
    time_zone: str
    statements: _containers.RepeatedCompositeFieldContainer[_facts_pb2.Quote]
    def __init__(self, usage: _Optional[_Union[BudgetUsage, _Mapping]] = ..., recalled: _Optional[_Iterable[_Union[_search_pb2.Hit, _Mapping]]] = ..., facts: _Optional[_Iterable[_Union[_facts_pb2.Fact, _Mapping]]] = ..., summary: _Optional[str] = ..., messages_left_out: _Optional[int] = ..., omissions: _Optional[_Iterable[_Union[_search_pb2.Omission, _Mapping]]] = ..., tokenizer: _Optional[str] = ..., profile: _Optional[_Iterable[_Union[_facts_pb2.ProfileLine, _Mapping]]] = ..., profile_left_out: _Optional[_Iterable[_Union[_facts_pb2.ProfileLine, _Mapping]]] = ..., time_zone: _Optional[str] = ..., statements: _Optional[_Iterable[_Union[_facts_pb2.Quote, _Mapping]]] = ...) -> None: ...

class AssembleContextResponse(_message.Message):
    __slots__ = ("messages", "token_count", "truncated", "degraded", "path", "degraded_reason", "report", "openai_messages")
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    TOKEN_COUNT_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_REASON_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    OPENAI_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[_message_pb2.Message]
    token_count: int
    truncated: bool
    degraded: bool
    path: _search_pb2.Path
    degraded_reason: str
    report: ContextReport
    openai_messages: _containers.RepeatedCompositeFieldContainer[_struct_pb2.Struct]
    def __init__(self, messages: _Optional[_Iterable[_Union[_message_pb2.Message, _Mapping]]] = ..., token_count: _Optional[int] = ..., truncated: bool = ..., degraded: bool = ..., path: _Optional[_Union[_search_pb2.Path, str]] = ..., degraded_reason: _Optional[str] = ..., report: _Optional[_Union[ContextReport, _Mapping]] = ..., openai_messages: _Optional[_Iterable[_Union[_struct_pb2.Struct, _Mapping]]] = ...) -> None: ...

class ExplainAnswerRequest(_message.Message):
    __slots__ = ("user_id", "message_id")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    message_id: str
    def __init__(self, user_id: _Optional[str] = ..., message_id: _Optional[str] = ...) -> None: ...

class ExplainAnswerResponse(_message.Message):
    __slots__ = ("report", "path", "degraded", "truncated", "gone", "on_other_branches")
    REPORT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    GONE_FIELD_NUMBER: _ClassVar[int]
    ON_OTHER_BRANCHES_FIELD_NUMBER: _ClassVar[int]
    report: ContextReport
    path: _search_pb2.Path
    degraded: bool
    truncated: bool
    gone: int
    on_other_branches: int
    def __init__(self, report: _Optional[_Union[ContextReport, _Mapping]] = ..., path: _Optional[_Union[_search_pb2.Path, str]] = ..., degraded: bool = ..., truncated: bool = ..., gone: _Optional[int] = ..., on_other_branches: _Optional[int] = ...) -> None: ...
