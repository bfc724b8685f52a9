from backstory.v1 import message_pb2 as _message_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Redaction(_message.Message):
    __slots__ = ("phone_numbers", "ssns", "card_numbers", "secrets", "thinking", "system_prompts")
    PHONE_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    SSNS_FIELD_NUMBER: _ClassVar[int]
    CARD_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    THINKING_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_PROMPTS_FIELD_NUMBER: _ClassVar[int]
    phone_numbers: bool
    ssns: bool
    card_numbers: bool
    secrets: bool
    thinking: bool
    system_prompts: bool
    def __init__(self, phone_numbers: bool = ..., ssns: bool = ..., card_numbers: bool = ..., secrets: bool = ..., thinking: bool = ..., system_prompts: bool = ...) -> None: ...

class AppendMessagesRequest(_message.Message):
    __slots__ = ("user_id", "agent", "thread_id", "messages", "request_id", "extract_facts", "replaces_message_id", "redaction", "time_zone", "restore_deleted")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EXTRACT_FACTS_FIELD_NUMBER: _ClassVar[int]
    REPLACES_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    REDACTION_FIELD_NUMBER: _ClassVar[int]
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    RESTORE_DELETED_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    thread_id: str
    messages: _containers.RepeatedCompositeFieldContainer[_message_pb2.Message]
    request_id: str
    extract_facts: bool
    replaces_message_id: str
    redaction: Redaction
    time_zone: str
    restore_deleted: bool
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., messages: _Optional[_Iterable[_Union[_message_pb2.Message, _Mapping]]] = ..., request_id: _Optional[str] = ..., extract_facts: bool = ..., replaces_message_id: _Optional[str] = ..., redaction: _Optional[_Union[Redaction, _Mapping]] = ..., time_zone: _Optional[str] = ..., restore_deleted: bool = ...) -> None: ...

class AppendMessagesResponse(_message.Message):
    __slots__ = ("message_ids", "redacted", "stored")
    class RedactedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    message_ids: _containers.RepeatedScalarFieldContainer[str]
    redacted: _containers.ScalarMap[str, int]
    stored: int
    def __init__(self, message_ids: _Optional[_Iterable[str]] = ..., redacted: _Optional[_Mapping[str, int]] = ..., stored: _Optional[int] = ...) -> None: ...

class ListMessagesRequest(_message.Message):
    __slots__ = ("user_id", "agent", "thread_id", "page_size", "page_token")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    thread_id: str
    page_size: int
    page_token: str
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListMessagesResponse(_message.Message):
    __slots__ = ("messages", "next_page_token")
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[_message_pb2.Message]
    next_page_token: str
    def __init__(self, messages: _Optional[_Iterable[_Union[_message_pb2.Message, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Thread(_message.Message):
    __slots__ = ("agent", "thread_id", "message_count", "updated_at", "preview")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_COUNT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    agent: str
    thread_id: str
    message_count: int
    updated_at: _timestamp_pb2.Timestamp
    preview: str
    def __init__(self, agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., message_count: _Optional[int] = ..., updated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., preview: _Optional[str] = ...) -> None: ...

class ListThreadsRequest(_message.Message):
    __slots__ = ("user_id", "agent", "page_size", "page_token", "by_activity")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    BY_ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    page_size: int
    page_token: str
    by_activity: bool
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., by_activity: bool = ...) -> None: ...

class ListThreadsResponse(_message.Message):
    __slots__ = ("threads", "next_page_token")
    THREADS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    threads: _containers.RepeatedCompositeFieldContainer[Thread]
    next_page_token: str
    def __init__(self, threads: _Optional[_Iterable[_Union[Thread, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListUsersRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListUsersResponse(_message.Message):
    __slots__ = ("user_ids", "next_page_token")
    USER_IDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user_ids: _containers.RepeatedScalarFieldContainer[str]
    next_page_token: str
    def __init__(self, user_ids: _Optional[_Iterable[str]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Branch(_message.Message):
    __slots__ = ("head_message_id", "active", "own_message_count", "preview")
    HEAD_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    ACTIVE_FIELD_NUMBER: _ClassVar[int]
    OWN_MESSAGE_COUNT_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    head_message_id: str
    active: bool
    own_message_count: int
    preview: str
    def __init__(self, head_message_id: _Optional[str] = ..., active: bool = ..., own_message_count: _Optional[int] = ..., preview: _Optional[str] = ...) -> None: ...

class ListBranchesRequest(_message.Message):
    __slots__ = ("user_id", "agent", "thread_id")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    thread_id: str
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., thread_id: _Optional[str] = ...) -> None: ...

class ListBranchesResponse(_message.Message):
    __slots__ = ("branches",)
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    branches: _containers.RepeatedCompositeFieldContainer[Branch]
    def __init__(self, branches: _Optional[_Iterable[_Union[Branch, _Mapping]]] = ...) -> None: ...

class SwitchBranchRequest(_message.Message):
    __slots__ = ("user_id", "agent", "thread_id", "head_message_id")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    HEAD_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    thread_id: str
    head_message_id: str
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., head_message_id: _Optional[str] = ...) -> None: ...

class SwitchBranchResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MergeBranchRequest(_message.Message):
    __slots__ = ("user_id", "agent", "thread_id", "head_message_id", "request_id")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    HEAD_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    thread_id: str
    head_message_id: str
    request_id: str
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., head_message_id: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class MergeBranchResponse(_message.Message):
    __slots__ = ("message_ids",)
    MESSAGE_IDS_FIELD_NUMBER: _ClassVar[int]
    message_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, message_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class StoreContentRequest(_message.Message):
    __slots__ = ("user_id", "agent", "content", "content_type", "metadata", "request_id", "redaction")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    REDACTION_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    content: str
    content_type: str
    metadata: _containers.ScalarMap[str, str]
    request_id: str
    redaction: Redaction
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., content: _Optional[str] = ..., content_type: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ..., request_id: _Optional[str] = ..., redaction: _Optional[_Union[Redaction, _Mapping]] = ...) -> None: ...

class StoreContentResponse(_message.Message):
    __slots__ = ("key", "reference", "redacted")
    class RedactedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    KEY_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    key: str
    reference: str
    redacted: _containers.ScalarMap[str, int]
    def __init__(self, key: _Optional[str] = ..., reference: _Optional[str] = ..., redacted: _Optional[_Mapping[str, int]] = ...) -> None: ...

class FetchContentRequest(_message.Message):
    __slots__ = ("user_id", "key", "offset", "length", "hide_forgotten")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    HIDE_FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    key: str
    offset: int
    length: int
    hide_forgotten: bool
    def __init__(self, user_id: _Optional[str] = ..., key: _Optional[str] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., hide_forgotten: bool = ...) -> None: ...

class FetchContentResponse(_message.Message):
    __slots__ = ("content", "total_length", "content_type", "metadata")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    TOTAL_LENGTH_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    content: str
    total_length: int
    content_type: str
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, content: _Optional[str] = ..., total_length: _Optional[int] = ..., content_type: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...
