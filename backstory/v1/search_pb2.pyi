from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Path(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PATH_UNSPECIFIED: _ClassVar[Path]
    PATH_FAST: _ClassVar[Path]
    PATH_SLOW: _ClassVar[Path]
    PATH_DEGRADED: _ClassVar[Path]
PATH_UNSPECIFIED: Path
PATH_FAST: Path
PATH_SLOW: Path
PATH_DEGRADED: Path

class SearchFilter(_message.Message):
    __slots__ = ("agents", "thread_ids", "roles", "since", "until", "metadata", "except_thread_ids")
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    THREAD_IDS_FIELD_NUMBER: _ClassVar[int]
    ROLES_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    EXCEPT_THREAD_IDS_FIELD_NUMBER: _ClassVar[int]
    agents: _containers.RepeatedScalarFieldContainer[str]
    thread_ids: _containers.RepeatedScalarFieldContainer[str]
    roles: _containers.RepeatedScalarFieldContainer[str]
    since: _timestamp_pb2.Timestamp
    until: _timestamp_pb2.Timestamp
    metadata: _struct_pb2.Struct
    except_thread_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, agents: _Optional[_Iterable[str]] = ..., thread_ids: _Optional[_Iterable[str]] = ..., roles: _Optional[_Iterable[str]] = ..., since: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., metadata: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., except_thread_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class RetrievalOptions(_message.Message):
    __slots__ = ("hybrid", "slow_path", "fast_deadline_ms", "slow_deadline_ms", "index_cache", "rerank")
    HYBRID_FIELD_NUMBER: _ClassVar[int]
    SLOW_PATH_FIELD_NUMBER: _ClassVar[int]
    FAST_DEADLINE_MS_FIELD_NUMBER: _ClassVar[int]
    SLOW_DEADLINE_MS_FIELD_NUMBER: _ClassVar[int]
    INDEX_CACHE_FIELD_NUMBER: _ClassVar[int]
    RERANK_FIELD_NUMBER: _ClassVar[int]
    hybrid: bool
    slow_path: bool
    fast_deadline_ms: int
    slow_deadline_ms: int
    index_cache: bool
    rerank: bool
    def __init__(self, hybrid: bool = ..., slow_path: bool = ..., fast_deadline_ms: _Optional[int] = ..., slow_deadline_ms: _Optional[int] = ..., index_cache: bool = ..., rerank: bool = ...) -> None: ...

class DocumentSource(_message.Message):
    __slots__ = ("collection", "name", "heading")
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    HEADING_FIELD_NUMBER: _ClassVar[int]
    collection: str
    name: str
    heading: str
    def __init__(self, collection: _Optional[str] = ..., name: _Optional[str] = ..., heading: _Optional[str] = ...) -> None: ...

class Hit(_message.Message):
    __slots__ = ("message_id", "text", "score", "agent", "thread_id", "role", "name", "created_at", "metadata", "outdated", "score_terms", "corrected_by", "call", "start", "finish", "document")
    class ScoreTermsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    OUTDATED_FIELD_NUMBER: _ClassVar[int]
    SCORE_TERMS_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_BY_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    message_id: str
    text: str
    score: float
    agent: str
    thread_id: str
    role: str
    name: str
    created_at: _timestamp_pb2.Timestamp
    metadata: _struct_pb2.Struct
    outdated: bool
    score_terms: _containers.ScalarMap[str, float]
    corrected_by: _containers.RepeatedScalarFieldContainer[str]
    call: str
    start: int
    finish: int
    document: DocumentSource
    def __init__(self, message_id: _Optional[str] = ..., text: _Optional[str] = ..., score: _Optional[float] = ..., agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., role: _Optional[str] = ..., name: _Optional[str] = ..., created_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., metadata: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., outdated: bool = ..., score_terms: _Optional[_Mapping[str, float]] = ..., corrected_by: _Optional[_Iterable[str]] = ..., call: _Optional[str] = ..., start: _Optional[int] = ..., finish: _Optional[int] = ..., document: _Optional[_Union[DocumentSource, _Mapping]] = ...) -> None: ...

class Omission(_message.Message):
    __slots__ = ("message_id", "reason", "score")
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    message_id: str
    reason: str
    score: float
    def __init__(self, message_id: _Optional[str] = ..., reason: _Optional[str] = ..., score: _Optional[float] = ...) -> None: ...

class SearchRequest(_message.Message):
    __slots__ = ("user_id", "query", "limit", "page_token", "filter", "min_score", "retrieval", "explain", "explain_message_ids", "time_zone", "now", "collections")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    RETRIEVAL_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    NOW_FIELD_NUMBER: _ClassVar[int]
    COLLECTIONS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    query: str
    limit: int
    page_token: str
    filter: SearchFilter
    min_score: float
    retrieval: RetrievalOptions
    explain: bool
    explain_message_ids: _containers.RepeatedScalarFieldContainer[str]
    time_zone: str
    now: _timestamp_pb2.Timestamp
    collections: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, user_id: _Optional[str] = ..., query: _Optional[str] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ..., filter: _Optional[_Union[SearchFilter, _Mapping]] = ..., min_score: _Optional[float] = ..., retrieval: _Optional[_Union[RetrievalOptions, _Mapping]] = ..., explain: bool = ..., explain_message_ids: _Optional[_Iterable[str]] = ..., time_zone: _Optional[str] = ..., now: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., collections: _Optional[_Iterable[str]] = ...) -> None: ...

class SearchResponse(_message.Message):
    __slots__ = ("hits", "path", "degraded", "degraded_reason", "omissions", "time_zone", "next_page_token")
    HITS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_REASON_FIELD_NUMBER: _ClassVar[int]
    OMISSIONS_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    hits: _containers.RepeatedCompositeFieldContainer[Hit]
    path: Path
    degraded: bool
    degraded_reason: str
    omissions: _containers.RepeatedCompositeFieldContainer[Omission]
    time_zone: str
    next_page_token: str
    def __init__(self, hits: _Optional[_Iterable[_Union[Hit, _Mapping]]] = ..., path: _Optional[_Union[Path, str]] = ..., degraded: bool = ..., degraded_reason: _Optional[str] = ..., omissions: _Optional[_Iterable[_Union[Omission, _Mapping]]] = ..., time_zone: _Optional[str] = ..., next_page_token: _Optional[str] = ...) -> None: ...
