"""Search."""

import re
import zlib
from dataclasses import dataclass, field
from typing import Any

from backstory.errors import InvalidArgument, Unavailable
from backstory.serving.call import Call
from backstory.v1 import search_pb2 as pb
from backstory.zones import check_zone
from backstory_memory.arguments import (
    MAX_HITS,
    check_collections,
    check_count,
    check_recall,
    check_time,
    owner_of,
)
from backstory_memory.context.collections import Collections
from backstory_memory.recall.ranking.scope import Scope
from backstory_memory.recall.retriever import Retriever
from backstory_memory.rpc.paging import bad_page_token, page_position, page_token
from backstory_memory.statements.hits import with_statements
from backstory_memory.statements.record import Records

_DEFAULT_LIMIT, _MOST_PAGED = 10, 2000
_SEQS = re.compile(rf"(?:[0-9]{{1,12}} ){{0,{_MOST_PAGED}}}")


@dataclass(slots=True)
class _Given:
    """What earlier pages gave. Each page ranks the rest anew, so no write can shift a page."""

    seqs: list[int] = field(default_factory=list)
    documents: int = 0
    # The score that the next hit had, when it was ranked beside the better ones.
    next_score: float = 1

    @classmethod
    def read(cls, request: pb.SearchRequest) -> "_Given":
        if not request.page_token:
            return cls()
        shape: list[Any] = [0, "", 0, 1.0]
        digest, seqs, documents, score = page_position(request.page_token, shape)
        if digest != _digest(request) or not _SEQS.fullmatch(seqs) or not 0 <= score <= 1:
            raise bad_page_token()
        return cls(list(map(int, seqs.split())), documents, score)

    def token(self, request: pb.SearchRequest) -> str:
        seqs = "".join(f"{seq} " for seq in self.seqs)
        return page_token([_digest(request), seqs, self.documents, self.next_score])


class SearchRpcs:
    def __init__(self, retriever: Retriever, collections: Collections, records: Records) -> None:
        self._records = records
        self._collections = collections
        self._retriever = retriever

    async def Search(self, request: pb.SearchRequest, call: Call) -> pb.SearchResponse:
        owner = owner_of(call, request.user_id)
        if not request.query.strip():
            raise InvalidArgument("QUERY_MISSING", "query is empty; say what to look for")
        if not 0 <= request.min_score <= 1:
            raise InvalidArgument(
                "BAD_MIN_SCORE", f"min_score is {request.min_score:g}; give 0 to 1"
            )
        limit = min(check_count("limit", request.limit) or _DEFAULT_LIMIT, MAX_HITS)
        check_recall(request.filter, request.retrieval, request.explain_message_ids)
        check_collections(request.collections)
        now = check_time("now", request.now) if request.HasField("now") else None
        given = _Given.read(request)
        recall = await self._retriever.search(
            owner,
            request.query,
            request.retrieval,
            Scope(request.filter, shown=tuple(given.seqs)),
            limit,
            now=now,
            time_zone=check_zone(request.time_zone),
            explain=request.explain,
            explain_ids=request.explain_message_ids,
        )
        ranking, reason = recall.ranking, recall.degraded_reason
        best = ranking.best_of_each(limit + 1)
        own = [(ranking.sources[c.row].seq, ranking.hit(c, explain=recall.explain)) for c in best]
        if recall.state and not ranking.question.needs_dates:
            viewing = self._records.view(
                owner, recall.state, "", request.filter, ranking.question.clock.now
            )
            try:
                if not self._records.is_current(owner, recall.state):
                    viewing = self._retriever.read_in_time(viewing, request.retrieval)
                own = with_statements(await viewing, request.query, recall, own, given.seqs)
            except Unavailable:
                reason = reason or "postgres is late or down: no statements"
        hits = [hit for _, hit in own[: limit + 1]]
        # A score is a share of the question's odds, and grows once the better hits are left out.
        if hits and (top := hits[0].score) > given.next_score:
            for hit in hits:
                hit.score *= given.next_score / top
        if names := request.collections:
            opened = await self._collections.open(call.tenant, names, request.retrieval)
            wanted = min(given.documents + limit + 1, MAX_HITS)
            found = await self._collections.recall(
                opened, ranking.question, request.retrieval, wanted
            )
            for passage in found.passages[given.documents : wanted]:
                hits.append(passage.hit(explain=request.explain))
                hits[-1].score = min(hits[-1].score, given.next_score)
            hits.sort(key=lambda hit: -hit.score)
            reason = found.degraded_reason or reason

        passing = [hit for hit in hits if hit.score >= request.min_score]
        response = pb.SearchResponse(
            hits=passing[:limit],
            time_zone=str(ranking.question.clock.zone),
            path=pb.PATH_DEGRADED if reason else recall.path,
            degraded=bool(reason),
            degraded_reason=reason,
        )
        if len(passing) > limit or (ranking.has_more and 0 < len(passing) == len(hits)):
            documents = sum(hit.HasField("document") for hit in response.hits)
            seqs = given.seqs + [seq for seq, _ in own[: len(response.hits) - documents]]
            if len(seqs) < _MOST_PAGED:
                given = _Given(seqs, given.documents + documents, passing[: limit + 1][-1].score)
                response.next_page_token = given.token(request)
        if recall.explain:
            omitted = ranking.omissions(
                response.hits, recall.named, request.min_score, "over_limit"
            )
            response.omissions.extend(omitted)
        return response


def _digest(request: pb.SearchRequest) -> int:
    """Ties a token to its search. `page_position` takes numbers of 31 bits."""
    return zlib.crc32(f"{request.user_id}\0{request.query}".encode()) >> 1
