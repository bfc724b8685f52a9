from backstory.v1 import transcript_pb2 as _transcript_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class NotesEdit(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NOTES_EDIT_UNSPECIFIED: _ClassVar[NotesEdit]
    NOTES_EDIT_OVERWRITE: _ClassVar[NotesEdit]
    NOTES_EDIT_APPEND: _ClassVar[NotesEdit]
    NOTES_EDIT_PREPEND: _ClassVar[NotesEdit]
    NOTES_EDIT_REPLACE_SECTION: _ClassVar[NotesEdit]
    NOTES_EDIT_DELETE_SECTION: _ClassVar[NotesEdit]
    NOTES_EDIT_RESTORE: _ClassVar[NotesEdit]
    NOTES_EDIT_ADD_NOTE: _ClassVar[NotesEdit]
NOTES_EDIT_UNSPECIFIED: NotesEdit
NOTES_EDIT_OVERWRITE: NotesEdit
NOTES_EDIT_APPEND: NotesEdit
NOTES_EDIT_PREPEND: NotesEdit
NOTES_EDIT_REPLACE_SECTION: NotesEdit
NOTES_EDIT_DELETE_SECTION: NotesEdit
NOTES_EDIT_RESTORE: NotesEdit
NOTES_EDIT_ADD_NOTE: NotesEdit

class Notes(_message.Message):
    __slots__ = ("content", "version", "updated_at")
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    content: str
    version: int
    updated_at: _timestamp_pb2.Timestamp
    def __init__(self, content: _Optional[str] = ..., version: _Optional[int] = ..., updated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class GetNotesRequest(_message.Message):
    __slots__ = ("user_id", "agent", "section", "version")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SECTION_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    section: str
    version: int
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., section: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetNotesResponse(_message.Message):
    __slots__ = ("notes",)
    NOTES_FIELD_NUMBER: _ClassVar[int]
    notes: Notes
    def __init__(self, notes: _Optional[_Union[Notes, _Mapping]] = ...) -> None: ...

class EditNotesRequest(_message.Message):
    __slots__ = ("user_id", "agent", "edit", "content", "section", "restore_version", "expected_version", "request_id", "redaction")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    EDIT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    SECTION_FIELD_NUMBER: _ClassVar[int]
    RESTORE_VERSION_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_VERSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    REDACTION_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    edit: NotesEdit
    content: str
    section: str
    restore_version: int
    expected_version: int
    request_id: str
    redaction: _transcript_pb2.Redaction
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., edit: _Optional[_Union[NotesEdit, str]] = ..., content: _Optional[str] = ..., section: _Optional[str] = ..., restore_version: _Optional[int] = ..., expected_version: _Optional[int] = ..., request_id: _Optional[str] = ..., redaction: _Optional[_Union[_transcript_pb2.Redaction, _Mapping]] = ...) -> None: ...

class EditNotesResponse(_message.Message):
    __slots__ = ("notes", "redacted")
    class RedactedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NOTES_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    notes: Notes
    redacted: _containers.ScalarMap[str, int]
    def __init__(self, notes: _Optional[_Union[Notes, _Mapping]] = ..., redacted: _Optional[_Mapping[str, int]] = ...) -> None: ...

class ListNotesVersionsRequest(_message.Message):
    __slots__ = ("user_id", "agent", "page_size", "page_token")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    agent: str
    page_size: int
    page_token: str
    def __init__(self, user_id: _Optional[str] = ..., agent: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListNotesVersionsResponse(_message.Message):
    __slots__ = ("versions", "next_page_token")
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[Notes]
    next_page_token: str
    def __init__(self, versions: _Optional[_Iterable[_Union[Notes, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
