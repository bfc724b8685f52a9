"""The client's methods for collections of documents."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any

from backstory.client.connection import Connection
from backstory.errors import InvalidArgument
from backstory.v1 import documents_pb2 as pb
from backstory.v1.transcript_pb2 import Redaction

# The largest document has twenty thousand passages to store.
_PUT_TIMEOUT = 300.0


class DocumentMethods:
    _connection: Connection

    async def put_document(
        self,
        collection: str,
        name: str,
        content: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        redact: Iterable[str] = (),
        timeout: float = _PUT_TIMEOUT,
    ) -> pb.PutDocumentResponse:
        """Stores text or Markdown for the whole tenant, replacing a document of the same name.

        `redact` names the kinds to redact, such as `secrets` or `phone_numbers`.
        """
        try:
            redaction = Redaction(**dict.fromkeys(redact, True))
        except ValueError:
            kinds = ", ".join(Redaction.DESCRIPTOR.fields_by_name)
            raise InvalidArgument("BAD_REDACTION", f"redact takes a list of: {kinds}") from None
        request = pb.PutDocumentRequest(
            collection=collection, name=name, content=content, redaction=redaction
        )
        request.metadata.update(metadata or {})
        reply: pb.PutDocumentResponse = await self._connection.call("PutDocument", request, timeout)
        return reply

    async def get_document(self, collection: str, name: str) -> pb.GetDocumentResponse:
        """A document's description and its content."""
        request = pb.GetDocumentRequest(collection=collection, name=name)
        reply: pb.GetDocumentResponse = await self._connection.call("GetDocument", request)
        return reply

    def documents(self, collection: str) -> AsyncGenerator[pb.Document, None]:
        """A collection's documents, by name."""
        request = pb.ListDocumentsRequest(collection=collection, page_size=1000)
        return self._connection.pages("ListDocuments", request, "documents")

    async def delete_document(self, collection: str, name: str) -> bool:
        """Deletes a document, and says whether there was one."""
        request = pb.DeleteDocumentRequest(collection=collection, name=name)
        return bool((await self._connection.call("DeleteDocument", request)).deleted)

    def collections(self) -> AsyncGenerator[pb.Collection, None]:
        """The tenant's collections, by name."""
        return self._connection.pages("ListCollections", pb.ListCollectionsRequest(), "collections")

    async def delete_collection(self, collection: str) -> bool:
        """Deletes a collection with its documents, and says whether there was one."""
        request = pb.DeleteCollectionRequest(collection=collection)
        return bool((await self._connection.call("DeleteCollection", request)).deleted)
