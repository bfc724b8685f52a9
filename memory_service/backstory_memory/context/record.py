"""Writes down what a context holds, as ids and counts. `turns/explanation.py` reads it back."""

from collections import Counter
from collections.abc import Iterable, Iterator
from uuid import UUID

from backstory.v1.context_pb2 import AssembleContextResponse
from backstory.v1.search_pb2 import Hit
from backstory.v1.turn_pb2 import ContextRecord
from backstory_memory.context.quoted_documents import QuotedDocuments
from backstory_memory.context.recalled import PackedRecall
from backstory_memory.context.statements import Known
from backstory_memory.recall.ranking.ranking import Ranking
from backstory_memory.statements.profile import Line


def record_context(
    context: AssembleContextResponse,
    packed: PackedRecall | None,
    cited: QuotedDocuments,
    profile: Iterable[Line],
    known: Known | None,
    summary_depth: int,
) -> ContextRecord:
    report = context.report
    return ContextRecord(
        usage=report.usage,
        passages=sorted(_passages(packed, cited), key=lambda passage: -passage.score),
        facts=[one.number for one in known.facts] if known else (),
        statements=[one.number for one in known.quotations] if known else (),
        profile=[
            ContextRecord.Claim(number=line.sources[0].number, later=[s.number for s in line.later])
            for line in profile
        ],
        summary_length=summary_depth + 1 if report.summary else 0,
        messages_left_out=report.messages_left_out,
        omitted=Counter(omission.reason for omission in report.omissions),
        tokenizer=report.tokenizer,
        time_zone=report.time_zone,
        path=context.path,
        degraded=context.degraded,
        truncated=context.truncated,
    )


def _passages(
    packed: PackedRecall | None, cited: QuotedDocuments
) -> Iterator[ContextRecord.Passage]:
    if packed:
        for candidate, hit in zip(packed.chosen, packed.hits, strict=True):
            yield _passage(packed.ranking, candidate.row, hit)
    for passage, hit in zip(cited.passages, cited.hits, strict=True):
        yield _passage(passage.ranking, passage.ranking.candidates[passage.place].row, hit)


def _passage(ranking: Ranking, row: int, hit: Hit) -> ContextRecord.Passage:
    source, shown = ranking.sources[row], hit.text.removeprefix("… ").removesuffix(" …")
    # Text that was tidied for the prompt isn't found, and its whole passage stands for it.
    offset = source.text.rfind(shown)
    return ContextRecord.Passage(
        message_id=UUID(source.id).bytes,
        collection=hit.document.collection,
        start=ranking.index["start"].item(row) + max(offset, 0),
        length=len(source.text if offset < 0 else shown),
        score=hit.score,
        score_terms=hit.score_terms,
        outdated=hit.outdated,
        corrected_by=hit.corrected_by,
    )
