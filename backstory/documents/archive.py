"""A collection as JSON Lines: one document a line, with its name, content and metadata."""

import json
from collections.abc import Iterable, Iterator

from google.protobuf.json_format import MessageToDict, Parse, ParseError

from backstory.client import Client
from backstory.errors import InvalidArgument, NotFound
from backstory.v1.documents_pb2 import PutDocumentRequest


def export_collection(client: Client, collection: str) -> Iterator[str]:
    for listed in client.documents(collection):
        try:
            reply = client.get_document(collection, listed.name)
        except NotFound as error:
            if error.reason == "DOCUMENT_NOT_FOUND":  # deleted since it was listed
                continue
            raise
        metadata = MessageToDict(reply.document.metadata)
        yield json.dumps({"name": listed.name, "metadata": metadata, "content": reply.content})


def restore_collection(client: Client, collection: str, lines: Iterable[bytes]) -> Iterator[bool]:
    """Yields whether each document changed. Doing it again changes nothing."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            read = Parse(line.decode("utf-8-sig"), PutDocumentRequest())
            metadata = MessageToDict(read.metadata)
            reply = client.put_document(collection, read.name, read.content, metadata=metadata)
        except (ParseError, UnicodeDecodeError, InvalidArgument) as error:
            raise InvalidArgument(
                "BAD_EXPORT",
                f"line {number} is not a document of `backstory documents export` "
                f"({str(error)[:200]}); those before it were restored",
            ) from None
        yield reply.changed
