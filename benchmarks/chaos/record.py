"""What the clients did and were told."""

import math
import re
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

# Every message is its user's tag and a key. All users share the keys, so that a leak would match.
MESSAGE = re.compile(r"\b[xy]\d+ [a-z]\d+\b")
KILL_A_GATEWAY = "kill a gateway"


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
    # A message that was acknowledged before the read was sent. Empty if none has to be found.
    wanted: str
    texts: list[str]
    degraded: bool = False
    # The thread's latest messages, from which newer ones may have pushed `wanted` out.
    is_window: bool = False
    sent_at: float = 0
    answered_at: float = 0


@dataclass
class Removal:
    """A message that was deleted, or replaced by a regenerated one."""

    user: User
    text: str
    is_regenerate: bool
    acknowledged_at: float | None = None
    sent_at: float = 0


class Client(StrEnum):
    SDK = "the openai package"
    RESENDER = "the openai package, with the whole history"
    KEYED = "a plain client, with Idempotency-Key"
    BARE = "a plain client, with no header"


@dataclass
class Try:
    sent_at: float
    # The HTTP status, or 0 if none came.
    status: int = 0
    # Of a stream that broke: all that came, and what had come two seconds before the break.
    seen: str = ""
    seen_earlier: str = ""


@dataclass
class Turn:
    """One question, through all its retries."""

    user: User
    thread: str
    client: Client
    number: int
    # It begins with its `mark`.
    question: str
    tries: list[Try] = field(default_factory=list)
    # When the model was asked it, each time.
    heard_at: list[float] = field(default_factory=list)
    ended_at: float = math.inf
    # The whole answer, if the client was given one.
    answer: Stored | None = None

    @property
    def sent_at(self) -> float:
        return self.tries[0].sent_at

    @property
    def mark(self) -> str:
        return f"{self.user.tag} q{self.number}"

    @property
    def answer_mark(self) -> str:
        return f"{self.user.tag} a{self.number}"


class Act(StrEnum):
    """What a user does besides talking, by the name of its RPC."""

    SWITCH = "SwitchBranch"
    FORGET = "Forget"
    DELETE = "DeleteMessage"
    DELETE_THREAD = "DeleteThread"
    ERASE = "EraseUser"


@dataclass
class Action:
    user: User
    act: Act
    # Of the questions and answers that it hides or deletes.
    marks: list[str]
    sent_at: float
    acknowledged_at: float | None = None


@dataclass
class PutBack:
    """When a snapshot was being taken, and when it was being put back."""

    taken_from: float
    taken_until: float = math.inf
    back_from: float = math.inf
    back_until: float = math.inf


class Fate(Enum):
    """What the snapshots that were put back have done to a change."""

    STANDS = auto()
    UNDONE = auto()
    # It was under way while one was taken or put back, or it was never acknowledged.
    UNSURE = auto()


class Recovery(NamedTuple):
    fault: str
    # From the end of the fault until every replica served again. None if that never came.
    seconds: float | None
    began_at: float = 0
    ended_at: float = 0


@dataclass
class Record:
    writes: list[Write] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    removals: list[Removal] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    # Of the users who chat: their searches and contexts, and the prompts that the model was given.
    turn_reads: list[Read] = field(default_factory=list)
    recoveries: list[Recovery] = field(default_factory=list)
    put_backs: list[PutBack] = field(default_factory=list)
    # Calls that failed as a call may during a fault, and those that failed otherwise.
    refusals: int = 0
    unexpected_errors: list[str] = field(default_factory=list)

    @property
    def acknowledged_messages(self) -> int:
        return sum(len(write.ids) for write in self.writes)

    def fate(self, sent_at: float, acknowledged_at: float | None, at: float = math.inf) -> Fate:
        """Of one change, counting only the put-backs that had begun by the time `at`."""
        if acknowledged_at is None:
            return Fate.UNSURE
        if self.undone_at(sent_at, acknowledged_at) < at:
            return Fate.UNDONE
        is_touched = any(
            back.back_from < at and sent_at < back.back_until and acknowledged_at > back.taken_from
            for back in self.put_backs
        )
        return Fate.UNSURE if is_touched else Fate.STANDS

    def undone_at(self, sent_at: float, acknowledged_at: float | None) -> float:
        """From when a change is certain to be gone: infinity, if there is no such time."""
        for back in self.put_backs:
            if back.taken_until < sent_at and (acknowledged_at or math.inf) < back.back_from:
                return back.back_until
        return math.inf
