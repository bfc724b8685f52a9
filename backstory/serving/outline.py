"""Parses a request without its free-form JSON, so that its sizes can be checked first.

Protobuf builds a hash table for each object in a `Struct`, at about 50 ms a megabyte, and holds
the interpreter's lock meanwhile. An outline has the same fields, but its `Struct`s stay bytes.
"""

from functools import cache
from typing import Any

from google.protobuf import struct_pb2
from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

_UNUSED_FIELD_NUMBER = 99
_POOL = DescriptorPool()


@cache
def outline_type(descriptor: Descriptor) -> Any:
    _copy(descriptor.file)
    return GetMessageClass(_POOL.FindMessageTypeByName(descriptor.full_name))


@cache
def _copy(file: FileDescriptor) -> None:
    for dependency in file.dependencies:
        _copy(dependency)
    copy = FileDescriptorProto.FromString(file.serialized_pb)
    if file is struct_pb2.DESCRIPTOR:
        # What was sent is now an unknown field: kept and counted by `ByteSize`, but not parsed.
        (struct,) = (message for message in copy.message_type if message.name == "Struct")
        struct.field[0].number = _UNUSED_FIELD_NUMBER
    _POOL.Add(copy)
