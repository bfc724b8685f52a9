"""One user's passages in memory, as columns that NumPy can scan."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backstory.messages import ROLES
from backstory_memory.index import vectors
from backstory_memory.index.analysis import Analyser
from backstory_memory.index.arrays import Bytes, Column, Floats, Mask, Rows, spans
from backstory_memory.index.marks import Mark, Marks
from backstory_memory.index.outline import Outline, columns_of
from backstory_memory.index.segment import DETAIL, MOST_ACCESSES, Label, Segment, Span
from backstory_memory.text.hiding import has_words

# What Python's own objects take for a label, a speaker or a mark, apart from their text.
_OBJECT_BYTES = 300
_PLACES = 8
_SAMPLES = np.arange(_PLACES)


class Size(NamedTuple):
    """How much there is to index."""

    passages: int
    # In bytes.
    texts: int
    word_bits: int
    postings: int
    labels: int


class Source(NamedTuple):
    """A passage's text, with spaces over what is forgotten, and the message that it comes from."""

    text: str
    seq: int
    id: str
    thread_no: int
    role: str
    name: str
    # In microseconds since 1970.
    time: int
    agent: str
    thread_id: str
    # JSON text, or empty.
    metadata: str
    # The call that gave a tool's result, and what is shown above the text.
    call: str = ""
    heading: str = ""


