"""Fits statements, recalled passages and expanded references into the room that a layout leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from backstory.v1.context_pb2 import AssembleContextResponse, ContextReport
from backstory.v1.search_pb2 import PATH_DEGRADED
from backstory_memory.context.budget import SEPARATOR, Layout, join, render
from backstory_memory.context.collections import DocumentRecall
from backstory_memory.context.quoted_documents import QuotedDocuments, quote_documents
from backstory_memory.context.recalled import PackedRecall, pack_recall, today_line
from backstory_memory.context.statements import Known
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.recall.retriever import Recall
from backstory_memory.statements.facts import fact_of, quote_of
from backstory_memory.statements.relevance import Relevant
from backstory_memory.statements.view import View
from backstory_memory.storage.statements import Statement
from backstory_memory.text.clock import Clock
from backstory_memory.text.purpose import Purpose

# The answers that the passages must be expected to hold, for statements to get half their share.
_HALFWAY = 0.7
# By purpose: the chances of labels that earn a place among so many of the nearest quotations.
# What the model has read needs no label.
_WANTED: dict[Purpose, tuple[dict[str, float], int]] = {
    Purpose.ADVICE: ({"taste": 0.5, "safety": 0.2}, 20),
    Purpose.PRESENT: ({"change": 0.5}, 8),
}
_FOR_THE_WANTED = 0.45
# In tokens. Several times this room takes as many times more of them.
_USUAL_ROOM = 700
# Midway through a thread the best passages are in the window, so the rest count this many times.
_MIDWAY = 2
_PASSES_FOR_LATER_WORDS = 2


@dataclass(slots=True)
class Memories:
    clock: Clock
    recall: Recall | None = None
    view: View | None = None
    relevant: Relevant = field(default_factory=Relevant)
    expansions: Sequence[str] = ()
    wants_passages: bool = True
    documents: DocumentRecall = field(default_factory=DocumentRecall)
    # What the context lacks because Postgres was late or down, as the reply words it.
    degraded_reason: str = ""


def fill_prompt(
    layout: Layout, memories: Memories, tokenizer: Tokenizer
) -> tuple[AssembleContextResponse, PackedRecall | None, QuotedDocuments, Known | None]:
    def cost(block: str) -> int:
        return tokenizer.count(block + SEPARATOR) if block else 0

    # The parts are counted apart, and joined text can come to more. The whole is counted again,
    # and the parts shrink by the excess until it fits, at worst to nothing.
    excess, freed, passes, today = 0, 0, 0, today_line(memories.clock)
    needed: list[Statement] = []
    # By a passage's row and text. Most are packed again in each pass.
    corrections: dict[tuple[int, str], list[Statement]] = {}
    while True:
        expanded = join(*memories.expansions)
        if cost(expanded) > layout.free_tokens - excess:
            expanded = ""
        room = min(layout.recall_tokens, layout.free_tokens - cost(expanded)) - excess
        known = _choose(layout, memories, tokenizer, needed, room)
        room -= cost(known.text() if known else "") + cost(today) + tokenizer.count(SEPARATOR)
        recall, has_room = memories.recall, room >= 0
        room = max(room + freed, 0) if memories.wants_passages else 0
        cited = QuotedDocuments()
        if recall and memories.documents.passages:
            cited = quote_documents(memories.documents.passages, recall, tokenizer.count, room)
            room = max(room - cost(cited.text), 0)
        packed = pack_recall(recall, tokenizer.count, room) if recall else None
        if known and packed:
            pairs = zip(packed.chosen, packed.hits, strict=True)
            shown = {one.row: (packed.ranking.sources[one.row].seq, hit) for one, hit in pairs}
            for row, (seq, hit) in shown.items():
                if (place := (row, hit.text)) not in corrections:
                    corrections[place] = known.view.corrections(seq, hit)
                ids = (one.message_id for one in corrections[place] if one.message_id)
                hit.corrected_by.extend(dict.fromkeys(ids))
            later = {row: corrections[row, hit.text] for row, (_, hit) in shown.items()}
            if lacking := [row for row in later if known.lacks(later[row], shown.values())]:
                # Room is made for later words, the best passage's first. Then those passages that
                # still lack theirs are left out.
                if (passes := passes + 1) > _PASSES_FOR_LATER_WORDS:
                    packed.ranking.leave_out(lacking)
                else:
                    needed = list(dict.fromkeys(chain(*later.values(), needed)))
                continue
            # What a passage has is not quoted again, and passages get that room in one more pass.
            if (repeated := known.drop_repeats(shown.values())) and not freed:
                freed = repeated
                continue
        quoted, stated = packed.text if packed else "", known.text() if known else ""
        # The date goes with the recalled text, after all that the model's prefix cache holds.
        is_dated = (
            quoted or stated or layout.profile or (recall and recall.ranking.question.needs_dates)
        )
        text = join(cited.text, today if is_dated and has_room else "", quoted, expanded, stated)
        messages, added = render(layout, text, tokenizer)
        allowed = min(layout.free_tokens, layout.recall_tokens + cost(expanded))
        if added <= allowed:
            break
        excess += added - allowed

    report = ContextReport(
        usage=layout.usage,
        summary=layout.summary,
        profile=[line.shown for line in layout.profile],
        messages_left_out=layout.messages_left_out,
        tokenizer=tokenizer.name,
        time_zone=str(memories.clock.zone),
    )
    if known:
        view = known.view
        report.facts.extend(
            fact_of(view.facts[s.slot], pinned=s.slot in view.pinned) for s in known.facts
        )
        report.statements.extend(map(quote_of, known.quotations))
    report.usage.facts = min(cost(stated), added)
    report.usage.recall = added - report.usage.facts
    report.usage.total = report.usage.budget - layout.free_tokens + added
    response = AssembleContextResponse(
        messages=messages, token_count=report.usage.total, truncated=layout.truncated, report=report
    )
    if memories.recall and packed:
        hits = packed.hits
        if cited.hits:
            hits = sorted([*hits, *cited.hits], key=lambda hit: -hit.score)
        response.report.recalled.extend(hits)
        response.report.omissions.extend(packed.omissions)
        response.path = memories.recall.path
    # A reply gives one reason, that of the largest loss.
    if reason := (
        memories.degraded_reason
        or memories.documents.degraded_reason
        or (memories.recall.degraded_reason if memories.recall else "")
    ):
        response.path, response.degraded, response.degraded_reason = PATH_DEGRADED, True, reason
    return response, packed, cited, known


def _choose(
    layout: Layout, memories: Memories, tokenizer: Tokenizer, needed: list[Statement], room: int
) -> Known | None:
    """The facts, the later words that passages need, and then what else bears on the turn."""
    if memories.view is None:
        return None
    window = {entry.seq for entry in layout.entries if not entry.is_reference}
    known, relevant = (
        Known(memories.view, tokenizer.count, layout.profile, window),
        memories.relevant,
    )
    known.fill(relevant.facts, room // 2)
    known.add_later_words(needed, room * 2 // 3)
    # The likelier it is that a passage or a document answers the turn, the more room they keep.
    candidates = memories.recall.ranking.candidates if memories.recall else []
    answers = sum(one.score for one in candidates) + bool(memories.documents.passages)
    answers *= _MIDWAY if len(window) > 1 else 1
    quotations = [one for _, one in relevant.quotations]
    known.fill(quotations, int(room * relevant.share / (1 + (answers / _HALFWAY) ** 3)))
    # But whatever else is found, advice at the start of a thread should suit the user's tastes,
    # and the passage that answers how things stand may be the very thing that has changed.
    purpose = memories.recall.ranking.question.purpose if memories.recall else None
    if purpose in _WANTED and len(window) <= 1 and not memories.documents.passages:
        labels, nearest = _WANTED[purpose]
        wanted = (
            one
            for one in quotations[: nearest * max(room // _USUAL_ROOM, 1)]
            if one.origin == "model" or any(one.chance(k) > least for k, least in labels.items())
        )
        known.fill(wanted, int(room * _FOR_THE_WANTED))
    return known
