from backstory.v1 import search_pb2 as _search_pb2
from backstory.v1 import transcript_pb2 as _transcript_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Fact(_message.Message):
    __slots__ = ("type", "key", "value", "agent", "pinned", "valid_from", "valid_until", "sources", "access_count")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    VALID_FROM_FIELD_NUMBER: _ClassVar[int]
    VALID_UNTIL_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    ACCESS_COUNT_FIELD_NUMBER: _ClassVar[int]
    type: str
    key: str
    value: str
    agent: str
    pinned: bool
    valid_from: _timestamp_pb2.Timestamp
    valid_until: _timestamp_pb2.Timestamp
    sources: _containers.RepeatedCompositeFieldContainer[FactSource]
    access_count: int
    def __init__(self, type: _Optional[str] = ..., key: _Optional[str] = ..., value: _Optional[str] = ..., agent: _Optional[str] = ..., pinned: bool = ..., valid_from: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., valid_until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., sources: _Optional[_Iterable[_Union[FactSource, _Mapping]]] = ..., access_count: _Optional[int] = ...) -> None: ...

class FactSource(_message.Message):
    __slots__ = ("message_id", "origin", "stated_at", "agent", "thread_id")
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    STATED_AT_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    message_id: str
    origin: str
    stated_at: _timestamp_pb2.Timestamp
    agent: str
    thread_id: str
    def __init__(self, message_id: _Optional[str] = ..., origin: _Optional[str] = ..., stated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., agent: _Optional[str] = ..., thread_id: _Optional[str] = ...) -> None: ...

class PutFactRequest(_message.Message):
    __slots__ = ("user_id", "agent", "type", "key", "value", "pinned", "valid_from", "redaction", "forget_replaced")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    VALID_FROM_FIELD_NUMBER: _ClassVar[int]
    REDACTION_FIELD_NUMBER: _ClassVar[int]
    FORGET_REPLACED_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    type: str
    key: str
    value: str
    pinned: bool
    valid_from: _timestamp_pb2.Timestamp
    redaction: _transcript_pb2.Redaction
    forget_replaced: bool
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., type: _Optional[str] = ..., key: _Optional[str] = ..., value: _Optional[str] = ..., pinned: bool = ..., valid_from: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., redaction: _Optional[_Union[_transcript_pb2.Redaction, _Mapping]] = ..., forget_replaced: bool = ...) -> None: ...

class PutFactResponse(_message.Message):
    __slots__ = ("fact", "redacted", "forgotten")
    class RedactedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    FACT_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    fact: Fact
    redacted: _containers.ScalarMap[str, int]
    forgotten: ForgetResponse
    def __init__(self, fact: _Optional[_Union[Fact, _Mapping]] = ..., redacted: _Optional[_Mapping[str, int]] = ..., forgotten: _Optional[_Union[ForgetResponse, _Mapping]] = ...) -> None: ...

class ListFactsRequest(_message.Message):
    __slots__ = ("user_id", "agent", "type", "as_of", "page_size", "page_token", "include_ended")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    AS_OF_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_ENDED_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    type: str
    as_of: _timestamp_pb2.Timestamp
    page_size: int
    page_token: str
    include_ended: bool
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., type: _Optional[str] = ..., as_of: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., include_ended: bool = ...) -> None: ...

