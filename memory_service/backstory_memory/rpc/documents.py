"""Collections and their documents."""

from dataclasses import dataclass

from backstory.errors import InvalidArgument, NotFound
from backstory.serving.call import Call
from backstory.v1 import documents_pb2 as pb
from backstory_memory.arguments import (
    check_exact_numbers,
    check_id,
    check_struct,
    check_text,
    collection_of,
)
from backstory_memory.context.collections import unknown_collection
from backstory_memory.documents.versions import Documents
from backstory_memory.recall.retriever import Retriever
from backstory_memory.rpc.paging import cut_page, page_position, page_size_of
from backstory_memory.storage import documents
from backstory_memory.storage.database import Database
from backstory_memory.transcript.erasure import erase_user


@dataclass(frozen=True, slots=True)
class DocumentRpcs:
    database: Database
    documents: Documents
    retriever: Retriever

    async def PutDocument(
        self, request: pb.PutDocumentRequest, call: Call
    ) -> pb.PutDocumentResponse:
        owner = collection_of(call, request.collection)
        check_id("name", request.name)
        check_struct("metadata", request.metadata)
        check_exact_numbers("metadata", request.metadata)
        if not check_text("content", request.content).removeprefix("\ufeff").strip():
            raise InvalidArgument(
                "CONTENT_MISSING", "content is empty; give the text, or use DeleteDocument"
            )
        return await self.documents.put(owner, request)

    async def GetDocument(
        self, request: pb.GetDocumentRequest, call: Call
    ) -> pb.GetDocumentResponse:
        owner, name = collection_of(call, request.collection), check_id("name", request.name)
        async with self.database.transaction(owner) as connection:
            found = await documents.read_document(connection, owner, name)
        if found:
            return pb.GetDocumentResponse(document=found[0], content=found[1])
        if not await documents.read_collection(self.database, owner):
            raise unknown_collection(request.collection)
        raise NotFound(
            "DOCUMENT_NOT_FOUND",
            f"the collection {request.collection!r} has no document {name!r}; see ListDocuments",
        )

    async def ListDocuments(
        self, request: pb.ListDocumentsRequest, call: Call
    ) -> pb.ListDocumentsResponse:
        owner, size = collection_of(call, request.collection), page_size_of(request.page_size)
        after = page_position(request.page_token, "")
        async with self.database.transaction(owner) as connection:
            found = await documents.list_documents(connection, owner, after, size + 1)
        if not found and not await documents.read_collection(self.database, owner):
            raise unknown_collection(request.collection)
        page, token = cut_page(found, size, lambda document: document.name)
        return pb.ListDocumentsResponse(documents=page, next_page_token=token)

    async def DeleteDocument(
        self, request: pb.DeleteDocumentRequest, call: Call
    ) -> pb.DeleteDocumentResponse:
        owner, name = collection_of(call, request.collection), check_id("name", request.name)
        if not await documents.read_collection(self.database, owner):
            raise unknown_collection(request.collection)
        return pb.DeleteDocumentResponse(deleted=await self.documents.delete(owner, name))

    async def ListCollections(
        self, request: pb.ListCollectionsRequest, call: Call
    ) -> pb.ListCollectionsResponse:
        size, after = page_size_of(request.page_size), page_position(request.page_token, "")
        async with self.database.tenant_transaction(call.tenant) as connection:
            found = await documents.list_collections(connection, call.tenant, after, size + 1)
        page, token = cut_page(found, size, lambda collection: collection[0])
        collections = [pb.Collection(name=name, documents=count) for name, count in page]
        return pb.ListCollectionsResponse(collections=collections, next_page_token=token)

    async def DeleteCollection(
        self, request: pb.DeleteCollectionRequest, call: Call
    ) -> pb.DeleteCollectionResponse:
        owner = collection_of(call, request.collection)
        existed = await documents.read_collection(self.database, owner) is not None
        await erase_user(self.database, owner)
        self.retriever.forget(owner)
        return pb.DeleteCollectionResponse(deleted=existed)