class Index(Outline):
    """An outline, with all that ranking and showing its passages need."""

    def __init__(self, analyser: Analyser, dimensions: int, *, deduplicate: bool = True) -> None:
        super().__init__(analyser, dimensions, deduplicate=deduplicate)
        self.labels: list[Label] = []
        self.marks = Marks(())
        self._label_numbers: dict[Label, int] = {}
        self._label_bytes = 0
        self._columns |= columns_of(DETAIL) | {
            "signs": Column(np.uint8, vectors.sign_bytes(dimensions)),
            "lower_bits": Column(np.uint8, vectors.CODE_BITS - 1, vectors.sign_bytes(dimensions)),
            # Where a row's text and its words begin in the two columns below.
            "first_byte": Column(np.uint32),
            "first_word": Column(np.uint32),
        }
        self._texts = Column(np.uint8)
        self._words = Column(np.uint8, vectors.word_bytes(dimensions))

    @property
    def nbytes(self) -> int:
        columns = [*self._columns.values(), self._texts, self._words]
        objects = len(self.labels) + len(self.speakers) + len(self.marks.by_seq)
        arrays = sum(column.nbytes for column in columns) + self.postings.nbytes
        return arrays + _OBJECT_BYTES * objects + self._label_bytes

    def nbytes_for(self, size: Size) -> int:
        """About what an empty index will take once it holds that much."""
        row = sum(
            c.values.itemsize * int(np.prod(c.values.shape[1:])) for c in self._columns.values()
        )
        return row * size.passages + sum(size[1:])

    def make_room(self, size: Size) -> None:
        """So that no column is copied while it fills."""
        self.reserve(size.passages)
        self._texts.reserve(size.texts)
        self._words.reserve(size.word_bits // self._words.values.shape[1])

    def extend(self, segment: Segment) -> None:
        """Appends passages. Call `settle` before the next search."""
        first, details = len(self), segment.details
        self.outline(segment.sketch)
        self._append(details)
        numbers = np.array([self._label_number(label) for label in segment.labels])
        self["label"][first:] = numbers[details["label"]]
        for name, bits in self._split_codes(segment).items():
            self._columns[name].extend(bits)
        self._columns["first_byte"].extend(_add(self._texts, segment.texts, details["size"]))
        self._columns["first_word"].extend(_add(self._words, segment.word_bits, details["words"]))

    def revise(self, changed: Sequence[Span], now: Segment | None) -> Rows:
        """Updates ranges of keys, given the passages that they hold now. `settle` the rows."""
        rows = self.rows_between(*np.array(changed, np.int64).T)
        self["live"][rows] = False
        kept = self["key"].searchsorted(now.sketch.places["key"]) if now else rows[:0]
        gone = np.setdiff1d(rows, kept, assume_unique=True)
        self._texts.values[spans(self["first_byte"][gone], self["size"][gone])] = 0
        if now:
            self["live"][kept] = now.sketch.places["live"]
            if (self["embedded"][kept] != now.sketch.places["embedded"]).any():
                self._set_vectors(kept, now)
        return rows

    def set_marks(self, marks: Iterable[Mark]) -> None:
        """They hold for passages that are appended later too."""
        self.marks = Marks(marks)

    def marked(self, rows: Rows, kind: str) -> dict[int, str]:
        """For those of the rows that have a mark of this kind, the text under it."""
        if not self.marks.by_seq:
            return {}
        places = zip(rows.tolist(), self.seqs(rows).tolist(), strict=True)
        parts = {
            row: self.marks.cover(kind, seq, self["start"].item(row), self.text(row))
            for row, seq in places
            if seq in self.marks.by_seq
        }
        return {row: part for row, part in parts.items() if part}

    def forgotten(self, rows: Rows) -> list[int]:
        """Returns the rows whose whole passage is forgotten, so that nothing is left to show."""
        partly = np.array(list(self.marked(rows, "forgotten")), np.intp)
        left = zip(partly.tolist(), self.sources(partly) if len(partly) else (), strict=True)
        return [row for row, source in left if not has_words(source.text)]

    def set_access_counts(self, seqs: Sequence[int], times: Sequence[int]) -> None:
        """Of messages. A segment's own counts are those of the day on which it was sealed."""
        rows, order = self.rows_of(seqs), np.argsort(seqs)
        counts = np.take(times, order[np.searchsorted(seqs, self.seqs(rows), sorter=order)])
        self["access_count"][rows] = np.minimum(counts, MOST_ACCESSES)

    def count_access(self, seqs: Collection[int]) -> None:
        rows = self.rows_of(seqs)
        self["access_count"][rows] = np.minimum(self["access_count"][rows], MOST_ACCESSES - 1) + 1

    def text(self, row: int) -> str:
        start = self["first_byte"].item(row)
        return str(self._texts.values.data[start : start + self["size"].item(row)], "utf-8")

    def in_other_script(self, rows: Rows) -> Mask:
        """A guess, from a few bytes of each text, that it is mostly not in Latin letters."""
        places = self["first_byte"][rows, None] + self["size"][rows, None] * _SAMPLES // _PLACES
        guess: Mask = (self._texts.values[places] > 127).sum(axis=1) >= _PLACES // 2
        return guess

    def sources(self, rows: Rows) -> list[Source]:
        names = "first_byte", "size", "id", "thread", "role", "speaker", "time", "label"
        columns = self.seqs(rows), *(self[name][rows] for name in names)
        texts = self._texts.values.data
        sources = [
            Source(
                str(texts[start : start + size], "utf-8"),
                seq,
                _uuid(key.hex()),
                thread,
                ROLES[role],
                self.speakers[speaker],
                time,
                *self.labels[label],
            )
            for seq, start, size, key, thread, role, speaker, time, label in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]
        for at, source in enumerate(sources if self.marks.by_seq else ()):
            if source.seq in self.marks.by_seq:
                text = self.marks.hide(source.seq, self["start"].item(rows[at]), source.text)
                sources[at] = source._replace(text=text)
        return [_parted(source) if "\0" in source.text else source for source in sources]

    def distances(self, probe: vectors.Probe) -> NDArray[np.int16]:
        """The Hamming distance of every row's signs from the probe's."""
        distances = vectors.hamming(probe.signs, self["signs"])[0].astype(np.int16)
        return np.where(self["embedded"], distances, vectors.FAR) if self.unembedded else distances

    def cosines(self, rows: Rows, probe: vectors.Probe) -> Floats:
        signs, lower = (self[name].take(rows, axis=0) for name in ("signs", "lower_bits"))
        return probe.cosines(np.concatenate([signs[:, None], lower], axis=1), self["scale"][rows])

    def likeness(self, rows: Rows) -> Floats:
        """A rough cosine for each pair of the rows, or 0 where one has no vector."""
        signs, embedded = self["signs"].take(rows, axis=0), self["embedded"][rows]
        cosines = vectors.likeness(vectors.hamming(signs, signs), self.dimensions)
        return cosines if embedded.all() else cosines * (embedded & embedded[:, None])

    def word_bits(self, rows: Rows, counts: Rows) -> Bytes:
        """The signs of each row's first `counts` words."""
        return self._words.values.take(spans(self["first_word"][rows], counts), axis=0)

    def _split_codes(self, segment: Segment) -> dict[str, Bytes]:
        planes = segment.codes.reshape(len(segment.details), vectors.CODE_BITS, -1)
        return {"signs": planes[:, 0], "lower_bits": planes[:, 1:]}

    def _set_vectors(self, rows: Rows, segment: Segment) -> None:
        details = segment.details
        for name, bits in self._split_codes(segment).items():
            self[name][rows] = bits
        self["scale"][rows], self["words"][rows] = details["scale"], details["words"]
        self["first_word"][rows] = _add(self._words, segment.word_bits, details["words"])
        self["embedded"][rows] = segment.sketch.places["embedded"]

    def _label_number(self, label: Label) -> int:
        number = self._label_numbers.setdefault(label, len(self.labels))
        if number == len(self.labels):
            self.labels.append(label)
            self._label_bytes += sum(map(len, label))
        return number


def _add(column: Column, values: Bytes, lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Appends items that lie end to end, and returns where each begins."""
    starts: NDArray[np.int64] = len(column.values) + lengths.cumsum(dtype=np.int64) - lengths
    column.extend(values.reshape(-1, *column.values.shape[1:]))
    return starts


def _parted(source: Source) -> Source:
    """Undoes `with_lead`."""
    text, call, heading = source.text.split("\0")
    return source._replace(text=text or heading, call=call, heading=text and heading)


def _uuid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
