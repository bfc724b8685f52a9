from backstory.v1 import message_pb2 as _message_pb2
from backstory.v1 import notes_pb2 as _notes_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FactReading(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FACT_READING_UNSPECIFIED: _ClassVar[FactReading]
    FACT_READING_WAITING: _ClassVar[FactReading]
    FACT_READING_DONE: _ClassVar[FactReading]
    FACT_READING_BY_MODEL: _ClassVar[FactReading]
FACT_READING_UNSPECIFIED: FactReading
FACT_READING_WAITING: FactReading
FACT_READING_DONE: FactReading
FACT_READING_BY_MODEL: FactReading

class ExportHeader(_message.Message):
    __slots__ = ("backstory_export", "user_id", "exported_at")
    BACKSTORY_EXPORT_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    EXPORTED_AT_FIELD_NUMBER: _ClassVar[int]
    backstory_export: int
    user_id: str
    exported_at: _timestamp_pb2.Timestamp
    def __init__(self, backstory_export: _Optional[int] = ..., user_id: _Optional[str] = ..., exported_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ExportRecord(_message.Message):
    __slots__ = ("time_zone", "message", "thread", "statement", "deleted_fact", "notes", "end")
    class End(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    TIME_ZONE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    THREAD_FIELD_NUMBER: _ClassVar[int]
    STATEMENT_FIELD_NUMBER: _ClassVar[int]
    DELETED_FACT_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    time_zone: str
    message: ExportedMessage
    thread: ExportedThread
    statement: ExportedStatement
    deleted_fact: ExportedDeletion
    notes: ExportedNotes
    end: ExportRecord.End
    def __init__(self, time_zone: _Optional[str] = ..., message: _Optional[_Union[ExportedMessage, _Mapping]] = ..., thread: _Optional[_Union[ExportedThread, _Mapping]] = ..., statement: _Optional[_Union[ExportedStatement, _Mapping]] = ..., deleted_fact: _Optional[_Union[ExportedDeletion, _Mapping]] = ..., notes: _Optional[_Union[ExportedNotes, _Mapping]] = ..., end: _Optional[_Union[ExportRecord.End, _Mapping]] = ...) -> None: ...

class ExportedMessage(_message.Message):
    __slots__ = ("agent", "thread_id", "message", "abandoned", "deleted_hash", "access_count", "forgotten", "reading", "kept")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    ABANDONED_FIELD_NUMBER: _ClassVar[int]
    DELETED_HASH_FIELD_NUMBER: _ClassVar[int]
    ACCESS_COUNT_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    thread_id: str
    message: _message_pb2.Message
    abandoned: bool
    deleted_hash: bytes
    access_count: int
    forgotten: _containers.RepeatedCompositeFieldContainer[CharacterRange]
    reading: FactReading
    kept: bool
    def __init__(self, agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., message: _Optional[_Union[_message_pb2.Message, _Mapping]] = ..., abandoned: bool = ..., deleted_hash: _Optional[bytes] = ..., access_count: _Optional[int] = ..., forgotten: _Optional[_Iterable[_Union[CharacterRange, _Mapping]]] = ..., reading: _Optional[_Union[FactReading, str]] = ..., kept: bool = ...) -> None: ...

class CharacterRange(_message.Message):
    __slots__ = ("start", "finish", "forget_id")
    START_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    FORGET_ID_FIELD_NUMBER: _ClassVar[int]
    start: int
    finish: int
    forget_id: int
    def __init__(self, start: _Optional[int] = ..., finish: _Optional[int] = ..., forget_id: _Optional[int] = ...) -> None: ...

class ExportedThread(_message.Message):
    __slots__ = ("agent", "thread_id", "head_message_id", "updated_at", "summary", "summary_through_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    THREAD_ID_FIELD_NUMBER: _ClassVar[int]
    HEAD_MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_THROUGH_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    thread_id: str
    head_message_id: str
    updated_at: _timestamp_pb2.Timestamp
    summary: str
    summary_through_id: str
    def __init__(self, agent: _Optional[str] = ..., thread_id: _Optional[str] = ..., head_message_id: _Optional[str] = ..., updated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., summary: _Optional[str] = ..., summary_through_id: _Optional[str] = ...) -> None: ...

class ExportedStatement(_message.Message):
    __slots__ = ("type", "agent", "key", "value", "denies", "origin", "stated_at", "message_id", "characters", "pinned", "access_count", "unsure", "labels", "until", "ends", "requests")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    TYPE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    DENIES_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    STATED_AT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    CHARACTERS_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    ACCESS_COUNT_FIELD_NUMBER: _ClassVar[int]
    UNSURE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    ENDS_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    type: str
    agent: str
    key: str
    value: str
    denies: bool
    origin: str
    stated_at: _timestamp_pb2.Timestamp
    message_id: str
    characters: CharacterRange
    pinned: bool
    access_count: int
    unsure: bool
    labels: _containers.ScalarMap[str, float]
    until: _timestamp_pb2.Timestamp
    ends: _containers.RepeatedScalarFieldContainer[str]
    requests: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, type: _Optional[str] = ..., agent: _Optional[str] = ..., key: _Optional[str] = ..., value: _Optional[str] = ..., denies: bool = ..., origin: _Optional[str] = ..., stated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., message_id: _Optional[str] = ..., characters: _Optional[_Union[CharacterRange, _Mapping]] = ..., pinned: bool = ..., access_count: _Optional[int] = ..., unsure: bool = ..., labels: _Optional[_Mapping[str, float]] = ..., until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., ends: _Optional[_Iterable[str]] = ..., requests: _Optional[_Iterable[str]] = ...) -> None: ...

class ExportedDeletion(_message.Message):
    __slots__ = ("digest", "deleted_at")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    DELETED_AT_FIELD_NUMBER: _ClassVar[int]
    digest: bytes
    deleted_at: _timestamp_pb2.Timestamp
    def __init__(self, digest: _Optional[bytes] = ..., deleted_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ExportedNotes(_message.Message):
    __slots__ = ("agent", "versions")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    versions: _containers.RepeatedCompositeFieldContainer[_notes_pb2.Notes]
    def __init__(self, agent: _Optional[str] = ..., versions: _Optional[_Iterable[_Union[_notes_pb2.Notes, _Mapping]]] = ...) -> None: ...
