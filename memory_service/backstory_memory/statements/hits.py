"""Adds to a search's hits what was said in passing, and what overrules them."""

from collections.abc import Collection, Sequence

from backstory.v1.search_pb2 import Hit
from backstory_memory.index.duplicates import echoes
from backstory_memory.recall.retriever import Recall
from backstory_memory.statements.relevance import nearness
from backstory_memory.statements.view import View
from backstory_memory.storage.statements import Statement

# A quotation's score is this share of its nearness beyond the least, and so seldom tops an answer.
_LEAST_NEARNESS, _SHARE_OF_NEARNESS = 0.25, 0.5
_MOST_QUOTATIONS, _CORRECTED = 3, 3
# A correction comes just after what it corrects.
_OF_THE_CORRECTED = 0.9


def with_statements(
    view: View, query: str, recall: Recall, hits: Sequence[tuple[int, Hit]], given: Collection[int]
) -> list[tuple[int, Hit]]:
    """Each hit is the best of its message, and comes with that message's seq. Best first."""
    best = dict(hits)

    def offer(said: Statement, score: float, term: str) -> None:
        if (seq := said.message_seq) and seq not in given and view.passes(said):
            hit = best.setdefault(seq, _hit_of(said))
            if score > hit.score:
                hit.score = score
                hit.score_terms.update({term: score} if recall.explain else {})

    near = nearness(view, query, recall.ranking.question)[1][: len(view.quotations)]
    # The likelier it is that the passages answer it, the less a quotation is worth.
    share = _SHARE_OF_NEARNESS * max(1 - sum(hit.score for hit in best.values()), 0.05)
    for at in near.argsort()[-_MOST_QUOTATIONS:].tolist():
        said, texts = view.quotations[at], [hit.text for hit in best.values()]
        is_repeat = said.message_seq not in best and echoes(said.shown, texts, view.language)
        if near[at] > _LEAST_NEARNESS and not is_repeat:
            offer(said, share * (near.item(at) - _LEAST_NEARNESS), "statement")
    for seq, hit in sorted(best.items(), key=lambda pair: -pair[1].score)[:_CORRECTED]:
        for later in view.corrections(seq, hit):
            offer(later, _OF_THE_CORRECTED * hit.score, "correction")
            hit.corrected_by.extend(
                [later.message_id] if recall.explain and later.message_id else []
            )
    return sorted(best.items(), key=lambda pair: -pair[1].score)


def _hit_of(said: Statement) -> Hit:
    hit = Hit(
        message_id=said.message_id,
        text=said.shown,
        start=said.start,
        finish=said.finish,
        agent=said.said_in,
        thread_id=said.thread_id,
        role=said.role,
        name=said.name,
        metadata=said.metadata,
    )
    hit.created_at.FromDatetime(said.stated_at)
    return hit
