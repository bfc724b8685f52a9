"""One user's passages in memory, as columns that NumPy can scan."""

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backstory.messages import ROLES
from backstory_memory.index import duplicates
from backstory_memory.index.analysis import MAX_PERIODS, TERM, Analyser
from backstory_memory.index.arrays import Column, Mask, Rows, spans
from backstory_memory.index.marks import Mark, Marks
from backstory_memory.index.postings import Postings

NO_ROW = -1
# An assistant's bare tool call has no passage, and shouldn't part the turns around it.
_LONGEST_STEP = 2
# What Python's own objects take for a message, and for each byte of parsed metadata.
_MESSAGE_OVERHEAD = 400
_METADATA_OVERHEAD = 10


class Source(NamedTuple):
    """The message that a passage comes from."""

    # In characters.
    size: int
    seq: int
    id: str
    agent: str
    thread_id: str
    thread_no: int
    depth: int
    role: str
    name: str
    created_at: datetime
    # JSON text, or empty.
    metadata: str = ""
    importance: float = 0
    pinned: bool = False
    access_count: int = 0


class Passage(NamedTuple):
    part: int
    start: int
    finish: int
    text: str
    traits: int
    periods: list[int]
    # Arrays of `TERM`.
    terms: bytes
    entities: bytes
    # Big-endian half floats, as pgvector sends them, and each content word's sign bits.
    # Both are empty until the passage has been embedded by the model in use.
    vector: bytes
    word_bits: bytes


_ROW = np.dtype(
    [
        *((name, np.int64) for name in ("seq", "thread", "session", "first_word")),
        *((name, np.int32) for name in ("part", "start", "speaker", "label", "day")),
        *((name, np.int32) for name in ("size", "words", "role", "traits", "access_count")),
        ("message_size", np.int32),
        ("time", np.float64),
        ("importance", np.float32),
        ("pinned", np.bool_),
        ("periods", np.int32, (2 * MAX_PERIODS,)),
    ]
)


