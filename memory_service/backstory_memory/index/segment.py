"""A run of passages packed into arrays: what an index grows by, and what Postgres stores sealed."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from backstory.messages import ROLES
from backstory_memory.index import vectors
from backstory_memory.index.analysis import MAX_PERIODS
from backstory_memory.index.arrays import Bytes
from backstory_memory.index.postings import Keys, digests, post

Value = TypeVar("Value", bound=Hashable)

# A passage's key is its message's seq, followed by this many bits for its place in the message.
PART_BITS = 20
LAST_PART = 2**PART_BITS - 1
# A range of keys, with both its ends.
Span = tuple[int, int]
# What filters look at: an agent, a thread's id, and metadata as JSON text or nothing.
Label = tuple[str, str, str]

# Sealed segments hold these three as they are, so a change needs a migration that unseals them.
PLACE = np.dtype(
    [
        ("key", "<i8"),
        ("thread", "<i4"),
        ("depth", "<i4"),
        # On its thread's active branch.
        ("live", "?"),
        ("embedded", "?"),
        # Pinned, or given an importance.
        ("flagged", "?"),
        ("role", "u1"),
        ("speaker", "<i4"),
        ("digest", "<u4"),
    ]
)
# In microseconds since 1970; and the first and last day of each period that the passage speaks of.
DATES = np.dtype([("time", "<i8"), ("periods", "<i4", (2 * MAX_PERIODS,))])
DETAIL = np.dtype(
    [
        ("id", "V16"),
        ("label", "<i4"),
        ("importance", "<f2"),
        ("pinned", "?"),
        ("access_count", "u1"),
        # In characters.
        ("message_size", "<i4"),
        ("start", "<i4"),
        ("traits", "u1"),
        # The bytes of its text, and the number of its content words.
        ("size", "<i4"),
        ("words", "u1"),
        ("scale", "<f4"),
    ]
)
MOST_ACCESSES = 255


class Entry(NamedTuple):
    """A passage, with what an index keeps of its message."""

    key: int
    thread_no: int
    depth: int
    active: bool
    role: str
    name: str
    importance: float
    pinned: bool
    time: int
    periods: list[int]
    # Arrays of `TERM`.
    terms: bytes
    entities: bytes
    embedded: bool
    # An outline needs only the fields above.
    id: bytes
    label: Label
    access_count: int
    message_size: int
    start: int
    traits: int
    # As `with_lead` gives it.
    text: str
    # Big-endian half floats, as pgvector sends them, and the words' signs. Empty until embedded.
    vector: bytes
    word_bits: bytes


@dataclass(frozen=True, slots=True)
class Sketch:
    """The part of a segment by which candidates are chosen."""

    places: NDArray[Any]
    # May be left empty for a question that names no period.
    dates: NDArray[Any]
    postings: Keys
    # `places["speaker"]` holds positions in this list.
    speakers: list[str]


@dataclass(frozen=True, slots=True)
class Segment:
    sketch: Sketch
    details: NDArray[Any]
    labels: list[Label]
    # These three hold each passage's bytes, end to end.
    codes: Bytes
    word_bits: Bytes
    texts: Bytes


def with_lead(written: str, call: str, heading: str) -> str:
    """A passage's text as an index holds it. No message has a U+0000, so that parts the three."""
    return f"{written}\0{call}\0{heading}" if call or heading else written


def message_span(seq: int) -> Span:
    return seq << PART_BITS, seq << PART_BITS | LAST_PART


def sketch(entries: Sequence[Sequence[Any]]) -> Sketch:
    """Of one or more entries in the order of their keys, or of their first fields."""
    of = dict(zip(Entry._fields, zip(*entries, strict=True), strict=False))
    postings, (speakers, names) = post(of["terms"], of["entities"]), _numbered(of["name"])
    places = _records(
        PLACE,
        key=of["key"],
        thread=of["thread_no"],
        depth=of["depth"],
        live=of["active"],
        embedded=of["embedded"],
        flagged=np.logical_or(of["importance"], of["pinned"]),
        role=list(map(ROLES.index, of["role"])),
        speaker=speakers,
        digest=digests(postings, len(entries)),
    )
    dates = np.zeros(len(entries), DATES)
    dates["time"] = of["time"]
    for row, periods in enumerate(of["periods"]):
        if periods:
            dates["periods"][row, : len(periods)] = periods
    return Sketch(places, dates, postings, names)


def pack(entries: Sequence[Entry], dimensions: int) -> Segment:
    of = dict(zip(Entry._fields, zip(*entries, strict=True), strict=True))
    missing = bytes(2 * dimensions)
    halves = np.frombuffer(b"".join(vector or missing for vector in of["vector"]), ">f2")
    codes, scales = vectors.quantise(halves.astype(np.float32).reshape(len(entries), -1))
    texts, (labels, distinct_labels) = list(map(str.encode, of["text"])), _numbered(of["label"])
    details = _records(
        DETAIL,
        **{name: of[name] for name in ("id", "importance", "pinned", "message_size", "start")},
        label=labels,
        access_count=np.minimum(of["access_count"], MOST_ACCESSES),
        traits=of["traits"],
        size=list(map(len, texts)),
        words=np.fromiter(map(len, of["word_bits"]), np.intp) // vectors.word_bytes(dimensions),
        scale=scales,
    )
    word_bits, text = (
        np.frombuffer(b"".join(parts), np.uint8) for parts in (of["word_bits"], texts)
    )
    return Segment(sketch(entries), details, distinct_labels, codes.reshape(-1), word_bits, text)


def _records(dtype: np.dtype[Any], **columns: Any) -> NDArray[Any]:
    records = np.empty(len(next(iter(columns.values()))), dtype)
    for name in dtype.names or ():
        records[name] = columns[name]
    return records


def _numbered(values: Iterable[Value]) -> tuple[list[int], list[Value]]:
    """Each value's position among the distinct ones, and those."""
    numbers: dict[Value, int] = {}
    return [numbers.setdefault(value, len(numbers)) for value in values], list(numbers)
