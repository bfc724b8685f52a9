"""Gives each statement of a passage its vector, without another run of the model if it can."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from backstory_memory.index.analysis import Analyser
from backstory_memory.index.arrays import Floats
from backstory_memory.index.statements import MOST_SUBJECTS, encode
from backstory_memory.models.base import AnyEmbedder, Embedding
from backstory_memory.models.embedder import Embedder
from backstory_memory.text.remarks import Cue, Remark

# A statement with this share of its passage's characters can have the passage's vector.
_MOST_OF_A_PASSAGE = 0.8
# Words take on the sense of what surrounds them. So what may matter later, and is a small part of a
# request for something else, is worth a run of its own.
_MOST_OF_AN_ASIDE = 2 / 3
_MAY_MATTER = (Cue.LASTING | Cue.CONFIDENCE | Cue.REASON).value
_READABLE = 0.5
_NOT_LETTERS = re.compile(r"[\W_]+")


class Embedded(NamedTuple):
    """A passage of a message's body."""

    body: str
    size: int
    remarks: Sequence[Remark]
    vector: Floats


def within(remarks: Sequence[Remark], start: int, finish: int) -> list[Remark]:
    """Those that a passage holds most of, cut to it."""
    return [
        Remark(max(a, start), min(b, finish), (max(begin, start), min(end, finish)), cues)
        for a, b, (begin, end), cues in remarks
        if start <= (begin + end) // 2 < finish
    ]


class StatementEncoder:
    """Each method gives a passage's statements as its row holds them."""

    def __init__(self, embedder: AnyEmbedder, analyser: Analyser) -> None:
        self._embedder = embedder
        self._analyser = analyser

    def pool(
        self,
        embedder: Embedder,
        body: str,
        start: int,
        lead: str,
        remarks: Sequence[Remark],
        embedding: Embedding,
        content: Sequence[int],
    ) -> bytes:
        """From their `content` words in the passage, which was embedded after `lead`."""
        if not remarks:
            return b""
        # The tokenizer gives no offsets, so a word's place is counted in letters.
        ends = list(accumulate(map(_letters, embedding.words)))
        records = []
        for remark in self._readable(body, remarks):
            first, last = (_letters(lead + body[start:at]) for at in remark.stated)
            words = [at for at in content if first < ends[at] <= last]
            own = None
            is_aside = _is_aside(remark) and len(words) < _MOST_OF_AN_ASIDE * len(content)
            if words and (is_aside or embedder.pools_first):
                own = embedder.try_to_embed(body[slice(*remark.stated)])
            if words:
                vector = own.vector if own else embedding.word_vectors[words].sum(axis=0)
                records.append(self._encode(body, remark, vector))
        return b"".join(records)

    async def embed(self, passages: Sequence[Embedded], *, in_background: bool) -> list[bytes]:
        """For passages of which only the vector is at hand."""
        embedder, threads = self._embedder, 1 if in_background else 0
        found = await embedder.in_turns(self._texts, passages, threads)
        texts = list(dict.fromkeys(text for one in found for text in one.values() if text))
        made = await embedder.embed_texts(texts, in_background=in_background)
        vectors = dict(zip(texts, made, strict=True))

        def encode_each(at: int) -> bytes:
            body, _, _, whole = passages[at]
            own = found[at].items()
            return b"".join(self._encode(body, r, vectors.get(text, whole)) for r, text in own)

        return await embedder.in_turns(encode_each, range(len(passages)), threads)

    def _texts(self, passage: Embedded) -> dict[Remark, str]:
        """What to embed for each statement: nothing if it can have the passage's vector."""
        body, size, remarks, _ = passage
        texts = {one: body[slice(*one.stated)] for one in self._readable(body, remarks)}
        return {
            remark: text if len(text) < _MOST_OF_A_PASSAGE * size else ""
            for remark, text in texts.items()
            if self._analyser.terms(text)
        }

    def _readable(self, body: str, remarks: Sequence[Remark]) -> list[Remark]:
        """Vectors of a language that the model can't read are alike, and would all be linked."""
        reads = self._embedder.readability
        return [one for one in remarks if reads(body[slice(*one.stated)]) >= _READABLE]

    def _encode(self, body: str, remark: Remark, vector: Floats) -> bytes:
        subjects = self._analyser.subjects(body[slice(*remark.stated)], MOST_SUBJECTS)
        return encode(remark, subjects, vector)


def _is_aside(remark: Remark) -> bool:
    return bool(remark.cues & _MAY_MATTER) and not remark.cues & Cue.NEWS.value


def _letters(text: str) -> int:
    if text.isalnum():
        return len(text)
    return 0 if text == "[UNK]" else len(_NOT_LETTERS.sub("", text))
