from backstory.v1 import audit_pb2 as _audit_pb2
from backstory.v1 import context_pb2 as _context_pb2
from backstory.v1 import documents_pb2 as _documents_pb2
from backstory.v1 import facts_pb2 as _facts_pb2
from backstory.v1 import lifecycle_pb2 as _lifecycle_pb2
from backstory.v1 import notes_pb2 as _notes_pb2
from backstory.v1 import search_pb2 as _search_pb2
from backstory.v1 import transcript_pb2 as _transcript_pb2
from backstory.v1 import usage_pb2 as _usage_pb2
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor
