"""Search."""

from backstory.errors import InvalidArgument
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
from backstory_memory.context.recalled import name_corrections
from backstory_memory.recall.ranking.question import Question
from backstory_memory.recall.retriever import Retriever

_DEFAULT_LIMIT = 10


class SearchRpcs:
    def __init__(self, retriever: Retriever, collections: Collections) -> None:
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
        recall = await self._retriever.search(
            owner,
            request.query,
            request.retrieval,
            request.filter,
            limit,
            now=now,
            time_zone=check_zone(request.time_zone),
            explain=request.explain,
            explain_ids=request.explain_message_ids,
        )
        ranking = recall.ranking
        best = [one for one in ranking.best_of_each(limit) if one.score >= request.min_score]
        response = pb.SearchResponse(
            hits=[ranking.hit(candidate, explain=recall.explain) for candidate in best],
            time_zone=str(ranking.question.clock.zone),
            path=recall.path,
            degraded=bool(recall.degraded_reason),
            degraded_reason=recall.degraded_reason,
        )
        if recall.explain:
            name_corrections(ranking, best, response.hits)
        if request.collections:
            await self._add_documents(response, request, call, ranking.question, limit)
        if recall.explain:
            omitted = ranking.omissions(
                response.hits, recall.named, request.min_score, "over_limit"
            )
            response.omissions.extend(omitted)
        return response

    async def _add_documents(
        self,
        response: pb.SearchResponse,
        request: pb.SearchRequest,
        call: Call,
        question: Question,
        limit: int,
    ) -> None:
        opened = await self._collections.open(call.tenant, request.collections, request.retrieval)
        found = await self._collections.recall(opened, question, request.retrieval, limit)
        passages = [one for one in found.passages[:limit] if one.score >= request.min_score]
        response.hits.extend(passage.hit(explain=request.explain) for passage in passages)
        response.hits.sort(key=lambda hit: -hit.score)
        del response.hits[limit:]
        if found.degraded_reason:
            response.degraded, response.path = True, pb.PATH_DEGRADED
            response.degraded_reason = found.degraded_reason
