"""Gives documents their share of the recall budget, and writes their passages as quotations."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from backstory.v1.search_pb2 import Hit
from backstory_memory.context.collections import DocumentPassage
from backstory_memory.index.arrays import Floats, Rows
from backstory_memory.recall.ranking.ranking import Ranking
from backstory_memory.recall.retriever import Recall
from backstory_memory.text.recalled_text import DOCUMENTS_HEADING

# However much room there is, nothing is quoted unless the best passage scores the first of these,
# and no passage that scores under the second.
_ON_TOPIC, _LEAST_SCORE = 0.015, 0.002
# Each side's passages that score this much keep up to a third of the room from the other side.
_LIKELY = 0.02
_KEPT_SHARE = 1 / 3
# For sizing the user's passages before they are packed.
_BYTES_PER_TOKEN, _LINE_TOKENS, _HEADINGS_TOKENS = 4, 8, 16
_MOST_MISFITS = 4


class QuotedDocuments(NamedTuple):
    text: str = ""
    # Best first.
    hits: Sequence[Hit] = ()
    passages: Sequence[DocumentPassage] = ()


def quote_documents(
    passages: Sequence[DocumentPassage], own: Recall, count: Callable[[str], int], room: int
) -> QuotedDocuments:
    """A passage is taken if it fits beside those of the user's own passages that outscore it."""
    if passages[0].score < _ON_TOPIC:
        return QuotedDocuments()
    scores, tokens = _own_lines(own.ranking)

    def own_tokens(least: float) -> int:
        wanted = int(tokens[scores >= least].sum())
        return wanted and wanted + _HEADINGS_TOKENS

    kept = int(room * _KEPT_SHARE)
    reserved = min(own_tokens(_LIKELY), kept)
    chosen: list[tuple[DocumentPassage, Hit]] = []
    used, misfits = count(DOCUMENTS_HEADING), 0
    for passage in passages:
        if passage.score < _LEAST_SCORE or misfits > _MOST_MISFITS:
            break
        ahead, hit = own_tokens(passage.score), passage.hit(explain=own.explain)
        if passage.score >= _LIKELY:
            # Of a small room a third would hold nothing, so the best passage may take the rest.
            ahead = min(ahead, room - kept) if chosen else 0
        free = room - used - max(ahead, reserved) - count(_source(hit)) - 2
        cost = count(_quoted(hit.text))
        if cost > free and not chosen and passage is passages[0] and passage.score >= _LIKELY:
            shorter = passage.ranking.excerpts(hit.text)
            hit.text = next((text for text in shorter if count(_quoted(text)) <= free), "")
            cost = count(_quoted(hit.text))
        if hit.text and cost <= free:
            chosen.append((passage, hit))
            used += cost + count(_source(hit)) + 2
        else:
            misfits += 1
    if not chosen:
        return QuotedDocuments()
    return QuotedDocuments(
        "\n".join(_lines(chosen)), [hit for _, hit in chosen], [one for one, _ in chosen]
    )


def _own_lines(ranking: Ranking) -> tuple[Floats, Rows]:
    """The score of each line that the user's own memory offers, and about how many tokens it is."""
    sizes = ranking.index["size"][[one.row for one in ranking.candidates]].tolist()
    scores = np.array([one.score for one in ranking.candidates], np.float32)
    return scores, np.array(sizes, np.intp) // _BYTES_PER_TOKEN + _LINE_TOKENS


def _lines(chosen: Sequence[tuple[DocumentPassage, Hit]]) -> Iterator[str]:
    """The best document comes first, and a document's passages are in its own order."""
    documents: dict[tuple[str, str], list[tuple[int, Hit]]] = {}
    for passage, hit in chosen:
        row = passage.ranking.candidates[passage.place].row
        documents.setdefault((passage.collection, hit.document.name), []).append((row, hit))
    yield DOCUMENTS_HEADING
    for hits in documents.values():
        current = None
        for _, hit in sorted(hits, key=lambda pair: pair[0]):
            if _source(hit) != current:
                yield (current := _source(hit))
            yield _quoted(hit.text)


def _source(hit: Hit) -> str:
    name, heading = " ".join(hit.document.name.split()), hit.document.heading
    return f"[{name}: {heading}]" if heading else f"[{name}]"


def _quoted(text: str) -> str:
    """Every line is marked, so that none can pass for a source, a speaker or the user's turn."""
    return "\n".join(f"> {line}" if line else ">" for line in text.splitlines())
