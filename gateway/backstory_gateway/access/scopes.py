"""What each RPC and route asks of a credential.

An API key reaches every user of its tenant, within its scope. A JWT is bound to one user.
"""

from collections.abc import AsyncGenerator, Callable, Iterable
from enum import Enum, auto
from typing import Any

from backstory.errors import PermissionDenied
from backstory.keys import Scope
from backstory.serving.call import Call
from backstory.v1.context_pb2 import ExplainAnswerResponse
from backstory_gateway.access.callers import require
from backstory_gateway.access.credentials import permitted_user


class Reach(Enum):
    """How far a JWT may go."""

    # An empty `user_id` means the token's user.
    USER = auto()
    # The request must name the token's user: a forgotten id would delete, or would mean everyone.
    NAMED_USER = auto()
    # The token's claims must list the request's `collection`.
    COLLECTION = auto()
    # Only an API key will do.
    TENANT = auto()


RULES = {
    "AppendMessages": (Scope.WRITE, Reach.USER),
    "ListMessages": (Scope.READ, Reach.USER),
    "Search": (Scope.READ, Reach.USER),
    "AssembleContext": (Scope.READ, Reach.USER),
    "ExplainAnswer": (Scope.READ, Reach.USER),
    "ListThreads": (Scope.READ, Reach.USER),
    "ListUsers": (Scope.ADMIN, Reach.TENANT),
    "ListBranches": (Scope.READ, Reach.USER),
    "SwitchBranch": (Scope.WRITE, Reach.USER),
    "MergeBranch": (Scope.WRITE, Reach.USER),
    "StoreContent": (Scope.WRITE, Reach.USER),
    "FetchContent": (Scope.READ, Reach.USER),
    "PutDocument": (Scope.WRITE, Reach.TENANT),
    "GetDocument": (Scope.READ, Reach.COLLECTION),
    "ListDocuments": (Scope.READ, Reach.COLLECTION),
    "DeleteDocument": (Scope.WRITE, Reach.TENANT),
    "ListCollections": (Scope.READ, Reach.TENANT),
    "DeleteCollection": (Scope.WRITE, Reach.TENANT),
    "PutFact": (Scope.WRITE, Reach.USER),
    "ListFacts": (Scope.READ, Reach.USER),
    "GetFactHistory": (Scope.READ, Reach.USER),
    "DeleteFact": (Scope.WRITE, Reach.NAMED_USER),
    "Forget": (Scope.WRITE, Reach.NAMED_USER),
    "Unforget": (Scope.WRITE, Reach.NAMED_USER),
    "ListForgettings": (Scope.READ, Reach.NAMED_USER),
    "BackfillFacts": (Scope.WRITE, Reach.USER),
    "GetProfile": (Scope.READ, Reach.USER),
    "EditProfile": (Scope.WRITE, Reach.USER),
    "GetNotes": (Scope.READ, Reach.USER),
    "EditNotes": (Scope.WRITE, Reach.USER),
    "ListNotesVersions": (Scope.READ, Reach.USER),
    "DeleteMessage": (Scope.WRITE, Reach.NAMED_USER),
    "DeleteThread": (Scope.WRITE, Reach.NAMED_USER),
    "EraseUser": (Scope.ADMIN, Reach.NAMED_USER),
    "ApplyRetention": (Scope.ADMIN, Reach.NAMED_USER),
    "ExportUser": (Scope.ADMIN, Reach.USER),
    "ImportUser": (Scope.WRITE, Reach.USER),
    "GetImportKey": (Scope.WRITE, Reach.USER),
    "ListFailedJobs": (Scope.READ, Reach.NAMED_USER),
    "RetryFailedJobs": (Scope.WRITE, Reach.NAMED_USER),
    "ListAuditEvents": (Scope.ADMIN, Reach.TENANT),
    "GetUsage": (Scope.READ, Reach.TENANT),
}
# Each call that comes by these routes is checked as the RPC that it is.
_ROUTES_TO_RPCS = ("/backstory.v1.", "/mcp")


def scope_of_route(method: str, path: str) -> Scope:
    only_reads = method in ("GET", "HEAD")
    return Scope.READ if only_reads or path.startswith(_ROUTES_TO_RPCS) else Scope.WRITE


def writing(
    method: str, handle: Callable[[Any, Call], AsyncGenerator[Any, None]]
) -> Callable[[Any, Call], AsyncGenerator[Any, None]]:
    """Closes a streamed RPC of another service to keys that may only read, but for a dry run."""

    def checked(request: Any, call: Call) -> AsyncGenerator[Any, None]:
        require(Scope.READ if request.dry_run else Scope.WRITE, method, call)
        return handle(request, call)

    return checked


def confine(method: str, request: Any, call: Call) -> None:
    """Keeps a key to its scope, and a token to its user, whom it fills in where the RPC allows."""
    scope, reach = RULES[method]
    if method == "ListFailedJobs" and not request.user_id:
        scope = Scope.ADMIN  # The reply would list users.
    require(scope, method, call)
    if call.bound_user is None:
        return
    if getattr(request, "all_users", False):
        reach = Reach.TENANT
    if reach is Reach.COLLECTION:
        check_readable([request.collection], call)
        return
    # A search names its collections itself, and a context in its `recall`.
    check_readable(getattr(getattr(request, "recall", request), "collections", ()), call)
    if reach is Reach.TENANT or (reach is Reach.NAMED_USER and not request.user_id):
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
                "list it in the token's claim for collections (by default backstory_collections), "
                "or use an API key",
            )
