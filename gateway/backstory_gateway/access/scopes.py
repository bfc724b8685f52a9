"""What each RPC of `MemoryService` asks of a credential.

An API key may call them all, for its tenant. These rules are for a JWT, which is bound to one user.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

from backstory.errors import PermissionDenied
from backstory.serving.call import Call
from backstory.v1.context_pb2 import ExplainAnswerResponse
from backstory_gateway.access.credentials import permitted_user
from backstory_gateway.access.tokens import COLLECTIONS_CLAIM


class Scope(Enum):
    # An empty `user_id` means the token's user.
    USER = auto()
    # The request must name the token's user: a forgotten id would delete, or would mean everyone.
    NAMED_USER = auto()
    # The token's claims must list the request's `collection`.
    COLLECTION = auto()
    # Only an API key will do.
    TENANT = auto()


SCOPES = {
    "AppendMessages": Scope.USER,
    "ListMessages": Scope.USER,
    "Search": Scope.USER,
    "AssembleContext": Scope.USER,
    "ExplainAnswer": Scope.USER,
    "ListThreads": Scope.USER,
    "ListUsers": Scope.TENANT,
    "ListBranches": Scope.USER,
    "SwitchBranch": Scope.USER,
    "MergeBranch": Scope.USER,
    "StoreContent": Scope.USER,
    "FetchContent": Scope.USER,
    "PutDocument": Scope.TENANT,
    "GetDocument": Scope.COLLECTION,
    "ListDocuments": Scope.COLLECTION,
    "DeleteDocument": Scope.TENANT,
    "ListCollections": Scope.TENANT,
    "DeleteCollection": Scope.TENANT,
    "PutFact": Scope.USER,
    "ListFacts": Scope.USER,
    "GetFactHistory": Scope.USER,
    "DeleteFact": Scope.NAMED_USER,
    "Forget": Scope.NAMED_USER,
    "BackfillFacts": Scope.USER,
    "GetProfile": Scope.USER,
    "EditProfile": Scope.USER,
    "GetNotes": Scope.USER,
    "EditNotes": Scope.USER,
    "ListNotesVersions": Scope.USER,
    "DeleteMessage": Scope.NAMED_USER,
    "DeleteThread": Scope.NAMED_USER,
    "EraseUser": Scope.NAMED_USER,
    "ApplyRetention": Scope.NAMED_USER,
    "ExportUser": Scope.USER,
    "ImportUser": Scope.USER,
    "ListFailedJobs": Scope.NAMED_USER,
    "RetryFailedJobs": Scope.NAMED_USER,
}


def confine(method: str, request: Any, call: Call) -> None:
    """Keeps a token's request to its user, filling in `user_id` where the RPC allows that."""
    if call.bound_user is None:
        return
    scope = Scope.TENANT if getattr(request, "all_users", False) else SCOPES[method]
    if scope is Scope.COLLECTION:
        check_readable([request.collection], call)
        return
    # A search names its collections itself, and a context in its `recall`.
    check_readable(getattr(getattr(request, "recall", request), "collections", ()), call)
    if scope is Scope.TENANT or (scope is Scope.NAMED_USER and not request.user_id):
        raise PermissionDenied(
            "NOT_FOR_ONE_USER",
            "this token is bound to one user, and the request is not confined to them; "
            "name that user as user_id where the call takes one, or use an API key",
            user_id=call.bound_user,
        )
    request.user_id = permitted_user(call, request.user_id)


def withhold(response: Any, call: Call, open_collections: frozenset[str]) -> None:
    """A turn that an API key ran for a user may have read collections that their token can't."""
    if call.bound_user is None or not isinstance(response, ExplainAnswerResponse):
        return
    readable = {"", *call.collections, *open_collections}
    for hit in list(response.report.recalled):
        if hit.document.collection not in readable:
            response.report.recalled.remove(hit)
            response.gone += 1


def check_readable(names: Iterable[str], call: Call) -> None:
    for name in names:
        if name not in call.collections:
            raise PermissionDenied(
                "COLLECTION_NOT_ALLOWED",
                f"this token may not read the collection {name[:80]!r}; "
                f'list it in the token\'s "{COLLECTIONS_CLAIM}" claim, or use an API key',
            )