class Index:
    """Rows are passages in the order of their messages' `seq`, and are only ever appended."""

    def __init__(self, analyser: Analyser, dimensions: int, *, deduplicate: bool = True) -> None:
        self.analyser = analyser
        self._dimensions = dimensions
        self._deduplicate = deduplicate
        self._columns = {
            name: Column(_ROW[name].base, *_ROW[name].shape) for name in _ROW.names or ()
        }
        self._columns |= {
            "vector": Column(np.int8, dimensions),
            "vector_scale": Column(np.float32),
            "word_bits": Column(np.uint8, (dimensions + 7) // 8),
            "bands": Column(np.uint32, duplicates.BANDS),
            # The passages before and after in the thread, and the first of the near-duplicates.
            **{name: Column(np.intp) for name in ("before", "after", "group")},
        }
        self.terms = Postings()
        self.entities = Postings()
        self.has_assistant = False
        self.unembedded = 0
        self.sources: list[Source] = []
        self.texts: list[str] = []
        self.speakers: dict[str, int] = {}
        self.speaker_terms: list[frozenset[int]] = []
        # The distinct values of (agent, thread id, metadata), which filters look at.
        self.labels: list[tuple[str, str, dict[str, Any]]] = []
        self.marks = Marks((), analyser.terms)
        # The rows that have a near-duplicate.
        self.grouped: Rows = np.empty(0, np.intp)
        self._label_numbers: dict[tuple[str, str, str], int] = {}
        self._thread_ends: dict[int, int] = {}
        self._settled = 0
        self._object_bytes = 0

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column].values

    @property
    def nbytes(self) -> int:
        arrays = sum(column.nbytes for column in self._columns.values())
        return arrays + self.terms.nbytes + self.entities.nbytes + self._object_bytes

    def extend(self, batch: Sequence[tuple[Source, Passage]]) -> None:
        """Append passages. Call `settle` before the next search."""
        if not batch:
            return
        first = len(self)
        passages = [passage for _, passage in batch]
        word_bits = self._columns["word_bits"]
        width = word_bits.values.shape[1]
        rows = np.array([self._row(source, passage, width) for source, passage in batch], _ROW)
        rows["first_word"] = len(word_bits.values) + np.cumsum(rows["words"]) - rows["words"]
        for name in _ROW.names or ():
            self._columns[name].extend(rows[name])
        bits = b"".join(passage.word_bits for passage in passages)
        word_bits.extend(np.frombuffer(bits, np.uint8).reshape(-1, width))
        self._extend_vectors([passage.vector for passage in passages])

        terms, lengths = _end_to_end([passage.terms for passage in passages])
        self.terms.extend(first, terms, lengths)
        self.entities.extend(first, *_end_to_end([passage.entities for passage in passages]))
        # Only one speaker's words are duplicates: "I'm vegan" from two people is two facts.
        voice = (rows["speaker"] * len(ROLES) + rows["role"]).astype(np.uint32)
        self._columns["bands"].extend(duplicates.band_keys(terms, lengths) + voice[:, None])
        self._columns["group"].extend(np.arange(first, first + len(batch)))
        self.has_assistant |= any(source.role == "assistant" for source, _ in batch)
        self.sources.extend(source for source, _ in batch)
        self.texts.extend(passage.text for passage in passages)
        self._link(first)
        self._apply_marks(range(first, len(self)))

    def settle(self) -> int:
        """Make the appended passages searchable; return how many repeat an earlier one."""
        self.terms.settle()
        self.entities.settle()
        first, self._settled = self._settled, len(self)
        if not self._deduplicate:
            return 0
        group, found = self["group"], []
        for row, earlier in duplicates.candidate_pairs(self["bands"], first):
            texts = self.texts[row], self.texts[earlier]
            if group[row] == row and duplicates.say_the_same(*texts, self.analyser.language):
                group[row] = group[earlier]
                found.append((row, earlier))
        if found:
            self.grouped = np.union1d(self.grouped, found)
        return len(found)

    def set_marks(self, marks: Iterable[Mark]) -> None:
        """They hold for passages that are appended later too."""
        self.marks = Marks(marks, self.analyser.terms)
        self._apply_marks(self.rows_of(self.marks.by_seq).tolist())

    def rows_of(self, seqs: Collection[int]) -> Rows:
        wanted = np.fromiter(seqs, np.int64, len(seqs))
        starts = np.searchsorted(self["seq"], wanted)
        return spans(starts, np.searchsorted(self["seq"], wanted, side="right") - starts)

    def in_periods(self, periods: Sequence[int], rows: Rows | slice) -> tuple[Mask, Mask]:
        """Which rows were said in one of the periods, and which speak of one."""
        day, about = self["day"][rows], self["periods"][rows]
        said, spoken_of = np.zeros((2, len(day)), np.bool_)
        for first, last in zip(periods[::2], periods[1::2], strict=True):
            said |= (first <= day) & (day <= last)
            for at in range(0, 2 * MAX_PERIODS, 2):
                spoken_of |= (about[:, at] <= last) & (first <= about[:, at + 1])
        return said, spoken_of

    def _apply_marks(self, rows: Iterable[int]) -> None:
        for row in rows if self.marks.by_seq else ():
            self.marks.apply(row, self.sources[row].seq, self["start"].item(row), self.texts[row])

    def _row(self, source: Source, passage: Passage, word_width: int) -> tuple[Any, ...]:
        if source.name not in self.speakers:
            self.speakers[source.name] = len(self.speakers)
            self.speaker_terms.append(frozenset(self.analyser.terms(source.name)))
        label = source.agent, source.thread_id, source.metadata
        if label not in self._label_numbers:
            self._label_numbers[label] = len(self.labels)
            self.labels.append(
                (source.agent, source.thread_id, json.loads(source.metadata or "{}"))
            )
            self._object_bytes += _MESSAGE_OVERHEAD + _METADATA_OVERHEAD * len(source.metadata)
        self._object_bytes += _MESSAGE_OVERHEAD + sys.getsizeof(passage.text)
        day = source.created_at.toordinal()
        return (
            source.seq,
            source.thread_no,
            source.thread_no << 22 | day,
            0,
            passage.part,
            passage.start,
            self.speakers[source.name],
            self._label_numbers[label],
            day,
            len(passage.text.encode()),
            len(passage.word_bits) // word_width,
            ROLES.index(source.role),
            passage.traits,
            source.access_count,
            source.size,
            source.created_at.timestamp(),
            source.importance,
            source.pinned,
            passage.periods + [0] * (2 * MAX_PERIODS - len(passage.periods)),
        )

    def _extend_vectors(self, vectors: list[bytes]) -> None:
        """Keep a byte for each dimension: a quarter of the memory, and a faster scan."""
        self.unembedded += vectors.count(b"")
        missing = bytes(2 * self._dimensions)
        halves = np.frombuffer(b"".join(vector or missing for vector in vectors), ">f2")
        floats = halves.astype(np.float32).reshape(len(vectors), -1)
        scale = np.abs(floats).max(axis=1) / 127
        self._columns["vector"].extend(np.rint(floats / np.maximum(scale, 1e-9)[:, None]))
        self._columns["vector_scale"].extend(scale)

    def _link(self, first: int) -> None:
        """Chain each new passage to the one before it in its thread, wherever that lies."""
        for name in ("before", "after"):
            self._columns[name].extend(np.full(len(self) - first, NO_ROW))
        before, after, part = self["before"], self["after"], self["part"]
        for row in range(first, len(self)):
            source = self.sources[row]
            end = self._thread_ends.get(source.thread_no, NO_ROW)
            self._thread_ends[source.thread_no] = row
            if end != NO_ROW:
                step = source.depth - self.sources[end].depth
                if part[row] == (0 if step else part[end] + 1) and step <= _LONGEST_STEP:
                    before[row], after[end] = end, row


def _end_to_end(arrays: list[bytes]) -> tuple[NDArray[np.int32], Rows]:
    lengths = np.fromiter(map(len, arrays), np.intp, len(arrays)) // TERM.itemsize
    return np.frombuffer(b"".join(arrays), TERM), lengths