class ListFactsResponse(_message.Message):
    __slots__ = ("facts", "next_page_token")
    FACTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    facts: _containers.RepeatedCompositeFieldContainer[Fact]
    next_page_token: str
    def __init__(self, facts: _Optional[_Iterable[_Union[Fact, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetFactHistoryRequest(_message.Message):
    __slots__ = ("user_id", "agent", "type", "key")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    type: str
    key: str
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., type: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

class GetFactHistoryResponse(_message.Message):
    __slots__ = ("facts",)
    FACTS_FIELD_NUMBER: _ClassVar[int]
    facts: _containers.RepeatedCompositeFieldContainer[Fact]
    def __init__(self, facts: _Optional[_Iterable[_Union[Fact, _Mapping]]] = ...) -> None: ...

class DeleteFactRequest(_message.Message):
    __slots__ = ("user_id", "agent", "type", "key", "dry_run")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    type: str
    key: str
    dry_run: bool
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., type: _Optional[str] = ..., key: _Optional[str] = ..., dry_run: bool = ...) -> None: ...

class DeleteFactResponse(_message.Message):
    __slots__ = ("deleted", "forgotten")
    DELETED_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    deleted: int
    forgotten: ForgetResponse
    def __init__(self, deleted: _Optional[int] = ..., forgotten: _Optional[_Union[ForgetResponse, _Mapping]] = ...) -> None: ...

class ForgetRequest(_message.Message):
    __slots__ = ("user_id", "text", "message_id", "dry_run", "chosen")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    text: str
    message_id: str
    dry_run: bool
    chosen: _containers.RepeatedCompositeFieldContainer[HiddenText]
    def __init__(self, user_id: _Optional[str] = ..., text: _Optional[str] = ..., message_id: _Optional[str] = ..., dry_run: bool = ..., chosen: _Optional[_Iterable[_Union[HiddenText, _Mapping]]] = ...) -> None: ...

class ForgetResponse(_message.Message):
    __slots__ = ("hidden", "hidden_count", "facts", "still_in_notes", "forget_id", "candidates")
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_COUNT_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    STILL_IN_NOTES_FIELD_NUMBER: _ClassVar[int]
    FORGET_ID_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    hidden: _containers.RepeatedCompositeFieldContainer[HiddenText]
    hidden_count: int
    facts: _containers.RepeatedCompositeFieldContainer[Fact]
    still_in_notes: _containers.RepeatedScalarFieldContainer[str]
    forget_id: str
    candidates: _containers.RepeatedCompositeFieldContainer[HiddenText]
    def __init__(self, hidden: _Optional[_Iterable[_Union[HiddenText, _Mapping]]] = ..., hidden_count: _Optional[int] = ..., facts: _Optional[_Iterable[_Union[Fact, _Mapping]]] = ..., still_in_notes: _Optional[_Iterable[str]] = ..., forget_id: _Optional[str] = ..., candidates: _Optional[_Iterable[_Union[HiddenText, _Mapping]]] = ...) -> None: ...

class UnforgetRequest(_message.Message):
    __slots__ = ("user_id", "forget_id")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    FORGET_ID_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    forget_id: str
    def __init__(self, user_id: _Optional[str] = ..., forget_id: _Optional[str] = ...) -> None: ...

class UnforgetResponse(_message.Message):
    __slots__ = ("restored",)
    RESTORED_FIELD_NUMBER: _ClassVar[int]
    restored: ForgetResponse
    def __init__(self, restored: _Optional[_Union[ForgetResponse, _Mapping]] = ...) -> None: ...

class ListForgettingsRequest(_message.Message):
    __slots__ = ("user_id", "page_size", "page_token")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    page_size: int
    page_token: str
    def __init__(self, user_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListForgettingsResponse(_message.Message):
    __slots__ = ("forgettings", "next_page_token")
    FORGETTINGS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    forgettings: _containers.RepeatedCompositeFieldContainer[Forgetting]
    next_page_token: str
    def __init__(self, forgettings: _Optional[_Iterable[_Union[Forgetting, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Forgetting(_message.Message):
    __slots__ = ("forgotten_at", "forgotten")
    FORGOTTEN_AT_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    forgotten_at: _timestamp_pb2.Timestamp
    forgotten: ForgetResponse
    def __init__(self, forgotten_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., forgotten: _Optional[_Union[ForgetResponse, _Mapping]] = ...) -> None: ...

class HiddenText(_message.Message):
    __slots__ = ("message_id", "role", "text", "created_at")
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    message_id: str
    role: str
    text: str
    created_at: _timestamp_pb2.Timestamp
    def __init__(self, message_id: _Optional[str] = ..., role: _Optional[str] = ..., text: _Optional[str] = ..., created_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class BackfillFactsRequest(_message.Message):
    __slots__ = ("user_id", "dry_run")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    dry_run: bool
    def __init__(self, user_id: _Optional[str] = ..., dry_run: bool = ...) -> None: ...

class BackfillFactsResponse(_message.Message):
    __slots__ = ("pending_messages", "estimated_tokens")
    PENDING_MESSAGES_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    pending_messages: int
    estimated_tokens: int
    def __init__(self, pending_messages: _Optional[int] = ..., estimated_tokens: _Optional[int] = ...) -> None: ...

class Quote(_message.Message):
    __slots__ = ("text", "source", "meaning")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    MEANING_FIELD_NUMBER: _ClassVar[int]
    text: str
    source: FactSource
    meaning: str
    def __init__(self, text: _Optional[str] = ..., source: _Optional[_Union[FactSource, _Mapping]] = ..., meaning: _Optional[str] = ...) -> None: ...

class ProfileLine(_message.Message):
    __slots__ = ("key", "value", "text", "agent", "pinned", "sources", "later", "topic")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    LATER_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: str
    text: str
    agent: str
    pinned: bool
    sources: _containers.RepeatedCompositeFieldContainer[FactSource]
    later: _containers.RepeatedCompositeFieldContainer[Quote]
    topic: str
    def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ..., text: _Optional[str] = ..., agent: _Optional[str] = ..., pinned: bool = ..., sources: _Optional[_Iterable[_Union[FactSource, _Mapping]]] = ..., later: _Optional[_Iterable[_Union[Quote, _Mapping]]] = ..., topic: _Optional[str] = ...) -> None: ...

class GetProfileRequest(_message.Message):
    __slots__ = ("user_id", "agent", "filter")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    filter: _search_pb2.SearchFilter
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., filter: _Optional[_Union[_search_pb2.SearchFilter, _Mapping]] = ...) -> None: ...

class GetProfileResponse(_message.Message):
    __slots__ = ("lines",)
    LINES_FIELD_NUMBER: _ClassVar[int]
    lines: _containers.RepeatedCompositeFieldContainer[ProfileLine]
    def __init__(self, lines: _Optional[_Iterable[_Union[ProfileLine, _Mapping]]] = ...) -> None: ...

class EditProfileRequest(_message.Message):
    __slots__ = ("user_id", "agent", "key", "value", "pinned", "remove", "redaction", "forget_replaced", "dry_run", "type")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    REMOVE_FIELD_NUMBER: _ClassVar[int]
    REDACTION_FIELD_NUMBER: _ClassVar[int]
    FORGET_REPLACED_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    key: str
    value: str
    pinned: bool
    remove: bool
    redaction: _transcript_pb2.Redaction
    forget_replaced: bool
    dry_run: bool
    type: str
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., key: _Optional[str] = ..., value: _Optional[str] = ..., pinned: bool = ..., remove: bool = ..., redaction: _Optional[_Union[_transcript_pb2.Redaction, _Mapping]] = ..., forget_replaced: bool = ..., dry_run: bool = ..., type: _Optional[str] = ...) -> None: ...

class EditProfileResponse(_message.Message):
    __slots__ = ("lines", "redacted", "forgotten", "key")
    class RedactedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    LINES_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    lines: _containers.RepeatedCompositeFieldContainer[ProfileLine]
    redacted: _containers.ScalarMap[str, int]
    forgotten: ForgetResponse
    key: str
    def __init__(self, lines: _Optional[_Iterable[_Union[ProfileLine, _Mapping]]] = ..., redacted: _Optional[_Mapping[str, int]] = ..., forgotten: _Optional[_Union[ForgetResponse, _Mapping]] = ..., key: _Optional[str] = ...) -> None: ...
