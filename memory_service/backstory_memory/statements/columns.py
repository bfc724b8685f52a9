"""A view's statements as arrays.

Nearly every turn adds a statement, and so needs a new view. Each statement therefore keeps its own
part of the arrays as bytes, which only have to be joined.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import simsimd

from backstory_memory.index.arrays import Floats, Rows
from backstory_memory.statements.reader import Reader, describe
from backstory_memory.statements.topics import KNOWN_LABELS, TOPICS
from backstory_memory.storage.statements import Statement
from backstory_memory.text import Language
from backstory_memory.text.sealing import without_sealed

_RECORD = np.dtype(
    [
        ("chances", "<f4", (len(KNOWN_LABELS),)),
        ("time", "<f8"),
        ("until", "<f8"),
        ("seq", "<i8"),
        ("terms", "<i4"),
        ("vectors", "<i4"),
        ("is_models", "?"),
        ("is_guess", "?"),
    ]
)
_ROW, _HALF = 0xFFFFFFFF, np.float16


class Columns:
    def __init__(self, rows: Sequence[Statement], reader: Reader) -> None:
        packed = [one.packed or pack(one, reader) for one in rows]
        records, hashes, vectors = (b"".join([one[at] for one in packed]) for at in range(3))
        self.records = np.frombuffer(records, _RECORD)
        self.chances: Floats = np.asfortranarray(self.records["chances"])
        self._best = np.max([self.label(one) for one in TOPICS], axis=0, initial=0.01)
        # A posting is the top half of a term's hash, and then the row.
        holders = np.arange(len(rows)).repeat(self.records["terms"])
        self._postings = np.sort(np.frombuffer(hashes, np.int64) | holders)
        self._holders = self._postings & _ROW
        # A statement's own vector comes first, and then those of its requests.
        self.all_vectors = np.frombuffer(vectors, _HALF).reshape(-1, reader.embedder.dimensions)
        self.firsts = self.records["vectors"].cumsum() - self.records["vectors"]

    def vectors(self, rows: Rows | Sequence[int]) -> Floats:
        vectors: Floats = self.all_vectors.take(self.firsts[rows], axis=0)
        return vectors

    def label(self, name: str) -> Floats:
        return self.chances[:, KNOWN_LABELS.index(name)]

    def topic(self, name: str) -> Floats:
        """A row's likeliest topic gets the benefit of the doubt, and its others count less."""
        best = self._best
        chances: Floats = (self.label(name) / best) ** 2 * np.maximum(
            best, np.minimum(1.6 * best, 0.5)
        )
        return chances

    def on_topics(self, labels: Mapping[str, float]) -> Floats:
        """How likely each row is to share a topic with what has these labels."""
        shared: Floats = np.zeros(len(self.records), np.float32)
        for topic in labels.keys() & TOPICS:
            np.maximum(shared, self.topic(topic) * labels[topic], out=shared)
        return shared

    def holders(self, terms: Iterable[str]) -> list[Rows]:
        """The rows of each of the terms that has any."""
        ends = [end for term in terms for end in (hash(term) & ~_ROW, hash(term) | _ROW)]
        edges = self._postings.searchsorted(np.array(ends, np.int64)).reshape(-1, 2).tolist()
        return [self._holders[first:end] for first, end in edges if first < end]


def cosines(vectors: Floats, vector: Floats) -> Floats:
    """Of half floats, which NumPy would first have to convert."""
    if not len(vectors):
        return np.empty(0, np.float32)
    products = simsimd.cdist(np.asarray(vector, _HALF)[None], vectors, "dot")
    return np.asarray(products, np.float32).ravel()


def vector_of(said: Statement, reader: Reader) -> Floats:
    vectors = (said.packed or pack(said, reader))[2]
    vector: Floats = np.frombuffer(vectors, _HALF, reader.embedder.dimensions)
    return vector


def terms_of(said: Statement, language: Language) -> frozenset[str]:
    if said.terms is None:
        text = describe(said) if said.key else f"{said.shown or said.words} {said.value}"
        said.terms = frozenset(language.terms(without_sealed(text)))
    return said.terms


def pack(said: Statement, reader: Reader) -> tuple[bytes, bytes, bytes]:
    terms, vectors = terms_of(said, reader.language), reader.vectors_of(said)
    record = (
        list(map(said.chance, KNOWN_LABELS)),
        said.stated_at.timestamp(),
        said.until.timestamp() if said.until else np.inf,
        said.message_seq or 0,
        len(terms),
        len(vectors),
        said.origin == "model",
        said.origin == "rule" and said.is_read_by_model and not said.pinned,
    )
    hashes = np.array([hash(term) & ~_ROW for term in terms], np.int64)
    said.packed = (
        np.array(record, _RECORD).tobytes(),
        hashes.tobytes(),
        vectors.astype(_HALF).tobytes(),
    )
    return said.packed
