"""Who is behind a call: an API key, a JWT's user, or anyone where no credential is asked for."""

from dataclasses import dataclass

from backstory.errors import PermissionDenied
from backstory.keys import Grant, Scope
from backstory.serving.call import Call


@dataclass(frozen=True, slots=True, kw_only=True)
class KeyCall(Call):
    grant: Grant


def actor_of(call: Call) -> str:
    if isinstance(call, KeyCall):
        return f"key:{call.grant.name}"
    return "anonymous" if call.bound_user is None else f"user:{call.bound_user}"


def require(needed: Scope, what: str, call: Call) -> None:
    """Only API keys have a scope. A JWT is kept to its user instead."""
    if isinstance(call, KeyCall) and call.grant.scope < needed:
        raise PermissionDenied(
            "SCOPE_TOO_NARROW",
            f"{what} needs a key with the scope {needed}, and the key {call.grant.name!r} has "
            f"{call.grant.scope}; ask the server's operator for one",
            needed=needed,
        )
