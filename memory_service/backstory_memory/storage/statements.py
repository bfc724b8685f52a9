"""A statement, and the history of values that follows from those with one key."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

TYPES = ("preference", "fact", "project", "context")
ORIGINS = ("rule", "model", "api")
# The fields that an export gives as they are.
AS_EXPORTED = ("type", "key", "value", "denies", "origin", "pinned", "access_count", "unsure")
_TYPES_OF_ONE_AGENT = ("project", "context")
_ARTICLE = re.compile(r"\A(?:a|an|the) (?=\w{3})")

# The value of a denial that ends whichever value holds: "I quit my job".
ANY_VALUE = "*"
# Parts the values of a denial that ends any of several: "I eat meat again".
OR = "|"
UNDATED = datetime.min.replace(tzinfo=UTC)


class Slot(NamedTuple):
    """Identifies a fact, which has one current value."""

    type: str
    agent: str
    key: str

    @classmethod
    def of(cls, fact_type: str, agent: str, key: str) -> "Slot":
        return cls(fact_type, agent if fact_type in _TYPES_OF_ONE_AGENT else "", key)

    @property
    def digest(self) -> bytes:
        """A deleted fact is known by this hash, since its key can hold its value."""
        return hashlib.blake2b(json.dumps(self).encode(), digest_size=16).digest()


@dataclass(slots=True, eq=False)
class Statement:
    """Something that the user said or put. With a key it states a fact; without, it is a quotation.

    The migrations describe the fields that are columns.
    """

    type: str = "fact"
    key: str = ""
    # A fact's value; for a quotation that doesn't stand alone, what the model took it to mean.
    value: str = ""
    denies: bool = False
    start: int = 0
    finish: int = 0
    # An unsure statement may be meant otherwise, so it fills a gap but never replaces a value.
    unsure: bool = False
    origin: str = "rule"
    stated_at: datetime = UNDATED
    # The agent that it was said to, or put under.
    said_in: str = ""
    message_seq: int | None = None
    words: str = ""
    labels: dict[str, float] = field(default_factory=dict)
    until: datetime | None = None
    ends: list[str] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    pinned: bool = False
    is_fact: bool = False
    spared: bool = False
    hidden_by: int | None = None
    access_count: int = 0
    model: str | None = None
    vector: bytes | None = None

    # The rest is set when it is read back, mostly from its message.
    number: int = 0
    claim_no: int | None = None
    message_id: str = ""
    thread_id: str = ""
    thread_no: int | None = None
    depth: int = 0
    role: str = "user"
    name: str = ""
    metadata: dict[str, Any] | None = None
    # Its message is on a branch that is recalled.
    is_active: bool = True
    is_read_by_model: bool = False
    is_hidden: bool = False
    # Its words, less those that are forgotten.
    shown: str = ""
    # The terms of what is shown, or of its key and value, once the record has needed them.
    terms: frozenset[str] | None = None
    # Its chances in a project's brief, likewise.
    in_brief: dict[str, float] | None = None
    # Its part of a view's arrays, likewise.
    packed: tuple[bytes, bytes, bytes] | None = None

    @property
    def slot(self) -> Slot:
        return Slot.of(self.type, self.said_in, self.key)

    @property
    def kind(self) -> str:
        return self.key.partition(":")[0]

    @property
    def bare_value(self) -> str:
        """As the user wrote it. A partner's value adds the relation: "Ana (wife)"."""
        return self.value.partition(" (")[0]

    @property
    def place(self) -> str:
        """Where the statement was said. A later statement names this place in order to end it."""
        return f"{self.message_id}:{self.start}"

    @property
    def is_of_another(self) -> bool:
        """Another speaker's news. It is kept only to be shown with their own earlier words."""
        return "another" in self.labels

    def chance(self, label: str) -> float:
        return self.labels.get(label, 0)

    def overlaps(self, other: "Statement") -> bool:
        is_same = self.message_seq is not None and self.message_seq == other.message_seq
        return is_same and self.start < other.finish and other.start < self.finish

    def order(self) -> tuple[datetime, bool, int, int, int]:
        seq = self.message_seq
        return self.stated_at, seq is None, seq or 0, self.start, self.number


@dataclass(slots=True)
class Run:
    """Consecutive statements of one value."""

    value: str
    # Less the hidden ones.
    statements: list[Statement]
    ended_by: Statement | None = None


def plain(value: str) -> str:
    """Values that differ only in case, spacing, an article or a full stop are the same."""
    folded = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return _ARTICLE.sub("", folded.rstrip(".!") or folded)


def runs(statements: Iterable[Statement]) -> list[Run]:
    """The history of one slot. A hidden value is left out, but the one before it stays ended."""
    history: list[Run] = []
    for said in sorted(statements, key=Statement.order):
        value, visible = plain(said.value), [] if said.is_hidden else [said]
        current = history[-1] if history and not history[-1].ended_by else None
        if said.denies:
            # "I quit Siemens" ends "Siemens Energy" too.
            denied = tuple(f"{one} " for one in value.split(OR))
            if current and (value == ANY_VALUE or f"{current.value} ".startswith(denied)):
                current.ended_by = said
        elif current and current.value == value:
            current.statements += visible
        elif not (current and current.statements and said.unsure):
            if current:
                current.ended_by = said
            history.append(Run(value, visible))
    return [run for run in history if run.statements]


def histories(statements: Iterable[Statement]) -> dict[Slot, list[Run]]:
    by_slot: dict[Slot, list[Statement]] = {}
    for one in statements:
        if one.key and one.is_active:
            by_slot.setdefault(one.slot, []).append(one)
    return {slot: history for slot, own in by_slot.items() if (history := runs(own))}
