"""What the clients did and were told."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

# Every message is its user's tag and a key. All users share the keys, so that a leak would match.
MESSAGE = re.compile(r"\b[xy]\d+ [a-z]\d+\b")


class User(NamedTuple):
    # `x` or `y`. Both have users of the same ids.
    tenant: str
    number: int

    @property
    def id(self) -> str:
        return f"user-{self.number}"

    @property
    def tag(self) -> str:
        return f"{self.tenant}{self.number}"


class Stored(NamedTuple):
    id: str
    text: str


@dataclass
class Write:
    """One batch, through all its retries. Each user has one thread."""

    user: User
    texts: list[str]
    sent_at: float
    acknowledged_at: float | None = None
    ids: list[str] = field(default_factory=list)
    tries: int = 0


@dataclass
class Read:
    user: User
    # A message that was acknowledged before the read was sent.
    wanted: str
    texts: list[str]
    degraded: bool = False
    # The thread's latest messages, from which newer ones may have pushed `wanted` out.
    is_window: bool = False
    sent_at: float = 0


@dataclass
class Removal:
    """A message that was deleted, or replaced by a regenerated one."""

    user: User
    text: str
    is_regenerate: bool
    acknowledged_at: float | None = None


class Recovery(NamedTuple):
    fault: str
    # From the end of the fault until every replica served again. None if that never came.
    seconds: float | None


@dataclass
class Record:
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    removals: list[Removal] = field(default_factory=list)
    recoveries: list[Recovery] = field(default_factory=list)
    # Calls that failed as a call may during a fault, and those that failed otherwise.
    refusals: int = 0
    unexpected_errors: list[str] = field(default_factory=list)

    @property
    def acknowledged_messages(self) -> int:
        return sum(len(write.ids) for write in self.writes)
