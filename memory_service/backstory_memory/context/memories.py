"""Fits facts, recalled passages and expanded references into the room that a layout leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from backstory.v1.context_pb2 import AssembleContextResponse, ContextReport
from backstory.v1.facts_pb2 import Fact
from backstory.v1.search_pb2 import PATH_DEGRADED
from backstory_memory.context.budget import SEPARATOR, Layout, join, render
from backstory_memory.context.collections import DocumentRecall
from backstory_memory.context.quoted_documents import QuotedDocuments, quote_documents
from backstory_memory.context.recalled import PackedRecall, pack_recall, today_line
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.recall.retriever import Recall
from backstory_memory.statements.profile import DATED, kind_of
from backstory_memory.statements.table import describe
from backstory_memory.text.clock import Clock
from backstory_memory.text.recalled_text import FACTS_HEADING

# The room is taken to be full once this many facts have not fitted.
_MOST_MISFITS = 8


@dataclass(slots=True)
class Memories:
    clock: Clock
    recall: Recall | None = None
    facts: Sequence[Fact] = ()
    expansions: Sequence[str] = ()
    wants_passages: bool = True
    documents: DocumentRecall = field(default_factory=DocumentRecall)
    # What the context lacks because Postgres was late or down, as the reply words it.
    degraded_reason: str = ""


def fill_prompt(
    layout: Layout, memories: Memories, tokenizer: Tokenizer
) -> tuple[AssembleContextResponse, PackedRecall | None, QuotedDocuments]:
    def cost(block: str) -> int:
        return tokenizer.count(block + SEPARATOR) if block else 0

    # The parts are counted apart, and joined text can come to more. The whole is counted again,
    # and the parts shrink by the excess until it fits, at worst to nothing.
    excess, today = 0, today_line(memories.clock)
    has_dated_profile = any(kind_of(line.key) in DATED for line in layout.profile)
    while True:
        expanded = join(*memories.expansions)
        if cost(expanded) > layout.free_tokens - excess:
            expanded = ""
        room = min(layout.recall_tokens, layout.free_tokens - cost(expanded)) - excess
        facts, known = _fit_facts(memories.facts, tokenizer, room // 2)
        room -= cost(known) + cost(today) + tokenizer.count(SEPARATOR)
        recall, has_room = memories.recall, room >= 0
        room = max(room, 0) if memories.wants_passages else 0
        cited = QuotedDocuments()
        if recall and memories.documents.passages:
            cited = quote_documents(memories.documents.passages, recall, tokenizer.count, room)
            room = max(room - cost(cited.text), 0)
        packed = pack_recall(recall, tokenizer.count, room) if recall else None
        quoted = packed.text if packed else ""
        # The date goes with the recalled text, after all that the model's prefix cache holds.
        is_dated = quoted or has_dated_profile or (recall and recall.ranking.question.needs_dates)
        text = join(cited.text, today if is_dated and has_room else "", quoted, expanded, known)
        messages, added = render(layout, text, tokenizer)
        allowed = min(layout.free_tokens, layout.recall_tokens + cost(expanded))
        if added <= allowed:
            break
        excess += added - allowed

    report = ContextReport(
        usage=layout.usage,
        facts=facts,
        summary=layout.summary,
        profile=layout.profile,
        messages_left_out=layout.messages_left_out,
        tokenizer=tokenizer.name,
        time_zone=str(memories.clock.zone),
    )
    report.usage.facts = min(cost(known), added)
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
    return response, packed, cited


def _fit_facts(facts: Sequence[Fact], tokenizer: Tokenizer, room: int) -> tuple[list[Fact], str]:
    kept: list[Fact] = []
    text = FACTS_HEADING
    for tried, fact in enumerate(facts):
        if tried - len(kept) > _MOST_MISFITS:
            break
        longer = f"{text}\n- {' '.join(describe(fact).split())}"
        if tokenizer.count(longer) <= room:
            kept.append(fact)
            text = longer
    return kept, text if kept else ""
